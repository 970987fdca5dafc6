"""Measuring the geometry of a model's layers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import PathLike, several
from pullback._device import device_for, lent
from pullback._errors import InputError, PullbackError
from pullback._geometry import Geometry
from pullback._manifold import Manifold, as_manifold
from pullback._progress import Progress, running
from pullback._smoothing import Subject, blurred, unconverted
from pullback._subject import is_module

if TYPE_CHECKING:
    from concurrent.futures import Executor


def settings_of(
    manifold: Manifold, grid: object, points: object, curvature: bool, fields: object
) -> dict[str, Any]:
    """Where and what to measure as the native module takes it, with defaults for the rest."""
    if grid is not None and points is not None:
        raise InputError("both a grid and points were given", "give one of them")
    return {
        "grid": [] if grid is None else several(_arguments.count, "grid", grid),
        "points": None if points is None else _arguments.points(points, manifold.dimension),
        "curvature": bool(curvature),
        "fields": several(_arguments.text, "fields", fields),
        "ambient": "euclidean",
        **dict.fromkeys(["layers", "dtype", "scale"]),
    }


def settings_for(
    manifold: Manifold,
    grid: object,
    points: object,
    curvature: bool,
    fields: object,
    layers: object,
    dtype: object,
    ambient: object,
) -> dict[str, Any]:
    """The same for some layers of a model."""
    return settings_of(manifold, grid, points, curvature, fields) | {
        "layers": None if layers is None else several(_arguments.text, "layers", layers),
        "dtype": _arguments.dtype(dtype),
        "ambient": _arguments.text("ambient", ambient),
    }


def measure(
    model: Subject,
    manifold: Manifold,
    *,
    grid: int | Sequence[int] | None = None,
    points: ArrayLike | None = None,
    layers: str | Sequence[str] | None = None,
    dtype: DTypeLike | None = None,
    curvature: bool = True,
    scale: float | Sequence[float] | None = None,
    smoothing: float | Sequence[float] | None = None,
    fields: str | Sequence[str] = (),
    ambient: str = "euclidean",
    vary: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    device: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    executor: "Executor | None" = None,
    checkpoint: PathLike | None = None,
    progress: Progress = True,
) -> Geometry:
    """The exact metric and curvature that the layers of a model give a manifold of inputs.

    Args:
        model: An ONNX path, a `Model`, a `torch.nn.Module`, or None for the manifold alone. With
            `smoothing`, also any function from a NumPy batch of inputs to an array, which is the
            layer "output", or to a dict of layers.
        manifold: The inputs.
        grid: The cells along every coordinate, or along each. The points are their centres, with
            the first coordinate on the first axis. The default is 128 for a surface, or with
            `smoothing` a grid that suits it.
        points: An array of shape (P, k), in place of a grid.
        layers: Module paths or ONNX tensor names, "input" or "output". "name[3]" is one token or
            time step, "name[*]" each of them, and "name[mean]" their mean.
        dtype: "float32" or "float64". The default is float64 for small networks, and for
            large ones the type of the weights, unless float32 loses too many digits.
        curvature: False measures the metric alone, which is faster and allows 512 coordinates.
        scale: Average curvature under a Gaussian of this width in coordinate units; 0 is no
            averaging. The default is six cells or more after a kink such as ReLU, else 0.
        smoothing: Blur each layer over the manifold with a Gaussian of this standard deviation in
            coordinate units, one number or one for each coordinate, and measure the blurred layer.
            It needs no derivatives, so a module that cannot be converted is run as it is.
        fields: Any of "norm", "christoffel", "ricci" and "riemann", to compute as well.
        ambient: "fisher" measures the last layer, which holds logits or probabilities, by the
            change of prediction. "fisher-sigmoid" does so for independent labels.
        vary: What the manifold replaces, if not the model's first input: another input, a layer,
            or a part of either.
        inputs: Values for the model's other inputs, such as masks, by name.
        device: A device of PyTorch to run the model on, such as "cuda". The default and "cpu"
            are Pullback's own kernels.
        backend: "torch" runs the model through PyTorch on the CPU too.
        threads: How many to use, by default one for each core. No result depends on it.
        executor: Any `concurrent.futures.Executor`, to spread the points over its workers.
        checkpoint: A file for the finished blocks of a long run. The same call resumes from it
            after an interruption, and removes it at the end.
        progress: Whether to show the progress of long runs, or a function of (done, total).
    """
    manifold = as_manifold(manifold)
    if executor is not None and (
        not hasattr(executor, "submit") or hasattr(executor, "get_executor")
    ):
        wanted = "a concurrent.futures.Executor, such as Dask's client.get_executor()"
        raise _arguments.refusal("executor", executor, wanted)
    if executor is not None and checkpoint is not None:
        raise InputError("a run on an executor cannot keep a checkpoint", "give one of them")
    settings = settings_for(manifold, grid, points, curvature, fields, layers, dtype, ambient)
    settings["scale"] = None if scale is None else several(_arguments.number, "scale", scale)
    if (widths := widths_of(smoothing)) is not None:
        if checkpoint is not None:
            raise InputError(
                "a run with smoothing cannot keep a checkpoint: each point needs its neighbours",
                "leave the checkpoint out",
            )
        where = {"device": device, "backend": backend, "executor": executor, "threads": threads}
        return blurred(model, manifold, [widths], settings, vary, inputs, progress, **where)[0]
    runner = device_for(device, backend)
    network = _exact_model(model, manifold, settings, vary, inputs)
    with running(threads, progress) as run:
        measurement = _native.Measurement(
            lent(runner, model, network), manifold._native, settings, runner, run
        )
        if executor is None:
            native = measurement.run(
                None if checkpoint is None else _arguments.path(checkpoint), run
            )
        else:
            from pullback._executor import run_on

            job = (network, manifold, settings, device, backend)
            native = run_on(executor, measurement, job, run)
    return Geometry(native, network, manifold)


def widths_of(smoothing: object) -> list[float] | None:
    """A smoothing as a list, unless there is none or it is zero."""
    widths = [0.0] if smoothing is None else several(_arguments.number, "smoothing", smoothing)
    return None if set(widths) == {0} else widths


def _exact_model(
    model: Any,
    manifold: Manifold,
    settings: dict[str, Any],
    vary: str | None,
    inputs: Mapping[str, Any] | None,
) -> Any:
    """The model with its derivatives. The refusal of a module that does run points to smoothing."""
    try:
        return manifold._model(model, settings["layers"], vary, inputs, settings["points"])
    except PullbackError as error:
        if is_module(model):
            with suppress(PullbackError):
                unconverted(model, manifold, settings["layers"], vary, inputs)
                offer = "with `smoothing=σ` the module is run as it is, and blurred over a width σ"
                error.help = f"{error.help}; or, {offer}" if error.help else offer
                error.args = error.message, error.help
        raise
