"""How every benchmark takes a time."""

import multiprocessing
import multiprocessing.pool
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def process() -> multiprocessing.pool.Pool:
    """A fresh process, where nothing has been imported or allocated."""
    return multiprocessing.get_context("spawn").Pool(1)


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with process() as pool:
        return pool.apply(function, arguments)


def median_seconds(job: Callable[[], Any], runs: int = 3, within: float = 1) -> float:
    """Over at least so many runs, and up to fifty that fit within so many seconds."""
    seconds: list[float] = []
    while len(seconds) < runs or (sum(seconds) < within and len(seconds) < 50):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def peak_mib() -> float:
    """The most memory that this process has held. `getrusage` would count its parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
