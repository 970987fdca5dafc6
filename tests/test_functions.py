"""Functions and unconverted modules as models, and several scales from one pass."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, ROOT, assert_same_geometry, command
from sketch import Function
from torch import nn

import pullback as pb
from pullback.manifolds import circle, torus


def counted(function, sizes):
    return lambda x: (sizes.append(len(x)), function(x))[1]


def test_several_scales_take_one_pass_and_equal_single_ones(tmp_path):
    sizes, widths = [], [0.4, (0.2, 0.3), 0.8]
    results = pb.scales(counted(np.tanh, sizes), torus(), widths, grid=50)
    assert 50**2 < sum(sizes) < 1.05 * 50**2 and min(sizes) > 1
    assert list(results) == widths and results[0.4, 0.4] is results[0.4] and 0.5 not in results
    for width, result in pickle.loads(pickle.dumps(results)).items():
        assert_same_geometry(result, pb.measure(np.tanh, torus(), smoothing=width, grid=50), 0)
    assert "0.2×0.3" in repr(results) and "area" in results.figure().to_svg()

    results[0.2, 0.3].save(tmp_path / "result.npz")
    stored = pb.load(tmp_path / "result.npz")
    assert stored.smoothing == (0.2, 0.3) and stored.manifest["format_version"] == 2
    assert "smoothing 0.2×0.3" in repr(stored) and "metric_error" in stored.to_xarray()
    with pytest.raises(pb.InputError, match="another smoothing"):
        pb.Survey(list(results.values()))


def test_a_stored_result_with_smoothing_opens_whole():
    stored = pb.load(ROOT / "tests" / "data" / "format-2-smoothing.npz")
    assert stored.smoothing == 0.1 and pb.Status.EDGE in stored["output"].status
    assert stored["output"].metric_error.shape == (40,)


def test_a_function_is_surveyed_and_shared_out():
    lines = [pb.manifolds.span([0.0], [end]) for end in (1, 3)]
    with ThreadPoolExecutor(2) as executor:
        survey = pb.survey(np.negative, lines, smoothing=0.1, executor=executor)
    np.testing.assert_allclose(survey.mean("output", "stretch"), 2)


def interrupted(x):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (np.tanh, {"smoothing": None}, "smoothing=σ"),
        (lambda x: x[:, 5], {}, "raised IndexError on a batch of shape \\(2, 2\\)"),
        (lambda x: x.T, {}, "one row for each input"),
        (np.sum, {}, "one row for each input"),
        (lambda x: x @ x.T, {}, "changed its shape"),
        (lambda x: x[:, : 1 + (x[:, 0] < 0.9999).all()], {}, "changed its shape"),
        (lambda x: {"a" if len(x) == 2 else "b": x}, {}, "changed its shape"),
        (lambda x: x - x.mean(axis=0), {}, "other inputs of the batch"),
        (lambda x: None, {}, "an array with one row"),
        (lambda x: (x, x), {}, "a dict of such arrays"),
        (lambda x: {}, {}, "no layer"),
        (lambda x: x + 1j, {}, "real numbers"),
        (lambda x: {"first": x}, {"layers": "frist"}, 'did you mean "first"'),
        (lambda x: 1 / (1 + np.exp(x[:, 0])), {"ambient": "fisher"}, "probabilities or logits"),
        (np.tanh, {"vary": "x"}, "no `vary`"),
    ],
)
def test_a_function_that_misbehaves_gets_a_clear_error(function, options, message):
    with pytest.raises(pb.PullbackError, match=message):
        pb.measure(function, circle(), **{"smoothing": 0.05} | options)


def test_ctrl_c_passes_through_a_function():
    with pytest.raises(KeyboardInterrupt):
        pb.measure(interrupted, circle(), smoothing=0.1)


def test_a_layer_too_large_for_its_window_is_refused_before_the_run():
    sizes = []
    wide = counted(lambda x: np.zeros((len(x), 10**6)), sizes)
    with pytest.raises(pb.TooLargeError, match=r"rows of the grid(.|\n)*output\[mean\]"):
        pb.measure(wide, torus(), smoothing=0.1, grid=2000)
    assert sum(sizes) < 10


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_memory_holds_only_the_rows_of_a_window():
    code = """
import re, numpy as np, pullback as pb
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before, wide = peak(), lambda x: np.tile(x, 1024)
layer = pb.measure(wide, pb.manifolds.circle(), smoothing=1e-3, grid=8000, curvature=False,
                   threads=2)["output"]
assert abs(layer.metric[..., 0, 0] / 1024 - 1).max() < 1e-4
assert peak() - before < 0.3 * (8000 * 2048 * 8), peak() - before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.dropout = nn.Linear(2, 3).double(), nn.Dropout()

    def forward(self, x, gain):
        y = self.dropout(self.inner(x))
        return gain * y if x[0, 0].item() > 0 else y + np.ones(1).sum()


def test_a_module_that_cannot_be_converted_is_run_as_it_is():
    module, options = Branching(), {"inputs": {"gain": torch.tensor(3.0)}}
    w, b = (x.detach().numpy() for x in module.inner.parameters())

    def function(x):
        y = x @ w.T + b
        return {"inner": y, "output": np.where(x[:, :1] > 0, 3 * y, y + 1)}

    with pytest.raises(pb.InputError, match="cannot export(.|\n)*smoothing=σ"):
        pb.measure(module, circle(), **options)
    shared = {"smoothing": 0.3, "layers": ["input", "inner[1:]", "output"]}
    ours = pb.measure(module, circle(), **options, **shared)
    assert_same_geometry(ours, pb.measure(function, circle(), **shared), 1e-7)
    assert ours.device == "torch cpu (unconverted)" and module.dropout.training
    with pytest.raises(pb.InputError, match="fails on an input") as refusal:
        pb.measure(module, torus(), **options)
    assert "smoothing" not in refusal.value.help


@pytest.mark.parametrize(
    ("change", "is_batched"),
    [(lambda x: x, True), (lambda x: x if x.max() < 99 else -x, False), (lambda x: x[:1], False)],
)
def test_a_module_of_large_pictures_is_spared_its_export(change, is_batched):
    sizes = []
    last = Function(counted(change, sizes))
    module = nn.Sequential(nn.AvgPool2d(48), nn.Flatten(), nn.Tanh(), last)
    picture = np.random.default_rng(0).uniform(size=(3, 96, 96))
    light = pb.manifolds.image(picture, brightness=(0.5, 2))
    ours = pb.measure(module, light, smoothing=0.2, grid=20, layers="output")
    function = lambda x: np.tanh(x.reshape(-1, 3, 2, 48, 2, 48).mean(axis=(3, 5)))  # noqa: E731
    assert_same_geometry(ours, pb.measure(function, light, smoothing=0.2, grid=20), 1e-6)
    assert "unconverted" in ours.device and (max(sizes) > 2) == is_batched


def test_the_command_blurs_and_draws_scales(tmp_path):
    subject = [EXAMPLE, "--manifold", "torus", "--grid", 24, "--layers", "hidden1", "-o", tmp_path]
    run = command("measure", *subject, "--smoothing", "pi/8,0.5")
    assert "smoothing 0.393×0.5" in run.stdout, run.stderr
    for widths in (["0.3", "0.6", "0.9"], ["pi/8,0.5", "0.6"]):
        assert command("scales", *subject, "--smoothings", *widths).returncode == 0
    assert_same_geometry(pb.load(tmp_path / "scale0.npz"), pb.load(tmp_path / "geometry.npz"), 0)
    names = {path.name for path in tmp_path.glob("scale*")}
    assert names == {"scale0.npz", "scale1.npz", "scales.png", "scales.html"}
