"""The PyTorch adapter: a module becomes a `Model`, which is then checked against the module."""

import importlib.util
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch

from pullback._errors import MissingPackageError, UnknownNameError
from pullback._examples import Examples
from pullback._model import Model
from pullback._torch.blocks import default_layers
from pullback._torch.check import check
from pullback._torch.export import export
from pullback._torch.layout import fit_input
from pullback._torch.taps import Survey, Tapped, nearest

_OLDEST_TORCH = "2.9"
"""Older exporters silently keep one side of a branch that depends on the input."""


def convert(
    module: Any,
    examples: Examples,
    layers: list[str] | None,
    vary: str | None,
    inputs: Mapping[str, Any] | None,
    every_layer: bool = True,
) -> Model:
    """The model of a module, with the named layers, or else with all or only the default ones."""
    if importlib.util.find_spec("onnxscript") is None:
        raise MissingPackageError.of("torch")
    if torch.__version__ < _OLDEST_TORCH:
        raise MissingPackageError(
            f"PyTorch {torch.__version__} can export a branch wrongly without saying so",
            f"pip install 'torch>={_OLDEST_TORCH}'",
        )
    with _quiet():
        tapped = Tapped(module, vary, inputs or {})
        examples, survey = fit_input(tapped, examples)
        live, defaults = survey.sources, default_layers(tapped.module, survey)
        if layers is None:
            wanted = set(live if every_layer else defaults)
        else:
            bases = {name if name in live else name.rpartition("[")[0] or name for name in layers}
            for name in bases - {"input", *live}:
                raise _unknown(name, tapped.module, list(live))
            wanted = bases | {"output"} if every_layer or bases <= {"input"} else bases
            defaults = list(wanted)
        tapped.kept = {name: source for name, source in live.items() if name in wanted}
        points = examples.draw(_affordable_points(tapped, survey))
        model = export(tapped, points[0][0], defaults, type(module).__name__)
        check(model, tapped, *points)
    return model


def _affordable_points(tapped: Tapped, survey: Survey) -> int:
    """From 3 to 32, so that the check takes about as long as the export at most."""
    weights = sum(weight.numel() for weight in tapped.module.parameters())
    units = sum(layer.numel() for layer in survey.values.values())
    cost = weights + 4 * units + 10**4 * len(survey.calls)
    return int(np.clip(3 * 10**8 // cost, 3, 32))


@contextmanager
def _quiet() -> Iterator[None]:
    """No output, no change to PyTorch's random numbers, and no fused layers."""
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.CRITICAL)
        attention = torch.backends.mha
        stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
        attention.set_fastpath_enabled(False)
        for context in (
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            np.errstate(all="ignore"),
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.no_grad(),
        ):
            stack.enter_context(context)
        warnings.simplefilter("ignore")
        yield


def _unknown(name: str, module: Any, known: list[str]) -> UnknownNameError:
    if name in dict(module.named_modules(remove_duplicate=False)):
        return UnknownNameError(
            f"the module {name!r} is never called, or returns no floating-point tensor",
            "name the module that holds it, or one inside it",
        )
    return UnknownNameError(f"the model has no layer {name!r}", nearest(name, known))
