"""Spreading a measurement over the workers of any `concurrent.futures.Executor`.

An executor cannot address a worker, so each share is first sent without the model. A worker that
has not seen the measurement says so, and only then does a share travel with it.
"""

import os
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from pullback import _native
from pullback._progress import Run

_MOST_SHARES = 256
_PLANS_KEPT = 2

_plans: dict[str, _native.Measurement] = {}
"""In a worker: the latest measurements that it has been sent."""
_planning = threading.Lock()
_WORKER = uuid.uuid4().hex


def _work(
    key: str, job: bytes | None, share: tuple[int, int], threads: int
) -> tuple[str, bytes | None]:
    """In a worker: its name, and the share's points, or None if it needs the job first."""
    with _planning:
        if key not in _plans and job is not None:
            model, manifold, settings = pickle.loads(job)
            _plans[key] = _native.Measurement(model and model._native, manifold._native, settings)
            while len(_plans) > _PLANS_KEPT:
                del _plans[next(iter(_plans))]
        plan = _plans.get(key)
    return f"{_WORKER}-{os.getpid()}", plan.run_share(*share, (threads, None)) if plan else None


def _results(
    executor: Executor, shares: list[tuple[int, int]], job: bytes, run: Run
) -> Iterator[bytes]:
    key, (threads, report), started = uuid.uuid4().hex, run, time.monotonic()
    waiting, done = deque(shares), 0
    running: dict[Future[tuple[str, bytes | None]], tuple[tuple[int, int], bool]] = {}
    # The workers that have asked for the job and have not yet shown that they hold it.
    lacking: set[str] = set()
    try:
        while waiting or running:
            # While a worker lacks the job, bare shares would only come back again.
            copies = sum(has_job for _, has_job in running.values())
            while waiting and (not lacking or copies < len(lacking)):
                share, has_job = waiting.popleft(), bool(lacking)
                future = executor.submit(_work, key, job if has_job else None, share, threads or 1)
                running[future], copies = (share, has_job), copies + has_job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (share, has_job), (worker, points) = running.pop(future), future.result()
                if points is None:
                    lacking.add(worker)
                    waiting.append(share)
                    continue
                if has_job and lacking:
                    lacking.remove(worker if worker in lacking else next(iter(lacking)))
                done += 1
                if report is not None:
                    left = (time.monotonic() - started) * (len(shares) - done) / done
                    report(
                        done,
                        len(shares),
                        f"measuring: {done / len(shares):.0%}, about {left:.0f} s left",
                    )
                yield points
    finally:
        for future in running:
            future.cancel()


def run_on(
    executor: Executor, measurement: _native.Measurement, job: tuple[Any, ...], run: Run
) -> _native.Geometry:
    """Run a planned measurement. `job` is its (model, manifold, settings), for workers to plan."""
    results = _results(executor, measurement.shares(_MOST_SHARES), pickle.dumps(job), run)
    return measurement.assemble(results, run)
