"""The PyTorch adapter: a module becomes a `Model`, which is then checked against the module."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pullback import _arguments, _native
from pullback._arguments import Array
from pullback._conversion import Conversion, dotted, one_of_tied
from pullback._errors import InputError, MissingPackageError
from pullback._examples import NOTHING, Examples, stored
from pullback._nested import arrays_of, mapped
from pullback._torch.blocks import default_layers
from pullback._torch.check import check
from pullback._torch.export import export
from pullback._torch.quiet import quiet
from pullback._torch.taps import Survey, Tapped, converted
from pullback._torch.varied import aim, find_layers
from pullback._torch.weights import in_own_type, rewrites_weights, tensor_at

_OLDEST_TORCH = "2.9"
"""Older exporters silently keep one side of a branch that depends on the input."""


def convert(
    module: Any,
    examples: Examples | None,
    layers: list[str] | None,
    vary: str | None,
    inputs: Mapping[str, Any] | None,
    every_layer: bool = True,
) -> tuple[_native.Model, Conversion]:
    """The model of a module, with the named layers, or else with all or only the default ones."""
    if importlib.util.find_spec("onnxscript") is None:
        raise MissingPackageError.of("torch")
    if torch.__version__ < _OLDEST_TORCH:
        raise MissingPackageError(
            f"PyTorch {torch.__version__} can export a branch wrongly without saying so",
            f"pip install 'torch>={_OLDEST_TORCH}'",
        )
    with quiet():
        tapped = Tapped(module, inputs or {})
        examples, survey = aim(tapped, vary, examples)
        defaults = default_layers(tapped.module, survey)
        if layers is None:
            wanted = set(survey.sources if every_layer else defaults)
        else:
            wanted = set(find_layers(layers, tapped, survey)) - {"input"}
            wanted |= {"output"} if every_layer or not wanted else set()
            defaults = list(wanted)
        varied = (tapped.part or [None])[0]
        tapped.kept = {
            name: source
            for name, source in survey.sources.items()
            if name in wanted or source == varied
        }
        kept, points = list(tapped.kept), examples.draw(_affordable_points(tapped, survey))
        model, weights = export(tapped, survey, points[0][0], defaults, type(module).__name__)
        conversion = Conversion(
            weights=weights,
            state=frozenset(dotted(tuple(key.split("."))) for key in tapped.module.state_dict()),
            rewrites_weights=rewrites_weights(tapped.module),
            layers=kept,
            vary=vary,
            inputs=mapped(converted(tapped.inputs, torch.float64), lambda _, x: x.numpy()),
            examples=None if examples is NOTHING else (points[0][:3].copy(), points[1][:3].copy()),
        )
        return _checked(model, tapped, conversion, points), conversion


def reweighed(model: _native.Model, conversion: Conversion, module: Any) -> _native.Model:
    """A converted model with the weights of a module, against which it is then checked."""
    with quiet():
        tapped = Tapped(module, conversion.inputs)
        with tapped.running():
            new = []
            for name, paths in conversion.weights.items():
                tied = {
                    dotted(x): tapped.loans.original(tensor_at(tapped.module, x)) for x in paths
                }
                new.append((name, in_own_type(one_of_tied(tied))))
        model = model.with_weights(new)
        del new
        examples = stored(*conversion.examples) if conversion.examples else None
        examples, survey = aim(tapped, conversion.vary, examples)
        find_layers(conversion.layers, tapped, survey)
        tapped.kept = {name: survey.sources[name] for name in conversion.layers}
        try:
            _checked(model, tapped, conversion, examples.draw(3))
        except InputError as error:
            raise InputError(
                f"with the new weights, {error.message}",
                "more than the weights may have changed; convert the module anew",
            ) from error
    return model


def _checked(
    model: _native.Model, tapped: Tapped, conversion: Conversion, points: tuple[Array, Array]
) -> _native.Model:
    """The model on the inputs that the module has, if it is the module at all the kept layers."""
    arrays = arrays_of(conversion.inputs)
    fixed = [(x, _arguments.array(x, arrays[x])) for x in model.input_names if x in arrays]
    if tapped.argument is None:
        model = model.with_inputs(None, fixed)
        part, tapped.part = tapped.part, None
        check(model.at_rest(), tapped, *NOTHING.draw(1))
        if part is None:
            return model
        tapped.part, fixed = part, []
    model = model.with_inputs(tapped.argument or conversion.vary, fixed)
    following = set(model.layer_names)
    tapped.kept = {name: source for name, source in tapped.kept.items() if name in following}
    check(model, tapped, *points)
    return model


def _affordable_points(tapped: Tapped, survey: Survey) -> int:
    """From 3 to 32, so that the check takes about as long as the export at most."""
    weights = sum(weight.numel() for weight in tapped.module.parameters())
    units = sum(survey.values[name].numel() for name in survey.listed)
    cost = weights + 4 * units + 10**4 * len(survey.calls)
    return int(np.clip(3 * 10**8 // cost, 3, 32))
