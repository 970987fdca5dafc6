"""Measuring over many manifolds."""

import hashlib
import pickle
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._errors import FileError, InputError
from pullback._examples import Examples, over
from pullback._geometry import Geometry
from pullback._manifold import Manifold, as_manifold
from pullback._measure import measure, widths_of
from pullback._model import Model
from pullback._nested import mapped
from pullback._progress import Progress, running
from pullback._smoothing import Subject, unconverted
from pullback._subject import as_model, is_module
from pullback._survey import Survey

_Inputs = Mapping[str, Any] | None


def survey(
    model: Subject,
    manifolds: Iterable[Manifold],
    *,
    layers: str | Sequence[str] | None = None,
    vary: str | None = None,
    inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress = True,
    **options: Any,
) -> Survey:
    """`measure` over many manifolds with the same coordinates, for means with standard errors.

    A module is converted once for each shape of input. The arguments are those of `measure`, and:

    Args:
        manifolds: Such as a span between each of many pairs of images.
        inputs: The model's other inputs: one dict for all, or a list with one for each manifold.
        checkpoint: A folder for the finished results. The same call resumes from it after an
            interruption, and empties it at the end.
        progress: Whether to show the progress of long runs, or a function of (done, total), which
            count manifolds.
    """
    if not isinstance(manifolds, Iterable):
        raise _arguments.refusal("manifolds", manifolds, "a list of manifolds")
    listed = [as_manifold(manifold) for manifold in manifolds]
    _native.Survey.check([manifold._native for manifold in listed])
    each = [inputs] * len(listed) if isinstance(inputs, Mapping | None) else list(inputs)
    if len(each) != len(listed):
        raise InputError(
            f"{len(listed)} manifolds have {len(each)} dicts of inputs",
            "give one dict for all, or a list with one for each",
        )
    names = None if layers is None else _arguments.several(_arguments.text, "layers", layers)
    options |= {"layers": names, "dtype": _arguments.dtype(options.get("dtype"))}
    models, store = _Models(model, listed, each, names, vary), _Store(checkpoint, options)
    is_blurred = widths_of(options.get("smoothing")) is not None
    is_plain = is_blurred and models.must_run_as_it_is()
    if is_plain and checkpoint is not None:
        raise InputError(
            "a survey of a function keeps no checkpoint, since a change of it could not be seen",
            "leave the checkpoint out",
        )
    results = []
    with running(None, progress) as (_, watcher):
        for n, manifold in enumerate(listed):

            def show(done: int, total: int, n: int = n) -> None:
                if watcher is not None:
                    text = f"surveying: manifold {n + 1} of {len(listed)}, {done / total:.0%} of it"
                    watcher(n + done // total, len(listed), text)

            if is_plain:
                given: Any = options | {"vary": vary, "inputs": each[n], "progress": show}
                results.append(measure(models.plain(n), manifold, **given))
                continue
            shared, own = models.at(n)
            network = shared.with_inputs(own) if shared and own else shared
            path = store.path(shared, manifold, own)
            if path is not None and path.exists():
                result = Geometry(_native.Geometry.load(str(path)), network, manifold)
            else:
                # An executor and a blur keep no blocks, so there only whole results are kept.
                has_blocks = not options.get("executor") and not is_blurred
                blocks = path and has_blocks and path.with_suffix(".partial")
                lending = models.lending(network)
                result = measure(
                    lending, manifold, checkpoint=blocks or None, progress=show, **options
                )
                result._model = network
                if path is not None:
                    result.save(path)
            results.append(result)
            # Layers that differ are refused now, and not after the last manifold.
            _native.Survey([results[0]._native, result._native])
            show(1, 1)
    store.clear()
    return Survey(results)


class _Models:
    """The model for each manifold. Those that differ only in values share a conversion."""

    def __init__(
        self,
        model: Any,
        manifolds: list[Manifold],
        inputs: Sequence[_Inputs],
        layers: list[str] | None,
        vary: str | None,
    ) -> None:
        self.model, self.manifolds, self.inputs = model, manifolds, inputs
        self.layers, self.vary = layers, vary
        self.kinds = [(x.shape, repr(_outline(own))) for x, own in zip(manifolds, inputs)]
        self.made: dict[Any, tuple[Model, _Inputs]] = {}

    def at(self, n: int) -> tuple[Model | None, _Inputs]:
        """A model, and the inputs that it must be given in place of those that it has."""
        kind, inputs = self.kinds[n], self.inputs[n]
        if self.model is None:
            return None, None
        if kind not in self.made:
            alike = [x for x, other in zip(self.manifolds, self.kinds) if other == kind]
            model = as_model(self.model, lambda: _across(alike), self.layers, self.vary, inputs)
            self.made[kind] = model, inputs
        model, first = self.made[kind]
        return model, None if inputs is first else inputs

    def must_run_as_it_is(self) -> bool:
        """Whether the model is a function, or a module that cannot be converted."""
        with suppress(Exception):
            self.at(0)
        return callable(self.model) and not self.made

    def plain(self, n: int) -> Any:
        """Such a model for one manifold, with no further attempt to convert it."""
        if not is_module(self.model):
            return self.model
        return unconverted(self.model, self.manifolds[n], self.layers, self.vary, self.inputs[n])

    def lending(self, network: Model | None) -> Model | None:
        """The same model, for a device that may use the weights of a module where they lie."""
        if network is None or network._conversion is None or isinstance(self.model, Model):
            return network
        lending = Model(network._native, network._conversion)
        lending._lender = self.model
        return lending


def _outline(inputs: _Inputs) -> Any:
    """Inputs with shapes in place of their arrays."""
    return inputs and mapped(dict(inputs), lambda _, array: tuple(array.shape))


def _across(manifolds: list[Manifold]) -> Examples:
    """Inputs from some manifolds in turn, at which a module is checked."""

    def draw(count: int) -> tuple[Array, Array]:
        chosen = manifolds[:: -(-len(manifolds) // max(count // 3, 1))]
        inputs, directions = zip(*(over(x._native).draw(count // len(chosen)) for x in chosen))
        return np.concatenate(inputs), np.concatenate(directions)

    return Examples(draw, over(manifolds[0]._native).is_picture)


class _Store:
    """Finished results in a folder, each under a checksum of all that it depends on."""

    def __init__(self, folder: PathLike | None, options: Mapping[str, Any]) -> None:
        self.folder = None if folder is None else Path(_arguments.path(folder))
        self.options = {x: options[x] for x in sorted(options.keys() - {"threads", "executor"})}
        self.sums: dict[Model | None, str] = {}
        self.paths: set[Path] = set()
        if self.folder is not None:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as cause:
                raise FileError(f"cannot make the folder {folder}: {cause}") from cause

    def path(self, model: Model | None, manifold: Manifold, inputs: _Inputs) -> Path | None:
        """Where a result is kept, if any is."""
        if self.folder is None:
            return None
        if model not in self.sums:
            self.sums[model] = _checksum(model and (model.name, model._native.to_bytes()))
        parts = [_native.VERSION, self.sums[model], manifold, inputs, self.options]
        path = self.folder / f"{_checksum(mapped(parts, _contents))}.npz"
        self.paths.add(path)
        return path

    def clear(self) -> None:
        """Removes this survey's files, and the folder if nothing else is in it."""
        for path in self.paths:
            path.unlink(missing_ok=True)
        if self.folder is not None:
            with suppress(OSError):
                self.folder.rmdir()


def _contents(name: str, array: Any) -> tuple[Any, bytes]:
    """A tensor's own pickle holds its address."""
    return tuple(array.shape), _arguments.array(name, array).tobytes()


def _checksum(thing: object) -> str:
    return hashlib.sha256(pickle.dumps(thing)).hexdigest()[:32]
