"""The geometry against JAX, against 60-digit arithmetic, and against exact angle defects."""

import itertools

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from conftest import random_weights, relative_error

import pullback as pb

jax.config.update("jax_enable_x64", True)


def intrinsic_geometry(embedding, point):
    """The textbook route, through the Christoffel symbols, which the engine does not take."""

    def metric(p):
        jacobian = jax.jacfwd(embedding)(p)
        return jacobian.T @ jacobian

    def christoffel(p):
        dg = jax.jacfwd(metric)(p)
        lowered = (dg + dg.transpose(0, 2, 1) - dg.transpose(2, 0, 1)) / 2
        return jnp.einsum("lm,mij->lij", jnp.linalg.inv(metric(p)), lowered)

    g, gamma, slope = metric(point), christoffel(point), jax.jacfwd(christoffel)(point)
    half = jnp.einsum("iljk->ijkl", slope) + jnp.einsum("ikm,mlj->ijkl", gamma, gamma)
    riemann = half - half.transpose(0, 1, 3, 2)
    ricci = jnp.einsum("ijil->jl", riemann)
    return {
        "metric": g,
        "stretches": jnp.linalg.svd(jax.jacfwd(embedding)(point), compute_uv=False),
        "christoffel": gamma,
        "riemann": jnp.einsum("im,mjkl->ijkl", g, riemann),
        "ricci": ricci,
        "scalar_curvature": jnp.sum(jnp.linalg.inv(g) * ricci),
    }


@pytest.mark.parametrize(
    ("k", "name", "activation"),
    [(2, "Tanh", jnp.tanh), (3, "Softplus", jax.nn.softplus), (5, "Sigmoid", jax.nn.sigmoid)],
)
def test_every_field_agrees_with_jax(mlp, k, name, activation):
    weights = random_weights([2 * k, 37, 29], seed=k)

    def embedding(p):
        x = jnp.stack([jnp.cos(p), jnp.sin(p)], -1).ravel()
        for w, b in weights:
            x = activation(x @ w + b)
        return x

    angles = {f"a{i}": pb.Periodic(0, 2 * np.pi) for i in range(k)}
    torus = pb.Manifold(angles, [f"{f}({a})" for a in angles for f in ("cos", "sin")])
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (50, k))
    fields = ["christoffel", "ricci", "riemann"]
    ours = pb.measure(mlp(weights, name), torus, points=points, fields=fields)["output"]
    exact = jax.jit(jax.vmap(lambda p: intrinsic_geometry(embedding, p)))(points)
    for field, values in exact.items():
        assert relative_error(ours[field], values) < 1e-11, field
    np.testing.assert_allclose(ours.curvature, exact["scalar_curvature"] / (k * (k - 1)), 1e-9)


@mpmath.workdps(60)
def precise_curvature(weights, mixing, point):
    """K of tanh(xW + b) over the torus with the angles `mixing @ point`, and J's condition."""
    w, b, mixing = (mpmath.matrix(array.tolist()) for array in (*weights, mixing))
    angles = mixing * mpmath.matrix(point.tolist())

    def drive(*along):
        turn = len(along) * mpmath.pi / 2
        rates = [mpmath.fprod(mixing[n, i] for i in along) for n in (0, 1)]
        x = [r * f(a + turn) for a, r in zip(angles, rates) for f in (mpmath.cos, mpmath.sin)]
        return w.T * mpmath.matrix(x)

    u = drive() + b
    slopes = [mpmath.sech(x) ** 2 for x in u]
    bends = [-2 * mpmath.tanh(x) * slope for x, slope in zip(u, slopes)]
    jacobian = mpmath.matrix([[s * d for s, d in zip(slopes, drive(i))] for i in (0, 1)]).T
    g = jacobian.T * jacobian

    def normal(i, j):
        terms = zip(slopes, bends, drive(i), drive(j), drive(i, j))
        h = mpmath.matrix([s * dij + c * di * dj for s, c, di, dj, dij in terms])
        return h - jacobian * (g**-1 * (jacobian.T * h))

    riemann = (normal(0, 0).T * normal(1, 1) - normal(0, 1).T * normal(0, 1))[0]
    low, high = mpmath.eigsy(g, eigvals_only=True)
    return float(riemann / mpmath.det(g)), float(mpmath.sqrt(high / low))


def against_sixty_digits(mlp, weights, mixing, points):
    """Our layer, the exact K and the condition number at each point."""
    angles = [f"({float(a)!r}*u + {float(b)!r}*v)" for a, b in mixing]
    formulas = [f"{f}{angle}" for angle in angles for f in ("cos", "sin")]
    manifold = pb.Manifold(dict.fromkeys("uv", pb.Interval(0, 7)), formulas)
    exact = np.array([precise_curvature(weights, mixing, point) for point in points])
    return pb.measure(mlp([weights]), manifold, points=points)["output"], *exact.T


def assert_six_digits_or_marked(cases, floor=0):
    parts = [(x.curvature, x.curvature_error, x.status, *exact) for x, *exact in cases]
    ours, estimate, status, exact, condition = map(np.concatenate, zip(*parts))
    within, trusted = condition <= 1e4, status == pb.Status.OK
    assert (within & (condition > 1e3)).sum() > 30
    assert (np.abs(ours - exact) / np.maximum(np.abs(exact), floor))[within & trusted].max() < 1e-6
    assert (~trusted[within]).mean() < 0.1
    # However bad the condition, an unmarked point is as good as it claims.
    assert (np.abs(ours - exact) <= estimate)[trusted].mean() >= 0.99
    assert (np.abs(ours - exact) / estimate)[trusted].max() < 3


def test_saturated_layers_keep_six_digits(mlp):
    points = np.random.default_rng(1).uniform(0, 2 * np.pi, (100, 2))
    layers = [random_weights([4, 4], seed, std)[0] for seed in range(3) for std in (3, 6)]
    assert_six_digits_or_marked([against_sixty_digits(mlp, w, np.eye(2), points) for w in layers])


def test_oblique_squeezes_keep_six_digits(mlp):
    points, cases = np.random.default_rng(2).uniform(0, 2 * np.pi, (60, 2)), []
    for seed, squeeze in enumerate([1e-2, 1e-3, 4e-4, 2e-4, 1e-4]):
        turn = [
            np.linalg.qr(np.random.default_rng([seed, n]).normal(size=(2, 2)))[0] for n in (0, 1)
        ]
        mixing = turn[0] @ np.diag([1, squeeze]) @ turn[1]
        cases.append(against_sixty_digits(mlp, random_weights([4, 12], seed, 1)[0], mixing, points))
    # The terms that cancel are up to 1e8 here, so where K crosses zero it has no digits of its own.
    assert_six_digits_or_marked(cases, floor=np.median([np.abs(exact) for _, exact, _ in cases]))


def angle_defects(w, b):
    """A ReLU layer over the plane is a polyhedron. Its vertices, and the curvature in each."""
    for i, j in itertools.combinations(range(len(b)), 2):
        inverse = np.linalg.inv(w[:, [i, j]].T)
        vertex, total = -inverse @ b[[i, j]], 0
        for signs in itertools.product([-1, 1], repeat=2):
            active = vertex @ w + b > 0
            active[[i, j]] = np.array(signs) > 0
            one, other = (inverse * signs).T @ w[:, active]
            total += np.arccos(one @ other / np.linalg.norm(one) / np.linalg.norm(other))
        yield vertex, 2 * np.pi - total


@pytest.mark.parametrize("seed", range(3))
def test_a_relu_polyhedron_has_its_curvature_in_its_vertices(mlp, seed):
    rng, scale = np.random.default_rng(seed), 0.12
    # Two units that never switch off keep the layer a surface everywhere.
    w, b = (
        np.hstack([rng.normal(size=(2, 10)), [[1, 0.1], [0, 1]]]),
        np.r_[rng.normal(0, 0.4, 10), 9, 9],
    )
    model = mlp([(w, b)], "Relu")
    geometry = pb.measure(model, pb.manifolds.plane(), grid=1024, scale=scale, layers="output")
    layer, axis = geometry["output"], geometry.points[:, 0, 0]

    def window(centres):
        fade = 1 / (1 + np.exp(5 * (1 - 3 * (1 - abs(centres)) / scale)))
        return np.exp(-0.5 * (np.subtract.outer(axis, centres) / scale) ** 2) * fade

    vertices, defects = map(np.array, zip(*(v for v in angle_defects(w, b) if abs(v[0]).max() < 1)))
    mass = (window(vertices[:, 0]) * defects) @ window(vertices[:, 1]).T
    exact = mass / (window(axis) @ layer.volume_element @ window(axis).T * (2 / 1024) ** 2)
    errors, unmarked = abs(layer.curvature - exact), layer.status == pb.Status.OK
    inner = np.pad(unmarked[160:-160, 160:-160], 160)
    error = np.linalg.norm(errors[inner]) / np.linalg.norm(exact[inner])
    assert error < 0.1 and unmarked.mean() > 0.85
    assert (errors <= layer.curvature_error + 1e-9)[unmarked].mean() >= 0.99
    # A polyhedron is nearly flat, and on a coarse grid the sampling error is reported.
    assert "scale" in pb.measure(model, pb.manifolds.plane(), grid=64)["output"].summary.advice


def test_the_fields_that_figures_draw_are_arrays_too():
    sheet = pb.Manifold(dict.fromkeys("uv", pb.Interval(0, 1)), ["3*u", "4*v", "12"])
    layer = pb.measure(None, sheet, points=[[1, 1]], fields="norm")["input"]
    found = [layer.stretch, layer.anisotropy, layer.stretch_per_norm]
    np.testing.assert_allclose(found, [[5], [4 / 3], [5 / 13]], 1e-14)


def test_a_volume_that_float64_cannot_hold_is_refused_but_still_compared(tmp_path):
    k, random = 64, np.random.default_rng(0)
    corners = np.vstack([np.zeros(k + 1), random.normal(size=(k, k + 1))])
    results = [
        pb.measure(None, pb.manifolds.span(*size * corners), points=[[0.5] * k], curvature=False)
        for size in (1, 1e-7, 1e7)
    ]
    volume = np.sqrt(np.linalg.det(corners[1:] @ corners[1:].T))
    np.testing.assert_allclose(results[0]["input"].volume_element, volume, 1e-9)
    for result in results[1:]:
        result.save(tmp_path / "result.npz")
        with pytest.raises(ValueError, match="(?s)too small or too large.*logarithms"):
            pb.load(tmp_path / "result.npz")["input"]["volume_element"]
        comparison = pb.compare(results[0], result)
        np.testing.assert_allclose(comparison.similarity, 1, 1e-8)
        np.testing.assert_allclose(comparison.distance, 0, atol=1e-7)


def test_relative_stretch_does_not_see_the_coordinates(mlp):
    triple = mlp([(3 * np.eye(3), np.full(3, 50.0))], "Relu")
    skewed = pb.Manifold(dict.fromkeys("uv", pb.Interval(0, 1)), ["9*u + v", "exp(v)", "u*v"])
    geometry = pb.measure(triple, skewed, grid=5, curvature=False)
    np.testing.assert_allclose(geometry["output"].relative_stretch, 3, 1e-13)
    assert "constant at 3" in geometry.figure(fields="relative_stretch").to_svg()


def test_the_fisher_metric_of_logits():
    line = pb.Manifold({"t": pb.Interval(-30, 30)}, ["t", "0"])
    geometry = pb.measure(None, line, grid=61, ambient="fisher")
    exact = 1 / (2 * np.cosh(geometry.points[:, 0] / 2)) ** 2
    np.testing.assert_allclose(geometry["output"].trace, exact, 1e-13)
    plane = pb.Manifold(dict.fromkeys("uv", pb.Interval(-3, 3)), ["u", "v", "0"])
    np.testing.assert_allclose(
        pb.measure(None, plane, grid=9, ambient="fisher")["output"].curvature, 0.25, 1e-12
    )
    labels = pb.measure(None, plane, grid=9, ambient="fisher-sigmoid")
    np.testing.assert_allclose(
        labels["output"].trace, (0.25 / np.cosh(labels.points / 2) ** 2).sum(-1), 1e-13
    )


@pytest.mark.parametrize(("activation", "classes"), [("Softmax", 5), ("Sigmoid", 1)])
def test_probabilities_have_the_fisher_metric_of_their_logits(mlp, activation, classes):
    model, torus = mlp(random_weights([4, classes], std=3), activation), pb.manifolds.torus()
    geometry = pb.measure(model, torus, grid=6, ambient="fisher")
    jet = pb.jet(model, torus, geometry.points.reshape(-1, 2))
    variance = jet.value * (1 - jet.value if classes == 1 else 1)
    exact = np.einsum("pni,pn,pnj->pij", jet.jacobian, 1 / variance, jet.jacobian)
    assert relative_error(geometry["output"].metric.reshape(-1, 2, 2), exact) < 1e-12
    logits = pb.measure(model, torus, grid=6, layers="u0", ambient="fisher")
    assert relative_error(logits["u0"].metric.reshape(-1, 2, 2), exact) < 1e-12
    assert [layer.ambient for layer in geometry.values()][-2:] == ["euclidean", "fisher"]
