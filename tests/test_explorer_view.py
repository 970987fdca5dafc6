"""Finding one's way in the explorer: slices, zoom, labels and what stays in sight."""

import io

import numpy as np
import pytest
from browsing import choose, hover, press, read, settled, shows, slide
from conftest import random_weights
from PIL import Image

import pullback as pb

BOX = pb.Manifold({name: pb.Interval(0, 1) for name in "xyz"})

# The labels that are cut off by their plot, or that run into another.
SPOILED_LABELS = """() => [...document.querySelectorAll(".chart, .trend")].flatMap((plot) => {
  const frame = plot.getBoundingClientRect();
  const texts = [...plot.querySelectorAll(".xtick text, .ytick text, .xtitle, .ytitle")];
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const isCut = (a) => a.left < frame.left - 1 || a.right > frame.right + 1 ||
    a.top < frame.top - 1 || a.bottom > frame.bottom + 1;
  const meet = (a, b) => a !== b && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  return texts.filter((_, n) => isCut(boxes[n]) || boxes.some((box) => meet(boxes[n], box)))
    .map((text) => text.textContent);
})"""


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)


def test_a_mesh_of_points_is_sliced(explore):
    mesh = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, n) for n in (6, 5, 4)], indexing="ij"), -1)
    steep = pb.Manifold(BOX.coordinates, ["x", "y", "z", "exp(x + y + 3 * z)"])
    geometry = pb.measure(None, steep, points=mesh.reshape(-1, 3))
    stretch = np.sqrt(geometry["input"].trace).reshape(6, 5, 4)
    page = explore(geometry, webgl=False)
    dot_at_cursor = """cursor => {
      const [x, y] = cursor.style.translate.split(" ").map(parseFloat);
      const dots = document.querySelector(".dots").getContext("2d");
      const [r, g, b] = dots.getImageData(x, y, 1, 1).data;
      return `rgb(${r}, ${g}, ${b})`;
    }"""
    colors = set()
    for level in (0, 3):
        slide(page, "z", level)
        hover(page, 0.57, 0.5)
        assert shows(page, stretch[3, 2, level])
        cursor = page.locator(".cursor").first
        colors.add(color := cursor.evaluate(dot_at_cursor))
        assert color == cursor.evaluate("cursor => cursor.style.backgroundColor")
    assert len(colors) == 2
    for key, cell in [("ArrowRight", (4, 2, 3)), ("ArrowUp", (4, 3, 3)), ("ArrowLeft", (3, 3, 3))]:
        page.locator(".chart").first.press(key)
        assert shows(page, stretch[cell])


def test_extremes_are_found_in_any_slice_and_a_reload_keeps_the_view(explore, mlp):
    geometry = pb.measure(mlp(random_weights([3, 8, 8], std=2)), BOX, grid=9)
    page = explore(geometry, webgl=False)
    assert page.inner_text("h1") == "mlp0.onnx on (x, y, z)" and "span" not in str(geometry)
    press(page, "output")
    choose(page, "Field", "metric g₁₂")
    choose(page, "Vertical axis", "z")
    press(page, "Zoom in")
    press(page, "Zoom in")
    values = geometry["output"].metric[..., 0, 1]
    for word, point in [("largest", values.argmax()), ("smallest", values.argmin())]:
        press(page, f"Go to the {word} value")
        assert shows(page, values.flat[point]) and page.locator(".cursor").first.is_visible()
        assert read(page, "coordinate") == pytest.approx(
            geometry.points.reshape(-1, 3)[point], 1e-3
        )

    before = page.inner_text(".panes")
    page.reload()
    assert settled(page).inner_text(".panes") == before
    # An address that no longer fits the report is passed over.
    page.evaluate("""location.hash = '{"layer": "gone", "result": 3, "axes": [0, 7], "zoom": 1}'""")
    page.reload()
    assert shows(settled(page), np.sqrt(geometry["hidden0"].trace[4, 4, 4]))


def test_a_slice_or_a_flat_layer_is_never_an_empty_box(explore, mlp):
    geometry = pb.measure(mlp(random_weights([5, 8, 1])), pb.tasks.product(2, 1), grid=8)
    page = explore(geometry)

    def covered():
        return (np.ptp(pixels(page.locator(".shape").first), axis=-1) > 30).mean()

    choose(page, "Vertical axis", "x")
    assert covered() > 0.1 and "drawn as a tube" in page.inner_text(".pane")
    press(page, "output")
    choose(page, "3-D view", "the layer's shape")
    assert covered() > 0.002 and "too thin to see" in page.inner_text(".pane")


def test_long_labels_and_small_numbers_are_whole(explore, mlp):
    labels = ["The capital of France is", "The capital of Germany is called", "<b>Rome</b> is in"]
    corners = np.random.default_rng(0).normal(size=(3, 4))
    model = mlp(random_weights([4, 8, 8], std=1e-3))
    name = "runs/a-long-experiment/learning-rate-0.001/step-{}".format
    for manifold in (
        pb.manifolds.simplex(*corners, labels=labels),
        pb.manifolds.span(*corners[:2], labels=labels[:2]),
    ):
        geometry = pb.measure(model, manifold, grid=16)
        page = explore({name(1): geometry, name(2): geometry}, webgl=False)
        assert page.evaluate(SPOILED_LABELS) == []
        text = page.text_content(".chart").replace(" ", "")
        assert all(x.replace(" ", "") in text for x in labels[: manifold.dimension + 1])
    assert page.locator(".in-full:visible").all_inner_texts() == [name(1), name(2)]


def test_the_averaging_is_in_sight_and_the_chart_stands_still(explore, mlp):
    relu = mlp(random_weights([2, 16], std=3), "Relu")
    geometry = pb.measure(relu, pb.manifolds.plane(), grid=24, layers="h0")
    page = explore([geometry, geometry], webgl=False, fields="curvature")
    for note in page.get_by_text("Averaged at scale").all():
        box = note.locator("..").bounding_box()
        assert box["y"] + box["height"] <= 800
    assert page.locator(".value dt").all_inner_texts() == ["curvature K, averaged"] * 2

    # The readout is longer at some points than at others, so it would wrap at some of these widths.
    tops = """async () => {
      const chart = document.querySelector(".chart");
      const counts = [];
      for (let width = 300; width < 520; width += 10) {
        chart.closest(".pane").style.width = `${width}px`;
        const tops = new Set();
        for (const key of ["ArrowRight", "ArrowUp", "ArrowLeft", "ArrowDown"])
          for (let n = 0; n < 3; n++) {
            chart.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey: n > 0 }));
            tops.add(chart.getBoundingClientRect().top);
          }
        counts.push(tops.size);
      }
      return counts;
    }"""
    assert set(page.evaluate(tops)) == {1}
