"""Turning arguments, as people give them, into the exact types that the native module takes."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from pullback._errors import InputError

T = TypeVar("T")
Array = NDArray[np.float64]
PathLike = str | os.PathLike[str]


def refusal(name: str, value: object, expected: str) -> InputError:
    """The error for an argument of the wrong kind."""
    shown = repr(value).partition("\n")[0]
    return InputError(f"{name} is {shown:.80}", f"give {expected}")


def _converted(convert: Callable[[Any], T], name: str, value: object, expected: str) -> T:
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError) as cause:
        raise refusal(name, value, expected) from cause


def instance(name: str, value: object, kind: type[T]) -> T:
    """The value, if it is of a type."""
    if not isinstance(value, kind):
        raise refusal(name, value, f"a {kind.__name__}")
    return value


def count(name: str, value: object) -> int:
    """A whole number of 1 or more."""
    number = _converted(operator.index, name, value, "a whole number")
    if not 0 < number < 2**63:
        raise refusal(name, value, "a whole number from 1 to 2**63 - 1")
    return number


def natural(name: str, value: object) -> int:
    """A whole number of 0 or more, such as a seed."""
    if not isinstance(value, SupportsIndex) or not 0 <= operator.index(value) < 2**64:
        raise refusal(name, value, "a whole number from 0 to 2**64 - 1")
    return operator.index(value)


def number(name: str, value: object) -> float:
    """A real number."""
    return _converted(float, name, value, "a number")


def text(name: str, value: object) -> str:
    """A string."""
    return instance(name, value, str)


def several(convert: Callable[[str, object], T], name: str, value: object) -> list[T]:
    """A list, from one value or from several."""
    if isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return [convert(name, value)]
    return [convert(name, entry) for entry in value]


def shape(value: object) -> list[int] | None:
    """The lengths of some axes, or None."""
    return None if value is None else several(count, "shape", value)


def named(convert: Callable[[str, object], T], name: str, value: object) -> list[tuple[str, T]]:
    """The entries of a dict by name. None has no entries."""
    if not isinstance(value, Mapping | None):
        raise refusal(name, value, "a dict")
    entries = (value or {}).items()
    return [(text(f"a key of {name}", key), convert(f"{name}[{key!r}]", x)) for key, x in entries]


def path(value: object) -> str:
    """The path of a file."""
    return _converted(os.fsdecode, "the path", value, "a str or a pathlib.Path")


def array(name: str, value: Any) -> Array:
    """An array of real numbers, from anything like one, PyTorch's tensors included."""
    if hasattr(value, "detach") and not value.is_complex():
        value = value.detach().cpu().double().numpy()
    numbers = _converted(np.asarray, name, value, "an array of numbers")
    if numbers.dtype.kind not in "biuf":
        raise refusal(name, value, "an array of real numbers")
    return np.require(numbers, np.float64, "A")


def points(value: object, k: int) -> Array:
    """Points of `k` coordinates, one to a row. A flat list is one point, or several on a curve."""
    numbers = array("points", value)
    if numbers.ndim < 2:
        numbers = numbers.reshape((-1, 1) if k == 1 else (1, -1))
    if numbers.ndim > 2 or numbers.shape[1] != k:
        raise InputError(
            f"the points have shape {np.shape(numbers)}, and the manifold has {k} coordinates",
            f"give an array of shape (points, {k})",
        )
    return numbers


def dtype(value: Any) -> str | None:
    """The name of a NumPy or PyTorch type."""
    if value is None:
        return None
    if type(value).__module__ == "torch":
        return str(value).removeprefix("torch.")
    return str(_converted(np.dtype, "dtype", value, '"float32" or "float64"').name)
