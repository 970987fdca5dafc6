"""The kept layers of a module that is `running`, for many inputs.

It gets one input at a time, unless it is seen to treat a batch as it treats each of its inputs.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import torch

from pullback._arguments import Array
from pullback._errors import InputError
from pullback._torch.taps import Tapped

_NUMBERS_IN_A_BATCH = 1 << 20
"""Larger batches leave the cache, and are no faster."""
_READERS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"} | {
    f"__{name}__" for name in ("bool", "int", "float", "index", "array", "dlpack", "contains")
}
"""What brings a tensor's values into Python, where they can choose a branch."""


class _Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes whether any code reads a tensor's values."""

    has_read = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_read |= getattr(func, "__name__", "") in _READERS
        return func(*args, **(kwargs or {}))


def singly(tapped: Tapped, samples: Array) -> list[Array]:
    """From one call for each input."""
    by_layer = list(zip(*map(tapped.values, samples)))
    for name, values in zip(tapped.kept, by_layer):
        if len({x.shape for x in values}) > 1:
            raise InputError(
                f"the layer {name!r} changes its shape from one input to another",
                "measure layers that have one shape for all inputs",
            )
    return list(map(np.stack, by_layer))


def in_batches(tapped: Tapped, samples: Array) -> list[Array]:
    """From as few calls as stay in cache."""
    parts = np.array_split(samples, min(len(samples), 1 + samples.size // _NUMBERS_IN_A_BATCH))
    return list(map(np.concatenate, zip(*map(tapped.together, parts))))


def takes_batches(tapped: Tapped, samples: Array) -> bool:
    """Whether it has no branch on its input, and gives some inputs together what each gets."""
    if tapped.inputs or tapped.part or tapped.time_first:
        return False
    with suppress(InputError):
        batch = tapped.together(samples)
        with tapped.loans.honoured(), _Watch() as watch:
            tapped(tapped.example(samples[0]))
        return not watch.has_read and all(
            a.shape == b.shape and np.abs(a - b).max() <= 1e-4 * np.abs(b).max()
            for a, b in zip(batch, singly(tapped, samples))
        )
    return False
