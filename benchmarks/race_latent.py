"""Race Pullback's geodesics against stochman's, in the latent spaces of random decoders.

    python race_latent.py [--pairs 5] [NAME ...]

Both run in float32, one path at a time. Both curves of a pair are measured by one quadrature, in
PyTorch in float64, that neither contender uses.
"""

import argparse
import copy
import statistics
from typing import Any

import numpy as np
import torch
from race_geodesics import timed
from stochman.manifold import EmbeddedManifold
from torch import nn

import pullback as pb

QUADRATURE_POINTS = 1024


def dense(k: int, activation: type[nn.Module]) -> nn.Module:
    """The usual decoder of MNIST."""
    hidden = [nn.Linear(k, 256), activation(), nn.Linear(256, 512), activation()]
    return nn.Sequential(*hidden, nn.Linear(512, 784), nn.Sigmoid())


def convolutional(k: int, activation: type[nn.Module]) -> nn.Module:
    """One of colour images of 32²."""
    layers = [nn.Linear(k, 1024), activation(), nn.Unflatten(1, (64, 4, 4))]
    for before, after in [(64, 64), (64, 32), (32, 32)]:
        layers += [
            nn.Upsample(scale_factor=2),
            nn.Conv2d(before, after, 3, padding=1),
            activation(),
        ]
    return nn.Sequential(*layers, nn.Conv2d(32, 3, 1), nn.Sigmoid())


DECODERS = {
    "elu-16": (dense, 16, nn.ELU, None),
    "elu-128": (dense, 128, nn.ELU, None),
    "tanh-16": (dense, 16, nn.Tanh, None),
    "tanh-128": (dense, 128, nn.Tanh, None),
    "relu-16": (dense, 16, nn.ReLU, 0.01),
    "relu-128": (dense, 128, nn.ReLU, 0.01),
    "conv-128": (convolutional, 128, nn.SiLU, None),
}
"""How each is built, and Pullback's tolerance if it is not the default."""


class Latent(EmbeddedManifold):  # type: ignore[misc]
    """A decoder, as stochman takes it."""

    def __init__(self, decoder: nn.Module) -> None:
        self.decoder = decoder

    def embed(self, points: torch.Tensor, jacobian: bool = False) -> Any:
        return self.decoder(points.flatten(0, -2)).reshape(*points.shape[:-1], -1)


def length(decoder: nn.Module, corners: np.ndarray) -> float:
    """The length in the layer of a polyline in the chart: ∫|ż| by the midpoint rule."""
    parts = -(-QUADRATURE_POINTS // (len(corners) - 1))
    steps = np.diff(corners, axis=0).repeat(parts, 0) / parts
    points = corners[0] + steps.cumsum(0) - steps / 2
    blocks = zip(torch.tensor(points).split(64), torch.tensor(steps).split(64))
    moves = (torch.func.jvp(decoder, (x,), (v,))[1] for x, v in blocks)
    return sum(float(move.flatten(1).norm(dim=1).sum()) for move in moves)


def race(name: str, pairs: int) -> bool:
    """Prints a row, and tells whether our paths converged and were never longer."""
    build, k, activation, tolerance = DECODERS[name]
    torch.manual_seed(0)
    decoder = build(k, activation).requires_grad_(False).eval()
    for weight in (x for x in decoder.parameters() if x.ndim > 1):
        nn.init.kaiming_normal_(weight)
    exact = copy.deepcopy(decoder).double()
    latent = pb.Manifold({f"z{i}": pb.Interval(-6, 6) for i in range(k)})
    ours = pb.Representation(decoder, latent, dtype="float32", tolerance=tolerance, progress=False)
    rows = []
    for pair in np.random.default_rng(0).normal(size=(pairs, 2, k)):
        path, seconds = timed(ours.geodesic, *pair)
        ends = torch.tensor(pair[:, None], dtype=torch.float32)
        (curve, _), peer_seconds = timed(Latent(decoder).connecting_geodesic, *ends)
        samples = curve(torch.linspace(0, 1, 257)).detach().double().numpy().reshape(-1, k)
        own, theirs = length(exact, path.points), length(exact, samples)
        error = abs(path.length / own - 1)
        rows.append(
            (seconds, peer_seconds, theirs / own, ours.length(pair) / own, error, path.converged)
        )
    times, peer_times, ratios, straight, errors, converged = zip(*rows)
    ms, peer_ms = (1e3 * statistics.median(seconds) for seconds in (times, peer_times))
    print(
        f"{name:9} {ms:7.0f} ms, stochman {peer_ms:6.0f} ms, {peer_ms / ms:4.1f}×; its paths are"
        f" {min(ratios) - 1:.3%} to {max(ratios) - 1:.3%} longer, and straight lines"
        f" {statistics.median(straight) - 1:.1%}; {sum(converged)} of {pairs} converged, within"
        f" {max(errors):.0e} of the quadrature",
        flush=True,
    )
    return min(ratios) >= 1 and all(converged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(DECODERS))
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    if not all([race(name, options.pairs) for name in options.names or DECODERS]):
        raise SystemExit("a path did not converge or was longer, so its time does not count")


if __name__ == "__main__":
    main()
