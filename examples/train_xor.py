"""Train the example network, `xor.onnx`: XOR of two angles' half-circles, by two tanh layers.

python examples/train_xor.py
"""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn


def batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points (cos a, sin a, cos b, sin b) of the torus, and XOR(sin a > 0, sin b > 0)."""
    angles = 2 * torch.pi * torch.rand(size, 2)
    inputs = torch.stack([angles.cos(), angles.sin()], -1).flatten(1)
    return inputs, (angles.sin().prod(1, keepdim=True) < 0).float()


torch.manual_seed(0)
network = nn.Sequential(
    OrderedDict(
        linear0=nn.Linear(4, 32),
        hidden0=nn.Tanh(),
        linear1=nn.Linear(32, 32),
        hidden1=nn.Tanh(),
        linear2=nn.Linear(32, 1),
    )
)
optimiser = torch.optim.SGD(network.parameters(), lr=0.1)
for _ in range(1500):
    inputs, labels = batch(128)
    optimiser.zero_grad()
    nn.functional.binary_cross_entropy_with_logits(network(inputs), labels).backward()
    optimiser.step()

inputs, labels = batch(100_000)
print(f"accuracy {((network(inputs) > 0) == labels).float().mean():.3f}")
program = torch.onnx.export(network.eval(), (inputs[:1],), verbose=False)
# The exporter records where each operation was called from, with this computer's paths.
for node in program.model.graph:
    node.metadata_props.pop("pkg.torch.onnx.stack_trace", None)
program.save(Path(__file__).with_name("xor.onnx"), external_data=False)
