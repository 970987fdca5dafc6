"""A layer's own values and derivatives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array
from pullback._device import device_for, lent
from pullback._manifold import Manifold, as_manifold
from pullback._progress import Progress, running
from pullback._subject import ModelLike


@dataclass(frozen=True)
class Jet:
    """A layer of n units with its derivatives along k coordinates, at P points."""

    value: Array
    """z, with shape (P, n)."""
    jacobian: Array
    """∂ᵢz, with shape (P, n, k)."""
    hessian: Array
    """∂ᵢⱼz, with shape (P, n, k, k)."""
    dtype: str
    """The type that the model was computed in."""


def jet(
    model: "ModelLike | None",
    manifold: Manifold,
    points: ArrayLike,
    layer: str = "output",
    dtype: DTypeLike | None = None,
    *,
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    device: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress = True,
) -> Jet:
    """The exact first and second derivatives of one layer, at points of shape (P, k).

    The other arguments are those of `measure`.
    """
    manifold, layer = (
        as_manifold(manifold),
        _arguments.text("layer", layer),
    )
    points, precision = _arguments.points(points, manifold.dimension), _arguments.dtype(dtype)
    runner = device_for(device, backend)
    network = manifold._model(model, [layer], vary, inputs, points)
    with running(threads, progress) as run:
        return Jet(
            *_native.jet(
                lent(runner, model, network),
                manifold._native,
                points,
                layer,
                precision,
                runner,
                run,
            )
        )
