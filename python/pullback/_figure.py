"""Figures."""

from typing import Any

from pullback import _arguments, _native
from pullback._arguments import PathLike


class Figure:
    """A figure that can be saved, and that a notebook shows inline."""

    def __init__(self, native: _native.Figure) -> None:
        self._native = native

    def save(self, path: PathLike) -> None:
        """Write a PNG, SVG or PDF file, as the name's extension says."""
        self._native.save(_arguments.path(path))

    def to_png(self) -> bytes:
        """The bytes of a PNG file."""
        return self._native.to_png()

    def to_svg(self) -> str:
        """The text of an SVG file."""
        return self._native.to_svg()

    def draw(self, ax: Any) -> list[Any]:
        """Draw it into Matplotlib: into one axis, or into one for each panel in reading order.

        It returns the axis of each panel. They are in the units of the data, so more can be added.
        """
        from pullback._matplotlib import draw

        return draw(self._native.panels(), ax)

    _repr_png_ = to_png


def options_of(
    layers: object = (),
    fields: object = (),
    slice: object = None,
    shared_colors: object = False,
    columns: object = None,
    depth: object = None,
    classes: dict[int, str] | None = None,
) -> dict[str, Any]:
    """The options of a result's figure, as the native module takes them."""
    return {
        "layers": _arguments.several(_arguments.text, "layers", layers),
        "fields": _arguments.several(_arguments.text, "fields", fields),
        "slice": _arguments.named(_arguments.number, "slice", slice),
        "shared_colors": bool(shared_colors),
        "columns": None if columns is None else _arguments.count("columns", columns),
        "depth": None if depth is None else bool(depth),
        "classes": classes or {},
    }
