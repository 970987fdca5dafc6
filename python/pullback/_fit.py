"""Geometry from recorded responses."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike, several
from pullback._geometry import Geometry
from pullback._manifold import Manifold, as_manifold
from pullback._measure import settings_of
from pullback._model import Model
from pullback._progress import Progress, running


class Fit:
    """Smooth tuning curves for every unit. Get one from `fit`. A pickle of it holds the trials.

    Attributes:
        variance_explained: The share of the variance of held-out responses that it explains.
        unit_variance_explained: The same for each unit.
        missing: For each unit, the number of responses that were missing and left out.
    """

    def __init__(
        self,
        manifold: Manifold,
        points: Array,
        responses: Array,
        options: tuple[bool, int, int],
        threads: int | None = None,
        progress: Progress = True,
    ) -> None:
        self.manifold = manifold
        with running(threads, progress) as run:
            self._native = _native.Fit(manifold._native, points, responses, options, run)
        # Copies, or a pickle would fit whatever the caller has since written to the arrays.
        self._recipe = (manifold, points.copy(), responses.copy(), options)
        self.variance_explained, by_unit, missing = self._native.statistics()
        self.unit_variance_explained, self.missing = np.array(by_unit), np.array(missing)

    @property
    def model(self) -> Model:
        """The fit to all trials, for geodesics: a model of the coordinates, with the layer
        "response". Its metric is positive, but holds the noise that `measure` removes."""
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
        """The geometry without noise bias, as the layer "response" with 95% intervals.

        The arguments are those of `pullback.measure`. A surface has a grid of 64 by default.
        """
        settings = settings_of(self.manifold, grid, points, curvature, fields)
        with running(threads, progress) as run:
            return Geometry(self._native.measure(settings, run))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, self._recipe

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
    points: ArrayLike | PathLike,
    responses: ArrayLike | PathLike | None = None,
    *,
    whiten: bool = False,
    bootstrap: int = 100,
    seed: int = 0,
    units: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    threads: int | None = None,
    progress: Progress = True,
) -> Fit:
    """Fit noisy responses at known coordinates, with the smoothness chosen by cross-validation.

    Args:
        manifold: One to three coordinates. Its embedding is not used.
        points: The coordinates, with shape (trials, k), or their `.npy` file. Or everything in one
            file: a `.npz` with `points` and `responses`, or a CSV or TSV table with a column for
            each coordinate and each unit.
        responses: With shape (trials, units), or their `.npy` file. NaN is a missing response.
        whiten: Whether to whiten by a shrunk noise covariance, which makes the metric the linear
            Fisher information.
        bootstrap: The samples behind each interval. 0 gives no intervals.
        seed: For splitting and resampling the trials.
        units: The columns of a table that are units. By default, all but the coordinates.
        ignore: Columns to leave out.
        threads: How many to use. No result depends on it.
        progress: Whether to show the progress of long runs, or a function of (done, total).
    """
    manifold = as_manifold(manifold)
    if isinstance(points, str | os.PathLike):
        second = None if responses is None else _arguments.path(responses)
        columns = (
            several(_arguments.text, "units", units),
            several(_arguments.text, "ignore", ignore),
        )
        points, responses = _native.Fit.read(
            manifold._native, _arguments.path(points), second, *columns
        )
    if np.ma.isMaskedArray(responses):
        responses = np.ma.filled(np.ma.asarray(responses).astype(float), np.nan)
    table = _arguments.array("responses", responses)
    if table.ndim not in (1, 2):
        raise _arguments.refusal("the responses' shape", table.shape, "(trials, units)")
    counts = [
        value and _arguments.count(name, value)
        for name, value in [("bootstrap", bootstrap), ("seed", seed)]
    ]
    trials = (
        _arguments.points(points, manifold.dimension),
        table[:, None] if table.ndim == 1 else table,
    )
    return Fit(
        manifold,
        *trials,
        (bool(whiten), int(counts[0] or 0), int(counts[1] or 0)),
        threads,
        progress,
    )
