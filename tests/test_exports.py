"""Dense networks as PyTorch and scikit-learn really write them."""

import copy

import numpy as np
import onnx
import pytest
import torch
from conftest import command, relative_error
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import pullback as pb

pytestmark = pytest.mark.filterwarnings("ignore")


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x).view(x.shape[0], -1)


def smooth_network():
    torch.manual_seed(0)
    activations = [nn.Softplus(5), nn.GELU(), nn.SiLU(), nn.GELU("tanh"), nn.ELU(), nn.Mish()]
    layers = [x for activation in activations for x in (nn.Linear(24, 24), activation)]
    body = Residual(nn.LayerNorm(24), nn.Dropout(), *layers)
    network = nn.Sequential(
        nn.Linear(4, 24), nn.BatchNorm1d(24), nn.Tanh(), body, nn.Linear(24, 5), nn.Softmax(-1)
    )
    network(torch.randn(50, 4))
    return network.eval()


@pytest.mark.parametrize(
    ("batch", "options"),
    [
        (1, {}),
        (7, {"optimize": False}),
        (2, {"opset_version": 23, "dynamic_shapes": ({0: "batch"},)}),
        (32, {"dynamo": False, "opset_version": 13}),
        (2, {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}),
    ],
)
def test_both_pytorch_exporters(tmp_path, batch, options):
    network, path = smooth_network(), tmp_path / "model.onnx"
    torch.onnx.export(network, (torch.randn(batch, 4),), path, verbose=False, **options)
    geometry = pb.measure(path, pb.manifolds.torus(), grid=3)
    assert geometry.dtype == "float64"
    assert not any(layer.kinked for layer in geometry.values())

    exact, point = copy.deepcopy(network).double(), torch.tensor(geometry.points[1, 2])

    def outputs(p):
        return exact(torch.stack([p.cos(), p.sin()], -1).reshape(1, 4))[0]

    def jacobian(p):
        return torch.autograd.functional.jacobian(outputs, p, create_graph=True)

    jet = pb.jet(path, pb.manifolds.torus(), point)
    assert relative_error(jet.value[0], outputs(point).detach().numpy()) < 1e-6
    assert relative_error(jet.jacobian[0], jacobian(point).detach().numpy()) < 1e-6
    assert (
        relative_error(jet.hessian[0], torch.autograd.functional.jacobian(jacobian, point).numpy())
        < 1e-6
    )


def test_a_missing_data_file_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    torch.onnx.export(smooth_network(), (torch.randn(1, 4),), path, verbose=False)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(pb.FileError, match=r"model\.onnx\.data"):
        pb.load_model(path)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize("task", ["binary", "named", "values"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scikit_learn(tmp_path, task, activation, dtype):
    x, path = np.random.default_rng(0).normal(1, 2, (40, 4)), tmp_path / "model.onnx"
    y = {"binary": x[:, 0] > 1, "named": np.array([*"abc"])[x[:, :3].argmax(1)], "values": x[:, :2]}
    kind = MLPRegressor if task == "values" else MLPClassifier
    network = kind(hidden_layer_sizes=(5, 6), activation=activation, max_iter=2, random_state=0)
    estimator = make_pipeline(StandardScaler(), network).fit(x, y[task])
    onnx.save(to_onnx(estimator, x.astype(dtype)), path)

    model, exact = pb.load_model(path), getattr(estimator, "predict_proba", estimator.predict)(x)
    assert relative_error(model.run(x).reshape(exact.shape), exact) < (
        1e-5 if dtype == "float32" else 1e-12
    )
    geometry = pb.measure(model, pb.manifolds.torus(), grid=4)
    assert geometry.layers == [
        "input",
        "hidden0",
        "hidden1",
        *["logit"] * (task != "values"),
        "output",
    ]
    assert geometry["hidden1"].kinked == (activation == "relu")
    if task != "values":
        logit, output = (
            pb.measure(model, pb.manifolds.torus(), grid=4, layers=x, ambient="fisher")[x]
            for x in ("logit", "output")
        )
        np.testing.assert_allclose(output.metric, logit.metric, 1e-10)


def test_a_decoder_in_a_manifold_file(tmp_path):
    torch.manual_seed(0)
    decoder, network = (
        nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 4)).eval(),
        smooth_network(),
    )
    for name, module, width in [("decoder", decoder, 2), ("model", network, 4)]:
        torch.onnx.export(module, (torch.randn(1, width),), tmp_path / f"{name}.onnx", dynamo=False)
    ranges = "x = { interval = [-1, 1] }\ny = { interval = [-1, 1] }"
    (tmp_path / "m.toml").write_text(
        f"[coordinates]\n{ranges}\n[embedding]\ndecoder = 'decoder.onnx'"
    )
    run = command(
        "measure",
        tmp_path / "model.onnx",
        "--manifold",
        tmp_path / "m.toml",
        "--grid",
        8,
        "--out",
        tmp_path,
    )
    assert run.returncode == 0, run.stderr
    whole = pb.measure(nn.Sequential(decoder, network), pb.manifolds.plane(), grid=8)
    assert (
        relative_error(pb.load(tmp_path / "geometry.npz")["output"].metric, whole["output"].metric)
        < 1e-6
    )
