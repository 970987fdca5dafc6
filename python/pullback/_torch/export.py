"""Exporting a tapped module through ONNX."""

import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from pullback import _native
from pullback._arguments import Array
from pullback._errors import InputError
from pullback._model import Model
from pullback._torch.taps import Tapped


def export(tapped: Tapped, sample: Array, defaults: list[str], name: str) -> Model:
    """The model whose layers are the input and those that `tapped` keeps."""
    tensors = [f"pullback_layer_{n}" for n in range(len(tapped.kept))]
    marks = ["*" if layer in defaults else "-" for layer in tapped.kept]
    lines = map(" ".join, zip(tensors, marks, tapped.kept))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        with tapped.running():
            _pin_hooks(tapped.module)
            try:
                # The optimiser would delete small epsilons.
                program = torch.onnx.export(
                    tapped,
                    (tapped.example(sample),),
                    input_names=["pullback_input"],
                    output_names=tensors,
                    dynamo=True,
                    optimize=False,
                    verbose=False,
                )
            except Exception as error:
                raise _explained(error, tapped.module) from error
            layers = "\n".join(["pullback_input * input", *lines])
            program.model.metadata_props["pullback.layers"] = layers
            program.save(path, external_data=True)
            del program
        return Model(_native.Model.load(str(path), name))


def _pin_hooks(module: Any) -> None:
    """Gives each hook its own module, where the exporter would give it a stand-in."""
    for part in module.modules():
        for hooks in (part._forward_pre_hooks, part._forward_hooks):
            hooks.update({key: _pinned(hook, part) for key, hook in hooks.items()})


def _pinned(hook: Callable[..., Any], part: Any) -> Callable[..., Any]:
    return lambda _stand_in, *arguments: hook(part, *arguments)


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
    if "DataDependent" in type(chain[-1]).__name__:
        cause = "it takes a branch or a shape from the input's values"
        remedy = "control flow must not depend on the input; choose with `torch.where`"
    elif operator is not None:
        cause = f"the operator {operator} fails to convert: {cause}"
        remedy = "write it with other operators, or measure only the layers before it"
    else:
        remedy = "its code and its hooks must use only PyTorch's operations on the input"
    where = f" {path!r}" if path else ""
    return InputError(f"PyTorch cannot export the module{where}: {cause}", remedy)
