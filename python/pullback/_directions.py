"""The directions that a layer stretches most or least at one input."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import PathLike
from pullback._device import device_for, lent
from pullback._examples import Examples, around
from pullback._figure import Figure
from pullback._manifold import Manifold
from pullback._pictures import image_options, pixels
from pullback._progress import Progress, running
from pullback._subject import ModelLike, as_model


class Directions:
    """The directions that a layer stretches most or least at one input. It prints as a table.

    Attributes:
        input: The input x, as the model takes it.
        vectors: The orthonormal directions v, with shape `(count, *x.shape)`, from the most extreme
            on. The largest number of each is positive.
        stretches: Their principal stretches σ = ‖Jv‖: the factor on a small step along each.
        residuals: ‖JᵀJv − σ²v‖ / σ², which bounds the relative error of σ. Where σ is 0, it is ‖Jv‖
            over the largest σ.
        converged: Whether each residual is within the tolerance, or is at most 0.01 and all due to
            rounding.
        unique: False where another direction has the same σ, to within their errors.
        below_rounding: True where σ cannot be told from 0, and is given as 0.
        on_kink: Whether x lies on a kink, so that these are the directions of one side of it.
        provenance: The model, the layer, the settings, and the `products` that the search took.
    """

    def __init__(self, native: _native.Directions) -> None:
        self._native = native
        self.input, self.vectors = native.arrays()
        columns = [np.array(column) for column in zip(*native.each())]
        self.stretches, self.residuals, self.converged, self.unique, self.below_rounding = columns
        self.provenance: dict[str, Any] = json.loads(native.provenance())
        self.on_kink: bool = self.provenance["on_kink"]

    def manifold(self, *chosen: int, extent: float | None = None) -> Manifold:
        """The flat patch through x along some of the directions, by default the first two.

        Its coordinates `d0`, `d1`, … are distances in the input, from −`extent` to `extent`. By
        default no direction then changes any number of x by more than a tenth of their range.
        """
        numbers = [_arguments.natural("a direction", n) for n in chosen or (0, 1)]
        extent = None if extent is None else _arguments.number("extent", extent)
        return Manifold._of(self._native.manifold(numbers, extent))

    def figure(self, *, shape: Sequence[int] | None = None) -> Figure:
        """Draw the principal stretches, and for an image each direction as a picture beside it.

        Args:
            shape: The shape in which a flat input is an image, such as (28, 28).
        """
        return Figure(self._native.figure(_arguments.shape(shape)))

    def save(self, path: PathLike) -> None:
        """Write a `.npz` file that `pullback.load` or NumPy alone opens."""
        self._native.save(_arguments.path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(file := Path(folder, "directions.npz"))
            return _unpickle, (file.read_bytes(),)

    def __repr__(self) -> str:
        return str(self._native)


def _unpickle(content: bytes) -> Directions | None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "directions.npz").write_bytes(content)
        native = _native.Directions.load(folder)
    return None if native is None else Directions(native)


def directions(
    model: ModelLike,
    x: "ArrayLike | PathLike",
    layer: str = "output",
    count: int | None = None,
    least: bool = False,
    *,
    tolerance: float | None = None,
    max_products: int = 2000,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    ambient: str = "euclidean",
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    size: int | tuple[int, int] | None = None,
    crop: float | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channels: int | None = None,
    device: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress = True,
) -> Directions:
    """The directions that a layer stretches most or least at an input, without forming J.

    Args:
        model: An ONNX path, a `Model` or a `torch.nn.Module`.
        x: One input with no batch axis, or a PNG or JPEG file.
        layer: The layer.
        count: How many directions: 6 by default, or as many as x has numbers if that is fewer.
        least: Whether to find those that are stretched least.
        tolerance: The residual to reach. By default 1e-8 in float64, and 1e-4 in float32.
        max_products: The products with the metric after which the search gives up.
        seed: The seed of the vectors that it starts from.
        size: With `crop`, `mean`, `std` and `channels`, how a picture becomes an input, as in
            `manifolds.image`. With any of them, an array x is a picture too. An ONNX model's own
            size and channels are the default.

    The other arguments are those of `measure`.
    """
    settings = {
        "count": None if count is None else _arguments.count("count", count),
        "least": bool(least),
        "tolerance": None if tolerance is None else _arguments.number("tolerance", tolerance),
        "max_products": _arguments.count("max_products", max_products),
        "seed": _arguments.natural("seed", seed),
        "dtype": _arguments.dtype(dtype),
        "ambient": _arguments.text("ambient", ambient),
    }
    layers, runner = [_arguments.text("layer", layer)], device_for(device, backend)
    fitting = {"size": size, "crop": crop, "mean": mean, "std": std, "channels": channels}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    if fitting or isinstance(x, str | os.PathLike):
        picture, options = pixels(x), image_options(fitting, warps={})

        def examples() -> Examples:
            values = _native.Input.picture(picture, options, None).values()
            return replace(around(values[None]), is_picture=True)

        network = as_model(model, examples, layers, vary, inputs)
        point = _native.Input.picture(picture, options, network._native)
    else:
        values, given = _arguments.array("x", x), getattr(x, "dtype", None)
        network = as_model(model, lambda: around(values[None], given), layers, vary, inputs)
        point = _native.Input(values)
    with running(threads, progress) as run:
        native = lent(runner, model, network)
        return Directions(_native.Directions(native, point, layer, settings, runner, run))
