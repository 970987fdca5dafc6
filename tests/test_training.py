"""Tasks, training and analyses, through the Python package and the command."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sketch import Sketch

import pullback as pb

EXAMPLES = Path(__file__).parent.parent / "examples"
ACTIVATIONS = ["tanh", "sigmoid", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sin"]
TORUS = pb.manifolds.torus()
AND = pb.tasks.gate("and", TORUS)

brief = pytest.mark.filterwarnings("ignore::pullback.TrainingWarning")


def command(*arguments):
    line = [sys.executable, "-m", "pullback", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@brief
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_checkpoints_run_in_onnxruntime(activation, dtype, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    settings = {"hidden": [5, 3], "activation": activation, "dtype": dtype}
    [run] = pb.train(AND, steps=20, checkpoints=[10], **settings)
    [checkpoint], path = run.checkpoints, tmp_path / "model.onnx"
    checkpoint.save(path)
    inputs = np.random.default_rng(0).normal(size=(7, 4)).astype(dtype)
    [output] = onnxruntime.InferenceSession(path).run(None, {"input": inputs})
    np.testing.assert_allclose(output, checkpoint.run(inputs), atol=2e-6)
    assert pb.load_model(path).default_layers == ["input", "hidden0", "hidden1", "logit", "output"]


def test_own_points_of_three_classes_are_learned():
    points = np.random.default_rng(0).normal(size=(300, 2))
    labels = np.digitize(points[:, 0], [-0.5, 0.5])
    task = pb.tasks.data(points, labels)
    [run] = pb.train(task, hidden=8, optimizer="adam", steps=1000)
    logits = np.tanh(points @ run.weights[0] + run.biases[0]) @ run.weights[1] + run.biases[1]
    assert run.accuracy == np.mean(logits.argmax(1) == labels) > 0.97
    assert pb.analyses.accuracy(run.model, task) == run.accuracy


def test_a_small_logit_is_not_taken_for_a_probability():
    sketch, task = Sketch(4), pb.tasks.gate("or", pb.manifolds.torus())
    model = sketch.load(sketch("Add", sketch("MatMul", "x", np.full((4, 1), 0.01)), 0.2))
    assert pb.analyses.accuracy(model, task) == pytest.approx(0.75, abs=0.01)


def test_a_sweep_gives_the_runs_that_its_settings_give_alone():
    runs = pb.train(
        AND, steps=300, seeds=[3, 4], sweep={"noise": np.array([0, 0.2]), "hidden": [2, 4]}
    )
    order = [(run.settings["noise"], run.settings["hidden"], run.seed) for run in runs]
    assert order == [(s, [n], seed) for s in (0, 0.2) for n in (2, 4) for seed in (3, 4)]
    [alone] = pb.train(AND, seeds=[4], threads=1, **runs[5].settings)
    np.testing.assert_array_equal(alone.loss, runs[5].loss)


def test_failed_runs_are_reported():
    xor = pb.tasks.gate("xor", TORUS)
    with pytest.warns(pb.TrainingWarning, match="2 of 2 runs stalled"):
        pb.train(xor, weight_std=1e-3, bias_std=0, steps=100, seeds=2)
    with pytest.warns(pb.TrainingWarning, match="lower learning rate"):
        [run] = pb.train(xor, learning_rate=1e3, steps=100)
    assert run.outcome == "diverged"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"activation": "tahn"}, "tanh"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"hidden": [4.5]}, "whole number"),
        ({"seeds": []}, "at least one seed"),
        ({"seeds": range(10**12)}, "runs in all|train up to"),
        ({"sweep": {"nosie": [0.1]}}, 'did you mean "noise"'),
        ({"dtype": "float16"}, "float32"),
        ({"steps": 10**14}, "GiB"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(pb.PullbackError, match=words):
        pb.train(AND, **settings)


def test_tasks_and_runs_can_be_pickled():
    task = pb.tasks.formula("a and x", pb.tasks.product(1, 1), alpha=[1, 0.2], dimension=6)
    [run] = pb.train(task, steps=300, checkpoints=2)
    task_again, manifold, again = pickle.loads(pickle.dumps((task, task.manifold, run)))
    assert task_again.labels([[0.9, 0.5], [1.1, 0.5], [1.1, 0.1]]).tolist() == [False, True, False]
    inputs = manifold.embed([[1, 0.5]])
    assert again.model.run(inputs) == run.model.run(task.manifold.embed([[1, 0.5]]))
    assert [checkpoint.step for checkpoint in again.checkpoints] == [0, 300]


def test_analyses_agree_with_numpy():
    [run] = pb.train(AND, hidden=12, weight_std=1, steps=500)
    [weights, _], model = run.weights, run.model
    np.testing.assert_allclose(pb.analyses.gram(model).matrix, weights @ weights.T, atol=1e-12)
    activity = model.run(
        TORUS.embed(pb.measure(None, TORUS, grid=40).points.reshape(-1, 2)), "hidden0"
    )
    values = np.linalg.svd(activity - activity.mean(0), compute_uv=False)
    expected = [x.sum() ** 2 / (x**2).sum() for x in (values, values**2)]
    np.testing.assert_allclose(pb.analyses.participation_ratio(activity), expected, rtol=1e-9)
    ratio = pb.analyses.layer_participation_ratio(model, TORUS, "hidden0")
    np.testing.assert_allclose(ratio, expected, rtol=1e-2)


def test_the_posterior_is_the_share_of_noisy_samples():
    task = pb.tasks.formula("a xor x", pb.tasks.product(1, 1), alpha=[0.5, -0.3])
    seen, noise = np.array([0.9, 0.2]), 0.8
    causes = seen + noise * np.random.default_rng(0).normal(size=(200_000, 2))
    share = task.labels(causes[abs(causes[:, 1]) < 1]).mean()
    assert pb.analyses.posterior(task, seen, noise)[0] == pytest.approx(share, abs=4e-3)


def test_stretch_moves_from_the_inputs_boundaries_to_the_tasks():
    runs = pb.train(AND, hidden=4, weight_std=0.1, bias_std=0.1, learning_rate=0.5, seeds=7)
    results = [pb.measure(run.model, TORUS, grid=64, curvature=False) for run in runs]
    stretches = [pb.analyses.boundary_stretch(result, AND) for result in results]
    assert stretches[0]["input"] == pytest.approx((1, 1, 1))
    assert np.median([stretch["hidden0"].inactive_over_active for stretch in stretches]) > 0.3
    assert np.median([stretch["output"].inactive_over_active for stretch in stretches]) < 1e-3
    ratios = pb.analyses.concentration(results[0], AND.labels)
    assert ratios["input"] == pytest.approx(1)
    assert 1 < ratios["hidden0"] < ratios["output"]


def test_the_command_trains_an_experiment(tmp_path):
    result = command("train", EXAMPLES / "three-bits.toml", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    runs = json.loads((tmp_path / "runs.json").read_text())
    assert [(run["settings"]["noise"], run["outcome"]) for run in runs] == [
        (noise, "learned") for noise in (0, 0.3) for _ in range(3)
    ]
    folder = tmp_path / runs[4]["folder"]
    assert np.load(folder / "loss.npy").shape == (4000,)
    assert pb.load_model(folder / "step-1000.onnx").input_shape == (16,)


def test_the_command_prints_the_papers_claims(tmp_path):
    result = command("paper", "--only", "s1", "--out", tmp_path)
    [claim] = json.loads((tmp_path / "claims.json").read_text())
    assert f"{claim['agreeing']}/{claim['seeds']}" in result.stdout
    mixes = np.array([claim["per_seed"][name] for name in ("one layer", "two layers")])
    assert 0 < claim["agreeing"] == np.sum((mixes[0] > 0.9) & (mixes[1] < 0.3)) < claim["seeds"]
