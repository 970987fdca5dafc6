"""Penalties on the metric g of a hidden layer, for `pullback.train(task, penalty=…)`.

Each is a weight times a mean over the whole manifold, held-out regions included. It acts on the
last hidden layer unless `layer` names another, such as "hidden0".

>>> import pullback as pb
>>> pb.penalties.stretch(0.01) + pb.penalties.orthogonal(0.1, layer="hidden0")
stretch(0.01) + orthogonal(0.1, layer='hidden0')
"""

import math
import os
from typing import Any

from pullback import _arguments
from pullback._arguments import PathLike
from pullback._geometry import Geometry
from pullback._model import Model
from pullback._penalty import Penalty

__all__ = ["Penalty", "isometry", "match", "orthogonal", "stretch"]


def stretch(weight: float, *, layer: str | None = None) -> Penalty:
    """The mean of tr g, the squared stretch. It keeps the layer from stretching the manifold."""
    return _penalty("stretch", weight, layer)


def isometry(weight: float, *, layer: str | None = None) -> Penalty:
    """The mean of ‖g - I‖², which keeps lengths and angles as they are in the coordinates."""
    return _penalty("isometry", weight, layer)


def orthogonal(weight: float, *, layer: str | None = None) -> Penalty:
    """The mean squared cosine between two coordinates' directions, summed over the pairs."""
    return _penalty("orthogonal", weight, layer)


def match(
    weight: float,
    target: Model | Geometry | PathLike,
    *,
    layer: str | None = None,
    target_layer: str | None = None,
) -> Penalty:
    """The mean of ‖g - g*‖², which gives the layer the metric g* of a target.

    Args:
        weight: Its factor in the loss.
        target: A model, a result of `pullback.measure`, or the path of either. A result is matched
            at its own points, and its coordinates must have the ranges of the task's.
        layer: The hidden layer to shape, by default the last.
        target_layer: The target's layer. By default it is a result's only layer, or else the one
            with the name of `layer`.
    """
    if not isinstance(target, Model | Geometry | str | os.PathLike):
        expected = "a Model, a result of pullback.measure, or the path of either"
        raise _arguments.refusal("target", target, expected)
    theirs = _name("target_layer", target_layer)
    return _penalty("match", weight, layer, target=target, target_layer=theirs)


def _name(argument: str, layer: str | None) -> str | None:
    return None if layer is None else _arguments.text(argument, layer)


def _penalty(kind: str, weight: float, layer: str | None, **rest: Any) -> Penalty:
    if not 0 <= (number := _arguments.number("weight", weight)) < math.inf:
        raise _arguments.refusal("weight", weight, "zero or a positive number")
    return Penalty(({"kind": kind, "weight": number, "layer": _name("layer", layer), **rest},))
