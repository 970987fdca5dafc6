"""Pullback shows how a neural network bends the space of its inputs.

>>> import pullback as pb
>>> geometry = pb.measure(None, pb.manifolds.sphere(), grid=16)
>>> round(float(geometry["input"].curvature.mean()), 9)
1.0
"""

import importlib
from typing import TYPE_CHECKING

from pullback import analyses, manifolds, penalties, tasks
from pullback._comparison import Comparison, compare
from pullback._directions import Directions, directions
from pullback._errors import FileError, InputError, PullbackError, TooLargeError, UnknownNameError
from pullback._figure import Figure
from pullback._fit import Fit, FitTest, fit
from pullback._geometry import Geometry, report
from pullback._jet import Jet, jet
from pullback._layer import Layer, Status, Summary
from pullback._manifold import Interval, Manifold, Periodic
from pullback._measure import measure
from pullback._model import Model, load_model
from pullback._native import VERSION
from pullback._report import Report
from pullback._representation import Geodesic, Representation
from pullback._scales import Scales, scales
from pullback._subject import activations
from pullback._survey import Survey, load
from pullback._surveying import survey
from pullback._train import Checkpoint, Run, TrainingWarning, train

__version__ = VERSION

if TYPE_CHECKING:
    from pullback import torch as torch
else:

    def __getattr__(name: str) -> object:
        """`pullback.torch` imports PyTorch, so it waits until it is used."""
        if name != "torch":
            raise AttributeError(f"module 'pullback' has no attribute {name!r}")
        return importlib.import_module("pullback.torch")


__all__ = [
    "Checkpoint",
    "Comparison",
    "Directions",
    "Figure",
    "FileError",
    "Fit",
    "FitTest",
    "Geodesic",
    "Geometry",
    "InputError",
    "Interval",
    "Jet",
    "Layer",
    "Manifold",
    "Model",
    "Periodic",
    "PullbackError",
    "Report",
    "Representation",
    "Run",
    "Scales",
    "Status",
    "Summary",
    "Survey",
    "TooLargeError",
    "TrainingWarning",
    "UnknownNameError",
    "activations",
    "analyses",
    "compare",
    "directions",
    "fit",
    "jet",
    "load",
    "load_model",
    "manifolds",
    "measure",
    "penalties",
    "report",
    "scales",
    "survey",
    "tasks",
    "train",
]
