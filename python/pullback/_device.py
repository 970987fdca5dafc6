"""Choosing between our own kernels and a device of PyTorch."""

import importlib.util
from typing import TYPE_CHECKING

from pullback import _arguments, _native
from pullback._errors import MissingPackageError
from pullback._model import Model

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


def lent(runner: "Device | None", given: object, model: "Model | None") -> "_native.Model | None":
    """The model to run. A device borrows the weights that the `given` module has there already."""
    if isinstance(given, Model) and given._lender is not None:
        given = given._lender
    if model is None or runner is None or isinstance(given, Model):
        return None if model is None else model._native
    # The result holds on to the model, which must not hold on to the device's memory.
    runner.may_be_kept = False
    if model._conversion is None or model._conversion.rewrites_weights:
        return model._native
    from pullback._torch.weights import live_weights

    borrows = runner.borrow(live_weights(given, model._conversion))
    return (model._with_named_weights() if borrows else model)._native
