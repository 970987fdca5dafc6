"""The command as a user meets it."""

import os
import re
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from conftest import COMMAND, EXAMPLE, command

import pullback as pb


def test_measure_then_plot(tmp_path):
    out = tmp_path / "new" / "folder"
    run = command(
        "measure",
        EXAMPLE,
        "--manifold",
        "torus",
        "--grid",
        "16,24",
        "--layers",
        "hidden1,input[:]",
        "--out",
        out,
    )
    assert run.returncode == 0, run.stderr
    assert re.search(r"input\[:\] +4 +39\.48", run.stdout)
    assert pb.load(out / "geometry.npz")["hidden1"].curvature.shape == (16, 24)
    assert (out / "geometry.png").read_bytes().startswith(b"\x89PNG")
    assert (
        command(
            "plot", out, "--fields", "metric", "--slice", "b=pi/4", "--out", out / "a.svg"
        ).returncode
        == 0
    )
    assert "hidden1" in (out / "a.svg").read_text()


def test_the_advice_can_be_pasted(tmp_path):
    advice = ["--grid", "16×24", "--scale", "2×3"]
    assert command("measure", "--manifold", "torus", *advice, "--out", tmp_path).returncode == 0
    layer = pb.load(tmp_path)["input"]
    assert (layer.curvature.shape, layer.scale) == ((16, 24), (2, 3))


def test_one_width_is_one_hidden_layer(tmp_path):
    text = (
        '[task]\ngate = "and"\nmanifold = "plane"\n[training]\nsteps = 9\n[sweep]\nhidden = [3, 5]'
    )
    (tmp_path / "widths.toml").write_text(text)
    assert command("train", tmp_path / "widths.toml", "--out", tmp_path).returncode == 0
    model = pb.load_model(tmp_path / "run-1" / "model.onnx")
    assert model.run(np.zeros((1, 2)), "hidden0").shape == (1, 5)


def test_training_again_sets_the_earlier_runs_aside(tmp_path):
    out, experiment = tmp_path / "out", tmp_path / "and.toml"
    (out / "run-7").mkdir(parents=True)

    def train(seeds, checkpoints):
        experiment.write_text(
            f'seeds = {seeds}\n[task]\ngate = "and"\nmanifold = "plane"\n'
            f"[training]\nsteps = 9\ncheckpoints = {checkpoints}"
        )
        run = command("train", experiment, "--out", out)
        assert run.returncode == 0, run.stderr
        return run.stderr

    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert "earlier" not in train(2, [3])
    (out / "run-1" / "notes.txt").write_text("mine")
    first = contents(out)
    assert str(out / "earlier-1") in train(1, [4])
    assert sorted(os.listdir(out)) == ["earlier-1", "loss.png", "run-0", "run-7", "runs.json"]
    assert sorted(os.listdir(out / "run-0")) == ["loss.npy", "model.onnx", "step-4.onnx"]
    assert str(out / "earlier-2") in train(1, [5])
    assert contents(out / "earlier-1") == first


def test_a_file_is_not_taken_for_the_output_folder(tmp_path):
    run = command("measure", "--manifold", "circle", "--out", tmp_path / "fig.png")
    assert run.returncode == 2
    assert "names a file" in run.stderr
    assert os.listdir(tmp_path) == []
    (tmp_path / "made.png").mkdir()
    for name in ["made.png", "rate-0.5"]:
        assert command("measure", "--manifold", "circle", "--out", tmp_path / name).returncode == 0


def test_a_corrupt_model_is_named(tmp_path):
    (tmp_path / "weights.pt").write_bytes(b"PK\x03\x04 a zip file")
    run = command("layers", tmp_path / "weights.pt")
    assert re.match(r"error: .*weights\.pt is not a valid ONNX model.*\n help: \w", run.stderr)


def test_points_from_a_file(tmp_path):
    np.save(tmp_path / "points.npy", np.array([[0, 1], [1, 2]]))
    assert (
        command(
            "measure",
            "--manifold",
            "sphere",
            "--points",
            tmp_path / "points.npy",
            "--out",
            tmp_path,
        ).returncode
        == 0
    )
    assert list(pb.load(tmp_path / "geometry.npz")["input"].status) == [pb.Status.SINGULAR, 0]


def test_layers():
    assert re.search(r"\* +hidden0 +Tanh +\(32\)", command("layers", EXAMPLE).stdout)


def test_every_command_has_an_example_and_completes():
    names = re.findall(r"^  (\w+)  ", command("--help").stdout.split("Options")[0], re.MULTILINE)
    assert {"measure", "layers", "plot"} <= set(names)
    script = command("completions", "bash").stdout
    for name in set(names) - {"help"}:
        assert f"pullback {name}" in command(name, "--help").stdout.partition("Example")[2]
        assert name in script


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--manifold", "tours"], 'did you mean "torus"'),
        (["--manifold", "missing.toml"], "cannot read missing.toml"),
        (["--manifold", "sphere"], "manifold gives [3]"),
        (["--manifold", "torus", "--layers", "hidden7"], 'no layer "hidden7"'),
        (["--manifold", "torus", "--grid", "60000"], "a grid of at most"),
        (["--manifold", "torus", "--scale", "-1"], "not a width"),
    ],
)
def test_bad_input_leaves_nothing_behind(tmp_path, arguments, message):
    run = command("measure", EXAMPLE, *arguments, "--out", tmp_path / "out")
    assert (run.returncode, run.stdout) == (1, "")
    assert message in run.stderr
    assert re.match(r"error: .*\n help: ", run.stderr)
    assert not (tmp_path / "out").exists()


def test_unsupported_operators_are_listed_together(tmp_path):
    model = onnx.load(EXAMPLE)
    first, second = (node for node in model.graph.node if node.op_type == "Tanh")
    first.op_type, second.op_type = "Hardmax", "Shrink"
    onnx.save(model, tmp_path / "odd.onnx")
    assert (
        "Hardmax, Shrink"
        in command(
            "measure", tmp_path / "odd.onnx", "--manifold", "torus", "--out", tmp_path
        ).stderr
    )


def test_an_unwritable_folder_is_found_before_the_run(tmp_path):
    (tmp_path / "geometry.png").mkdir()
    run = command("measure", EXAMPLE, "--manifold", "torus", "--out", tmp_path)
    assert (run.returncode, run.stdout) == (1, "")
    assert "cannot write" in run.stderr
    assert os.listdir(tmp_path) == ["geometry.png"]


def test_a_write_that_runs_out_of_room_loses_nothing(tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    arguments = ["measure", str(EXAMPLE), "--manifold", "torus", "--out", str(tmp_path)]
    assert command(*arguments, "--grid", 8).returncode == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=limit)
    assert run.returncode == 1
    assert run.stderr.startswith("error: cannot write")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
