"""Choosing between our own kernels and a device of PyTorch."""

import importlib.util
from typing import TYPE_CHECKING

from pullback import _arguments
from pullback._errors import MissingPackageError

if TYPE_CHECKING:
    from pullback._runner.device import Device


def device_for(device: object, backend: object) -> "Device | None":
    """A device that works, or None for our own kernels."""
    if backend not in (None, "torch"):
        raise _arguments.refusal("backend", backend, '"torch", or None')
    if backend is None and (device is None or str(device) == "cpu"):
        return None
    if importlib.util.find_spec("torch") is None:
        raise MissingPackageError.of("torch")
    from pullback._runner.device import Device

    return Device("cpu" if device is None else device)
