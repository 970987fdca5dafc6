"""What a network is asked to learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pullback import _arguments, _native
from pullback._arguments import Array
from pullback._manifold import Manifold


class Task:
    """A labelling of a manifold, or of some points. Get one from `pullback.tasks`."""

    def __init__(self, native: _native.Task, make: Callable[[], "Task"]) -> None:
        self._native, self._make = native, make

    @property
    def name(self) -> str:
        """The gate, the formula, or "data"."""
        return self._native.name

    @property
    def classes(self) -> int:
        """The number of classes."""
        return self._native.classes

    @property
    def manifold(self) -> Manifold | None:
        """The manifold to measure its networks on, with any orthogonal embedding."""
        native = self._native.manifold
        return None if native is None else _TaskManifold(self, native)

    def labels(self, points: ArrayLike) -> NDArray[np.bool_]:
        """The target of a gate or a formula, at points with their coordinates on the last axis."""
        rows, shape = self._rows(points)
        return self._native.labels(rows).reshape(shape)

    def _rows(self, points: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """Points one to a row, and the shape of one value for each."""
        numbers, k = _arguments.array("points", points), self._native.dimension
        if numbers.ndim > 2 and numbers.shape[-1] == k:
            return numbers.reshape(-1, k), numbers.shape[:-1]
        rows = _arguments.points(numbers, k)
        return rows, rows.shape[:1]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, ()

    def __repr__(self) -> str:
        return f"<Task {self.name!r} of {self.classes} classes>"


class _TaskManifold(Manifold):
    """It pickles as its task, since an orthogonal embedding has no ONNX form."""

    def __init__(self, task: Task, native: _native.Manifold) -> None:
        self._task, self._native = task, native

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._task, "manifold")
