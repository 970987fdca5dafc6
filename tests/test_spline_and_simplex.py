"""Manifolds from examples, against SciPy's splines and closed forms."""

import math
import pickle

import numpy as np
import onnx
import pytest
from conftest import ROOT, random_weights, relative_error
from scipy.interpolate import CubicSpline

import pullback as pb
from pullback.manifolds import simplex, span, spline

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
OUTSIDE = pb.Status.OUTSIDE


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def oracle(inputs, axis, range_):
    if isinstance(range_, pb.Interval):
        return CubicSpline(np.linspace(range_.low, range_.high, inputs.shape[axis]), inputs, axis)
    closed = np.concatenate([inputs, inputs.take([0], axis)], axis)
    knots = np.linspace(range_.low, range_.high, closed.shape[axis])
    return CubicSpline(knots, closed, axis, bc_type="periodic")


@pytest.mark.parametrize(
    ("range_", "count"),
    [(pb.Interval(-1, 2), n) for n in (2, 3, 4, 5, 40)]
    + [(pb.Periodic(-1, 2), n) for n in (3, 4, 7, 40)],
)
def test_a_spline_is_scipys(range_, count):
    inputs, points = normal(count, 5), np.linspace(-1, 2, 241)
    if isinstance(range_, pb.Periodic):
        points = np.concatenate([points, points + 30, points - 3])
    jet, exact = pb.jet(None, spline(inputs, {"t": range_}), points), oracle(inputs, 0, range_)
    assert relative_error(jet.value, exact(points)) < 1e-12
    assert relative_error(jet.jacobian[..., 0], exact(points, 1)) < 1e-11
    np.testing.assert_allclose(jet.hessian[..., 0, 0], exact(points, 2), atol=1e-10 * count**2)


def test_a_grid_of_inputs_gives_the_product_spline():
    inputs, ranges = normal(6, 4, 2, 3), {"u": pb.Periodic(0, 1), "v": pb.Interval(1, 3)}
    exact = oracle(oracle(inputs, 0, ranges["u"])(0.93), 0, ranges["v"])(1.4)
    assert relative_error(spline(inputs, ranges).embed([0.93, 1.4])[0], exact) < 1e-13


def test_a_spline_through_a_torus_is_smooth_and_closed():
    u, v = np.meshgrid(*[np.arange(24) * math.tau / 24] * 2, indexing="ij")
    ring = np.stack([(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)], -1)
    geometry = pb.measure(None, spline(ring, dict.fromkeys("uv", pb.Periodic(0, math.tau))))
    layer, v = geometry["input"], geometry.points[..., 1]
    assert not layer.kinked
    assert not layer.status.any()
    np.testing.assert_allclose(layer.curvature, np.cos(v) / (3 + np.cos(v)), atol=0.01)


@pytest.mark.parametrize("grid", [(1,), (8, 8), (7, 12), (6, 6, 6), (4, 7, 5), (3, 3, 3, 3)])
def test_a_simplex_has_its_exact_volume_on_any_grid(grid):
    corners = normal(len(grid) + 1, 6)
    geometry, edges = pb.measure(None, simplex(*corners), grid=grid), corners[1:] - corners[0]
    layer, outside = geometry["input"], geometry.points.sum(-1) > 1 + 1e-9
    volume = np.linalg.det(edges @ edges.T) ** 0.5 / math.factorial(len(grid))
    assert layer.summary.area == pytest.approx(volume, rel=1e-11)
    assert np.array_equal(layer.status, np.where(outside, OUTSIDE, 0))
    assert np.array_equal(np.isnan(layer.trace), outside)
    assert layer.summary.marked == 0


def test_a_simplex_is_its_span_inside_and_its_area_has_no_preferred_corner(mlp):
    model, corners = mlp(random_weights([4, 12, 5])), normal(3, 4)
    part, whole = (pb.measure(model, kind(*corners), grid=64)["output"] for kind in (simplex, span))
    inside = part.status != OUTSIDE
    assert np.array_equal(part.curvature[inside], whole.curvature[inside])
    assert part.summary.resolved
    turned = pb.measure(model, simplex(*corners[[1, 2, 0]]), grid=64)["output"].summary
    assert turned.area == pytest.approx(part.summary.area, rel=1e-3)
    assert turned.total_curvature == pytest.approx(part.summary.total_curvature, rel=1e-2)


def test_windows_keep_their_error_bound_at_the_edge_of_a_simplex(mlp):
    # A kink too slight to matter has the curvature found from the metric on the grid.
    path = mlp(random_weights([4, 8], seed=1, std=1))
    model = onnx.load(path)
    model.graph.node.append(onnx.helper.make_node("LeakyRelu", ["h0"], ["y"], alpha=1 - 1e-6))
    model.graph.output[0].name = "y"
    onnx.save(model, path)
    manifold, options = simplex(*normal(3, 4)), {"grid": 256, "layers": ["h0", "y"]}
    geometry = pb.measure(path, manifold, scale=0.03, **options)
    smooth, kinked = geometry["h0"], geometry["y"]
    at_edge = (geometry.points.sum(-1) > 0.96) & (kinked.status == 0)
    assert kinked.kinked
    assert kinked.summary.marked < 0.05
    error = np.abs(kinked.curvature - smooth.curvature)
    assert np.mean(error[at_edge] < kinked.curvature_error[at_edge]) > 0.99

    exact = pb.measure(path, manifold, scale=0, **options)["h0"].curvature
    averaged = pb.measure(path, manifold, scale=0.005, **options)["h0"].curvature
    assert np.array_equal(np.isnan(exact), np.isnan(averaged))
    assert np.nanmax(np.abs(averaged - exact)) < 0.05 * np.nanmax(np.abs(exact))


@pytest.mark.parametrize(
    "manifold",
    [
        simplex(*normal(3, 4), labels=DAYS[:3]),
        spline(normal(7, 4), {"day": pb.Periodic(0, 7)}, labels=DAYS),
        spline(normal(3, 4, 4), dict.fromkeys("uv", pb.Interval(0, 1)), labels={"u": DAYS[:3]}),
    ],
    ids=["simplex", "spline", "grid"],
)
def test_labels_are_in_every_picture_and_survive_a_file(manifold, mlp, tmp_path):
    model = mlp(random_weights([4, 6]))
    pb.measure(model, pickle.loads(pickle.dumps(manifold)), grid=16).save(tmp_path / "result.npz")
    geometry = pb.load(tmp_path / "result.npz")
    for picture in (geometry.figure().to_svg(), geometry.report(model=model).to_html()):
        assert all(day in picture for day in DAYS[:3])


def test_they_are_read_from_toml(tmp_path):
    np.save(tmp_path / "days.npy", normal(7, 3))
    path = tmp_path / "manifold.toml"
    path.write_text(
        f'[coordinates]\nday = {{ periodic = [0, 7] }}\n[embedding]\nspline = "days.npy"\n'
        f"labels = {DAYS}"
    )
    assert relative_error(pb.manifolds.load(path).embed(range(7)), normal(7, 3)) < 1e-13
    path.write_text('[embedding]\nsimplex = [[0, 0], [2, 0], [0, 3]]\nlabels = ["a", "b", "c"]')
    assert pb.measure(None, pb.manifolds.load(path))["input"].summary.area == pytest.approx(3)


def test_a_file_of_format_2_opens_whole():
    stored = pb.load(ROOT / "tests" / "data" / "format-2.npz")
    assert stored.manifest["format_version"] == 2
    assert stored["input"].summary.area == pytest.approx(3)
    assert stored["input"].norm[0, 0] == pytest.approx(13**0.5 / 8)
    assert {"prediction", "confidence"} < set(stored["output"].fields)
    assert "Wed" in stored.figure().to_svg()


TRIANGLE = simplex(*np.eye(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spline(normal(2, 3), {"t": pb.Periodic(0, 1)}), "has 2 inputs along"),
        (lambda: spline(normal(5), {"t": pb.Interval(0, 1)}), "one leading axis"),
        (lambda: spline(normal(5, 2), {}), "0 coordinates"),
        (lambda: spline([[1, 2], [3]], {"t": pb.Interval(0, 1)}), "an array of numbers"),
        (lambda: spline(normal(5, 2), {"t": pb.Interval(0, 1)}, labels=DAYS), "have 7 labels"),
        (lambda: simplex(*np.eye(3), labels="ab"), "3 inputs have 1 labels"),
        (lambda: pb.measure(None, TRIANGLE, points=[[0.7, 0.7]]), "none of the points"),
        (lambda: pb.Representation(None, TRIANGLE), "not kept inside"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(pb.InputError, match=message):
        call()
