"""A layer's own values and derivatives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array
from pullback._device import device_for, lent
from pullback._errors import InputError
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
    hessian: Array | None
    """∂ᵢⱼz, with shape (P, n, k, k), or None for a jet of order 1."""
    dtype: str
    """The type that the model was computed in."""


def jet(
    model: "ModelLike | None",
    manifold: Manifold,
    points: ArrayLike,
    layer: str | Sequence[str] = "output",
    dtype: DTypeLike | None = None,
    *,
    layers: Sequence[str] | None = None,
    order: int = 2,
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    device: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress = True,
) -> Jet | dict[str, Jet]:
    """The exact first and second derivatives of one layer, at points of shape (P, k).

    A list of layers, in place of `layer` or as `layers`, gives a dict of jets from one pass. With
    `order=1` there are no second derivatives, which is cheaper. The other arguments are those of
    `measure`.
    """
    manifold, wanted = as_manifold(manifold), layer if layers is None else layers
    names = _arguments.several(_arguments.text, "layer", wanted)
    if order not in (1, 2):
        raise _arguments.refusal("order", order, "1 or 2")
    points, precision = _arguments.points(points, manifold.dimension), _arguments.dtype(dtype)
    runner = device_for(device, backend)
    network = lent(runner, model, manifold._model(model, names, vary, inputs, points))
    with running(threads, progress) as run:
        found = _native.jets(
            network, manifold._native, points, names, int(order), precision, runner, run
        )
    jets = {
        name: Jet(value, jacobian, hessian if order == 2 else None, own)
        for name, (value, jacobian, hessian), own in found
    }
    if not isinstance(wanted, str) or layers is not None:
        return jets
    if len(jets) > 1:
        raise InputError(f"{wanted!r} names several layers", "name one, or give it in a list")
    return jets.popitem()[1]
