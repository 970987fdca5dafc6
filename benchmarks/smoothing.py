"""What smoothing costs, beside the model's plain forward passes on the same points. Needs timm."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import timm
import torch
from sklearn.datasets import load_sample_image

import pullback as pb


def seconds(job: Callable[[], Any]) -> float:
    """CPU time, summed over threads."""
    start = time.process_time()
    job()
    return time.process_time() - start


def show(name: str, plain: float, smoothed: float) -> None:
    print(f"| {name} | {plain:.2f} s | {smoothed:.2f} s | {smoothed / plain:.2f} |", flush=True)


def function(units: int, manifold: pb.Manifold, smoothing: float, grid: int) -> None:
    weights = np.random.default_rng(0).normal(size=(manifold.shape[0], units))

    def slow(x: Any) -> Any:
        """It keeps a core busy until a millisecond has passed for each point."""
        end, values = time.process_time() + 1e-3 * len(x), np.tanh(x @ weights)
        while time.process_time() < end:
            pass
        return values

    points = pb.measure(None, manifold, grid=grid).points.reshape(-1, manifold.dimension)
    plain = seconds(lambda: [slow(manifold.embed(x)) for x in np.array_split(points, 32)])
    ours = seconds(lambda: pb.measure(slow, manifold, smoothing=smoothing, grid=grid))
    show(
        f"A function of 1 ms, {units} units, {len(points):,} points, {manifold._native.name}",
        plain,
        ours,
    )


def resnet(grid: int) -> None:
    module = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    photo = load_sample_image("china.jpg").transpose(2, 0, 1)
    turn = pb.manifolds.image(photo, size=224, mean=0.45, std=0.225, rotation=(0, 2 * np.pi))
    batches = np.array_split((np.arange(grid) + 0.5) * 2 * np.pi / grid, grid // 8)
    with torch.no_grad():
        plain = seconds(lambda: [module(torch.tensor(turn.embed(x)).float()) for x in batches])
    options: Any = {"smoothing": np.radians(3), "grid": grid, "progress": False}
    model = pb.Model.from_torch(module, turn.embed([0.0]), layers="output")
    for name, given in (("converted before", model), ("as a module", module)):
        ours = seconds(lambda given=given: pb.measure(given, turn, layers="output", **options))  # type: ignore[misc]
        show(f"ResNet-18's pooled features, {grid} points, {name}", plain, ours)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Model | Forward passes | With smoothing | Ratio |\n|---|---|---|---|")
    function(64, pb.manifolds.circle(), 0.1, 512)
    function(512, pb.manifolds.torus(), 0.4, 64)
    function(512, pb.manifolds.plane(), 0.125, 64)
    resnet(360)
