"""Many results on corresponding points, and their means."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._directions import Directions
from pullback._figure import Figure, options_of
from pullback._geometry import Geometry

if TYPE_CHECKING:
    import xarray


class Survey(Sequence[Geometry]):
    """The results of one model over many manifolds. It prints as a table of their means.

    `pullback.survey` makes one, and so does any list of results with the same points and layers.
    A field is named as for `Geometry.figure`, so it may be "stretch".
    """

    def __init__(self, results: Sequence[Geometry]) -> None:
        self._results = [_arguments.instance("a result", result, Geometry) for result in results]
        self._native = _native.Survey([result._native for result in self._results])

    @overload
    def __getitem__(self, index: int) -> Geometry: ...
    @overload
    def __getitem__(self, index: slice) -> "Survey": ...
    def __getitem__(self, index: int | slice) -> "Geometry | Survey":
        return Survey(self._results[index]) if isinstance(index, slice) else self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def layers(self) -> list[str]:
        """The layers' names, in network order."""
        return self[0].layers

    @property
    def points(self) -> Array:
        """The coordinates of the points, with shape (…, k)."""
        return self[0].points

    def mean(self, layer: str, field: str = "stretch") -> Array:
        """The mean over the manifolds at each point, without those that have no value there."""
        return self._native.means(str(layer), str(field))[0]

    def standard_error(self, layer: str, field: str = "stretch") -> Array:
        """The standard error of that mean, if the manifolds were drawn independently."""
        return self._native.means(str(layer), str(field))[1]

    def counts(self, layer: str, field: str = "stretch") -> NDArray[np.int64]:
        """How many manifolds that mean is taken over."""
        return self._native.means(str(layer), str(field))[2]

    def figure(self, **options: Any) -> Figure:
        """Draw the means with their 95% intervals. It takes the options of `Geometry.figure`."""
        return Figure(self._native.figure(options_of(**options)))

    def to_xarray(self) -> "xarray.Dataset":
        """All fields as labelled arrays, with the manifolds along the first dimension."""
        from pullback._xarray import joined

        return joined([result.to_xarray() for result in self])

    def save(self, path: PathLike) -> None:
        """Write one `.npz` file that `pullback.load` or NumPy alone opens."""
        self._native.save(_arguments.path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return Survey, (self._results,)

    def __repr__(self) -> str:
        return self._native.table().rstrip()


def load(path: PathLike) -> Any:
    """Read a `Geometry`, a `Survey` or `Directions` from a file, or from a command's folder."""
    if (found := _native.Directions.load(_arguments.path(path))) is not None:
        return Directions(found)
    if (results := _native.Survey.load(_arguments.path(path))) is not None:
        return Survey([Geometry(result) for result in results])
    return Geometry(_native.Geometry.load(_arguments.path(path)))
