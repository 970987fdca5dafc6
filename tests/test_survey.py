"""Many manifolds: their means, their file, their figure, and resuming."""

import pickle

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, ON_DEVICE, command, random_weights
from matplotlib.figure import Figure
from scipy import stats

import pullback as pb
from pullback.manifolds import simplex, span

RNG = np.random.default_rng(0)
LINES = [span(*RNG.normal(size=(2, 4))) for _ in range(7)]
TRIANGLES = [simplex(*RNG.normal(size=(3, 4))) for _ in range(4)]


@pytest.mark.parametrize("field", ["stretch", "metric", "curvature", "christoffel"])
def test_means_are_those_of_single_measurements(field):
    options = {"grid": 8, "fields": "christoffel"}
    survey = pb.survey(EXAMPLE, TRIANGLES, **options)
    layers = [pb.measure(EXAMPLE, x, **options)["hidden0"] for x in TRIANGLES]
    each = np.array([x.trace**0.5 if field == "stretch" else x[field] for x in layers])
    np.testing.assert_array_equal(survey[2]["hidden0"].metric, layers[2].metric)
    np.testing.assert_allclose(survey.mean("hidden0", field), each.mean(0), 1e-11)
    error = each.std(0, ddof=1) / 2
    np.testing.assert_allclose(survey.standard_error("hidden0", field), error, 1e-9)


def test_marked_points_are_left_out_and_counted():
    flat = span([0, 0, 0, 0], [1, 0, 0, 0], [2, 0, 0, 0])
    survey = pb.survey(EXAMPLE, [span(*RNG.normal(size=(3, 4))), flat], grid=4, layers="hidden0")
    assert (survey.counts("hidden0", "curvature") == 1).all()
    assert np.array_equal(survey.mean("hidden0", "curvature"), survey[0]["hidden0"].curvature)
    assert np.isnan(survey.standard_error("hidden0", "curvature")).all()
    assert "50% of the values" in survey.figure().to_svg()
    assert "(of 1)" in repr(survey)


def test_a_survey_keeps_its_numbers_in_every_form(tmp_path):
    survey = pb.survey(EXAMPLE, LINES, grid=8)
    survey.save(tmp_path / "survey.npz")
    for copy in (pb.load(tmp_path / "survey.npz"), pickle.loads(pickle.dumps(survey))):
        assert len(copy) == 7
        assert np.array_equal(copy.mean("output"), survey.mean("output"))
    with np.load(tmp_path / "survey.npz") as file:
        assert np.array_equal(file["result6/layer0/metric"], survey[6]["input"].metric)
    trace = survey.to_xarray()["trace"].sel(layer="output")
    assert trace.dims == ("manifold", "t1")
    np.testing.assert_allclose(trace.mean("manifold"), survey.mean("output", "trace"))


def test_a_survey_resumes_but_not_from_other_work(tmp_path, monkeypatch):
    def stop(done, total):
        assert total == 7
        if done == 4:
            raise KeyboardInterrupt

    folder, measured, measure = tmp_path / "work", [], pb.measure
    monkeypatch.setattr(
        "pullback._surveying.measure", lambda *x, **y: measured.append(x) or measure(*x, **y)
    )
    with pytest.raises(KeyboardInterrupt):
        pb.survey(EXAMPLE, LINES, grid=8, checkpoint=folder, progress=stop)
    finished = len(list(folder.glob("*.npz")))
    assert finished >= 3
    for grid, fresh in ((9, 7), (8, 7 - finished)):
        measured.clear()
        survey = pb.survey(EXAMPLE, LINES, grid=grid, checkpoint=folder)
        assert len(measured) == fresh
    assert not folder.exists()
    assert np.array_equal(survey.mean("output"), pb.survey(EXAMPLE, LINES, grid=8).mean("output"))


def test_the_command_surveys_and_plots(tmp_path):
    files = [tmp_path / f"{n}.toml" for n in range(3)]
    for path, line in zip(files, LINES):
        path.write_text(f"[embedding]\nspan = {line.embed([0, 1]).tolist()}")
    run = command("survey", EXAMPLE, "--manifolds", *files, "--grid", 8, "--out", tmp_path)
    assert "survey of 3" in run.stdout, run.stderr
    exact = pb.survey(EXAMPLE, LINES[:3], grid=8).mean("output")
    np.testing.assert_allclose(pb.load(tmp_path / "survey.npz").mean("output"), exact)
    command("plot", tmp_path / "survey.npz", "--depth", "--out", tmp_path / "depth.svg")
    assert "Means over 3" in (tmp_path / "depth.svg").read_text()


class Gated(torch.nn.Module):
    def forward(self, x, gain):
        return gain * x


def test_a_module_is_exported_once_for_all_values_of_its_inputs(monkeypatch):
    exports, export = [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *x, **y: exports.append(x) or export(*x, **y))
    inputs = [{"gain": torch.full((1, 4), n + 1.0)} for n in range(7)]
    survey = pb.survey(Gated(), LINES, inputs=inputs, layers=["input", "output"], grid=2)
    assert len(exports) == 1
    np.testing.assert_allclose(survey.mean("output", "relative_stretch"), 4)


def test_weights_that_are_packed_once_give_the_same_bits(mlp):
    path = mlp(random_weights([4, 200, 200]))
    each = [pb.measure(path, line, grid=8)["output"].metric for line in LINES]
    assert np.array_equal([x["output"].metric for x in pb.survey(path, LINES, grid=8)], each)


def test_a_device_borrows_a_modules_weights_for_a_survey(monkeypatch):
    from pullback._runner.device import Device

    module = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.Tanh()).to(ON_DEVICE["device"])
    lent, borrow = [], Device.borrow
    monkeypatch.setattr(Device, "borrow", lambda *x: lent.append(borrow(*x)) or lent[-1])
    survey = pb.survey(module, LINES[:3], grid=4, **ON_DEVICE)
    assert lent == [True] * 3
    exact = pb.survey(survey[0]._model, LINES[:3], grid=4)
    np.testing.assert_allclose(survey.mean("output"), exact.mean("output"), 1e-9)


def test_a_figure_goes_into_matplotlib_in_the_units_of_its_data():
    survey, ax = pb.survey(EXAMPLE, LINES, grid=16), Figure().subplots()
    assert survey.figure(layers="output", fields="stretch").draw(ax) == [ax]
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose([x, y], [survey.points[:, 0], survey.mean("output")])
    top = survey.mean("output") + stats.t.ppf(0.975, 6) * survey.standard_error("output")
    band = ax.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(min(top.max(), ax.get_ylim()[1]), rel=1e-2)

    page = Figure()
    assert len(pb.measure(EXAMPLE, TRIANGLES[0], grid=8).figure().draw(page.subplots())) > 2
    page.draw_without_rendering()
    with pytest.raises(pb.InputError, match="one for each panel"):
        survey.figure().draw(Figure().subplots(1, 5))


def test_many_layers_over_a_curve_are_one_map_that_drops_none(mlp):
    layers, ax = [f"h{n}" for n in range(40)], Figure().subplots()
    geometry = pb.measure(mlp(random_weights([4] * 41)), LINES[0], grid=16, layers=layers)
    geometry.figure(fields="stretch").draw(ax)
    np.testing.assert_allclose(
        ax.images[0].get_array(), [geometry[name].trace ** 0.5 for name in layers], 1e-5
    )
    assert "of the 40 layers" in geometry.figure(depth=False).to_svg()
    with pytest.raises(pb.InputError, match="needs a curve"):
        pb.measure(None, TRIANGLES[0], grid=4).figure(depth=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.survey(EXAMPLE, []), "no manifolds"),
        (lambda: pb.survey(EXAMPLE, LINES[0]), "a list of manifolds"),
        (lambda: pb.survey(EXAMPLE, [LINES[0], TRIANGLES[0]]), "manifold 1 .* other coordinates"),
        (lambda: pb.survey(EXAMPLE, LINES, inputs=[{}]), "7 manifolds have 1"),
        (lambda: pb.Survey([pb.measure(None, LINES[0], grid=n) for n in (2, 3)]), "other points"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(pb.InputError, match=message):
        call()
