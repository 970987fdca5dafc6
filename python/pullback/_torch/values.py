"""A layer's values from the module itself, so that nothing is exported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback import _arguments
from pullback._arguments import Array
from pullback._errors import InputError
from pullback._examples import around
from pullback._nested import arrays_of, mapped
from pullback._torch.batches import in_batches, takes_batches
from pullback._torch.parts import part_of
from pullback._torch.quiet import quiet
from pullback._torch.taps import Tapped, converted
from pullback._torch.varied import aim, find_layers

_FEW = 8
"""Up to so many inputs, one call for each is quicker than finding out whether a batch will do."""


def activations(module: Any, layer: str, inputs: Any) -> Array:
    """The values for a dict of batched arguments, or for a batch of the first one."""
    with quiet():
        tapped, examples = Tapped(module, {}), None
        if isinstance(inputs, Mapping):
            samples = [(np.zeros(1), row) for row in _rows(dict(inputs))]
        else:
            batch = _arguments.array("inputs", inputs)
            examples = around(batch, getattr(inputs, "dtype", None))
            samples = [(x, {}) for x in batch]
        tapped.inputs = samples[0][1]
        _, survey = aim(tapped, None, examples)
        if examples is not None and tapped.argument is None:
            samples = [(np.zeros(1), row) for row in _rows({tapped.first: inputs})]
        base, *others = find_layers([layer], tapped, survey)
        if others or base == "input":
            raise _arguments.refusal("layer", layer, "the name of a single layer of the module")
        tapped.kept, values = {base: survey.sources[base]}, []
        with tapped.running():
            if examples and tapped.argument and len(batch) > _FEW and _is_batched(tapped, batch):
                return part_of(in_batches(tapped, batch)[0], base, layer)
            for sample, row in samples:
                tapped.inputs = converted(row, tapped.dtype)
                values += tapped.values(sample)
    return part_of(np.stack(values), base, layer)


def _is_batched(tapped: Tapped, batch: Array) -> bool:
    """The second input of the trial is made up, since equal rows would hide their mixing."""
    noise = (np.abs(batch).max() or 1) * np.random.default_rng(0).normal(size=batch.shape[1:])
    return takes_batches(tapped, np.stack([batch[0], batch[-1] + 0.1 * noise]))


def _rows(inputs: dict[str, Any]) -> list[dict[str, Any]]:
    """Batched arguments as batches of one."""
    lengths = {len(x) for x in arrays_of(inputs).values() if x.ndim} or {1}
    if len(lengths) > 1 or 0 in lengths:
        raise InputError(
            "the inputs are empty, or differ in the length of their first axis",
            "give each with one sample to a row",
        )

    def row(n: int) -> Any:
        return mapped(inputs, lambda _, x: x[n : n + 1] if x.ndim else x)

    return [row(n) for n in range(lengths.pop())]
