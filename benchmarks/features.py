"""Each feature through Python, Rust and the command, beside what one would use in its place.

    python features.py [NAME ...]

The command's time is that of a whole process, with reading its input, saving and drawing. The race
has the peers of `measure`, and `race_geodesics.py` that of geodesics. `features.py fit gaps` runs
the fits alone: the second to fourth rows show their growth with units and with trials.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from contenders import export_onnx
from neighbours import NEIGHBOURS
from questions import ASKED, LARGE, QUESTIONS, SMALL, TORUS, Ways, write_manifolds
from timing import alone, median_seconds
from workloads import WORKLOADS

import pullback as pb

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from neurons import BOX, calcium, foraging

ROOT = Path(__file__).resolve().parents[1]
IN_PYTHON_ALONE = {"gaps", "activations", "reweigh", "depth", "test"}


def load(file: Path, _: int) -> Ways:
    """Reading a model, up to its first output."""
    import onnxruntime

    x = np.zeros((1, *pb.load_model(file).input_shape), np.float32)

    def peer() -> Any:
        session = onnxruntime.InferenceSession(file)
        return session.run(None, {session.get_inputs()[0].name: x})

    return Ways(lambda: pb.load_model(file).run(x), None, ("onnxruntime", peer))


def measure(file: Path, grid: int) -> Ways:
    model = pb.load_model(file)
    command = ["measure", file, "--manifold", "torus", "--grid", grid]
    return Ways(lambda: pb.measure(model, TORUS, grid=grid, progress=False), command)


def save(file: Path, _: int) -> Ways:
    geometry, arrays, path = pb.load(file), dict(np.load(file)), file.with_name("saved.npz")

    def peer() -> None:
        with path.open("wb") as out:
            np.savez(out, **arrays)
            os.fsync(out)

    return Ways(lambda: geometry.save(path), None, ("numpy.savez, fsync", peer))


def open_result(file: Path, _: int) -> Ways:
    return Ways(lambda: pb.load(file), None, ("numpy.load", lambda: dict(np.load(file))))


def draw(file: Path, _: int) -> Ways:
    from matplotlib.figure import Figure

    geometry, path = pb.load(file), file.with_suffix(".png")

    def peer() -> None:
        figure = Figure(figsize=(3 * len(geometry), 5), layout="constrained")
        for column, layer in zip(figure.subplots(2, len(geometry)).T, geometry.values()):
            for axes, values in zip(column, [layer.volume_element, layer.curvature]):
                figure.colorbar(axes.imshow(values))
        figure.savefig(path, dpi=200)

    return Ways(lambda: geometry.figure().save(path), ["plot", file], ("matplotlib", peer))


def geodesic(file: Path, _: int) -> Ways:
    """The first path in a layer, with the search grid that later paths reuse."""
    model = pb.load_model(file)
    return Ways(
        lambda: pb.Representation(model, TORUS, progress=False).geodesic([0.5, 1], [3, 4]),
        ["geodesic", file, "--manifold", "torus", "--from", "0.5,1", "--to", "3,4"],
    )


def fit(file: Path, grid: int) -> Ways:
    """The peer only fits: a cross-validated ridge on a basis of a size that it is told."""
    from sklearn.linear_model import RidgeCV

    points, responses = (np.load(file)[name] for name in ("points", "responses"))
    waves = [(m, n) for m in range(10) for n in range(-9, 10) if (m, n) > (0, 0)]

    def peer() -> Any:
        angles = points @ np.transpose(waves)
        basis = np.hstack([np.cos(angles), np.sin(angles)])
        return RidgeCV(np.logspace(-2, 3, 8)).fit(basis, responses)

    def ours() -> Any:
        fitted = pb.fit(TORUS, points, responses, bootstrap=0, progress=False)
        return fitted.measure(grid=grid, progress=False)

    command = ["fit", file, "--manifold", "torus", "--grid", grid, "--bootstrap", 0]
    return Ways(ours, command, ("scikit-learn", peer))


def gaps(file: Path, _: int) -> Ways:
    """A fit in which every unit misses a stretch of its own."""
    points, responses = (np.load(file)[name] for name in ("points", "responses"))
    return Ways(lambda: pb.fit(BOX, points, responses, progress=False))


FEATURES = {
    "load": load, "measure": measure, "save": save, "open": open_result, "draw": draw,
    "geodesic": geodesic, "fit": fit, "gaps": gaps, **QUESTIONS,
}  # fmt: skip
RECORDINGS = [(100, 2000), (250, 50_000), (1000, 12_500), (1000, 50_000)]
CASES = [
    ("load", "deep32.onnx", 0),
    ("load", "resnet.onnx", 0),
    ("measure", "wide.onnx", 1),
    ("measure", "wide.onnx", 301),
    ("measure", "tiny.onnx", 3163),
    *((job, f"grid-{n}.npz", 0) for job in ("save", "open", "draw") for n in (101, 1001)),
    ("geodesic", "wide.onnx", 0),
    ("geodesic", "deep.onnx", 0),
    *(("fit", f"{units}x{trials}.npz", 64) for units, trials in RECORDINGS),
    *(("gaps", f"{name}.npz", 0) for name in ("calcium", "spikes")),
    *ASKED,
]


def make_files(folder: Path, jobs: list[str]) -> None:
    if {"fit", "gaps", "test"} & set(jobs):
        make_recordings(folder)
    for name in (SMALL, LARGE) if QUESTIONS.keys() & jobs else ():
        export_onnx(NEIGHBOURS[name](0), folder / f"{name}.onnx")
        write_manifolds(folder / f"{name}.onnx")
    if set(jobs) <= {"fit", "gaps", *QUESTIONS}:
        return
    for name in ("tiny", "wide", "deep", "deep32", "resnet"):
        export_onnx(WORKLOADS[name](0), folder / f"{name}.onnx")
    for n in (101, 1001):
        pb.measure(ROOT / "examples/xor.onnx", TORUS, grid=n).save(folder / f"grid-{n}.npz")


def make_recordings(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for units, trials in RECORDINGS:
        points, counts = rng.uniform(0, 2 * np.pi, (trials, 2)), np.empty((trials, units))
        for unit, phase in enumerate(rng.uniform(0, 2 * np.pi, (units, 2))):
            angles = (points - phase) @ [[1, 0, 1], [0, 1, 1]]
            counts[:, unit] = rng.poisson(10 * np.exp((np.cos(angles) - 1).sum(-1)))
        np.savez(folder / f"{units}x{trials}.npz", points=points, responses=counts)
    # Broad fields through a slow sensor, and fields so sharp that they take the largest basis.
    for name, rows, width in [("calcium", 6000, 450), ("spikes", 36_000, 40)]:
        path, centres = foraging(rng, rows)[0], rng.uniform(0, 100, (63, 2))
        rates = 0.01 + 2 * np.exp(-((path[:, None] - centres) ** 2).sum(-1) / width)
        responses = (calcium if name == "calcium" else np.float64)(rng.poisson(rates))
        for unit, start in enumerate(rng.integers(0, 0.95 * rows, 63)):
            responses[start : start + rows // 20, unit] = np.nan
        np.savez(folder / f"{name}.npz", points=path, responses=responses)


def output_of(*command: Any, cwd: Path = ROOT) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, check=True, capture_output=True, text=True).stdout


def build() -> dict[str, str]:
    """The paths of the command and of the Rust column's program."""
    cargo = "cargo build --release --workspace --bin pullback --bench features"
    messages = map(json.loads, output_of(*cargo.split(), "--message-format=json").splitlines())
    return {m["target"]["name"]: m["executable"] for m in messages if m.get("executable")}


def row(programs: dict[str, str], job: str, file: Path, grid: int) -> str:
    ways = FEATURES[job](file, grid)
    times = [("python", median_seconds(ways.python))]
    if job not in IN_PYTHON_ALONE:
        times.append(("rust", float(output_of(programs["features"], job, file, grid))))
    if ways.command:
        command = [programs["pullback"], *ways.command]
        times.append(("command", median_seconds(lambda: output_of(*command, cwd=file.parent))))
    if ways.peer:
        times.append((ways.peer[0], median_seconds(ways.peer[1])))
    columns = "  ".join(f"{name} {1000 * seconds:9.3f} ms" for name, seconds in times)
    return f"{job:11} {file.name:16} {grid or '':>6}  {columns}"


if __name__ == "__main__":
    programs, jobs = build(), sys.argv[1:] or list(FEATURES)
    with tempfile.TemporaryDirectory() as temporary:
        alone(make_files, Path(temporary), jobs)
        for job, name, grid in CASES:
            if job in jobs:
                print(alone(row, programs, job, Path(temporary, name), grid), flush=True)
