"""Showing how far a long job has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pullback import _arguments

Progress = bool | Callable[[int, int], object]
"""Whether to show progress on long runs, or a function to call with (done, total)."""

Run = tuple[int | None, Callable[[int, int, str], object] | None]
"""The threads and the watcher of a job, as the native module takes them."""

_QUIET_SECONDS = 2.0


class _Line:
    """A line on standard error, which a terminal or a notebook sees rewritten in place."""

    def __init__(self) -> None:
        self.due = time.monotonic() + _QUIET_SECONDS
        self.width = 0

    def show(self, _done: int, _total: int, text: str) -> None:
        if time.monotonic() < self.due or sys.stderr is None:
            return
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            print(text.ljust(self.width), end="\r", file=sys.stderr, flush=True)
            self.due, self.width = time.monotonic() + 0.25, max(self.width, len(text))
        else:
            print(text, file=sys.stderr, flush=True)
            self.due = time.monotonic() + 15

    def clear(self) -> None:
        if self.width:
            print(" " * self.width, end="\r", file=sys.stderr, flush=True)


@contextmanager
def running(threads: int | None, progress: Progress) -> Iterator[Run]:
    """How to run one job."""
    count = None if threads is None else _arguments.count("threads", threads)
    line = _Line()
    try:
        if callable(progress):
            yield count, lambda done, total, _text: progress(done, total)
        else:
            yield count, line.show if progress else None
    finally:
        line.clear()
