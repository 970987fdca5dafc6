"""Metric and Gauss-equation curvature for JAX and PyTorch, from the fewest forward-mode passes."""

from typing import Any

import numpy as np
from workloads import Workload


def geometry(load: Workload, ops: Any, jvp: Any, weights: Any, corners: Any, p: Any) -> Any:
    """Each layer's metric at the points `p`, and its curvature if the workload has one."""

    def layers(*at: Any) -> dict[str, Any]:
        if corners is None:
            x = ops.stack([f(t) for t in at for f in (ops.cos, ops.sin)], -1)
        else:
            a, b = (t.reshape(-1, *[1] * (corners.ndim - 1)) for t in at)
            x = corners[0] + a * (corners[1] - corners[0]) + b * (corners[2] - corners[0])
        return {k: z.reshape(len(p), -1) for k, z in load.forward(ops, weights, x).items()}

    def along(f: Any, axis: int) -> Any:
        def derivative(*at: Any) -> Any:
            def vary(t: Any) -> Any:
                return f(*at[:axis], t, *at[axis + 1 :])

            return jvp(vary, (at[axis],), (at[axis] * 0 + 1,))

        return derivative

    def tangent(axis: int) -> Any:
        return lambda *at: along(layers, axis)(*at)[1]

    k = load.coordinates
    at, first, second = [p[:, i] for i in range(k)], [], []
    for j in range(k):
        if load.curvature:
            passes = [along(tangent(i), j)(*at) for i in range(j + 1)]
            first.append(passes[j][0])
            second += [derivatives for _, derivatives in passes]
        else:
            first.append(tangent(j)(*at))
    fields = {1: _curve, 2: _surface}.get(k, _any_dimension)
    return {
        name: fields(ops, [z[name] for z in first], [z[name] for z in second]) for name in first[0]
    }


def _dot(u: Any, v: Any) -> Any:
    return (u * v).sum(-1)


def _curve(ops: Any, first: list[Any], second: list[Any]) -> list[Any]:
    """The metric and the mean curvature, since a curve has no other."""
    (u,), (h,) = first, second
    g = _dot(u, u)
    return [g.reshape(-1, 1, 1), (_dot(h, h) - _dot(h, u) ** 2 / g) ** 0.5 / g]


def _surface(ops: Any, first: list[Any], second: list[Any]) -> list[Any]:
    u, v = first
    e, f, g = _dot(u, u), _dot(u, v), _dot(v, v)
    metric = ops.stack([e, f, f, g], -1).reshape(-1, 2, 2)
    if not second:
        return [metric]
    det, (aa, ab, bb) = e * g - f * f, second
    (p1, q1), (p2, q2), (p3, q3) = ((_dot(h, u), _dot(h, v)) for h in second)
    in_plane = g * (p1 * p3 - p2 * p2) - f * (p1 * q3 + q1 * p3 - 2 * p2 * q2)
    in_plane = (in_plane + e * (q1 * q3 - q2 * q2)) / det
    return [metric, (_dot(aa, bb) - _dot(ab, ab) - in_plane) / det]


def _any_dimension(ops: Any, first: list[Any], second: list[Any]) -> list[Any]:
    """The metric and the mean sectional curvature, (|tr II|² − |II|²) / k(k − 1)."""
    k, streams = len(first), ops.stack(first + second, 1)
    products = streams @ streams.swapaxes(1, 2)
    metric, mixed = products[:, :k, :k], products[:, :k, k:]
    inverse = ops.inverse(metric)
    normal = products[:, k:, k:] - mixed.swapaxes(1, 2) @ inverse @ mixed
    low, high = np.sort(np.indices((k, k)), 0)
    pairs = high * (high + 1) // 2 + low
    form = normal[:, pairs][..., pairs]
    riemann = form.swapaxes(2, 3) - form.swapaxes(2, 3).swapaxes(3, 4)
    return [metric, ops.einsum("pijkl,pik,pjl->p", riemann, inverse, inverse) / (k * (k - 1))]
