"""A graph on a device, whose constants are worked out once."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from pullback import _native
from pullback._runner.operations import Node, Operation, Tensor
from pullback._runner.schedule import Context, Output, Schedule
from pullback._runner.steps import Step, Steps


class Loaded:
    """A graph on a device.

    Args:
        graph: The graph.
        device: Where it runs.
        dtype: One type for all of it, in place of each node's own.
        weights: Tensors to use for named weights, in place of the graph's copies.
        is_live: Whether named weights are given anew at each run, so that gradients reach them.
    """

    def __init__(
        self,
        graph: _native.Graph,
        device: Any,
        *,
        dtype: Any = None,
        weights: Mapping[str, Tensor] | None = None,
        is_live: bool = False,
    ) -> None:
        nodes = [Node(*node) for node in graph.nodes()]
        if dtype is not None:
            nodes = [node._replace(dtype=str(dtype).removeprefix("torch.")) for node in nodes]
        self.inputs, self.is_live = graph.inputs, is_live
        self.changes: list[bool] = []
        """For each node, whether it may differ from run to run."""
        dtypes: list[Any] = []
        for node in nodes:
            is_weight = is_live and node.op == "constant" and node.settings[0] is not None
            self.changes.append(
                node.varies or is_weight or any(self.changes[x] for x in node.operands)
            )
            own = torch.bool if node.op == "compare" else getattr(torch, node.dtype)
            # Rows of a table of embeddings need no copy of the table in float64.
            is_lookup = node.op == "mix" and nodes[node.operands[0]].op == "constant"
            is_lookup = (
                is_lookup and (node.settings[1][0] == 1).all() and (node.settings[1][2] == 1).all()
            )
            dtypes.append(dtypes[node.operands[0]] if is_lookup else own)

        def load(n: int) -> Tensor:
            borrowed = (weights or {}).get(nodes[n].settings[0])
            own = torch.from_numpy(graph.constant(n)) if borrowed is None else borrowed.detach()
            return own.to(dtype or own.dtype).to(device)

        self.uses_per_weight = _uses_per_weight(nodes)
        self._filters = {node.operands[1] for node in nodes if node.op == "conv"}
        self.context = Context(nodes, device, dtypes, load)
        self._constants: dict[tuple[int, Any], Tensor] = {}

    def constants(self, wanted: Sequence[tuple[int, Any]]) -> list[Tensor]:
        """Some nodes that never change, each in a type."""
        missing = [key for key in wanted if key not in self._constants]
        # Autograd refuses tensors that were made in inference mode.
        with torch.inference_mode(False), torch.no_grad():
            schedule = Schedule(self.context, [Output([n], t) for n, t in missing], lambda _: False)
            values = Steps(schedule.steps, schedule.outputs, in_place=False).run({})
            for key, value in zip(missing, values):
                # A CPU would otherwise spend as long on this at each call as on a small block.
                is_turned = key[0] in self._filters and value.is_cpu
                layout = torch.channels_last if is_turned else torch.preserve_format
                self._constants[key] = value.to(memory_format=layout)
        return [self._constants[key] for key in wanted]


def _uses_per_weight(nodes: list[Node]) -> float:
    """How often the products use a weight at one point, for each time that they read it."""
    uses = reads = 1
    for node in nodes:
        if node.varies and node.op in ("matmul", "conv") and not nodes[node.operands[1]].varies:
            size = math.prod(nodes[node.operands[1]].shape)
            uses, reads = uses + size * math.prod(node.shape[:-1]), reads + size
    return uses / reads


class Program:
    """Some outputs of a loaded graph, as a function of its inputs.

    The inputs may have leading axes. A live graph can be differentiated by autograd, and the
    leading axes of its inputs need only broadcast.

    Args:
        loaded: The graph.
        outputs: Nodes, or what to make of them.
        after: Operations that change some nodes.
        optimise: A pass over the steps, given the outputs and the constants by register.
    """

    def __init__(
        self,
        loaded: Loaded,
        outputs: Sequence[Output | int],
        after: Mapping[int, Operation] | None = None,
        optimise: Callable[[list[Step], list[int], dict[int, Tensor]], list[Step]] | None = None,
    ) -> None:
        nodes = loaded.context.nodes

        def is_given(n: int) -> bool:
            return not loaded.changes[n] or not nodes[n].operands

        wanted = [x if isinstance(x, Output) else Output([x]) for x in outputs]
        schedule = Schedule(loaded.context, wanted, is_given, after)
        fixed = {key: x for key, x in schedule.given.items() if not loaded.changes[key[0]]}
        self._fixed = dict(zip(fixed.values(), loaded.constants(list(fixed))))
        self._sources = [
            (loaded.inputs.index(n) if nodes[n].varies else nodes[n].settings[0], dtype, register)
            for (n, dtype), register in schedule.given.items()
            if loaded.changes[n]
        ]
        steps = schedule.steps
        steps = optimise(steps, schedule.outputs, self._fixed) if optimise else steps
        self.steps = Steps(steps, schedule.outputs, in_place=not loaded.is_live)

    def __call__(
        self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor] | None = None
    ) -> Sequence[Tensor]:
        """The outputs. One that does not depend on an input has no leading axes."""
        sources: dict[Any, Tensor] = dict(weights or {})
        sources.update(enumerate(inputs))
        given = {register: sources[key].to(dtype) for key, dtype, register in self._sources}
        return self.steps.run(self._fixed | given)
