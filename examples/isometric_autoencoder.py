"""An autoencoder of digits whose decoder keeps lengths and angles, beside a plain one."""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import pullback as pb

pixels, labels = load_digits(return_X_y=True)
pixels, order = torch.tensor(pixels / 16).float(), np.random.default_rng(0).permutation(len(labels))
seen, held_out = pixels[order[:1400]], pixels[order[1400:]]
plane = pb.Manifold({"u": pb.Interval(-6, 6), "v": pb.Interval(-6, 6)})


def network(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU()
    return nn.Sequential(*hidden, nn.Linear(128, outputs))


def train(weight: float, seed: int, steps: int = 3000) -> tuple[nn.Module, nn.Module]:
    torch.manual_seed(seed)
    encoder, decoder = network(64, 2), network(2, 64)
    probe = pb.torch.Probe(decoder, torch.randn(8, 2))
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        x = seen[torch.randint(len(seen), (128,))]
        output = probe.over(plane, encoder(x))["output"]
        distortion = (output.metric - torch.eye(2)).square().sum((1, 2))
        loss = (output.value - x).square().sum(1) + weight * distortion
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()
        schedule.step()
    return encoder.requires_grad_(False), decoder.requires_grad_(False)


page, axes = plt.subplots(2, 2, figsize=(8, 6.5), layout="constrained")
for column, (name, weight) in zip(axes.T, {"plain": 0, "isometric": 1}.items()):
    scores = []
    for seed in range(5):
        encoder, decoder = train(weight, seed)
        codes = encoder(held_out)
        layer = pb.measure(decoder, plane, points=codes, layers="output")["output"]
        anisotropy = layer.stretches[:, 0] / layer.stretches[:, 1]
        low, high = np.quantile(layer.volume_element, [0.05, 0.95])
        error = (decoder(codes) - held_out).square().mean()
        scores.append([error, np.median(anisotropy), high / low])
        if seed == 0:
            column[0].scatter(*codes.T, c=labels[order[1400:]], cmap="tab10", s=8)
            column[0].set(title=f"{name}: held-out digits", aspect="equal", adjustable="datalim")
            column[1].hist(layer.stretches.ravel(), np.geomspace(0.01, 10, 80))
            column[1].set(xscale="log", xlabel="the decoder's stretches at those digits")
    titles = "error per pixel", "median anisotropy", "spread of area"
    for title, values in zip(titles, np.transpose(scores)):
        print(f"{name}: {title} {values.mean():.4g} ± {values.std(ddof=1):.2g}")
page.savefig("isometric-autoencoder.png", dpi=110)
