"""Where a module holds its tensors, so that a model's weights can be found in it again."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch

from pullback._conversion import Conversion, Path, as_weight, dotted
from pullback._errors import InputError
from pullback._torch.state import borrowed, is_open


def live_weights(module: Any, conversion: Conversion) -> dict[str, Any]:
    """The module's own tensor, as it is now, for each weight of the model that it was converted to.

    A tensor that only a hook or a global variable holds is a constant, and is not among them.
    """
    return {name: tensor_at(module, paths[0]) for name, paths in conversion.weights.items()}


def tensor_at(module: Any, path: Path) -> Any:
    """The tensor at the end of a path."""
    thing = module
    try:
        for step in path:
            is_container = isinstance(thing, dict | list | tuple)
            thing = thing[step] if is_container else getattr(thing, str(step))
    except (AttributeError, LookupError, TypeError):
        thing = None
    if not isinstance(thing, torch.Tensor):
        raise InputError(
            f"the module has no tensor {dotted(path)!r}, which the converted model reads",
            "convert a module of another design anew",
        )
    return thing


def in_own_type(tensor: Any) -> Any:
    """A tensor as the native model takes it. One in half precision goes as its bits."""
    if tensor.dtype not in (torch.float16, torch.bfloat16):
        return as_weight(tensor)
    bits = tensor.detach().cpu().view(torch.int16).numpy().view("uint16")
    return SimpleNamespace(**{str(tensor.dtype).removeprefix("torch."): bits})


def held_tensors(module: Any) -> Iterator[tuple[Path, Any]]:
    """Each parameter and buffer under all its paths, and then the tensors in other attributes."""
    parts = [
        (tuple(filter(None, path.split("."))), part)
        for path, part in module.named_modules(remove_duplicate=False)
    ]
    for path, part in parts:
        for name, tensor in (part._parameters | part._buffers).items():
            if tensor is not None:
                yield (*path, name), tensor
    seen = {id(part) for _, part in parts}
    pending: list[tuple[Path, Any]] = [*parts]
    for path, thing in pending:
        for step, entry in _entries(thing):
            if isinstance(step, str | int) and id(entry) not in seen:
                seen.add(id(entry))
                if isinstance(entry, torch.Tensor):
                    yield (*path, step), entry
                else:
                    pending.append(((*path, step), entry))


def _entries(thing: Any) -> list[tuple[Any, Any]]:
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, list | tuple):
        return list(enumerate(thing))
    attributes = dict(vars(thing)) if is_open(thing) else {}
    for table in ("_parameters", "_buffers", "_modules"):
        attributes |= attributes.pop(table, {}) if isinstance(thing, torch.nn.Module) else {}
    return list(attributes.items())


def rewrites_weights(module: Any) -> bool:
    """Whether some weight changes when the module's mode does."""
    plain = torch.nn.Module.train, torch.nn.Module.eval
    if all((type(part).train, type(part).eval) == plain for part in module.modules()):
        return False
    before = {name: weight.data for name, weight in module.state_dict().items() if _is_real(weight)}
    with borrowed(module, lends=True) as (_, loans):
        for change_mode in (module.eval, module.train):
            with loans.honoured():
                change_mode()
            after = module.state_dict(keep_vars=True)
            for name, old in before.items():
                new = after.get(name)
                if new is None or not (new in loans or new.equal(old.cpu()) or old.isnan().any()):
                    return True
    return False


def _is_real(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())
