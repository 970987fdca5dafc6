"""Keeping a converted model true to a module that is being trained."""

from functools import partial
from typing import Any

import torch

from pullback import _native
from pullback._conversion import dotted
from pullback._errors import InputError
from pullback._model import Model
from pullback._probe.graphs import Differentiable
from pullback._runner.operations import Tensor
from pullback._torch.state import borrowed, captured_tensors
from pullback._torch.weights import live_weights, rewrites_weights

_PLAIN = {bool, int, float, str, type(None)}


class Follower:
    """The graphs of some layers, which take the module's tensors at each run.

    What they do not take is watched: the few tensors that are built into them, such as indices,
    the module's plain attributes, such as a temperature, and the tensors of its hooks.
    """

    def __init__(self, module: Any, model: Model, layers: list[str]) -> None:
        assert model._conversion is not None
        if _may_rewrite_weights(module):
            raise InputError(
                "the module rewrites its weights when its mode changes, so the weights that it"
                " trains are not those that it evaluates",
                "turn that off, as with `merge_weights=False` for a LoRA layer",
            )
        self._module, self._conversion, self._names = module, model._conversion, layers
        self.shape = [length or 1 for length in model.input_shape]
        self._captured = [x for x in captured_tensors(module) if not x.is_inference()]
        self._settings, self._changes = self._watched(), dict[Any, int]()
        self._adopt(model)

    def _adopt(self, model: Model) -> None:
        named, weights = model._with_named_weights()._native, self._weights()
        probed = _native.Probed(named, self.shape, self._names)
        built_in = set(named.frozen_weights(self.shape, self._names)) & set(weights)
        self._model, self._built_in = model, {x: weights[x].detach().clone() for x in built_in}
        self.layers = probed.layers
        self.jets = {x: Differentiable(partial(probed.jets, x)) for x in (False, True)}
        """By whether they are of second order."""

    def _weights(self) -> dict[str, Tensor]:
        return live_weights(self._module, self._conversion)

    def _watched(self) -> dict[tuple[str, str], Any]:
        versions = tuple(tensor._version for tensor in self._captured)
        return _settings(self._module) | {("", "a tensor that a hook or a global holds"): versions}

    def _path(self, name: str) -> str:
        return dotted(self._conversion.weights[name][0])

    def weights(self) -> dict[str, Tensor]:
        """The module's tensors as they are now, once the graphs are known to fit it."""
        weights, settings, stale = self._weights(), self._watched(), []
        for name, old in self._built_in.items():
            if weights[name].requires_grad and torch.is_grad_enabled():
                raise InputError(
                    f"no gradient can reach {self._path(name)!r}, since it"
                    " decides an exponent, an index or a shape",
                    "call `requires_grad_(False)` on it, or write x**p as exp(p * log(x))",
                )
            self._built_in[name] = old = old.to(weights[name])
            stale += [] if old.equal(weights[name]) else [self._path(name)]
        changed = [] if settings == self._settings else settings.items() ^ self._settings.items()
        changes = {key: 1 + self._changes.get(key, 0) for key, _ in changed}
        # A counter of steps changes at each call, so it is looked into ever more rarely.
        if stale or any(count.bit_count() == 1 for count in changes.values()):
            self._convert_again([*stale, *sorted(".".join(filter(None, key)) for key in changes)])
        self._settings, self._changes = settings, self._changes | changes
        return weights

    def _convert_again(self, changed: list[str]) -> None:
        try:
            self._adopt(self._model.with_weights(self._module))
        except InputError as error:
            raise InputError(
                f"the module has changed since the probe was made: {', '.join(changed)}",
                "make a new probe; one follows parameters and buffers, so keep what changes in"
                " those",
            ) from error


def _may_rewrite_weights(module: Any) -> bool:
    """An adapter that starts at zero rewrites nothing yet, so it is tried with other values."""
    with borrowed(module):
        for weight in module.parameters():
            if weight.is_floating_point():
                weight.data = weight.data + 1
        return rewrites_weights(module)


def _settings(module: Any) -> dict[tuple[str, str], Any]:
    """What may decide a module's function, besides its tensors and its mode."""
    found: dict[tuple[str, str], Any] = {}
    for path, part in module.named_modules():
        found[path, ""] = type(part), *part._forward_hooks, *part._forward_pre_hooks
        for name, value in vars(part).items():
            if type(value) in _PLAIN and name != "training":
                found[path, name] = value
    return found
