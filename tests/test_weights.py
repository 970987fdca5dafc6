"""A module is exported once: its weights and inputs change afterwards."""

import copy
import pickle

import numpy as np
import onnx
import pytest
import torch
from conftest import EXAMPLE, relative_error
from torch import nn

import pullback as pb
from pullback._torch.weights import live_weights


class Medley(nn.Module):
    """It holds tensors in every way, and starts with values that an importer would like to fold."""

    def __init__(self):
        super().__init__()
        self.lstm, self.norm = nn.LSTM(3, 4, batch_first=True), nn.BatchNorm1d(4)
        self.a, self.b, self.prelu = nn.Linear(4, 4), nn.Linear(4, 4), nn.PReLU(init=1.0)
        self.b.weight = self.a.weight
        self.last = nn.utils.parametrizations.weight_norm(nn.Linear(4, 2))
        self.half_, self.one = nn.Parameter(torch.tensor(0.5)), nn.Parameter(torch.tensor(1.0))
        self.floor, self.power = nn.Parameter(torch.tensor(0.0)), nn.Parameter(torch.tensor(2.0))
        self.register_buffer("shift", torch.zeros(4), persistent=False)
        self.register_buffer("order", torch.arange(4))
        self.plain, self.table = torch.ones(4), {"gains": [torch.ones(4)]}

    def forward(self, x, state=None, gain=None, squash=True):
        h = self.prelu(self.a(self.norm(self.lstm(x, state)[0][:, -1])))
        h = self.half_ * h * (self.one + torch.erf(h / 2**0.5)) * (self.one / self.half_)
        h = self.b(torch.maximum(h, self.floor))[:, self.order] + self.shift
        h = self.last(h * self.plain * self.table["gains"][0]).abs() ** self.power
        return (h.tanh() if squash else h) * gain


def shaken(module, seed):
    torch.manual_seed(seed)
    module = copy.deepcopy(module)
    with torch.no_grad():
        tensors = [*module.parameters(), *module.buffers(), module.plain, *module.table["gains"]]
        for tensor in filter(torch.is_floating_point, tensors):
            tensor += 0.2 * torch.rand_like(tensor)
    module.order = module.order.flip(0)
    return module.eval()


X = torch.tensor(np.random.default_rng(0).normal(size=(1, 5, 3)), dtype=torch.float32)
INPUTS = {"state": (torch.zeros(1, 1, 4), torch.ones(1, 1, 4)), "gain": torch.ones(1, 2)}


@pytest.fixture(scope="module")
def converted():
    torch.manual_seed(0)
    module = Medley().eval()
    return module, pb.Model.from_torch(module, X, inputs=INPUTS | {"squash": True})


@pytest.fixture
def no_export(converted, monkeypatch):
    monkeypatch.setattr(torch.onnx, "export", None)
    return converted


def agrees(model, module, **inputs):
    return relative_error(model.run(X), module(X, **INPUTS | inputs).detach().numpy()) < 1e-5


def test_new_weights_come_from_a_module_or_its_state(no_export):
    module, model = no_export
    other = shaken(module, 1)
    assert agrees(pickle.loads(pickle.dumps(model)).with_weights(other), other)
    assert agrees(model, module) and not agrees(model, other)

    # A state has neither plain tensors nor buffers that are not persistent.
    state, loaded = other.state_dict(), copy.deepcopy(module)
    loaded.load_state_dict(state)
    assert agrees(model.with_weights(state), loaded)
    assert agrees(model.with_weights({x: state[x] for x in state if x != "b.weight"}), loaded)


def test_weights_that_do_not_fit_are_refused(no_export):
    module, model = no_export
    state = module.state_dict()
    for change, message in [
        ({"b.weight": state["b.weight"] + 1}, "were one tensor"),
        ({"a.bias": torch.ones(5)}, r"has the shape \[4\]"),
        ({"c.bias": torch.ones(4)}, "has no 'c.bias'"),
    ]:
        with pytest.raises(pb.InputError, match=message):
            model.with_weights(state | change)
    with pytest.raises(pb.InputError, match="lacks 'a.bias'"):
        model.with_weights({x: state[x] for x in state if x != "a.bias"})
    other = copy.deepcopy(module)
    other.norm.eps = 0.1
    with pytest.raises(pb.InputError, match="differs from the module at the layer 'norm'"):
        model.with_weights(other)
    with pytest.raises(pb.InputError, match="has no tensor"):
        model.with_weights(nn.Linear(3, 3))


def test_inputs_and_what_varies_change(no_export):
    module, model = no_export
    state, gain = (torch.randn(1, 1, 4), torch.randn(1, 1, 4)), torch.randn(1, 2)
    changed = model.with_inputs({"state": state}).with_inputs({"gain": gain, "squash": True})
    assert agrees(changed, module, state=state, gain=gain)
    line = pb.manifolds.span(gain[0], 2 * gain[0])
    jet = pb.jet(model, line, [0], vary="gain", inputs={"x": X})
    exact = module(X, **INPUTS | {"gain": gain}).detach().numpy()
    assert relative_error(jet.jacobian[..., 0], exact) < 1e-5
    with pytest.raises(pb.InputError, match="converted with another 'squash'"):
        model.with_inputs({"squash": False})


def test_only_indices_and_exponents_are_frozen(converted):
    module, model = converted
    live = live_weights(module, model._conversion)
    held = [*module.parameters(), *module.buffers(), module.plain, *module.table["gains"]]
    assert {id(x) for x in held if x is not module.norm.num_batches_tracked} <= {
        *map(id, live.values())
    }
    frozen = model._with_named_weights()._native.frozen_weights([5, 3], ["output"])
    assert {id(live[x]) for x in frozen if x in live} == {id(module.order), id(module.power)}


def test_a_state_is_refused_where_the_mode_rewrites_weights():
    class Merging(nn.Linear):
        def train(self, mode=True):
            self.weight.data += 0 if mode == self.training else -1 if mode else 1
            return super().train(mode)

    module, x = Merging(3, 2), torch.ones(1, 3)
    model = pb.Model.from_torch(module, x)
    with pytest.raises(pb.InputError, match="rewrites its weights"):
        model.with_weights(module.state_dict())
    other = Merging(3, 2)
    assert np.allclose(model.with_weights(other).run(x), other.eval()(x).detach(), atol=1e-6)


def test_what_a_module_caches_on_its_first_call_follows_its_weights():
    class Caching(nn.Linear):
        cache = None

        def forward(self, x):
            self.cache = self.weight.sum(0) if self.cache is None else self.cache
            return x * self.cache

    module, other, x = Caching(3, 2), Caching(3, 2), torch.ones(1, 3)
    model = pb.Model.from_torch(module, x).with_weights(other.state_dict())
    assert module.cache is None and np.allclose(model.run(x), other(x).detach(), atol=1e-6)


def test_a_module_that_remembers_its_device_runs_on_the_cpu_and_keeps_it():
    class Placed(nn.Module):
        def __init__(self):
            super().__init__()
            self.device, self.where = torch.device("cuda"), "cuda:1"

        def forward(self, x):
            return x.to(self.where) + torch.ones(2, device=self.device)

    module = Placed()
    assert np.allclose(pb.Model.from_torch(module, torch.ones(1, 2)).run([[1, 2]]), [[2, 3]])
    assert (module.device.type, module.where) == ("cuda", "cuda:1")


def test_a_proto_is_a_model_whose_weights_can_change():
    proto, torus = onnx.load(EXAMPLE), pb.manifolds.torus()
    before = pb.load_model(proto)
    assert np.array_equal(pb.jet(proto, torus, [1, 2]).value, pb.jet(EXAMPLE, torus, [1, 2]).value)
    weight = proto.graph.initializer[0]
    doubled = 2 * onnx.numpy_helper.to_array(weight)
    weight.CopyFrom(onnx.numpy_helper.from_array(doubled, weight.name))
    after = before.with_weights({weight.name: doubled})
    assert np.array_equal(pb.jet(after, torus, [1, 2]).value, pb.jet(proto, torus, [1, 2]).value)
    with pytest.raises(pb.InputError, match='no weight "nothing"'):
        before.with_weights({"nothing": doubled})
