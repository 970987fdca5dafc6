"""Numbers that describe what a model has learned. They apply to any model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pullback import _arguments
from pullback._arguments import Array, instance, natural
from pullback._geometry import Geometry
from pullback._manifold import Manifold, as_manifold
from pullback._native import Analyses
from pullback._progress import running
from pullback._subject import ModelLike, as_model
from pullback._task import Task

__all__ = [
    "BoundaryStretch",
    "Gram",
    "ParticipationRatio",
    "accuracy",
    "boundary_stretch",
    "concentration",
    "gram",
    "layer_participation_ratio",
    "participation_ratio",
    "posterior",
]


class ParticipationRatio(NamedTuple):
    """The effective dimension (Σx)² / Σx², with x the singular values and with x their squares."""

    singular_values: float
    variances: float


class Gram(NamedTuple):
    """WᵀW for weights of shape (units, inputs), and its eigenvalues in descending order."""

    matrix: Array
    eigenvalues: Array


class BoundaryStretch(NamedTuple):
    """Ratios of the mean of tr g between zones of the manifold.

    Attributes:
        input_boundaries: Near one bit's boundary, over far from all of them.
        task_boundaries: The same, for only the boundaries at which the target changes.
        inactive_over_active: Near boundaries at which the target does not change, over near those
            at which it does. About 1 if the layer follows the inputs, 0 if it follows the task,
            and NaN for XOR, which changes at every boundary.
    """

    input_boundaries: float
    task_boundaries: float
    inactive_over_active: float


def participation_ratio(activity: ArrayLike) -> ParticipationRatio:
    """The effective dimension of activity with shape (points, units), after centring it."""
    rows = _arguments.array("activity", activity)
    if rows.ndim != 2:
        raise _arguments.refusal("the activity's shape", rows.shape, "an array (points, units)")
    return ParticipationRatio(*Analyses.participation_ratio(rows))


def layer_participation_ratio(
    model: ModelLike, manifold: Manifold, layer: str, *, points: int = 2048
) -> ParticipationRatio:
    """The effective dimension of a layer, over this many points that cover a manifold evenly."""
    manifold, layer = as_manifold(manifold), _arguments.text("layer", layer)
    network, count = manifold._model(model, [layer])._native, _arguments.count("points", points)
    with running(None, True) as run:
        ratio = Analyses.layer_participation_ratio(network, manifold._native, layer, count, run)
    return ParticipationRatio(*ratio)


def gram(model: ModelLike) -> Gram:
    """The Gram matrix of the weights of a model's first dense layer."""

    def no_examples() -> Array:
        raise _arguments.refusal("the model", model, "Model.from_torch(module, example)")

    return Gram(*Analyses.gram(as_model(model, no_examples, None)._native))


def accuracy(
    model: ModelLike,
    task: Task,
    *,
    noise: float = 0.0,
    embedding_noise: float = 0.0,
    points: int | None = None,
    seed: int = 0,
) -> float:
    """The share of a task's test points that a model classifies correctly.

    A single output is read as a logit if a dense layer gives it or if it leaves [0, 1], and else as
    a probability.

    Args:
        model: A model with one output for each class, or a single one for two classes.
        task: The task. A held-out region is left out.
        noise: The standard deviation of normal noise on the coordinates, added after labelling.
        embedding_noise: The same on each of the model's inputs.
        points: Use only this many of the test points, of which a gate has 20,000.
        seed: The seed of the noise.
    """
    manifold, k = instance("task", task, Task).manifold, task._native.dimension
    if manifold is None:
        network = as_model(model, lambda: np.random.default_rng(0).normal(size=(2, k)), ["output"])
    else:
        network = manifold._model(model, ["output"])
    sizes = (
        _arguments.number("noise", noise),
        _arguments.number("embedding_noise", embedding_noise),
        natural("seed", seed),
    )
    limit = None if points is None else _arguments.count("points", points)
    return Analyses.accuracy(network._native, task._native, sizes, limit)


def posterior(task: Task, points: ArrayLike, noise: float) -> Array:
    """The probability that a gate or a formula is 1, given coordinates with normal noise.

    The prior is uniform, and `noise` is a standard deviation. For one angle, use the formula "a"
    on `manifolds.circle()`.
    """
    rows, shape = instance("task", task, Task)._rows(points)
    return Analyses.posterior(task._native, rows, _arguments.number("noise", noise)).reshape(shape)


def boundary_stretch(geometry: Geometry, task: Task) -> dict[str, BoundaryStretch]:
    """For each layer, how much tr g gathers at the bits' boundaries and at the task's.

    Near is within 20% of the greatest distance from a boundary, and far is beyond 50%.
    """
    result = instance("geometry", geometry, Geometry)._native
    layers = Analyses.boundary_stretch(result, instance("task", task, Task)._native)
    return {name: BoundaryStretch(*x) for name, x in zip(geometry.layers, layers, strict=True)}


def concentration(
    geometry: Geometry, labels: ArrayLike | Callable[[Array], ArrayLike] | None = None
) -> dict[str, float]:
    """For each layer, its mean tr g near the boundaries of any labelling, over far from them.

    Args:
        geometry: A result on a grid.
        labels: Whole numbers or booleans with the shape of the grid, or a function that makes them
            from `geometry.points`. By default, the predictions of the result's Fisher layer.
    """
    result = instance("geometry", geometry, Geometry)._native
    if labels is None:
        return dict(zip(geometry.layers, Analyses.concentration(result, None), strict=True))
    classes = _arguments.array("labels", labels(geometry.points) if callable(labels) else labels)
    if not np.all(np.isfinite(classes) & (classes == classes.round())):
        raise _arguments.refusal("labels", labels, "whole numbers or booleans")
    ratios = Analyses.concentration(result, classes.astype(np.int64))
    return dict(zip(geometry.layers, ratios, strict=True))
