"""The two pictures with which the manual explains stretch and curvature."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import pullback as pb

SQUARE = {"x": pb.Interval(-1, 1), "y": pb.Interval(-1, 1)}

# A layer of two units, and what it makes of a grid and of small circles.
inputs, layer = pb.Manifold(SQUARE), pb.Manifold(SQUARE, ["tanh(2.2*x + 0.4*y)", "y"])
along, turn = np.linspace(-1, 1, 100), np.linspace(0, 2 * np.pi, 60)
lines = [np.c_[along, 0 * along + at] for at in np.linspace(-1, 1, 9)]
centres = [(x, y) for x in np.linspace(-0.75, 0.75, 5) for y in (-0.625, 0, 0.625)]
circles = [centre + 0.1 * np.c_[np.cos(turn), np.sin(turn)] for centre in centres]
page = Figure(figsize=(10.5, 3.3), layout="constrained")
before, after, stretch = page.subplots(1, 3)
for axes, manifold in [(before, inputs), (after, layer)]:
    for line in lines + [line[:, ::-1] for line in lines]:
        axes.plot(*manifold.embed(line).T, color="0.8", linewidth=0.7, zorder=0)
    for circle in circles:
        axes.fill(*manifold.embed(circle).T, color="#3b6fb6")
before.set(title="Equal small steps of the input", xlabel="x", ylabel="y", aspect=1)
after.set(title="The same steps in a layer", xlabel="unit 1", ylabel="unit 2", aspect=1)
trace = pb.measure(None, layer)["input"].trace
shown = stretch.imshow(np.sqrt(trace).T, origin="lower", extent=(-1, 1, -1, 1))
stretch.set(title="The layer's stretch, over the input", xlabel="x", ylabel="y")
page.colorbar(shown)
page.savefig("concept-stretch.png", dpi=110)

# Three layers of three units, coloured by their curvature.
shapes = {
    "A dome: positive": ["x", "y", "-(x^2 + y^2) / 2"],
    "A rolled sheet: zero": ["sin(1.4*x) / 1.4", "y", "cos(1.4*x) / 1.4"],
    "A saddle: negative": ["x", "y", "(x^2 - y^2) / 2"],
}
page = Figure(figsize=(10.5, 3.1), layout="constrained")
panels = page.subplots(1, 3, subplot_kw={"projection": "3d"})
for axes, (title, units) in zip(panels, shapes.items()):
    surface = pb.Manifold(SQUARE, units)
    geometry = pb.measure(None, surface, grid=24)
    colours = colormaps["RdBu_r"]((geometry["input"].curvature + 1) / 2)
    where = surface.embed(geometry.points.reshape(-1, 2)).T.reshape(3, 24, 24)
    axes.plot_surface(*where, facecolors=colours, shade=False).set(edgecolor="0.5", linewidth=0.2)
    axes.set_box_aspect((1, 1, 0.55), zoom=1.12)
    axes.set(title=title)
    axes.set_axis_off()
page.savefig("concept-curvature.png", dpi=110)
