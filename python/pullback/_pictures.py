"""Pictures, and what to do to them, as the native module takes them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback import _arguments, _native
from pullback._arguments import Array, count, number, several


def pixels(picture: Any) -> Array:
    """A file or an array as (channels, height, width)."""
    if isinstance(picture, str | os.PathLike):
        return _native.Manifold.read_picture(_arguments.path(picture))
    if hasattr(picture, "getbands"):
        raise _arguments.refusal("the picture", picture, "its file, or an array of its pixels")
    levels = _arguments.array("the picture", picture)
    if levels.ndim not in (2, 3):
        raise _arguments.refusal("the picture's shape", levels.shape, "(channels, height, width)")
    stored = picture.dtype if hasattr(picture, "detach") else np.asarray(picture).dtype
    white = {"uint8": 255, "uint16": 65535}.get(_arguments.dtype(stored) or "", 1)
    return levels.reshape((1, *levels.shape)[-3:]) / white


def image_options(given: Mapping[str, Any], warps: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `manifolds.image`, from some of them by name."""
    size, channels = given.get("size"), given.get("channels")
    return {
        "warps": [(name, several(number, name, ends)) for name, ends in warps.items()],
        "size": [] if size is None else several(count, "size", size),
        "crop": number("crop", given.get("crop", 1)),
        "mean": several(number, "mean", given.get("mean", 0)),
        "std": several(number, "std", given.get("std", 1)),
        "channels": None if channels is None else count("channels", channels),
        "blur": number("blur", given.get("blur", 0)),
        "edge": _arguments.text("edge", given.get("edge", "reflect")),
    }
