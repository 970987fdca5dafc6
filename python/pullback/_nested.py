"""The arrays inside a module's arguments and results, each with its place, such as ":logits"."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def mapped(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """The value with each array or tensor changed. What holds no change stays the same object."""
    if isinstance(value, np.ndarray) or hasattr(value, "is_floating_point"):
        return change(key, value)
    if not isinstance(value, Mapping | tuple | list):
        return value
    old = dict(value.items() if isinstance(value, Mapping) else enumerate(value))
    new = {place: mapped(entry, change, f"{key}:{place}") for place, entry in old.items()}
    if all(new[place] is entry for place, entry in old.items()):
        return value
    if isinstance(value, tuple):
        return getattr(type(value), "_make", type(value))(new.values())
    changed: Any = copy.copy(value)
    for place, entry in new.items():
        changed[place] = entry
    return changed


def arrays_of(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays and tensors among some arguments, under names such as "mask" and "state:0"."""
    found: dict[str, Any] = {}
    for name, value in inputs.items():
        mapped(value, found.setdefault, name)
    return found
