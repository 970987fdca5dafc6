"""Fits of simulated neurons, against their known tuning."""

import pickle

import numpy as np
import pytest
from conftest import command, relative_error
from test_package import assert_same

import pullback as pb

CIRCLE, TORUS = pb.manifolds.circle(), pb.manifolds.torus()
UNITS, TRIALS = 200, 2000


def cells(k, seed, units=UNITS):
    """The rates and their Jacobians: direction cells on a ring, or grid cells on a torus."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (units, k))
    waves, sharpness = (np.array([[1]]), 3) if k == 1 else (np.array([[1, 0], [0, 1], [1, 1]]), 1)

    def tuning(points):
        angles = (points[..., None, :] - phases) @ waves.T
        rates = 10 * np.exp(sharpness * (np.cos(angles) - 1).sum(-1))
        return rates, -sharpness * rates[..., None] * (np.sin(angles) @ waves)

    return tuning


def record(tuning, k, seed, trials=TRIALS):
    rng = np.random.default_rng([seed, 1])
    points = rng.uniform(0, 2 * np.pi, (trials, k))
    return points, rng.poisson(tuning(points)[0]).astype(float)


def covers(interval, truth):
    return ((interval[0] <= truth) & (truth <= interval[1])).mean()


def metric_of(jacobian):
    return np.einsum("...ni,...nj->...ij", jacobian, jacobian)


def true_curvature(tuning, points, h=1e-5):
    jacobian = tuning(points)[1]
    hessian = np.stack(
        [tuning(points + d)[1] - tuning(points - d)[1] for d in h * np.eye(2)], -1
    ) / (2 * h)
    frame = np.linalg.qr(jacobian)[0]
    normal = hessian - np.einsum("...na,...ma,...mij->...nij", frame, frame, hessian, optimize=True)
    riemann = (normal[..., 0, 0] * normal[..., 1, 1] - normal[..., 0, 1] ** 2).sum(-1)
    return riemann / np.linalg.det(metric_of(jacobian))


@pytest.mark.parametrize(("k", "manifold"), [(1, CIRCLE), (2, TORUS)])
def test_poisson_neurons_give_an_unbiased_metric_and_honest_intervals(k, manifold):
    scores = []
    for seed in range(3):
        tuning = cells(k, seed)
        geometry = pb.fit(manifold, *record(tuning, k, seed)).measure(grid=[64, 16][k - 1])
        layer, metric = geometry["response"], metric_of(tuning(geometry.points)[1])
        trace = np.einsum("...ii", metric)
        error = layer.trace / trace - 1
        curvature = true_curvature(tuning, geometry.points) if k == 2 else 0
        coverage = [
            covers(layer.trace_interval, trace),
            covers(layer.metric_interval, metric),
            covers(layer.curvature_interval, curvature),
        ]
        scores.append([abs(error.mean()), np.abs(error).mean(), *coverage])
    assert np.all(np.max(scores, 0)[:2] < [0.05, 0.1])
    assert np.min(scores, 0)[2:].min() >= 0.85


def test_pure_noise_has_no_metric():
    points, counts = record(lambda points: [np.full((len(points), UNITS), 5.0)], 2, 0)
    fit = pb.fit(TORUS, points, counts)
    layer = fit.measure(grid=16)["response"]
    assert fit.variance_explained < 0.001
    assert covers(layer.metric_interval, 0) > 0.9
    assert (layer.status == pb.Status.INDEFINITE).mean() > 0.3
    # Squaring the pooled fit's slopes would have given far more.
    assert (
        abs(layer.trace.mean())
        < 0.2 * pb.measure(fit.model, TORUS, grid=16)["response"].trace.mean()
    )


def test_noiseless_samples_of_a_rich_network_converge():
    recipe = {"hidden": [100], "weight_std": 0.03, "bias_std": 0.3, "learning_rate": 0.2}
    model = pb.train(pb.tasks.gate("xor", TORUS), steps=10_000, seeds=[0], **recipe)[0].model
    exact, errors = pb.measure(model, TORUS, grid=14, layers="hidden0")["hidden0"], []
    for trials in (300, 1500, 7500):
        points = np.random.default_rng(0).uniform(0, 2 * np.pi, (trials, 2))
        fit = pb.fit(TORUS, points, model.run(TORUS.embed(points), "hidden0"), bootstrap=0)
        ours = fit.measure(grid=14)["response"]
        errors.append(
            [np.nanmedian(abs(ours[name] / exact[name] - 1)) for name in ("trace", "curvature")]
        )
    assert np.all(np.diff(errors, axis=0) < 0)
    assert np.all(np.array(errors[-1]) < [1e-3, 2e-2])


def test_three_mixed_coordinates_on_a_grid_with_repeats():
    ranges = {"r": pb.Interval(1, 2), "a": pb.Periodic(0, 360), "z": pb.Interval(-1, 1)}
    solid = pb.Manifold(ranges, ["r*cos(a*pi/180)", "r*sin(a*pi/180)", "z", "z^2 + r^2"])
    levels = np.meshgrid(np.linspace(1, 2, 5), np.arange(0, 360, 45), np.linspace(-1, 1, 5))
    points = np.tile(np.stack(levels, -1).reshape(-1, 3), (4, 1))
    ours = pb.fit(solid, points, solid.embed(points), bootstrap=0).measure(grid=4)["response"]
    exact = pb.measure(None, solid, grid=4)["input"]
    assert relative_error(ours.metric, exact.metric) < 1e-4
    assert relative_error(ours.curvature, exact.curvature) < 1e-3


def test_whitening_gives_the_linear_fisher_information():
    rng, tuning = np.random.default_rng(0), cells(1, 0, 60)
    points, shared = rng.uniform(0, 2 * np.pi, (TRIALS, 1)), rng.normal(size=(60, 3))
    covariance = np.diag(rng.uniform(0.5, 4, 60)) + shared @ shared.T
    responses = tuning(points)[0] + rng.multivariate_normal(np.zeros(60), covariance, TRIALS)
    silent = np.column_stack([responses, np.zeros(TRIALS)])
    geometry = pb.fit(CIRCLE, points, silent, whiten=True).measure(grid=32)
    slopes = tuning(geometry.points)[1][..., 0]
    information = np.einsum("pn,nm,pm->p", slopes, np.linalg.inv(covariance), slopes)
    assert abs((geometry["response"].trace / information).mean() - 1) < 0.07


def test_missing_responses_are_left_out_and_counted():
    tuning = cells(1, 0, 50)
    points, counts = record(tuning, 1, 0)
    absent = np.random.default_rng(0).uniform(size=counts.shape) < 0.3
    fit = pb.fit(CIRCLE, points, np.where(absent, np.nan, counts))
    np.testing.assert_array_equal(fit.missing, absent.sum(0))
    geometry = fit.measure(grid=32)
    truth = metric_of(tuning(geometry.points)[1])
    assert abs((geometry["response"].metric / truth).mean() - 1) < 0.05
    assert covers(geometry["response"].metric_interval, truth) >= 0.85


def test_what_the_trials_do_not_support_is_marked():
    points, counts = record(cells(1, 0, 30), 1, 0)
    geometry = pb.fit(CIRCLE, points[points[:, 0] < 3], counts[points[:, 0] < 3]).measure(grid=64)
    layer, angle = geometry["response"], geometry.points[:, 0]
    assert np.all(layer.status[(angle > 3.7) & (angle < 5.6)] == pb.Status.UNSUPPORTED)
    assert np.isnan(layer.metric_interval[:, 48]).all()
    assert np.all(layer.status[angle < 3] != pb.Status.UNSUPPORTED)

    corners = np.tile([[-1, -1], [-1, 1], [1, -1], [1, 1]], (10, 1))
    layer = pb.fit(pb.manifolds.plane(), corners, 3 * corners).measure(grid=2)["response"]
    assert np.all(layer.status == pb.Status.UNSUPPORTED) and np.isnan(layer.curvature).all()
    np.testing.assert_allclose(layer.trace, 18, 1e-4)


def test_a_fit_gets_what_a_model_gets(tmp_path):
    points, counts = record(cells(2, 0, 40), 2, 0)
    fit = pb.fit(TORUS, points, counts)
    geometry = fit.measure(grid=8)
    geometry.save(tmp_path / "fit.npz")
    np.testing.assert_array_equal(
        pb.load(tmp_path / "fit.npz")["response"].curvature_interval,
        geometry["response"].curvature_interval,
    )
    assert_same(pb.fit(TORUS, points, counts, threads=1).measure(grid=8, threads=1), geometry)
    pooled = pb.measure(pickle.loads(pickle.dumps(fit.model)), TORUS, grid=8)
    assert pb.compare(geometry, pooled).similarity[0, 0] > 0.9
    assert pb.Representation(fit.model, TORUS, "response").geodesic([1, 1], [2, 6]).converged


def test_coordinates_alone_serve_a_fit_and_its_intervals_reach_xarray():
    degrees = np.linspace(0, 180, 90, endpoint=False)
    responses = np.column_stack([np.cos(degrees * np.pi / 90), np.sin(degrees * np.pi / 90)])
    geometry = pb.fit(pb.Manifold({"theta": pb.Periodic(0, 180)}), degrees, responses).measure()
    assert geometry["response"].summary.area == pytest.approx(2 * np.pi, rel=1e-3)
    interval = geometry.to_xarray().metric_interval.sel(layer="response")
    assert interval.dims == ("end", "theta", "i", "j")
    np.testing.assert_array_equal(interval.sel(end="high"), geometry["response"].metric_interval[1])


def test_a_figure_blames_noise_for_a_missing_mean_curvature(tmp_path):
    rng, line = np.random.default_rng(0), pb.Manifold({"x": pb.Interval(0, 1)})
    x = rng.uniform(size=200)
    geometry = pb.fit(line, x, x[:, None] + rng.normal(0, 0.05, (200, 5)), bootstrap=0).measure()
    layer = geometry["response"]
    assert (np.isnan(layer.mean_curvature) & (layer.status == pb.Status.OK)).any()
    geometry.figure().save(tmp_path / "fit.svg")
    text = (tmp_path / "fit.svg").read_text()
    assert "noise" in text and "overflow" not in text


def table_text(points, counts, delimiter=","):
    rows = [
        ["a", *(f"unit{n}" for n in range(counts.shape[1]))],
        *np.column_stack([points, counts]),
    ]
    return "\n".join(delimiter.join(map(str, row)) for row in rows).replace("nan", "") + "\n"


@pytest.fixture(scope="module")
def small():
    points, counts = record(cells(1, 0, 4), 1, 0, 80)
    counts[3, 3] = np.nan
    return points, counts


def test_files_as_people_save_them(small, tmp_path):
    exact, clean = pb.fit(CIRCLE, *small).measure(grid=8), table_text(*small)
    tables = [
        clean,
        table_text(*small, "\t"),
        table_text(*small, ";").replace(".", ","),
        "\ufeff" + clean.replace("\n", "\r\n"),
        "Mouse 3, day 1\n\n" + clean.upper().replace("\n", "\n,,,,\n\n"),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(clean.splitlines())),
        clean.replace(",\n", ",NA\n").replace(",", " , "),
    ]
    for text in tables:
        (tmp_path / "trials.csv").write_bytes(text.encode())
        assert_same(pb.fit(CIRCLE, tmp_path / "trials.csv").measure(grid=8), exact)
    np.savez_compressed(
        tmp_path / "all.npz", points=small[0][:, 0], responses=small[1].astype("f4")
    )
    assert_same(pb.fit(CIRCLE, tmp_path / "all.npz").measure(grid=8), exact)
    for name, array in zip("pr", small):
        np.save(tmp_path / name, array)
    run = command(
        "fit",
        tmp_path / "p.npy",
        tmp_path / "r.npy",
        "--manifold",
        "circle",
        "--grid",
        8,
        "--out",
        tmp_path,
    )
    assert "1 missing" in run.stdout
    assert_same(pb.load(tmp_path / "geometry.npz"), exact)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("a,", "angle,"), "no header with the columns a"),
        (lambda text: text.replace("unit0", "Trial no."), "taken for a unit"),
        (lambda text: text.replace(".", ","), "line 2 has 10 cells"),
        (lambda text: text + "total,1,2,3,4", 'line 82 has "total"'),
        (lambda text: text + '1.0,"1,234",2,3,4', "other decimal mark"),
        (lambda text: text.replace("\n", ",\n").replace(",\n", ",Notes\n", 1), '"notes" has no'),
        (lambda text: text + "90,1,2,3,4", "degrees"),
        (lambda text: text + "-1,1,2,3,4", "wrap them"),
    ],
)
def test_mistakes_in_a_table_are_named(small, tmp_path, change, message):
    (tmp_path / "trials.csv").write_text(change(table_text(*small)))
    with pytest.raises(pb.PullbackError, match=message):
        pb.fit(CIRCLE, tmp_path / "trials.csv")
