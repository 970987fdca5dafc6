"""The fields that follow from a layer's values: its norm, and a classifier's prediction."""

import numpy as np
import pytest
from conftest import EXAMPLE, ON_DEVICE, random_weights
from matplotlib.figure import Figure
from scipy.special import expit, softmax

import pullback as pb

TORUS = pb.manifolds.torus()


@pytest.fixture
def classifier(mlp):
    return pb.load_model(mlp(random_weights([4, 16, 5], std=1)))


@pytest.mark.parametrize("where", [{}, {"dtype": "float32"}, ON_DEVICE], ids=str)
def test_they_are_those_of_the_models_own_values(classifier, where, tmp_path):
    options = {"layers": ["h0", "u1"], "ambient": "fisher", "fields": "norm", **where}
    pb.measure(classifier, TORUS, grid=(9, 7), **options).save(tmp_path / "result.npz")
    geometry = pb.load(tmp_path / "result.npz")
    inputs = TORUS.embed(geometry.points.reshape(-1, 2))
    hidden, p = classifier.run(inputs, "h0"), softmax(classifier.run(inputs, "u1"), 1)
    rtol = 1e-5 if "dtype" in where else 1e-12
    np.testing.assert_allclose(geometry["h0"].norm.ravel(), np.linalg.norm(hidden, axis=1), rtol)
    np.testing.assert_allclose(geometry["u1"].confidence.ravel(), p.max(1), rtol)
    assert np.array_equal(geometry["u1"].prediction.ravel(), p.argmax(1))
    assert len(set(p.argmax(1))) > 2
    assert geometry.to_xarray()["prediction"].sel(layer="h0").isnull().all()
    with pytest.raises(pb.InputError, match="Fisher"):
        _ = geometry["h0"].prediction


def test_one_label_is_two_classes_and_its_boundary_is_where_xor_stretches():
    geometry = pb.measure(EXAMPLE, TORUS, grid=64, ambient="fisher")
    p = expit(pb.load_model(EXAMPLE).run(TORUS.embed(geometry.points.reshape(-1, 2))))
    p = p.reshape(64, 64)
    assert np.array_equal(geometry["output"].prediction, p > 0.5)
    np.testing.assert_allclose(geometry["output"].confidence, np.maximum(p, 1 - p))
    assert pb.analyses.concentration(geometry) == pb.analyses.concentration(geometry, p > 0.5)
    for picture in (
        geometry.figure(classes=["same", "differ"]).to_svg(),
        geometry.report(classes=["same", "differ"].__getitem__).to_html(),
    ):
        assert "differ" in picture
    assert "output (Fisher)" in geometry.figure(classes={1: "differ"}).to_svg()
    with pytest.raises(ValueError, match="1 names, and the model predicts the class 1"):
        geometry.figure(classes=["differ"])


def test_the_boundary_is_drawn_where_the_logit_is_zero():
    line = pb.Manifold({"t": pb.Interval(0, 1)}, ["10 * (t - 0.3)"])
    ax = Figure().subplots()
    pb.measure(None, line, grid=100, ambient="fisher").figure(fields="stretch").draw(ax)
    assert np.nanmean(ax.lines[-1].get_xdata()) == pytest.approx(0.3)
    assert [(text.get_text(), text.get_position()[0]) for text in ax.texts] == [
        ("0", pytest.approx(0.15)),
        ("1", pytest.approx(0.65)),
    ]


def test_no_class_is_predicted_where_there_is_no_value(classifier):
    logits = pb.Manifold({"t": pb.Interval(-1, 3)}, ["log(t)", "0", "0"])
    layer = pb.measure(None, logits, grid=4, ambient="fisher")["input"]
    np.testing.assert_array_equal(layer.prediction, [np.nan, 1, 0, 0])

    triangle = pb.manifolds.simplex(*3 * np.random.default_rng(0).normal(size=(3, 4)))
    geometry = pb.measure(classifier, triangle, grid=64, layers=["input", "u1"], ambient="fisher")
    assert np.array_equal(np.isnan(geometry["u1"].prediction), geometry.points.sum(-1) > 1)
    assert pb.analyses.concentration(geometry)["input"] == pytest.approx(1)


def test_stretch_per_norm_does_not_see_a_layers_size():
    circles = [
        pb.Manifold({"a": pb.Interval(0, 1)}, [f"{r}*cos(3*a)", f"{r}*sin(3*a)"]) for r in (1, 50)
    ]
    survey = pb.survey(None, circles, fields="norm", grid=4)
    np.testing.assert_allclose(survey.mean("input", "stretch_per_norm"), 3)
    with pytest.raises(pb.InputError, match='"norm" among the fields'):
        pb.measure(None, circles[0]).figure(fields="stretch_per_norm")
