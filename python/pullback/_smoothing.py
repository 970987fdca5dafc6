"""Measuring with smoothing, for which a model may be any function."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from pullback import _native
from pullback._arguments import Array
from pullback._device import device_for, lent
from pullback._errors import InputError
from pullback._examples import over
from pullback._function import Function, name_of
from pullback._geometry import Geometry
from pullback._manifold import Manifold
from pullback._model import Model
from pullback._progress import Progress, running
from pullback._subject import ModelLike, is_module

if TYPE_CHECKING:
    from concurrent.futures import Executor

Subject: TypeAlias = "ModelLike | Callable[[Array], Any] | Function | None"
_Inputs = Mapping[str, Any] | None
_LARGE_PICTURE = 3 * 96 * 96


def blurred(
    model: Subject,
    manifold: Manifold,
    smoothings: list[list[float]],
    settings: dict[str, Any],
    vary: str | None,
    inputs: _Inputs,
    progress: Progress,
    *,
    device: Any,
    backend: str | None,
    executor: "Executor | None",
    threads: int | None,
) -> list[Geometry]:
    """The result at each smoothing."""
    runner = device_for(device, backend)
    if is_module(model) and runner is None and _is_quicker_unconverted(manifold, settings):
        model = unconverted(model, manifold, settings["layers"], vary, inputs)
    subject = _subject(model, manifold, settings["layers"], vary, inputs)
    if executor is not None and (not isinstance(subject, Function) or subject.device):
        raise InputError(
            "with smoothing, an executor takes only a plain function",
            "leave it out, or give a function that runs the model on a batch",
        )
    given: Any
    if isinstance(subject, Function):
        _ensure_left_as_it_is(subject, settings["dtype"], device if runner else None)
        dtype = subject.dtype or settings["dtype"]
        given = dataclasses.replace(subject, dtype=dtype, executor=executor)
        layers = subject.default_layers if settings["layers"] is None else settings["layers"]
        settings, runner = settings | {"layers": layers, "dtype": dtype}, None
    else:
        given = lent(runner, model, subject)
    with running(threads, progress) as run:
        results = _native.Scales.measure(given, manifold._native, smoothings, settings, runner, run)
    return [Geometry(result, None, manifold) for result in results]


def unconverted(
    module: object, manifold: Manifold, layers: list[str] | None, vary: str | None, inputs: _Inputs
) -> Function:
    """A PyTorch module as a function."""
    from pullback._torch.unconverted import as_function

    return as_function(module, over(manifold._native), layers, vary, inputs)


def _is_quicker_unconverted(manifold: Manifold, settings: dict[str, Any]) -> bool:
    """Whether the inputs are pictures so large that an export would take longer than it saves.

    A type of the user's choice, and the Fisher metric, need the graph all the same.
    """
    is_large = len(manifold.shape) >= 3 and math.prod(manifold.shape) >= _LARGE_PICTURE
    return is_large and settings["dtype"] is None and settings["ambient"] == "euclidean"


def _subject(
    model: Any, manifold: Manifold, layers: list[str] | None, vary: str | None, inputs: _Inputs
) -> Model | Function | None:
    if isinstance(model, Function):
        return model
    if is_module(model):
        # If the fault is in the arguments, running the module as it is meets it again.
        with suppress(Exception):
            return manifold._model(model, layers, vary, inputs)  # type: ignore[no-any-return]
        return unconverted(model, manifold, layers, vary, inputs)
    if not callable(model):
        return manifold._model(model, layers, vary, inputs)  # type: ignore[no-any-return]
    if vary is not None or inputs:
        raise InputError(
            "a function takes the manifold's inputs alone, so it has no `vary` or `inputs`",
            "fix its other arguments with a lambda, or with functools.partial",
        )
    return Function(model, name_of(model))


def _ensure_left_as_it_is(function: Function, dtype: str | None, device: object) -> None:
    """Refuses a type or a device that a function does not have."""
    is_elsewhere = device is not None and f"torch {device}" not in (function.device or "")
    if is_elsewhere or (dtype and function.dtype and dtype != function.dtype):
        raise InputError(
            f"{function.name} is run as it is, so Pullback cannot choose its device or its type",
            "leave `device` and `dtype` out, and move or convert the model yourself",
        )
