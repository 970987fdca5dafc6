"""Race Pullback's geodesics against stochman's, on a layer of 100 tanh units over the torus.

    python race_geodesics.py [--pairs 50] [--points 200] [--seed 0]

Both curves of a pair are measured by one quadrature, in NumPy, that neither contender uses.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from stochman.manifold import EmbeddedManifold
from workloads import WORKLOADS, Weights

import pullback as pb

T = TypeVar("T")

QUADRATURE_POINTS = 20_000
MATRIX_TOLERANCE = 0.005


def timed(job: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def hidden_layer(weights: Weights) -> torch.nn.Module:
    linear = torch.nn.Linear(*weights["w0"].shape, dtype=torch.float64)
    linear.load_state_dict(
        {"weight": torch.tensor(weights["w0"].T), "bias": torch.tensor(weights["b0"])}
    )
    return torch.nn.Sequential(linear, torch.nn.Tanh()).requires_grad_(False).eval()


class Torus(EmbeddedManifold):  # type: ignore[misc]
    """The layer, as stochman takes it."""

    def __init__(self, layer: torch.nn.Module) -> None:
        self.layer = layer

    def embed(self, points: torch.Tensor, jacobian: bool = False) -> Any:
        points = points.double()
        return self.layer(torch.stack([points.cos(), points.sin()], -1).flatten(-2))


def length(weights: Weights, corners: np.ndarray) -> float:
    """The length in the layer of a polyline in the chart: ∫|ż| by the midpoint rule."""
    parts = -(-QUADRATURE_POINTS // (len(corners) - 1))
    steps = np.diff(corners, axis=0)[:, None] / parts
    points = corners[:-1, None] + (np.arange(parts)[:, None] + 0.5) * steps
    x = np.stack([np.cos(points), np.sin(points)], -1).reshape(-1, 4)
    dx = np.stack([-np.sin(points) * steps, np.cos(points) * steps], -1).reshape(-1, 4)
    dz = dx @ weights["w0"] / np.cosh(x @ weights["w0"] + weights["b0"]) ** 2
    return float(np.linalg.norm(dz, axis=1).sum())


def race_paths(ours: pb.Representation, peer: Torus, weights: Weights, pairs: np.ndarray) -> bool:
    """Prints the times and lengths of single paths, and tells whether ours were never longer."""
    _, setup = timed(ours.geodesic, *pairs[0])
    times, peer_times, ratios, errors, successes = [], [], [], [], []
    for pair in pairs:
        path, seconds = timed(ours.geodesic, *pair)
        (curve, success), peer_seconds = timed(
            peer.connecting_geodesic, *torch.tensor(pair[:, None], dtype=torch.float32)
        )
        samples = curve(torch.linspace(0, 1, 2001)).detach().double().numpy().reshape(-1, 2)
        samples[[0, -1]] = pair
        measured = length(weights, path.points)
        times.append(seconds)
        peer_times.append(peer_seconds)
        ratios.append(length(weights, samples) / measured)
        errors.append(abs(path.length / measured - 1))
        successes.append((path.converged, bool(success)))

    ms, peer_ms = (1e3 * statistics.median(seconds) for seconds in (times, peer_times))
    converged, peer_converged = np.sum(successes, axis=0)
    print(f"pullback  {ms:8.2f} ms a path, {converged} converged; the first took {setup:.3f} s")
    print(f"stochman  {peer_ms:8.2f} ms a path, {peer_converged} converged")
    print(f"ratio     {peer_ms / ms:8.1f}")
    print(
        "stochman's length over ours: least {:.7f}, median {:.5f}, most {:.2f}".format(
            *np.quantile(ratios, [0, 0.5, 1])
        )
    )
    print(f"our stated lengths are within {max(errors):.1e} of the quadrature of our points")
    return min(ratios) >= 1 and bool(converged == len(pairs))


def time_matrix(ours: pb.Representation, points: np.ndarray, checked: np.ndarray) -> bool:
    """Prints the time of a matrix, and tells whether the checked entries match single paths."""
    matrix, seconds = timed(ours.distance_matrix, points)
    rows, columns = checked
    error = np.abs(matrix[rows, columns] / ours.distance(points[rows], points[columns]) - 1).max()
    print(f"{len(points)}² matrix: {seconds:.2f} s, within {error:.3%} of {len(rows)} single paths")
    return bool(error <= MATRIX_TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=50)
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--checked", type=int, default=2000, help="entries of the matrix to check")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    weights, rng = WORKLOADS["wide"](options.seed).weights, np.random.default_rng(options.seed)
    layer = hidden_layer(weights)
    ours = pb.Representation(layer, pb.manifolds.torus(), progress=False)
    pairs = rng.uniform(0, 2 * np.pi, (options.pairs, 2, 2))
    never_longer = race_paths(ours, Torus(layer), weights, pairs)
    entries = rng.permutation(np.triu_indices(options.points, 1), axis=1)[:, : options.checked]
    agrees = time_matrix(ours, rng.uniform(0, 2 * np.pi, (options.points, 2)), entries)
    if not (never_longer and agrees):
        raise SystemExit("the results do not agree, so the times do not count")


if __name__ == "__main__":
    main()
