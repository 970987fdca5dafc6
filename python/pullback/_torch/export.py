"""Exporting a tapped module through ONNX."""

import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch

from pullback import _native
from pullback._arguments import Array
from pullback._conversion import Path as TensorPath
from pullback._conversion import dotted
from pullback._errors import InputError
from pullback._nested import arrays_of
from pullback._torch.taps import INPUT, Source, Survey, Tapped
from pullback._torch.weights import held_tensors, in_own_type

_SCOPES = "pkg.torch.onnx.name_scopes"
_INLINE = 256
"""The elements up to which a weight travels inside the graph."""


def export(
    tapped: Tapped, survey: Survey, sample: Array, defaults: list[str], title: str
) -> tuple[_native.Model, dict[str, list[TensorPath]]]:
    """The model of the layers that `tapped` keeps, and where the module holds each of its weights.

    Its inputs are the argument that varies, if one does, and the tensors among the others.
    """
    kept = tapped.kept
    with ExitStack() as stack:
        for setting in ("kept", "forks", "part"):
            stack.callback(setattr, tapped, setting, getattr(tapped, setting))
        # A tensor is exported once, however many names it has.
        one_name = {source: name for name, source in kept.items()}
        tapped.part, tapped.kept = None, {name: source for source, name in one_name.items()}
        with tapped.running():
            tapped.forks = _forks(tapped, survey, sample)
        stack.enter_context(tapped.running())
        # Tracing leaves stand-ins in some attributes.
        held = list(held_tensors(tapped.module))
        _pin_hooks(tapped.module)
        given = arrays_of(tapped.inputs)
        try:
            program = _traced(tapped, sample, given)
        except InputError:
            # The module may branch on another input, which must then stay as it is.
            if not given or tapped.argument is None:
                raise
            program = _traced(tapped, sample, {})

        model = program.model
        tensors, lines = dict(zip(tapped.kept.values(), model.graph.outputs)), []
        for name, source in kept.items():
            fork = _fork(tensors[source]) if source in tapped.forks else None
            mark = "*" if name in defaults else "." if source.key == INPUT else "-"
            lines.append(f"{(fork or tensors[source]).name} {mark}{'!' * (not fork)} {name}")
        model.metadata_props["pullback.layers"] = "\n".join(lines)
        weights, by_path = _weights(model, held), dict(held)
        lent = {name: by_path[path] for name, (path, *_) in weights.items()}
        apart = _taken_out(
            model, {k: tapped.loans.original(x) for k, x in lent.items() if x in tapped.loans}
        )
        onnx = program.model_proto.SerializeToString()
        del program, model, tensors, fork, held, by_path, lent
    # Each of the module's copies is let go as soon as the model has its own.
    one_by_one = ((name, in_own_type(apart.pop(name))) for name in list(apart))
    size = sum(tensor.nbytes for tensor in apart.values())
    return _native.Model.from_parts(title, onnx, one_by_one, size), weights


def _taken_out(model: Any, originals: dict[str, Any]) -> dict[str, Any]:
    """The larger weights, or the originals of those on loan. The model keeps only their shapes."""
    from onnxscript import ir

    taken = {}
    for name, value in model.graph.initializers.items():
        stored = value.const_value
        tensor: Any = originals.get(name, getattr(stored, "raw", None))
        is_real = isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
        if name in originals or (is_real and tensor.numel() > _INLINE and tensor.itemsize > 1):
            taken[name] = tensor.detach()
            value.const_value = ir.ExternalTensor(
                "memory", None, None, stored.dtype, shape=stored.shape, name=name
            )
    return taken


def _forks(tapped: Tapped, survey: Survey, sample: Array) -> set[Source]:
    """The layers that the module can go on with a copy of, which can then be replaced.

    That is all of them, unless it changes one in place and reads it by another name.
    """
    plain, kept = tapped.values(sample), set(tapped.kept.values())
    for tapped.forks in (kept, kept - survey.changed):
        with suppress(InputError):
            if all(np.array_equal(a, b, True) for a, b in zip(plain, tapped.values(sample))):
                return set(tapped.forks)
    return set()


def _fork(output: Any) -> Any:
    """The copy that the module went on with, of which an output is a copy in turn."""
    tap = output.producer()
    fork = tap.inputs[0].producer() if tap and tap.op_type == "Identity" else None
    return tap.inputs[0] if fork and fork.op_type == "Identity" else None


def _traced(tapped: Tapped, sample: Array, given: dict[str, Any]) -> Any:
    """The ONNX program, with inputs that have the names of the arguments."""
    try:
        # The optimiser would delete small epsilons.
        arguments = (tapped.example(sample), *given.values())
        program = torch.onnx.export(tapped, arguments, dynamo=True, optimize=False, verbose=False)
    except Exception as error:
        raise _explained(error, tapped.module) from error
    graph, names = program.model.graph, [tapped.argument, *given]
    for node in graph:
        # All else in a node's notes is for debugging, and much larger than the node.
        scopes = node.metadata_props.get(_SCOPES, "")
        node.metadata_props.clear()
        node.metadata_props[_SCOPES] = scopes.replace("'module', ", "", 1).replace("'module.", "'")
        for value in node.outputs:
            value.name = f"{value.name}:" if value.name in names else value.name
    for value, name in zip(graph.inputs, names):
        value.name = name
    if tapped.argument is None:
        graph.inputs.pop(0)
    return program


def _weights(model: Any, held: list[tuple[TensorPath, Any]]) -> dict[str, list[TensorPath]]:
    """The paths of each initializer that is one of the module's tensors."""
    # While the module is borrowed, no two of its tensors share memory.
    held = [(path, x) for path, x in held if x.layout == torch.strided and x.numel() > 0]
    by_name = {f"module.{dotted(path)}": tensor for path, tensor in held}
    by_address = defaultdict[int, list[tuple[TensorPath, Any]]](list)
    for path, tensor in held:
        by_address[tensor.data_ptr()].append((path, tensor))
    weights = {}
    for name, value in model.graph.initializers.items():
        tensor = by_name.get(name, getattr(value.const_value, "raw", None))
        found = by_address[tensor.data_ptr()] if isinstance(tensor, torch.Tensor) else []
        # A view that the module makes of a tensor starts at the same address.
        if paths := [path for path, own in found if own.is_set_to(tensor)]:
            weights[name] = paths
    return weights


def _pin_hooks(module: Any) -> None:
    """Gives each hook its own module, where the exporter would give it a stand-in."""
    for part in module.modules():
        for hooks in (part._forward_pre_hooks, part._forward_hooks):
            hooks.update({key: _pinned(hook, part) for key, hook in hooks.items()})


def _pinned(hook: Callable[..., Any], part: Any) -> Callable[..., Any]:
    return lambda _stand_in, *arguments: hook(part, *arguments)


def _groups_its_experts(module: Any) -> bool:
    """Whether it is one of Transformers' mixtures of experts, and sorts its tokens by expert."""
    experts = (part for path, part in module.named_modules() if path.endswith("experts"))
    configs = (getattr(part, "config", None) for part in experts)
    return any(getattr(x, "_experts_implementation", "batched_mm") != "batched_mm" for x in configs)


def _explained(error: BaseException, module: Any) -> InputError:
    """The first cause of a failed export, and the module that it lies in."""
    chain = [error]
    while chain[-1].__cause__ is not None:
        chain.append(chain[-1].__cause__)
    # The exporter's stand-in for a shared module has the same table of hooks.
    paths = {id(part._forward_hooks): path for path, part in module.named_modules()}
    path, operator = "", None
    for frame, _ in (step for link in chain for step in traceback.walk_tb(link.__traceback__)):
        part, node = frame.f_locals.get("self"), frame.f_locals.get("node")
        if isinstance(part, torch.nn.Module):
            path = paths.get(id(getattr(part, "_forward_hooks", None)), path)
        if isinstance(node, torch.fx.Node) and (stack := node.meta.get("nn_module_stack")):
            path, operator = [*stack.values()][-1][0].partition(".")[2], node.target

    cause = str(chain[-1]).strip().partition("\n")[0]
    if _groups_its_experts(module):
        remedy = 'load it with `experts_implementation="batched_mm"`, whose shapes are fixed'
    elif "DataDependent" in type(chain[-1]).__name__:
        cause = "it takes a branch or a shape from the input's values"
        remedy = "control flow must not depend on the input; choose with `torch.where`"
    elif operator is not None:
        cause = f"the operator {operator} fails to convert: {cause}"
        remedy = "write it with other operators, or measure only the layers before it"
    else:
        remedy = "its code and its hooks must use only PyTorch's operations on the input"
    where = f" {path!r}" if path else ""
    return InputError(f"PyTorch cannot export the module{where}: {cause}", remedy)
