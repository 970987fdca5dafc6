"""A PyTorch module is measured as its owner runs it, and is left as it was."""

import numpy as np
import pytest
import torch
from sketch import Function
from torch import nn

import pullback as pb

TORUS, LINE = pb.manifolds.torus(), pb.manifolds.span([0.0], [1.0])
POINT = torch.tensor(TORUS.embed([1, 2])).float()
SEEN = []


class Exported(nn.Module):
    """One function when it runs, and another when it is exported."""

    def __init__(self, eager, exported, dtype=torch.float32):
        super().__init__()
        self.eager, self.exported = eager, exported
        self.gain = nn.Parameter(torch.ones((), dtype=dtype))

    def forward(self, x):
        return self.gain * (self.exported if torch.compiler.is_exporting() else self.eager)(x)


def test_an_adapter_that_merges_on_eval_is_left_alone():
    class Adapted(nn.Linear):
        def __init__(self):
            super().__init__(4, 8)
            self.state = {"merged": False}

        def train(self, mode=True):
            if self.state["merged"] == mode:
                self.weight.data += -0.3 if mode else 0.3
                self.state["merged"] = not mode
                self.bias.requires_grad = mode
            super().train(mode)

    module = nn.Sequential(Adapted(), nn.Tanh())
    before, memory = module[0].weight.clone(), module[0].weight.data_ptr()
    first = pb.jet(module, TORUS, [1, 2]).value
    assert module[0].weight.equal(before) and module[0].weight.data_ptr() == memory
    assert module[0].training and module[0].bias.requires_grad and not module[0].state["merged"]
    assert np.allclose(first, module.eval()(POINT).detach(), atol=1e-6)


def test_a_steering_hook_counts():
    class Steered(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.push = nn.Tanh(), 0.0
            self.inner.register_forward_hook(lambda _, __, y: y + self.push)

        def forward(self, t):
            self.push = 5 * t
            return self.inner(t)

    module = Steered()
    assert np.allclose(pb.jet(module, LINE, [0.5]).jacobian, 5 + np.cosh(0.5) ** -2)
    assert module.push == 0.0


def test_hooks_count_and_leave_no_traced_tensor():
    class Recorder:
        def __call__(self, _, __, y):
            self.last = y

    def ablate(part, _, y):
        nonlocal latest
        cache["last"] = latest = y
        SEEN.append(y.detach())
        return y * masks.get(part, 1)

    module, recorder = nn.Sequential(nn.Linear(4, 2), nn.Tanh()), Recorder()
    masks, cache, latest = {module[1]: torch.tensor([0.0, 1.0])}, {}, None
    module[1].register_forward_hook(ablate)
    module[0].register_forward_hook(recorder)
    module[0].register_forward_pre_hook(lambda _, x: 2 * x[0])
    SEEN.clear()
    value = pb.jet(module, TORUS, [1, 2]).value
    assert (cache, latest, SEEN, vars(recorder)) == ({}, None, [], {})
    assert value[0, 0] == 0 and np.allclose(value, module(POINT).detach(), atol=1e-6)


def test_a_hook_may_write_in_place_and_know_a_shared_module():
    def ablate(part, _, y):
        if part is act:
            y[:, 2] = 0

    act = nn.Softsign()
    module = nn.Sequential(nn.Linear(4, 4), act, nn.Linear(4, 4), act)
    act.register_forward_hook(ablate)
    assert np.allclose(pb.jet(module, TORUS, [1, 2]).value, module(POINT).detach(), atol=1e-6)


def test_a_shared_module_has_the_name_of_each_place():
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.spare = self.first = self.second = act = nn.Tanh()
            self.net = nn.Sequential(nn.Linear(4, 4), act, nn.Linear(4, 4), act)
            self.loop = nn.ModuleList([nn.Sequential(nn.Linear(4, 4), act)] * 2)

        def forward(self, x):
            x = self.first(self.net(self.second(x)))
            for block in self.loop:
                x = block(x)
            return x

    module = Network()
    model, net, block = pb.Model.from_torch(module, POINT), module.net, module.loop[0]
    exact = {
        "second": POINT.tanh(),
        "spare": POINT.tanh(),
        "net.1": net[:2](POINT.tanh()),
        "net.3": net(POINT.tanh()),
        "first": net(POINT.tanh()).tanh(),
        "loop.0.1": block(net(POINT.tanh()).tanh()),
        "loop.1.1": module(POINT),
    }
    for name, values in exact.items():
        assert np.allclose(model.run(POINT, name), values.detach(), atol=1e-6), name


@pytest.mark.parametrize(
    ("module", "difference"),
    [
        # The exporter writes erfc as 1 - erf, which loses the tail.
        (Function(lambda t: torch.special.erfcx(6.5 * t)), "values"),
        (Exported(lambda t: t + (t - 0.95).relu(), lambda t: t), "values"),
        (Exported(lambda t: 1e6 + 2 * t, lambda t: 1e6 + t), "slopes"),
        (Exported(lambda t: t + 1e-6 * (1e5 * t).sin(), lambda t: t), "slopes"),
        (Function(lambda t: t + 0.01 * torch.rand_like(t)), None),
    ],
    ids=["tail", "one end", "offset", "ripple", "random"],
)
def test_an_export_that_is_not_the_module_is_refused(module, difference):
    with pytest.raises(pb.InputError, match=difference):
        pb.measure(module, LINE, grid=4)


def test_rounding_and_detached_gradients_are_no_difference():
    def head(x):
        return torch.cat([x / x.norm().detach(), (x + 3e3) - 3e3], 1)

    module = nn.Sequential(nn.Linear(4, 3), Function(head))
    value = pb.jet(module, TORUS, [1, 2]).value
    assert np.allclose(value, module.double()(POINT.double()).detach(), atol=1e-6)


def test_half_precision_is_the_truth_of_a_half_precision_module():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 16), nn.GELU(), nn.LayerNorm(16)).bfloat16()
    value = pb.jet(module, TORUS, [1, 2]).value
    assert module[0].weight.dtype == torch.bfloat16
    assert np.allclose(value, module.float()(POINT).detach(), atol=1e-5)
    module.append(Function(lambda x: x / (x.norm() / 1e3 + torch.finfo(x.dtype).eps)))
    with pytest.raises(pb.InputError, match="in torch.bfloat16, the module computes something"):
        pb.jet(module.bfloat16(), TORUS, [1, 2])


@pytest.mark.parametrize(
    ("function", "cause", "remedy"),
    [
        (lambda x: x if x.sum() > 0 else -x, "takes a branch", "control flow"),
        (lambda x: torch.special.i0e(x), "i0e", "other operators"),
        (
            lambda x: torch.from_numpy(np.frombuffer(x.numpy().tobytes(), "f4")),
            "numpy",
            "PyTorch's operations",
        ),
    ],
    ids=["branch", "operator", "numpy"],
)
def test_a_failed_export_names_its_cause_and_its_module(function, cause, remedy):
    module = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Tanh(), Function(function)))
    with pytest.raises(pb.InputError) as caught:
        pb.jet(module, TORUS, [1, 2])
    assert "module '1.1'" in caught.value.message
    assert cause in caught.value.message and remedy in caught.value.help
    assert module.training and not module[0]._forward_hooks


def test_an_old_exporter_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.8.0+cpu"))
    with pytest.raises(ImportError, match="torch>=2.9"):
        pb.jet(nn.Tanh(), TORUS, [1, 2])


def test_a_loop_over_the_first_axis_gets_time_there():
    class Network(nn.RNNCell):
        def forward(self, x):
            state = None
            for step in x:
                state = super().forward(step, state)
            return state

    module, corners = Network(3, 4), torch.randn(2, 5, 3)
    value = pb.jet(module, pb.manifolds.span(*corners), [0]).value
    assert np.allclose(value, module(corners[0][:, None]).detach(), atol=1e-6)


def test_a_picture_reaches_a_channels_last_module_transposed():
    module = nn.Linear(3, 2)
    warps = pb.manifolds.image(np.random.default_rng(0).uniform(size=(3, 8, 8)), shift=(0, 1))
    truth = module(torch.tensor(warps.embed([0.3])).float().permute(0, 2, 3, 1)).detach()
    assert np.allclose(pb.jet(module, warps, [0.3]).value, truth.ravel(), atol=1e-6)
