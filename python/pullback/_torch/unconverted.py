"""A module that cannot be converted, run as it is and where it is.

It gets one input at a time, unless it is seen to treat a batch as it treats each of its inputs.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from pullback._arguments import Array
from pullback._errors import InputError
from pullback._examples import Examples
from pullback._function import Function
from pullback._nested import mapped
from pullback._torch.blocks import default_layers
from pullback._torch.quiet import quiet
from pullback._torch.taps import Source, Tap, Tapped, converted
from pullback._torch.varied import aim, find_layers

_NUMBERS_IN_A_BATCH = 1 << 20
"""Larger batches leave the cache, and are no faster."""
_READERS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"} | {
    f"__{name}__" for name in ("bool", "int", "float", "index", "array", "dlpack", "contains")
}
"""What brings a tensor's values into Python, where they can choose a branch."""


class _Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes whether any code reads a tensor's values."""

    has_read = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_read |= getattr(func, "__name__", "") in _READERS
        return func(*args, **(kwargs or {}))


class _Opaque(torch.nn.Module):  # type: ignore[misc]
    """TorchScript takes no hooks, so only its output is a layer."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.run = module.__call__

    def forward(self, input: Any, **others: Any) -> Any:
        return self.run(input, **others)


class _InPlace(Tapped):
    """Taps on a module that keeps its device and its types."""

    def __init__(self, module: Any, inputs: Mapping[str, Any]) -> None:
        parts = list(module.modules())
        is_scripted = any(isinstance(part, torch.jit.ScriptModule) for part in parts)
        super().__init__(_Opaque(module) if is_scripted else module, inputs)
        tensors = [*module.parameters(), *module.buffers()]
        self.device = tensors[0].device if tensors else torch.device("cpu")
        self.every_part = parts

    @contextmanager
    def running(self, at_least: Any = None) -> Iterator[None]:
        """The module in evaluation mode for a while."""
        with ExitStack() as stack, torch.no_grad():
            stack.callback(setattr, self, "inputs", self.inputs)
            self.inputs = mapped(converted(self.inputs, self.dtype), lambda _, x: x.to(self.device))
            for part in self.every_part:
                # A frozen TorchScript module has no mode.
                if getattr(part, "training", False):
                    stack.callback(setattr, part, "training", True)
                    part.training = False
            yield

    def example(self, sample: Array) -> Any:
        """One input as a batch of one."""
        return super().example(sample).to(self.device)

    def is_layer(self, value: Any) -> bool:
        """A quantised tensor is a layer too."""
        return super().is_layer(value) or getattr(value, "is_quantized", False)

    def together(self, samples: Array) -> list[Array]:
        """The kept layers for a batch, from one call."""
        with self._eagerly_on(samples[0]):
            layers = self(torch.tensor(samples.copy(), dtype=self.dtype, device=self.device))
        return [layer.detach().cpu().double().numpy() for layer in layers]

    def singly(self, samples: Array) -> list[Array]:
        """The same from one call for each input."""
        by_layer = list(zip(*map(self.values, samples)))
        for name, values in zip(self.kept, by_layer):
            if len({x.shape for x in values}) > 1:
                raise InputError(
                    f"the layer {name!r} changes its shape over the manifold",
                    "measure layers that have one shape for all inputs",
                )
        return list(map(np.stack, by_layer))

    def takes_batches(self, samples: Array) -> bool:
        """Whether it has no branch on its input, and gives some inputs together what each gets."""
        if self.inputs or self.part or self.time_first or isinstance(self.module, _Opaque):
            return False
        with self.running(), suppress(InputError):
            batch = self.together(samples)
            with _Watch() as watch:
                self(self.example(samples[0]))
            return not watch.has_read and all(
                a.shape == b.shape and np.abs(a - b).max() <= 1e-4 * np.abs(b).max()
                for a, b in zip(batch, self.singly(samples))
            )
        return False

    def _run(self, *arguments: Any) -> dict[Source, Tap]:
        taps = super()._run(*arguments)
        return {
            source: Tap(*(x.dequantize() if x.is_quantized else x for x in tap))
            for source, tap in taps.items()
        }


def as_function(
    module: Any,
    examples: Examples,
    layers: list[str] | None,
    vary: str | None,
    inputs: Mapping[str, Any] | None,
) -> Function:
    """The function from a batch of a manifold's inputs to the named layers, or the default ones."""
    with quiet():
        tapped = _InPlace(module, inputs or {})
        layout, survey = aim(tapped, vary, examples)
        defaults = default_layers(tapped.module, survey)
    if tapped.part is not None:
        tapped.part = tapped.part[0], tapped.part[1].to(tapped.device)
    wanted = set(find_layers(layers or defaults, tapped, survey)) - {"input"} or {"output"}
    tapped.kept = {name: source for name, source in survey.sources.items() if name in wanted}
    takes_batches = tapped.takes_batches(layout.draw(2)[0])

    def run(batch: Array) -> dict[str, Array]:
        if examples.is_picture and not layout.is_picture:
            batch = np.moveaxis(batch, 1, -1)
        with tapped.running():
            if not takes_batches:
                return dict(zip(tapped.kept, tapped.singly(batch)))
            parts = np.array_split(batch, min(len(batch), 1 + batch.size // _NUMBERS_IN_A_BATCH))
            return dict(zip(tapped.kept, map(np.concatenate, zip(*map(tapped.together, parts)))))

    dtype = "float64" if tapped.dtype == torch.float64 else "float32"
    device = f"torch {tapped.device} (unconverted)"
    return Function(run, type(module).__name__, dtype, device, ["input", *defaults])
