"""The geometry of simulated grid-like cells, from noisy spike counts."""

import numpy as np

import pullback as pb

rng = np.random.default_rng(0)
points = rng.uniform(0, 2 * np.pi, (2000, 2))
# A quarter of the cells prefer the neighbourhood of (π, π).
phases = np.vstack([rng.uniform(0, 2 * np.pi, (150, 2)), rng.normal(np.pi, 0.8, (50, 2))])
angles = (points[:, None] - phases) @ np.array([[1, 0, 1], [0, 1, 1]])
counts = rng.poisson(10 * np.exp((np.cos(angles) - 1).sum(-1)))

fit = pb.fit(pb.manifolds.torus(), points, counts)
geometry = fit.measure(grid=48)
low, high = geometry["response"].trace_interval[:, 24, 24]
print(fit, geometry, f"tr g at (π, π) is between {low:.0f} and {high:.0f}", sep="\n")
geometry.figure().save("grid-cells.png")
