"""Any function of a batch as a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pullback import _arguments
from pullback._arguments import Array
from pullback._errors import InputError, PullbackError

if TYPE_CHECKING:
    from concurrent.futures import Executor

_TASKS_IN_A_BATCH = 64


@dataclass(frozen=True)
class Function:
    """A function as the native module calls it."""

    function: Callable[[Array], Any]
    name: str
    dtype: str | None = None
    """The type that it computes in, if that is known."""
    device: str | None = None
    default_layers: list[str] | None = None
    executor: "Executor | None" = None

    def layers_at(self, batch: Array) -> list[tuple[str, Array]]:
        """The function's layers by name."""
        batch = batch.astype(self.dtype, copy=False)
        try:
            if self.executor is None:
                return _named(self.function(batch))
            parts = np.array_split(batch, min(max(len(batch) // 2, 1), _TASKS_IN_A_BATCH))
            return _joined([dict(_named(x)) for x in self.executor.map(self.function, parts)])
        except PullbackError:
            raise
        except Exception as cause:
            raise InputError(
                f"the function {self.name} raised {type(cause).__name__} on a batch of shape"
                f" {batch.shape}: {cause}",
                "it must take a NumPy array with one input to a row, from anywhere on the manifold",
            ) from cause


def name_of(function: object) -> str:
    """What a result calls a function, also one that `functools.partial` has wrapped."""
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))


def _named(output: object) -> list[tuple[str, Array]]:
    if isinstance(output, Mapping):
        return _arguments.named(_arguments.array, "the function's output", output)
    if output is None or isinstance(output, tuple):
        wanted = "an array with one row for each input, or a dict of such arrays by name"
        raise _arguments.refusal("the function's output", output, wanted)
    return [("output", _arguments.array("the function's output", output))]


def _joined(parts: list[dict[str, Array]]) -> list[tuple[str, Array]]:
    if len({frozenset((name, x.shape[1:]) for name, x in part.items()) for part in parts}) > 1:
        raise InputError(
            "the function's output changed its shape from one batch to the next",
            "return the same layers with the same shapes, whatever the inputs and their number",
        )
    return [(name, np.concatenate([part[name] for part in parts])) for name in parts[0]]
