"""Time and memory of Pullback's features on small and large inputs that nothing was tuned for.

    python scaling.py [NAME ...]

Each case runs in a process of its own. "extra" is the growth of its peak memory beyond the result.
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from contenders import export_onnx
from workloads import WORKLOADS

import pullback as pb

Job = Callable[[], Any]
TORUS, RNG = pb.manifolds.torus(), np.random.default_rng(0)


def measuring(workload: str, times: float = 1, **settings: Any) -> Callable[[Path], Job]:
    """A workload of the race, at some multiple of its points."""

    def prepare(folder: Path) -> Job:
        load, model = WORKLOADS[workload](0), pb.load_model(folder / f"{workload}.onnx")
        layers = [name for name in model.default_layers if name != "input"]
        where = settings or {"grid": round(load.grid * times**0.5)}
        return lambda: pb.measure(
            model, TORUS, layers=layers, dtype=load.dtype, progress=False, **where
        )

    return prepare


def coordinates(k: int, grid: int) -> Callable[[Path], Job]:
    """The network `wide` over a curved manifold of k coordinates."""

    def prepare(folder: Path) -> Job:
        names, model = [f"t{i}" for i in range(k)], pb.load_model(folder / "wide.onnx")
        waves = ["+".join(f"sin({RNG.normal()}*{t} + {n})" for t in names) for n in range(4)]
        manifold = pb.Manifold(dict.fromkeys(names, pb.Interval(0, 1)), waves)
        return lambda: pb.measure(model, manifold, grid=grid, layers="output", progress=False)

    return prepare


def fitting(units: int, trials: int) -> Callable[[Path], Job]:
    def prepare(_: Path) -> Job:
        points, counts = RNG.uniform(0, 2 * np.pi, (trials, 2)), np.empty((trials, units))
        for unit, phase in enumerate(RNG.uniform(0, 2 * np.pi, (units, 2))):
            angles = (points - phase) @ [[1, 0, 1], [0, 1, 1]]
            counts[:, unit] = RNG.poisson(10 * np.exp((np.cos(angles) - 1).sum(-1)))
        return lambda: pb.fit(TORUS, points, counts, progress=False)

    return prepare


def with_result(use: Callable[[pb.Geometry, Path], Any]) -> Callable[[Path], Job]:
    def prepare(folder: Path) -> Job:
        geometry = measuring("deep", 7)(folder)()
        return lambda: use(geometry, folder)

    return prepare


CASES: dict[str, Callable[[Path], Job]] = {
    "wide, one point": measuring("wide", points=[[0.3, 0.4]]),
    **{
        f"{name}, {times}x": measuring(name, times)
        for name in ("tiny", "wide", "deep", "deep32", "rnn")
        for times in (1, 10)
    },
    "tiny, ten million points": measuring("tiny", grid=3163),
    "wide, 1 coordinate": coordinates(1, 65_536),
    "wide, 3 coordinates": coordinates(3, 40),
    "wide, 6 coordinates": coordinates(6, 6),
    "load deep": lambda folder: lambda: pb.load_model(folder / "deep.onnx"),
    "save 3 layers at 254²": with_result(lambda result, to: result.save(to / "result.npz")),
    "draw 3 layers at 254²": with_result(lambda result, to: result.figure().save(to / "a.png")),
    "fit 1,000 x 10,000": fitting(1000, 10_000),
    "fit 100 x 100,000": fitting(100, 100_000),
    "fit 1,000 x 100,000": fitting(1000, 100_000),
}


def result_mib(result: Any) -> float:
    stored = ("metric", "stretches", "curvature", "mean_curvature", "curvature_error")
    layers = result.values() if isinstance(result, pb.Geometry) else []
    return sum(x[name].nbytes for x in layers for name in stored) * 73 / 72 / 2**20


def run(name: str, folder: Path) -> str:
    job, seconds = CASES[name](folder), list[float]()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result = job()
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024 - result_mib(
        result
    )
    del result
    while sum(seconds) < 0.5:
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return f"{name:26} {1000 * statistics.median(seconds):10.3f} ms  extra {max(extra, 0):5.0f} MiB"


def export(folder: Path) -> None:
    for name in ("tiny", "wide", "deep", "deep32", "rnn"):
        export_onnx(WORKLOADS[name](0), folder / f"{name}.onnx")


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as temporary, context.Pool(1, maxtasksperchild=1) as pool:
        pool.apply(export, (Path(temporary),))
        for case in CASES:
            if len(sys.argv) == 1 or any(word in case for word in sys.argv[1:]):
                print(pool.apply(run, (case, Path(temporary))), flush=True)
