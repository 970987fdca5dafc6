"""Spreading a measurement over the workers of any `concurrent.futures.Executor`.

An executor cannot address a worker, so the job is not sent: it is posted, and each worker fetches
it for its first share. Only a worker that cannot reach it gets it inside a task.
"""

import hashlib
import os
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing
from typing import Any

from pullback import _native
from pullback._device import device_for
from pullback._posting import Fetch, posted
from pullback._progress import Run

_MOST_SHARES = 256
_PLANS_KEPT = 2

_plans: dict[bytes, _native.Measurement] = {}
"""In a worker: its latest measurements, by the digests of their jobs."""
_planning = threading.Lock()
_WORKER = uuid.uuid4().hex


def _digest(job: bytes) -> bytes:
    return hashlib.sha256(job).digest()


def _plan(key: bytes, source: bytes | Fetch, threads: int) -> _native.Measurement | None:
    with _planning:
        if key not in _plans:
            job = source if isinstance(source, bytes) else source()
            # On another machine, a file of the same name is not ours to unpickle.
            if job is None or _digest(job) != key:
                return None
            model, manifold, settings, *where = pickle.loads(job)
            _plans[key] = _native.Measurement(
                model and model._native,
                manifold._native,
                settings,
                device_for(*where),
                (threads, None),
            )
            while len(_plans) > _PLANS_KEPT:
                del _plans[next(iter(_plans))]
        return _plans[key]


def _work(
    key: bytes, source: bytes | Fetch, share: tuple[int, int], threads: int
) -> tuple[str, bytes | None]:
    """In a worker: its name, and the share's points, or None if it cannot reach the job."""
    plan = _plan(key, source, threads)
    return f"{_WORKER}-{os.getpid()}", plan.run_share(*share, (threads, None)) if plan else None


def _results(
    executor: Executor, shares: list[tuple[int, int]], job: bytes, fetch: Fetch, threads: int
) -> Generator[bytes, None, None]:
    key, waiting = _digest(job), deque(shares)
    running: dict[Future[tuple[str, bytes | None]], tuple[tuple[int, int], bool]] = {}
    # The workers that could not fetch the job and have not yet shown that they hold it.
    lacking: set[str] = set()
    try:
        while waiting or running:
            # While a worker lacks the job, shares without it would only come back again.
            copies = sum(has_job for _, has_job in running.values())
            while waiting and (not lacking or copies < len(lacking)):
                share, has_job = waiting.popleft(), bool(lacking)
                future = executor.submit(_work, key, job if has_job else fetch, share, threads)
                running[future], copies = (share, has_job), copies + has_job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (share, has_job), (worker, points) = running.pop(future), future.result()
                if points is None:
                    lacking.add(worker)
                    waiting.append(share)
                    continue
                if has_job and lacking:
                    lacking.remove(worker if worker in lacking else next(iter(lacking)))
                yield points
    finally:
        for future in running:
            future.cancel()


def _reported(results: Iterator[bytes], total: int, run: Run) -> Iterator[bytes]:
    report, started = run[1], time.monotonic()
    for done, points in enumerate(results, 1):
        if report is not None:
            left = (time.monotonic() - started) * (total - done) / done
            report(done, total, f"measuring: {done / total:.0%}, about {left:.0f} s left")
        yield points


def run_on(
    executor: Executor, measurement: _native.Measurement, parts: tuple[Any, ...], run: Run
) -> _native.Geometry:
    """Run a planned measurement. Workers plan it again from the `parts` that `_plan` reads."""
    shares, job = measurement.shares(_MOST_SHARES), pickle.dumps(parts)
    with (
        posted(job, executor) as fetch,
        closing(_results(executor, shares, job, fetch, run[0] or 1)) as results,
    ):
        return measurement.assemble(_reported(results, len(shares), run), run)
