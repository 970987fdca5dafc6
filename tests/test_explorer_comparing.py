"""The explorer with several results: what is shown belongs to what is named."""

import numpy as np
import pytest
from browsing import choose, hover, press, read, settled, shows, slide
from conftest import EXAMPLE, command, random_weights

import pullback as pb

TORUS = pb.manifolds.torus()


def headings(page):
    return page.locator(".pane:visible h2").all_inner_texts()


def test_layers_are_matched_by_name(explore, mlp):
    shallow, deep = (pb.measure(mlp(random_weights([4] + [8] * n)), TORUS, grid=8) for n in (2, 4))
    page = explore({"shallow": shallow, "deep": deep}, webgl=False)
    assert page.inner_text("h1") == "2 results on torus"

    def stretch(result, layer):
        return np.sqrt(result[layer].trace[4, 4])

    for result, trace in zip((shallow, deep), page.locator(".trend").first.evaluate("x => x.data")):
        names = [deep.layers[position] for position in trace["x"]]
        assert names == list(result.layers)
        assert trace["y"] == pytest.approx([result[name].summary.area for name in names])
    ticks = page.locator(".trend").first.evaluate("plot => plot.layout.xaxis")
    assert ticks["ticktext"] == [deep.layers[position] for position in ticks["tickvals"]]

    press(page, "output")
    assert shows(page, stretch(shallow, "output"), stretch(deep, "output"))
    choose(page, "Its layer", "hidden2")
    assert shows(page, stretch(shallow, "output"), stretch(deep, "hidden2"))
    choose(page, "Side by side with", "layer output")
    slide(page, "Result", 1)
    press(page, "hidden2")
    assert shows(page, stretch(deep, "hidden2"), stretch(deep, "output"))
    slide(page, "Result", 0)
    assert "has no layer “hidden2”" in page.inner_text(".absence")
    assert not page.locator(".chart").first.is_visible()


def test_a_grid_and_a_patch_share_cursor_and_zoom(explore):
    # The patch's second angle is given a turn below the grid's.
    points = np.random.default_rng(0).uniform(1, 1.4, (3500, 2)) - [0, 2 * np.pi]
    grid, patch = (
        pb.measure(EXAMPLE, TORUS, layers="hidden0", curvature=False, **sampling)
        for sampling in ({"grid": 64}, {"points": points})
    )
    page = explore({"grid": grid, "patch": patch}, webgl=False)
    assert "get.webgl.org" not in page.inner_text("main")
    assert "The 3-D view needs WebGL" in page.inner_text("main")

    def cursors():
        return np.reshape(read(page, "coordinate"), (2, 2)) % (2 * np.pi)

    assert cursors() == pytest.approx(np.full((2, 2), 1.2), abs=0.06)
    hover(page, 0.2, 0.8, pane=1)
    assert cursors() == pytest.approx(np.array([[1.07, 1.33]] * 2), abs=0.06)
    hover(page, 0.7, 0.7)
    assert np.isnan(cursors()[1]).all() and not page.locator(".cursor").last.is_visible()

    hover(page, 0.135, 0.135)
    page.mouse.down()
    hover(page, 0.245, 0.245)
    page.mouse.up()
    page.locator("[aria-label='Reset the zoom']:enabled").wait_for()

    def ticks(pane):
        return settled(page).locator(".chart").nth(pane).locator(".xtick text").all_text_contents()

    assert ticks(0) == ticks(1) == ["0.9", "1.0", "1.1", "1.2", "1.3", "1.4", "1.5"]
    for pane in (0, 1):
        hover(page, 0.5, 0.5, pane)
        assert cursors() == pytest.approx(np.full((2, 2), 1.19), abs=0.06)
    assert "double-click to return" in page.inner_text("aside")
    page.locator(".chart .nsewdrag").last.dblclick()
    page.locator("[aria-label='Reset the zoom']:disabled").wait_for()
    assert "π" in ticks(0)


@pytest.mark.parametrize("fields", [(), ("stretch", "curvature")])
def test_a_result_without_curvature_leaves_it_to_the_others(explore, fields):
    whole, bare = (pb.measure(EXAMPLE, TORUS, grid=8, curvature=x) for x in (True, False))
    page = explore({"bare": bare, "whole": whole}, webgl=False, fields=fields)
    choose(page, "Field", "curvature K")
    assert page.inner_text(".absence") == "This result was measured without curvature K."
    assert read(page)[-1] == pytest.approx(whole["hidden0"].curvature[4, 4], rel=1e-3)
    with pytest.raises(pb.InputError, match="curvature"):
        pb.report([bare, bare], fields="curvature")


def test_the_command_puts_steps_in_order(visit, mlp, tmp_path):
    steps, stretches, arguments = (0, 10000, 2500), {}, []
    for step in steps:
        model = mlp(random_weights([4, 8], step))
        geometry = pb.measure(model, TORUS, grid=8, layers="h0")
        geometry.save(tmp_path / f"step-{step}.npz")
        stretches[step] = np.sqrt(geometry["h0"].trace[4, 4])
        arguments += [tmp_path / f"step-{step}.npz", "--model", model]
    assert command("report", *arguments, "--out", tmp_path / "steps.html").returncode == 0
    page = visit(tmp_path / "steps.html", webgl=False)
    for position, step in enumerate(sorted(steps)):
        slide(page, "Result", position)
        assert f"step-{step}.npz" in headings(page)[0] and shows(page, stretches[step])


def test_a_survey_slides_through_its_manifolds(explore):
    pairs = np.random.default_rng(0).normal(size=(3, 2, 4))
    lines = [
        pb.manifolds.span(*pair, labels=[f"cat {n}", f"dog {n}"]) for n, pair in enumerate(pairs)
    ]
    survey = pb.survey(EXAMPLE, lines, grid=8, layers="hidden0")
    page = explore(survey, webgl=False)
    slide(page, "Result", 2)
    assert page.locator(".chart .xtick text").all_text_contents() == ["cat 2", "dog 2"]
    assert shows(page, np.sqrt(survey[2]["hidden0"].trace[4]))
