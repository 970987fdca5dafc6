"""Finding out how a module takes its input: in which type, and along which axes."""

from contextlib import suppress
from itertools import product

import numpy as np
import torch

from pullback._arguments import Array
from pullback._errors import InputError
from pullback._examples import Examples
from pullback._nested import arrays_of
from pullback._torch.taps import Survey, Tapped


def fit_input(tapped: Tapped, examples: Examples) -> tuple[Examples, Survey]:
    """Sets `tapped` to the first form of input that runs, and gives that form with the layers."""
    weights = [*tapped.module.parameters(), *tapped.module.buffers()]
    dtypes = [weight.dtype for weight in weights if weight.is_floating_point()]
    if not dtypes:
        given = [examples.dtype, *(x.dtype for x in arrays_of(tapped.inputs).values())]
        dtypes = [x for x in given if isinstance(x, torch.dtype) and x.is_floating_point]
        dtypes += [torch.float64, torch.float32]
    layouts = [examples, examples.channels_last()] if examples.is_picture else [examples]
    failures = []
    for layout, tapped.dtype in product(layouts, dict.fromkeys(dtypes)):
        sample = layout.draw(1)[0][0]
        tapped.time_first = not examples.is_picture and _is_time_first(tapped, sample)
        try:
            return layout, tapped.survey(sample)
        except InputError as failure:
            failures.append(failure)
    raise failures[0]


def _is_time_first(tapped: Tapped, sample: Array) -> bool:
    """Whether a layer mixes the entries of the input's first axis, and not those of its second.

    Samples never meet, so the first axis is then no batch.
    """
    if sample.ndim < 2 or len(sample) < 2:
        return False
    tapped.time_first = True
    mixing = _mixing_layers(tapped, sample)
    tapped.time_first = False
    return bool(mixing and mixing - _mixing_layers(tapped, sample))


def _mixing_layers(tapped: Tapped, sample: Array) -> set[str]:
    """The layers with a unit that depends on both of the sample's last two entries."""
    nudge = 0.1 * (np.abs(sample).max() or 1) * np.random.default_rng(0).normal(size=sample.shape)
    mixing = set()
    with suppress(InputError):
        plain, changed = tapped.survey(sample).values, []
        for entry in (-1, -2):
            moved = sample.copy()
            moved[entry] += nudge[entry]
            changed.append(tapped.survey(moved).values)
        for name, y in plain.items():
            a, b = (values.get(name, y) for values in changed)
            if a.shape == b.shape == y.shape and ((a - y).abs().minimum((b - y).abs()) > 0).any():
                mixing.add(name)
    return mixing
