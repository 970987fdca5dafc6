"""Accepting a model in any of the forms that people have one."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from pullback import _arguments
from pullback._arguments import Array, PathLike
from pullback._examples import Examples, around
from pullback._model import Model, load_model

if TYPE_CHECKING:
    import torch

ModelLike: TypeAlias = "Model | PathLike | torch.nn.Module"


def as_model(
    model: ModelLike,
    examples: Callable[[], Examples | Array],
    layers: list[str] | None,
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Model:
    """A `Model` with at least these layers. A PyTorch module is converted on the `examples`."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(model, torch.nn.Module):
        from pullback._torch import convert

        given = examples()
        given = given if isinstance(given, Examples) else around(given)
        return convert(model, given, layers, vary, inputs, every_layer=False)
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    if not isinstance(model, Model):
        raise _arguments.refusal("the model", model, "an ONNX path, a Model or a torch.nn.Module")
    return model.with_inputs(inputs, vary=vary) if inputs or vary else model
