"""Running a private copy of a module, and keeping what each of its modules returns."""

import copy
import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from pullback._arguments import Array
from pullback._errors import InputError


@dataclass
class Recording:
    """One run of a module. The layers are in the order in which they were computed."""

    values: dict[str, Any] = field(default_factory=dict)
    """Each layer's tensor, without the batch axis."""
    calls: list[tuple[str, str]] = field(default_factory=list)
    """For each call of a module: its path, and the name of its first tensor."""
    batch_as_time: bool = False
    """Whether a module that wants time first was given one step of several sequences."""


class Tapped(torch.nn.Module):  # type: ignore[misc]
    """A module that returns some layers of a copy of another, for a batch of one."""

    def __init__(self, module: Any, vary: str | None, inputs: Mapping[str, Any]) -> None:
        super().__init__()
        module = getattr(module, "_orig_mod", module)
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("a TorchScript module hides its layers", "give the eager module")
        weights = [*module.parameters(), *module.buffers()]
        is_double = any(weight.dtype == torch.float64 for weight in weights) or not weights
        self.dtype = torch.float64 if is_double else torch.float32
        self.module = self._private_copy(module).eval()
        self.vary, self.time_first = vary, False
        self.inputs = {name: self._fixed(value) for name, value in inputs.items()}
        self.kept: list[str] | None = None
        self.eval()

    def _fixed(self, value: Any) -> Any:
        """A value with its tensors on the CPU, and in the working precision."""
        if type(value) in (tuple, list):
            return type(value)(map(self._fixed, value))
        if not isinstance(value, np.ndarray | torch.Tensor):
            return value
        tensor = torch.tensor(value) if isinstance(value, np.ndarray) else value.detach()
        return tensor.to("cpu", self.dtype if tensor.is_floating_point() else None)

    def _private_copy(self, module: Any) -> Any:
        """A copy that shares nothing with the module but the memory of its parameters."""
        copies = {}
        for part in module.modules():
            for tensor in [*part.buffers(False), *vars(part).values()]:
                if isinstance(tensor, torch.Tensor):
                    copies[id(tensor)] = self._fixed(tensor).clone()
        for weight in module.parameters():
            copies[id(weight)] = torch.nn.Parameter(self._fixed(weight), requires_grad=False)
        try:
            return copy.deepcopy(module, copies)
        except Exception as cause:
            raise InputError(
                f"the module cannot be copied: {cause}", "export it to ONNX"
            ) from cause

    def example(self, sample: Array) -> Any:
        """One input as a batch of one."""
        return torch.tensor(sample[None], dtype=self.dtype)

    def record(self, sample: Array) -> Recording:
        """Every layer at one input."""
        try:
            with torch.no_grad():
                recording = self._run(self.example(sample))
                if recording.batch_as_time and not self.time_first:
                    self.time_first = True
                    recording = self._run(self.example(sample))
        except Exception as cause:
            raise InputError(
                f"the module fails on an input of shape {(1, *sample.shape)}: {cause}",
                "check the manifold's shape; `inputs` gives other arguments, and `vary` names the"
                " one that the manifold fills",
            ) from cause
        if "output" not in recording.values:
            raise InputError("the module returns no floating-point tensor", "return its logits")
        return recording

    def forward(self, x: Any) -> tuple[Any, ...]:
        values = self._run(x).values
        return tuple(values[name][None] for name in self.kept or ())

    def _run(self, x: Any) -> Recording:
        recording, paths, results = Recording(), defaultdict(list), []
        for path, part in self.module.named_modules(remove_duplicate=False):
            paths[part].append(path)

        def keep(part: Any, arguments: Any, result: Any) -> None:
            # Without the clone, an in-place activation that follows would overwrite the layer.
            results.append((part, [(key, y.clone()) for key, y in _tensors(result)]))
            if getattr(part, "batch_first", True) is False and arguments:
                shape: Any = getattr(arguments[0], "shape", ())
                is_one_step = len(shape) == x.ndim == 3 and shape[:2] == x.shape[:2]
                recording.batch_as_time |= is_one_step and shape[1] > 1

        hooks = [part.register_forward_hook(keep) for part in paths]
        try:
            x = (x.transpose(0, 1) if self.time_first else x).clone()
            self.module(**self.inputs, **{self.vary: x}) if self.vary else self.module(
                x, **self.inputs
            )
        finally:
            for hook in hooks:
                hook.remove()

        seen: defaultdict[Any, int] = defaultdict(int)
        for part, tensors in results:
            # A module that stands in several places is called from each in turn.
            path = paths[part][min(seen[part], len(paths[part]) - 1)]
            repeat, seen[part] = max(seen[part] - len(paths[part]) + 1, 0), seen[part] + 1
            name = f"{path}_{repeat}" if repeat else path or "output"
            while path and (name in recording.values or name in ("input", "output")):
                name += "_"
            if tensors:
                recording.calls.append((path, name))
                named = [(name, tensors[0][1])] + [(name + key, y) for key, y in tensors if key]
                recording.values.update((name, _without_batch(y)) for name, y in named)
        return recording


def _tensors(result: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The floating-point tensors in a result, each with its place, such as ":0" or ":logits"."""
    if isinstance(result, torch.Tensor):
        if result.is_floating_point() and result.numel() > 0:
            yield key, result
    elif isinstance(result, Mapping | tuple | list):
        for name, value in result.items() if isinstance(result, Mapping) else enumerate(result):
            yield from _tensors(value, f"{key}:{name}")


def _without_batch(tensor: Any) -> Any:
    """The batch has one sample, so it is the first axis of length one, if it is there at all."""
    return tensor.squeeze(list(tensor.shape).index(1)) if 1 in tensor.shape else tensor


def nearest(name: str, known: list[str]) -> str:
    """Help for a name that is not known."""
    guesses = [f"did you mean {guess!r}? " for guess in difflib.get_close_matches(name, known, 1)]
    return f"{''.join(guesses)}`Model.from_torch(module, example).layers` lists all {len(known)}"
