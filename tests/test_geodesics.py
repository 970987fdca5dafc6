"""Paths, distances and comparisons, from Python and from the command."""

import numpy as np
import pytest
from conftest import EXAMPLE, command, random_weights
from numpy.testing import assert_allclose

import pullback as pb


def sheet(*formulas):
    return pb.Manifold({"u": pb.Interval(-1, 1), "v": pb.Interval(-1, 1)}, list(formulas))


def test_single_points_and_batches():
    plane = pb.Representation(None, pb.manifolds.plane())
    p, targets = [0.1, -0.2], np.random.default_rng(0).uniform(-1, 1, (20, 2))
    assert_allclose(plane.log(p, targets), targets - p, atol=1e-9)
    assert_allclose(plane.distance(targets, p), np.linalg.norm(targets - p, axis=1))
    assert_allclose(plane.exp(p, [0.3, 0.4]), [0.4, 0.2])
    assert isinstance(plane.distance(p, p), float)
    assert [path.converged for path in plane.geodesic(p, targets[:2])] == [True, True]
    exact = np.linalg.norm(targets[:, None] - targets, axis=2)
    assert_allclose(plane.distance_matrix(targets), exact, rtol=2e-3)
    points = pb.measure(None, pb.manifolds.plane(), grid=6).points
    assert_allclose(plane.distance_field(p, 6), np.linalg.norm(points - p, axis=2), rtol=2e-3)


def test_a_local_minimum_says_so(tmp_path):
    assert not pb.Representation(None, pb.manifolds.plane()).geodesic([0, 0], [1, 1]).local
    box = tmp_path / "box.toml"
    box.write_text("".join(f"coordinates.{name}.interval = [0, 1]\n" for name in "abcd"))
    assert pb.Representation(None, pb.manifolds.load(box)).geodesic([0] * 4, [1] * 4).local
    ends = ["--from", "0,0,0,0", "--to", "1,1,1,1"]
    assert "local minimum" in command("geodesic", "--manifold", box, *ends, "-o", tmp_path).stdout
    assert np.load(tmp_path / "geodesic.npz")["local"]


def test_a_curve_takes_plain_numbers():
    circle = pb.Representation(None, pb.manifolds.circle())
    assert circle.distance(0.2, 6) == pytest.approx(2 * np.pi - 5.8)
    assert_allclose(circle.distance(0, [1, 2]), [1, 2], rtol=1e-6)
    assert_allclose(circle.transport(0, 2, 1), [2])


def test_transport_takes_a_geodesic_a_point_or_points():
    sphere = pb.Representation(None, pb.manifolds.sphere())
    p, q = [0.5, 1], [1.2, 1]
    for along in (sphere.geodesic(p, q), q, [[0.8, 1], q]):
        carried = sphere.transport(p, [0, 1], along)
        assert_allclose(carried, [0, np.sin(0.5) / np.sin(1.2)], atol=1e-6)
    with pytest.raises(pb.InputError, match="the geodesic starts at"):
        sphere.transport(q, [0, 1], sphere.geodesic(p, q))


def test_fisher_distance_is_an_angle_between_roots():
    simplex = pb.Representation(None, sheet("u", "v", "0"), ambient="fisher")
    ends = np.array([[-0.5, 0.3, 0], [0.6, -0.4, 0]])
    roots = np.sqrt(np.exp(ends) / np.exp(ends).sum(axis=1, keepdims=True))
    assert simplex.distance(*ends[:, :2]) == pytest.approx(2 * np.arccos(roots[0] @ roots[1]))


def test_inputs_and_frames(tmp_path):
    corners = np.random.default_rng(0).uniform(size=(3, 3, 8, 8))
    path = pb.Representation(None, pb.manifolds.span(*corners)).geodesic([1, 0], [0, 1])
    assert_allclose(path.inputs(3), [corners[1], corners[1:].mean(0), corners[2]], atol=1e-6)
    path.save_frames(tmp_path / "frames.png", 3)
    header = (tmp_path / "frames.png").read_bytes()[16:24]
    assert np.frombuffer(header, ">u4").tolist() == [3 * 96 + 2 * 4, 96]
    with pytest.raises(pb.InputError, match="not a batch of images"):
        pb.Representation(None, sheet("u", "v")).geodesic([0, 0], [1, 1]).save_frames("x.png")


@pytest.mark.parametrize("k", [1, 2, 3])
def test_figures_say_how_much_they_show(k):
    names = "uvw"[:k]
    manifold = pb.Manifold({name: pb.Interval(0, 1) for name in names}, [*names, "u^2"])
    path = pb.Representation(None, manifold).geodesic([0.1] * k, [0.8] * k)
    assert "100% of the variance" in path.figure().to_svg()
    with pytest.raises(pb.InputError, match="takes two layers"):
        path.figure("relative_stretch")


def test_compare():
    a, b = (pb.measure(None, sheet("u", v), grid=4) for v in ("2 * v", "v"))
    comparison = pb.compare(a, b)
    assert_allclose(comparison.similarity, [[0.5]])
    assert_allclose(comparison.maps("input", "input").distance, np.sqrt(2) * np.log(2))
    assert "0.50" in comparison.figure().to_svg()
    with pytest.raises(pb.InputError, match="different points"):
        pb.compare(a, pb.measure(None, sheet("u", "v"), grid=5))


def test_the_geodesic_command(tmp_path):
    torus = ["geodesic", "--manifold", "torus", "--out", tmp_path]
    assert "length 0.4831853" in command(*torus, "--from", "0.2,1", "--to", "6,1").stdout
    assert_allclose(np.load(tmp_path / "geodesic.npz")["points"][-1], [6 - 2 * np.pi, 1])
    np.save(tmp_path / "points.npy", [[0, 0], [0.3, 0.4]])
    command(*torus, "--points", tmp_path / "points.npy")
    assert_allclose(np.load(tmp_path / "distances.npz")["distances"][0], [0, 0.5], rtol=2e-3)
    refused = command(*torus, "--from", "0", "--to", "1,1")
    assert refused.returncode and "2 coordinates" in refused.stderr


def test_the_compare_command(tmp_path):
    result = tmp_path / "xor.npz"
    pb.measure(EXAMPLE, pb.manifolds.torus(), grid=8, layers=["input", "hidden0"]).save(result)
    command("compare", result, "--maps", "input,hidden0", "--out", tmp_path)
    similarity = np.load(tmp_path / "comparison.npz")["similarity"]
    stretches = pb.load(result)["hidden0"].stretches
    ratio = stretches[..., 1] / stretches[..., 0]
    assert_allclose(similarity, [[1, ratio.mean()], [ratio.mean(), 1]], rtol=1e-6)
    assert_allclose(np.load(tmp_path / "maps.npz")["similarity"], ratio, rtol=1e-6)


def test_a_decoder_of_many_coordinates(mlp, tmp_path):
    decoder = mlp(random_weights([80, 120, 100]))
    latent = tmp_path / "latent.toml"
    latent.write_text('[coordinates]\n"z0..z79" = { interval = [-4, 4] }')
    layer = pb.Representation(decoder, pb.manifolds.load(latent), "h0")
    ends = np.random.default_rng(0).normal(size=(2, 80))
    path = layer.geodesic(*ends)
    assert path.converged and path.local and path.length < 0.99 * layer.length(ends)
    assert layer.length(path.points) == pytest.approx(path.length, 1e-4)
    path.save_frames(tmp_path / "own.png", 3, layer="h1", shape=(10, 10))

    for name, end in zip(("p.npy", "q.npy"), ends):
        np.save(tmp_path / name, end)
    where = ["--from", tmp_path / "p.npy", "--to", tmp_path / "q.npy", "--layer", "h0"]
    frames = ["--frames", 3, "--show", "h1", "--shape", "10,10", "-o", tmp_path]
    assert (
        "local minimum"
        in command("geodesic", decoder, "--manifold", latent, *where, *frames).stdout
    )
    assert (tmp_path / "frames.png").read_bytes() == (tmp_path / "own.png").read_bytes()


def test_the_metric_takes_many_coordinates(mlp):
    [(weights, bias)] = layers = random_weights([130, 40])
    latent = pb.Manifold({f"z{i}": pb.Interval(-1, 1) for i in range(130)})
    layer = pb.measure(mlp(layers), latent, points=np.zeros(130), curvature=False, layers="h0")[
        "h0"
    ]
    jacobian = weights / np.cosh(bias) ** 2
    np.testing.assert_allclose(layer.metric[0], jacobian @ jacobian.T, atol=1e-12)
