"""The kernels that are fused for CUDA, compiled here as C++ so that no GPU is needed."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch
from conftest import DEVICE, ON_DEVICE, assert_same_geometry
from sketch import Sketch

import pullback as pb
from pullback._runner import device, fusion


class Compiler:
    """Stands in for PyTorch's. It builds all kernels that are waiting when one is first called."""

    def __init__(self, folder):
        self.folder, self.waiting, self.built = folder, {}, {}

    def _create_jit_fn(self, code):
        kernel = self._create_multi_output_jit_fn(code, 1)
        return lambda *operands: kernel(*operands)[0]

    def _create_multi_output_jit_fn(self, code, results):
        name, count = re.search(r"pullback_\w+", code)[0], len(re.findall(r"T x\d", code))
        assert count <= 8 and results <= 8
        cells = [f"p[{n}][i]" for n in range(count + results)]
        call = f"{name}<double>({', '.join(cells)})"
        call = call if results > 1 else f"{cells[-1]} = {name}<double>({', '.join(cells[:-1])})"
        loop = f"void run_{name}(double** p, long n) {{ for (long i = 0; i < n; i++) {call}; }}"
        self.waiting[name] = f'{code}\nextern "C" {loop}\n'

        def kernel(*operands):
            assert torch.float64 in {x.dtype for x in operands} <= {torch.float64, torch.bool}
            xs = [x.double().contiguous() for x in torch.broadcast_tensors(*operands)]
            xs += [torch.empty_like(xs[0]) for _ in range(results)]
            starts = (ctypes.c_void_p * len(xs))(*(x.data_ptr() for x in xs))
            self.load(name)(starts, ctypes.c_long(xs[0].numel()))
            return xs[count:]

        return kernel

    def load(self, name):
        if name not in self.built:
            path, source = self.folder / f"{name}.so", "".join(self.waiting.values())
            build = ["c++", "-shared", "-fPIC", "-include", "math.h", "-xc++", "-", "-o", path]
            subprocess.run(build, input=source, text=True, check=True)
            self.built |= {own: ctypes.CDLL(path)[f"run_{own}"] for own in self.waiting}
            self.waiting.clear()
        return self.built[name]


@pytest.fixture
def always_fusing(tmp_path, monkeypatch):
    if not DEVICE.startswith("cuda"):
        if shutil.which("c++") is None:
            pytest.skip("there is no C++ compiler")
        monkeypatch.setattr(fusion, "jiterator", Compiler(tmp_path))
    monkeypatch.setattr(device.Runner, "_is_worth_fusing", lambda *_: True)
    fusion._kernel.cache_clear()
    yield
    assert fusion._kernel.cache_info().currsize > 3
    fusion._kernel.cache_clear()


def functions(sketch, x):
    unit = sketch("Mul", sketch("Tanh", x), 0.9)
    plain = ["Exp", "Sin", "Cos", "Atan", "Sinh", "Erf", "Sigmoid", "Softplus", "Softsign", "Mish"]
    plain += ["Gelu", "Elu", "Relu", "LeakyRelu", "Abs", "HardSwish", "Asinh"]
    parts = [sketch(name, x) for name in plain]
    parts += [sketch(name, unit) for name in ("Tan", "Asin", "Acos", "Atanh")]
    parts += [sketch(name, sketch("Add", unit, 1.0)) for name in ("Log", "Sqrt", "Reciprocal")]
    parts += [sketch("Pow", sketch("Add", unit, 1.0), power) for power in (2.0, 1.7)]
    parts += [sketch("Clip", x, -0.3, np.inf), sketch("Max", x, unit)]
    return sketch("Concat", *parts, axis=1)


def attention(sketch, x):
    x = sketch("LayerNormalization", x, np.linspace(1, 2, 4), np.ones(4))
    scores = sketch("MatMul", x, sketch("Transpose", x, perm=[0, 1, 3, 2]))
    masked = sketch("Where", np.tri(4, dtype=bool), scores, -np.inf)
    return sketch("Add", x, sketch("MatMul", sketch("Softmax", masked), x))


def pooling(sketch, x):
    x = sketch("Conv", x, np.random.default_rng(0).normal(size=(3, 1, 2, 2)), np.ones(3))
    return sketch("MaxPool", sketch("Relu", x), kernel_shape=[2, 2], pads=[1] * 4)


@pytest.mark.parametrize("network", [functions, attention, pooling])
def test_fused_kernels_compute_the_same(always_fusing, network):
    sketch = Sketch(1, 4, 4)
    model = sketch.load(network(sketch, "x"))
    picture = np.random.default_rng(0).normal(size=(1, 4, 4))
    warps = pb.manifolds.image(picture, blur=0, mean=0.5, std=0.5, rotation=(0, 1), shift=(0, 1))
    settings = {"grid": 3, "layers": "output", "scale": 0}
    ours = pb.measure(model, warps, **settings, **ON_DEVICE)
    assert_same_geometry(ours, pb.measure(model, warps, **settings))
