"""Figures."""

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

    _repr_png_ = to_png
