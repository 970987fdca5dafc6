"""Only what varies and is read is computed, and the results are those of the whole model."""

import numpy as np
import pytest
import torch
import transformers
from conftest import ON_DEVICE, relative_error
from hooked import fisher_geometry
from sketch import Sketch
from torch import nn

import pullback as pb
from pullback._runner.device import Device

TOKENS, VARIED = 24, 21
SIZES = {"vocab_size": 200, "initializer_range": 0.1, "num_hidden_layers": 2}


@pytest.fixture
def widest(monkeypatch):
    """Gives the most rows of any product with a large weight, in the last graph for a device."""
    graphs, load = [], Device.load
    monkeypatch.setattr(Device, "load", lambda *given: graphs.append(given[1]) or load(*given))

    def rows(size):
        nodes = graphs[-1].nodes()
        products = [node for node in nodes if node[0] == "matmul" and node[3]]
        shapes = [node[2] for node in products if np.prod(nodes[node[1][1]][2]) in size]
        return [int(np.prod(shape[:-1])) for shape in shapes]

    return rows


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_decoder_runs_only_the_tokens_from_the_varied_one_on(widest, attention):
    torch.manual_seed(0)
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "attn_implementation": attention}
    config = transformers.LlamaConfig(**SIZES, **heads, hidden_size=64, intermediate_size=96)
    module, ids = transformers.LlamaForCausalLM(config), torch.arange(TOKENS).repeat(3, 1)
    ids[:, VARIED], inputs = torch.tensor([50, 60, 70]), {"input_ids": ids[:1]}
    vary = f"model.embed_tokens[{VARIED}]"
    span = pb.manifolds.span(*pb.activations(module, vary, {"input_ids": ids}))
    model = pb.Model.from_torch(module, ids, vary=vary, layers="output")
    metric, curvature = fisher_geometry(
        module, "model.embed_tokens", VARIED, inputs, span, np.array([0.2, 0.3]), 1e-4
    )
    how = {"points": [[0.2, 0.3]], "layers": "output[-1]", "ambient": "fisher", "dtype": "float64"}
    for where in ({}, ON_DEVICE):
        ours = pb.measure(model, span, **how, **where)["output[-1]"]
        assert relative_error(ours.metric[0], metric) < 1e-5
        assert relative_error(ours.curvature[0], curvature) < 1e-3
    assert max(widest([64 * 64, 64 * 96])) == TOKENS - VARIED
    assert max(widest([64 * 200])) == 1


def test_a_recurrent_network_runs_only_the_steps_after_a_late_change(widest):
    torch.manual_seed(0)
    module, rng = nn.RNN(3, 70, batch_first=True).double(), np.random.default_rng(0)
    corners = rng.normal(size=(1, 30, 3)).repeat(3, 0)
    corners[1:, 26] += rng.normal(size=(2, 3))
    span = pb.manifolds.span(*corners)
    model = pb.Model.from_torch(module, corners)

    def states(point):
        return module(torch.tensor(corners[0])[None] + torch.tensordot(point, edges, 1))[0]

    edges = torch.tensor(corners[1:] - corners[0])
    jacobian = torch.autograd.functional.jacobian(states, torch.tensor([0.2, 0.3]).double())
    for where in ({}, ON_DEVICE):
        ours = pb.jet(model, span, [[0.2, 0.3]], **where)
        assert relative_error(ours.jacobian[0], jacobian.reshape(-1, 2).numpy()) < 1e-7
        values = states(torch.tensor([0.2, 0.3]).double()).detach().numpy().ravel()
        assert relative_error(ours.value[0], values) < 1e-7
    # Three later steps read the state, each with six streams.
    assert len(widest([70 * 70])) == 3 * 6


@pytest.mark.parametrize("where", [{}, ON_DEVICE], ids=["kernels", "runner"])
def test_a_mask_that_varies_hides_nothing_and_a_fixed_layer_has_no_metric(where):
    rng, sketch = np.random.default_rng(0), Sketch(6, 200)
    hidden = sketch("Tanh", sketch("MatMul", "x", rng.normal(size=(200, 200)) / 14))
    is_seen = sketch("Cast", sketch("Greater", hidden, 0.0), to=1)
    masked = sketch("Add", hidden, sketch("Add", sketch("Mul", is_seen, 1e31), -1e31))
    model = sketch.load(hidden, shares := sketch("Softmax", masked))
    corners = rng.normal(size=(1, 6, 200)).repeat(3, 0)
    corners[1:, 4] += rng.normal(size=(2, 200))
    span, points = pb.manifolds.span(*corners), rng.random((3, 2))
    ours = pb.jet(model, span, points, shares, **where).value
    assert relative_error(ours, model.run(span.embed(points), shares).reshape(3, -1)) < 1e-9

    rows = pb.measure(model, span, grid=4, layers=f"{hidden}[*]", **where)
    assert [rows[name].metric.any() for name in rows] == [n == 4 for n in range(6)]
    assert (rows[f"{hidden}[0]"].status == pb.Status.SINGULAR).all()
