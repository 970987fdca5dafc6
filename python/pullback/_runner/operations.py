"""The table from primitives to tensor operations.

A tensor has its node's shape after any leading axes, such as one for the points. So axes are
counted from the end, and the operands of an elementwise primitive come with the same rank.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

Tensor = Any
Operation = Callable[..., Tensor]


class Node(NamedTuple):
    """One node of a `_native.Graph`."""

    op: str
    operands: list[int]
    shape: list[int]
    varies: bool
    dtype: str
    settings: Any


class Setting(NamedTuple):
    """What an operation is built for, besides its node's own settings."""

    shape: list[int]
    sources: list[list[int]]
    """The shapes of the operands."""
    dtype: Any
    device: Any


def lead(x: Tensor, shape: list[int]) -> tuple[int, ...]:
    """The leading axes of a tensor that stands for a node of this shape."""
    return tuple(x.shape[: max(x.dim() - len(shape), 0)])


def reshape(at: Setting) -> Operation:
    return lambda x: x.reshape((*lead(x, at.sources[0]), *at.shape))


def view(at: Setting, offset: int, strides: list[int], slices: Any) -> Operation:
    """PyTorch has no negative strides, so such an axis is read from its other end and flipped."""
    rank, source = len(at.shape), at.sources[0]
    flipped = [n - rank for n in range(rank) if strides[n] < 0 and at.shape[n] > 1]

    def strided(x: Tensor) -> Tensor:
        x, outer = x.contiguous(), lead(x, source)
        first = x.storage_offset() + offset + sum(strides[n] * (at.shape[n] - 1) for n in flipped)
        steps = (*x.stride()[: len(outer)], *map(abs, strides))
        return x.as_strided((*outer, *at.shape), steps, first)

    if slices is not None:
        parts, axes = [], [axis for *_, axis in slices if axis is not None]
        for start, step, length, axis in slices:
            ends = sorted([start, start + step * (length - 1)])
            parts.append(start if axis is None else slice(ends[0], ends[1] + 1, abs(step)))
        own, order = list(range(-len(axes), 0)), np.argsort(axes) - len(axes)
        kept = [length if n in axes else 1 for n, length in enumerate(at.shape)]

    def sliced(x: Tensor) -> Tensor:
        """Slices need no copy of an operand that is itself a view, and have quicker gradients."""
        outer = lead(x, source)
        x = x[(..., *parts)].movedim(order.tolist(), own)
        return x.reshape((*outer, *kept)).expand((*outer, *at.shape))

    read: Operation = strided if slices is None else sliced
    return (lambda x: read(x).flip(flipped)) if flipped else read


def concat(at: Setting, axis: int) -> Operation:
    def joined(*parts: Tensor) -> Tensor:
        outer = max((lead(part, at.shape) for part in parts), key=lambda x: (len(x), x))
        whole = [part.expand(*outer, *shape) for part, shape in zip(parts, at.sources)]
        return torch.cat(whole, axis - len(at.shape))

    return joined


def combine(_at: Setting, factors: list[float]) -> Operation:
    def summed(*terms: Tensor, out: Tensor = None) -> Tensor:
        if len(terms) == 1:
            return torch.mul(terms[0], factors[0], out=out)
        (c, total), *others = sorted(zip(factors, terms), key=lambda term: term[0] != 1)
        total = total if c == 1 else c * total
        for c, term in others[:-1]:
            total = torch.add(total, term, alpha=c)
        return torch.add(total, others[-1][1], alpha=others[-1][0], out=out)

    return summed


def _members(at: Setting, axis: int, rows: Any, filler: float) -> tuple[Operation, Any]:
    """An operation that puts each row's members along a new axis, and their weights there."""
    (counts, indices, weights), length = rows, at.sources[0][axis]
    width, dim = max(int(counts.max(initial=0)), 1), axis - len(at.shape)
    is_member = np.arange(width) < counts[:, None]
    places, table = np.full(is_member.shape, length), np.zeros(is_member.shape)
    places[is_member], table[is_member] = indices, weights
    if filler != 0:
        # A maximum may as well see its first member again.
        places = np.where(is_member, places, places[:, :1])
    is_padded, is_all = (places == length).any(), np.array_equal(places.ravel(), np.arange(length))
    index = None if is_all else torch.as_tensor(places.ravel(), device=at.device)

    def gathered(x: Tensor) -> Tensor:
        if is_padded:
            x = functional.pad(x, (0, 0) * (-1 - dim) + (0, 1), value=filler)
        return (x if index is None else x.index_select(dim, index)).unflatten(dim, places.shape)

    return gathered, table[is_member] if is_member.all() and np.ptp(weights) == 0 else table


def mix(at: Setting, axis: int, rows: Any) -> Operation:
    (members, weights), dim = _members(at, axis, rows, 0), axis - len(at.shape)
    if weights.ndim == 2:
        spread = weights.reshape(*weights.shape, *[1] * (-1 - dim))
        table = torch.as_tensor(spread, dtype=at.dtype, device=at.device)
        return lambda x: (members(x) * table).sum(dim)
    weight, width = float(weights[0]), len(weights) // at.shape[axis]
    if weight == 1 / width:
        return lambda x: members(x).mean(dim) if width > 1 else members(x).squeeze(dim)
    return lambda x: members(x).sum(dim) if weight == 1 else members(x).sum(dim) * weight


def maximum(at: Setting, axis: int, rows: Any) -> Operation:
    members, _ = _members(at, axis, rows, -math.inf)
    return lambda x: members(x).amax(axis - len(at.shape))


def _gelu_tanh(x: Tensor) -> Tensor:
    return x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


_COMPOUND: dict[str, Operation] = {
    # PyTorch's own forms of the first three lose digits in a tail.
    "Softplus": partial(functional.softplus, threshold=40),
    "Gelu": lambda x: 0.5 * x * torch.erfc(-x / math.sqrt(2)),
    "GeluTanh": _gelu_tanh,
    "Softsign": functional.softsign,
    "Silu": functional.silu,
    "Mish": functional.mish,
    "Elu": functional.elu,
    "LeakyRelu": functional.leaky_relu,
    "HardSwish": functional.hardswish,
}


def function(_at: Setting, name: str, parameters: list[float]) -> Operation:
    if name in _COMPOUND:
        return lambda x, out=None: _COMPOUND[name](x, *parameters)
    if name == "Relu":
        # Unlike a clamp, it has the slope 0 at 0.
        return lambda x, out=None: torch.relu(x) if out is None else torch.relu_(x)
    own = getattr(torch, {"Power": "pow", "Clip": "clamp"}.get(name, name.lower()))
    return lambda x, out=None: own(x, *parameters, out=out)


def matmul(at: Setting) -> Operation:
    if math.prod(at.sources[1][:-2]) > 1:
        return torch.matmul  # type: ignore[no-any-return]

    def product(a: Tensor, b: Tensor) -> Tensor:
        """With one matrix on the right, all rows on the left make one product."""
        if b.dim() > len(at.shape):
            return a @ b
        rows = a.reshape(-1, a.shape[-1]) @ b.reshape(b.shape[-2:])
        return rows.view(*lead(a, at.shape), *at.shape)

    return product


def add_matmul(factor: float, total: Tensor, a: Tensor, b: Tensor, out: Tensor = None) -> Tensor:
    """total + factor·ab"""
    if not total.shape[:-2] == a.shape[:-2] == b.shape[:-2]:
        return torch.add(total, a @ b, alpha=factor, out=out)
    sums, a, b = (x.reshape(-1, *x.shape[-2:]) for x in (total, a, b))
    add = sums.baddbmm if out is None else sums.baddbmm_
    return add(a, b, alpha=factor).view(total.shape)


def convolution(at: Setting, strides: Any, dilations: Any, padding: Any, groups: int) -> Operation:
    """The channels are last in memory, which PyTorch's convolutions keep as they find it."""
    even = [min(ends) for ends in padding]
    extra = [end - least for ends, least in zip(padding[::-1], even[::-1]) for end in ends]

    def convolved(x: Tensor, weights: Tensor) -> Tensor:
        image = x.reshape(-1, *x.shape[-3:]).permute(0, 3, 1, 2)
        image = functional.pad(image, extra) if any(extra) else image
        result = functional.conv2d(image, weights, None, strides, even, dilations, groups)
        return result.permute(0, 2, 3, 1).reshape(*lead(x, at.shape), *at.shape)

    return convolved


def _places(indices: Tensor, length: int) -> Tensor:
    return indices.nan_to_num(0).clamp_(0, length - 1).long()


def take(at: Setting, axis: int) -> Operation:
    dim = axis - len(at.shape)

    def taken(x: Tensor, indices: Tensor) -> Tensor:
        places = _places(indices.detach(), at.sources[0][axis])
        rank = max(x.dim(), places.dim())
        x, places = (y[(None,) * (rank - y.dim())] for y in (x, places))
        return torch.take_along_dim(x, places, dim)

    return taken


def scatter(at: Setting, axis: int) -> Operation:
    def scattered(x: Tensor, indices: Tensor) -> Tensor:
        x, places = torch.broadcast_tensors(x, _places(indices.detach(), at.shape[axis]))
        zeros = x.new_zeros((*lead(x, at.shape), *at.shape))
        return zeros.scatter_add(axis - len(at.shape), places, x)

    return scattered


_COMPARISONS = {"Greater": torch.gt, "GreaterOrEqual": torch.ge, "Equal": torch.eq}

OPERATIONS: dict[str, Callable[..., Operation]] = {
    "reshape": reshape,
    "view": view,
    "concat": concat,
    "combine": combine,
    "mix": mix,
    "map": function,
    "mul": lambda _at: torch.mul,
    "matmul": matmul,
    "conv": convolution,
    "compare": lambda _at, name: _COMPARISONS[name],
    "where": lambda _at: torch.where,
    "max": maximum,
    "take": take,
    "scatter": scatter,
}
"""For each primitive, a function from a `Setting` and the node's settings to its operation."""

ELEMENTWISE = {"combine", "map", "mul", "compare", "where"}
"""These take `out`, which is then one of their operands."""
