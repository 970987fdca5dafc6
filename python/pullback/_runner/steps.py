"""A list of tensor operations over numbered registers, and running it in little memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pullback._runner.operations import Operation, Tensor


@dataclass
class Step:
    """One call, which fills one register or, if it is fused from others, several."""

    operation: Operation
    operands: list[int]
    results: list[int]
    shape: list[int]
    dtype: Any
    varies: bool
    is_view: bool = False
    """Whether the result may share the memory of the first operand."""
    may_overwrite: int = 0
    """How many of the first operands could be given as `out`."""
    formula: tuple[Any, ...] | None = None
    """The primitive and its settings, if it is elementwise."""
    scratch: int = 0
    """The bytes that it needs for each point while it runs."""
    out: int | None = None
    frees: list[int] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        """The memory that a result takes for each point."""
        owns = self.varies and not self.is_view
        return owns * math.prod(self.shape) * int(self.dtype.itemsize)


class Steps:
    """Steps in order. The registers that none of them fills are given at each run."""

    def __init__(self, steps: list[Step], outputs: list[int], in_place: bool) -> None:
        self.steps, self.outputs = steps, outputs
        self.peak_bytes = self.largest_bytes = 1
        """The memory for each point: of all tensors together at most, and of the largest."""
        makers = {register: step for step in steps for register in step.results}
        owner, last_read, last_use = dict[int, int](), dict[int, int](), dict[int, int]()
        for n, step in enumerate(steps):
            if step.is_view:
                owner[step.results[0]] = owner.get(step.operands[0], step.operands[0])
            for x in step.operands:
                last_read[x] = last_use[owner.get(x, x)] = n
        for x in outputs:
            last_read[x] = last_use[owner.get(x, x)] = len(steps)

        live = 0
        for n, step in enumerate(steps):
            step.frees = [x for x in set(step.operands) if last_read[x] == n]
            spent = {owner.get(x, x) for x in step.operands if last_use[owner.get(x, x)] == n}
            shared = {owner[x] for x in step.operands if x in owner}
            shared.update(step.operands[step.may_overwrite :])
            for x in step.operands[: step.may_overwrite if in_place else 0]:
                if x in spent - shared and x in makers and _fits(makers[x], step):
                    step.out = x
            live += step.bytes * len(step.results)
            self.peak_bytes = max(self.peak_bytes, live + step.scratch)
            self.largest_bytes = max(self.largest_bytes, step.bytes)
            live -= sum(makers[x].bytes for x in spent if x in makers)

    def run(self, given: dict[int, Tensor]) -> Sequence[Tensor]:
        """The outputs."""
        registers = dict(given)
        for step in self.steps:
            operands = [registers[x] for x in step.operands]
            if step.out is not None:
                registers[step.results[0]] = step.operation(*operands, out=registers[step.out])
            elif len(step.results) == 1:
                registers[step.results[0]] = step.operation(*operands)
            else:
                registers.update(zip(step.results, step.operation(*operands)))
            for x in step.frees:
                del registers[x]
        return [registers[x] for x in self.outputs]


def _fits(maker: Step, step: Step) -> bool:
    return maker.varies and (maker.shape, maker.dtype) == (step.shape, step.dtype)
