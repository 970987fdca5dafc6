"""From the nodes of a graph to steps: in which order, in which type, and which go together."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch

from pullback._runner.operations import (
    ELEMENTWISE,
    OPERATIONS,
    Node,
    Operation,
    Setting,
    Tensor,
    add_matmul,
    reshape,
)
from pullback._runner.steps import Step

_VIEWS = ("reshape", "view", "narrow")
"""These are made where they are read, and in the type that their reader wants."""


class Output(NamedTuple):
    """Some nodes in one type, and what is made of them as soon as they are there."""

    nodes: Sequence[int]
    dtype: Any = None
    """By default, the type that each is computed in."""
    operation: Operation | None = None
    scratch: int = 0


class Context(NamedTuple):
    """What all schedules of a graph on a device have in common."""

    nodes: list[Node]
    device: Any
    dtypes: list[Any]
    """The type that each node is computed in."""
    load: Callable[[int], Tensor]
    """The tensor of a constant."""


class Schedule:
    """The steps that compute some outputs from the nodes that are given.

    With `after`, the nodes in it are passed through an operation that changes them a little.
    """

    def __init__(
        self,
        context: Context,
        outputs: Sequence[Output],
        is_given: Callable[[int], bool],
        after: Mapping[int, Operation] | None = None,
    ) -> None:
        self.context, self.nodes, self.is_given = context, context.nodes, is_given
        self.after = after or {}
        self.steps: list[Step] = []
        self.given: dict[tuple[int, Any], int] = {}
        """The register of each node that must be given, in each type."""
        self._registers: dict[tuple[Any, ...], int] = {}
        self._readers = Counter(x for output in outputs for x in output.nodes)
        self._multiplied: Counter[int] = Counter()
        computed = []
        for n in range(max(self._readers, default=-1), -1, -1):
            if self._readers[n] and not is_given(n):
                self._readers.update(self.nodes[n].operands)
                self._multiplied.update(self.nodes[n].operands * (self.nodes[n].op == "matmul"))
                computed += [n] * (self.nodes[n].op not in (*_VIEWS, "constant"))

        products = {n: term for n in computed if (term := self._added_product(n)) is not None}
        absorbed = {self.nodes[n].operands[term] for n, term in products.items()}
        places = self._places(outputs)
        turns = [(places.get(n, n), 0, n) for n in computed if n not in absorbed]
        turns += [(max(places.get(x, x) for x in o.nodes), 1, n) for n, o in enumerate(outputs)]
        self.outputs = [0] * len(outputs)
        for _, is_output, n in sorted(turns):
            if is_output:
                self.outputs[n] = self._output(outputs[n])
                continue
            result = self._add_product(n, products[n]) if n in products else self._primitive(n)
            if n in self.after:
                result = self._step(self.after[n], [result], n, context.dtypes[n])
            self._registers[n, context.dtypes[n]] = result

    def _places(self, outputs: Sequence[Output]) -> dict[int, int]:
        """Moves what only summarises a node up behind it, so that the node need not wait."""
        places = dict[int, int]()
        for x in (x for output in outputs for x in output.nodes):
            chain = list[int]()
            while len(sources := [y for y in self.nodes[x].operands if not self.is_given(y)]) == 1:
                if chain and self._readers[x] > 1:
                    break
                chain, x = [*chain, x], sources[0]
            places |= dict.fromkeys(chain, x)
        return places

    def _step(
        self, operation: Operation, operands: list[int], n: int, dtype: Any, **how: Any
    ) -> int:
        result, node = len(self.steps), self.nodes[n]
        step = Step(operation, operands, [result], node.shape, dtype, node.varies)
        self.steps.append(replace(step, **how))
        return result

    def _setting(self, n: int, dtype: Any) -> Setting:
        sources = [self.nodes[x].shape for x in self.nodes[n].operands]
        return Setting(self.nodes[n].shape, sources, dtype, self.context.device)

    def _value(self, n: int, dtype: Any) -> int:
        """The register that holds a node in a type."""
        if self.is_given(n):
            return self.given.setdefault((n, dtype), -1 - len(self.given))
        if (n, dtype) in self._registers:
            return self._registers[n, dtype]
        node = self.nodes[n]
        if node.op == "constant":
            load = self.context.load
            result = self._step(lambda: load(n).to(dtype), [], n, dtype)
        elif node.op == "narrow":
            result = self._value(node.operands[0], self.context.dtypes[n])
            result = self._cast(result, n, self.context.dtypes[n], dtype)
        elif node.op in _VIEWS:
            operation = OPERATIONS[node.op](self._setting(n, dtype), *node.settings)
            result = self._value(node.operands[0], dtype)
            result = self._step(operation, [result], n, dtype, is_view=True)
            if node.varies and self._multiplied[n] > 1:
                # Each product would make this copy for itself.
                result = self._step(torch.Tensor.contiguous, [result], n, dtype, is_view=True)
        else:
            own = self.context.dtypes[n]
            result = self._cast(self._registers[n, own], n, own, dtype)
        self._registers[n, dtype] = result
        return result

    def _cast(self, x: int, n: int, own: Any, dtype: Any) -> int:
        if own == dtype:
            return x
        return self._step(lambda x: x.to(dtype), [x], n, dtype, formula=("cast", own))

    def _aligned(self, n: int, dtype: Any, rank: int) -> int:
        """The same with a higher rank, so that its leading axes meet those of other operands."""
        node, x = self.nodes[n], self._value(n, dtype)
        if node.varies and len(node.shape) < rank and (n, dtype, rank) not in self._registers:
            shape = [1] * (rank - len(node.shape)) + node.shape
            operation = reshape(Setting(shape, [node.shape], dtype, self.context.device))
            wider = self._step(operation, [x], n, dtype, shape=shape, is_view=True)
            self._registers[n, dtype, rank] = wider
        return self._registers.get((n, dtype, rank), x)

    def _primitive(self, n: int) -> int:
        node, own = self.nodes[n], self.context.dtypes[n]
        dtype = self._operand_type(n)
        types = [torch.bool if node.op == "where" else dtype] + [dtype] * len(node.operands)
        operands = [self._aligned(x, t, len(node.shape)) for x, t in zip(node.operands, types)]
        if 0 in node.shape:
            empty = torch.zeros(node.shape, dtype=own, device=self.context.device)
            return self._step(lambda: empty, [], n, own, varies=False)
        operation = OPERATIONS[node.op](self._setting(n, dtype), *node.settings)
        if node.op in ELEMENTWISE:
            how = {"may_overwrite": len(operands), "formula": (node.op, *node.settings)}
            return self._step(operation, operands, n, own, **how)
        # A gather may return its operand. Sums and maxima lay out all members first.
        is_gather = node.op == "mix" and len(node.settings[1][1]) <= node.shape[node.settings[0]]
        members = math.prod(node.shape) * dtype.itemsize
        members *= 2 * int(node.settings[1][0].max()) if node.op in ("mix", "max") else 2
        is_view = is_gather and node.shape == self.nodes[node.operands[0]].shape
        return self._step(operation, operands, n, own, scratch=members, is_view=is_view)

    def _operand_type(self, n: int) -> Any:
        """The type that a node is computed in or, for a comparison, that it compares in."""
        own = self.context.dtypes[n]
        return getattr(torch, self.nodes[n].dtype) if own == torch.bool else own

    def _added_product(self, n: int) -> int | None:
        """Which term of a sum x + c·ab is the product, if one operation can do both."""
        node = self.nodes[n]
        for term in (1, 0) if node.op == "combine" and len(node.operands) == 2 else ():
            x, other = node.operands[term], self.nodes[node.operands[1 - term]]
            product = self.nodes[x]
            if self.is_given(x) or self._readers[x] > 1 or x in self.after or 0 in node.shape:
                continue
            factors = [self.nodes[y] for y in product.operands]
            is_alike = all(y.varies and y.shape[:-2] == node.shape[:-2] for y in (other, *factors))
            is_batched = product.op == "matmul" and is_alike and other.shape == product.shape
            if node.settings[0][1 - term] == 1 and (product.op == "mul" or is_batched):
                return term
        return None

    def _add_product(self, n: int, term: int) -> int:
        node, dtype = self.nodes[n], self.context.dtypes[n]
        product, factor = self.nodes[node.operands[term]], node.settings[0][term]
        sources = [node.operands[1 - term], *product.operands]
        operands = [self._aligned(x, dtype, len(node.shape)) for x in sources]
        if product.op == "matmul":
            return self._step(partial(add_matmul, factor), operands, n, dtype, may_overwrite=1)
        operation, formula = partial(torch.addcmul, value=factor), ("add_product", factor)
        return self._step(operation, operands, n, dtype, may_overwrite=3, formula=formula)

    def _output(self, output: Output) -> int:
        types = [output.dtype or self._operand_type(x) for x in output.nodes]
        operands = [self._value(x, dtype) for x, dtype in zip(output.nodes, types)]
        if output.operation is None:
            return operands[0]
        how = {"shape": [], "scratch": output.scratch, "is_view": len(operands) == 1}
        return self._step(output.operation, operands, output.nodes[0], torch.float64, **how)
