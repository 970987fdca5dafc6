"""The PyTorch runner against the kernels. PULLBACK_TEST_DEVICE names the device."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import (
    DEVICE,
    EXAMPLE,
    ON_DEVICE,
    assert_same_geometry,
    random_weights,
    relative_error,
)
from sketch import Function, Sketch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

import pullback as pb
from pullback._runner import device, operations
from pullback._runner.program import Loaded, Program
from pullback._runner.reads import output_for

TORUS = pb.manifolds.torus()
PLANE = pb.Manifold({"x": pb.Interval(-1, 1), "y": pb.Interval(-1, 1)}, ["x", "y"])


def both(model, manifold, **settings):
    """The result on the device, once it has been found to be that of the kernels."""
    ours = pb.measure(model, manifold, **settings, **ON_DEVICE)
    assert_same_geometry(ours, pb.measure(model, manifold, **settings))
    return ours


def surface(function):
    """The graph of a function of x and y."""
    return Function(lambda p: torch.stack([p[:, 0], p[:, 1], function(p[:, 0], p[:, 1])], 1))


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("activation", ["Tanh", "Relu", "Softplus", "Elu", "Gelu"])
def test_every_field_is_that_of_the_kernels(mlp, k, activation):
    angles = {f"t{n}": pb.Periodic(0, 2 * np.pi) for n in range(k)}
    manifold = pb.Manifold(angles, [f"{f}({t})" for t in angles for f in ("cos", "sin")])
    model = mlp(random_weights([2 * k, 17, 9]), activation)
    both(model, manifold, grid=[50, 21, 7][k - 1], fields=["christoffel", "ricci", "riemann"])


def test_the_sphere_has_curvature_one_and_the_result_says_where_it_ran(tmp_path):
    geometry = pb.measure(None, pb.manifolds.sphere(), grid=20, **ON_DEVICE)
    np.testing.assert_allclose(geometry["input"].curvature, 1, 1e-12)
    geometry.save(tmp_path / "sphere.npz")
    assert pb.load(tmp_path / "sphere.npz").device == geometry.device
    assert geometry.device.startswith(f"torch {DEVICE}")
    assert pb.measure(None, TORUS, grid=4, device="cpu").device == "cpu"


def test_pictures_the_fisher_metric_and_many_coordinates(mlp):
    rng = np.random.default_rng(0)
    warps = pb.manifolds.image(rng.random((3, 9, 11)), rotation=(0, 2 * np.pi), scale=(0.5, 1.5))
    both(None, warps, grid=5)
    both(mlp(random_weights([4, 9, 5]), "Identity"), TORUS, grid=9, ambient="fisher")
    span = pb.manifolds.span(*rng.normal(size=(21, 30)))
    both(mlp(random_weights([30, 40])), span, points=rng.random((11, 20)), curvature=False)


@pytest.mark.parametrize("units", [1, 100])
def test_digits_that_inner_products_lose_are_fetched(units):
    squeeze = 1e-7
    skewed = ["x + y", f"{squeeze} * (x - y)", f"{squeeze} * (x - y) * (x + y)"]
    # The same surface in many dimensions, whose streams are factorised in pieces.
    spread = pb.Manifold(PLANE.coordinates, [f"({x}) / {units**0.5}" for x in skewed * units])
    layer = pb.measure(None, spread, grid=11, **ON_DEVICE)["input"]
    x, y = np.moveaxis(pb.measure(None, PLANE, grid=11).points, -1, 0)
    # This is the graph of uv, with u = x + y and v = squeeze·(x − y).
    exact = -1 / (1 + (x + y) ** 2 + (squeeze * (x - y)) ** 2) ** 2
    np.testing.assert_allclose(layer.curvature, exact, 1e-6)


@pytest.mark.parametrize(
    ("function", "status"),
    [
        (lambda x, y: x * y + (x > 0.3), pb.Status.JUMP),
        (lambda x, y: torch.log(x) * y, pb.Status.OVERFLOW),
        (
            lambda x, y: (20 * x).cosh() - (20 * x).sinh() + y * y - (-20 * x).exp(),
            pb.Status.ROUNDING,
        ),
    ],
)
def test_marks_are_those_of_the_kernels(function, status):
    model = pb.Model.from_torch(surface(function), torch.tensor([[0.5, 0.1]]).double())
    ours, theirs = (
        pb.measure(model, PLANE, grid=24, layers="output", **where)["output"].status
        for where in (ON_DEVICE, {})
    )
    assert (theirs == status).any() and (theirs == pb.Status.OK).any()
    # Jitter is random, so a point near the tolerance may fall on either side.
    assert (ours != theirs).mean() <= (0.15 if status == pb.Status.ROUNDING else 0)


def test_a_product_of_constants_may_have_more_axes_than_its_left_factor():
    rng, sketch = np.random.default_rng(0), Sketch(1, 3, 4)
    model = sketch.load(sketch("Tanh", sketch("MatMul", rng.normal(size=(1, 6, 3)), "x")))
    both(model, pb.manifolds.span(*rng.normal(size=(3, 1, 3, 4))), grid=3)


def test_a_smooth_function_written_with_ties_is_right():
    bowl = surface(lambda x, y: (torch.maximum(x, y) - (x - y).abs() / 2) ** 2 + x * y)
    both(pb.Model.from_torch(bowl, torch.tensor([[0.5, 0.1]]).double()), PLANE, grid=6, scale=0)


@pytest.mark.parametrize("where", [{}, ON_DEVICE], ids=["kernels", "runner"])
def test_jets_of_several_layers_and_of_either_order(mlp, where):
    weights, points = random_weights([4, 30, 7]), np.random.default_rng(0).normal(size=(137, 2))

    def hidden(p, depth):
        x = torch.stack([p[0].cos(), p[0].sin(), p[1].cos(), p[1].sin()])
        for w, b in weights[:depth]:
            x = torch.tanh(x @ torch.tensor(w) + torch.tensor(b))
        return x

    full = pb.jet(mlp(weights), TORUS, points, ["h1", "h0"], **where)
    first = pb.jet(mlp(weights), TORUS, points, layers=["h1", "h0"], order=1, **where)
    assert list(full) == list(first) == ["h0", "h1"] and first["h0"].hessian is None
    for depth, name in enumerate(full, 1):
        orders = [hidden, torch.func.jacrev(hidden), torch.func.jacrev(torch.func.jacrev(hidden))]
        exact = [torch.vmap(f, (0, None))(torch.tensor(points), depth) for f in orders]
        for jet in full[name], first[name]:
            for ours, theirs in zip([jet.value, jet.jacobian, jet.hessian], exact):
                assert ours is None or relative_error(ours, theirs.numpy()) < 1e-12
    with pytest.raises(pb.InputError, match="order"):
        pb.jet(None, TORUS, points, order=3)


@pytest.fixture
def long_run(mlp):
    """The arguments of a measurement of several tasks, which is worth a checkpoint."""
    model = pb.load_model(mlp(random_weights([4, 128, 128])))
    return {"model": model, "manifold": TORUS, "grid": 450, "layers": "h1", "dtype": "float32"}


def test_an_interrupted_run_resumes_on_its_device(long_run, tmp_path, monkeypatch):
    path, calls, run = tmp_path / "blocks", [], device.Runner.__call__

    def failing(runner, inputs, reads, seed):
        calls.append(len(inputs) if len(inputs) > 10_000 else 0)
        if np.count_nonzero(calls) == 4:
            raise KeyboardInterrupt
        return run(runner, inputs, reads, seed)

    monkeypatch.setattr(device.Runner, "__call__", failing)
    with pytest.raises(KeyboardInterrupt):
        pb.measure(**long_run, checkpoint=path, threads=1, **ON_DEVICE)
    calls[:] = [1] * 4
    shown = []
    ours = pb.measure(
        **long_run, checkpoint=path, progress=lambda *at: shown.append(at), **ON_DEVICE
    )
    assert 0 < sum(calls) < 0.7 * 2 * 450**2 and not path.exists()
    assert shown or DEVICE != "cpu"
    np.testing.assert_allclose(ours["h1"].metric, pb.measure(**long_run)["h1"].metric, 0, 1e-4)


def test_an_executor_gives_each_worker_the_device():
    with ThreadPoolExecutor(2) as pool:
        spread = pb.measure(EXAMPLE, TORUS, grid=200, executor=pool, **ON_DEVICE)
    assert_same_geometry(spread, pb.measure(EXAMPLE, TORUS, grid=200))
    assert spread.device.startswith("torch")


def test_blocks_shrink_when_the_memory_runs_out(mlp, monkeypatch):
    run, room = Program.__call__, 50

    def cramped(program, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError("out of memory")
        return run(program, inputs)

    monkeypatch.setattr(Program, "__call__", cramped)
    both(mlp(random_weights([4, 9])), TORUS, grid=30)
    room = 0
    with pytest.raises(pb.TooLargeError, match="no room for the model and one point"):
        pb.measure(mlp(random_weights([4, 9])), TORUS, grid=30, **ON_DEVICE)


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="only CUDA's memory can be capped")
def test_a_gpu_with_little_memory_gives_the_same(mlp):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**29 / torch.cuda.mem_get_info()[1])
    try:
        both(mlp(random_weights([4, 3000])), TORUS, grid=128)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def rounding_to(bits):
    """A matrix product that first rounds its operands, as TF32 does to ten bits."""

    def rounded(x):
        scale = 2.0 ** (bits - x.abs().clamp(min=1e-30).log2().floor())
        return (x * scale).round() / scale

    return lambda at: lambda a, b: operations.matmul(at)(rounded(a), rounded(b))


@pytest.mark.parametrize(
    ("primitive", "faulty", "dtype"),
    [
        ("matmul", rounding_to(10), "float32"),
        ("matmul", rounding_to(23), "float64"),
        ("mul", lambda at: lambda a, b, out=None: 1.001 * a * b, "float32"),
    ],
)
def test_a_device_that_disagrees_is_refused(mlp, monkeypatch, primitive, faulty, dtype):
    model = mlp(random_weights([4, 200, 200]))
    settings = {"layers": "h1", "dtype": dtype, "grid": 8} | ON_DEVICE
    pb.measure(model, TORUS, **settings)
    monkeypatch.setitem(operations.OPERATIONS, primitive, faulty)
    with pytest.raises(pb.InputError, match='disagrees with the CPU .* the layer "h1"'):
        pb.measure(model, TORUS, **settings)


def test_derivatives_of_pure_rounding_are_marked_and_not_taken_for_a_fault():
    circle = pb.Manifold({"a": pb.Interval(0, 1)}, ["cos(a)^2 + sin(a)^2"])
    assert (pb.measure(None, circle, curvature=False, **ON_DEVICE)["input"].status != 0).all()


def test_each_run_checks_itself_again(mlp, monkeypatch):
    model, run = pb.load_model(mlp(random_weights([4, 9]))), Program.__call__
    pb.measure(model, TORUS, grid=8, **ON_DEVICE)
    monkeypatch.setattr(Program, "__call__", lambda *given: [1.01 * x for x in run(*given)])
    with pytest.raises(pb.InputError, match="disagrees"):
        pb.measure(model, TORUS, grid=8, **ON_DEVICE)


def test_the_users_settings_neither_count_nor_change():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(32, 64, 3), nn.Tanh(), nn.Flatten(), nn.Linear(2304, 64))
    span = pb.manifolds.span(*np.random.default_rng(0).normal(size=(3, 32, 8, 8)))
    model = pb.Model.from_torch(module, span.embed([[0.5, 0.5]]))
    exact = pb.measure(model, span, grid=12, dtype="float64")["output"].metric
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(torch.device(DEVICE).type):
            ours = pb.measure(model, span, grid=12, dtype="float32", **ON_DEVICE)
            assert torch.is_autocast_enabled(torch.device(DEVICE).type)
        assert torch.get_float32_matmul_precision() == "medium"
        assert torch.backends.cudnn.allow_tf32 and torch.is_grad_enabled()
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(ours["output"].metric, exact, 0, 3e-6 * exact.max())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_modules_weights_are_used_where_they_lie_and_only_for_the_call(monkeypatch, dtype):
    torch.manual_seed(0)
    layers = [nn.Linear(4, 50), nn.BatchNorm1d(50), nn.Tanh(), nn.Linear(50, 60)]
    module, read, constants = nn.Sequential(*layers).to(DEVICE, dtype), set(), Loaded.constants

    def noted(loaded, wanted):
        values = constants(loaded, wanted)
        read.update(x.untyped_storage().data_ptr() for x in values)
        return values

    monkeypatch.setattr(Loaded, "constants", noted)
    ours = pb.measure(module, TORUS, grid=8, layers="output", dtype="float32", **ON_DEVICE)
    assert (module[3].weight.data_ptr() in read) == (dtype == torch.float32)
    assert module.training and module[3].weight.device.type == torch.device(DEVICE).type
    exact = pb.measure(ours._model, TORUS, grid=8, layers="output")
    np.testing.assert_allclose(ours["output"].metric, exact["output"].metric, 0, 1e-5)
    weight = weakref.ref(module[3].weight)
    del module, layers
    gc.collect()
    assert weight() is None


@pytest.mark.parametrize("wanted", ["cuda:99", "gpu", "meta", 2.5])
def test_a_missing_device_is_named(wanted):
    with pytest.raises(pb.InputError, match=f"(?s)the device '{wanted}'.*devices here are cpu"):
        pb.measure(EXAMPLE, TORUS, device=wanted)
    with pytest.raises(pb.InputError, match="backend"):
        pb.measure(EXAMPLE, TORUS, backend="jax")


def test_a_device_without_float64_says_so(monkeypatch):
    def refuse(_):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    monkeypatch.setattr(torch.Tensor, "double", refuse)
    with pytest.raises(pb.InputError, match="has no float64"):
        pb.measure(EXAMPLE, TORUS, **ON_DEVICE)


def test_threads_may_share_a_device():
    results = []

    def measure():
        results.append(pb.measure(EXAMPLE, TORUS, grid=40, **ON_DEVICE))

    threads = [threading.Thread(target=measure) for _ in range(3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(results) == 3
    for result in results:
        assert_same_geometry(result, pb.measure(EXAMPLE, TORUS, grid=40))


@pytest.fixture(scope="module")
def every_primitive():
    """A graph that uses every primitive, with the reads that a measurement asks of it."""
    rng, sketch, seen = np.random.default_rng(0), Sketch(3, 8, 8), []
    x = sketch("Conv", "x", rng.normal(size=(4, 3, 3, 3)) / 4, pads=[1, 0, 2, 1])
    x = sketch("MaxPool", sketch("Relu", x), kernel_shape=[3, 3], pads=[1] * 4)
    x = sketch("AveragePool", x, kernel_shape=[2, 2], pads=[1] * 4)
    x = sketch("Slice", x, *(np.array([n]) for n in (-1, 0, 2, -2)))
    x = sketch("Concat", x, sketch("Gelu", x), axis=1)
    scores = sketch("Softmax", sketch("MatMul", x, sketch("Transpose", x, perm=[0, 1, 3, 2])))
    model = sketch.load(sketch("Log", sketch("Add", sketch("MatMul", scores, x), 9.0)))
    warps = pb.manifolds.image(rng.random((3, 8, 8)), rotation=(0, 2 * np.pi), scale=(0.8, 1.2))
    with pytest.MonkeyPatch.context() as patch:
        load, run = device.Device.load, device.Runner.__call__
        patch.setattr(device.Device, "load", lambda *x: seen.append(x[1:]) or load(*x))
        patch.setattr(device.Runner, "__call__", lambda *x: seen.append(x[2]) or run(*x))
        both(model, warps, grid=3, scale=0)
    (graph, jitter), reads = seen[:2]
    return graph, dict(jitter), [*reads, ("factor", reads[0][1])]


def test_no_tensor_is_left_on_another_device(every_primitive):
    """PyTorch's fake tensors have a device and no data, and refuse to mix two devices."""
    graph, jitter, reads = every_primitive
    assert {node[0] for node in graph.nodes()} >= set(operations.OPERATIONS) - {"scatter"}
    after = {node: lambda x: device.Jitter()(1e-7, x) for node in jitter}
    with FakeTensorMode(allow_non_fake_inputs=True):
        loaded = Loaded(graph, torch.device("meta"))
        program = Program(loaded, [output_for(loaded.context, *read) for read in reads], after)
        points = torch.zeros(5, 2, dtype=torch.float64)
        assert all(x.is_meta for x in program([points.to("meta")]))
        with pytest.raises(RuntimeError, match="(?i)device"):
            program([points])
