"""The effect of each penalty, as `pb.measure` sees it, and the ways to give one."""

import json
import subprocess
import sys

import numpy as np
import pytest

import pullback as pb
from pullback.penalties import isometry, match, orthogonal, stretch

TORUS = pb.manifolds.torus()
XOR = pb.tasks.gate("xor", TORUS)
AND = pb.tasks.gate("and", TORUS)
RICH = {"hidden": 100, "weight_std": 0.03, "bias_std": 0.3}
LAZY = {"hidden": 100, "weight_std": 5, "bias_std": 5}

brief = pytest.mark.filterwarnings("ignore::pullback.TrainingWarning")


def metric(run, layer="hidden0"):
    return pb.measure(run.model, TORUS, grid=64, curvature=False)[layer].metric


def gap(g, target):
    return ((g - target) ** 2).sum((-2, -1)).mean()


def test_isometry_flattens_a_rich_network():
    plain, shaped = pb.train(XOR, **RICH, sweep={"penalty": [None, isometry(0.1)]})
    assert gap(metric(plain), np.eye(2)) > 80
    assert gap(metric(shaped), np.eye(2)) < 0.2
    assert shaped.accuracy > 0.95
    assert plain.penalty.shape == (0,)
    recorded = shaped.penalty[-200:].mean()
    assert recorded == pytest.approx(0.1 * gap(metric(shaped), np.eye(2)), rel=0.2)


def test_stretch_helps_a_lazy_network_where_it_has_no_labels():
    task = pb.tasks.gate("xor", TORUS, held_out=(np.pi / 2, 3 * np.pi / 2))
    plain, shaped = (pb.train(task, **LAZY, seeds=20, penalty=p) for p in (None, stretch(0.03)))
    before, after = (np.mean([run.held_out_accuracy for run in runs]) for runs in (plain, shaped))
    assert after > 0.88
    assert after > before + 0.1
    assert (
        np.einsum("uvii", metric(shaped[0])).mean() < np.einsum("uvii", metric(plain[0])).mean() / 5
    )


def test_orthogonal_sets_right_angles_without_shrinking_the_layer():
    plain, shaped = map(metric, pb.train(XOR, sweep={"penalty": [None, orthogonal(1)]}))
    before, after = (g[..., 0, 1] ** 2 / (g[..., 0, 0] * g[..., 1, 1]) for g in (plain, shaped))
    assert after.mean() < before.mean() / 10
    assert shaped[..., 0, 0].mean() > plain[..., 0, 0].mean() / 3


def test_a_penalty_acts_on_its_own_layer():
    choices = [isometry(0.1, layer="hidden0"), isometry(0.1)]
    first, last = pb.train(AND, hidden=[16, 16], steps=3000, sweep={"penalty": choices})
    for layer, shaped, other in [("hidden0", first, last), ("hidden1", last, first)]:
        assert gap(metric(shaped, layer), np.eye(2)) < gap(metric(other, layer), np.eye(2)) / 3


def test_match_takes_a_model_a_result_or_their_files(tmp_path):
    [teacher] = pb.train(XOR, hidden=16, steps=3000, seeds=[7], penalty=stretch(0.01))
    result = pb.measure(teacher.model, TORUS, grid=48, curvature=False)
    teacher.model.save(tmp_path / "teacher.onnx")
    result.save(tmp_path / "teacher.npz")
    targets = [teacher.model, tmp_path / "teacher.onnx", result, tmp_path / "teacher.npz"]
    plain, *runs = pb.train(AND, sweep={"penalty": [None, *(match(0.03, t) for t in targets)]})
    for run in runs:
        assert gap(metric(run), metric(teacher)) < gap(metric(plain), metric(teacher)) / 10
    for held, saved in (runs[:2], runs[2:]):
        np.testing.assert_array_equal(held.weights[0], saved.weights[0])


@brief
def test_sums_lists_settings_and_files_train_the_same_network(tmp_path):
    [teacher] = pb.train(AND, hidden=4, steps=50)
    teacher.model.save(tmp_path / "teacher.onnx")
    terms = [stretch(0.01), match(0.1, tmp_path / "teacher.onnx", layer="hidden0")]
    runs = pb.train(AND, steps=50, sweep={"penalty": [terms, sum(terms), terms[0] + terms[1]]})
    runs += pb.train(AND, **runs[0].settings)
    assert all(np.array_equal(run.penalty, runs[0].penalty) for run in runs)
    (tmp_path / "experiment.toml").write_text(
        """
        task = { gate = "and", manifold = "torus" }
        [training]
        steps = 50
        penalty = [
            { kind = "stretch", weight = 0.01 },
            { kind = "match", weight = 0.1, target = "teacher.onnx" },
        ]
        """
    )
    arguments = ["train", tmp_path / "experiment.toml", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "pullback", *arguments], capture_output=True, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "run-0/penalty.npy"), runs[0].penalty)
    [saved] = json.loads((tmp_path / "runs.json").read_text())
    assert saved["settings"]["penalty"][0] == {"kind": "stretch", "weight": 0.01}


@brief
def test_a_weight_of_zero_changes_nothing():
    plain, shaped = pb.train(AND, steps=100, sweep={"penalty": [None, stretch(0)]})
    np.testing.assert_array_equal(plain.weights[0], shaped.weights[0])


def test_weights_that_a_heavy_penalty_throws_away_have_diverged_whatever_the_accuracy():
    task = pb.tasks.gate("xor", TORUS, dimension=16)
    with pytest.warns(pb.TrainingWarning, match="diverged; try a lighter penalty"):
        runs = pb.train(task, **LAZY, seeds=12, steps=4000, penalty=isometry(0.1))
    assert all(run.outcome == "diverged" for run in runs)
    assert any(run.accuracy > 0.8 for run in runs)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: stretch(-1), "weight is -1"),
        (lambda: stretch(float("nan")), "weight is nan"),
        (lambda: "stretch", "penalty is 'stretch'"),
        (lambda: {"kind": "strech", "weight": 1}, "unknown variant `strech`"),
        (lambda: {"kind": "match", "weight": 1}, "has no target"),
        (lambda: stretch(1, layer="hidden1"), 'no hidden layer "hidden1"'),
        (lambda: match(1, np.eye(2)), "target is array"),
        (lambda: match(1, "missing.onnx"), "missing.onnx"),
        (lambda: match(1, pb.measure(None, pb.manifolds.sphere(), grid=8)), "over the ranges"),
    ],
)
def test_bad_penalties_are_refused(make, message):
    with pytest.raises(pb.PullbackError, match=message):
        pb.train(AND, penalty=make())
