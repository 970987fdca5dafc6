"""A PyTorch device, as the library sees it."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from pullback import _native
from pullback._arguments import Array
from pullback._errors import InputError, TooLargeError
from pullback._runner.fusion import fused
from pullback._runner.jitter import Jitter
from pullback._runner.operations import Tensor
from pullback._runner.program import Loaded, Program
from pullback._runner.reads import output_for

Read = tuple[str, list[int]]

_CACHED_BYTES = 1 << 20
"""On a CPU, the size to aim at for a block's largest tensor."""
_USES, _MOST_BYTES = 512, 1 << 24
"""That tensor may grow to so many bytes, until a block uses each weight so often."""
_WORTH_FUSING = 1 << 22
"""With a smaller largest tensor, compiling fused kernels takes longer than they save."""


class Device:
    """A device that has been found to work."""

    def __init__(self, wanted: Any) -> None:
        self.place = _working(wanted)
        self._weights: dict[str, Tensor] = {}
        self.may_be_kept = True
        self.task_operations = 5e10 if self.place.type == "cpu" else 2e12
        self.name = f"torch {self.place}"
        if self.place.type == "cuda":
            self.name += f" ({torch.cuda.get_device_name(self.place)})"

    def borrow(self, weights: Mapping[str, Tensor]) -> bool:
        """Uses those of a module's named weights that are here already, if any, and no copies."""
        self._weights = {name: x for name, x in weights.items() if x.device == self.place}
        if self.place.type != "cpu":
            # They may still be being written, on a stream that our threads do not wait for.
            torch.accelerator.synchronize(self.place)
        return bool(self._weights)

    def load(self, graph: _native.Graph, jitter: list[tuple[int, float]]) -> "Runner":
        """The graph, ready to run."""
        return Runner(Loaded(graph, self.place, weights=self._weights), jitter)


def _working(wanted: Any) -> Any:
    """The device with its index, if it is there and has float64."""
    try:
        place = torch.zeros(1, device=torch.device(wanted)).add(1)
        place.item()
    except Exception as cause:
        found = (
            torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        )
        count = torch.accelerator.device_count() if found else 0
        raise InputError(
            f"PyTorch cannot use the device {str(wanted)!r}: {str(cause).strip().splitlines()[0]}",
            f"the devices here are {', '.join(['cpu', *(f'{found}:{n}' for n in range(count))])}",
        ) from cause
    try:
        place.double().add(1).item()
    except Exception as cause:
        raise InputError(
            f"the device {str(wanted)!r} has no float64, which the manifold and the inner products"
            " need even for a float32 model",
            "measure on the CPU, by leaving the device out",
        ) from cause
    return place.device


@cache
def _queue(_process: int) -> ThreadPoolExecutor:
    """The one thread that gives all blocks to PyTorch, which keeps its plans for each thread.

    Two blocks at once would also need twice the memory, and would undo each other's settings.
    """
    return ThreadPoolExecutor(1, "pullback")


@contextmanager
def _exactly(device: Any) -> Iterator[None]:
    """Full float32 and no gradients for a while, whatever the user has set."""
    backends = torch.backends
    products = [backends.cuda.matmul, backends.mkldnn.matmul]
    with ExitStack() as stack:
        for setting in (*products, backends.cudnn.conv, backends.mkldnn.conv):
            stack.callback(setattr, setting, "fp32_precision", setting.fp32_precision)
            setting.fp32_precision = "ieee"
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        stack.enter_context(torch.inference_mode())
        yield


class Runner:
    """Runs a graph on as many points at a time as fit."""

    def __init__(self, loaded: Loaded, jitter: list[tuple[int, float]]) -> None:
        self._loaded, self._device, self._jitter = loaded, loaded.context.device, Jitter()
        self._after = {node: partial(self._jitter, size) for node, size in jitter}
        self._programs: dict[Any, Program] = {}
        self._has_fused = False
        self._most_points = 1 << 30
        """It falls when the memory runs out."""

    def __call__(
        self, inputs: Array, reads: list[Read], seed: int | None
    ) -> Iterator[Array | None]:
        """None after each block, where the caller may stop, and then the (number, point) array."""
        points = torch.from_numpy(inputs).view(-1, *self._loaded.context.nodes[0].shape)
        blocks = []
        while len(points):
            numbers, arrival = _queue(os.getpid()).submit(self._send, points, reads, seed).result()
            if arrival is not None:
                arrival.synchronize()
            blocks.append(numbers.numpy())
            points = points[numbers.shape[1] :]
            yield None
        yield blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _send(self, points: Tensor, reads: list[Read], seed: int | None) -> tuple[Tensor, Any]:
        """A block's numbers, and an event to wait for, so that the next block need not wait."""
        self._jitter.seed = seed or 0
        with _exactly(self._device):
            numbers = self._block(points, reads, seed is not None)
            if self._device.type != "cuda":
                return numbers.cpu(), None
            numbers = numbers.to("cpu", non_blocking=True)
            return numbers, torch.cuda.current_stream(self._device).record_event()

    def _block(self, points: Tensor, reads: list[Read], is_jittered: bool) -> Tensor:
        """The numbers at the first of some points, of which it takes as many as fit."""
        count = 1
        while True:
            try:
                program = self._program(reads, is_jittered, fuses=False)
                blocks = -(-len(points) // self._fitting(program, len(points)))
                count = -(-len(points) // blocks)
                if not is_jittered and self._is_worth_fusing(count * program.steps.largest_bytes):
                    program = self._program(reads, is_jittered, fuses=True)
                block = points[:count].to(self._device, non_blocking=True)
                columns = [x.expand(count, -1).T for x in program([block])]
                whole = block.new_empty(sum(map(len, columns)), count)
                return torch.cat(columns, out=whole)
            except torch.OutOfMemoryError as cause:
                if count == 1:
                    raise TooLargeError(
                        f"the device {self._device} has no room for the model and one point",
                        "free its memory, or choose earlier layers, float32 or the metric alone",
                    ) from cause.with_traceback(None)
                self._most_points = count // 2

    def _is_worth_fusing(self, largest_bytes: int) -> bool:
        self._has_fused |= self._device.type == "cuda" and largest_bytes >= _WORTH_FUSING
        return self._has_fused

    def _fitting(self, program: Program, wanted: int) -> int:
        """The most points in a block."""
        if self._device.type == "cpu":
            largest, sharing = program.steps.largest_bytes, _USES / self._loaded.uses_per_weight
            fitting = max(_CACHED_BYTES // largest, min(int(sharing), _MOST_BYTES // largest), 1)
            return min(fitting, self._most_points)
        fitting = wanted
        if self._device.type == "cuda" and wanted * program.steps.peak_bytes > 1 << 28:
            cuda, device = torch.cuda, self._device
            cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
            free = cuda.mem_get_info(device)[0] + cached
            # Libraries need room of their own, and so may others who use the device.
            fitting = max(free // 2 // program.steps.peak_bytes, 1)
        return min(fitting, self._most_points)

    def _program(self, reads: list[Read], is_jittered: bool, fuses: bool) -> Program:
        key = (repr(reads), is_jittered, fuses)
        if key not in self._programs:
            outputs = [output_for(self._loaded.context, *read) for read in reads]
            after = self._after if is_jittered else None
            self._programs[key] = Program(self._loaded, outputs, after, fused if fuses else None)
        return self._programs[key]
