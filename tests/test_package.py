"""The Python package as a user meets it."""

import gc
import json
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import pytest
from conftest import COMMAND, EXAMPLE, ROOT, random_weights, write_mlp
from PIL import Image

import pullback as pb

TORUS = pb.manifolds.torus()


@pytest.fixture(scope="module")
def geometry():
    return pb.measure(EXAMPLE, TORUS, grid=(6, 10), fields="riemann")


def assert_same(one, other):
    assert one.manifest == other.manifest
    np.testing.assert_array_equal(one.points, other.points)
    for name, layer in one.items():
        np.testing.assert_array_equal(layer.status, other[name].status)
        for field in layer.fields:
            np.testing.assert_array_equal(layer[field], other[name][field])


def test_the_grid_is_cell_centres_with_the_first_coordinate_first(geometry):
    assert geometry.layers == ["input", "hidden0", "hidden1", "output"]
    np.testing.assert_allclose(geometry.points[1, 2], [1.5 * np.pi / 3, 2.5 * np.pi / 5])
    scattered = pb.measure(EXAMPLE, TORUS, points=np.asfortranarray(geometry.points[1]))
    np.testing.assert_array_equal(scattered["hidden1"].curvature, geometry["hidden1"].curvature[1])


def test_a_field_outlives_its_result():
    metric = pb.measure(None, TORUS, grid=300)["input"].metric
    gc.collect()
    pb.measure(None, pb.manifolds.sphere(), grid=300)
    np.testing.assert_allclose(metric, np.broadcast_to(np.eye(2), metric.shape), atol=1e-15)
    assert not metric.flags.writeable


def test_numpy_alone_opens_the_file(geometry, tmp_path):
    geometry.save(tmp_path / "result.npz")
    with np.load(tmp_path / "result.npz") as file:
        manifest = json.loads(bytes(file["manifest"]))
        assert manifest["settings"] == {
            "grid": [6, 10],
            "dtype": "float64",
            "curvature": True,
            "scale": None,
        }
        assert manifest["manifold"]["embedding"]["formulas"][0] == "cos(a)"
        np.testing.assert_array_equal(
            file[manifest["layers"][2]["prefix"] + "trace"], geometry["hidden1"].trace
        )
        np.savez_compressed(tmp_path / "smaller.npz", **file)
    assert_same(pb.load(tmp_path / "result.npz"), geometry)
    assert_same(pb.load(tmp_path / "smaller.npz"), geometry)


def test_a_file_of_format_1_opens_whole():
    stored = pb.load(ROOT / "tests" / "data" / "format-1.npz")
    assert stored.manifest["format_version"] == 1
    np.testing.assert_allclose(stored["input"].curvature, np.ones((3, 4)))
    np.testing.assert_allclose(stored["input"].ricci, stored["input"].metric, atol=1e-15)
    assert stored.coordinates == pb.manifolds.sphere().coordinates


def places(value):
    """Every (container, key) in a JSON value."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


def test_a_mangled_manifest_is_refused_or_drawn(tmp_path):
    manifold = pb.manifolds.image(np.eye(3), rotation=(0, 1), scale=(1, 2))
    pb.measure(None, manifold, grid=4, scale=0.1).save(tmp_path / "whole.npz")
    arrays, rng, refused = dict(np.load(tmp_path / "whole.npz")), random.Random(0), 0
    junk = [
        None,
        True,
        0,
        -1,
        3,
        2**63,
        1e308,
        1e-320,
        "",
        "riemann",
        [],
        [0],
        [[]],
        [1e308] * 3,
        {},
    ]
    for _ in range(600):
        manifest = json.loads(bytes(arrays["manifest"]))
        container, key = rng.choice(list(places(manifest)))
        container[key] = rng.choice(junk)
        text = np.frombuffer(json.dumps(manifest).encode(), "uint8")
        np.savez(tmp_path / "mangled.npz", **arrays | {"manifest": text})
        try:
            loaded = pb.load(tmp_path / "mangled.npz")
            assert str(loaded) and loaded.figure().to_svg()
        except pb.PullbackError:
            refused += 1
    assert 300 < refused < 600


def test_xarray(geometry):
    data = geometry.to_xarray()
    assert data.riemann.dims == ("layer", "a", "b", "i", "j", "k", "l")
    np.testing.assert_array_equal(
        data.metric.sel(layer="hidden0", i="a", j="b"), geometry["hidden0"].metric[..., 0, 1]
    )
    np.testing.assert_array_equal(data.b, geometry.points[0, :, 1])
    line = pb.Manifold({"i": pb.Interval(0, 1)}, ["i", "i^2"])
    assert pb.measure(None, line, points=[0.1, 0.2]).to_xarray().metric.dims == (
        "layer",
        "point",
        "i_",
        "j",
    )


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<"), ("a.PDF", b"%PDF")]
)
def test_figures(geometry, tmp_path, name, start):
    geometry.figure(layers="hidden0", fields=["metric", "curvature"]).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_everything_pickles(geometry):
    model = pb.load_model(EXAMPLE)
    manifolds = [
        TORUS,
        pb.manifolds.span(*np.eye(4)[:3]),
        pb.manifolds.image(np.eye(2), rotation=(0, 1), scale=(1, 2)),
        pb.Manifold(
            {"u": pb.Periodic(0, 1)}, ["cos(tau*u)", "sin(tau*u)", 0, 1], euler_characteristic=0
        ),
        pb.Manifold(dict.fromkeys("wxyz", pb.Interval(0, 1)), model, layer="input"),
        pb.tasks.gate("xor", pb.manifolds.plane(), dimension=4).manifold,
    ]
    for manifold in manifolds:
        copies = pickle.loads(pickle.dumps((model, manifold)))
        assert_same(pb.measure(*copies, grid=3), pb.measure(model, manifold, grid=3))
    assert_same(pickle.loads(pickle.dumps(geometry)), geometry)
    comparison = pb.compare(geometry, geometry)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(comparison)).distance, comparison.distance
    )
    error = pickle.loads(pickle.dumps(pb.FileError("cause", "remedy")))
    assert str(error) == "cause\nhelp: remedy"


@pytest.mark.parametrize(
    "text",
    [
        'euler_characteristic = 0\n[coordinates]\nu = { periodic = [0, "2*pi"] }',
        '[coordinates]\nu = { interval = [0.1, "e"] }\n[embedding]\nformulas = ["u", "u^2"]',
        '[embedding]\nspan = ["corner.npy", [1, 2, 3]]',
        '[image]\npicture = "photo.png"\nsize = 6\ncrop = 0.8\nchannels = 1\nrotation = [0, 1]',
        '[coordinates]\nu = { interval = [0, 1] }\n[embedding]\ndecoder = "decoder.onnx"',
    ],
)
def test_a_pickled_manifold_needs_none_of_its_files(text, tmp_path):
    np.save(tmp_path / "corner.npy", [0.1, 0.2, 0.7])
    pixels = np.random.default_rng(0).integers(0, 255, (12, 9, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    decoder = onnx.load(write_mlp(tmp_path / "decoder.onnx", random_weights([1, 200, 3])))
    onnx.save(decoder, tmp_path / "decoder.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "manifold.toml").write_text(text)
    manifold = pb.manifolds.load(tmp_path / "manifold.toml")
    for path in tmp_path.iterdir():
        path.unlink()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(manifold))))
    measured = pb.measure(None, copy, grid=5)
    assert_same(measured, pb.measure(None, manifold, grid=5))
    declared = 0 if "euler" in text else None
    assert measured.manifest["manifold"]["euler_characteristic"] == declared


def test_a_pickle_ignores_later_changes_to_the_arguments():
    formulas, alpha, angles = ["u", "u^2"], [0.0, 0.0], np.linspace(0, 6, 80)
    responses = np.cos(angles)
    made = (
        pb.Manifold({"u": pb.Interval(0, 1)}, formulas),
        pb.tasks.gate("and", TORUS, alpha=alpha),
        pb.fit(pb.manifolds.circle(), angles, responses, bootstrap=0),
    )
    formulas[1], alpha[0], responses[:] = "0", 2.0, 3 * responses
    manifold, task, fit = pickle.loads(pickle.dumps(made))
    assert manifold.embed([0.5]).tolist() == [[0.5, 0.25]]
    assert task.labels([[1.0, 1.0]]).all()
    assert_same(fit.measure(grid=4), made[2].measure(grid=4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": 1.5}, "whole number"),
        ({"grid": -3}, "from 1"),
        ({"grid": 50_000}, "GiB"),
        ({"grid": 4, "points": [[0, 0]]}, "both"),
        ({"points": [[0, 0, 0]]}, r"shape \(1, 3\)"),
        ({"points": [["a", "b"]]}, "real numbers"),
        ({"layers": ["hiden0"]}, 'did you mean "hidden0"'),
        ({"layers": [3]}, "str"),
        ({"dtype": "float16"}, "float32"),
        ({"scale": "wide"}, "number"),
        ({"fields": "rici"}, "ricci"),
        ({"ambient": "fischer"}, "fisher"),
        ({"inputs": {"mask": 1}}, "no input"),
        ({"manifold": "torus"}, "Manifold"),
        ({"manifold": pb.manifolds.sphere()}, r"manifold gives \[3\]"),
        ({"executor": 4}, "Executor"),
        ({"model": 3}, "ONNX path"),
        ({"model": "missing.onnx"}, "missing.onnx"),
        ({"model": __file__}, "not a valid ONNX"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(pb.PullbackError, match=message):
        pb.measure(**{"model": EXAMPLE, "manifold": TORUS, **arguments})


def test_fields_that_were_not_measured_say_how_to_get_them(geometry):
    with pytest.raises(pb.PullbackError, match="among the fields"):
        _ = geometry["input"].ricci
    assert "hidden7" not in geometry


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_other_threads_run_and_ctrl_c_stops_a_long_job(mlp):
    model, sent = pb.load_model(mlp(random_weights([4, 1024, 1024]))), []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # The timer's thread can only fire if the measurement has let go of the GIL.
    threading.Timer(0.3, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        pb.measure(model, TORUS, grid=1000, layers="output")
    assert time.monotonic() - sent[0] < 1


def in_child():
    return pb.measure(EXAMPLE, TORUS, grid=200)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_can_measure():
    script = "import test_package; test_package.compare_with_child()"
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": paths},
        check=True,
        timeout=60,
    )


def compare_with_child():
    here = in_child()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply(in_child), here)


@pytest.mark.parametrize("level", ["avx2", "baseline"])
def test_other_instruction_sets_agree(tmp_path, level):
    arguments = ["measure", EXAMPLE, "--manifold", "torus", "--grid", "20", "--out", tmp_path]
    subprocess.run([*COMMAND, *arguments], env=os.environ | {"PULLBACK_SIMD": level}, check=True)
    theirs, ours = (
        pb.load(tmp_path / "geometry.npz")["hidden1"],
        pb.measure(EXAMPLE, TORUS, grid=20)["hidden1"],
    )
    np.testing.assert_allclose(theirs.curvature, ours.curvature, 1e-9)
