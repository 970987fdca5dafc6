"""How time and memory grow, from a usual size to ten times that.

    python scaling.py [NAME ...]

Each size runs in a process of its own. "extra" is the growth of its peak memory beyond the result.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from contenders import export_onnx, measuring
from neighbours import NEIGHBOURS, lstm
from timing import alone, median_seconds, peak_mib
from workloads import WORKLOADS, Workload, transformer


def more_points(name: str) -> Callable[[int], Workload]:
    def load(times: int) -> Workload:
        usual = (WORKLOADS | NEIGHBOURS)[name](0)
        return replace(usual, grid=round(usual.grid * times ** (1 / usual.coordinates)))

    return load


CASES: dict[str, Callable[[int], Workload]] = {
    **{f"{name} points": more_points(name) for name in [*WORKLOADS, "three-torus", "lstm"]},
    "lstm steps": lambda times: lstm(0, 100, 200 * times, 16, 256),
    # Attention itself is quadratic in the tokens, but its memory need not be.
    "attention tokens": lambda times: transformer(0, 128, 4, 300 * times, 2),
}


def export(case: str, times: int, path: Path) -> list[str]:
    return export_onnx(CASES[case](times), path)


def run(case: str, times: int, path: Path, names: list[str]) -> tuple[float, float]:
    measure = measuring(CASES[case](times), path, names)
    before, geometry = peak_mib(), measure()
    grown = peak_mib() - before
    fields = ["metric", "stretches"]
    fields += ["curvature", "mean_curvature", "curvature_error"] * measure.keywords["curvature"]
    result = sum(x[f].nbytes for x in geometry.values() for f in fields)
    result += sum(x.metric[..., 0, 0].size for x in geometry.values())  # a byte of status a point
    del geometry
    return median_seconds(measure), max(grown - result / 2**20, 0)


if __name__ == "__main__":
    for case in CASES:
        if len(sys.argv) > 1 and not any(word in case for word in sys.argv[1:]):
            continue
        laps = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "network.onnx")
                laps.append(alone(run, case, times, path, alone(export, case, times, path)))
        (usual, extra), (tenfold, tenfold_extra) = laps
        print(
            f"{case:20} {usual:7.3f} s to {tenfold:7.3f} s, {tenfold / usual:5.1f} times as long;"
            f" extra {extra:4.0f} MiB to {tenfold_extra:4.0f} MiB",
            flush=True,
        )
