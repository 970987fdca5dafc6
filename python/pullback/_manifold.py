"""Manifolds of inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pullback import _arguments, _native
from pullback._arguments import Array
from pullback._examples import over
from pullback._model import Model
from pullback._subject import ModelLike, as_model

Axis = tuple[str, float, float, bool]
"""A coordinate as the native module has it: its name, its ends, and whether it is periodic."""


@dataclass(frozen=True)
class Interval:
    """A coordinate with two ends."""

    low: float
    high: float


@dataclass(frozen=True)
class Periodic:
    """A coordinate that wraps around."""

    low: float
    high: float


class Manifold:
    """A family of inputs: a few coordinates, and how they become a model's input.

    Args:
        coordinates: Each coordinate's name and range, in the order of the grid's axes.
        embedding: One formula of the coordinates for each number of the input, in rows if that is
            (time, features), or a model, such as a decoder, that takes the coordinates. By default
            the coordinates themselves, which is all that a fit needs.
        layer: The layer of such a model that is the embedding.
        euler_characteristic: χ, if the coordinates cover a closed surface once. The summary then
            checks the total curvature against it.
    """

    def __init__(
        self,
        coordinates: Mapping[str, Interval | Periodic],
        embedding: "Sequence[Any] | ModelLike | None" = None,
        *,
        layer: str = "output",
        euler_characteristic: int | None = None,
    ) -> None:
        axes = axes_of(coordinates)
        self._decoder: Model | None = None
        if embedding is None:
            self._native = _native.Manifold.of_coordinates(axes)
        elif isinstance(embedding, FunctionType):
            raise _arguments.refusal("the embedding", embedding, 'formulas, such as ["cos(u)"]')
        elif isinstance(embedding, Sequence | np.ndarray) and not isinstance(embedding, str):
            formulas = np.array(embedding, object)
            if any(np.ndim(formula) for formula in formulas.flat):
                raise _arguments.refusal("the embedding", embedding, "rows of one length")
            texts = [str(formula) for formula in formulas.flat]
            self._native = _native.Manifold.from_formulas(axes, list(formulas.shape), texts)
        else:
            layer = _arguments.text("layer", layer)
            self._decoder = as_model(
                embedding, lambda: over(_native.Manifold.of_coordinates(axes)), [layer]
            )
            self._native = _native.Manifold.from_model(axes, self._decoder._native, layer)
        if euler_characteristic is not None:
            if euler_characteristic not in range(-(2**31), 2**31):
                raise _arguments.refusal("euler_characteristic", euler_characteristic, "an integer")
            self._native = self._native.closed(int(euler_characteristic))

    @classmethod
    def _of(cls, native: _native.Manifold, decoder: Model | None = None) -> "Manifold":
        """A native manifold. Give its decoder if that has no ONNX form to pickle as."""
        manifold, own = cls.__new__(cls), native.decoder
        manifold._native, manifold._decoder = native, decoder or (Model(own) if own else None)
        return manifold

    @property
    def coordinates(self) -> dict[str, Interval | Periodic]:
        """Each coordinate's name and range."""
        return ranges_of(self._native.coordinates)

    @property
    def dimension(self) -> int:
        """The number of coordinates."""
        return len(self._native.coordinates)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self._native.shape)

    def embed(self, points: ArrayLike) -> Array:
        """The inputs at some points, as a batch."""
        return self._native.embed(_arguments.points(points, self.dimension)).reshape(
            -1, *self.shape
        )

    def _model(
        self,
        model: "ModelLike | None",
        layers: list[str] | None,
        vary: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        points: Array | None = None,
    ) -> Any:
        """A `Model` that takes this manifold's inputs, or None for the manifold alone.

        A PyTorch module is checked over the manifold, and at some of the `points`.
        """
        if model is None:
            return None
        return as_model(model, lambda: over(self._native, points), layers, vary, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_parts, (*self._native.to_parts(), self._decoder)

    def __repr__(self) -> str:
        return f"<Manifold {self._native.name}: {self.coordinates} → {self.shape}>"


def as_manifold(value: object) -> Manifold:
    """An argument that has to be a manifold."""
    if not isinstance(value, Manifold):
        raise _arguments.refusal(
            "manifold", value, "a Manifold, such as pullback.manifolds.torus()"
        )
    return value


def ranges_of(axes: list[Axis]) -> dict[str, Interval | Periodic]:
    """Coordinates as users write them."""
    return {name: (Periodic if wraps else Interval)(low, high) for name, low, high, wraps in axes}


def axes_of(coordinates: object) -> list[Axis]:
    """Coordinates as the native module takes them."""
    return [(name, *ends) for name, ends in _arguments.named(_range, "coordinates", coordinates)]


def _range(name: str, value: object) -> tuple[float, float, bool]:
    if not isinstance(value, Interval | Periodic):
        raise _arguments.refusal(name, value, "Interval(low, high) or Periodic(low, high)")
    low, high = _arguments.several(_arguments.number, f"an end of {name}", [value.low, value.high])
    return low, high, isinstance(value, Periodic)


def _from_parts(description: str, array: Array | None, decoder: Model | None) -> Manifold:
    native = _native.Manifold.from_parts(description, array, decoder._native if decoder else None)
    return Manifold._of(native, decoder)
