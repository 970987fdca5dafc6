"""Putting pynapple's time series on common rows. Only their own methods are used."""

from typing import Any

import numpy as np

from pullback import _arguments
from pullback._errors import InputError


class Binned(dict[Any, Any]):
    """Spike counts by the name of their unit. None of them is a counter or a clock."""


def owns(value: object) -> bool:
    """Whether a value is one of pynapple's objects."""
    return any(kind.__module__.startswith("pynapple.") for kind in type(value).__mro__)


def is_spikes(value: object) -> bool:
    """Whether a value holds the times of spikes, of one unit or of several."""
    return owns(value) and type(value).__name__ in ("Ts", "TsGroup")


def align(feature: Any, responses: Any, groups: Any, bin_width: float | None) -> tuple[Any, ...]:
    """The points, responses and groups, with a row for each time bin that both series cover."""
    if is_spikes(feature) or not hasattr(feature, "t") or len(feature) < 2:
        raise _arguments.refusal("the feature", feature, "a Tsd or a TsdFrame of the coordinates")
    if not hasattr(responses, "time_support"):
        raise _arguments.refusal("the responses", responses, "a TsGroup, a TsdFrame or a Tsd")
    if not 0 < (np.inf if bin_width is None else bin_width) < np.inf and (
        bin_width is not None or is_spikes(responses)
    ):
        raise _arguments.refusal("bin_width", bin_width, "the length of a time bin in seconds")
    epochs = feature.time_support.intersect(responses.time_support)
    has_epochs = owns(groups) and hasattr(groups, "in_interval")
    if has_epochs:
        epochs = epochs.intersect(groups)
    if len(epochs) == 0:
        raise InputError(
            "the feature, the responses and any groups have no time in common",
            "check their time_support, and that all are in seconds",
        )

    if is_spikes(responses):
        rows = responses.count(bin_width, epochs)
    elif bin_width is None:
        rows = responses.restrict(epochs)
    else:
        rows = responses.bin_average(bin_width, epochs)
    # The nearest sample needs no care for angles that wrap. If it is far, tracking was lost.
    times = feature.t
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, rows.t)
    points: Any = np.asarray(feature.values, float)[nearest]
    points[abs(times[nearest] - rows.t) > max(np.median(np.diff(times)), (bin_width or 0) / 2)] = (
        np.nan
    )

    values: Any = np.asarray(rows.values)
    if hasattr(rows, "columns"):
        values = (Binned if is_spikes(responses) else dict)(zip(rows.columns, values.T))
    if hasattr(feature, "columns") and any(isinstance(name, str) for name in feature.columns):
        points = dict(zip(feature.columns, points.T))
    return points, values, groups.in_interval(rows) if has_epochs else groups
