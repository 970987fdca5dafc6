"""Comparing a converted model with the module: its values and its slopes, at every layer kept."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from pullback import _native
from pullback._arguments import Array
from pullback._errors import InputError, TooLargeError
from pullback._torch.taps import Tapped

_STEP = 1e-7
"""The share of a direction over which differences are taken, in float64."""
_TOLERANCE = {torch.float64: 1e-5, torch.float32: 1e-4}
"""How far values may be off, relative to their size and to their spread over the points. The
exporter rounds Python's numbers to float32, even in a float64 model."""
_SLOPE_ALLOWANCE = 50
"""Slopes may be off by this much more, since a step moves a few units across a kink."""


@dataclass
class _Layer:
    """One layer at all the points, one to a row."""

    values: Array
    slopes: Array | None


def check(model: _native.Model, tapped: Tapped, inputs: Array, directions: Array) -> None:
    """Refuses a model that is not the module.

    A difference may be the module's own rounding, or a `detach` that changes only its gradients.
    So a point that fails is tried again in float64, and then with differences for slopes.
    """
    tolerance = _TOLERANCE[torch.promote_types(tapped.dtype, torch.float32)]
    # A step that is long beside the input would cross many kinks.
    directions = directions * np.fmin(np.linalg.norm(inputs) / np.linalg.norm(directions) or 1, 1)
    ours = _of_model(model, list(tapped.kept), inputs, directions)
    with tapped.running():
        own = _of_module(tapped, inputs, directions)
    excess = _excess(ours, own, tolerance)
    if excess.max() > 1:
        try:
            for theirs in _in_float64(tapped, inputs, directions):
                excess = np.minimum(excess, _excess(ours, theirs, tolerance))
        except InputError:
            # With nothing to tell rounding from error, rounding gets more room.
            excess /= 20
    for name, (values, slopes) in zip(tapped.kept, excess.max(axis=2)):
        if max(values, slopes) > 1:
            raise InputError(
                f"the exported model differs from the module at the layer {name!r},"
                f" in its {'values' if values > 1 else 'slopes'}",
                "the module or a hook may draw random numbers, keep state between calls, or use an"
                " operator that PyTorch exports inexactly; layers before this one can be measured",
            )
    if tapped.dtype not in _TOLERANCE:
        _check_half(ours, tapped, inputs)


def _rows(arrays: Array | tuple[Array, ...]) -> Array:
    return np.reshape(arrays, (len(arrays), -1))


def _by_layer(points: list[list[Array]]) -> list[Array]:
    return [np.concatenate([np.ravel(y)[None] for y in layer]) for layer in zip(*points)]


def _of_model(
    model: _native.Model, names: list[str], inputs: Array, directions: Array
) -> list[_Layer]:
    try:
        batch = np.concatenate([inputs, inputs + _STEP * directions])
        found = dict(model.run(batch, names, "float64", (None, None)))
    except TooLargeError:
        found = dict(model.run(inputs, names, None, (None, None)))
        return [_Layer(_rows(found[name]), None) for name in names]
    return [_differenced(*np.split(_rows(found[name]), 2)) for name in names]


def _differenced(values: Array, ahead: Array) -> _Layer:
    return _Layer(values, (ahead - values) / _STEP)


def _values(tapped: Tapped, inputs: Array) -> list[Array]:
    return _by_layer([tapped.values(x) for x in inputs])


def _of_module(tapped: Tapped, inputs: Array, directions: Array) -> list[_Layer]:
    values, slopes = _values(tapped, inputs), []
    for x, direction in zip(inputs, directions):
        if (slope := tapped.slopes(x, direction)) is None:
            return [_Layer(layer, None) for layer in values]
        slopes.append(slope)
    return list(map(_Layer, values, _by_layer(slopes)))


def _in_float64(tapped: Tapped, inputs: Array, directions: Array) -> Iterator[list[_Layer]]:
    with tapped.running(torch.float64):
        exact = _of_module(tapped, inputs, directions)
        ahead = _values(tapped, inputs + _STEP * directions)
    differenced = [_differenced(layer.values, y) for layer, y in zip(exact, ahead)]
    yield from [differenced] if exact[0].slopes is None else [exact, differenced]


def _finite(numbers: Array) -> Array:
    return np.where(np.isfinite(numbers), numbers, 0)


def _excess(ours: list[_Layer], theirs: list[_Layer], tolerance: float) -> Array:
    """Each error over what is allowed, with shape (layers, values and slopes, points)."""
    excess = np.zeros((len(ours), 2, len(ours[0].values)))
    for a, b, (of_values, of_slopes) in zip(ours, theirs, excess):
        if a.values.shape != b.values.shape:
            of_values[:] = np.inf
            continue
        size, spread = np.abs(_finite(b.values)).max(axis=1), np.ptp(_finite(b.values), axis=0)
        # Rounding the input, or a constant, moves a value in proportion to its slope.
        steepest = 0 if a.slopes is None else np.abs(_finite(a.slopes)).max(axis=1)
        scale = size.clip(max=spread.max()) if len(size) > 1 else size
        allowed = tolerance * scale + 1e-6 * size.max() + 2e-7 * steepest
        is_same = (a.values == b.values) | np.isnan(a.values) & np.isnan(b.values)
        error = np.where(is_same, 0, np.abs(a.values - b.values)).max(axis=1)
        of_values[:] = np.where(error == 0, 0, np.nan_to_num(error / allowed, nan=np.inf))
        if a.slopes is not None and b.slopes is not None:
            length, slope = (np.linalg.norm(_finite(x), axis=1) for x in (b.values, b.slopes))
            allowed = _SLOPE_ALLOWANCE * tolerance * slope + 1e-6 * slope.max() + 1e-7 * length
            error = np.linalg.norm(_finite(a.slopes - b.slopes), axis=1)
            of_slopes[:] = np.nan_to_num(error / allowed)
    return excess


def _check_half(ours: list[_Layer], tapped: Tapped, inputs: Array) -> None:
    """The model is exported in float32, from which half precision may differ by rounding."""
    epsilon = torch.finfo(tapped.dtype).eps
    shaken = inputs * (1 + 2 * epsilon * np.random.default_rng(0).normal(size=inputs.shape))
    own = noisy = list[Array]()
    # Not every operator runs in half precision on the CPU.
    with suppress(InputError), tapped.running(None):
        own = _values(tapped, inputs)
        # Token ids cannot be shaken, so the copied weights show how rounding spreads.
        generator = torch.Generator().manual_seed(0)
        for weight in tapped.module.parameters() if tapped.argument is None else ():
            if weight.is_floating_point() and weight not in tapped.loans:
                weight.data *= 1 + epsilon * torch.randn(weight.shape, generator=generator)
        noisy = _values(tapped, shaken)
    for name, layer, a, b in zip(tapped.kept, ours, own, noisy):
        error, noise, size = (np.linalg.norm(_finite(x)) for x in (layer.values - a, b - a, a))
        if error > 4 * (noise + epsilon * size):
            raise InputError(
                f"in {tapped.dtype}, the module computes something else at the layer {name!r} than"
                " in float32, in which it is measured",
                "to measure that float32 function, give `module.float()`",
            )
