"""The geometry at several smoothings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from pullback import _arguments, _native
from pullback._arguments import PathLike, several
from pullback._figure import Figure
from pullback._geometry import Classes, Geometry, report
from pullback._manifold import Manifold, as_manifold
from pullback._measure import settings_for
from pullback._progress import Progress
from pullback._report import Report
from pullback._smoothing import Subject, blurred

if TYPE_CHECKING:
    from concurrent.futures import Executor

Smoothing = float | tuple[float, ...]


class Scales(Mapping[Smoothing, Geometry]):
    """One model's results by their smoothing. It prints as a table of the layers' sizes.

    `pullback.scales` makes one, and so does any list of results with smoothing and the same layers.
    """

    def __init__(self, results: Iterable[Geometry]) -> None:
        listed = [_arguments.instance("a result", result, Geometry) for result in results]
        self._results = {result.smoothing: result for result in listed}
        self._native = _native.Scales([result._native for result in self._results.values()])

    def __getitem__(self, smoothing: float | Sequence[float]) -> Geometry:
        widths = list(smoothing) if isinstance(smoothing, Iterable) else [smoothing]
        return self._results[widths[0] if len(set(widths)) == 1 else tuple(widths)]

    def __iter__(self) -> Iterator[Smoothing]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def figure(self, *, layers: str | Sequence[str] = ()) -> Figure:
        """Draw the length, area or volume of some layers, by default all, against the smoothing."""
        return Figure(self._native.figure(several(_arguments.text, "layers", layers)))

    def report(
        self,
        path: PathLike | None = None,
        *,
        fields: str | Sequence[str] = (),
        title: str | None = None,
        classes: Classes = None,
    ) -> Report:
        """A page with a slider for the smoothing. See `pullback.report`."""
        return report(self, path, fields=fields, title=title, classes=classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scales, (list(self.values()),)

    def __repr__(self) -> str:
        return self._native.table().rstrip()


def scales(
    model: Subject,
    manifold: Manifold,
    smoothings: Iterable[float | Sequence[float]],
    *,
    grid: int | Sequence[int] | None = None,
    layers: str | Sequence[str] | None = None,
    dtype: DTypeLike | None = None,
    curvature: bool = True,
    fields: str | Sequence[str] = (),
    ambient: str = "euclidean",
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    device: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = True,
) -> Scales:
    """`measure` at several smoothings, from one pass over the model.

    The arguments are those of `measure`, and:

    Args:
        smoothings: Each is one width, or a tuple with one for each coordinate.
        grid: It must be fine enough for the narrowest, for which it is chosen by default.
    """
    manifold = as_manifold(manifold)
    widths = several(lambda name, x: several(_arguments.number, name, x), "smoothings", smoothings)
    settings = settings_for(manifold, grid, None, curvature, fields, layers, dtype, ambient)
    where = {"device": device, "backend": backend, "executor": executor, "threads": threads}
    return Scales(blurred(model, manifold, widths, settings, vary, inputs, progress, **where))
