"""Race for the six largest stretches of ResNet-18's pooled features at a photo of 224².

    python race_directions.py [--tolerance 1e-4] [--runs 3]

Each contender runs in a process of its own, on all cores, from a model that is already in memory.
One product in PyTorch, in float64, then checks every residual.
The model is downloaded from huggingface.co.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import alone, median_seconds, peak_mib

COUNT = 6
POWER_STEPS = 5

Product = Callable[[Any], Any]
Search = Callable[[], tuple[np.ndarray, str]]
"""Gives the directions, and what they took."""


def network(x: np.ndarray) -> tuple[Any, Any]:
    """The module and its input, with the channels last in memory, as PyTorch's CPU kernels like."""
    import timm
    import torch

    module = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    module = module.eval().requires_grad_(False).to(memory_format=torch.channels_last)
    return module, torch.tensor(x[None]).contiguous(memory_format=torch.channels_last)


def by_func(module: Any, x: Any) -> Product:
    """v ↦ JᵀJv as the manual of torch.func writes it, which runs the model again for each v."""
    import torch

    _, pull = torch.func.vjp(module, x)
    return lambda v: pull(torch.func.jvp(module, (x,), (v,))[1])[0]


def by_tape(module: Any, x: Any) -> Product:
    """The same with one forward pass: Jv is the gradient of Jᵀu with respect to u."""
    import torch

    grad = partial(torch.autograd.grad, retain_graph=True)
    y = module(x := x.clone().requires_grad_())
    u = torch.zeros_like(y, requires_grad=True)
    pulled = grad(y, x, u, create_graph=True)
    return lambda v: grad(y, x, grad(pulled, u, v))[0]


def eigsh(how: Callable[[Any, Any], Product], x: np.ndarray, tolerance: float, _: Path) -> Search:
    import torch
    from scipy.sparse import linalg

    module, point = network(x)

    def search() -> tuple[np.ndarray, str]:
        product, calls = how(module, point), []

        def times(v: np.ndarray) -> np.ndarray:
            calls.append(None)
            return product(torch.empty_like(point).copy_(torch.tensor(v).view(point.shape))).numpy()

        metric = linalg.LinearOperator((x.size, x.size), lambda v: times(v).ravel(), dtype="f4")
        start = np.random.default_rng(0).normal(size=x.size)
        return linalg.eigsh(metric, COUNT, v0=start, tol=tolerance)[1].T, f"{len(calls)} products"

    return search


def plenoptic(x: np.ndarray, _tolerance: float, _: Path) -> Search:
    """A few steps of its power method, without the search for the least that `synthesize` adds."""
    import plenoptic

    module, point = network(x)

    def search() -> tuple[np.ndarray, str]:
        distortion = plenoptic.Eigendistortion(point.contiguous(), module)
        _, vectors = distortion._synthesize_power(COUNT, 0.0, 0.0, POWER_STEPS)
        return vectors.detach().numpy().T, f"stopped after {POWER_STEPS} steps"

    return search


def pullback(x: np.ndarray, tolerance: float, file: Path) -> Search:
    import pullback as pb

    def search(model: pb.Model) -> tuple[np.ndarray, str]:
        found = pb.directions(model, x, count=COUNT, tolerance=tolerance, progress=False)
        return found.vectors, f"{found.provenance['products']} products"

    return partial(search, pb.load_model(file))


CONTENDERS = {
    "Pullback": pullback,
    "eigsh, torch.func": partial(eigsh, by_func),
    "eigsh, one tape": partial(eigsh, by_tape),
    "plenoptic": plenoptic,
}


def run(name: str, runs: int, *arguments: Any) -> tuple[float, float, np.ndarray, str]:
    search, results = CONTENDERS[name](*arguments), []
    seconds = median_seconds(lambda: results.append(search()), runs, within=0)
    return seconds, peak_mib(), *results[-1]


def residual(product: Product, x: Any, vector: np.ndarray) -> float:
    import torch

    v = torch.empty_like(x).copy_(torch.tensor(vector).reshape(x.shape))
    image = product(v)
    square = (image * v).sum()
    return float((image - square * v).norm() / square)


def main() -> None:
    import torch
    from sklearn.datasets import load_sample_image

    import pullback as pb

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tolerance", type=float, default=1e-4)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    photo = load_sample_image("china.jpg").transpose(2, 0, 1)
    levels = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    picture = pb.manifolds.image(photo, size=224, blur=0, brightness=(0, 1), **levels)
    # Noise parts the ties of max pooling in the flat sky, where each side has its own J.
    x = (picture.embed(1)[0] + np.random.default_rng(0).normal(0, 0.01, picture.shape)).astype("f4")
    module, point = network(x)
    check = partial(residual, by_tape(deepcopy(module).double(), point.double()), point.double())
    with tempfile.TemporaryDirectory() as folder:
        start, file = time.perf_counter(), Path(folder, "resnet18.onnx")
        torch.onnx.export(module, (point.contiguous(),), file, verbose=False)
        print(
            f"exporting the module, which is not counted, took {time.perf_counter() - start:.1f} s"
        )
        times = {}
        for name in CONTENDERS:
            runs = 1 if name == "plenoptic" else options.runs
            times[name], mib, vectors, note = alone(run, name, runs, x, options.tolerance, file)
            print(
                f"{name:18} {times[name]:6.2f} s  {times[name] / times['Pullback']:5.1f}×"
                f"  {mib:5.0f} MiB  residual {max(map(check, vectors)):.0e}  {note}",
                flush=True,
            )


if __name__ == "__main__":
    main()
