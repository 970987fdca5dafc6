"""Geometry as a loss: tensors through which any optimiser trains any PyTorch module."""

from pullback._errors import MissingPackageError

try:
    import torch  # noqa: F401
except ImportError as cause:
    raise MissingPackageError.of("torch") from cause

from pullback._probe.fields import LayerTensors
from pullback._probe.probe import Probe

__all__ = ["LayerTensors", "Probe"]
