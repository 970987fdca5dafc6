"""Parts of layers, such as "blocks.5[-1]". Their names are read as for any model."""

from pullback import _arguments, _native
from pullback._arguments import Array


def base_of(name: str, known: list[str]) -> str:
    """The one layer that a name stands for, or for a part of."""
    bases = _native.Model.bases([name], known)
    if len(bases) > 1:
        raise _arguments.refusal("the layer", name, "the name of a single layer")
    return bases[0]


def part_of(batch: Array, base: str, name: str) -> Array:
    """The named part of a batch of a layer's values."""
    layer = _native.Model.identity(base, list(batch.shape[1:]))
    parts = layer.run(batch, [name], "float64", (None, None))
    if len(parts) > 1:
        raise _arguments.refusal("the layer", name, "the name of a single layer")
    return parts[0][1]
