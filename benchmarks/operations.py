"""The operations that the workloads are written in, for PyTorch, for JAX and for export."""

from types import SimpleNamespace
from typing import Any


def _layer_norm(x: Any) -> Any:
    """Written out, because PyTorch's own has wrong second derivatives in nested forward mode."""
    centred = x - x.mean(-1)[..., None]
    return centred * ((centred * centred).mean(-1)[..., None] + 1e-5) ** -0.5


def _lstm_step(ops: Any, w: Any, state: tuple[Any, Any], drive: Any) -> tuple[Any, Any]:
    (hidden, cell), n = state, w.shape[1]
    gates = drive + hidden @ w.T
    admit, forget, new, emit = (gates[:, i * n : (i + 1) * n] for i in range(4))
    cell = ops.sigmoid(forget) * cell + ops.sigmoid(admit) * ops.tanh(new)
    return ops.sigmoid(emit) * ops.tanh(cell), cell


def torch_ops() -> SimpleNamespace:
    import torch
    import torch.nn.functional as f

    def conv(x: Any, w: Any, stride: int) -> Any:
        groups = x.shape[1] // w.shape[1]
        return f.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2, groups=groups)

    def lstm(x: Any, u: Any, w: Any, b: Any) -> Any:
        """Written out, because PyTorch's own has no forward mode."""
        state = (x.new_zeros(len(x), w.shape[1]),) * 2
        for drive in (x @ u.T + b).unbind(1):
            state = _lstm_step(ops, w, state, drive)
        return state[0]

    ops = SimpleNamespace(
        sin=torch.sin, cos=torch.cos, stack=torch.stack, tanh=torch.tanh, relu=f.relu, gelu=f.gelu,
        sigmoid=torch.sigmoid, silu=f.silu, softplus=f.softplus,
        softmax=lambda x: f.softmax(x, -1), conv=conv,
        max_pool=lambda x: f.max_pool2d(x, 3, 2, 1),
        layer_norm=_layer_norm, lstm=lstm, permute=torch.permute,
        einsum=torch.einsum, concat=torch.cat, inverse=torch.linalg.inv,
    )  # fmt: skip
    return ops


def export_ops() -> SimpleNamespace:
    """PyTorch's own layers, so that the file holds what users' files hold."""
    import torch

    def lstm(x: Any, u: Any, w: Any, b: Any) -> Any:
        state = (x.new_zeros(1, len(x), w.shape[1]),) * 2
        return torch.lstm(x, state, [u, w, b, b * 0], True, 1, 0.0, False, False, True)[1][0]

    ops = torch_ops()
    ops.layer_norm, ops.lstm = lambda x: torch.nn.functional.layer_norm(x, x.shape[-1:]), lstm
    return ops


def jax_ops() -> SimpleNamespace:
    import jax
    import jax.numpy as jnp

    def conv(x: Any, w: Any, stride: int) -> Any:
        padding, groups = [(w.shape[-1] // 2,) * 2] * 2, x.shape[1] // w.shape[1]
        return jax.lax.conv_general_dilated(
            x, w, (stride,) * 2, padding, feature_group_count=groups
        )

    def max_pool(x: Any) -> Any:
        padding = ((0, 0), (0, 0), (1, 1), (1, 1))
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), padding)

    def lstm(x: Any, u: Any, w: Any, b: Any) -> Any:
        def step(state: Any, drive: Any) -> Any:
            return _lstm_step(ops, w, state, drive), None

        state = (jnp.zeros((len(x), w.shape[1]), x.dtype),) * 2
        return jax.lax.scan(step, state, x.swapaxes(0, 1) @ u.T + b)[0][0]

    ops = SimpleNamespace(
        sin=jnp.sin, cos=jnp.cos, stack=jnp.stack, tanh=jnp.tanh, relu=jax.nn.relu,
        gelu=lambda x: jax.nn.gelu(x, approximate=False),
        sigmoid=jax.nn.sigmoid, silu=jax.nn.silu, softplus=jax.nn.softplus,
        softmax=jax.nn.softmax, conv=conv, max_pool=max_pool, layer_norm=_layer_norm, lstm=lstm,
        permute=jnp.transpose, einsum=jnp.einsum, inverse=jnp.linalg.inv, concat=jnp.concatenate,
    )  # fmt: skip
    return ops
