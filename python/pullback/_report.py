"""The explorer: results in one HTML file."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pullback import _arguments, _native
from pullback._arguments import PathLike
from pullback._geometry import Geometry
from pullback._manifold import Manifold
from pullback._progress import Progress, running
from pullback._subject import ModelLike


class Report:
    """A page on which to explore results. A notebook shows it inline."""

    def __init__(self, native: _native.Report) -> None:
        self._native = native

    def save(self, path: PathLike) -> None:
        """Write it as an HTML file that needs nothing else."""
        self._native.save(_arguments.path(path))

    def to_html(self) -> str:
        """The text of that file."""
        return self._native.html()

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Pullback explorer" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 860px; border: 0" srcdoc="{html.escape(self.to_html())}">'
            "</iframe>"
        )

    def __repr__(self) -> str:
        return f"<Report of {len(self.to_html()) / 1e6:.1f} MB>"


def report(
    results: Geometry | Sequence[Geometry] | Mapping[Any, Geometry],
    path: PathLike | None = None,
    *,
    model: "ModelLike | Literal[False] | None" = None,
    fields: str | Sequence[str] = (),
    title: str | None = None,
    threads: int | None = None,
    progress: Progress = True,
) -> Report:
    """A page on which to explore one result or several, in one HTML file that works offline.

    Args:
        results: A result, a list of them, or a dict of them by label. A slider runs through
            them, and any two can be put side by side.
        path: Where to write the page, if anywhere.
        model: The model that was measured, to show each layer in its principal components. A
            fresh result knows its own. False leaves that view out, and runs no model.
        fields: The fields to offer, named as for `Geometry.figure`. By default all that were
            measured and fit in 25 MB.
        title: The heading. By default it names the model and the manifold.
        threads: How many to use, by default one for each core.
        progress: Whether to show the progress of long runs, or a function of (done, total).
    """
    if path is not None:
        _native.Report.check_path(_arguments.path(path))
    exhibits = [
        (label, geometry._native, *_subject(geometry, model))
        for label, geometry in _labelled(results)
    ]
    title = None if title is None else _arguments.text("title", title)
    names = _arguments.several(_arguments.text, "fields", fields)
    with running(threads, progress) as run:
        page = Report(_native.Report(exhibits, title, names, run))
    if path is not None:
        page.save(path)
    return page


def _labelled(results: object) -> list[tuple[str, Geometry]]:
    if isinstance(results, Geometry):
        results = [results]
    if isinstance(results, list | tuple):
        results = {f"result {n + 1}": result for n, result in enumerate(results)}
    if not isinstance(results, Mapping):
        raise _arguments.refusal("the results", results, "a Geometry, or a list or dict of them")
    return [
        (str(label), _arguments.instance("a result", result, Geometry))
        for label, result in results.items()
    ]


def _subject(
    geometry: Geometry, model: "ModelLike | Literal[False] | None"
) -> tuple[_native.Model | None, _native.Manifold | None]:
    """The model and the manifold of a result, as far as they are known."""
    manifold, network = geometry._manifold, None if model is False else geometry._model
    if model is not None and model is not False:
        manifold = manifold or Manifold._of(_native.Report.manifold_of(geometry._native))
        network = manifold._model(model, geometry.layers)
    return (
        None if network is None else network._native,
        None if manifold is None else manifold._native,
    )
