"""The controls that a reviewer would ask of a fit, under default settings."""

import numpy as np
import pytest
from neurons import (
    ANGLES,
    BOX,
    CIRCLE,
    INNER,
    TAU,
    along_a_path,
    calcium,
    coverage,
    evenly,
    foraging,
    noisy,
    ring,
    slopes,
    trace,
    turning,
)
from test_package import assert_same

import pullback as pb


def on_ring(points, responses, **options):
    return pb.fit(CIRCLE, points, responses, **options).measure(grid=60)["response"]


def width(layer):
    return np.median(np.diff(layer.trace_interval, axis=0))


def test_slow_noise_is_not_tuning():
    above = []
    for rng in map(np.random.default_rng, range(4)):
        path, rate = foraging(rng)
        fit = pb.fit(BOX, path, calcium(rng.poisson(0.07, (6000, 60))))
        layer = fit.measure(points=INNER)["response"]
        assert abs(np.nanmedian(layer.trace / trace(rate, INNER))) < 0.1
        assert fit.variance_explained < 0.02
        assert fit.block_length > 30 and "correlated along the rows" in repr(fit)
        above.append((layer.trace_interval[0] > 0).mean())
    assert np.mean(above) < 0.075


@pytest.mark.parametrize(("sensor", "least"), [(np.asarray, 0.85), (calcium, 0.3)])
def test_place_cells_along_a_path(sensor, least):
    """A slow sensor blurs the tuning, so it can only lower the metric."""
    path, rate = foraging(rng := np.random.default_rng(0))
    layer = pb.fit(BOX, path, sensor(rng.poisson(rate(path)))).measure(points=INNER)["response"]
    assert least < np.nanmedian(layer.trace / trace(rate, INNER)) < 1.15


def test_intervals_cover_and_tests_keep_their_level():
    """`benchmarks/calibration.py` does the same with many more seeds."""
    cases = [(turning, length, seed) for length in (0, 3, 30) for seed in range(10)]
    scores = [along_a_path(*case) for case in [*cases, (foraging, 10, 0), (foraging, 10, 1)]]
    for name in ("coverage", "null coverage"):
        assert np.mean([score[name] for score in scores]) > 0.85
    for name in ("no tuning", "equal metrics"):
        assert sum(score[name] < 0.05 for score in scores) <= 3


def test_the_tests_find_weak_tuning_and_a_changed_gain():
    path, rate = turning(rng := np.random.default_rng(0))
    weak, plain, louder = (
        pb.fit(CIRCLE, path, noisy(rng, gain * rate(path), 10, 1)) for gain in (0.2, 1, 1.3)
    )
    assert weak.test().p_value < 0.01 and plain.test(louder).p_value < 0.02
    with pytest.raises(pb.InputError, match="different coordinates"):
        plain.test(pb.fit(pb.Manifold({"b": pb.Periodic(0, TAU)}), path, rate(path)))


@pytest.mark.parametrize("levels", [24, 1200])
def test_trials_sorted_by_condition_lose_nothing(levels):
    rng, rate = np.random.default_rng(0), ring(evenly(40), 4, 8, 1)
    points = np.repeat(evenly(levels), 1200 // levels)[:, None]
    counts, order = rng.poisson(rate(points)), rng.permutation(1200)
    fit, shuffled = pb.fit(CIRCLE, points, counts), on_ring(points[order], counts[order])
    layer = fit.measure(grid=60)["response"]
    assert fit.block_length == 1 and coverage(layer, trace(rate, ANGLES)) > 0.85
    assert width(layer) < 1.2 * width(shuffled)


def test_drift_of_gain_widens_the_intervals():
    """Also in responses that were centred, where it moves no mean."""
    rng, rate = np.random.default_rng(0), ring(evenly(40), 2, 20, 1)
    points, gain = rng.uniform(0, TAU, (2000, 1)), np.linspace(0.6, 1.4, 2000)[:, None]
    signal, noise = rate(points) - rate(points).mean(0), rng.normal(size=(2000, 40))
    drifting, order = gain * signal + noise, rng.permutation(2000)
    assert width(on_ring(points, drifting)) > 2 * width(on_ring(points[order], drifting[order]))


@pytest.mark.parametrize(("count", "is_covered"), [(None, False), (24, True), (3, True)])
def test_groups_keep_shared_noise_together_in_any_order(count, is_covered):
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        points, laps = rng.uniform(0, TAU, (2400, 1)), rng.integers(0, 24, 2400)
        # Each lap has a tuning of its own, and they have none in common.
        responses = rng.normal(np.cos(points - rng.uniform(0, TAU, (24, 30))[laps]))
        groups = count and [f"lap {lap % count}" for lap in laps]
        covered.append(coverage(on_ring(points, responses, groups=groups), 0))
    assert np.mean(covered) > 0.9 if is_covered else np.mean(covered) < 0.5


NOISES = {
    "Poisson": (lambda rng, f: rng.poisson(f), lambda f: f),
    "z-scored": (lambda rng, f: (rng.poisson(f) - 1) / 3, lambda f: f),
    "Gaussian": (lambda rng, f: rng.normal(f, 0.5), lambda f: 0.25),
    "overdispersed": (lambda rng, f: rng.poisson(rng.gamma(4, f / 4)), lambda f: f + f * f / 4),
}


@pytest.mark.parametrize("noise", NOISES)
def test_whitening_gives_the_fisher_information(noise):
    rng, (draw, variance) = np.random.default_rng(0), NOISES[noise]
    rate, points = ring(rng.vonmises(np.pi, 1.5, 50), 4, 3, 0.05), rng.uniform(0, TAU, (5000, 1))
    layer = on_ring(points, draw(rng, rate(points)), whiten=True)
    truth = (slopes(rate, ANGLES)[0] ** 2 / variance(rate(ANGLES))).sum(1)
    assert abs(layer.trace / truth - 1).mean() < 0.1 and coverage(layer, truth) > 0.8


@pytest.mark.parametrize(
    ("rate", "trials"),
    [
        (ring(evenly(2000), 4, 0.5, 0.3), 400),
        (
            lambda a: np.hstack([ring(evenly(250), 1, 4, 2)(a), ring(evenly(50), 30, 3, 0.5)(a)]),
            1000,
        ),
    ],
    ids=["many weak cells", "broad and sharp cells"],
)
def test_intervals_allow_for_smoothing(rate, trials):
    truth, scores = trace(rate, ANGLES), []
    for rng in map(np.random.default_rng, range(3)):
        points = rng.uniform(0, TAU, (trials, 1))
        layer = on_ring(points, rng.poisson(rate(points)))
        scores.append(
            [coverage(layer, truth), width(layer) / truth.mean(), (layer.trace / truth).mean()]
        )
        assert layer.summary.marked == 0
    covered, widths, ratio = np.mean(scores, 0)
    assert covered > 0.85 and widths < 1.5 and abs(ratio - 1) < 0.1


@pytest.mark.parametrize(("turns", "sharpness"), [(1, 0.7), (1, 6), (2, 2)])
def test_eight_directions_are_enough_for_broad_tuning_only(turns, sharpness):
    rng, points = np.random.default_rng(0), np.repeat(evenly(8) + 0.3, 20)[:, None]
    cells = ring(rng.uniform(0, TAU, 50), sharpness, 15, 1)
    layer = on_ring(points, rng.poisson(cells(turns * points)))
    if sharpness < 1:
        assert coverage(layer, trace(cells, ANGLES)) > 0.8 and layer.summary.marked == 0
    else:
        assert (layer.status == pb.Status.UNDERSAMPLED).all() and np.isinf(width(layer))


def test_a_fit_that_explains_nothing_is_marked():
    rng = np.random.default_rng(0)
    fit = pb.fit(CIRCLE, rng.uniform(0, TAU, 500), rng.poisson(3, (500, 20)))
    geometry = fit.measure()
    assert set(geometry["response"].status) == {pb.Status.UNTUNED, pb.Status.INDEFINITE}
    assert "no tuning" in repr(fit) and "untuned" in repr(geometry)


def test_a_flat_code_is_not_given_curvature(tmp_path):
    rng, weights = np.random.default_rng(0), np.random.default_rng(1).normal(size=(2, 40)) / 100
    points = rng.uniform(0, 100, (1000, 2))
    geometry = pb.fit(BOX, points, points @ weights + rng.normal(size=(1000, 40))).measure(grid=16)
    summary, area = geometry["response"].summary, 1e4 * np.linalg.det(weights @ weights.T) ** 0.5
    assert 0.8 * area < summary.area_interval[0] < area < summary.area_interval[1] < 1.2 * area
    assert summary.total_curvature_interval[0] < 0 < summary.total_curvature_interval[1]
    assert summary.advice is None and "95% intervals" in repr(geometry)
    geometry.save(tmp_path / "flat.npz")
    assert pb.load(tmp_path / "flat.npz")["response"].summary == summary
    for field, is_hatched in [("stretch", False), ("curvature", True)]:
        geometry.figure(fields=field).save(tmp_path / "flat.svg")
        assert ("within noise" in (tmp_path / "flat.svg").read_text()) == is_hatched


def test_only_a_fit_without_noise_is_advised_a_finer_grid():
    rng, rate = np.random.default_rng(0), ring(np.array([1.0, 3.0]), 8, 10, 1)
    points = rng.uniform(0, TAU, (1000, 1))
    clean, spiking = (
        pb.fit(CIRCLE, points, responses).measure(grid=12)["response"].summary
        for responses in (rate(points), rng.poisson(rate(points)))
    )
    assert "grid" in clean.advice and spiking.advice is None


def test_a_gap_in_each_unit_is_the_same_as_leaving_those_trials_out():
    """Without noise every such fit is exact, which it is only with each unit's own trials."""
    rng, phases = np.random.default_rng(0), evenly(11)
    points = rng.uniform(0, TAU, (600, 1))
    responses = np.cos(points - phases)
    for unit in range(11):
        responses[15 * unit : 15 * unit + (400 if unit == 9 else 150), unit] = np.nan
    fit = pb.fit(CIRCLE, points, responses)
    np.testing.assert_allclose(fit.tuning(ANGLES), np.cos(ANGLES - phases), atol=1e-5)
    np.testing.assert_allclose(fit.measure(grid=8)["response"].trace, 5.5, 1e-5)


def test_blocks_and_whitening_do_not_depend_on_threads():
    path, rate = turning(rng := np.random.default_rng(0))
    responses = noisy(rng, rate(path), 10, 1)
    responses[100:900, 3] = np.nan
    assert_same(
        *(pb.fit(CIRCLE, path, responses, whiten=True, threads=n).measure() for n in (1, 3))
    )
