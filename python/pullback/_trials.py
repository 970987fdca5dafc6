"""Turning recordings, as people have them, into the arrays that a fit takes."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pullback import _arguments, _native, _pynapple
from pullback._arguments import Array
from pullback._errors import InputError
from pullback._manifold import Manifold


class Trials(NamedTuple):
    """One trial to a row. With time steps, a row holds all units at each in turn."""

    points: Array
    responses: Array
    times: int | None
    groups: NDArray[np.uintp] | None
    units: list[str]


class Columns(NamedTuple):
    """The names of a table's units, of columns to leave out, and of its groups."""

    units: list[str]
    ignore: list[str]
    groups: str | None


def read(
    manifold: Manifold,
    points: Any,
    responses: Any,
    groups: Any,
    columns: Columns,
    bin_width: float | None,
) -> Trials:
    """The trials in files, tables, arrays or pynapple's objects, in new memory."""
    if _pynapple.owns(points) and _pynapple.owns(responses):
        points, responses, groups = _pynapple.align(points, responses, groups, bin_width)
    elif bin_width is not None or _pynapple.is_spikes(responses):
        raise InputError(
            "only points and responses that both have times can be binned",
            "give pynapple's Tsd or TsdFrame for the points, and its TsGroup or TsdFrame for the "
            "responses; or bin them yourself, and leave bin_width out",
        )
    if isinstance(points, str | os.PathLike):
        second = None if responses is None else _arguments.path(responses)
        trials = Trials(
            *_native.Fit.read(manifold._native, _arguments.path(points), second, columns)
        )
        return trials if trials.groups is not None else trials._replace(groups=_labels(groups))

    _check_order(points, responses, groups)
    table = points if responses is None else responses
    if responses is None and not _header(points):
        raise InputError(
            "there are no responses",
            "give them after the points, or give one table with named columns for both",
        )
    if columns.groups is not None:
        holder = table if columns.groups in _header(table) else points
        if not _header(holder):
            raise _arguments.refusal("groups", groups, "a label for each trial, or a table too")
        groups = _column(holder, _native.Fit.position(_header(holder), columns.groups))
    values, names = _responses(manifold, table, columns, has_points=responses is None)
    times = values.shape[1] if values.ndim == 3 else None
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return Trials(coordinates(manifold, points).copy(), values, times, _labels(groups), names)


def coordinates(manifold: Manifold, points: Any) -> Array:
    """Points with one to a row, from an array, or from a table by its column names."""
    header, k = _header(points), manifold.dimension
    if not header or len(header) == k == 1:
        values = _column(points, 0) if header else points
        return _arguments.points(_numbers("the points", values), k)
    places = {name: _native.Fit.position(header, name) for name in manifold.coordinates}
    return np.column_stack([_numbers(repr(x), _column(points, n)) for x, n in places.items()])


def _responses(
    manifold: Manifold, table: Any, columns: Columns, has_points: bool
) -> tuple[Array, list[str]]:
    """A new array of the responses, and the units' names if they have any."""
    header = _header(table, numbered=True)
    if not header:
        if columns.units or columns.ignore:
            raise InputError(
                "the responses have no names for their columns",
                "leave out units and ignore, and give only the columns that you want",
            )
        values = _numbers("responses", table)
        if values.ndim not in (1, 2, 3):
            expected = "(trials, units) or (trials, time steps, units)"
            raise _arguments.refusal("the responses' shape", values.shape, expected)
        return np.array(values, order="C"), []
    # A table of responses may repeat the coordinates and the groups, which are no units.
    others = [
        x for x in [*manifold.coordinates, columns.groups] if x and (has_points or x in header)
    ]
    columns = Columns(columns.units, [*columns.ignore, *others], None)
    places = _native.Fit.locate_units(header, columns)
    names = [header[n] for n in places]
    values = np.column_stack([_numbers(repr(header[n]), _column(table, n)) for n in places])
    if not isinstance(table, _pynapple.Binned):
        _native.Fit.check_units(names, values, columns)
    return values, names


def _header(table: Any, numbered: bool = False) -> list[str]:
    """The names of a table's columns. Bare numbers count as names only if `numbered`."""
    names = list(table if isinstance(table, Mapping) else getattr(table, "columns", ()))
    has_names = numbered or any(isinstance(name, str) for name in names)
    return [str(name) for name in names] if has_names else []


def _column(table: Any, place: int) -> Any:
    if isinstance(table, Mapping):
        return list(table.values())[place]
    return table.iloc[:, place] if hasattr(table, "iloc") else table[:, place]


def _numbers(name: str, values: Any) -> Array:
    """Real numbers, with NaN for those that are masked or that pandas has as NA."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    elif hasattr(values, "iloc") and values.ndim == 1:
        if values.dtype.kind not in "biuf":
            raise InputError(
                f"the column {name} holds {values.dtype}, and not numbers",
                "convert it, or list it under ignore if it is no unit",
            )
        values = values.to_numpy(float, na_value=np.nan)
    return _arguments.array(name, values)


def _labels(groups: Any) -> NDArray[np.uintp] | None:
    """A number for each label, of whatever type."""
    if groups is None:
        return None
    labels, numbers = np.asarray(groups), dict[Any, int]()
    if labels.ndim != 1:
        raise _arguments.refusal("groups", groups, "one label for each trial")
    if any(str(label) in ("nan", "None", "<NA>", "NaT") for label in set(labels.tolist())):
        raise InputError(
            "some trials have no group",
            "give every trial a label, or remove the rows that belong to no group",
        )
    return np.array([numbers.setdefault(x, len(numbers)) for x in labels.tolist()], np.uintp)


def _check_order(*tables: Any) -> None:
    """Rows are paired by position, so pandas' objects must not list the same rows in two orders."""
    indexes = [table.index for table in tables if hasattr(table, "iloc")]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and set(index) == set(indexes[0]):
            raise InputError(
                "the tables have the same rows in different orders",
                "put them in one order, as with responses.loc[points.index]",
            )
