"""Running a native graph so that autograd can follow it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from pullback import _native
from pullback._runner.operations import Tensor
from pullback._runner.program import Loaded, Program


class Differentiable:
    """A graph with its outputs. It is prepared once for each device and type that it meets."""

    def __init__(self, build: Callable[[], tuple[_native.Graph, list[int]]]) -> None:
        self._build, self._programs = build, dict[Any, Program]()

    def __call__(
        self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor] | None = None
    ) -> Sequence[Tensor]:
        """The outputs, on the device and in the type of the first input."""
        device, dtype = key = inputs[0].device, inputs[0].dtype
        if key not in self._programs:
            graph, outputs = self._build()
            # Autograd would refuse these tables later, if they were made in inference mode.
            with torch.inference_mode(False):
                loaded = Loaded(graph, device, dtype=dtype, is_live=True)
                self._programs[key] = Program(loaded, outputs)
        if not torch.amp.is_autocast_available(device.type):
            return self._programs[key](inputs, weights)
        with torch.autocast(device.type, enabled=False):
            return self._programs[key](inputs, weights)
