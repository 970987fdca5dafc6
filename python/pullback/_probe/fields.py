"""What a probe gives for each layer."""

import warnings
from functools import cached_property, lru_cache, partial

import torch

from pullback import _native
from pullback._errors import InputError, UnknownNameError
from pullback._probe.graphs import Differentiable
from pullback._runner.operations import Tensor


class LayerTensors:
    """One layer at B points, along k directions. Each field is worked out when it is first read."""

    def __init__(self, name: str, value: Tensor, streams: Tensor, k: int, is_kinked: bool) -> None:
        self.name = name
        self.value: Tensor = value
        """The layer's activations, with shape (B, …)."""
        self._streams, self._k, self._is_kinked = streams.movedim(0, 1), k, is_kinked
        self._has_gradients = torch.is_grad_enabled()

    @property
    def tangents(self) -> Tensor:
        """Their derivatives along the directions, with shape (B, k, …)."""
        return self._streams if self._streams.shape[1] == self._k else self._streams[:, : self._k]

    @cached_property
    def metric(self) -> Tensor:
        """gᵢⱼ = ∂ᵢz·∂ⱼz, with shape (B, k, k)."""
        return self._field("metric")

    @cached_property
    def volume_element(self) -> Tensor:
        """√det g, with shape (B,)."""
        return self._field("volume_element")

    @cached_property
    def curvature(self) -> Tensor:
        """The Gaussian curvature of a surface, with shape (B,). It is NaN where g is singular."""
        if self._streams.shape[1] == self._k:
            raise InputError("the curvature was not asked for", "give `curvature=True`")
        if self._is_kinked:
            warnings.warn(
                f"the layer {self.name!r} lies behind a switch such as ReLU, and its curvature at"
                " a point leaves out all that sits in the kinks; use smooth activations",
                stacklevel=3,
            )
        return self._field("curvature")

    def _field(self, name: str) -> Tensor:
        # A field that is first read for a log, under `no_grad`, must still serve in the loss.
        with torch.set_grad_enabled(self._has_gradients):
            rows = self._streams if name == "curvature" else self.tangents
            dtype = torch.promote_types(rows.dtype, torch.float32)
            rows = rows.reshape(*rows.shape[:2], -1).to(dtype)
            return _graph_of(name, *rows.shape[1:], str(dtype).removeprefix("torch."))([rows])[0]

    def __repr__(self) -> str:
        return f"<LayerTensors {self.name!r}: {len(self.value)} points, {self._k} directions>"


@lru_cache(maxsize=256)
def _graph_of(field: str, rows: int, units: int, dtype: str) -> Differentiable:
    return Differentiable(partial(_native.Probed.field, field, rows, units, dtype))


class Layers(dict[str, LayerTensors]):
    """The layers by name, in network order."""

    def __missing__(self, name: str) -> LayerTensors:
        guess = _native.did_you_mean(str(name), list(self))
        raise UnknownNameError(
            f"the probe has no layer {name!r}", f"{guess}it was made with {', '.join(self)}"
        )
