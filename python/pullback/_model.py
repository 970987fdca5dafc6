"""Networks."""

import pickle
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from pullback import _arguments, _native
from pullback._arguments import Array, PathLike
from pullback._conversion import Conversion, as_weight
from pullback._errors import InputError
from pullback._examples import around
from pullback._progress import running

if TYPE_CHECKING:
    import onnx


class Model:
    """A network with named layers. Get one from `load_model` or `Model.from_torch`."""

    _conversion: Conversion | None = None
    _lender: Any = None
    """Within one survey: the module that it came from, whose weights a device may borrow."""

    def __init__(self, native: _native.Model, conversion: Conversion | None = None) -> None:
        self._native, self._conversion = native, conversion

    @staticmethod
    def from_torch(
        module: Any,
        example: Any = None,
        *,
        layers: str | Sequence[str] | None = None,
        vary: str | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> "Model":
        """Convert a `torch.nn.Module`, and check the conversion against it at every layer.

        The module is taken as in evaluation mode, and is not changed.

        Args:
            module: The module.
            example: A batch of inputs, near which the check is made. It may hold token ids, or be
                left out if `inputs` has all that the module takes.
            layers: The layers to keep. By default, what every module takes and returns.
            vary: The argument of `forward` that takes the example, if not the first, or the layer
                or part of a layer that a manifold is to replace.
            inputs: Other arguments of `forward` by name, as for a batch of one.
        """
        from pullback._torch import convert

        names = None if layers is None else _arguments.several(_arguments.text, "layers", layers)
        examples = None
        if example is not None:
            examples = around(_arguments.array("example", example), getattr(example, "dtype", None))
        return Model(*convert(module, examples, names, vary, inputs))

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
        self, inputs: Mapping[str, Any] | None = None, *, vary: str | None = None
    ) -> "Model":
        """The model with some inputs, such as masks or token ids, fixed to values.

        A value may leave out the batch axis, or be one number. `vary` names what a manifold
        replaces: an input, by default the first floating-point one that is not fixed, or a layer,
        or a part of one. Earlier choices hold where these say nothing else.
        """
        varied = vary and _arguments.text("vary", vary)
        return Model(self._native.with_inputs(varied, self._fixed(inputs)), self._conversion)

    def _fixed(self, inputs: Mapping[str, Any] | None) -> list[tuple[str, Array]]:
        if self._conversion is not None and isinstance(inputs, Mapping):
            inputs = self._conversion.fixed(inputs, self._native.input_names)
        return _arguments.named(_arguments.array, "inputs", inputs)

    def with_weights(self, weights: Any) -> "Model":
        """The model with other weights, such as a later checkpoint's. Nothing is exported again.

        Args:
            weights: A module like the one that was converted, against which the new model is
                checked, or its `state_dict`. For an ONNX file, arrays by their initializers' names.
        """
        conversion = self._conversion
        if isinstance(weights, Mapping):
            named = dict(_arguments.named(lambda _, value: value, "weights", weights))
            named = named if conversion is None else conversion.from_state(named)
            # No graph reads this count of BatchNorm's.
            new = [(x, as_weight(named[x])) for x in named if not x.endswith("num_batches_tracked")]
            return Model(self._native.with_weights(new), conversion)
        if not hasattr(weights, "named_modules"):
            raise _arguments.refusal("weights", weights, "a torch.nn.Module or its state_dict")
        if conversion is None:
            raise InputError(
                f"{self.name} did not come from a module, so it cannot be checked against one",
                "use `Model.from_torch`, or give the module's `state_dict()`",
            )
        from pullback._torch import reweighed

        return Model(reweighed(self._native, conversion, weights), conversion)

    def _with_named_weights(self) -> "Model":
        """The model whose graphs name the module's tensors, and do not depend on their values."""
        names = list(self._conversion.weights) if self._conversion else []
        return Model(self._native.with_named_weights(names), self._conversion) if names else self

    def unbatched(self) -> "Model":
        """The model with its whole input as one sample, for a graph that has no batch axis."""
        return Model(self._native.unbatched(), self._conversion)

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
        try:
            conversion = pickle.dumps(self._conversion)
        except (pickle.PicklingError, AttributeError, TypeError):
            # An argument of the module cannot be pickled. The model itself does not need it.
            conversion = None
        return _unpickle, (self.name, self._native.to_bytes(), conversion)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {', '.join(self.default_layers)}>"


def _unpickle(name: str, onnx: bytes, conversion: bytes | None = None) -> Model:
    native = _native.Model.from_bytes(name, onnx)
    return Model(native, pickle.loads(conversion) if conversion else None)


def is_proto(value: object) -> bool:
    """Whether it is an `onnx.ModelProto`, without importing onnx."""
    return type(value).__name__ == "ModelProto" and hasattr(value, "SerializeToString")


def load_model(path: "PathLike | onnx.ModelProto") -> Model:
    """Read an ONNX file or an `onnx.ModelProto`. A data file must be in the model's folder."""
    if is_proto(path):
        proto: Any = path
        return Model(
            _native.Model.from_bytes(proto.graph.name or "model", proto.SerializeToString())
        )
    return Model(_native.Model.load(_arguments.path(path)))
