"""A CNN that is penalised for its sensitivity to rotation, beside a plain and an augmented one."""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import pullback as pb

digits, angles = load_digits(), np.arange(-40, 41, 5)
turns = [
    pb.manifolds.image(picture / 16, size=16, blur=0.5, edge="zero", rotation=(-1, 1))
    for picture in digits.images
]
turned = torch.tensor(np.array([turn.embed(np.radians(angles)) for turn in turns])).float()
upright, labels = turned[:, len(angles) // 2], torch.tensor(digits.target)
# How each upright picture changes as it turns, as its one direction.
tangents = np.array([pb.jet(None, turn, [0]).jacobian for turn in turns])
tangents = torch.tensor(tangents).float().reshape(-1, 1, 1, 16, 16)
seen, held_out = torch.randperm(len(labels), generator=torch.manual_seed(0)).split(1200)


def train(seed: int, weight: float = 0, augment: bool = False) -> tuple[np.ndarray, float]:
    """The held-out accuracy at each angle, and the logits' mean stretch per radian."""
    torch.manual_seed(seed)
    stages = nn.Conv2d(1, 16, 4, 2, 1), nn.GELU(), nn.Conv2d(16, 32, 4, 2, 1), nn.GELU()
    module = nn.Sequential(*stages, nn.Flatten(), nn.Linear(512, 10))
    probe, optimiser = pb.torch.Probe(module, upright), torch.optim.Adam(module.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=800)
    for _ in range(800):
        batch = seen[torch.randint(len(seen), (64,))]
        x = turned[batch, torch.randint(len(angles), (64,))] if augment else upright[batch]
        logits = probe.along(x, tangents[batch])["output"]
        loss = nn.functional.cross_entropy(logits.value, labels[batch])
        optimiser.zero_grad()
        (loss + weight * logits.metric.mean()).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        guesses = torch.stack([module(x).argmax(1) for x in turned[held_out].unbind(1)])
        stretch = probe.along(upright[held_out], tangents[held_out])["output"].volume_element
    return 100 * (guesses == labels[held_out]).float().mean(1).numpy(), stretch.mean().item()


page, ax = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
runs = {"plain": {}, "metric penalty": {"weight": 0.001}, "augmented": {"augment": True}}
for name, options in runs.items():
    accuracy, stretch = map(np.array, zip(*(train(seed, **options) for seed in range(5))))
    ax.errorbar(angles, accuracy.mean(0), accuracy.std(0, ddof=1), label=name)
    scores = {f"±{n}°": accuracy[:, abs(angles) == n].mean(1) for n in (0, 15, 30)}
    for title, values in (scores | {"stretch": stretch}).items():
        print(f"{name}: {title} {values.mean():.1f} ± {values.std(ddof=1):.1f}")
ax.set(xlabel="rotation in degrees", ylabel="held-out accuracy in %")
ax.legend()
page.savefig("steady-under-rotation.png", dpi=130)
