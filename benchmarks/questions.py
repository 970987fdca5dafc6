"""The questions that one asks of a real model, as jobs for features.py.

Each has a peer that is Pullback's own plain `measure` of the same work, or PyTorch's forward pass,
so a row shows what the feature adds.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pullback as pb

Job = Callable[[], Any]
TORUS, VARIED = pb.manifolds.torus(), "hidden0"
quietly = partial(pb.measure, progress=False)


class Ways(NamedTuple):
    python: Job
    command: list[Any] | None = None
    peer: tuple[str, Job] | None = None


def write_manifolds(file: Path) -> None:
    """Beside a perceptron, the manifold of each job as `NAME.JOB.toml`."""
    rng, units = np.random.default_rng(0), pb.load_model(file).run(np.ones((1, 4)), VARIED).size
    np.save(file.with_name("knots.npy"), rng.normal(size=(9, 11, 4)))
    axes = "[coordinates]\nu = { periodic = [0, 9] }\nv = { interval = [0, 1] }\n"
    for job, text in {
        "simplex": f"[embedding]\nsimplex = {rng.normal(size=(3, 4)).tolist()}",
        "spline": f'{axes}[embedding]\nspline = "knots.npy"',
        "inner": f"[embedding]\nspan = {rng.normal(size=(3, units)).tolist()}",
        "survey": f"[embedding]\nspan = {rng.normal(size=(2, 4)).tolist()}",
    }.items():
        file.with_suffix(f".{job}.toml").write_text(text)


def over_a_file(job: str, file: Path, grid: int) -> Ways:
    """A simplex, a spline, or a span at an inner layer."""
    path, plain = file.with_suffix(f".{job}.toml"), pb.load_model(file)
    model, manifold = pb.load_model(file), pb.manifolds.load(path)
    command = ["measure", file, "--manifold", path, "--grid", grid]
    if job == "inner":
        model, command = model.with_inputs(vary=VARIED), [*command, "--vary", VARIED]
    peer = "the torus", lambda: quietly(plain, TORUS, grid=grid)
    return Ways(lambda: quietly(model, manifold, grid=grid), command, peer)


def classes(file: Path, grid: int) -> Ways:
    """The Fisher metric, with the predictions and their boundary."""
    model, plain = pb.load_model(file), pb.load_model(file)
    return Ways(
        lambda: quietly(model, TORUS, grid=grid, layers="output", ambient="fisher"),
        ["measure", file, "--manifold", "torus", "--grid", grid, "--ambient", "fisher"],
        ("Euclidean", lambda: quietly(plain, TORUS, grid=grid, layers="output")),
    )


def survey(file: Path, count: int) -> Ways:
    """So many curves of 64 points."""
    path, model, plain = file.with_suffix(".survey.toml"), pb.load_model(file), pb.load_model(file)
    curves = [pb.manifolds.load(path) for _ in range(count)]
    return Ways(
        lambda: pb.survey(model, curves, grid=64, progress=False),
        ["survey", file, "--grid", 64, "--manifolds", *[path] * count],
        ("one long curve", lambda: quietly(plain, curves[0], grid=64 * count)),
    )


def jets(file: Path, count: int) -> Ways:
    """The values and slopes of two layers."""
    model, plain, points = pb.load_model(file), pb.load_model(file), np.full((count, 2), 0.5)
    how = {"layers": [VARIED, "output"], "progress": False}
    peer = "measure", lambda: pb.measure(plain, TORUS, points=points, curvature=False, **how)
    return Ways(lambda: pb.jet(model, TORUS, points, order=1, **how), None, peer)


def _module(width: int) -> Any:
    from torch import nn

    blocks = (nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(4))
    return nn.Sequential(nn.Linear(4, width), *blocks).requires_grad_(False)


def activations(_: Path, width: int) -> Ways:
    """A layer of a PyTorch module for 256 inputs."""
    import torch

    module, batch = _module(width), torch.randn(256, 4)
    return Ways(
        lambda: pb.activations(module, "3", batch), None, ("forward", lambda: module(batch))
    )


def reweigh(_: Path, width: int) -> Ways:
    """Another checkpoint of a converted module, with its check."""
    module, example = _module(width), np.ones((3, 4), np.float32)
    convert = partial(pb.Model.from_torch, module, example)
    return Ways(partial(convert().with_weights, module), None, ("converting anew", convert))


def depth(file: Path, grid: int) -> Ways:
    """A map of layer against position, drawn into Matplotlib."""
    from matplotlib.figure import Figure

    curve = pb.manifolds.load(file.with_suffix(".survey.toml"))
    figure, path = quietly(file, curve, grid=grid).figure(depth=True), file.with_suffix(".png")

    def job() -> None:
        page = Figure()
        figure.draw(page.subplots())
        page.savefig(path)

    return Ways(job, None, ("saving it ourselves", lambda: figure.save(path)))


def fit_test(file: Path, _: int) -> Ways:
    """A fit's test against no tuning, and its tuning curves."""
    points, responses = (np.load(file)[name] for name in ("points", "responses"))
    fitting = partial(pb.fit, TORUS, points, responses, progress=False)
    fitted = fitting()
    peer = "the fit itself", fitting
    return Ways(lambda: (fitted.test(progress=False), fitted.tuning(points)), None, peer)


SMALL, LARGE = "wide-77", "deep32-3000"
QUESTIONS: dict[str, Callable[[Path, int], Ways]] = {
    **{job: partial(over_a_file, job) for job in ("simplex", "spline", "inner")},
    "classes": classes, "survey": survey, "jets": jets, "activations": activations,
    "reweigh": reweigh, "depth": depth, "test": fit_test,
}  # fmt: skip
ASKED = [
    *(
        (job, f"{name}.onnx", size)
        for job in ("simplex", "spline", "inner", "classes")
        for name, size in [(SMALL, 250), (LARGE, 16)]
    ),
    *(("survey", f"{name}.onnx", count) for name, count in [(SMALL, 200), (LARGE, 5)]),
    *(("jets", f"{name}.onnx", count) for name, count in [(SMALL, 50_000), (LARGE, 256)]),
    *((job, "module", width) for job in ("activations", "reweigh") for width in (50, 3000)),
    *(("depth", f"{SMALL}.onnx", grid) for grid in (64, 100_000)),
    *(("test", name, 0) for name in ("100x2000.npz", "250x50000.npz")),
]
