"""What a `Model` remembers of the module that it came from, so that it is exported only once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pullback._arguments import Array
from pullback._errors import InputError
from pullback._nested import arrays_of

Path = tuple[str | int, ...]
"""The attributes, keys and positions that lead from a module to a tensor."""


def dotted(path: Path) -> str:
    """A path as a `state_dict` has it."""
    return ".".join(str(step) for step in path if step != "_orig_mod")


@dataclass(frozen=True)
class Conversion:
    """It holds neither the module nor its weights."""

    weights: dict[str, list[Path]]
    """For each weight of the model, where the module holds it. A tied one has several paths."""
    state: frozenset[str]
    """The keys of the module's `state_dict`."""
    rewrites_weights: bool
    """Whether the module's weights change with its mode, as when an adapter is merged."""
    layers: list[str]
    vary: str | None
    inputs: dict[str, Any]
    examples: tuple[Array, Array] | None
    """A few of the inputs at which it was checked, with their directions."""

    def fixed(self, inputs: Mapping[str, Any], ports: Collection[str]) -> dict[str, Any]:
        """Arguments of `forward` as values for the model's inputs."""
        fixed: dict[str, Any] = {}
        for name, value in inputs.items():
            arrays = {name: value} if name in ports else arrays_of({name: value})
            is_as_before = not arrays and self.inputs.get(name, ...) == value
            if not (is_as_before or arrays and set(arrays) <= set(ports)):
                raise InputError(
                    f"the module was converted with{' another' if name in self.inputs else 'out'}"
                    f" {name!r}",
                    f"convert it again with that in `inputs`; what can change is {list(ports)}",
                )
            fixed |= arrays
        return fixed

    def from_state(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """The model's weights, by its own names, out of a `state_dict`."""
        if self.rewrites_weights:
            raise InputError(
                "the module rewrites its weights when its mode changes",
                "load the state into the module, and give the module",
            )
        state = {dotted(tuple(key.split("."))): value for key, value in state.items()}
        for key in sorted(state.keys() - self.state):
            raise InputError(
                f"the module's state has no {key!r}", "give the `state_dict()` of a module like it"
            )
        found = {}
        for name, paths in self.weights.items():
            keys = [key for key in map(dotted, paths) if key in self.state]
            given = {key: state[key] for key in keys if key in state}
            if keys and not given:
                raise InputError(f"the state lacks {keys[0]!r}", "give a whole `state_dict()`")
            if given:
                found[name] = one_of_tied(given)
        return found


def one_of_tied(given: Mapping[str, Any]) -> Any:
    """The value of some weights that were one tensor when the module was converted."""
    (first, value), *others = given.items()
    for key, other in others:
        if other is not value and not np.array_equal(as_weight(value), as_weight(other), True):
            raise InputError(
                f"{first!r} and {key!r} differ, and were one tensor when the module was converted",
                "convert the module again",
            )
    return value


def as_weight(value: Any) -> Any:
    """A tensor or an array, in float32 if that holds it exactly."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        is_narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if is_narrow else value).numpy()
    value = np.asarray(value)
    if value.dtype.kind not in "biuf":
        raise InputError(f"a weight has the type {value.dtype}", "give arrays of real numbers")
    return np.require(value, np.promote_types(value.dtype, np.float32), "A")
