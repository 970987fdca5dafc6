"""Geometry as a loss, against differences of the module itself and against `measure`."""

import copy
import functools

import numpy as np
import pytest
import torch
from conftest import DEVICE, relative_error
from torch import nn
from torch._subclasses import FakeTensorMode

import pullback as pb
from pullback.torch import Probe


class Last(nn.Module):
    def __init__(self, recurrent):
        super().__init__()
        self.recurrent = recurrent

    def forward(self, x):
        return self.recurrent(x)[0][:, -1]


class Activations(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 6)

    def forward(self, x):
        # The last units lie far out in the tails, where an unused branch may overflow.
        x, f = self.linear(x) + x.new_tensor([0, 0, 0, 0, 900, -900]), nn.functional
        smooth = [f.gelu, f.silu, f.mish, f.softplus, f.sigmoid, f.tanh, torch.erf]
        kinked = [f.elu, f.relu, f.leaky_relu, f.hardswish, f.softsign, f.relu6, torch.abs]
        others = [functools.partial(f.gelu, approximate="tanh"), f.normalize, torch.atan, torch.sin]
        return torch.cat([function(x) for function in smooth + kinked + others], -1)


def convolutional():
    norm = nn.BatchNorm2d(4)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), norm, nn.SiLU(), nn.MaxPool2d(2), nn.Dropout()),
        *(nn.Conv2d(4, 4, 2, groups=2), nn.GroupNorm(2, 4), nn.Tanh(), nn.AvgPool2d(2, 1)),
    )


MODULES = {
    "attention": (
        lambda: nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True),
        (3, 8),
    ),
    "convolution": (convolutional, (2, 6, 6)),
    "lstm": (lambda: Last(nn.LSTM(3, 5, batch_first=True)), (4, 3)),
    "gru": (lambda: Last(nn.GRU(3, 5, batch_first=True, bidirectional=True)), (3, 3)),
    "activations": (Activations, (4,)),
}


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64).to(DEVICE)


def probed(module, *shape, **options):
    """A module on the device in float64, and its probe."""
    module = module.double().to(DEVICE)
    return module, Probe(module, randn(2, *shape), **options)


def fields_by_differences(module, x, tangents):
    """g, √det g and K from the module's own values, by Richardson's extrapolation."""
    step = 2e-3

    def derivatives(direction):
        z = [module(x + n * step * direction).flatten(1) for n in (-2, -1, 0, 1, 2)]
        first = (8 * (z[3] - z[1]) - (z[4] - z[0])) / (12 * step)
        return first, (16 * (z[3] + z[1]) - (z[4] + z[0]) - 30 * z[2]) / (12 * step**2)

    u, v = tangents.unbind(1)
    (du, uu), (dv, vv), (_, both) = derivatives(u), derivatives(v), derivatives(u + v)
    jacobian, second = torch.stack([du, dv], -1), torch.stack([uu, (both - uu - vv) / 2, vv], -1)
    metric = jacobian.mT @ jacobian
    a, b, c = (second - jacobian @ torch.linalg.solve(metric, jacobian.mT @ second)).unbind(-1)
    return metric, metric.det().sqrt(), (a * c - b * b).sum(-1) / metric.det()


def fields(layer):
    return layer.metric, layer.volume_element, layer.curvature


def error(ours, exact):
    return relative_error(ours.detach().cpu().numpy(), exact.detach().cpu().numpy())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def perceptron():
    torch.manual_seed(1)
    module = nn.Sequential(nn.Linear(4, 9), nn.BatchNorm1d(9), nn.Tanh(), nn.Linear(9, 5))
    return probed(module, 4, layers=["2", "output"])


@pytest.mark.filterwarnings("ignore:the layer")
@pytest.mark.parametrize("name", MODULES)
def test_fields_and_their_gradients_match_differences(name):
    make, shape = MODULES[name]
    module, probe = probed(make(), *shape)
    # The weights move on after the conversion, and the module stays in training mode.
    with torch.no_grad():
        for weight in module.parameters():
            weight += 0.1 * torch.randn_like(weight)
    x, tangents = randn(3, *shape).requires_grad_(), (0.3 * randn(3, 2, *shape)).requires_grad_()
    curved, plain = (probe.along(x, tangents, curvature=c)["output"] for c in (True, False))
    with torch.no_grad():
        evaluating = copy.deepcopy(module).eval()
        assert error(plain.value, evaluating(x)) < 1e-7
        for ours, exact in zip(fields(curved), fields_by_differences(evaluating, x, tangents)):
            assert error(ours, exact) < 1e-4
    assert error(plain.metric, curved.metric) < 1e-12

    weights = [torch.randn_like(field) for field in (plain.metric, *fields(curved))]

    def losses():
        plain, curved = (probe.along(x, tangents, curvature=c)["output"] for c in (False, True))
        return [(w * field).sum() for w, field in zip(weights, (plain.metric, *fields(curved)))]

    leaves = [x, tangents, *module.parameters()]
    gradients = [
        torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)
        for loss in losses()
    ]
    with torch.no_grad():
        for n, leaf in enumerate(leaves):
            direction, saved, ends = torch.randn_like(leaf), leaf.clone(), []
            for step in (1e-6, -1e-6, 0):
                leaf.copy_(saved + step * direction)
                ends += [losses()] if step else []
            for gradient, ahead, behind in zip(gradients, *ends):
                ours, exact = (gradient[n] * direction).sum(), (ahead - behind) / 2e-6
                assert abs(ours - exact) < 1e-6 * (abs(exact) + abs(ahead))


def test_over_a_manifold_it_is_measure_with_gradients_to_the_points(perceptron):
    (module, probe), points = perceptron, randn(6, 2).requires_grad_()
    layers = probe.over(pb.manifolds.torus(), points, curvature=True)
    exact = pb.measure(module, pb.manifolds.torus(), points=points, layers=probe.layers)
    for name, layer in layers.items():
        for field in ("metric", "volume_element", "curvature"):
            assert relative_error(getattr(layer, field).detach().cpu(), exact[name][field]) < 1e-10

    def output(points):
        return fields(probe.over(pb.manifolds.torus(), points, curvature=True)["output"])

    assert torch.autograd.gradcheck(output, points, fast_mode=True, nondet_tol=1e-12)


def test_warps_of_a_picture_reach_a_module_with_its_channels_last():
    module, probe = probed(nn.Sequential(nn.Linear(3, 2), nn.Tanh()), 6, 6, 3)
    picture = np.random.default_rng(0).uniform(size=(3, 6, 6))
    warps = pb.manifolds.image(picture, rotation=(-1, 1), scale=(0.8, 1.2))
    points = torch.tensor([[0.3, 1.1], [-0.2, 0.9]], dtype=torch.float64, requires_grad=True)
    exact = pb.measure(module, warps, points=points, layers="output")["output"].metric
    assert relative_error(probe.over(warps, points)["output"].metric.detach().cpu(), exact) < 1e-10
    assert torch.autograd.gradcheck(lambda at: probe.over(warps, at)["output"].metric, points)


def test_it_follows_an_optimiser_the_buffers_and_new_parameters(perceptron):
    module, probe = probed(copy.deepcopy(perceptron[0]), 4)
    optimiser, x, tangents = (
        torch.optim.Adam(module.parameters(), 0.03),
        randn(32, 4),
        randn(1, 2, 4),
    )
    losses = []
    for _ in range(150):
        module(x + 1)
        metric = probe.along(x, tangents)["output"].metric
        losses.append((metric - torch.eye(2, device=DEVICE)).square().mean())
        optimiser.zero_grad(), losses[-1].backward(), optimiser.step()
    assert losses[-1] < 0.02 * losses[0]
    module[3].weight = nn.Parameter(randn(5, 9))
    value = probe.along(x, tangents)["output"].value
    assert module.training
    assert module[1].num_batches_tracked == 150
    assert error(value, module.eval()(x)) < 1e-7


@pytest.mark.parametrize("size", [1, 1e-12, 1e12])
def test_float32_keeps_the_digits_of_nearly_parallel_tangents_of_any_size(size):
    """Where det g has none left. The surface is a sphere of radius `size`."""
    sphere = pb.Manifold(
        dict.fromkeys("uv", pb.Interval(0, 1)),
        [
            f"{size} * {x}"
            for x in ("cos(u+v) * cos(v/4000)", "sin(u+v) * cos(v/4000)", "sin(v/4000)")
        ],
    )
    probe = identity_probe()
    points = torch.rand(9, 2, requires_grad=True)
    layer = probe.over(sphere, points, curvature=True)["output"]
    assert layer.metric.dtype == torch.float32
    np.testing.assert_allclose(layer.volume_element.detach().cpu(), size**2 / 4000, 2e-3)
    assert torch.autograd.grad(layer.volume_element.log().sum(), points)[0].isfinite().all()

    round_ = pb.Manifold(
        dict.fromkeys("uv", pb.Interval(0, 1)),
        [f"{size} * {x}" for x in ("cos(u+v) * cos(v/30)", "sin(u+v) * cos(v/30)", "sin(v/30)")],
    )
    curvature = probe.over(round_, points, curvature=True)["output"].curvature
    np.testing.assert_allclose(curvature.detach().cpu(), size**-2, 2e-3)


@functools.cache
def identity_probe():
    module = nn.Linear(3, 3, bias=False, device=DEVICE)
    nn.init.eye_(module.weight)
    return Probe(module, torch.ones(1, 3))


def test_a_singular_point_has_no_curvature_and_spoils_no_gradient(perceptron):
    (module, probe), tangents = perceptron, randn(4, 2, 4)
    tangents[0], tangents[1, 1], tangents[2, 1] = 0, 0, 3 * tangents[2, 0]
    layer = probe.along(randn(4, 4), tangents, curvature=True)["output"]
    with torch.no_grad():
        assert layer.curvature.isnan().tolist() == [True, True, True, False]
        assert layer.volume_element[:3].max() < 1e-14
    loss = layer.curvature.nansum() + layer.volume_element.sum()
    gradient = torch.autograd.grad(loss, module[0].weight)[0]
    assert gradient.isfinite().all()
    assert gradient.any()


def test_the_volume_element_of_many_directions(perceptron):
    layer = perceptron[1].along(randn(5, 4), randn(5, 4, 4))["2"]
    assert error(layer.volume_element, layer.metric.det().sqrt()) < 1e-9


@pytest.mark.filterwarnings("ignore:the layer")
def test_every_tensor_is_on_the_modules_device():
    module = convolutional()
    probe = Probe(module, torch.randn(1, 2, 6, 6))
    manifold = pb.manifolds.span(*np.random.default_rng(0).normal(size=(3, 2, 6, 6)))
    with FakeTensorMode(allow_non_fake_inputs=True):
        for part in module.modules():
            for table in (part._parameters, part._buffers):
                table |= {
                    name: torch.empty(x.shape, dtype=x.dtype, device="cuda:0")
                    for name, x in table.items()
                    if x is not None
                }
        layer = probe.over(manifold, np.ones((3, 2)), curvature=True)["output"]
        found = [*fields(layer), probe.over(manifold, np.ones((3, 2)))["output"].metric]
    assert {(x.device.type, x.dtype) for x in found} == {("cuda", torch.float32)}


class Tempered(nn.Module):
    def __init__(self):
        super().__init__()
        self.temperature, self.steps = 1.0, 0
        self.power = nn.Parameter(torch.tensor(3.0))
        self.register_buffer("order", torch.tensor([2, 0]))

    def forward(self, x):
        return (x[:, self.order].exp() / self.temperature) ** self.power


def test_what_is_built_into_the_graph_is_watched():
    module, probe = probed(Tempered(), 3)
    x, tangents = randn(2, 3), randn(2, 1, 3)
    with pytest.raises(pb.InputError, match="no gradient can reach 'power'"):
        probe.along(x, tangents)
    module.power.requires_grad_(False).fill_(2)
    module.order[0], module.steps = 1, 1
    assert error(probe.along(x, tangents)["output"].value, module(x)) < 1e-12
    module.temperature = 0.5
    for _ in range(2):
        with pytest.raises(pb.InputError, match="has changed .*temperature"):
            probe.along(x, tangents)


def test_a_hooks_own_tensor_is_not_followed_in_silence():
    module, shift = nn.Tanh(), torch.zeros(3)
    module.register_forward_pre_hook(lambda _, arguments: arguments[0] + shift)
    probe = Probe(module, torch.ones(1, 3))
    shift += 1
    with pytest.raises(pb.InputError, match="a tensor that a hook"):
        probe.along(torch.ones(1, 3), torch.ones(1, 1, 3))


class Merging(nn.Linear):
    """A LoRA layer, whose update is zero until it is trained."""

    def __init__(self):
        super().__init__(3, 3)
        self.update, self.is_merged = nn.Parameter(torch.zeros(3, 3)), False

    def train(self, mode=True):
        if mode == self.is_merged:
            self.weight.data += (-1 if mode else 1) * self.update.data
            self.is_merged = not mode
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + (0 if self.is_merged else x @ self.update.T)


def test_a_module_that_rewrites_its_weights_is_refused_and_left_alone():
    module = Merging()
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(pb.InputError, match="rewrites its weights"):
        Probe(module, torch.ones(1, 3))
    assert all(x.equal(before[name]) for name, x in module.state_dict().items())


def test_curvature_behind_a_kink_is_warned_of():
    _, probe = probed(nn.ReLU(), 3)
    layer = probe.along(randn(2, 3), randn(2, 2, 3), curvature=True)["output"]
    with pytest.warns(UserWarning, match="kinks"):
        assert layer.curvature.shape == (2,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda probe: probe.along(randn(2, 4), randn(2, 4)), r"give \(B, 4\) and \(B, k, 4\)"),
        (lambda probe: probe.along(randn(2, 4), randn(3, 1, 4)), "has the shape"),
        (lambda probe: probe.along(randn(0, 4), randn(0, 1, 4)), "empty"),
        (lambda probe: probe.along(randn(2, 4), randn(2, 3, 4), True), "3 directions"),
        (lambda probe: probe.along(randn(2, 4), randn(2, 2, 4))["2"].curvature, "not asked for"),
        (lambda probe: probe.along(randn(2, 4), randn(2, 2, 4))["outpt"], 'mean "output"'),
        (lambda probe: probe.over(pb.manifolds.plane(), [[0, 0]]), r"inputs of shape \[2\]"),
        (lambda probe: probe.over(pb.manifolds.torus(), randn(5, 3)), "has 2 coordinates"),
        (lambda _: Probe("model.onnx", randn(1, 4)), "torch.nn.Module"),
    ],
)
def test_bad_input_is_refused(perceptron, call, message):
    with pytest.raises(pb.PullbackError, match=message):
        call(perceptron[1])
