"""Classification tasks for `pullback.train`.

Gates and formulas take one bit from each of up to four coordinates. A bit is on over the first
half of a circle, and over the upper half of an interval.

>>> import pullback as pb
>>> task = pb.tasks.formula("a and not b", pb.manifolds.torus())
>>> task.labels([[1.0, 4.0], [1.0, 1.0]]).tolist()
[True, False]
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

from numpy.typing import ArrayLike

from pullback import _arguments, _native
from pullback._arguments import natural
from pullback._errors import InputError
from pullback._manifold import Manifold, as_manifold
from pullback._task import Task

__all__ = ["Task", "data", "formula", "gate", "product"]


def gate(
    name: str,
    manifold: Manifold,
    *,
    alpha: ArrayLike = 0.0,
    held_out: ArrayLike | None = None,
    dimension: int | None = None,
) -> Task:
    """A gate of all the manifold's bits.

    Args:
        name: "and", "or", "xor", "nand", "nor", "xnor" or "majority".
        manifold: The inputs.
        alpha: How far each boundary is moved: one number, or one for each coordinate. On a circle
            of angles a bit is sin(θ - alpha) ≥ 0, and on [-1, 1] it is x ≥ alpha.
        held_out: A box that training never samples: (low, high), or one such for each coordinate.
        dimension: Place the manifold in this many inputs, by a fixed random orthogonal map.
    """
    return _boolean("gate", name, manifold, alpha, held_out, dimension)


def formula(
    formula: str,
    manifold: Manifold,
    *,
    alpha: ArrayLike = 0.0,
    held_out: ArrayLike | None = None,
    dimension: int | None = None,
) -> Task:
    """A Boolean formula in the coordinates' names, such as "a and not (b xor c)".

    From tightest to loosest, the operators are not, and, xor, or, which can also be written
    `~`, `&`, `^` and `|`. The other arguments are those of `gate`.
    """
    return _boolean("formula", formula, manifold, alpha, held_out, dimension)


def data(
    points: ArrayLike,
    labels: ArrayLike,
    manifold: Manifold | None = None,
    *,
    dimension: int | None = None,
) -> Task:
    """Your own points, one to a row, with classes 0, 1, ….

    The points are coordinates on the manifold if there is one, and else the network's inputs.
    """
    rows, classes = _arguments.array("points", points), _arguments.array("labels", labels)
    if rows.ndim not in (1, 2) or classes.shape not in ((len(rows),), (len(rows), 1)):
        raise InputError(
            f"the points have shape {rows.shape}, and the labels {classes.shape}",
            "give one point to a row, and one label for each",
        )
    native = _native.Task.data(
        rows[:, None] if rows.ndim == 1 else rows,
        classes.ravel(),
        None if manifold is None else as_manifold(manifold)._native,
    )
    again = partial(data, rows.copy(), classes.copy(), manifold, dimension=dimension)
    return _embedded(native, dimension, again)


def product(circles: int = 0, intervals: int = 0) -> Manifold:
    """The product of unit circles, named a, b, c, d, and intervals [-1, 1], named x, y, z, w."""
    native = _native.product_manifold(natural("circles", circles), natural("intervals", intervals))
    return Manifold._of(native)


def _boolean(
    kind: str,
    text: str,
    manifold: Manifold,
    alpha: ArrayLike,
    held_out: ArrayLike | None,
    dimension: int | None,
) -> Task:
    make = _native.Task.gate if kind == "gate" else _native.Task.formula
    inputs = as_manifold(manifold)._native
    native = make(_arguments.text(f"the {kind}", text), inputs)
    native = native.with_boundaries(_arguments.several(_arguments.number, "alpha", alpha))
    if held_out is not None:
        ranges = _arguments.array("held_out", held_out)
        if ranges.shape[-1:] != (2,):
            raise _arguments.refusal(
                "held_out", held_out, "(low, high), or one for each coordinate"
            )
        native = native.holding_out(ranges.reshape(-1, 2).tolist())
    again = partial(_boolean, kind, text, manifold, deepcopy(alpha), deepcopy(held_out), dimension)
    return _embedded(native, dimension, again)


def _embedded(native: _native.Task, dimension: int | None, again: Callable[[], Task]) -> Task:
    if dimension is not None:
        native = native.embedded_in(_arguments.count("dimension", dimension), 0)
    return Task(native, again)
