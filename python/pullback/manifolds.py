"""Ready-made manifolds. `pullback.Manifold` makes others from formulas or a decoder."""

import os
from functools import cache

from numpy.typing import ArrayLike

from pullback import _arguments, _native
from pullback._arguments import PathLike
from pullback._manifold import Manifold

__all__ = ["circle", "load", "plane", "span", "sphere", "torus"]


@cache
def _named(name: str) -> Manifold:
    return Manifold._made(_native.Manifold.named(name), _named, name)


def circle() -> Manifold:
    """(cos a, sin a) on [0, 2π)."""
    return _named("circle")


def torus() -> Manifold:
    """The flat torus (cos a, sin a, cos b, sin b) on [0, 2π)²."""
    return _named("torus")


def plane() -> Manifold:
    """(x, y) on [−1, 1]²."""
    return _named("plane")


def sphere() -> Manifold:
    """The unit sphere, by its polar angle and its azimuth."""
    return _named("sphere")


def span(*inputs: ArrayLike) -> Manifold:
    """The flat patch x₀ + Σ tᵢ(xᵢ − x₀) on [0, 1]ᵏ, for k + 1 inputs of any one shape."""
    corners = [_arguments.array("an input of the span", x).copy() for x in inputs]
    return Manifold._made(_native.Manifold.span(corners), span, *corners)


def load(path: PathLike) -> Manifold:
    """The manifold in a TOML file, as the command takes it. A pickle of it holds its path."""
    path = os.path.abspath(_arguments.path(path))
    return Manifold._made(_native.Manifold.load(path), load, path)
