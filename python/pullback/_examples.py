"""The inputs at which a converted module is checked, each with a direction for its slope."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pullback import _native
from pullback._arguments import Array, refusal


@dataclass(frozen=True)
class Examples:
    """A source of inputs."""

    draw: Callable[[int], tuple[Array, Array]]
    """About so many inputs, and as many directions."""
    is_picture: bool = False
    """Whether they are (channels, height, width), so that the channels can also go last."""
    dtype: Any = None
    """The type that the user gave them in."""
    batch: Array | None = None
    """The user's own inputs, if these lie around some."""

    def channels_last(self) -> "Examples":
        """The same pictures as (height, width, channels)."""

        def draw(count: int) -> tuple[Array, Array]:
            inputs, directions = self.draw(count)
            return np.moveaxis(inputs, 1, -1), np.moveaxis(directions, 1, -1)

        return Examples(draw)


def stored(inputs: Array, directions: Array) -> Examples:
    """These inputs, and no others."""
    return Examples(lambda count: (inputs[:count], directions[:count]))


NOTHING = stored(np.zeros((1, 1)), np.ones((1, 1)))
"""For a module in which nothing varies, and which takes no notice of them."""


def over(manifold: _native.Manifold, wanted: Array | None = None) -> Examples:
    """Inputs from end to end of each coordinate, and at some of the points that are wanted."""
    low, high = np.array([axis[1:3] for axis in manifold.coordinates]).T

    def draw(count: int) -> tuple[Array, Array]:
        rng, step = np.random.default_rng(0), 1e-6
        shares = rng.permuted(np.linspace(0.01, 0.99, count)[:, None] + 0 * low, axis=0)
        points = low + (shares + rng.uniform(-0.009, 0.009, shares.shape)) * (high - low)
        if wanted is not None and count > 1:
            points = np.concatenate([points, wanted[:: len(wanted) // count + 1]])
        moved = points + step * rng.normal(size=points.shape) * (high - low)
        inputs, ahead = (manifold.embed(x).reshape(-1, *manifold.shape) for x in (points, moved))
        with np.errstate(all="ignore"):
            directions = (ahead - inputs) / step
        is_finite = np.isfinite(directions).reshape(len(points), -1).all(axis=1)
        kept = is_finite if is_finite.any() else ~is_finite
        return inputs[kept], directions[kept]

    return Examples(draw, manifold.name == "image")


def around(batch: Array, dtype: Any = None) -> Examples:
    """Inputs near those of a batch. None is the input itself, whose zeros would sit on kinks."""
    if batch.ndim == 0 or batch.size == 0:
        raise refusal("the inputs' shape", batch.shape, "a batch of inputs")
    size = np.abs(batch[np.isfinite(batch)]).max(initial=0) or 1

    def draw(count: int) -> tuple[Array, Array]:
        centres = batch[np.arange(count) * max(len(batch) // count, 1) % len(batch)]
        directions = size * np.random.default_rng(0).uniform(-1, 1, centres.shape)
        return centres + (np.geomspace(1e-3, 0.1, count) * directions.T).T, directions

    return Examples(draw, dtype=dtype, batch=batch)
