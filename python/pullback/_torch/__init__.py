"""The PyTorch adapter: a module becomes a `Model`, which is then checked against the module."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback._arguments import Array
from pullback._errors import InputError, UnknownNameError
from pullback._model import Model
from pullback._torch.blocks import default_layers
from pullback._torch.export import export, quiet
from pullback._torch.taps import Tapped, nearest

_TOLERANCE = {"torch.float64": 1e-5, "torch.float32": 2e-3}
"""How far a layer may be from the module's, relative to its largest value. The exporter rounds
Python's numbers to float32, even in a float64 model."""


def convert(
    module: Any,
    examples: Array,
    layers: list[str] | None,
    vary: str | None,
    inputs: Mapping[str, Any] | None,
    every_layer: bool = True,
) -> Model:
    """The model of a module, with the named layers, or else with all or only the default ones."""
    with quiet():
        tapped = Tapped(module, vary, inputs or {})
        recordings = [tapped.record(example) for example in examples]
    live = recordings[0].values
    defaults = default_layers(tapped.module, recordings[0])
    if layers is None:
        wanted = set(live if every_layer else defaults)
    else:
        bases = {name if name in live else name.rpartition("[")[0] or name for name in layers}
        for name in bases - {"input", *live}:
            raise _unknown(name, tapped.module, list(live))
        wanted = bases | {"output"} if every_layer or bases <= {"input"} else bases
        defaults = list(wanted)
    tapped.kept = [name for name in live if name in wanted]
    model = export(tapped, examples[0], defaults, type(module).__name__)

    found = model._native.run(examples, tapped.kept, None, (None, None))
    for name, ours in found:
        shapes = {
            recording.values[name].shape for recording in recordings if name in recording.values
        }
        if shapes != {ours.shape[1:]} or any(
            name not in recording.values for recording in recordings
        ):
            raise _disagreement(name, "in its shape")
        theirs = np.stack([recording.values[name].double().numpy() for recording in recordings])
        size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if not np.allclose(ours, theirs, 0, _TOLERANCE[str(tapped.dtype)] * size, equal_nan=True):
            with np.errstate(all="ignore"):
                raise _disagreement(
                    name, f"by {np.nanmax(np.abs(ours - theirs)) / size:.1e} of its size"
                )
    return model


def _disagreement(name: str, how: str) -> InputError:
    return InputError(
        f"the exported model differs from the module at the layer {name!r}, {how}",
        "the module may draw random numbers, keep state between calls, or be exported wrongly;"
        " layers before this one can be measured",
    )


def _unknown(name: str, module: Any, known: list[str]) -> UnknownNameError:
    if name in dict(module.named_modules()):
        return UnknownNameError(
            f"the module {name!r} is never called, or returns no floating-point tensor",
            "name the module that holds it, or one inside it",
        )
    return UnknownNameError(f"the model has no layer {name!r}", nearest(name, known))
