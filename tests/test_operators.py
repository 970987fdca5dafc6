"""Graph networks, volumes, spectra, modulated convolutions, routing and loops."""

import copy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from conftest import relative_error
from hooked import fisher_geometry
from sketch import Function, Sketch
from torch import nn

import pullback as pb


class Messages(nn.Module):
    """Attention over the edges of a graph, with each kind of scatter that such networks use."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("edges", torch.tensor([[0, 1, 2, 3, 3, 4], [1, 2, 1, 1, 0, 0]]))

    def forward(self, x):
        (source, target), h = self.edges, self.linear(x[0]).tanh()
        sent, spread = h[source], target[:, None].expand(-1, 3)
        largest = torch.zeros_like(h).scatter_reduce(0, spread, sent, "amax", include_self=False)
        weights = (sent - largest[target]).exp()
        total = torch.ones_like(h).scatter_add(0, spread, weights)
        return h.index_add(0, target, sent * weights / total[target])[None]


class Modulated(nn.Module):
    """StyleGAN2's convolution, whose weights the style scales."""

    def __init__(self):
        super().__init__()
        self.weight, self.image = nn.Parameter(torch.randn(3, 3, 3, 3)), torch.randn(1, 3, 4, 4)

    def forward(self, style):
        weight = self.weight * (1 + style[0, :, None, None])
        weight = weight * weight.square().sum((1, 2, 3), keepdim=True).rsqrt()
        image = nn.functional.conv2d(self.image.to(style.dtype), weight, padding=1).tanh()
        return nn.functional.conv_transpose2d(image, weight, stride=2)


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router, self.weights = nn.Linear(3, 4), nn.Parameter(torch.randn(4, 3, 3))

    def forward(self, x):
        scores = self.router(x[0])
        best, chosen = scores.topk(2)
        picked = torch.einsum("tkab,tb->tka", self.weights[chosen], x[0]).tanh()
        gates = torch.zeros_like(scores).scatter(1, chosen, best.softmax(-1))
        loads = torch.zeros_like(scores).scatter_add(1, chosen // 2, best)
        mixed = (gates.gather(1, chosen)[..., None] * picked).sum(1)
        return torch.cat([mixed.ravel(), loads.ravel(), x[0][scores.argmin(0) % 3].ravel()])[None]


def volume():
    return nn.Sequential(
        nn.Conv3d(2, 4, (3, 2, 3), (2, 1, 1), 1, groups=2), nn.BatchNorm3d(4), nn.Tanh(),
        nn.ConvTranspose3d(4, 2, 2, (2, 1, 2)), nn.AvgPool3d(2),
    )  # fmt: skip


def spectrogram(x):
    window = torch.hann_window(8, dtype=x.dtype)
    return torch.stft(x, 8, 3, window=window, return_complex=True).abs().square().log1p()


def filtered(x):
    spectrum = torch.fft.rfft2(x)
    return (
        torch.fft.irfft2(spectrum * spectrum) + torch.fft.ifft(torch.fft.fft(x.sin(), dim=1)).real
    )


MODELS = {
    "graph": (Messages, (5, 3)),
    "volume": (volume, (2, 5, 3, 4)),
    "modulated": (Modulated, (3,)),
    "experts": (Experts, (5, 3)),
    "spectrogram": (lambda: Function(spectrogram), (20,)),
    "filtered": (lambda: Function(filtered), (5, 6)),
}


@pytest.mark.parametrize("name", MODELS)
def test_jets_match_differences_of_the_module(name):
    torch.manual_seed(0)
    make, shape = MODELS[name]
    module, step = make().eval(), 1e-4
    line = pb.manifolds.span(*np.random.default_rng(0).normal(size=(2, *shape)))
    jet, exact = pb.jet(module, line, [0.4], dtype="float64"), copy.deepcopy(module).double()
    a, b, c = (
        exact(torch.tensor(line.embed([0.4 + n * step]))).detach().numpy().ravel()
        for n in (-1, 0, 1)
    )
    assert relative_error(jet.value[0], b) < 1e-6
    assert relative_error(jet.jacobian.ravel(), (c - a) / (2 * step)) < 1e-5
    assert relative_error(jet.hessian.ravel(), (a - 2 * b + c) / step**2) < 1e-4


def test_routing_is_marked_where_it_jumps_and_nowhere_else():
    s = Sketch(2)
    chosen = s("ArgMax", "x", axis=1)
    gain = s("Gather", np.array([1.0, 3.0]), chosen)
    model = s.load(s("Mul", s("Concat", "x", s("Sin", "x"), axis=1), gain))

    def measured(u):
        return pb.measure(
            model, pb.Manifold({"u": pb.Interval(*u)}, ["u", "0.33"]), grid=10, scale=0
        )

    steady, switching = measured((0.5, 1))["output"], measured((0, 1))["output"]
    assert (steady.status == 0).all()
    marked = np.flatnonzero(switching.status == pb.Status.JUMP)
    assert 3 in marked and set(marked) <= {2, 3}


def test_a_tie_that_only_reorders_the_chosen_is_no_jump():
    line = pb.Manifold({"u": pb.Interval(0, 1)}, ["u", "0.33", "0.72"])
    gains = torch.tensor([1.0, 2.0, 4.0])

    def routed(x):
        best, chosen = x.topk(2)
        return (best * gains[chosen]).sum(1, keepdim=True)

    status = pb.measure(Function(routed), line, grid=10)["output"].status
    marked = np.flatnonzero(status == pb.Status.JUMP)
    assert 3 in marked and set(marked) <= {2, 3}


def test_a_mixture_of_experts_runs_or_says_how():
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_local_experts": 4, "vocab_size": 12}
    heads = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.MixtralConfig(**sizes, **heads, initializer_range=0.3)
    torch.manual_seed(0)
    module, ids = transformers.MixtralForCausalLM(config), torch.tensor([[3, 5], [3, 7], [3, 1]])
    vary, inputs, point = "model.embed_tokens[1]", {"input_ids": ids[:1]}, np.array([0.1, 0.1])
    span = pb.manifolds.span(*pb.activations(module, vary, ids))
    settings = {"vary": vary, "inputs": inputs, "layers": "output[-1]", "ambient": "fisher"}
    with pytest.raises(pb.InputError, match='experts_implementation="batched_mm"'):
        pb.measure(module, span, **settings)
    module.set_experts_implementation("batched_mm")
    ours = pb.measure(module, span, points=point, scale=0, **settings)["output[-1]"]
    metric, curvature = fisher_geometry(module, "model.embed_tokens", 1, inputs, span, point)
    assert relative_error(ours.metric[0], metric) < 1e-5
    assert relative_error(ours.curvature[0], curvature) < 1e-3


def test_an_unsupported_operator_comes_with_its_module():
    module = nn.Sequential(nn.Linear(4, 4), nn.Sequential(Function(lambda x: x.view(2, 2).det())))
    with pytest.raises(pb.InputError, match='not supported: Det, in the module "1.0"'):
        pb.measure(module, pb.manifolds.torus())


def test_gelu_written_with_erfc_keeps_its_tail():
    s = Sketch(1)
    gate = s("Erfc", s("Mul", s("Neg", "x"), 0.5**0.5))
    x = np.array([[-9.0], [-1.0], [2.0]])
    exact = torch.tensor(x * 0.5) * torch.erfc(-torch.tensor(x) / 2**0.5)
    assert np.allclose(s.load(s("Mul", s("Mul", "x", 0.5), gate)).run(x), exact, 1e-12, 0)
    assert np.allclose(s.load(s("Erfc", "x")).run(x), torch.erfc(torch.tensor(x)), 1e-12, 0)


HEADER = '<ir_version: 10, opset_import: ["": 20, "local": 1]> g (float[1, 4, 2] x) => (float y)'
CELL = """
<domain: "local", opset_import: ["": 20]>
Cell <slope: float = 0.25> (h, u) => (next) {
    w = Constant <value = float[2, 2] {0.5, -1, 2, 0.3}> ()
    p = MatMul(h, w)  s = Add(p, u)  t = Tanh(s)
    next = LeakyRelu <alpha: float = @slope> (t)
}"""
PROGRAMS = {
    "while": """<int64 most = {9}, int64 last = {2}, bool go = {1}, float[1, 2] start = {0, 1}> {
        end, y = Loop(most, go, start) <body = b (int64 i, bool on, float[1, 2] h)
            => (bool more, float[1, 2] next, float[1, 2] seen) {
            u = Gather <axis = 1> (x, i)  next = local.Cell(h, u)
            seen = Identity(next)  more = Less(i, last)
        }>
    }""",
    "scan": """<float[1, 2] start = {0, 1}> {
        end, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
            scan_input_directions = [1], scan_output_axes = [-2], scan_output_directions = [1],
            body = b (float[1, 2] h, float[1, 2] u) => (float[1, 2] next, float[1, 2] seen) {
            half = local.Cell <slope = 0.5> (h, u)  next = local.Cell(half, u)  seen = Sin(next)
        }>
    }""",
    "nested": """<int64 turns = {3}, int64 two = {2}, bool go = {1}> {
        none = SequenceEmpty()
        all = Loop(turns, go, none) <body = b (int64 i, bool on, seq(float) old)
            => (bool more, seq(float) new) {
            early = Less(i, two)  more = Identity(on)
            z = If(early) <then_branch = t () => (float r) { r = Sin(x) },
                else_branch = e () => (float r) <float k = {3}> { r = Mul(x, k) }>
            new = SequenceInsert(old, z)
        }>
        y = ConcatFromSequence <axis = 1> (all)
    }""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_control_flow_and_functions_match_onnxruntime(name):
    proto = onnx.parser.parse_model(HEADER.replace("float y", "float[] y") + PROGRAMS[name] + CELL)
    x = np.random.default_rng(0).normal(size=(1, 4, 2)).astype(np.float32)
    (exact,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    model = pb.load_model(proto)
    for same in (model, copy.deepcopy(model)):
        assert relative_error(same.run(x)[0], exact.squeeze()) < 1e-6


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (
            """{ s = ReduceSum <keepdims = 0> (x)  c = Cast <to = 9> (s)
            y = If(c) <then_branch = t () => (float r) { r = Sin(x) },
                else_branch = e () => (float r) { r = Cos(x) }> }""",
            "its condition depends on the input",
        ),
        (
            """<bool go = {1}> { y = Loop("", go, x) <body = b (int64 i, bool on, float h)
                => (bool on, float h) {}> }""",
            "take more than",
        ),
        (
            """{ y = local.Self(x) }
            <domain: "local", opset_import: ["local": 1]> Self (a) => (b) { b = local.Self(a) }""",
            "more than 32 deep",
        ),
    ],
)
def test_control_flow_that_cannot_be_written_out_is_refused(program, message):
    with pytest.raises(pb.InputError, match=message):
        pb.load_model(onnx.parser.parse_model(HEADER + program)).run(np.ones((1, 4, 2)))
