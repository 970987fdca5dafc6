"""One run owns a folder at a time, and what the folder holds belongs together."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import COMMAND, command

import pullback as pb

TRAINING = '[task]\ngate = "and"\nmanifold = "plane"\n[training]\nsteps = {}'


def succeed(*arguments):
    run = command(*arguments)
    assert run.returncode == 0, run.stderr
    return run


def start(*arguments):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.001)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_second_run_is_refused_until_the_first_has_ended(tmp_path, ending):
    out, long, short = tmp_path / "out", tmp_path / "long.toml", tmp_path / "short.toml"
    long.write_text(TRAINING.format(10**7))
    short.write_text(TRAINING.format(9))
    with start("train", long, "--out", out) as first:
        try:
            wait_for((out / ".pullback-lock").exists, first)
            for second in (["train", short], ["measure", "--manifold", "circle"], ["paper"]):
                run = command(*second, "--out", out)
                assert run.returncode == 1 and "another run is writing" in run.stderr
        finally:
            first.send_signal(getattr(signal, ending))
    assert ending == "SIGKILL" or not os.listdir(out)
    succeed("train", short, "--out", out)
    assert sorted(os.listdir(out)) == ["loss.png", "run-0", "runs.json"]


def test_a_model_that_is_not_ours_is_not_overwritten(tmp_path):
    (tmp_path / "run-0").mkdir()
    (tmp_path / "run-0" / "model.onnx").write_text("mine")
    (tmp_path / "short.toml").write_text(TRAINING.format(9))
    succeed("train", tmp_path / "short.toml", "--out", tmp_path)
    assert (tmp_path / "earlier-1" / "run-0" / "model.onnx").read_text() == "mine"


def test_no_old_view_stays_beside_new_numbers(tmp_path):
    succeed("measure", "--manifold", "circle", "--out", tmp_path)
    succeed("report", tmp_path)
    old = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with start("measure", "--manifold", "torus", "--grid", 400, "--out", tmp_path) as process:
        size = (tmp_path / "geometry.npz").stat
        wait_for(lambda: size().st_size != len(old["geometry.npz"]), process)
        process.kill()
    assert pb.load(tmp_path)["input"].trace.shape == (400, 400)
    assert not any(path.read_bytes() == old.get(path.name) for path in tmp_path.iterdir())


def test_files_of_an_earlier_run_go_and_the_users_stay(tmp_path):
    out, span = tmp_path / "out", tmp_path / "span.toml"
    for n in range(2):
        np.save(tmp_path / f"{n}.npy", np.full((1, 4, 4), n))
    span.write_text('embedding.span = ["0.npy", "1.npy"]')
    geodesic = ["geodesic", "--from", 0, "--to", 1, "--manifold"]

    def rerun():
        succeed("measure", "--manifold", "circle", "--out", out)
        succeed(*geodesic, "circle", "--out", out)
        return succeed("compare", out, "--out", out)

    succeed("measure", "--manifold", "circle", "--out", out)
    succeed("compare", out, "--maps", "input,input", "--out", out)
    succeed(*geodesic, span, "--out", out)
    succeed("report", out)
    extras = {"maps.npz", "maps.png", "frames.png", "geometry.html"}
    assert extras < set(os.listdir(out))
    rerun()
    assert not extras & set(os.listdir(out))

    np.savez(out / "maps.npz", points=[1])
    for name in extras - {"maps.npz"}:
        (out / name).write_bytes((out / "geometry.png").read_bytes())
    assert "maps.png is not from this run" in rerun().stderr
    assert extras < set(os.listdir(out))


def test_other_figures_of_the_paper_are_set_aside(tmp_path):
    earlier = ["claims.json", *(f"figure-3.{kind}" for kind in ("json", "pdf", "png", "svg"))]
    for name in [*earlier, "figure-2.png"]:
        (tmp_path / name).write_text("earlier")
    with start("paper", "--only", "1", "--out", tmp_path) as process:
        wait_for((tmp_path / "earlier-1" / "figure-3.json").exists, process)
        process.kill()
    assert sorted(os.listdir(tmp_path / "earlier-1")) == earlier
    assert (tmp_path / "figure-2.png").exists()
