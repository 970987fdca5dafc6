"""Ready-made manifolds. `pullback.Manifold` makes others from formulas or a decoder."""

from collections.abc import Mapping, Sequence
from functools import cache

from numpy.typing import ArrayLike

from pullback import _arguments, _native
from pullback._arguments import PathLike, several
from pullback._manifold import Interval, Manifold, Periodic, axes_of
from pullback._pictures import image_options, pixels

__all__ = ["circle", "image", "load", "plane", "simplex", "span", "sphere", "spline", "torus"]


@cache
def _named(name: str) -> Manifold:
    return Manifold._of(_native.Manifold.named(name))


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


def span(*inputs: ArrayLike, labels: Sequence[str] | None = None) -> Manifold:
    """The flat patch x₀ + Σ tᵢ(xᵢ − x₀) on [0, 1]ᵏ, for k + 1 inputs of any one shape.

    `labels` names the inputs in every picture.
    """
    corners = [_arguments.array("an input of the span", x) for x in inputs]
    return _labelled(_native.Manifold.span(corners), labels)


def simplex(*inputs: ArrayLike, labels: Sequence[str] | None = None) -> Manifold:
    """The mixtures of some inputs: the part of their `span` where Σtᵢ ≤ 1."""
    corners = [_arguments.array("an input of the simplex", x) for x in inputs]
    return _labelled(_native.Manifold.simplex(corners), labels)


def spline(
    inputs: ArrayLike,
    coordinates: Mapping[str, Interval | Periodic],
    *,
    labels: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
) -> Manifold:
    """The cubic spline through a grid of inputs, such as the weekdays or the frames of a film.

    Args:
        inputs: An array with one leading axis for each coordinate, or a list of inputs.
        coordinates: Each coordinate's name and range. The knots are even: a `Periodic` has them
            from its start, so the first input is not repeated, and an `Interval` has one at each
            end.
        labels: A name for each knot. With several coordinates, such lists by their names.
    """
    if isinstance(inputs, list | tuple):
        inputs = [_arguments.array("an input of the spline", x) for x in inputs]
    knots = _arguments.array("the array of the spline's inputs", inputs)
    return _labelled(_native.Manifold.spline(knots, axes_of(coordinates)), labels)


def _labelled(native: _native.Manifold, labels: object) -> Manifold:
    lists = labels if isinstance(labels, Mapping) else {} if labels is None else {None: labels}
    for name, texts in lists.items():
        name = None if name is None else _arguments.text("a key of labels", name)
        native = native.labelled(name, several(lambda _, text: str(text), "labels", texts))
    return Manifold._of(native)


def image(
    picture: PathLike | ArrayLike,
    *,
    size: int | tuple[int, int] | None = None,
    crop: float = 1.0,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    channels: int | None = None,
    blur: float = 1.0,
    edge: str = "reflect",
    **warps: float | tuple[float, float],
) -> Manifold:
    """Smooth warps of a picture, as inputs of shape (channels, height, width).

    A model that takes its channels last gets them there.

    Args:
        picture: A PNG or JPEG file, or an array (channels, height, width). Files, and arrays
            of uint8 or uint16, run from 0 to 1.
        size: The model's height and width. The picture is resized to cover them, and cropped.
        crop: The share of the picture's shorter side that is shown, as in timm's `crop_pct`.
        mean: The model's normalisation: what is subtracted from each channel.
        std: What each channel is then divided by.
        channels: 1 for grey or 3 for colour. A file has 3 by default.
        blur: The standard deviation of a Gaussian blur, in the model's pixels.
        edge: What lies beyond the picture: "reflect", "nearest" or "zero".
        **warps: Each as (low, high), which makes a coordinate in the order given, or as one
            number. `rotation` (anticlockwise) and `hue` are in radians, and a full turn is
            periodic. `shift` (to the right) and `shift_y` (down) are in the model's pixels.
            `scale`, `brightness` and `contrast` are factors.
    """
    fitting = {"size": size, "crop": crop, "mean": mean, "std": std, "channels": channels}
    options = image_options(fitting | {"blur": blur, "edge": edge}, warps)
    return Manifold._of(_native.Manifold.image(pixels(picture), options))


def load(path: PathLike) -> Manifold:
    """The manifold in a TOML file, as the command takes it."""
    return Manifold._of(_native.Manifold.load(_arguments.path(path)))
