"""A job past the process's memory is an error and not an abort, and Ctrl-C acts soon."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import EXAMPLE, random_weights
from sketch import Sketch

import pullback as pb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

CAPPED = """
import resource, sys, pullback as pb
path, limit, usage = sys.argv[1:]
{setup}
for room in {rooms}:
    used = int(open("/proc/self/status").read().split(usage)[1].split()[0]) << 10
    resource.setrlimit(getattr(resource, limit), (used + (room << 20), -1))
    try:
        {job}
        print("done")
    except pb.TooLargeError as error:
        print(error.message)
"""
LIMITS = [("RLIMIT_AS", "VmSize:"), ("RLIMIT_DATA", "VmData:")]


def with_room(rooms, path, limit, job, setup=""):
    """What happens to a job with so many MiB left, for each amount in turn."""
    script = CAPPED.format(setup=setup, rooms=rooms, job=job)
    run = subprocess.run(
        [sys.executable, "-c", script, path, *limit], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


@pytest.fixture(scope="module")
def result():
    return pb.measure(EXAMPLE, pb.manifolds.torus(), grid=1000, layers=["input", "hidden0"])


@pytest.mark.parametrize("limit", LIMITS)
def test_weights_and_their_packed_copy_are_counted(mlp, limit):
    path = mlp(random_weights([4, 3000, 3000]))
    job = "pb.measure(path, pb.manifolds.torus(), grid=1, threads=1)"
    outcomes = with_room([50, 110, 400], path, limit, job)
    assert [outcome.split()[0] for outcome in outcomes] == ["reading", "reading", "done"]
    setup = "path = pb.load_model(path)"
    assert with_room([50], path, limit, job, setup)[0].startswith("packing the model's weights")


@pytest.mark.parametrize("job", ["result.figure().to_png()", "result.report()"])
def test_figures_and_reports_are_counted(result, tmp_path, job):
    result.save(tmp_path / "result.npz")
    rooms = [20, 50, 80, 110, 140, 400]
    outcomes = with_room(rooms, tmp_path / "result.npz", LIMITS[0], job, "result = pb.load(path)")
    assert "under the limit on address space" in outcomes[0] and outcomes[-1] == "done"


class Alarm(Exception):
    pass


def assert_stops_midway(job):
    """A signal that comes early in a job ends it well before it would have finished."""

    def ring(*_):
        raise Alarm

    started = time.monotonic()
    job()
    whole, previous = time.monotonic() - started, signal.signal(signal.SIGALRM, ring)
    try:
        started = time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(Alarm):
            job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - started < max(whole / 2, 0.3)


def test_a_report_can_be_interrupted(result):
    assert_stops_midway(result.report)


def test_an_interrupted_save_leaves_the_earlier_file(result, tmp_path):
    path, earlier = tmp_path / "result.npz", []

    def save():
        earlier.extend(file.stat().st_ino for file in tmp_path.iterdir())
        result.save(path)

    assert_stops_midway(save)
    assert os.listdir(tmp_path) == [path.name] and earlier == [path.stat().st_ino]
    assert_stops_midway(lambda: pb.load(path))


def test_the_check_of_seams_can_be_interrupted():
    s = Sketch(2)
    state = s("MatMul", "x", np.ones((2, 1500)))
    weights = s.constant(np.zeros((1500, 1500)))
    for _ in range(12):
        state = s("Tanh", s("MatMul", state, weights))
    model, raw = s.load(state), pb.Manifold({x: pb.Periodic(0, 1) for x in "ab"})
    assert_stops_midway(lambda: pb.Representation(model, raw))
