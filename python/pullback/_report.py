"""The explorer: results in one HTML file."""

import html

from pullback import _arguments, _native
from pullback._arguments import PathLike


class Report:
    """A page on which to explore results. A notebook shows it inline."""

    def __init__(self, native: _native.Report) -> None:
        self._native = native

    def save(self, path: PathLike) -> None:
        """Write it as an HTML file that needs nothing else."""
        self._native.save(_arguments.path(path))

    def to_html(self) -> str:
        """The text of that file."""
        return self._native.html()

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Pullback explorer" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 860px; border: 0" srcdoc="{html.escape(self.to_html())}">'
            "</iframe>"
        )

    def __repr__(self) -> str:
        return f"<Report of {len(self.to_html()) / 1e6:.1f} MB>"
