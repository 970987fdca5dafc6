"""The PyTorch adapter, on small random models of each kind."""

import copy
import pickle

import numpy as np
import pytest
import timm
import torch
from conftest import ON_DEVICE, relative_error
from torch import nn

import pullback as pb


def decoder():
    return nn.Sequential(
        nn.Linear(4, 64), nn.Unflatten(1, (4, 4, 4)),
        nn.ConvTranspose2d(4, 8, 4, 2, 1), nn.GroupNorm(2, 8), nn.SiLU(),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"), nn.InstanceNorm2d(8), nn.Tanh(),
        nn.ConvTranspose2d(8, 4, 3, (2, 3), 1, 1, 2, dilation=(2, 1)), nn.AvgPool2d(3, 2, 1),
        nn.Upsample((9, 11), mode="bicubic"), nn.PixelShuffle(2), nn.Sigmoid(),
    )  # fmt: skip


def conv1d():
    return nn.Sequential(
        nn.Conv1d(2, 4, 3, 2, 2, 2), nn.PReLU(4), nn.MaxPool1d(2), nn.ConvTranspose1d(4, 2, 3, 2)
    )


def vision(name, **options):
    return lambda: timm.create_model(name, num_classes=5, **options)


def encoder():
    return nn.TransformerEncoder(
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True), 2
    )


# Each model with the shape of its input, whether it has kinks, and its second default layer.
MODELS = {
    "decoder": (decoder, (4,), False, "4"),
    "conv1d": (conv1d, (2, 17), True, "1"),
    "rnn": (lambda: nn.RNN(3, 5, 2, batch_first=True), (6, 3), False, "output"),
    "gru": (lambda: nn.GRU(3, 5, 2, batch_first=True, bidirectional=True), (6, 3), False, "output"),
    "lstm": (lambda: nn.LSTM(3, 5, 2, batch_first=True), (6, 3), False, "output"),
    "encoder": (encoder, (5, 8), False, "layers.0"),
    "resnet": (vision("resnet10t", channels=(16, 16, 24, 24)), (3, 64, 64), True, "layer1.0"),
    "mobilenet": (vision("mobilenetv3_small_050"), (3, 32, 32), True, "blocks.0.0"),
    "convnext": (
        vision("convnext_atto", depths=(1, 1, 2, 1), dims=(8, 8, 16, 16)),
        (3, 32, 32),
        False,
        "stages.0",
    ),
    "vit": (
        vision("vit_tiny_patch16_224", img_size=32, depth=2, embed_dim=12),
        (3, 32, 32),
        False,
        "blocks.0",
    ),
}


def reverse_mode_jet(module, x, direction, probe):
    """probe·output with two derivatives along a line, by reverse over reverse in float64."""
    t = torch.zeros((), dtype=torch.float64, requires_grad=True)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        output = module((torch.tensor(x) + t * torch.tensor(direction))[None])
    value = (output[0] if isinstance(output, tuple) else output).ravel() @ torch.tensor(probe)
    (first,) = torch.autograd.grad(value, t, create_graph=True)
    (second,) = torch.autograd.grad(first + 0 * t**2, t)
    return np.array([value.item(), first.item(), second.item()])


@pytest.mark.parametrize("name", MODELS)
def test_values_and_derivatives_match_pytorch(name, monkeypatch):
    make, shape, kinked, first_layer = MODELS[name]
    torch.manual_seed(0)
    module, rng = make(), np.random.default_rng(0)
    with torch.no_grad():
        for weight in module.parameters():
            weight += 0.1 * torch.randn_like(weight)
    start, end = rng.normal(size=(2, *shape))
    model, line = pb.Model.from_torch(module, start[None]), pb.manifolds.span(start, end)
    assert model.default_layers[1] == first_layer

    exact, jet = copy.deepcopy(module).double().eval(), pb.jet(model, line, [0.0], dtype="float64")
    # PyTorch has no second derivative for its own hardsigmoid.
    monkeypatch.setattr(nn.functional, "hardsigmoid", lambda x, _: (x / 6 + 0.5).clamp(0, 1))
    probes = rng.normal(size=(3, jet.value.size))
    theirs = np.array([reverse_mode_jet(exact, start, end - start, probe) for probe in probes])
    single = pb.jet(model, line, [0.0], dtype="float32")
    for ours, tolerance in [(jet, 2e-6), (single, 2e-3)]:
        for order, stream in enumerate([ours.value, ours.jacobian, ours.hessian]):
            size = np.abs(theirs[:, order]).max()
            np.testing.assert_allclose(
                probes @ stream.ravel(), theirs[:, order], 0, tolerance * size
            )
    on_device = pb.jet(model, line, [0.0], dtype="float64", **ON_DEVICE)
    for field in ("value", "jacobian", "hessian"):
        ours, theirs = getattr(on_device, field), getattr(jet, field)
        np.testing.assert_allclose(ours, theirs, 0, 1e-9 * np.abs(theirs).max())
    assert pb.measure(model, line, grid=1, layers="output")["output"].kinked == kinked


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.drop = nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout()
        self.relu, self.twice, self.unused = nn.ReLU(inplace=True), nn.Linear(6, 6), nn.Tanh()

    def forward(self, x, gain=1.0):
        hidden = self.relu(self.norm(self.linear(x)))
        return {
            "count": torch.tensor(3),
            "logits": gain * self.twice(self.twice(self.drop(hidden))),
            "more": (hidden, None),
        }


def test_an_awkward_module_is_read_rightly_and_left_alone(capfd):
    torch.manual_seed(0)
    module, x = Awkward().train(), torch.randn(5, 4)
    module.linear.register_forward_hook(lambda *_: None)
    before, random_state = pickle.dumps(module.state_dict()), torch.get_rng_state()
    model = pb.Model.from_torch(module, x, inputs={"gain": torch.tensor(2.0)})
    assert capfd.readouterr() == ("", "")
    assert all(part.training for part in module.modules())
    assert sum(len(part._forward_hooks) for part in module.modules()) == 1
    assert all(weight.requires_grad for weight in module.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(
        torch.equal(a, b)
        for a, b in zip(pickle.loads(before).values(), module.state_dict().values())
    )

    assert model.layers == [
        "input",
        "linear",
        "norm",
        "relu",
        "drop",
        "twice",
        "twice_1",
        "output",
        "output:logits",
        "output:more:0",
    ]
    with torch.no_grad():
        norm = module.eval().norm(module.linear(x))
        once = module.twice(norm.relu())
        exact = {
            "norm": norm,
            "twice": once,
            "twice_1": module.twice(once),
            "output": 2 * module.twice(once),
        }
    for name, values in exact.items():
        assert relative_error(pickle.loads(pickle.dumps(model)).run(x, name), values.numpy()) < 1e-5


@pytest.mark.parametrize(
    ("layer", "message"), [("unused", "never called"), ("liner", 'did you mean "linear"')]
)
def test_layers_that_are_not_there(layer, message):
    with pytest.raises(pb.UnknownNameError, match=message):
        pb.measure(Awkward(), pb.manifolds.torus(), layers=layer)


def test_a_module_that_exports_differently_is_refused_by_name():
    class Shifty(nn.Module):
        def forward(self, x):
            return x * (2 if torch.compiler.is_exporting() else 3)

    module = nn.Sequential(nn.Linear(4, 4), Shifty(), nn.Tanh())
    with pytest.raises(pb.InputError, match="at the layer '1'"):
        pb.Model.from_torch(module, torch.randn(1, 4))
    assert pb.measure(module, pb.manifolds.torus(), grid=2, layers="0").layers == ["0"]


@pytest.mark.parametrize("batch_first", [True, False])
def test_time_steps_are_layers(batch_first):
    torch.manual_seed(0)
    gru, corners = (
        nn.GRU(3, 5, batch_first=batch_first),
        np.random.default_rng(0).normal(size=(3, 4, 3)),
    )
    span, model = pb.manifolds.span(*corners), pb.Model.from_torch(gru, corners)
    geometry = pb.measure(model, span, grid=3, layers=["output", "output[*]", "output[mean]"])
    assert geometry.layers == ["output", *(f"output[{t}]" for t in range(4)), "output[mean]"]
    steps = sum(geometry[f"output[{t}]"].metric for t in range(4))
    assert relative_error(steps, geometry["output"].metric) < 1e-13

    states = gru(torch.tensor(corners[0], dtype=torch.float32))[0].detach().numpy()
    for name, exact in [
        ("[-1]", states[-1]),
        ("[mean]", states.mean(0)),
        ("[:, max]", states.max(1)),
    ]:
        assert relative_error(pb.jet(model, span, [0, 0], f"output{name}").value[0], exact) < 1e-5
    with pytest.raises(pb.InputError, match="past an axis of length 4"):
        pb.measure(model, span, layers="output[4]")
