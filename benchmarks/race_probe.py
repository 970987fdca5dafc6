"""A training step with a penalty on the metric: `pb.torch.Probe` against `torch.func.jvp`.

python benchmarks/race_probe.py [--device cuda] [--threads 1] [workload ...]
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

import pullback as pb


def perceptron(*widths: int) -> nn.Module:
    pairs = [(nn.Linear(m, n), nn.Tanh()) for m, n in zip(widths, widths[1:])]
    return nn.Sequential(*[part for pair in pairs for part in pair][:-1])


def convolutional() -> nn.Module:
    stages = [
        (nn.Conv2d(m, n, 3, stride, 1), nn.ReLU())
        for m, n, stride in [(3, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2)]
    ]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)
    return nn.Sequential(*[part for stage in stages for part in stage], *head)


def transformer() -> nn.Module:
    options = {"dropout": 0, "activation": "gelu", "batch_first": True, "norm_first": True}
    return nn.Sequential(*[nn.TransformerEncoderLayer(128, 4, 512, **options) for _ in range(4)])


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(16, 128, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.lstm(x)[0][:, -1]


# The module, the shape of a batch, and the number of directions.
WORKLOADS = {
    "small": (lambda: perceptron(2, 64, 64, 64), (128, 2), 2),
    "decoder": (lambda: perceptron(8, 512, 512, 784), (256, 8), 8),
    "cnn": (convolutional, (32, 3, 32, 32), 2),
    "transformer": (transformer, (16, 32, 128), 2),
    "lstm": (Recurrent, (64, 20, 16), 2),
}

Fields = Callable[[], tuple[torch.Tensor, torch.Tensor]]


def by_probe(module: nn.Module, x: torch.Tensor, tangents: torch.Tensor) -> Fields:
    probe = pb.torch.Probe(module, x)

    def fields() -> tuple[torch.Tensor, torch.Tensor]:
        layer = probe.along(x, tangents)["output"]
        return layer.value, layer.metric

    return fields


def by_jvp(
    module: nn.Module, x: torch.Tensor, tangents: torch.Tensor, is_mapped: bool = False
) -> Fields:
    def push(tangent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.func.jvp(module, (x,), (tangent,))

    def fields() -> tuple[torch.Tensor, torch.Tensor]:
        # The fused attention has no forward derivative.
        with sdpa_kernel(SDPBackend.MATH):
            if is_mapped:
                value, slopes = torch.func.vmap(push, 1, (None, 1))(tangents)
            else:
                values, each = zip(*map(push, tangents.unbind(1)))
                value, slopes = values[0], torch.stack(each, 1)
        return value, slopes.flatten(2) @ slopes.flatten(2).mT

    return fields


def by_mapped_jvp(module: nn.Module, x: torch.Tensor, tangents: torch.Tensor) -> Fields:
    return by_jvp(module, x, tangents, is_mapped=True)


CONTENDERS = {"Probe": by_probe, "jvp": by_jvp, "vmap(jvp)": by_mapped_jvp}


def stepper(module: nn.Module, fields: Fields) -> Callable[[], list[torch.Tensor]]:
    """One step of training, which gives its gradient. The rate is 0, so all stay comparable."""
    optimiser = torch.optim.SGD(module.parameters(), lr=0.0)

    def step() -> list[torch.Tensor]:
        value, metric = fields()
        identity = torch.eye(metric.shape[-1], device=metric.device)
        optimiser.zero_grad()
        (value.square().mean() + (metric - identity).square().mean()).backward()
        optimiser.step()
        # Reading a number waits for the device.
        next(module.parameters()).grad.flatten()[0].item()
        return [weight.grad for weight in module.parameters()]

    return step


def race(name: str, device: str, seconds: float) -> str:
    make, shape, k = WORKLOADS[name]
    torch.manual_seed(0)
    module, x = make().to(device), torch.randn(shape).to(device)
    tangents = torch.randn(shape[0], k, *shape[1:]).to(device)
    steps, cells, exact = {}, {}, None
    for contender, build in CONTENDERS.items():
        own = copy.deepcopy(module)
        step = stepper(own, build(own, x, tangents))
        try:
            gradient = torch.cat([part.flatten() for part in step()])
        except (RuntimeError, NotImplementedError):
            if exact is None:
                raise
            cells[contender] = "fails"
            continue
        exact = gradient if exact is None else exact
        error = float((gradient - exact).norm() / exact.norm())
        steps[contender], cells[contender] = step, f" (off by {error:.0e})" * (error > 1e-3)

    # They take turns, so that a busy machine slows all alike.
    times, end = {contender: [] for contender in steps}, time.perf_counter() + seconds
    while len(times["Probe"]) < 5 or time.perf_counter() < end:
        for contender, step in steps.items():
            start = time.perf_counter()
            step()
            times[contender].append(time.perf_counter() - start)
    medians = {contender: statistics.median(each) for contender, each in times.items()}
    cells |= {x: f"{1e3 * median:.1f} ms{cells[x]}" for x, median in medians.items()}
    ours, *others = medians.values()
    ratio = f"{min(others) / ours:.2f}×" if others else "–"
    return f"| `{name}` | {k} | {' | '.join(cells[x] for x in CONTENDERS)} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=5, help="for each workload")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.backends.cudnn.allow_tf32 = False
    print(f"| Workload | k | {' | '.join(CONTENDERS)} | Speed against the faster |")
    print("|---" * (len(CONTENDERS) + 3) + "|")
    for name in arguments.workloads:
        print(race(name, arguments.device, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
