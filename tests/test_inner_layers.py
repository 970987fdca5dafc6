"""Manifolds that start at an inner layer, against the module with a hook."""

import copy
import pickle

import numpy as np
import onnx
import pytest
import torch
import transformers
from conftest import command, relative_error
from hooked import fisher_geometry, replacing
from torch import nn

import pullback as pb
from pullback._torch.taps import Tapped

IDS = torch.tensor([[3, 5, 7, 2], [3, 5, 9, 2], [3, 5, 1, 2]])
SIZES = {"vocab_size": 12, "initializer_range": 0.3, "num_hidden_layers": 2}
LLAMA = SIZES | {"hidden_size": 16, "num_attention_heads": 4, "num_key_value_heads": 2}


def gpt2():
    config = transformers.GPT2Config(**SIZES, n_embd=16, n_head=2, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config), "transformer.h.0", {}


def llama():
    config = transformers.LlamaConfig(**LLAMA, intermediate_size=24)
    return transformers.LlamaForCausalLM(config).bfloat16(), "model.layers.0", {}


def t5():
    config = transformers.T5Config(
        vocab_size=12, d_model=16, d_kv=4, d_ff=24, num_layers=1, num_heads=2
    )
    inputs = {"decoder_input_ids": torch.tensor([[0, 4]] * 3)}
    return transformers.T5ForConditionalGeneration(config), "encoder.block.0", inputs


@pytest.mark.parametrize("make", [gpt2, llama, t5])
def test_fisher_geometry_between_three_activations(make):
    torch.manual_seed(0)
    module, block, inputs = make()
    batch, vary, point = {"input_ids": IDS, **inputs}, f"{block}[2]", np.array([0.3, 0.4])
    span = pb.manifolds.span(*pb.activations(module, vary, batch))
    inputs = {name: rows[:1] for name, rows in batch.items()}
    settings = {"points": point, "layers": "output[-1]", "ambient": "fisher", "scale": 0}
    ours = pb.measure(module, span, vary=vary, inputs=inputs, **settings)["output[-1]"]
    metric, curvature = fisher_geometry(module, block, 2, inputs, span, point)
    assert relative_error(ours.metric[0], metric) < 1e-5
    assert relative_error(ours.curvature[0], curvature) < 1e-3


@pytest.fixture(scope="module")
def language():
    torch.manual_seed(0)
    module = gpt2()[0].eval()
    return module, pb.Model.from_torch(module, IDS)


def test_one_conversion_serves_any_layer_and_any_prompt(language, monkeypatch):
    module, model = language
    monkeypatch.setattr(torch.onnx, "export", None)
    rng = np.random.default_rng(0)
    for path, index, name, ids in [
        ("transformer.wte", np.s_[1], "[1]", IDS[:1]),
        ("transformer.h.1.ln_1", np.s_[1:, 3:14:4], "[1:, 3:14:4]", IDS[1:2]),
        ("transformer.h.0.attn.c_proj", np.s_[-1, 8:16], ":input[-1, 8:16]", IDS[2:]),
        # The block's skip connection reads the same tensor, and must keep its own.
        ("transformer.h.0.ln_1", np.s_[:], ":input", IDS[2:]),
    ]:
        varied = pickle.loads(pickle.dumps(model.with_inputs({"input_ids": ids}, vary=path + name)))
        x = rng.normal(size=varied.input_shape)
        with replacing(module, path, index, x, is_input=":input" in name):
            assert relative_error(varied.run(x[None]), module(ids).logits.detach().numpy()) < 1e-5
        assert np.array_equal(varied.run(x[None], "input")[0], x)
    assert varied.default_layers == ["input", "transformer.h.0", "transformer.h.1", "output"]
    for layer in ("transformer.h.0.mlp.c_proj:input[-1, :5]", "output[mean]"):
        ours, theirs = (pb.activations(x, layer, {"input_ids": IDS}) for x in (model, module))
        assert len(ours) == 3 and relative_error(ours, theirs) < 1e-5
    assert np.array_equal(pb.activations(module, layer, IDS), theirs)


def test_new_weights_reach_the_layers_before_the_varied_one(language):
    module, model = language
    other, x = copy.deepcopy(module), np.ones(16)
    other.transformer.wpe.weight.data *= -1
    varied = model.with_inputs(vary="transformer.h.0[2]").with_weights(other)
    with replacing(other, "transformer.h.0", 2, x):
        assert relative_error(varied.run([x]), other(IDS[:1]).logits.detach().numpy()) < 1e-5


def test_heads_share_out_the_metric(language):
    model, vary = language[1], "transformer.wte[2]"
    span = pb.manifolds.span(*pb.activations(model, vary, IDS))
    whole = "transformer.h.*.attn.c_proj:input"
    layers = [f"{whole}[-1]", f"{whole}[-1, :8]", f"{whole}[-1, 8:]", "transformer.h.*[-1]"]
    geometry = pb.measure(model, span, vary=vary, grid=3, layers=layers)
    assert len(geometry.layers) == 8 and geometry.layers[3::4] == [
        "transformer.h.0[-1]",
        "transformer.h.1[-1]",
    ]
    for start in (0, 4):
        both, first, second = (geometry[x].metric for x in geometry.layers[start : start + 3])
        assert relative_error(first + second, both) < 1e-12 < relative_error(first, both)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "name a layer to vary"),
        ({"vary": "input_ids"}, "token ids have no derivative"),
        ({"vary": "transformer.h.0[4]"}, "past an axis of length 4"),
        ({"vary": "transformer.h.0[2, 8:17]"}, "past an axis of length 16"),
        ({"vary": "transformer.h.0[2, 8:8]"}, "is empty"),
        ({"vary": "transformer.h.0[mean]"}, "cannot vary"),
        ({"vary": "transformer.h.0"}, r"takes the shape \[4, 16\]"),
        ({"vary": "transformer.h.7[2]"}, "did you mean"),
        ({"vary": "transformer.h.1[2]", "layers": "transformer.h.0"}, "does not depend on"),
        ({"vary": "transformer.h.0[2]", "layers": "h.*"}, "no layer fits"),
        ({"vary": "transformer.h.0[2]", "inputs": {"input_ids": [[1]]}}, "takes the shape"),
        ({"vary": "transformer.h.0[2]", "inputs": {"attention_mask": IDS[:1]}}, "without"),
    ],
)
def test_what_cannot_vary_is_refused(language, settings, message):
    with pytest.raises(pb.PullbackError, match=message):
        pb.measure(language[1], pb.manifolds.span(*np.eye(16)[:2]), grid=2, **settings)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.relu = nn.Conv2d(2, 2, 3, padding=1), nn.ReLU(inplace=True)
        self.inner, self.head = nn.Conv2d(2, 2, 3, padding=1), nn.Linear(32, 3)

    def forward(self, x):
        y = self.conv(x)
        y[:, 0] += 1
        y += self.inner(self.relu(y))
        return self.head(y.flatten(1))


def test_layers_that_are_changed_in_place():
    torch.manual_seed(0)
    module, x = Residual(), torch.randn(1, 2, 4, 4)
    model, new = pb.Model.from_torch(module, x), np.random.default_rng(0).normal(size=(2, 4, 4))
    with pytest.raises(pb.InputError, match="changes in place"):
        model.with_inputs(vary="relu:input")
    with pytest.raises(pb.InputError, match='needs a value for "x"'):
        model.with_inputs(vary="inner").run(new[None])
    with replacing(module, "inner", np.s_[:], new):
        exact = module(x).detach().numpy()
    assert relative_error(model.with_inputs({"x": x}, vary="inner").run(new[None]), exact) < 1e-5
    # All of the last layer's input is replaced, so that the model's own input does not matter.
    exact = module.head(torch.tensor(new).float().ravel()).detach().numpy()
    assert relative_error(model.with_inputs(vary="head:input").run([new.ravel()])[0], exact) < 1e-5


@pytest.mark.filterwarnings("ignore")
def test_in_a_file_an_input_that_a_skip_connection_reads_cannot_vary_alone(tmp_path):
    class Skipping(nn.Sequential):
        def forward(self, x):
            return (h := self[0](x)) + self[1](h)

    module, path = Skipping(nn.Linear(2, 2), nn.Linear(2, 2)), tmp_path / "skip.onnx"
    torch.onnx.export(module, (torch.ones(1, 2),), path, dynamo=False)
    with pytest.raises(pb.InputError, match="other modules read the same tensor"):
        pb.load_model(path).with_inputs(vary="1:input")
    h = torch.tensor([[1.0, -2.0]])
    assert np.allclose(
        pb.load_model(path).with_inputs(vary="0").run(h), (h + module[1](h)).detach()
    )


def test_a_part_of_an_input_varies():
    torch.manual_seed(0)
    module, x = nn.GRU(3, 4, batch_first=True), torch.randn(1, 5, 3)
    ends = torch.randn(2, 3)
    jet = pb.jet(module, pb.manifolds.span(*ends), [1], vary="input[2]", inputs={"input": x})
    with pytest.raises(pb.InputError, match="no argument or layer 'inptu'"):
        pb.jet(module, pb.manifolds.span(*ends), [1], vary="inptu")
    x[0, 2] = ends[1]
    assert relative_error(jet.value[0], module(x)[0].detach().numpy().ravel()) < 1e-5


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(12, 6), nn.Linear(6, 12)
        self.blocks = nn.Sequential(*(nn.Sequential(nn.Linear(6, 6), nn.Tanh()) for _ in range(2)))

    def forward(self, ids, mask):
        return self.head((self.blocks(self.embed(ids)) * mask[..., None]).cumsum(1))


@pytest.mark.filterwarnings("ignore")
def test_a_file_of_token_ids_with_the_command(tmp_path):
    torch.manual_seed(0)
    module, path, axes = Words().eval(), tmp_path / "words.onnx", {0: "batch", 1: "tokens"}
    names = {"input_names": ["ids", "mask"], "dynamic_axes": {"ids": axes, "mask": axes}}
    torch.onnx.export(module, (IDS, IDS * 0 + 1), path, dynamo=False, **names)
    assert "blocks.0" in command("layers", path).stdout
    assert (
        "(4, 12)" in command("layers", path, "--input", "ids=3,5,7,2", "--input", "mask=1").stdout
    )

    taken, given = (pb.activations(path, x, {"ids": IDS}) for x in ("blocks.1:input", "blocks.0"))
    assert np.array_equal(taken, given)
    corners = pb.activations(onnx.load(path), "blocks.0[2]", {"ids": IDS, "mask": 1})
    assert (
        relative_error(corners, module.blocks[0](module.embed(IDS))[:, 2].detach().numpy()) < 1e-6
    )
    for n, corner in enumerate(corners):
        np.save(tmp_path / f"{n}.npy", corner)
    (tmp_path / "span.toml").write_text('embedding.span = ["0.npy", "1.npy", "2.npy"]')
    arguments = [path, "--manifold", tmp_path / "span.toml", "--out", tmp_path / "out", "--grid", 5]
    assert "name a layer to vary" in command("measure", *arguments).stderr
    arguments += ["--vary", "blocks.0[2]", "--input", "ids=3,5,7,2", "--input", "mask=1"]
    done = command("measure", *arguments, "--layers", "output[-1]", "--ambient", "fisher")
    assert done.returncode == 0, done.stderr
    inputs, span = {"ids": IDS[:1], "mask": torch.ones(1, 4)}, pb.manifolds.span(*corners)
    metric, curvature = fisher_geometry(module, "blocks.0", 2, inputs, span, np.array([0.5, 0.5]))
    ours = pb.load(tmp_path / "out")["output[-1]"]
    assert relative_error(ours.metric[2, 2], metric) < 1e-6
    assert relative_error(ours.curvature[2, 2], curvature) < 1e-4


def test_activations_come_in_batches_unless_the_module_mixes_them(monkeypatch):
    class Centred(torch.nn.Module):
        def forward(self, x):
            return 2 * x - x.mean(0)

    batch, calls = torch.randn(100, 3, dtype=torch.float64), []
    batch[-1] = batch[0]
    plain = torch.nn.Linear(3, 2).double()
    expected = plain(batch).detach()
    values = Tapped.values
    monkeypatch.setattr(Tapped, "values", lambda *given: calls.append(1) or values(*given))
    assert np.allclose(pb.activations(plain, "output", batch), expected)
    assert len(calls) < 10
    assert np.allclose(pb.activations(Centred(), "output", batch), batch)
