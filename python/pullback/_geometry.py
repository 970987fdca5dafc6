"""The result of a measurement."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._errors import InputError
from pullback._figure import Figure, options_of
from pullback._layer import Layer
from pullback._manifold import Interval, Manifold, Periodic, ranges_of
from pullback._model import Model
from pullback._progress import Progress, running
from pullback._report import Report
from pullback._subject import ModelLike

if TYPE_CHECKING:
    import xarray

Classes = Sequence[str] | Mapping[int, str] | Callable[[int], str] | None


class Geometry(Mapping[str, Layer]):
    """The geometry of some layers over a manifold, by their names. It prints as a summary."""

    def __init__(
        self, native: _native.Geometry, model: Model | None = None, manifold: Manifold | None = None
    ) -> None:
        self._native = native
        # What was measured, while it is at hand: a report draws the layers' shapes from it.
        self._model, self._manifold = model, manifold
        self._layers = [Layer(native, name) for name in native.layers]

    def __getitem__(self, name: str) -> Layer:
        return self._layers[self._native.position(str(name))]

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self._layers)

    @property
    def layers(self) -> list[str]:
        """The layers' names, in network order."""
        return self._native.layers

    @cached_property
    def points(self) -> Array:
        """The coordinates of the points, with shape (…, k)."""
        return self._native.points()

    @property
    def coordinates(self) -> dict[str, Interval | Periodic]:
        """Each coordinate's name and range."""
        return ranges_of(self._native.coordinates)

    @property
    def manifest(self) -> dict[str, Any]:
        """The model's name, the manifold and the settings, as the result's file records them."""
        return dict(json.loads(self._native.manifest()))

    @property
    def dtype(self) -> str:
        """The type that the model was computed in. The fields themselves are always float64."""
        return str(self.manifest["settings"]["dtype"])

    @property
    def device(self) -> str:
        """Where the model ran: "cpu" for Pullback's own kernels, or such as "torch cuda:0 (…)"."""
        return str(self.manifest["settings"].get("device", "cpu"))

    @property
    def smoothing(self) -> float | tuple[float, ...]:
        """The width of the Gaussian that the layers were blurred with: 0 if they were not, and one
        number for each coordinate if they differ."""
        return self._layers[0].smoothing

    def save(self, path: PathLike) -> None:
        """Write a `.npz` file that `pullback.load` or NumPy alone opens."""
        self._native.save(_arguments.path(path))

    def figure(
        self,
        *,
        layers: str | Sequence[str] = (),
        fields: str | Sequence[str] = (),
        slice: Mapping[str, float] | None = None,
        shared_colors: bool = False,
        columns: int | None = None,
        depth: bool | None = None,
        classes: Classes = None,
    ) -> Figure:
        """Draw the layers side by side.

        Args:
            layers: The layers to show. By default all, or 24 if each needs a panel.
            fields: The rows: "stretch", which is √tr g, "relative_stretch", "stretch_per_norm",
                "anisotropy", or any field. By default stretch and curvature.
            slice: Values at which to hold coordinates fixed. Of more than two that remain, the
                later ones are held at their middle.
            shared_colors: Whether all layers share one colour range.
            columns: The most layers side by side.
            depth: Over a curve, whether each field is one map of layer against position. By
                default it is for more than 12 layers.
            classes: Names for the classes at a Fisher layer's decision boundary: a list, a dict by
                number, or a function such as `tokenizer.decode`.
        """
        names = _names_of(classes, [self])
        options = options_of(layers, fields, slice, shared_colors, columns, depth, names)
        return Figure(self._native.figure(options))

    def report(
        self,
        path: PathLike | None = None,
        *,
        model: "ModelLike | Literal[False] | None" = None,
        fields: str | Sequence[str] = (),
        title: str | None = None,
        classes: Classes = None,
    ) -> Report:
        """A page on which to explore the result. See `pullback.report`."""
        return report(self, path, model=model, fields=fields, title=title, classes=classes)

    def to_xarray(self) -> "xarray.Dataset":
        """All fields as labelled arrays, with the layers along the first dimension."""
        from pullback._xarray import to_dataset

        return to_dataset(self, list(self.coordinates), self.points, self.manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(),)

    def __repr__(self) -> str:
        return self._native.table().rstrip()


def _unpickle(result: bytes) -> Geometry:
    return Geometry(_native.Geometry.from_bytes(result))


def report(
    results: Geometry | Sequence[Geometry] | Mapping[Any, Geometry],
    path: PathLike | None = None,
    *,
    model: "ModelLike | Literal[False] | None" = None,
    fields: str | Sequence[str] = (),
    title: str | None = None,
    classes: Classes = None,
    threads: int | None = None,
    progress: Progress = True,
) -> Report:
    """A page on which to explore one result or several, in one HTML file that works offline.

    Args:
        results: A result, a list or a survey of them, or a dict of them by label. A slider runs
            through them, and any two can be put side by side.
        path: Where to write the page, if anywhere.
        model: The model that was measured, to show each layer in its principal components. A
            fresh result knows its own. False leaves that view out, and runs no model.
        fields: The fields to offer, named as for `Geometry.figure`. By default all that were
            measured and fit in 25 MB.
        title: The heading. By default it names the model and the manifold.
        classes: Names for the classes at a decision boundary, as for `Geometry.figure`.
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
    named = _names_of(classes, [geometry for _, geometry in _labelled(results)])
    with running(threads, progress) as run:
        page = Report(_native.Report(exhibits, title, names, named, run))
    if path is not None:
        page.save(path)
    return page


def _names_of(classes: Classes, results: list[Geometry]) -> dict[int, str]:
    """The names of the classes that some results predict."""
    if classes is None:
        return {}
    layers = [x for result in results for x in result.values() if "prediction" in x.fields]
    numbers = {int(n) for x in layers for n in np.unique(x.prediction) if not np.isnan(n)}
    if callable(classes):
        return {n: str(classes(n)) for n in numbers}
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise _arguments.refusal("classes", classes, "a list of names, a dict, or a function")
    names = classes if isinstance(classes, Mapping) else dict(enumerate(classes))
    if not isinstance(classes, Mapping) and max(numbers, default=-1) >= len(names):
        raise InputError(
            f"classes has {len(names)} names, and the model predicts the class {max(numbers)}",
            "list a name for each of the model's classes, or give a dict from numbers to names",
        )
    return {n: str(names[n]) for n in numbers if n in names}


def _labelled(results: object) -> list[tuple[str, Geometry]]:
    if isinstance(results, Geometry):
        results = [results]
    if isinstance(results, Sequence) and not isinstance(results, str | bytes):
        results = {f"result {n + 1}": result for n, result in enumerate(results)}
    if not isinstance(results, Mapping):
        raise _arguments.refusal("the results", results, "a Geometry, or a list or dict of them")
    checked = {x: _arguments.instance("a result", results[x], Geometry) for x in results}
    # The page itself names a result that goes by its smoothing.
    return [("" if y.smoothing and x == y.smoothing else str(x), y) for x, y in checked.items()]


def _subject(
    geometry: Geometry, model: "ModelLike | Literal[False] | None"
) -> tuple[_native.Model | None, _native.Manifold | None]:
    """The model and the manifold of a result, as far as they are known."""
    manifold, network = geometry._manifold, None if model is False else geometry._model
    if model is not None and model is not False and not geometry.smoothing:
        manifold = manifold or Manifold._of(_native.Report.manifold_of(geometry._native))
        network = manifold._model(model, geometry.layers)
    return (
        None if network is None else network._native,
        None if manifold is None else manifold._native,
    )
