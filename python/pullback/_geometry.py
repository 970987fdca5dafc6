"""The result of a measurement."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._figure import Figure
from pullback._layer import Layer
from pullback._manifold import Interval, Manifold, Periodic, ranges_of
from pullback._model import Model

if TYPE_CHECKING:
    import xarray

    from pullback._report import Report
    from pullback._subject import ModelLike


class Geometry(Mapping[str, Layer]):
    """The geometry of some layers over a manifold, by their names. It prints as a summary."""

    def __init__(
        self, native: _native.Geometry, model: Model | None = None, manifold: Manifold | None = None
    ) -> None:
        self._native = native
        # What was measured, while it is at hand: a report draws the layers' shapes from it.
        self._model, self._manifold = model, manifold
        self._layers = [Layer(native, name) for name in native.layers]

    def __getitem__(self, name: str) -> Layer:
        return self._layers[self._native.position(str(name))]

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self._layers)

    @property
    def layers(self) -> list[str]:
        """The layers' names, in network order."""
        return self._native.layers

    @cached_property
    def points(self) -> Array:
        """The coordinates of the points, with shape (…, k)."""
        return self._native.points()

    @property
    def coordinates(self) -> dict[str, Interval | Periodic]:
        """Each coordinate's name and range."""
        return ranges_of(self._native.coordinates)

    @property
    def manifest(self) -> dict[str, Any]:
        """The model's name, the manifold and the settings, as the result's file records them."""
        return dict(json.loads(self._native.manifest()))

    @property
    def dtype(self) -> str:
        """The type that the model was computed in. The fields themselves are always float64."""
        return str(self.manifest["settings"]["dtype"])

    def save(self, path: PathLike) -> None:
        """Write a `.npz` file that `pullback.load` or NumPy alone opens."""
        self._native.save(_arguments.path(path))

    def figure(
        self,
        *,
        layers: str | Sequence[str] = (),
        fields: str | Sequence[str] = (),
        slice: Mapping[str, float] | None = None,
        shared_colors: bool = False,
        columns: int | None = None,
    ) -> Figure:
        """Draw the layers side by side.

        Args:
            layers: The layers to show. By default all, up to 24.
            fields: The rows: "stretch", which is √tr g, "relative_stretch", "anisotropy", or any
                field. By default stretch and curvature.
            slice: Values at which to hold coordinates fixed. Of more than two that remain, the
                later ones are held at their middle.
            shared_colors: Whether all layers share one colour range.
            columns: The most layers side by side.
        """
        figure = self._native.figure(
            _arguments.several(_arguments.text, "layers", layers),
            _arguments.several(_arguments.text, "fields", fields),
            _arguments.named(_arguments.number, "slice", slice),
            bool(shared_colors),
            None if columns is None else _arguments.count("columns", columns),
        )
        return Figure(figure)

    def report(
        self,
        path: PathLike | None = None,
        *,
        model: "ModelLike | Literal[False] | None" = None,
        fields: str | Sequence[str] = (),
        title: str | None = None,
    ) -> "Report":
        """A page on which to explore the result. See `pullback.report`."""
        from pullback._report import report

        return report(self, path, model=model, fields=fields, title=title)

    def to_xarray(self) -> "xarray.Dataset":
        """All fields as labelled arrays, with the layers along the first dimension."""
        from pullback._xarray import to_dataset

        return to_dataset(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(),)

    def __repr__(self) -> str:
        return self._native.table().rstrip()


def _unpickle(result: bytes) -> Geometry:
    return Geometry(_native.Geometry.from_bytes(result))


def load(path: PathLike) -> Geometry:
    """Read a result that `Geometry.save` or the command wrote, by its file or its folder."""
    return Geometry(_native.Geometry.load(_arguments.path(path)))
