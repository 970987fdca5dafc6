"""The language workloads, plain for Pullback and also as an expert would write them by hand."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from workloads import Workload, normal


def decoder(
    seed: int, tokens: int, varying: int, curvature: bool, by_hand: bool = False
) -> Workload:
    """A causal language model of distilgpt2's shape, over prompts that differ in one token.

    The last `varying` tokens depend on it, and only the last token is read. `by_hand` is what an
    expert would write: keys and values of the other tokens cached, and logits for the last alone.
    """
    rng, width, heads, depth = np.random.default_rng(seed), 768, 12, 6
    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    weights = {
        f"{name}{i}": normal(rng, 4 * m * width, m * width, n * width)
        for i in range(depth)
        for name, (m, n) in shapes.items()
    }
    weights["head"] = normal(rng, width, width, 32768)
    weights["mask"] = np.triu(np.full((tokens, tokens), np.finfo(np.float32).min, float), 1)
    corners = np.repeat(rng.normal(size=(1, tokens, width)), 3, 0)
    corners[1:, -varying] = rng.normal(size=(2, width))

    def blocks(ops: Any, w: Any, x: Any, first: int, cached: bool) -> tuple[Any, Any, Any]:
        layers, cache, n = {}, {}, x.shape[1]
        for i in range(depth):
            qkv = (ops.layer_norm(x) @ w[f"qkv{i}"]).reshape(-1, n, 3, heads, width // heads)
            q, k, v = (qkv[:, :, j].swapaxes(1, 2) for j in range(3))
            cache[f"keys{i}"], cache[f"values{i}"] = k[0], v[0]
            scores = q @ k.swapaxes(2, 3)
            if cached:
                scores = ops.concat([ops.einsum("bhnd,hmd->bhnm", q, w[f"keys{i}"]), scores], -1)
            shares = ops.softmax(scores / 8 + w["mask"][first : first + n, : first + n])
            mixed = shares[..., first:] @ v
            if cached:
                mixed = mixed + ops.einsum("bhnm,hmd->bhnd", shares[..., :first], w[f"values{i}"])
            x = x + mixed.swapaxes(1, 2).reshape(-1, n, width) @ w[f"out{i}"]
            x = x + ops.gelu(ops.layer_norm(x) @ w[f"up{i}"]) @ w[f"down{i}"]
            layers[f"block{i}"] = x[:, -1]
        return ops.layer_norm(x), layers, cache

    def forward(ops: Any, w: Any, x: Any) -> dict[str, Any]:
        x, layers, _ = blocks(ops, w, x, tokens - varying if by_hand else 0, by_hand)
        logits = x[:, -1] @ w["head"] if by_hand else (x @ w["head"])[:, -1]
        return layers | {"fisher": 2 * ops.softmax(logits) ** 0.5}

    if by_hand:
        weights |= blocks(_numpy_ops(), weights, corners[:1, :-varying], 0, False)[2]
        corners = corners[:, -varying:]
    chunk = 64 if by_hand else max(256 // tokens, 1)
    return Workload(weights, forward, 8 if tokens < 32 else 4, "float32", curvature, chunk, corners)


def _numpy_ops() -> SimpleNamespace:
    from scipy.special import ndtr, softmax

    def layer_norm(x: np.ndarray) -> np.ndarray:
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)

    return SimpleNamespace(
        layer_norm=layer_norm, gelu=lambda x: x * ndtr(x), softmax=lambda x: softmax(x, -1)
    )


LANGUAGE: dict[str, Callable[..., Workload]] = {
    "prompt": lambda seed, by_hand=False: decoder(seed, 8, 2, False, by_hand),
    "context": lambda seed, by_hand=False: decoder(seed, 128, 3, True, by_hand),
}
