"""The summaries of nodes that come back from a device, each as (point, number) in float64."""

import math
from functools import partial

import torch
from torch.nn import functional

from pullback._runner.operations import Tensor, lead
from pullback._runner.schedule import Context, Output

_BUSY = 1024
"""So many small matrix products fill a GPU."""
_SHORTEST_PIECE = 512
_BATCHED_ROWS = 128
"""CUDA factorises longer matrices one at a time."""


def _values(shape: list[int], x: Tensor) -> Tensor:
    return x.reshape(math.prod(lead(x, shape)), math.prod(shape))


def _extent(shape: list[int], x: Tensor) -> Tensor:
    rows = _values(shape, x)
    return torch.stack([rows.amin(1), rows.amax(1)], 1) if rows.numel() else rows.new_zeros(1, 2)


def _stacked(shape: list[int], nodes: tuple[Tensor, ...], pieces: int = 1) -> Tensor:
    """The nodes as (point and piece, node, element), each cut into pieces of one length."""
    points, size = max(math.prod(lead(x, shape)) for x in nodes), math.prod(shape)
    length = -(-size // pieces)
    stack = nodes[0].new_empty((len(nodes), points, pieces * length), dtype=torch.float64)
    for row, x in zip(stack, nodes):
        row[:, :size].view(points, *shape).copy_(x)
    if size < pieces * length:
        stack[:, :, size:] = 0
    return stack.view(len(nodes), points * pieces, length).transpose(0, 1)


def _products(pairs: Tensor, shape: list[int], *nodes: Tensor) -> Tensor:
    points = max(math.prod(lead(x, shape)) for x in nodes)
    pieces = min(_BUSY // points, math.prod(shape) // _SHORTEST_PIECE)
    stack = _stacked(shape, nodes, 1 if nodes[0].is_cpu else max(pieces, 1))
    products = (stack @ stack.mT).view(points, -1, len(nodes) ** 2)
    return (products.sum(1) if products.shape[1] > 1 else products[:, 0])[:, pairs]


def _factor(pairs: Tensor, shape: list[int], *nodes: Tensor) -> Tensor:
    """The triangles of short pieces, stacked, have the same triangle as the whole."""
    columns, piece = _stacked(shape, nodes).mT, max(_BATCHED_ROWS, 2 * len(nodes))
    while True:
        rows = min(max(columns.shape[1], len(nodes)), piece)
        pieces = functional.pad(columns, (0, 0, 0, -columns.shape[1] % rows))
        columns = torch.linalg.qr(pieces.unflatten(1, (-1, rows)), mode="r").R.flatten(1, 2)
        if columns.shape[1] == len(nodes):
            return columns.mT.flatten(1)[:, pairs]


def output_for(context: Context, kind: str, nodes: list[int]) -> Output:
    """One of the library's reads."""
    shape = context.nodes[nodes[0]].shape
    if kind in ("values", "extent"):
        return Output(nodes, None, partial(_values if kind == "values" else _extent, shape))
    pairs = [b * len(nodes) + a for b in range(len(nodes)) for a in range(b + 1)]
    read = _products if kind == "products" else _factor
    operation = partial(read, torch.tensor(pairs, device=context.device), shape)
    return Output(
        nodes, None, operation, 8 * len(nodes) * math.prod(shape) * (2 if read is _factor else 1)
    )
