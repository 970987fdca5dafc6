"""One layer as a Riemannian manifold: shortest paths, distances, exp, log and transport."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._figure import Figure
from pullback._manifold import Manifold, as_manifold
from pullback._progress import Progress, running
from pullback._subject import ModelLike, is_module

T = TypeVar("T")

_MOST_POINTS = 10**6


class PrincipalComponents(NamedTuple):
    """A layer in its top three principal components."""

    positions: Array
    """Each point's components about the mean, with shape (…, 3)."""
    explained: Array
    """The share of the layer's variance along each."""


class Geodesic:
    """A shortest path.

    Attributes:
        length: Its length in the layer.
        error: An estimate of the error in the length.
        converged: Whether the error is at most 1e-4 of the length, or a looser `tolerance`.
        local: Whether it is only known to be shorter than the paths near it. That is so with more
            than three coordinates, and where the search of the whole manifold proved too coarse.
    """

    def __init__(self, native: _native.Geodesic, representation: "Representation") -> None:
        self._native, self._representation = native, representation
        self.length, self.error, self.converged = native.outcome()
        self.local = native.local

    @cached_property
    def points(self) -> Array:
        """Points along it, with shape (P, k). They run on past a seam without a jump."""
        return self._native.points()

    def evenly_spaced(self, count: int) -> Array:
        """Points from its start to its end, at equal distances in the layer."""
        if not 2 <= _arguments.count("count", count) <= _MOST_POINTS:
            raise _arguments.refusal("count", count, f"a number from 2 to {_MOST_POINTS}")
        return self._native.evenly_spaced(count)

    def inputs(self, count: int = 9) -> Array:
        """The model's inputs at evenly spaced points, as a batch."""
        return self._representation.manifold.embed(self.evenly_spaced(count))

    def save_frames(
        self,
        path: PathLike,
        count: int = 9,
        *,
        layer: str | None = None,
        shape: Sequence[int] | None = None,
    ) -> None:
        """Write images at evenly spaced points side by side, in a PNG file.

        Args:
            layer: The layer that holds them, such as a decoder's "output". By default the `inputs`.
            shape: The shape in which a flat layer is an image, such as (28, 28).
        """
        owner, points = self._representation, self.evenly_spaced(count)
        shown = None if layer is None else (owner._holding(_arguments.text("layer", layer)), layer)
        arguments = points, _arguments.path(path), shown, _arguments.shape(shape)
        owner._run(owner._native.save_frames, *arguments)

    def figure(self, field: str = "stretch", *, ellipses: bool = True) -> Figure:
        """Draw it on the layer's figure."""
        return self._representation.figure(field, ellipses=ellipses, geodesics=[self])

    def __repr__(self) -> str:
        return f"<Geodesic: {self._native}>"


class Representation:
    """A manifold with the metric that one layer of a model gives it.

    A point or a vector has shape (k,), or is a number on a curve. A batch has shape (P, k), and
    gives a batch of answers. A single point goes with every member of a batch.

    Args:
        search_grid: The cells along each coordinate of the search for routes. By default they
            follow from the model's cost and from how fast its metric changes.
        tolerance: The relative error that lengths are refined to. By default 1e-6, or 1e-4 behind
            kinks, in float32, or with more than eight coordinates.

    The other arguments are those of `measure`.
    """

    def __init__(
        self,
        model: "ModelLike | None",
        manifold: Manifold,
        layer: str = "output",
        *,
        dtype: DTypeLike | None = None,
        ambient: str = "euclidean",
        search_grid: int | None = None,
        tolerance: float | None = None,
        vary: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        threads: int | None = None,
        progress: Progress = True,
    ) -> None:
        self.manifold = as_manifold(manifold)
        self.layer = _arguments.text("layer", layer)
        self._threads, self._progress = threads, progress
        network = manifold._model(model, [layer], vary, inputs)
        self._module = (model, vary, inputs) if is_module(model) else None
        cells = None if search_grid is None else _arguments.count("search_grid", search_grid)
        self._native = _native.Representation(
            network and network._native,
            manifold._native,
            layer,
            _arguments.dtype(dtype),
            _arguments.text("ambient", ambient),
            (cells, _tolerance(tolerance)),
        )

    def geodesic(self, p: ArrayLike, q: ArrayLike) -> Any:
        """The shortest path from p to q, as a `Geodesic`; for a batch, a list of them."""

        def paths(*arguments: Any) -> list[Geodesic]:
            return [Geodesic(path, self) for path in self._native.geodesics(*arguments)]

        return self._paired(paths, p, q)

    def distance(self, p: ArrayLike, q: ArrayLike) -> Any:
        """The length of the shortest path, or NaN if it does not converge.

        `geodesic` also tells whether that path is only a local minimum.
        """
        return self._paired(self._native.distances, p, q)

    def length(self, points: ArrayLike) -> float:
        """The length in the layer of straight steps through some points, of shape (P, k).

        Each step goes the short way round a periodic coordinate. It is NaN if it does not settle.
        """
        return self._run(self._native.length, self._rows(points))

    def distance_matrix(self, points: ArrayLike, *, tolerance: float | None = None) -> Array:
        """The distances between all points, to a relative tolerance that is 0.002 by default."""
        return self._run(self._native.distance_matrix, self._rows(points), _tolerance(tolerance))

    def distance_field(
        self, p: ArrayLike, grid: int | Sequence[int] = (), *, tolerance: float | None = None
    ) -> Array:
        """The distances from p to the points that `measure` takes for the same grid."""
        counts = _arguments.several(_arguments.count, "grid", grid)
        return self._run(self._native.distance_field, self._one(p), counts, _tolerance(tolerance))

    def exp(self, p: ArrayLike, v: ArrayLike) -> Any:
        """Where the geodesic that leaves p at velocity v is after unit time.

        It is NaN if the geodesic leaves an interval or meets a singular metric.
        """
        return self._paired(self._native.exp, p, v)

    def log(self, p: ArrayLike, q: ArrayLike) -> Any:
        """The velocity at p of the shortest path to q. It is as long as the path.

        It is NaN if `exp` would not lead to q, as where the path passes a corner between kinks.
        """
        return self._paired(self._native.log, p, q)

    def transport(self, p: ArrayLike, v: ArrayLike, along: "Geodesic | ArrayLike") -> Any:
        """Carry a vector, or a batch of them, from p to the end of a path.

        Args:
            p: Where the vectors are.
            v: Their components.
            along: A `Geodesic` from p; a point, for the shortest path to it; or points of shape
                (P, k), for straight steps in the coordinates from p through each.
        """
        start = self._one(p)
        path: Any = along
        if not isinstance(path, Geodesic) and self._is_single(path):
            path = self.geodesic(start, path)
        path = path._native if isinstance(path, Geodesic) else self._rows(path)
        carried = self._run(self._native.transport, start, self._rows(v), path)
        return carried[0] if self._is_single(v) else carried

    def principal_components(self, grid: int | Sequence[int] = ()) -> PrincipalComponents:
        """The layer's top three principal components, at the points of `measure`'s grid."""
        counts = _arguments.several(_arguments.count, "grid", grid)
        positions, explained = self._run(self._native.principal_components, counts)
        return PrincipalComponents(positions, np.array(explained))

    def figure(
        self,
        field: str = "stretch",
        *,
        grid: int | None = None,
        ellipses: bool = True,
        geodesics: Geodesic | Iterable[Geodesic] = (),
    ) -> Figure:
        """Draw a field over the coordinates, and on the layer's top three principal components.

        Args:
            field: "stretch", which is √tr g, or any field of a layer.
            grid: The cells along each of the first two coordinates.
            ellipses: Whether to draw what the layer makes of small circles of the coordinates.
            geodesics: Paths to draw.
        """
        paths = _arguments.several(
            lambda name, path: _arguments.instance(name, path, Geodesic)._native,
            "geodesics",
            geodesics,
        )
        cells = None if grid is None else _arguments.count("grid", grid)
        field = _arguments.text("field", field)
        return Figure(self._run(self._native.figure, field, cells, bool(ellipses), paths))

    def _holding(self, layer: str) -> _native.Model | None:
        """A model with this layer, or None for its own. A module was converted for one layer."""
        if self._module is None or layer == self.layer:
            return None
        module, vary, inputs = self._module
        native: _native.Model = self.manifold._model(module, [layer], vary, inputs)._native
        return native

    def _run(self, job: Callable[..., T], *arguments: object) -> T:
        with running(self._threads, self._progress) as run:
            return job(*arguments, run)

    def _paired(self, job: Callable[..., Any], a: ArrayLike, b: ArrayLike) -> Any:
        answers = self._run(job, self._rows(a), self._rows(b))
        return answers[0] if self._is_single(a) and self._is_single(b) else answers

    def _rows(self, value: ArrayLike) -> Array:
        return _arguments.points(value, self.manifold.dimension)

    def _is_single(self, value: ArrayLike) -> bool:
        numbers = _arguments.array("points", value)
        return numbers.ndim < 2 and numbers.size == self.manifold.dimension

    def _one(self, p: ArrayLike) -> list[float]:
        rows = self._rows(p)
        if len(rows) != 1:
            raise _arguments.refusal("p", p, "a single point")
        return list(rows[0])

    def __repr__(self) -> str:
        return f"<Representation of {self.layer!r} over {self.manifold!r}>"


def _tolerance(value: float | None) -> float | None:
    return None if value is None else _arguments.number("tolerance", value)
