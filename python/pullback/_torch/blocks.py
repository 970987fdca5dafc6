"""Choosing the layers to measure when the user names none."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from pullback._torch.taps import Survey

_MOST_LAYERS = 32
_CONTAINERS = (nn.Sequential, nn.ModuleList)


def default_layers(module: Any, survey: Survey) -> list[str]:
    """One layer for each block, or else each activation, or else each module with weights."""
    parts = dict(module.named_modules(remove_duplicate=False))
    candidates = (
        set(_blocks(module, "")),
        {path for path, part in parts.items() if _is_activation(part)},
        {path for path, part in parts.items() if list(part.parameters(False))},
    )
    output, names = survey.values["output"], list[str]()
    for paths in candidates:
        called = [name for path, name in survey.calls if path and path in paths]
        names = names or [name for name in called if not survey.values[name].equal(output)]
    step = -(-len(names) // _MOST_LAYERS) or 1
    return [*names[::-step], "output"]


def _is_composite(part: Any) -> bool:
    return any(name != "parametrizations" for name, _ in part.named_children())


def _blocks(module: Any, prefix: str) -> Iterator[str]:
    """The numbered modules that hold others, such as "layer2.0", and not their mere containers."""
    for name, part in module.named_children():
        only_holds = isinstance(part, _CONTAINERS) and all(map(_is_composite, part.children()))
        if name.isdigit() and _is_composite(part) and not only_holds:
            yield prefix + name
        elif name != "parametrizations":
            yield from _blocks(part, f"{prefix}{name}.")


def _is_activation(part: Any) -> bool:
    return type(part).__module__ in (nn.ReLU.__module__, nn.GRU.__module__)
