"""Are rich networks from different seeds more alike than a rich and a lazy one?

Trains networks of 100 units on XOR over the torus, from small weights (rich) and from large ones
(lazy), and compares the metrics of their hidden layers.
"""

from itertools import combinations, product

import numpy as np

import pullback as pb

SEEDS = 6

torus = pb.manifolds.torus()
task = pb.tasks.gate("xor", torus)


def hidden_layers(weight_std: float, bias_std: float) -> list[pb.Geometry]:
    runs = pb.train(
        task,
        hidden=100,
        weight_std=weight_std,
        bias_std=bias_std,
        learning_rate=0.2,
        seeds=SEEDS,
    )
    return [
        pb.measure(run.model, torus, grid=128, layers="hidden0", curvature=False) for run in runs
    ]


rich, lazy = hidden_layers(0.03, 0.3), hidden_layers(5, 5)
groups = {
    "rich and rich": combinations(rich, 2),
    "lazy and lazy": combinations(lazy, 2),
    "rich and lazy": product(rich, lazy),
}
for name, pairs in groups.items():
    comparisons = [pb.compare(a, b) for a, b in pairs]
    for measure in ("similarity", "distance"):
        values = np.array([getattr(comparison, measure) for comparison in comparisons])
        print(f"{name}: {measure} {values.mean():.2f} ({values.min():.2f} to {values.max():.2f})")
