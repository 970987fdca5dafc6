"""Training multi-layer perceptrons."""

import json
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Literal

from numpy.typing import DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike, natural, several
from pullback._model import Model
from pullback._penalty import Penalty, Targets, terms_of
from pullback._progress import Progress, running
from pullback._task import Task

# Past the trainer's own limit on runs, which refuses them, so that no endless range is listed.
_TOO_MANY_SEEDS = 10**6


class TrainingWarning(UserWarning):
    """Some runs stalled or diverged."""


class Checkpoint(Model):
    """A network at one step of its training.

    Attributes:
        step: The number of steps that it has taken.
        weights: Each layer's weights, with shape (inputs, outputs).
        biases: Each layer's biases.
    """

    def __init__(self, onnx: bytes, step: int, weights: list[Array], biases: list[Array]) -> None:
        super().__init__(_native.Model.from_bytes("perceptron", onnx))
        self._onnx = onnx
        self.step, self.weights, self.biases = step, weights, biases
        for array in (*weights, *biases):
            array.flags.writeable = False

    def save(self, path: PathLike) -> None:
        """Write it as an ONNX file."""
        _native.write_file(_arguments.path(path), self._onnx)

    def __reduce__(self) -> tuple[Any, ...]:
        return Checkpoint, (self._onnx, self.step, self.weights, self.biases)


@dataclass(frozen=True, eq=False)
class Run:
    """One trained network, and how it came to be.

    Attributes:
        seed: The seed of its initial weights, samples and noise.
        outcome: "learned" if it makes under 40% of the errors of always guessing the commonest
            class; "diverged" if its weights exploded or its loss doubled; and else "stalled".
        accuracy: On noiseless points outside any held-out region, or on the task's own points.
        held_out_accuracy: Within the held-out region, if there is one.
        settings: All its settings, by name.
        loss: The mean cross-entropy of each step's batch.
        penalty: The weighted sum of the penalties at each step; empty if there are none.
        model: The final network, with the layers "hidden0", …, "logit" and "output".
        checkpoints: The network at the steps that were asked for.
    """

    seed: int
    outcome: Literal["learned", "stalled", "diverged"]
    accuracy: float
    held_out_accuracy: float | None
    settings: dict[str, Any] = field(repr=False)
    loss: Array = field(repr=False)
    penalty: Array = field(repr=False)
    model: Checkpoint = field(repr=False)
    checkpoints: list[Checkpoint] = field(repr=False)

    @property
    def weights(self) -> list[Array]:
        """The final weights of each layer, with shape (inputs, outputs)."""
        return self.model.weights

    @property
    def biases(self) -> list[Array]:
        """The final biases of each layer."""
        return self.model.biases


def train(
    task: Task,
    *,
    hidden: int | Sequence[int] | None = None,
    activation: str | None = None,
    weight_std: float | None = None,
    bias_std: float | None = None,
    optimizer: str | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    steps: int | None = None,
    batch: int | None = None,
    noise: float | None = None,
    embedding_noise: float | None = None,
    penalty: Penalty | Iterable[Penalty] | None = None,
    checkpoints: int | Iterable[int] | None = None,
    dtype: DTypeLike | None = None,
    seeds: int | Iterable[int] = 1,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    threads: int | None = None,
    progress: Progress = True,
) -> list[Run]:
    """Train a multi-layer perceptron for each seed, with the cross-entropy loss.

    >>> import pullback as pb
    >>> [run] = pb.train(pb.tasks.gate("and", pb.manifolds.torus()), hidden=[8], steps=2000)
    >>> run.outcome, run.model.default_layers
    ('learned', ['input', 'hidden0', 'logit', 'output'])

    Args:
        task: A task from `pullback.tasks`.
        hidden: The width of each hidden layer; by default one of 32.
        activation: "tanh" (the default), "sigmoid", "relu", "leaky_relu", "elu", "gelu", "silu",
            "softplus" or "sin".
        weight_std: The standard deviation of every initial weight; by default 1/√(inputs).
        bias_std: That of every initial bias; by default 0.3.
        optimizer: "sgd" (the default) or "adam".
        learning_rate: By default 0.2 for SGD and 0.01 for Adam.
        weight_decay: Each step shrinks weights and biases by this times the learning rate.
        steps: By default 10,000.
        batch: The samples in a step; by default 64.
        noise: The standard deviation of normal noise on the coordinates, added after labelling.
        embedding_noise: The same on each of the network's inputs.
        penalty: One from `pullback.penalties`, or a sum or a list of them, to add to the loss.
        checkpoints: How many to keep, evenly spaced from step 0 to the last, or a list of steps.
        dtype: "float32" (the default) or "float64".
        seeds: The seeds, or how many of them, from 0.
        sweep: Lists of values for any of the settings above. Every combination is trained, and
            the runs come in that order, with the seeds varying fastest.
        threads: How many to use, by default one for each core. No result depends on it.
        progress: Whether to show the progress of long runs, or a function of (done, total).
    """
    given = {
        "hidden": hidden,
        "activation": activation,
        "weight_std": weight_std,
        "bias_std": bias_std,
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "steps": steps,
        "batch": batch,
        "noise": noise,
        "embedding_noise": embedding_noise,
        "penalty": penalty,
        "checkpoints": checkpoints,
        "dtype": dtype,
    }
    targets: Targets = {}
    setting = partial(_setting, targets)
    fixed = {name: setting(name, value) for name, value in given.items() if value is not None}
    lists = _arguments.named(lambda _, values: values, "sweep", sweep)
    settings = json.dumps([fixed, [(name, several(setting, name, xs)) for name, xs in lists]])
    listed = seeds if isinstance(seeds, Iterable) else range(natural("seeds", seeds))
    numbers = [natural("a seed", seed) for seed in islice(listed, _TOO_MANY_SEEDS)]
    with running(threads, progress) as job:
        trained = _native.train(
            _arguments.instance("task", task, Task)._native, settings, targets, numbers, job
        )
    endings = Counter((run["outcome"], run.pop("advice")) for run in trained)
    for (outcome, advice), count in endings.items():
        if advice:
            message = f"{count} of {len(trained)} runs {outcome}; {advice}"
            warnings.warn(message, TrainingWarning, stacklevel=2)
    return [_run(**run) for run in trained]


def _setting(targets: Targets, name: str, value: Any) -> Any:
    """A setting as JSON can hold it. The trainer checks that it makes sense."""
    if name == "penalty":
        return terms_of(value, targets)
    if name == "dtype":
        return _arguments.dtype(value)
    if name == "hidden" or (name == "checkpoints" and isinstance(value, Iterable)):
        return several(natural, name, value)
    if name in ("steps", "batch", "checkpoints"):
        return natural(name, value)
    if value is None or isinstance(value, str):
        return value
    if not math.isfinite(number := _arguments.number(name, value)):
        raise _arguments.refusal(name, value, "a finite number")
    return number


def _run(settings: str, model: Any, checkpoints: list[Any], **rest: Any) -> Run:
    return Run(
        settings=json.loads(settings),
        model=Checkpoint(*model),
        checkpoints=[Checkpoint(*kept) for kept in checkpoints],
        **rest,
    )
