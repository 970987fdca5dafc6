"""How a GRU that holds two angles comes to care only about which half each lies in."""

import numpy as np
import torch
from torch import nn

import pullback as pb

STEPS = 8


class Memory(nn.Module):
    """Sees two angles at the first step only, and reports their XOR at the last."""

    def __init__(self) -> None:
        super().__init__()
        self.gru, self.readout = nn.GRU(4, 48, batch_first=True), nn.Linear(48, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        states, _ = self.gru(nn.functional.pad(x[:, None], (0, 0, 0, STEPS - 1)))
        return self.readout(states[:, -1])


torch.manual_seed(0)
module, torus, rng = Memory(), pb.manifolds.torus(), np.random.default_rng(0)
optimiser = torch.optim.Adam(module.parameters(), lr=0.003)
for _ in range(600):
    x = torch.tensor(torus.embed(rng.uniform(0, 2 * np.pi, (128, 2))), dtype=torch.float32)
    optimiser.zero_grad()
    nn.functional.soft_margin_loss(module(x)[:, 0], -(x[:, 1] * x[:, 3]).sign()).backward()
    optimiser.step()

geometry = pb.measure(module, torus, grid=256, layers="gru[*]", curvature=False)
print(geometry)
geometry.figure(layers=[f"gru[{t}]" for t in (0, 2, 4, 7)]).save("recurrent.png")
