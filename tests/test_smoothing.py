"""The geometry of blurred layers, against closed forms and against the exact path."""

import numpy as np
import pytest
from conftest import EXAMPLE, ON_DEVICE, assert_same_geometry, random_weights, relative_error
from scipy.special import ndtr
from sketch import Sketch

import pullback as pb
from pullback.manifolds import circle, simplex, torus

LINE = pb.Manifold({"t": pb.Interval(0, 1)})
ANGLE = pb.Manifold({"θ": pb.Periodic(0, 2 * np.pi)})
SQUARE = pb.Manifold({"u": pb.Interval(-1, 1), "v": pb.Interval(-1, 1)})
QUADRATIC = ["u", "v", "u^2 - 0.7*u*v + 0.2*v^2", "u*v + 0.5*v^2 - u"]


def density(x, width):
    return np.exp(-0.5 * (x / width) ** 2) / (width * np.sqrt(2 * np.pi))


def blurred(function, manifold, smoothing, **options):
    return pb.measure(function, manifold, smoothing=smoothing, **options)["output"]


def waves(k, roughness, units, seed=0):
    """A rough periodic function with a power law of waves, and the exact metric of its blur."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(200, k))
    sizes = np.geomspace(1, 300, 200)[:, None]
    numbers = np.round(sizes * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    heights, phases = rng.normal(size=(200, units)) / sizes**roughness, rng.uniform(0, 7, 200)

    def metric(points, width):
        kept = np.exp(-0.5 * width**2 * (numbers**2).sum(axis=1))
        slopes = np.cos(points @ numbers.T + phases) * kept
        jacobian = np.stack([slopes * along @ heights for along in numbers.T], axis=-1)
        return jacobian.swapaxes(-1, -2) @ jacobian

    return lambda x: np.sin(x @ numbers.T + phases) @ heights, metric


@pytest.mark.parametrize("width", [0.05, 0.5, 1.5])
@pytest.mark.parametrize("model", [None, np.copy])
def test_the_unit_circle_shrinks(model, width):
    layer, radius = blurred(model, circle(), width), np.exp(-(width**2) / 2)
    np.testing.assert_allclose(layer.stretches, radius, 1e-5)
    np.testing.assert_allclose(layer.mean_curvature, 1 / radius, 1e-5)
    assert layer.summary.area == pytest.approx(2 * np.pi * radius, 1e-5)
    assert layer.summary.resolved and not layer.status.any() and layer.smoothing == width


@pytest.mark.parametrize("smoothing", [0.07, (0.4, 0.1), 2.0])
@pytest.mark.parametrize("names", ["u", "uv", "uvw"])
def test_a_quadratic_keeps_its_geometry_up_to_the_ends(names, smoothing):
    formulas = {"u": ["u", "u^2"], "uv": QUADRATIC, "uvw": [*QUADRATIC, "w + u*w", "w^2"]}[names]
    manifold = pb.Manifold(dict.fromkeys(names, pb.Interval(-1, 1)), formulas)
    options = {"grid": 30, "fields": ["christoffel", "riemann"]}
    ours = blurred(None, manifold, np.resize(smoothing, len(names)), **options)
    exact = pb.measure(None, manifold, **options)["output"]
    assert not ours.status.any() and ours.summary.metric_error < 1e-5
    for field in set(exact.fields) - {"curvature_error"}:
        np.testing.assert_allclose(ours[field], exact[field], 1e-7, 1e-7, err_msg=field)


@pytest.mark.parametrize("grid", [(24, 24), (80, 14), (15, 51), (20, 23, 21)])
def test_a_quadratic_keeps_its_geometry_on_a_simplex_and_is_asked_nothing_outside(mlp, grid):
    s, k = Sketch(len(grid)), len(grid)
    model = s.load(s("Concat", "x", s("Pow", s("MatMul", "x", np.tri(k)), 2), axis=1))
    manifold = simplex(np.zeros(k), *np.eye(k))

    def function(x):
        assert (x >= 0).all() and (x.sum(axis=1) <= 1 + 1e-9).all()
        return model.run(x)

    ours = blurred(function, manifold, 0.08, grid=grid)
    exact = pb.measure(model, manifold, grid=grid)["output"]
    np.testing.assert_array_equal(ours.status, exact.status)
    for field in ("metric", "curvature", "mean_curvature"):
        np.testing.assert_allclose(ours[field], exact[field], 1e-6, 1e-6, err_msg=field)
    assert ours.summary.area == pytest.approx(exact.summary.area, 1e-7)


def test_a_unit_step_has_length_one_and_a_gaussian_stretch():
    geometry = pb.measure(lambda t: t > 0.5, LINE, smoothing=0.04)
    layer, t = geometry["output"], geometry.points[:, 0]
    assert layer.summary.area == pytest.approx(1, 1e-6) and layer.summary.resolved
    assert relative_error(layer.stretches[:, 0], density(t - 0.5, 0.04)) < 1e-3
    assert set(layer.status) == {pb.Status.OK, pb.Status.SINGULAR}
    assert not layer.status[np.abs(t - 0.5) < 0.12].any()


def test_a_step_between_two_cells_is_within_the_error():
    geometry = pb.measure(lambda t: t > 0.5 + 0.0045, LINE, smoothing=0.04, grid=100)
    layer, exact = geometry["output"], density(geometry.points[:, 0] - 0.5045, 0.04)
    errors = np.abs(layer.stretches[:, 0] - exact) / exact.max()
    assert 0.05 < errors.max() < layer.metric_error.max() < 4 * errors.max()


def test_no_smoothing_is_advised_that_the_ends_would_swallow(mlp):
    random = np.random.default_rng(1)
    model = mlp([(random.normal(size=(n, 32)), random.normal(size=32)) for n in (2, 32)], "Relu")
    advice = pb.measure(model, pb.manifolds.plane(), grid=128)["output"].summary.advice
    assert "scale 0.38" in advice and "smoothing" not in advice


def test_a_graph_that_jumps_is_sent_to_smoothing_and_has_its_length_there():
    s = Sketch(1)
    model = s.load(s("Floor", s("Mul", s("Add", "x", 0.25), 2)))
    summary = pb.measure(model, LINE)["output"].summary
    assert summary.area is None and "try smoothing" in summary.advice
    layer = blurred(model, LINE, float(summary.advice.split()[-1]))
    assert layer.summary.area == pytest.approx(2, 1e-6)


@pytest.mark.parametrize("manifold", [torus(), pb.manifolds.plane()], ids=["torus", "plane"])
def test_a_smooth_layer_tends_to_its_exact_geometry_at_second_order(mlp, manifold):
    model = mlp(random_weights([manifold.shape[0], 12]))
    exact = pb.measure(model, manifold, grid=200)["output"]
    cell = next(x.high - x.low for x in manifold.coordinates.values()) / 200
    results = pb.scales(model, manifold, [1.5 * cell, 3 * cell], grid=200, layers="output")
    for field in ("metric", "curvature"):
        fine, coarse = (relative_error(x["output"][field], exact[field]) for x in results.values())
        assert fine < 0.02 and 3.4 < coarse / fine < 4.6
    assert not any(result["output"].status.any() for result in results.values())


def test_a_kink_rounds_off_and_keeps_the_total_curvature(mlp):
    corner = pb.measure(lambda t: np.hstack([t, abs(t - 0.5)]), LINE, smoothing=0.05)
    slope = 2 * ndtr((corner.points[:, 0] - 0.5) / 0.05) - 1
    assert relative_error(corner["output"].trace, 1 + slope**2) < 2e-3
    layer = blurred(mlp(random_weights([4, 64]), "Relu"), torus(), 0.3)
    assert abs(layer.summary.gauss_bonnet_residual) < 1e-3 and layer.summary.marked == 0


def test_under_the_fisher_metric_the_probabilities_are_blurred():
    certain = lambda t: np.hstack([t < 0.5, t >= 0.5])  # noqa: E731
    geometry = pb.measure(certain, LINE, smoothing=0.04, ambient="fisher", fields="norm")
    layer, t = geometry["output"], geometry.points[:, 0]
    assert layer.summary.area == pytest.approx(np.pi, 1e-3)
    np.testing.assert_array_equal(layer.prediction, t > 0.5)
    np.testing.assert_allclose(layer.confidence, ndtr(np.abs(t - 0.5) / 0.04), 1e-3)
    np.testing.assert_allclose(layer.norm, 2)

    # Three classes lie on a sphere of radius 2, in whatever form they come.
    logits = lambda x: np.hstack([x, 0 * x[:, :1]])  # noqa: E731
    shares = lambda x: np.exp(logits(x)) / np.exp(logits(x)).sum(1, keepdims=True)  # noqa: E731
    a, b = (blurred(f, SQUARE, 0.1, ambient="fisher") for f in (logits, shares))
    np.testing.assert_allclose(a.curvature, 0.25, 1e-6)
    assert relative_error(a.metric, b.metric) < 1e-9


def test_a_model_and_the_same_function_agree_on_any_device_and_threads():
    model, options = pb.load_model(EXAMPLE), {"smoothing": (0.3, 0.2), "grid": (41, 64)}
    for ambient in ("euclidean", "fisher"):
        options |= {"ambient": ambient, "layers": ["input", "hidden1[2:9]", "output"]}
        ours = pb.measure(model, torus(), **options)
        function = lambda x: {name: model.run(x, name) for name in ("hidden1", "output")}  # noqa: E731
        assert_same_geometry(pb.measure(function, torus(), **options), ours, 1e-6)
        assert_same_geometry(pb.measure(model, torus(), **options, **ON_DEVICE), ours, 1e-6)
        assert_same_geometry(pb.measure(model, torus(), **options, threads=1), ours, 0)


def test_seams_are_crossed_where_a_layer_closes_and_are_ends_for_a_helix():
    def function(θ):
        return {
            "half": np.sin(θ) >= 0,
            "helix": np.hstack([np.cos(θ), np.sin(θ), θ]),
            "arch": θ * (2 * np.pi - θ),
        }

    geometry = pb.measure(function, ANGLE, smoothing=0.05)
    assert geometry["half"].summary.area == pytest.approx(2, 1e-6)
    np.testing.assert_allclose(geometry["helix"].trace, 2, 2e-3)
    assert geometry["arch"].stretches[0, 0] < 0.1 * geometry["arch"].stretches.max()
    with pytest.raises(pb.InputError, match="not the same at its ends"):
        pb.measure(np.square, ANGLE, smoothing=0.1)


@pytest.mark.parametrize(("k", "grid"), [(1, 256), (2, 64), (3, 24)])
@pytest.mark.parametrize("roughness", [0.5, 1])
def test_the_sampling_error_bounds_the_true_one_and_is_not_far_above_it(k, grid, roughness):
    (function, metric), width = waves(k, roughness, 16), 2.5 * 2 * np.pi / grid
    manifold = pb.Manifold(dict.fromkeys("uvw"[:k], pb.Periodic(0, 2 * np.pi)))
    geometry = pb.measure(function, manifold, smoothing=width, grid=grid, curvature=False)
    layer = geometry["output"]
    ours, exact = np.sqrt(layer.trace), np.sqrt(np.einsum("...ii", metric(geometry.points, width)))
    errors = np.abs(ours - exact) / np.maximum(ours, np.median(ours))
    assert (errors <= layer.metric_error).mean() > 0.95
    assert layer.metric_error.mean() < 12 * errors.mean()


def test_noise_swamps_a_weak_signal_and_the_advice_clears_it():
    rng, grid = np.random.default_rng(0), 128
    noisy = lambda x: x + 0.1 * rng.normal(size=x.shape)  # noqa: E731
    layer = blurred(noisy, circle(), 0.1, grid=grid, curvature=False)
    assert (layer.status == pb.Status.UNRESOLVED).mean() > 0.5 and not layer.summary.resolved
    for _ in range(4):
        grid = int(layer.summary.advice.split()[-1]) if layer.summary.advice else grid
        layer = blurred(noisy, circle(), 0.1, grid=grid, curvature=False)
    assert layer.summary.resolved
    assert np.abs(layer.stretches[layer.status == 0] - 1).max() < 0.25


@pytest.mark.parametrize("number", [126, 129, 257])
def test_detail_that_aliases_with_the_grid_is_caught(number):
    wavy = pb.Manifold(ANGLE.coordinates, ["cos(θ)", "sin(θ)", f"0.3*sin({number}*θ)"])
    layer = blurred(None, wavy, 0.2, grid=128)
    assert (layer.status == pb.Status.UNRESOLVED).all() and not layer.summary.resolved
    layer = blurred(None, wavy, 0.2, grid=1500)
    assert not layer.status.any()
    np.testing.assert_allclose(layer.stretches, np.exp(-0.02), 1e-5)


def test_an_end_is_marked_where_what_lies_beyond_it_matters():
    function, metric = waves(1, 0.3, 64)
    manifold = pb.Manifold({"t": pb.Interval(0, 3)})
    geometry = pb.measure(function, manifold, smoothing=0.1, grid=1500, curvature=False)
    layer, t = geometry["output"], geometry.points[:, 0]
    assert layer.status[0] == layer.status[-1] == pb.Status.EDGE and layer.summary.resolved
    assert not layer.status[np.abs(t - 1.5) < 1.2].any()
    exact = np.sqrt(metric(geometry.points, 0.1)[:, 0])
    assert np.abs(layer.stretches / exact - 1)[layer.status == 0].max() < 0.2
    assert "swamped" in geometry.figure().to_svg()


def test_what_has_no_geometry_is_marked_as_on_the_exact_path():
    def function(x):
        ridge = np.tanh(x.sum(axis=1, keepdims=True) * [1, 2, 3]).astype(np.float32)
        lost, flat = np.where(x > 0.9, np.nan, x), np.sin(3 * x) ** 2 + np.cos(3 * x) ** 2
        return {"constant": 0 * x + 7, "ridge": ridge, "lost": lost, "flat": flat}

    geometry = pb.measure(function, SQUARE, smoothing=0.05, grid=80)
    constant, ridge, lost, flat = geometry.values()
    assert (constant.status == pb.Status.SINGULAR).all() and not constant.metric.any()
    assert (flat.status == pb.Status.SINGULAR).all() and flat.summary.resolved
    assert constant.summary.resolved and ridge.summary.resolved
    assert np.isnan(ridge.curvature).all() and ridge.status[40, 40] == pb.Status.SINGULAR
    assert lost.status[-5, 0] == pb.Status.OVERFLOW and not lost.status[:60, :60].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothing": -0.1}, "not a width"),
        ({"smoothing": (0.1, 0)}, "not a width"),
        ({"smoothing": np.nan}, "not a width"),
        ({"smoothing": ()}, "has 0 entries"),
        ({"smoothing": "wide"}, "a number"),
        ({"smoothing": 10}, "radians"),
        ({"smoothing": 0.1, "grid": 16}, "use grid 252×252"),
        ({"smoothing": 3, "grid": 4}, "6 cells"),
        ({"smoothing": 0.1, "scale": 0.1}, "both a scale and a smoothing"),
        ({"smoothing": 0.1, "points": [[0, 0]]}, "needs a grid"),
        ({"smoothing": 0.1, "checkpoint": "blocks"}, "checkpoint"),
        ({"smoothing": 1e-9}, "wider smoothing"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(pb.PullbackError, match=message):
        pb.measure(None, torus(), **options)
