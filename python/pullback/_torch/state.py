"""Working on the user's own module, and leaving it as it was.

A copy would not do: hooks find their module by its identity, and share objects with it.
"""

import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

from pullback._torch.loans import Loans, stand_in

_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "pullback"}
"""Packages whose objects keep their own house, such as locks, loggers and registries."""
_ACCELERATOR = re.compile(r"(cuda|mps|xpu)(:\d+)?")
_ONE_AT_A_TIME = threading.RLock()


class _Global:
    """A global variable that a function names, which is read and set as a cell is."""

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace, self.name = namespace, name

    @property
    def cell_contents(self) -> Any:
        return self.namespace[self.name]

    @cell_contents.setter
    def cell_contents(self, value: Any) -> None:
        self.namespace[self.name] = value


def _is_the_users(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] not in _LIBRARIES


def _contents(thing: Any) -> list[Any] | None:
    """What a mutable container holds, or None for anything else."""
    if isinstance(thing, dict):
        return [part for entry in list(dict.items(thing)) for part in entry]
    if isinstance(thing, list | set | deque):
        return list(thing)
    if isinstance(thing, CellType | _Global):
        with suppress(ValueError):
            return [thing.cell_contents]
    return None


def _put_back(thing: Any, contents: list[Any]) -> None:
    if list(map(id, _contents(thing) or ())) == list(map(id, contents)):
        return
    if isinstance(thing, CellType | _Global):
        thing.cell_contents = contents[0]
        return
    thing.clear()
    if isinstance(thing, dict):
        for key, value in zip(contents[::2], contents[1::2]):
            thing[key] = value
    else:
        (thing.update if isinstance(thing, set) else thing.extend)(contents)


def is_open(thing: Any) -> bool:
    """Whether an object's attributes are the user's data."""
    is_data = not isinstance(thing, type | ModuleType | FunctionType | torch.Tensor)
    is_known = isinstance(thing, torch.nn.Module | SimpleNamespace) or _is_the_users(type(thing))
    return is_data and is_known and hasattr(thing, "__dict__")


def _parts(thing: Any) -> list[Any]:
    """The data that an object leads to."""
    if isinstance(thing, tuple):
        return list(thing)
    return (_contents(thing) or []) + ([vars(thing)] if is_open(thing) else [])


def _parts_and_code(thing: Any) -> list[Any]:
    """The same, and all that its code can write to."""
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        names = set(thing.__code__.co_names if _is_the_users(thing) else ()) & {*thing.__globals__}
        variables = [*(thing.__closure__ or ()), *(_Global(thing.__globals__, x) for x in names)]
        return [*variables, thing.__defaults__, thing.__kwdefaults__]
    kind = type(thing)
    is_run = callable(thing) and _is_the_users(kind) and not isinstance(thing, type)
    members = (
        [member for base in kind.__mro__[:-1] for member in vars(base).values()] if is_run else []
    )
    return _parts(thing) + [
        x for x in members if not isinstance(x, FunctionType) or _is_the_users(x)
    ]


def _reachable(root: Any, parts: Callable[[Any], list[Any]]) -> list[Any]:
    found, pending = dict[int, Any](), [root]
    while pending:
        thing = pending.pop()
        if id(thing) not in found and not isinstance(thing, str | int | float | None):
            found[id(thing)] = thing
            pending += parts(thing)
    return list(found.values())


def captured_tensors(root: Any) -> list[Any]:
    """The tensors that only its code and its hooks lead to, as through a closure."""
    held = {id(thing) for thing in _reachable(root, _parts)}
    found = _reachable(root, _parts_and_code)
    return [thing for thing in found if isinstance(thing, torch.Tensor) and id(thing) not in held]


def _reset(tensor: Any, data: Any, requires_grad: bool) -> None:
    with torch.inference_mode(tensor.is_inference()):
        tensor.data = data
        if tensor.is_leaf:
            tensor.requires_grad = requires_grad


def _on_the_cpu(value: Any) -> Any:
    """A device that a module remembers, as in `self.device = "cuda"`, becomes the CPU."""
    if isinstance(value, torch.device) and value.type not in ("cpu", "meta"):
        return torch.device("cpu")
    return "cpu" if isinstance(value, str) and _ACCELERATOR.fullmatch(value) else value


@contextmanager
def borrowed(root: Any, lends: bool = False) -> Iterator[tuple[Callable[[Any], None], Loans]]:
    """Lets `root` work on CPU copies of its tensors, and then restores it and its hooks' variables.

    It gives a function that widens the floating-point tensors to at least some type. If it
    `lends`, a large module's matrices are not copied, and it gives those loans too.
    """

    def convert(tensor: Any, dtype: Any, copy: bool) -> None:
        with torch.inference_mode(tensor.is_inference()):
            is_lent = tensor in loans
            tensor.data = (
                stand_in(tensor, dtype) if is_lent else tensor.data.to("cpu", dtype, copy=copy)
            )

    def tensors() -> list[Any]:
        return [thing for thing in _reachable(root, _parts) if isinstance(thing, torch.Tensor)]

    def widen(dtype: Any) -> None:
        for tensor in filter(torch.is_floating_point, tensors()):
            convert(tensor, torch.promote_types(tensor.dtype, dtype), copy=False)

    with _ONE_AT_A_TIME, ExitStack() as undo:
        things, loans = _reachable(root, _parts_and_code), Loans(root if lends else None)
        for thing in things:
            if (contents := _contents(thing)) is not None:
                undo.callback(_put_back, thing, contents)
        for thing in things:
            if isinstance(thing, CellType | _Global) and (contents := _contents(thing)):
                _put_back(thing, [_on_the_cpu(contents[0])])
            elif is_open(thing) and type(attributes := vars(thing)) is dict:
                attributes.update({name: _on_the_cpu(x) for name, x in attributes.items()})
        # What a hook holds, such as a steering vector, is copied only to bring it to the CPU.
        far = [x for x in things if isinstance(x, torch.Tensor) and not (x.is_cpu or x.is_meta)]
        for tensor in {id(tensor): tensor for tensor in tensors() + far}.values():
            undo.callback(_reset, tensor, tensor.data, tensor.requires_grad)
            convert(tensor, tensor.dtype, copy=True)
        if torch.get_default_device().type != "cpu":
            undo.enter_context(torch.device("cpu"))
        yield widen, loans
