"""Check Pullback's PyTorch runner on a device, and race it beside torch.func and JAX there.

    python race_device.py [WORKLOAD ...] [--device cuda] [--contenders jax,torch,pullback]

It needs an installed `pullback[torch]`, and downloads nothing. Each contender has a process of its
own, in which it loads and compiles everything, and then they take turns. No one uses TF32. A time
counts only if the fields agree with those of Pullback's own kernels at some points of the grid.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from contenders import PEERS, Fields, export_onnx, measuring, pullback
from race import TOLERANCE, disagreement
from timing import median_seconds, process
from workloads import WORKLOADS, Workload

# The grid that keeps a GPU busy, and the peers' points per call there.
ON_A_GPU = {
    "tiny": (1024, 1 << 20),
    "wide": (1024, 1 << 18),
    "deep": (512, 1 << 16),
    "deep32": (512, 1 << 16),
    "rnn": (256, 1 << 16),
    "resnet": (32, 256),
    "transformer": (16, 64),
}
TURNS = 3

_calls: dict[str, Callable[[], Fields]] = {}


def load_of(name: str, device: str) -> Workload:
    load = replace(WORKLOADS[name](0), device=device)
    grid, chunk = (load.grid, load.chunk) if device == "cpu" else ON_A_GPU[name]
    return replace(load, grid=grid, chunk=chunk)


def _export(name: str, device: str, path: Path) -> tuple[list[str], np.ndarray, Fields]:
    """The layers' names, some places on the grid, and what Pullback's kernels give there."""
    load = replace(load_of(name, device), device=None)
    names, points = export_onnx(load, path), load.points()
    count = 4 if load.corners is not None else 512
    places = np.random.default_rng(0).choice(len(points), count, replace=False)
    layers = measuring(load, path, names)(grid=None, points=points[places])
    fields = {k: (layers[k].metric, layers[k].curvature if load.curvature else None) for k in names}
    return names, places, fields


def _start(contender: str, name: str, device: str, *exported: object) -> tuple[Fields, float]:
    load, start = load_of(name, device), time.perf_counter()
    _calls[name] = PEERS.get(contender, pullback)(load, *exported)
    return _calls[name](), time.perf_counter() - start


def _turn(name: str) -> float:
    return median_seconds(_calls[name], runs=1, within=0.5)


def race(names: list[str], device: str, contenders: list[str]) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        exporter, *others = (stack.enter_context(process()) for _ in range(1 + len(contenders)))
        processes, paths = dict(zip(contenders, others)), {k: folder / f"{k}.onnx" for k in names}
        exports = {k: exporter.apply_async(_export, (k, device, paths[k])) for k in names}
        starts = {}
        for contender in sorted(contenders, key=lambda contender: contender not in PEERS):
            for name in names:
                exported = () if contender in PEERS else (paths[name], exports[name].get()[0])
                arguments = (contender, name, device, *exported)
                starts[name, contender] = processes[contender].apply_async(_start, arguments)
        for waiting in [*exports.values(), *starts.values()]:
            waiting.wait()

        for name in names:
            (_, places, exact), seconds = exports[name].get(), {}
            turns = [[own.apply(_turn, (name,)) for own in others] for _ in range(TURNS)]
            for contender, times in zip(contenders, zip(*turns)):
                fields, first = starts[name, contender].get()
                some = {k: [x if x is None else x[places] for x in fields[k]] for k in fields}
                error, seconds[contender] = disagreement(some, exact), statistics.median(times)
                print(
                    f"{name:12} {contender:9} first {first:7.2f} s"
                    f"  warm {seconds[contender]:8.4f} s  error {error:.0e}",
                    flush=True,
                )
                if error > TOLERANCE[load_of(name, device).dtype]:
                    raise SystemExit(f"{name}: {contender} disagrees with Pullback's kernels")
            if ours := seconds.pop("pullback", None):
                ratios = (f"{theirs / ours:.2f} over {peer}" for peer, theirs in seconds.items())
                print(f"{name:12} speed-up: {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--contenders", default="jax,torch,pullback")
    arguments = parser.parse_args()
    race(arguments.workloads, arguments.device, arguments.contenders.split(","))
