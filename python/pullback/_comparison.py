"""Comparing how layers bend the same points."""

from typing import Any, NamedTuple

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._figure import Figure
from pullback._geometry import Geometry
from pullback._progress import Progress, running


class ComparisonMaps(NamedTuple):
    """Two layers, point by point. Both maps are NaN where either metric is singular."""

    similarity: Array
    distance: Array


class Comparison:
    """Two results, layer by layer. It prints as a table.

    With λ the eigenvalues of g₁v = λg₂v at each point:

    Attributes:
        rows: The layers of the first result.
        columns: The layers of the second.
        similarity: The mean of √(λmin/λmax), which is blind to pointwise scaling. NaN on a curve.
        distance: The mean of √Σlog²λ, after each metric is scaled to unit total volume.
        singular: The number of points left out of the means, because a metric is singular.
    """

    def __init__(self, native: _native.Comparison, a: Geometry, b: Geometry) -> None:
        self._native, self._results, self.rows, self.columns = native, (a, b), a.layers, b.layers
        self.similarity, self.distance, self.singular = native.tables()

    def maps(self, first: str, second: str) -> ComparisonMaps:
        """The similarity and the distance at each point, for one layer of each result."""
        return ComparisonMaps(*self._native.maps(str(first), str(second)))

    def figure(self, *, names: tuple[str, str] = ("first", "second")) -> Figure:
        """Draw the two matrices as heat maps. `names` says what the rows and columns are of."""
        labels = _arguments.several(_arguments.text, "names", names)
        if len(labels) != 2:
            raise _arguments.refusal("names", names, "two names")
        return Figure(self._native.figure(labels))

    def maps_figure(self, first: str, second: str) -> Figure:
        """Draw the `maps` of two layers."""
        return Figure(self._native.maps_figure(str(first), str(second)))

    def save(self, path: PathLike) -> None:
        """Write `similarity`, `distance` and `singular` as an `.npz` file."""
        self._native.save(_arguments.path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return compare, self._results

    def __repr__(self) -> str:
        return str(self._native).rstrip()


def compare(
    a: Geometry, b: Geometry, *, threads: int | None = None, progress: Progress = True
) -> Comparison:
    """Compare every layer of one result with every layer of another on the same points."""
    a, b = _arguments.instance("a", a, Geometry), _arguments.instance("b", b, Geometry)
    with running(threads, progress) as run:
        return Comparison(_native.Comparison(a._native, b._native, run), a, b)
