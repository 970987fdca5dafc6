"""Borrowing a large module's matrices without copying them.

Each is replaced by a stand-in that takes no memory. An operation that is known only to read it gets
the real numbers, converted for that one call. Any other first turns the stand-in into a copy.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LARGE_MODULE = 1 << 28
"""Up to so many parameters, 1 GiB in float32, one copy of all is quicker than converting often."""
LARGE_MATRIX = 1 << 16

_READERS = {
    *(functional.linear, functional.embedding, torch.addmm, torch.bmm, torch.einsum),
    *(torch.matmul, torch.Tensor.matmul, torch.conv1d, torch.conv2d, torch.conv3d),
}
_QUESTIONS = {
    *(getattr(torch.Tensor, name).__get__ for name in ("dtype", "device", "shape", "ndim")),
    *(torch.Tensor.size, torch.Tensor.dim, torch.Tensor.numel, torch.Tensor.is_floating_point),
}


def stand_in(tensor: Any, dtype: Any) -> Any:
    """Code that reads it without going through PyTorch gets NaN, which cannot pass for right."""
    return torch.full((), torch.nan, dtype=dtype, device="cpu").expand(tensor.shape)


class Loans(TorchFunctionMode):  # type: ignore[misc]
    """The matrices that are on loan. Code that may use them must run within `honoured`."""

    def __init__(self, module: Any = None) -> None:
        super().__init__()
        parameters = [] if module is None else list(module.parameters())
        is_large = sum(x.numel() for x in parameters) > LARGE_MODULE
        self._originals = {id(x): x.data for x in parameters if is_large and _is_plain_matrix(x)}

    def __contains__(self, tensor: Any) -> bool:
        return id(tensor) in self._originals

    def original(self, tensor: Any) -> Any:
        """The numbers that a tensor stands for, which may be the user's own and must not change."""
        return self._originals.get(id(tensor), tensor)

    @contextmanager
    def honoured(self) -> Iterator[None]:
        with self if self._originals else nullcontext():
            yield

    def __torch_function__(
        self, function: Any, _types: Any, listed: Any = (), named: Any = None
    ) -> Any:
        named = named or {}
        if function not in _QUESTIONS:
            # An embedding with a largest norm shrinks its rows in place.
            only_reads = function in _READERS and named.get("max_norm") is None
            listed, named = self._mapped([listed, named], self._read if only_reads else self._own)
        return function(*listed, **named)

    def _read(self, tensor: Any) -> Any:
        return self.original(tensor).to("cpu", tensor.dtype)

    def _own(self, tensor: Any) -> Any:
        with torch.inference_mode(tensor.is_inference()):
            tensor.data = self._originals.pop(id(tensor)).to("cpu", tensor.dtype, copy=True)
        return tensor

    def _mapped(self, value: Any, change: Callable[[Any], Any]) -> Any:
        if type(value) in (list, tuple):
            return type(value)(self._mapped(part, change) for part in value)
        if type(value) is dict:
            return {key: self._mapped(part, change) for key, part in value.items()}
        return change(value) if value in self else value


def _is_plain_matrix(x: Any) -> bool:
    is_plain = type(x) is torch.nn.Parameter and x.layout == torch.strided and x.is_floating_point()
    return bool(is_plain and x.ndim > 1 and x.numel() >= LARGE_MATRIX)
