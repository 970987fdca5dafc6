import os
import subprocess
import sys
from pathlib import Path

import browsing
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import pullback as pb

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "xor.onnx"
COMMAND = [sys.executable, "-m", "pullback"]
DEVICE = os.environ.get("PULLBACK_TEST_DEVICE", "cpu")
ON_DEVICE = {"device": DEVICE, "backend": "torch"}


def command(*arguments):
    """Run the command, and return what happened."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def random_weights(widths, seed=0, std=None):
    """A (weights, bias) pair for each layer."""
    rng = np.random.default_rng(seed)
    shapes = zip(widths, widths[1:])
    return [(rng.normal(0, std or m**-0.5, (m, n)), rng.normal(0, 0.5, n)) for m, n in shapes]


def write_mlp(path, weights, activation="Tanh"):
    """Write a float64 network whose layers are h0, h1, …, and return the path."""
    nodes, constants, x = [], [], "x"
    for n, (w, b) in enumerate(weights):
        constants += [numpy_helper.from_array(w, f"w{n}"), numpy_helper.from_array(b, f"b{n}")]
        nodes.append(helper.make_node("Gemm", [x, f"w{n}", f"b{n}"], [f"u{n}"]))
        nodes.append(helper.make_node(activation, [f"u{n}"], [x := f"h{n}"]))
    ends = [("x", len(weights[0][0])), (x, len(weights[-1][1]))]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["batch", n])]
        for name, n in ends
    ]
    graph = helper.make_graph(nodes, "mlp", *ends, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)
    return path


@pytest.fixture
def mlp(tmp_path):
    """Makes the file of a network from its weights."""
    names = (tmp_path / f"mlp{n}.onnx" for n in range(10_000))
    return lambda weights, activation="Tanh": write_mlp(next(names), weights, activation)


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a file. Without WebGL there is no 3-D view, which makes a page much quicker."""
    with browsing.watched_page(browser) as page:

        def visit(path, wait=True, webgl=True):
            if not webgl:
                page.add_init_script(browsing.NO_WEBGL)
            page.goto(path.as_uri())
            return browsing.settled(page) if wait else page

        yield visit


@pytest.fixture
def explore(visit, tmp_path):
    """Opens the report of some results."""

    def explore(results, webgl=True, **options):
        pb.report(results, tmp_path / "report.html", **options)
        return visit(tmp_path / "report.html", webgl=webgl)

    return explore


def relative_error(ours, exact):
    """The largest error, relative to the largest value."""
    assert np.shape(ours) == np.shape(exact)
    return np.abs(np.asarray(ours) - exact).max() / np.abs(exact).max()


def assert_same_geometry(ours, theirs, tolerance=1e-9):
    """Every field and mark, relative to the field's largest value or to that of a unit sphere."""
    for name in theirs:
        a, b = ours[name], theirs[name]
        np.testing.assert_array_equal(a.status, b.status)
        assert (a.kinked, a.scale, a.fields) == (b.kinked, b.scale, b.fields)
        for field in set(b.fields) - {"curvature_error"}:
            size = np.nanmax(np.abs(b[field]), initial=float("metric" not in field))
            np.testing.assert_allclose(a[field], b[field], 0, tolerance * size, err_msg=field)


def pytest_addoption(parser):
    parser.addoption("--shadow", action="store_true", help="repeat each call on the device")


@pytest.fixture(autouse=True)
def shadow(request, monkeypatch):
    """With --shadow, every model that any test runs is also held to the runner in float64."""
    if not request.config.getoption("shadow"):
        return
    model_for, run, seen = pb.Manifold._model, pb.Model.run, []
    monkeypatch.setattr(pb.Manifold, "_model", lambda *x: note(model_for(*x), x[0], x[2]))

    def note(model, manifold, layers):
        seen.append((model, manifold, layers))
        return model

    def noted_run(model, batch, layer="output", **options):
        values, x = run(model, batch, layer, **options), np.asarray(batch, float)[0]
        if np.isfinite(x).all() and x.ndim:
            ends = x + 1e-3 * np.random.default_rng(0).normal(size=(2, *x.shape))
            note(model, pb.manifolds.span(x, *ends), [layer])
        return values

    monkeypatch.setattr(pb.Model, "run", noted_run)
    request.addfinalizer(lambda: [assert_same_jets(*call) for call in seen[:]])


def assert_same_jets(model, manifold, layers):
    ends = np.array([(axis.low, axis.high) for axis in manifold.coordinates.values()]).T
    points = np.random.default_rng(0).uniform(*ends, (3, manifold.dimension))
    for layer in (layers or (model.default_layers if model else ["input"]))[-2:]:
        try:
            theirs = pb.jet(model, manifold, points, layer, "float64")
        except pb.PullbackError:
            continue
        ours = pb.jet(model, manifold, points, layer, "float64", **ON_DEVICE)
        for field in ("value", "jacobian", "hessian"):
            a, b = getattr(ours, field), getattr(theirs, field)
            a, b = a[np.isfinite(b)], b[np.isfinite(b)]
            np.testing.assert_allclose(a, b, 0, 1e-9 * np.abs(b).max(initial=1e-3), err_msg=layer)
