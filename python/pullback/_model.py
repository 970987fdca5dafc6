"""Networks."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._examples import around
from pullback._progress import running


class Model:
    """A network with named layers. Get one from `load_model` or `Model.from_torch`."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native

    @staticmethod
    def from_torch(
        module: Any,
        example: Any,
        *,
        layers: str | Sequence[str] | None = None,
        vary: str | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> "Model":
        """Convert a `torch.nn.Module`, and check the conversion against it at every layer.

        The module is taken as in evaluation mode, and is not changed.

        Args:
            module: The module.
            example: A batch of inputs, near which the check is made.
            layers: The module paths to keep. By default, every module's result is a layer.
            vary: The argument of `forward` that takes the example, if not the first.
            inputs: Other arguments of `forward` by name, as for a batch of one.
        """
        from pullback._torch import convert

        names = None if layers is None else _arguments.several(_arguments.text, "layers", layers)
        batch = _arguments.array("example", example)
        if batch.ndim == 0 or batch.size == 0:
            raise _arguments.refusal("the example's shape", batch.shape, "a batch of inputs")
        examples = around(batch, getattr(example, "dtype", None))
        return convert(module, examples, names, vary, inputs)

    @property
    def name(self) -> str:
        """The name that results record."""
        return self._native.name

    @property
    def layers(self) -> list[str]:
        """The names of all layers, in network order."""
        return [name for name, _ in self._native.layers]

    @property
    def default_layers(self) -> list[str]:
        """The layers that are measured when none are named."""
        return [name for name, default in self._native.layers if default]

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of one input, without the batch axis. None is an axis of any length."""
        return tuple(self._native.input_shape)

    def with_inputs(
        self, inputs: Mapping[str, ArrayLike] | None = None, *, vary: str | None = None
    ) -> "Model":
        """The model with other inputs, such as masks or initial states, fixed to values.

        A value may leave out the batch axis, or be one number. `vary` names the input that a
        manifold varies, by default the first floating-point one that is not fixed.
        """
        fixed = _arguments.named(_arguments.array, "inputs", inputs)
        return Model(self._native.with_inputs(vary and _arguments.text("vary", vary), fixed))

    def unbatched(self) -> "Model":
        """The model with its whole input as one sample, for a graph that has no batch axis."""
        return Model(self._native.unbatched())

    def run(
        self, batch: ArrayLike, layer: str = "output", *, dtype: DTypeLike | None = None
    ) -> Array:
        """The values of a layer, for a batch of inputs along the first axis."""
        batch, layer = _arguments.array("batch", batch), _arguments.text("layer", layer)
        with running(None, True) as run:
            found = self._native.run(batch, [layer], _arguments.dtype(dtype), run)
        if len(found) > 1:
            raise _arguments.refusal("layer", layer, "the name of a single layer")
        return found[0][1]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.name, self._native.to_bytes())

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {', '.join(self.default_layers)}>"


def _unpickle(name: str, onnx: bytes) -> Model:
    return Model(_native.Model.from_bytes(name, onnx))


def load_model(path: PathLike) -> Model:
    """Read an ONNX file. Its data file, if it has one, must be in the same folder."""
    return Model(_native.Model.load(_arguments.path(path), None))
