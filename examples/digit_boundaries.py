"""Does a CNN's stretch gather at its decision boundary, on the way from one digit to another?"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import pullback as pb

# Training
digits, _ = load_digits(), torch.manual_seed(0)
images, labels = torch.tensor(digits.images[:, None] / 16).float(), torch.tensor(digits.target)
seen, held_out = torch.randperm(len(labels)).split(1200)
module = nn.Sequential(
    *(nn.Conv2d(1, 16, 3, padding=1), nn.GELU(), nn.Conv2d(16, 32, 3, 2, 1), nn.GELU()),
    *(nn.Flatten(), nn.Linear(512, 64), nn.GELU(), nn.Linear(64, 10)),
)
layers = ["input", "1", "3", "6", "output"]
untrained = pb.Model.from_torch(module, images[:32], layers=layers)
optimiser = torch.optim.Adam(module.parameters(), lr=0.003)
for batch in seen[torch.randint(len(seen), (1500, 64))]:
    optimiser.zero_grad()
    nn.functional.cross_entropy(module(images[batch]), labels[batch]).backward()
    optimiser.step()

# The study: 50 pairs of held-out digits that differ, are read rightly, and share no image.
is_right = module(images).argmax(1) == labels
pairs = [x for x in held_out[1:].view(-1, 2) if is_right[x].all() and labels[x].diff()][:50]
lines, trained = [pb.manifolds.span(*images[x]) for x in pairs], untrained.with_weights(module)
fisher = pb.survey(trained, lines, layers="output", ambient="fisher", curvature=False)
print(f"held-out accuracy {is_right[held_out].float().mean():.1%}")
own = [result["output"].prediction for result in fisher]
after, before = (pb.survey(x, lines, layers=layers, curvature=False) for x in (trained, untrained))
cases = {"trained": (after, own), "untrained": (before, own), "swapped": (after, own[::-1])}
for name, (survey, classes) in cases.items():
    ratios = np.array([[*pb.analyses.concentration(*x).values()] for x in zip(survey, classes)])
    for layer, mean, error in zip(layers, ratios.mean(0), ratios.std(0, ddof=1) / 50**0.5):
        print(f"{name} {layer}: {mean:.2f} ± {error:.2f}")
after.figure(layers=layers[1:], fields="relative_stretch").save("digit-boundaries.png")
