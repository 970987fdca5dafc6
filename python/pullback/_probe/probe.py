"""The probe itself."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from pullback import _arguments, _native
from pullback._errors import InputError
from pullback._examples import around
from pullback._manifold import Manifold, as_manifold
from pullback._probe.fields import Layers, LayerTensors
from pullback._probe.follower import Follower
from pullback._probe.graphs import Differentiable
from pullback._runner.operations import Tensor
from pullback._subject import as_model


class Probe:
    """The geometry of some layers of a module, as tensors with gradients to its parameters.

    The module is converted once, and checked as for `Model.from_torch`. Each call then reads its
    parameters and buffers as they are, on their device and in their type. The function that is
    measured is the module's in evaluation mode, whatever mode it is in.

    Args:
        module: A `torch.nn.Module`.
        example: A batch of inputs. Later batches may have any length.
        layers: The layers, named as for `pullback.measure`.
        vary: The argument of `forward` or the layer that is varied, if not the first argument.
        inputs: Other arguments of `forward` by name, as for a batch of one. All samples share them.
    """

    def __init__(
        self,
        module: Any,
        example: Any,
        *,
        layers: str | Sequence[str] = "output",
        vary: str | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(module, torch.nn.Module):
            raise _arguments.refusal("the module", module, "a torch.nn.Module")
        names = _arguments.several(_arguments.text, "layers", layers)
        if not names:
            raise _arguments.refusal("layers", layers, "the name of a layer, or several")
        examples = around(_arguments.array("example", example), getattr(example, "dtype", None))
        model = as_model(module, lambda: examples, names, vary, inputs)
        self._name, self._follower = model.name, Follower(module, model, names)
        self._embeddings = WeakKeyDictionary[Manifold, dict[bool, Differentiable]]()

    @property
    def layers(self) -> list[str]:
        """The layers' names, in network order."""
        return [name for name, _, _ in self._follower.layers]

    def over(self, manifold: Manifold, points: Any, curvature: bool = False) -> Layers:
        """The layers at some points of a manifold, along its coordinates.

        Args:
            manifold: The inputs.
            points: Coordinates of shape (B, k). Gradients reach them if they are a tensor.
            curvature: Whether to carry second derivatives, for the curvature of a surface.
        """
        manifold, shape = as_manifold(manifold), self._follower.shape
        k, weights, points = manifold.dimension, self._follower.weights(), _tensor("points", points)
        _check_surface(k, curvature)
        device, dtype = _home(weights, points)
        points = points.reshape(_arguments.points(np.empty(points.shape), k).shape)
        if manifold not in self._embeddings:
            build = partial(_native.Probed.embedding, manifold._native, shape)
            self._embeddings[manifold] = {
                x: Differentiable(partial(build, x)) for x in (False, True)
            }
        # Apple's GPUs have no float64.
        points = points.to(torch.float32 if device.type == "mps" else torch.float64).to(device)
        x, streams = self._embeddings[manifold][bool(curvature)]([points])
        x = x.to(dtype).expand(len(points), *shape)
        return self._run(weights, x, streams.to(dtype), k)

    def along(self, x: Any, tangents: Any, curvature: bool = False) -> Layers:
        """The layers at a batch of inputs, along some directions from each.

        Args:
            x: The inputs, with shape (B, …).
            tangents: The directions, with shape (B, k, …), or (1, k, …) if all inputs share them.
            curvature: Whether to carry second derivatives, for the curvature that a layer gives
                the flat plane through an input along its two directions.
        """
        x, tangents, shape = _tensor("x", x), _tensor("tangents", tangents), self._follower.shape
        fits = tangents.dim() == x.dim() + 1 > 1 and len(tangents) in (1, len(x))
        if not (fits and tangents.shape[1] and [*x.shape[1:]] == [*tangents.shape[2:]] == shape):
            axes = "".join(f", {length}" for length in shape)
            raise InputError(
                f"x has the shape {tuple(x.shape)}, and the tangents {tuple(tangents.shape)}",
                f"give (B{axes}) and (B, k{axes}), for B inputs with k directions each",
            )
        k, weights = tangents.shape[1], self._follower.weights()
        _check_surface(k, curvature)
        device, dtype = _home(weights, x)
        streams = tangents.to(dtype).to(device)
        if curvature:
            streams = torch.cat([streams, streams.new_zeros(len(streams), 3, *shape)], 1)
        return self._run(weights, x.to(dtype).to(device), streams, k)

    def _run(self, weights: dict[str, Tensor], x: Tensor, streams: Tensor, k: int) -> Layers:
        """`streams` holds the k tangents of each input, and then any second derivatives."""
        count, each = len(x), streams.shape[-x.dim()]
        if count == 0:
            raise InputError("the batch is empty", "give at least one input or point")
        streams, is_curved = streams.expand(count, each, *x.shape[1:]).movedim(1, 0), each > k
        # To first order all directions go through as one more leading axis, and share the values.
        inputs = [x, *streams] if is_curved else [x, streams]
        outputs, layers = iter(self._follower.jets[is_curved](inputs, weights)), Layers()
        for name, shape, is_kinked in self._follower.layers:
            value, *found = (next(outputs) for _ in inputs)
            stacked = (
                torch.stack([y.expand(count, *shape) for y in found]) if is_curved else found[0]
            )
            value, stacked = value.expand(count, *shape), stacked.expand(each, count, *shape)
            layers[name] = LayerTensors(name, value, stacked, k, is_kinked)
        return layers

    def __repr__(self) -> str:
        return f"<Probe of {self._name}: {', '.join(self.layers)}>"


def _tensor(name: str, value: Any) -> Tensor:
    if isinstance(value, torch.Tensor) and not value.is_complex():
        return value
    return torch.tensor(_arguments.array(name, value).copy())


def _home(weights: Mapping[str, Tensor], given: Tensor) -> tuple[Any, Any]:
    """The device and the type of the module, or of what it is given if it has no weights."""
    real = [weight for weight in weights.values() if weight.is_floating_point()]
    # A plain number may lie on the CPU beside weights that do not.
    real = [weight for weight in real if weight.dim()] or real or [1.0 * given]
    dtypes = {weight.dtype for weight in real}
    return real[0].device, reduce(torch.promote_types, dtypes)


def _check_surface(k: int, curvature: bool) -> None:
    if curvature and k != 2:
        raise InputError(
            f"a probe gives the curvature of a surface, and there are {k} directions",
            "give two, or leave `curvature` out",
        )
