"""Geometry from recorded responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pullback import _arguments, _native, _trials
from pullback._arguments import Array, several
from pullback._figure import Figure
from pullback._geometry import Geometry
from pullback._manifold import Manifold, as_manifold
from pullback._measure import settings_of
from pullback._model import Model
from pullback._progress import Progress, running


@dataclass(frozen=True)
class FitTest:
    """The outcome of `Fit.test`."""

    hypothesis: str
    """What was tested: "no tuning" or "equal metrics"."""
    p_value: float
    """The chance of so much evidence against it, in any layer, if it were true."""
    layers: dict[str, float]
    """The same for each layer alone."""


class Fit:
    """Smooth tuning curves for every unit. Get one from `fit`. A pickle of it holds the trials.

    Attributes:
        variance_explained: The share of the variance of held-out responses that it explains.
        unit_variance_explained: The same for each unit, or for each time step and unit.
        missing: In that shape, the number of responses that were missing and left out.
        lost: The number of rows that were left out because a coordinate was NaN.
        block_length: The mean number of rows in the blocks that were split and resampled. It is 1
            for independent trials, and more for groups or for noise that is correlated in time.
        units: The names of the units: those of a table's columns, or else their numbers.
    """

    def __init__(
        self,
        manifold: Manifold,
        trials: _trials.Trials,
        options: tuple[bool, int, int],
        threads: int | None = None,
        progress: Progress = True,
    ) -> None:
        self.manifold, self._trials, self._options = manifold, trials, options
        with running(threads, progress) as run:
            self._native = _native.Fit(manifold._native, trials, options, run)
        found, shape = self._native.statistics(), (trials.times, -1) if trials.times else (-1,)
        self.variance_explained: float = found["variance_explained"]
        self.unit_variance_explained = np.reshape(found["unit_variance_explained"], shape)
        self.missing = np.reshape(found["missing"], shape)
        self.lost: int = found["lost"]
        self.block_length: float = found["block_length"]
        self.units = trials.units or [str(unit) for unit in range(self.missing.shape[-1])]

    @property
    def model(self) -> Model:
        """The fit to all trials, for geodesics: a model of the coordinates, with the layers of
        `measure`. Its metric is positive, but holds the noise that `measure` removes."""
        return _FittedModel(self)

    def measure(
        self,
        *,
        grid: int | Sequence[int] | None = None,
        points: ArrayLike | None = None,
        curvature: bool = True,
        fields: str | Sequence[str] = (),
        threads: int | None = None,
        progress: Progress = True,
    ) -> Geometry:
        """The geometry without noise bias and with 95% intervals: the layer "response", or one
        layer "response[t]" for each time step.

        The arguments are those of `pullback.measure`. A surface has a grid of 64 by default.
        """
        points = None if points is None else _trials.coordinates(self.manifold, points)
        settings = settings_of(self.manifold, grid, points, curvature, fields)
        with running(threads, progress) as run:
            return Geometry(self._native.measure(settings, run))

    def tuning(self, points: ArrayLike) -> Array:
        """The fitted mean responses, with shape (points, units) or (points, time steps, units).

        They are in the units of the data, also in a whitened fit, and NaN far from all trials.
        """
        with running(None, False) as run:
            curves = self._native.tuning(_trials.coordinates(self.manifold, points), run)
        return curves if self._trials.times else curves[:, 0]

    def tuning_figure(self, units: int | str | Sequence[int | str] = ()) -> Figure:
        """The fitted curves over the mean responses, for some units by their place or their name.

        By default it shows the twelve whose variance is best explained.
        """

        def place(name: str, unit: object) -> int:
            if isinstance(unit, str):
                return _native.Fit.position(self.units, unit)
            return _whole_number(name, unit)

        with running(None, False) as run:
            places = several(place, "units", units)
            return Figure(self._native.tuning_figure(self._trials, places, run))

    def test(
        self, other: "Fit | None" = None, *, threads: int | None = None, progress: Progress = True
    ) -> FitTest:
        """Test against no tuning, or against a metric that equals that of another fit.

        The other fit must have the same coordinates, and trials of its own. Its units may differ.
        """
        native = None if other is None else _arguments.instance("other", other, Fit)._native
        with running(threads, progress) as run:
            hypothesis, p_value, layers = self._native.test(native, run)
        return FitTest(hypothesis, p_value, dict(layers))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.manifold, self._trials, self._options)

    def __repr__(self) -> str:
        return f"<{self._native}>"


class _FittedModel(Model):
    def __init__(self, fit: Fit) -> None:
        super().__init__(fit._native.model())
        self._fit = fit

    def __reduce__(self) -> tuple[Any, ...]:
        return _FittedModel, (self._fit,)


def fit(
    manifold: Manifold,
    points: Any,
    responses: Any = None,
    *,
    groups: Any = None,
    bin_width: float | None = None,
    whiten: bool = False,
    bootstrap: int = 100,
    seed: int = 0,
    units: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    threads: int | None = None,
    progress: Progress = True,
) -> Fit:
    """Fit noisy responses at known coordinates. Give the rows in the order of recording, so that
    noise which neighbouring rows share can be found.

    Args:
        manifold: One to three coordinates. Its embedding is not used.
        points: The coordinates: an array of shape (trials, k) or its `.npy` file, a DataFrame with
            their names, or pynapple's `Tsd` or `TsdFrame`. Rows with NaN are left out. Or
            everything at once: a DataFrame or a CSV or TSV file with a column for each coordinate
            and each unit, or a `.npz` file with `points` and `responses`.
        responses: An array of shape (trials, units) or (trials, time steps, units) or its `.npy`
            file, a DataFrame, or pynapple's `TsGroup` or `TsdFrame`. NaN is a missing response.
        groups: Trials that may share noise, such as laps or days: a label for each trial, the name
            of a column, or pynapple's `IntervalSet`.
        bin_width: For pynapple's objects, the seconds in which spikes are counted.
        whiten: Whether to measure in units of the noise, whose variance may follow the mean. This
            makes the metric the linear Fisher information.
        bootstrap: The samples behind each interval. 0 gives no intervals.
        seed: For splitting and resampling the trials.
        units: The columns of a table that are units. By default, all but the coordinates.
        ignore: Columns to leave out.
        threads: How many to use. No result depends on it.
        progress: Whether to show the progress of long runs, or a function of (done, total).
    """
    manifold = as_manifold(manifold)
    columns = _trials.Columns(
        several(lambda _, name: str(name), "units", units),
        several(lambda _, name: str(name), "ignore", ignore),
        groups if isinstance(groups, str) else None,
    )
    width = None if bin_width is None else _arguments.number("bin_width", bin_width)
    trials = _trials.read(manifold, points, responses, groups, columns, width)
    options = (bool(whiten), _whole_number("bootstrap", bootstrap), _whole_number("seed", seed))
    return Fit(manifold, trials, options, threads, progress)


def _whole_number(name: str, value: object) -> int:
    return _arguments.count(name, value) if value else 0
