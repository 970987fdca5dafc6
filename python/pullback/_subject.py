"""Accepting a model in any of the forms that people have one."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from pullback import _arguments
from pullback._arguments import Array, PathLike
from pullback._errors import InputError
from pullback._examples import Examples, around
from pullback._model import Model, is_proto, load_model
from pullback._progress import running

if TYPE_CHECKING:
    import onnx
    import torch

ModelLike: TypeAlias = "Model | PathLike | onnx.ModelProto | torch.nn.Module"


def as_model(
    model: ModelLike,
    examples: Callable[[], Examples | Array],
    layers: list[str] | None,
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Model:
    """A `Model` with at least these layers. A PyTorch module is converted on the `examples`."""
    if is_module(model):
        from pullback._torch import convert

        given = examples()
        given = given if isinstance(given, Examples) else around(given)
        return Model(*convert(model, given, layers, vary, inputs, every_layer=False))
    loaded = _loaded(model)
    return loaded.with_inputs(inputs, vary=vary) if inputs or vary else loaded


def activations(model: ModelLike, layer: str, inputs: Any) -> Array:
    """The values of a layer or of a part of one, with shape (batch, …).

    Args:
        model: An ONNX path, a `Model` or a `torch.nn.Module`. A module is run, and not exported.
        layer: Its name, such as "transformer.h.5[2]".
        inputs: The model's inputs by name, each with one sample to a row, or one such batch for
            its first input. They may be token ids.
    """
    layer = _arguments.text("layer", layer)
    if is_module(model):
        from pullback._torch import values

        return values.activations(model, layer, inputs)
    loaded = _loaded(model)
    if not isinstance(inputs, Mapping):
        if not loaded._native.input_names:
            return loaded.run(inputs, layer)
        inputs = {loaded._native.input_names[0]: inputs}
    with running(None, True) as run:
        return loaded._native.activations(layer, loaded._fixed(inputs), run)


def is_module(model: object) -> bool:
    """Whether it is a `torch.nn.Module`, without importing PyTorch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def _loaded(model: Any) -> Model:
    if isinstance(model, str | os.PathLike) or is_proto(model):
        return load_model(model)
    if callable(model):
        raise InputError(
            "the model is a function, whose derivatives Pullback cannot see",
            "`measure(…, smoothing=σ)` gives the geometry of any function, blurred over a width σ",
        )
    if not isinstance(model, Model):
        raise _arguments.refusal("the model", model, "an ONNX path, a Model or a torch.nn.Module")
    return model
