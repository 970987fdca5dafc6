"""Workloads beside those of the race: other sizes, dimensions and kinds of network."""

from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import Workload, mlp, normal, rnn, transformer


def lstm(seed: int, width: int, steps: int, grid: int, chunk: int) -> Workload:
    rng, features = np.random.default_rng(seed), 24
    weights = {
        "u": normal(rng, 2 * features, 4 * width, features),
        "w": normal(rng, 2 * width, 4 * width, width),
        "b": normal(rng, 8, 4 * width),
    }

    def forward(ops: Any, w: Any, x: Any) -> dict[str, Any]:
        return {"state": ops.lstm(x, w["u"], w["w"], w["b"])}

    corners = rng.normal(size=(3, steps, features))
    return Workload(weights, forward, grid, "float32", True, chunk, corners)


def digits(seed: int) -> Workload:
    """A small convolutional classifier of 28 × 28 pictures."""
    rng = np.random.default_rng(seed)
    weights = {
        "conv0": normal(rng, 25, 6, 1, 5, 5),
        "conv1": normal(rng, 150, 20, 6, 5, 5),
        "dense": normal(rng, 980, 980, 120),
    }

    def forward(ops: Any, w: Any, x: Any) -> dict[str, Any]:
        layers = {}
        for name in ("conv0", "conv1"):
            x = layers[f"after_{name}"] = ops.tanh(ops.conv(x, w[name], 2))
        return layers | {"hidden": ops.tanh(x.reshape(-1, 980) @ w["dense"])}

    return Workload(weights, forward, 48, "float32", True, 64, rng.normal(size=(3, 1, 28, 28)))


def mobilenet(seed: int, size: int = 160) -> Workload:
    """Inverted residual blocks with 3 × 3 depthwise convolutions, each with a scale and a shift."""
    rng = np.random.default_rng(seed)
    blocks = [(24, 2), (24, 1), (40, 2), (40, 1), (80, 2), (80, 1), (112, 1), (192, 2), (192, 1)]
    shapes = {"stem": (16, 3, 3, 3)}
    for i, (m, (n, _)) in enumerate(zip([16] + [n for n, _ in blocks], blocks)):
        shapes[f"up{i}"], shapes[f"depth{i}"] = (6 * m, m, 1, 1), (6 * m, 1, 3, 3)
        shapes[f"down{i}"] = (n, 6 * m, 1, 1)
    weights = {}
    for name, shape in shapes.items():
        weights[name] = normal(rng, 1.3 * np.prod(shape[1:]), *shape)
        weights[f"{name}_scale"] = rng.uniform(0.8, 1.2, (shape[0], 1, 1))
        weights[f"{name}_shift"] = normal(rng, 50, shape[0], 1, 1)

    def forward(ops: Any, w: Any, x: Any) -> dict[str, Any]:
        def conv(x: Any, name: str, stride: int = 1) -> Any:
            return ops.conv(x, w[name], stride) * w[f"{name}_scale"] + w[f"{name}_shift"]

        x, layers = ops.silu(conv(x, "stem", 2)), {}
        for i, (_, stride) in enumerate(blocks):
            y = ops.silu(conv(ops.silu(conv(x, f"up{i}")), f"depth{i}", stride))
            y = conv(y, f"down{i}")
            x = x + y if x.shape == y.shape else y
            if i % 3 == 2:
                layers[f"block{i}"] = x
        return layers

    return Workload(weights, forward, 6, "float32", True, 2, rng.normal(size=(3, 3, size, size)))


def convnext(seed: int, width: int = 80, size: int = 28) -> Workload:
    """Four blocks of a 7 × 7 depthwise convolution, a layer norm and two dense layers."""
    rng, weights = np.random.default_rng(seed), {}
    for i in range(4):
        weights[f"depth{i}"] = normal(rng, 49, width, 1, 7, 7)
        weights[f"up{i}"] = normal(rng, 2 * width, width, 4 * width)
        weights[f"down{i}"] = normal(rng, 16 * width, 4 * width, width)

    def forward(ops: Any, w: Any, x: Any) -> dict[str, Any]:
        for i in range(4):
            y = ops.layer_norm(ops.permute(ops.conv(x, w[f"depth{i}"], 1), (0, 2, 3, 1)))
            x = x + ops.permute(ops.gelu(y @ w[f"up{i}"]) @ w[f"down{i}"], (0, 3, 1, 2))
        return {"block": x}

    corners = rng.normal(size=(3, width, size, size))
    return Workload(weights, forward, 6, "float32", True, 2, corners)


NEIGHBOURS: dict[str, Callable[[int], Workload]] = {
    "tiny-7": lambda seed: mlp(seed, [7], 500, "float64", 4096, "sigmoid"),
    "wide-77": lambda seed: mlp(seed, [77], 250, "float64", 1024, "gelu"),
    "wide-150": lambda seed: mlp(seed, [150], 201, "float64", 1024, "softplus"),
    "deep-301": lambda seed: mlp(seed, [301] * 5, 90, "float64", 256, "silu"),
    "deep32-700": lambda seed: mlp(seed, [700] * 2, 101, "float32", 256, "gelu"),
    "deep-1000": lambda seed: mlp(seed, [1000] * 4, 48, "float64", 256),
    "deep32-3000": lambda seed: mlp(seed, [3000] * 3, 32, "float32", 256, "gelu"),
    "one-point": lambda seed: mlp(seed, [100], 1, "float64", 1),
    "ten-million": lambda seed: mlp(seed, [4], 3163, "float64", 4096),
    "curve": lambda seed: mlp(seed, [90], 100_000, "float64", 1024, coordinates=1),
    "three-torus": lambda seed: mlp(seed, [90], 32, "float64", 512, coordinates=3),
    "six-torus": lambda seed: mlp(seed, [90], 4, "float64", 128, coordinates=6),
    "rnn-93": lambda seed: rnn(seed, 93, 60),
    "lstm": lambda seed: lstm(seed, 100, 50, 32, 256),
    "lstm-long": lambda seed: lstm(seed, 250, 1000, 8, 64),
    "digits": digits,
    "mobilenet": mobilenet,
    "convnext": convnext,
    "attention-short": lambda seed: transformer(seed, 128, 4, 9, 24, 32),
    "attention-long": lambda seed: transformer(seed, 128, 4, 1500, 2),
}
