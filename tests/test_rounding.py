"""Random networks that are hard on rounding, against 120-digit arithmetic.

No unmarked number may be wrong, and `curvature_error` must cover the true error.
"""

import mpmath
import numpy as np
import pytest
from onnx import helper, numpy_helper
from sketch import Sketch

import pullback as pb

TOLERANCE = {"float64": 1e-6, "float32": 1e-2}


def each(function):
    return np.frompyfunc(function, 1, 1)


EXACT = {
    "Abs": np.abs,
    "Add": np.add,
    "Concat": lambda *parts, axis: np.concatenate(parts),
    "Div": np.divide,
    "Exp": each(mpmath.exp),
    "Greater": np.greater,
    "Log": each(mpmath.log),
    "MatMul": lambda x, w: np.array([mpmath.fdot(x, column) for column in w.T]),
    "Max": np.maximum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Relu": each(lambda x: max(x, 0)),
    "Sigmoid": each(mpmath.sigmoid),
    "Sin": each(mpmath.sin),
    "Sqrt": each(mpmath.sqrt),
    "Sub": np.subtract,
    "Tanh": each(mpmath.tanh),
    "Where": np.where,
}


def precise(value):
    """A constant as a sketch stores it."""
    return each(mpmath.mpf)(np.asarray(value, np.float32).astype(float))


def exactly(sketch, output):
    """The function of a sketch, on `mpmath`'s numbers."""
    constants = {w.name: precise(numpy_helper.to_array(w)) for w in sketch.weights}

    def function(x):
        known = constants | {"x": np.array(x)}
        for node in sketch.nodes:
            options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            known[node.output[0]] = EXACT[node.op_type](*map(known.get, node.input), **options)
        return known[output]

    return function


def dense(s, rng, x, shape, gain=1.0):
    weights = rng.normal(size=shape) * gain / np.sqrt(shape[0])
    return s("Add", s("MatMul", x, weights), rng.normal(size=shape[1]) * 0.3)


def deep(s, rng):
    x, weights = dense(s, rng, "x", (2, 8)), s.constant(rng.normal(size=(8, 8)) * 0.8)
    for _ in range(rng.integers(10, 30)):
        x = s("Add", s("Sin", s("MatMul", x, weights)), s("Mul", x, 0.3))
    return x


def saturated(s, rng):
    hidden = s("Tanh", dense(s, rng, "x", (2, 6), rng.uniform(2, 12)))
    return s("Sigmoid", dense(s, rng, hidden, (6, 4), rng.uniform(2, 12)))


def tied(s, rng):
    """Smooth functions written with switches, which are all tied where x = y."""
    w = rng.normal(size=3)
    a, b = s("MatMul", "x", [w, 0 * w]), s("MatMul", "x", [0 * w, w])
    gap = s("Sub", a, b)
    tail = s("Log", s("Add", s("Exp", s("Neg", s("Abs", gap))), 1))
    log_sum = s("Add", s("Max", a, b), tail)
    softplus = s("Add", s("Where", s("Greater", gap, 0), gap, 0), tail)
    line = s("Sub", s("Relu", gap), s("Relu", s("Neg", gap)))
    return s("Tanh", dense(s, rng, s("Concat", log_sum, softplus, line, axis=1), (9, 5)))


def removable(s, rng):
    """sin u / u and (exp u - 1) / u, with u anywhere from tiny to small where x = y."""
    u = s("Add", s("MatMul", "x", [[2.0, 1.0], [-2.0, -1.0]]), 10 ** rng.uniform(-16, -2, 2))
    parts = s("Div", s("Sin", u), u), s("Div", s("Sub", s("Exp", u), 1), u)
    return s("Tanh", dense(s, rng, s("Concat", "x", *parts, axis=1), (6, 5)))


def rectified(s, rng):
    """A chaotic recurrence through ReLU, in which rounding sends units to the wrong side."""
    x, weights = dense(s, rng, "x", (2, 8)), s.constant(rng.normal(size=(8, 8)))
    for _ in range(rng.integers(8, 24)):
        x = s("Add", s("Sin", s("Relu", s("MatMul", x, weights))), s("Mul", x, 0.5))
    return x


def guarded(s, rng):
    """A normalisation whose variance is a difference of large numbers, and is kept above zero."""
    x = s("Add", s("Tanh", dense(s, rng, "x", (2, 8))), 10 ** rng.uniform(0, 2.5))
    mean, mean_square = (s("MatMul", y, np.full((8, 1), 1 / 8)) for y in (x, s("Mul", x, x)))
    variance = s("Max", s("Sub", mean_square, s("Mul", mean, mean)), 0)
    return s("Div", s("Sub", x, mean), s("Sqrt", s("Add", variance, 1e-6)))


@mpmath.workdps(120)
def true_geometry(function, point):
    """tr g, √det g and K, from central differences and the Gauss equation."""
    h, (x, y) = mpmath.mpf(10) ** -35, map(mpmath.mpf, point)
    steps = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)]
    z, east, west, north, south, up, down = (function([x + i * h, y + j * h]) for i, j in steps)
    jacobian = mpmath.matrix(np.array([east - west, north - south]).T.tolist()) / (2 * h)
    xx, yy = (east + west - 2 * z) / h**2, (north + south - 2 * z) / h**2
    xy = ((up + down - 2 * z) / h**2 - xx - yy) / 2
    g = jacobian.T * jacobian
    xx, xy, yy = (
        v - jacobian * mpmath.lu_solve(g, jacobian.T * v)
        for v in (mpmath.matrix(v.tolist()) for v in (xx, xy, yy))
    )
    curvature = (xx.T * yy - xy.T * xy)[0] / mpmath.det(g)
    return [float(v) for v in (g[0, 0] + g[1, 1], mpmath.sqrt(mpmath.det(g)), curvature)]


def own_curvature(volume, curvature):
    """The largest of |K| at a point, its median over the area, and 1 / area."""
    order = np.argsort(abs(curvature))
    middle = order[np.searchsorted(volume[order].cumsum(), volume.sum() / 2)]
    return np.maximum(abs(curvature), max(abs(curvature[middle]), 1 / (4 * volume.mean())))


def outcomes(kind, seed, grid=6):
    """For each type: whether each point is unmarked, right, and within its stated error."""
    sketch = Sketch(2)
    output = kind(sketch, np.random.default_rng(seed))
    model, function = sketch.load(output), exactly(sketch, output)
    options = dict(grid=grid, layers="output", scale=0)
    results = {d: pb.measure(model, pb.manifolds.plane(), dtype=d, **options) for d in TOLERANCE}
    points = results["float64"].points.reshape(-1, 2)
    trace, volume, curvature = np.array([true_geometry(function, point) for point in points]).T
    for dtype, result in results.items():
        layer, tolerance = result["output"], TOLERANCE[dtype]
        error = abs(layer.curvature.ravel() - curvature)
        is_right = (
            (error <= tolerance * own_curvature(volume, curvature))
            & (abs(layer.trace.ravel() - trace) <= tolerance * np.maximum(trace, np.median(trace)))
            & (abs(layer.volume_element.ravel() / volume - 1) <= 2 * tolerance)
        )
        yield dtype, (layer.status.ravel() == 0, is_right, error <= layer.curvature_error.ravel())


@pytest.mark.parametrize("kind", [deep, rectified, saturated, tied, removable, guarded])
def test_no_unmarked_number_is_wrong(kind):
    runs = [dict(outcomes(kind, seed)) for seed in range(6)]
    # These networks are made to defeat float32, so there most points may be marked.
    for dtype, least_unmarked in [("float64", 0.8), ("float32", 0.1)]:
        unmarked, is_right, is_covered = np.hstack([run[dtype] for run in runs])
        assert is_right[unmarked].all(), dtype
        assert is_covered[unmarked].mean() >= 0.99, dtype
        assert unmarked.mean() > least_unmarked, dtype
