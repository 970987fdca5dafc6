"""Directions against full decompositions of PyTorch's Jacobians, and through each interface."""

import pickle

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, ON_DEVICE, command, random_weights
from PIL import Image
from sketch import Sketch
from torch import nn

import pullback as pb


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.lstm = nn.GRU(5, 12, batch_first=True), nn.LSTM(12, 9, batch_first=True)

    def forward(self, x):
        return self.lstm(self.gru(x)[0])[0]


def cnn():
    stem = [nn.Conv2d(3, 32, 5, 2, 2), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    return nn.Sequential(*stem, nn.Conv2d(32, 32, 3, padding=1), nn.GELU(), nn.Flatten())


def transformer():
    return nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)


@pytest.mark.parametrize(
    ("build", "shape"), [(cnn, (3, 14, 13)), (transformer, (7, 16)), (Recurrent, (6, 5))]
)
def test_stretches_match_a_full_decomposition(build, shape):
    torch.manual_seed(0)
    module, x = build().double().eval(), torch.randn(shape, dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(module, x[None]).reshape(-1, x.numel())
    _, exact, right = np.linalg.svd(jacobian.numpy())
    model = pb.Model.from_torch(module, x[None], layers="output")
    for how in ({}, ON_DEVICE):
        found = pb.directions(model, x, **how)
        np.testing.assert_allclose(found.stretches, exact[:6], 1e-9)
        overlaps = found.vectors.reshape(6, -1) @ right[:6].T
        np.testing.assert_allclose(abs(overlaps), np.eye(6), atol=1e-5)
        assert (found.converged & found.unique & ~found.below_rounding).all() and not found.on_kink
    least = np.r_[exact, np.zeros(x.numel() - len(exact))][::-1][:3]
    np.testing.assert_allclose(
        pb.directions(model, x, least=True, count=3).stretches, least, 1e-6, 1e-14
    )
    rough = pb.directions(model, x, dtype="float32")
    assert (abs(rough.stretches / exact[:6] - 1) <= rough.residuals).all() and rough.converged.all()


def test_a_layer_can_be_the_input(mlp):
    weights = random_weights([5, 9, 7])
    model, x = pb.load_model(mlp(weights)), np.linspace(-1, 1, 5)
    hidden = pb.activations(model, "h0", x[None])[0]
    slopes = 1 - np.tanh(hidden @ weights[1][0] + weights[1][1]) ** 2
    found = pb.directions(model, hidden[2:8], "h1", vary="h0[2:8]", inputs={"x": x})
    np.testing.assert_allclose(found.stretches, np.linalg.svd(weights[1][0][2:8] * slopes)[1], 1e-9)
    plane = pb.measure(model, found.manifold(), points=[0, 0], vary="h0[2:8]", inputs={"x": x})
    np.testing.assert_allclose(plane["output"].stretches[0], found.stretches[:2], 1e-9)


@pytest.mark.parametrize("shape", [(3, 12, 16), (12, 16, 3), (1, 12, 16)])
def test_a_picture_is_fitted_to_the_model(shape, tmp_path):
    levels = np.random.default_rng(0).integers(256, size=(12, 16, 1), dtype=np.uint8).repeat(3, 2)
    Image.fromarray(levels).save(tmp_path / "photo.png")
    Image.fromarray(levels).resize((64, 48)).save(tmp_path / "large.jpg")
    sketch = Sketch(*shape)
    model = sketch.load(sketch("Mul", "x", np.arange(np.prod(shape)).reshape(shape)))
    found = pb.directions(model, tmp_path / "photo.png", count=2, mean=0.5, std=0.25)
    expected = levels if shape[2] == 3 else levels.transpose(2, 0, 1)[: shape[0]]
    np.testing.assert_allclose(found.input, (expected / 255 - 0.5) / 0.25, atol=1e-12)
    assert found.vectors[0].flat[-1] == pytest.approx(1)
    assert found.figure().to_svg().count("<image") == 3
    assert pb.directions(model, tmp_path / "large.jpg", count=1).input.shape == shape


def test_results_keep_and_draw(tmp_path):
    found = pb.directions(EXAMPLE, [1, 0, 0.6, 0.8], "output", least=True)
    assert "zero to rounding, not unique" in repr(found)
    found.save(tmp_path / "found.npz")
    for again in (pb.load(tmp_path / "found.npz"), pickle.loads(pickle.dumps(found))):
        assert repr(again) == repr(found) and (again.vectors == found.vectors).all()
    assert np.load(tmp_path / "found.npz")["unique"].tolist() == [False, False, False, True]
    assert found.figure(shape=(2, 2)).to_svg().count("<image") == 5
    with pytest.raises(pb.InputError, match="cannot be an image"):
        found.figure(shape=(3, 3))
    with pytest.raises(pb.InputError, match="shape"):
        pb.directions(EXAMPLE, [1, 2, 3])


def test_the_command_goes_from_an_input_to_its_plane(tmp_path):
    where = ["--at", "1,0,cos(1),sin(1)", "--layer", "hidden0", "-o", tmp_path]
    assert (
        "4 directions that hidden0 stretches most" in command("directions", EXAMPLE, *where).stdout
    )
    found = pb.directions(EXAMPLE, [1, 0, np.cos(1), np.sin(1)], "hidden0")
    np.testing.assert_allclose(pb.load(tmp_path).vectors, found.vectors, atol=1e-12)
    plane = ["--manifold", tmp_path / "directions.npz", "--grid", 5, "-o", tmp_path / "plane"]
    assert command("measure", EXAMPLE, *plane).returncode == 0
    middle = pb.load(tmp_path / "plane")["hidden0"].stretches[2, 2]
    np.testing.assert_allclose(middle, found.stretches[:2], 1e-9)
    assert "cannot read" in command("directions", EXAMPLE, "--at", "none.png").stderr


def test_float32_takes_the_side_of_a_kink_that_the_input_is_on(mlp):
    model = mlp([(np.array([[1.0, -3], [-1, 3]]), np.zeros(2))], "Relu")
    for x, stretch in [([1 + 1e-9, 1], 2**0.5), ([1, 1 + 1e-9], 18**0.5)]:
        found = pb.directions(model, x, count=1, dtype="float32")
        assert found.stretches[0] == pytest.approx(stretch, rel=1e-6)
