"""Numbers reach a model along the axes that it means, or the call is refused."""

import pickle

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from sketch import Sketch
from torch import nn

import pullback as pb

RNG = np.random.default_rng(1)


@pytest.mark.parametrize("declared", [(12, 16, 3), ("H", "W", 3), ("H", "W", "C"), ("H", "W", 1)])
def test_a_picture_reaches_a_channels_last_model_transposed(declared):
    """Keras, TensorFlow and Flax take (height, width, channels)."""
    channels, s = 1 if declared[2] == 1 else 3, Sketch(*declared)
    warps = pb.manifolds.image(RNG.uniform(size=(channels, 12, 16)), rotation=(-0.5, 0.5))
    weights = RNG.normal(size=(channels, 2))
    model = s.load(s("MatMul", "x", weights))
    truth = warps.embed([0.1])[0].transpose(1, 2, 0) @ weights
    assert np.allclose(pb.jet(model, warps, [0.1]).value, truth.ravel(), atol=1e-6)
    assert pb.analyses.layer_participation_ratio(model, warps, "output", points=8).variances >= 1


@pytest.mark.parametrize(
    ("given", "declared", "fits"),
    [
        ((8, 8, 3), (3, 8, 8), False),
        ((3, 6), (6, 3), False),
        ((4, 6), (2, 2, 6), False),
        ((18,), (6, 3), True),
        ((6, 3), (18,), True),
        ((1, 6, 3), (6, 3, 1), True),
    ],
)
def test_only_flat_inputs_are_reshaped(given, declared, fits):
    s, corners = Sketch(*declared), RNG.normal(size=(2, *given))
    model, span = s.load(s("Neg", "x")), pb.manifolds.span(*corners)
    for run in (lambda: pb.jet(model, span, [0]).value, lambda: model.run(corners[:1])):
        if fits:
            assert np.allclose(run().ravel(), -corners[0].ravel())
        else:
            with pytest.raises(pb.InputError, match="takes the shape"):
                run()


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.gru = nn.Linear(4, 4), nn.GRU(4, 5)

    def forward(self, x):
        return self.gru(self.fc(x))[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("axes", [{}, {0: "T", 1: "B"}, {0: "batch"}, {1: "B"}], ids=str)
@pytest.mark.parametrize(
    "make", [Recurrent, lambda: nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8))]
)
def test_time_is_not_taken_for_the_batch(make, axes, tmp_path):
    module, path = make().eval(), tmp_path / "model.onnx"
    x = torch.tensor(RNG.normal(size=(6, 1, 4)), dtype=torch.float32)
    torch.onnx.export(module, (x,), path, dynamo=False, input_names=["x"], dynamic_axes={"x": axes})
    jet = pb.jet(path, pb.manifolds.span(x[:, 0], 2 * x[:, 0]), [0])
    assert np.allclose(jet.value, module(x).detach().ravel(), atol=1e-5)


@pytest.mark.parametrize("batch_first", [True, False])
def test_rows_of_formulas_are_time_steps(batch_first, tmp_path):
    gru, rows = nn.GRU(2, 3, batch_first=batch_first), [["cos(u)", "sin(u)"], [0, "u"], [0, 0.5]]
    (tmp_path / "cue.toml").write_text(
        f"coordinates.u.interval = [0, 1]\nembedding.formulas = {rows}"
    )
    cue = pb.Manifold({"u": pb.Interval(0, 1)}, rows)
    x = torch.tensor([[np.cos(0.3), np.sin(0.3)], [0, 0.3], [0, 0.5]], dtype=torch.float32)
    assert np.allclose(pb.jet(gru, cue, [0.3]).value, gru(x)[0].detach().ravel(), atol=1e-6)
    pb.measure(None, cue, grid=2).save(tmp_path / "cue.npz")
    for same in (pb.manifolds.load(tmp_path / "cue.toml"), pickle.loads(pickle.dumps(cue))):
        assert np.array_equal(same.embed([0.3]), cue.embed([0.3]))
    assert pb.load(tmp_path / "cue.npz").layers == ["input"]
    with pytest.raises(pb.InputError, match="rows of one length"):
        pb.Manifold({"u": pb.Interval(0, 1)}, [["u", 0], ["u"]])


def test_a_fixed_input_follows_the_batch_of_a_time_first_model(tmp_path):
    port, s = helper.make_tensor_value_info, Sketch()
    total = s("CumSum", s("Mul", "x", "mask"), 0)
    starts = [port("x", 1, ["T", "B", 2]), port("mask", 1, ["T", "B", 1])]
    graph = helper.make_graph(s.nodes, "sum", starts, [port(total, 1, None)], s.weights)
    onnx.save(helper.make_model(graph), tmp_path / "sum.onnx")
    x, mask = RNG.normal(size=(1, 3, 2)), np.array([[1], [0], [1]])
    model = pb.load_model(tmp_path / "sum.onnx").with_inputs({"mask": mask})
    assert np.allclose(model.run(x), (x * mask).cumsum(1))


@pytest.mark.parametrize("operator", ["Loop", "If"])
def test_a_tensor_that_a_subgraph_reads_counts_as_used(operator):
    """The subgraph reads a tensor from outside, as those of JAX and Keras do."""
    port, s = helper.make_tensor_value_info, Sketch(4)
    add = helper.make_node("Add", [hidden := s("Tanh", "x"), hidden], ["next"])
    if operator == "Loop":
        starts = [port("i", 7, []), port("go", 9, []), port("sum", 1, None)]
        body = helper.make_graph([add], "body", starts, [starts[1], port("next", 1, None)])
        first = s("Loop", 3, True, np.zeros((1, 4)), body=body)
    else:
        branch = helper.make_graph([add], "branch", [], [port("next", 1, None)])
        first = s("If", True, then_branch=branch, else_branch=branch)
    assert s.load(s("Neg", first)).default_layers == ["input", "hidden0", "output"]
    assert np.allclose(s.load(s("Neg", first), s("Sin", "x")).run(np.ones((1, 4))), -2 * np.tanh(1))


def test_an_output_of_an_unknown_operator_is_not_passed_over():
    s = Sketch(4)
    first = s("OneHot", np.arange(4), 4, s("ReduceMax", "x"))
    with pytest.raises(pb.InputError, match="not supported: OneHot"):
        s.load(first, s("Sin", "x")).run(np.ones((1, 4)))


@pytest.mark.parametrize("dtype", ["?", "<f2", ">f2", ">f4", ">i2"])
def test_arrays_of_any_real_type_are_read(dtype, tmp_path):
    corner = np.asfortranarray([[0, 1.5, -2], [3, 0, 0.1]]).astype(dtype)
    np.save(tmp_path / "x.npy", corner)
    (tmp_path / "span.toml").write_text('embedding.span = ["x.npy", "x.npy"]')
    assert np.array_equal(pb.manifolds.load(tmp_path / "span.toml").embed([0.5])[0], corner)


def test_a_big_endian_picture_runs_from_0_to_1():
    levels = RNG.integers(0, 65536, (8, 8))
    big = pb.manifolds.image(levels.astype(">u2"), shift=(0, 1))
    assert np.allclose(big.embed([0]), pb.manifolds.image(levels / 65535, shift=(0, 1)).embed([0]))
