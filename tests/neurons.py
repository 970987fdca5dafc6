"""Simulated recordings whose tuning is known, and how well a fit recovers it."""

import numpy as np
from scipy.signal import lfilter

import pullback as pb

TAU = 2 * np.pi
CIRCLE = pb.manifolds.circle()
BOX = pb.Manifold({"x": pb.Interval(0, 100), "y": pb.Interval(0, 100)})
ANGLES = (np.arange(60)[:, None] + 0.5) * TAU / 60
INNER = np.stack(np.meshgrid(*[np.linspace(20, 80, 10)] * 2), -1).reshape(-1, 2)


def evenly(count):
    return np.arange(count) * TAU / count


def ring(centres, sharpness, peak, floor):
    """The rates of direction cells."""
    return lambda a: floor + peak * np.exp(sharpness * (np.cos(a - centres) - 1))


def slow(rng, shape, length):
    """Noise of variance 1 whose correlation falls to 1/e in so many rows."""
    decay = np.exp(-1 / length) if length else 0.0
    start = decay * rng.normal(size=(1, *shape[1:]))
    return lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.normal(size=shape), 0, start)[0]


def turning(rng, rows=6000):
    """A head's direction, and the rates of 40 cells."""
    path = (0.1 * slow(rng, (rows, 1), 10)).cumsum(0) % TAU
    return path, ring(rng.uniform(0, TAU, 40), 3, 2, 0.2)


def foraging(rng, rows=6000):
    """Ten minutes in the box at 10 Hz, and the rates of 60 place cells."""
    velocity = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(rows, 2)), axis=0)
    centres = rng.uniform(-10, 110, (60, 2))
    path = abs((velocity.cumsum(0) + 50) % 200 - 100)
    return path, lambda p: 0.01 + 0.5 * np.exp(-((p[:, None] - centres) ** 2).sum(-1) / 450)


def calcium(spikes):
    """What a sensor with a decay of ten rows makes of spikes."""
    decay = np.exp(-0.1)
    return lfilter([1 - decay], [1, -decay], spikes - spikes.mean(0), axis=0)


def noisy(rng, means, length, size):
    """Responses with slow noise, a fifth of whose variance all units share."""
    own, shared = slow(rng, means.shape, length), slow(rng, (len(means), 1), length)
    return means + size * (np.sqrt(0.8) * own + np.sqrt(0.2) * shared)


def slopes(rate, points):
    return [(rate(points + h) - rate(points - h)) / 2e-5 for h in 1e-5 * np.eye(points.shape[1])]


def trace(rate, points):
    return sum((slope**2).sum(1) for slope in slopes(rate, points))


def coverage(layer, truth):
    """The share of the points whose interval holds the true trace, among those that have one."""
    low, high = layer.trace_interval
    return ((low <= truth) & (truth <= high))[~np.isnan(low)].mean()


def along_a_path(behaviour, length, seed):
    """A tuned fit's bias and coverage, and the p-values of two true null hypotheses."""
    rng = np.random.default_rng([seed, length])
    manifold, points, size = (CIRCLE, ANGLES, 1) if behaviour is turning else (BOX, INNER, 0.15)
    (path, rate), (other_path, _) = behaviour(rng), behaviour(rng)
    fit, other, untuned = (
        pb.fit(manifold, where, noisy(rng, gain * rate(where), length, size), progress=False)
        for where, gain in [(path, 1), (other_path, 1), (path, 0)]
    )
    layer, truth = fit.measure(points=points, curvature=False)["response"], trace(rate, points)
    flat = untuned.measure(points=points, curvature=False)["response"]
    return {
        "block": fit.block_length,
        "ratio": np.nanmedian(layer.trace / truth),
        "coverage": coverage(layer, truth),
        "null coverage": coverage(flat, 0),
        "no tuning": untuned.test().p_value,
        "equal metrics": fit.test(other, progress=False).p_value,
    }
