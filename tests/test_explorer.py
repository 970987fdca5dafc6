"""The explorer, driven in headless Chromium."""

import json

import numpy as np
import onnx
import pytest
from browsing import choose, hover, read, settled, shows, slide
from conftest import EXAMPLE, command, random_weights

import pullback as pb

TORUS = pb.manifolds.torus()


def test_a_slider_runs_through_the_smoothings(visit, tmp_path):
    results = pb.scales(EXAMPLE, TORUS, [0.3, 0.6, 0.9], grid=24, layers="hidden1")
    results.report(tmp_path / "scales.html")
    page = visit(tmp_path / "scales.html")
    slide(page, "Smoothing", 1)
    hover(page, 7.5 / 24, 3.5 / 24)
    assert shows(page, np.sqrt(results[0.6]["hidden1"].trace[7, 3]))
    assert "Smoothing 0.6." in page.inner_text(".pane")


def test_hovering_reads_what_the_result_file_holds(visit, tmp_path):
    command("measure", EXAMPLE, "--manifold", "torus", "--grid", "40,30", "--out", tmp_path)
    assert command("report", tmp_path, "--model", EXAMPLE).returncode == 0
    geometry, page = pb.load(tmp_path / "geometry.npz"), visit(tmp_path / "geometry.html")
    for name in geometry.layers[:2]:
        page.get_by_role("button", name=name).click()
        layer = geometry[name]
        fields = {
            "stretch √tr g": np.sqrt(layer.trace),
            "curvature K": layer.curvature,
            "metric g₁₂": layer.metric[..., 0, 1],
            "anisotropy σ₁/σ₂": layer.stretches[..., 0] / layer.stretches[..., 1],
        }
        for label, values in fields.items():
            choose(page, "Field", label)
            for i, j in [(0, 0), (7, 22), (39, 29)]:
                hover(page, (i + 0.5) / 40, (j + 0.5) / 30)
                assert shows(page, values[i, j]), (name, label, i, j)
                assert read(page, "coordinate") == pytest.approx(geometry.points[i, j], rel=1e-3)
    choose(page, "3-D view", "the layer's shape")
    assert "The layer in its top three principal components" in page.inner_text(".pane")


def test_hovering_in_three_dimensions_finds_the_point(explore):
    bowl = pb.Manifold({name: pb.Interval(-1, 1) for name in "xy"}, ["x", "y", "0.1 * x * x"])
    page = explore(pb.measure(None, bowl, grid=41))
    box = page.locator(".shape").first.bounding_box()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 0.5 * box["height"], steps=3)
    page.locator(".coordinate dd").first.filter(has_text=".").wait_for()
    # The camera looks along the diagonal, so both coordinates grow to the right.
    x, y = read(page, "coordinate")
    assert x > 0.2 and y == pytest.approx(x, abs=0.2)


def test_the_keyboard_moves_through_layers_and_points(explore, mlp):
    geometry = pb.measure(mlp(random_weights([4, 8, 8])), TORUS, grid=16, layers=["h0", "h1"])
    page = explore(geometry)
    page.get_by_role("slider", name="Layer").press("ArrowRight")
    for key in ["ArrowRight", "ArrowDown", "ArrowDown"]:
        settled(page).locator(".chart").first.press(key)
    assert shows(page, np.sqrt(geometry["h1"].trace[9, 6]))
    page.get_by_label("Metric ellipses").press("Space")
    assert settled(page).locator(".chart .js-fill").get_attribute("d").count("M") == 144


def test_results_slide_and_stand_side_by_side(explore, mlp):
    models = [mlp(random_weights([4, 8], seed)) for seed in range(3)]
    results = {f"step {n}": pb.measure(m, TORUS, grid=16) for n, m in enumerate(models)}
    stretches = [np.sqrt(result[result.layers[-1]].trace[8, 8]) for result in results.values()]
    page = explore(results)
    page.locator(".thumbnails button").last.click()
    slide(page, "Result", 2)
    assert shows(page, stretches[2])
    choose(page, "Side by side with", "step 1")
    assert shows(page, stretches[2], stretches[1])


def test_a_slider_runs_through_slices(explore):
    box = {name: pb.Interval(0, 1) for name in "xyz"}
    manifold = pb.Manifold(box, ["x", "y", "z", "1e-3 * exp(x + 3*y + 9*z)"])
    geometry = pb.measure(None, manifold, grid=[4, 5, 6])
    stretch, page = np.sqrt(geometry["input"].trace), explore(geometry)
    slide(page, "z", 5)
    hover(page, 0.3, 0.9)
    assert shows(page, stretch[1, 4, 5])
    choose(page, "Horizontal axis", "z")
    hover(page, 0.75, 0.1)
    assert shows(page, stretch[1, 0, 4])


def test_curves_and_given_points(explore, mlp):
    curve = pb.measure(mlp(random_weights([2, 8])), pb.manifolds.circle(), grid=50, layers="h0")
    page = explore(curve)
    hover(page, 0.25, 0.5)
    assert shows(page, np.sqrt(curve["h0"].trace[12]))

    points = np.array([[-0.9, -0.9], [0.9, -0.5], [0.0, 0.9]])
    dots = pb.measure(mlp(random_weights([2, 8])), pb.manifolds.plane(), points=points, layers="h0")
    page = explore(dots)
    hover(page, 0.9, 0.2)
    assert shows(page, np.sqrt(dots["h0"].trace[1]))


def test_positions_far_from_zero_stay_apart(explore):
    box = {"t": pb.Interval(1e7, 1e7 + 1), "y": pb.Interval(0, 1)}
    bowl = pb.Manifold(box, ["t", "y", "(t - 1e7)^2"])
    geometry = pb.measure(None, bowl, points=[[1e7 + 0.1, 0.5], [1e7 + 0.9, 0.5]])
    page = explore(geometry)
    for n, x in enumerate([0.1, 0.9]):
        hover(page, x, 0.5)
        assert shows(page, np.sqrt(geometry["input"].trace[n]))
    drawn = page.evaluate("Array.from(document.querySelector('.shape .plot').data[0].x)")
    assert drawn[1] - drawn[0] == pytest.approx(0.8, abs=1e-3)


def test_marks_scale_and_resolution_are_explained(explore, mlp):
    kinked = pb.measure(mlp(random_weights([4, 32]), "Relu"), TORUS, grid=48, layers="h0")
    page = explore(kinked, fields="curvature")
    assert "Averaged at scale 0.79" in page.inner_text(".notes")

    steep = pb.measure(mlp(random_weights([4, 8], std=20)), TORUS, grid=12, layers="h0")
    assert "Not resolved" in explore(steep).inner_text(".notes")

    collapsed = pb.measure(mlp(random_weights([4, 1])), TORUS, grid=12, layers="h0")
    page = explore(collapsed, fields="curvature")
    assert "100% of the points are marked singular" in page.inner_text(".notes")
    assert np.isnan(read(page)[0]) and page.inner_text(".status dd") == "singular"


def test_an_image_manifold_shows_the_hovered_image(explore):
    picture = np.random.default_rng(0).random((3, 16, 16))
    page = explore(
        pb.measure(None, pb.manifolds.image(picture, rotation=(-1, 1), shift=(-2, 2)), grid=8)
    )
    seen = set()
    for x in (0.1, 0.9, 0.1):
        hover(page, x, 0.5)
        seen.add(page.locator(".picture img").screenshot())
    assert len(seen) == 2


def test_names_stay_text(explore, mlp, tmp_path):
    name = '</script><b>x</b><img src="y">&amp;<!--'
    model = onnx.load(mlp(random_weights([4, 8, 8])))
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [name if old == "h0" else old for old in names]
    onnx.save(model, tmp_path / "odd.onnx")
    geometry = pb.measure(tmp_path / "odd.onnx", TORUS, grid=8, layers=["input", name])
    page = explore({name: geometry, "other": geometry}, title=name)
    assert page.inner_text("h1") == page.inner_text("h2 .name") == name
    assert name[-11:] in page.text_content(".trend")
    assert page.locator("img").count() == 0


def test_a_notebook_shows_it_inline(visit, tmp_path):
    cell = pb.measure(None, pb.manifolds.sphere(), grid=8).report(fields="curvature")._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    assert shows(settled(visit(tmp_path / "notebook.html", wait=False).frames[1]), 1.0)


def test_twenty_rough_layers_can_be_mailed(mlp):
    model = mlp(random_weights([4] + [16] * 20, std=0.7))
    geometry = pb.measure(model, TORUS, grid=256, layers=[f"h{n}" for n in range(20)])
    assert len(geometry.report().to_html().encode()) < 25e6


def test_what_cannot_be_shown_is_refused(mlp, tmp_path):
    measured, other = (mlp(random_weights([4, 8], seed)) for seed in range(2))
    pb.measure(measured, TORUS, grid=8).save(tmp_path / "result.npz")
    geometry = pb.load(tmp_path / "result.npz")
    geometry.report(model=measured)
    with pytest.raises(pb.InputError, match="does not give the result's metric"):
        geometry.report(model=other)
    with pytest.raises(pb.InputError, match="cannot write a report"):
        geometry.report(tmp_path / "result.npz")
    with pytest.raises(pb.InputError, match="needs a result"):
        pb.report([])


def test_the_paper_has_a_page(visit, tmp_path):
    assert command("paper", "--only", "2", "--seed", "7", "--out", tmp_path).returncode == 0
    page = visit(tmp_path / "index.html", wait=False)
    claims = json.loads((tmp_path / "claims.json").read_text())
    assert page.locator("summary").all_inner_texts() == [claim["claim"] for claim in claims]
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0
    assert "discrete computations on continuous manifolds" in page.inner_text("h1")
    assert "pullback paper --seed 7 --only 2" in page.inner_text("body")
    assert "b The Gram matrix" in page.inner_text("figcaption")
    assert {"Curvature K", "Rich, lazy"} < set(page.locator("dt").all_inner_texts())
    [row] = page.locator("tr:has(.caveat:visible)").all_inner_texts()
    assert "2d-sign" in row and "differs" in row and "opposite convention" in row


def test_a_fit_shows_its_intervals_and_sets_noise_apart(explore):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (600, 2))
    responses = points @ rng.normal(size=(2, 20)) + rng.normal(size=(600, 20))
    geometry = pb.fit(pb.manifolds.plane(), points, responses).measure(grid=8)
    page, layer = explore(geometry), geometry["response"]
    fields = {
        "stretch √tr g": np.sqrt(layer.trace_interval),
        "curvature K": layer.curvature_interval,
    }
    for label, interval in fields.items():
        choose(page, "Field", label)
        hover(page, 3.5 / 8, 5.5 / 8)
        ends = page.inner_text(".pane:visible .interval dd").replace("−", "-").split(" to ")
        assert list(map(float, ends)) == pytest.approx(interval[:, 3, 5], rel=1e-3)
        assert ("within noise" in page.inner_text(".pane:visible")) == (label == "curvature K")
