"""A module that cannot be converted, run as it is and where it is."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from pullback._arguments import Array
from pullback._examples import Examples
from pullback._function import Function
from pullback._nested import mapped
from pullback._torch.batches import in_batches, singly, takes_batches
from pullback._torch.blocks import default_layers
from pullback._torch.quiet import quiet
from pullback._torch.taps import Source, Tap, Tapped, converted
from pullback._torch.varied import aim, find_layers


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
    with tapped.running():
        is_batched = not isinstance(tapped.module, _Opaque) and takes_batches(
            tapped, layout.draw(2)[0]
        )

    def run(batch: Array) -> dict[str, Array]:
        if examples.is_picture and not layout.is_picture:
            batch = np.moveaxis(batch, 1, -1)
        with tapped.running():
            return dict(zip(tapped.kept, (in_batches if is_batched else singly)(tapped, batch)))

    dtype = "float64" if tapped.dtype == torch.float64 else "float32"
    device = f"torch {tapped.device} (unconverted)"
    return Function(run, type(module).__name__, dtype, device, ["input", *defaults])
