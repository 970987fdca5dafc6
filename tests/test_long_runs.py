"""Runs that are interrupted, resumed, or spread over other processes."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from operator import getitem
from pathlib import Path

import pytest
from conftest import COMMAND, command, random_weights
from distributed import Client, LocalCluster
from test_package import TORUS, assert_same

import pullback as pb

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def slow(mlp):
    """A network that takes a second or two on the default grid."""
    return mlp(random_weights([4, 700, 700, 700]))


class Stop(Exception):
    pass


def stop_halfway(model, checkpoint):
    def stop(done, total):
        # On a busy machine the trial, which comes before the file, reports its progress too.
        if checkpoint.exists() and done > total / 2:
            raise Stop

    with pytest.raises(Stop):
        pb.measure(model, TORUS, checkpoint=checkpoint, progress=stop, threads=1)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_command_resumes_and_keeps_the_earlier_result(slow, tmp_path, ending):
    arguments, blocks = (
        ["measure", slow, "--manifold", "torus", "--out", tmp_path],
        tmp_path / "geometry.partial",
    )
    assert command(*arguments, "--grid", 4).returncode == 0
    earlier = (tmp_path / "geometry.npz").read_bytes()
    with subprocess.Popen([*COMMAND, *map(str, arguments), "--threads", "1"]) as process:
        while not blocks.exists() or blocks.stat().st_size < 500_000:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(ending)
        assert process.wait(timeout=1) in (-signal.SIGKILL, 130)
    assert (tmp_path / "geometry.npz").read_bytes() == earlier

    assert command(*arguments).returncode == 0
    assert_same(pb.load(tmp_path / "geometry.npz"), pb.measure(slow, TORUS))
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".npz", ".onnx", ".png"]


def test_only_whole_blocks_of_the_same_inputs_are_reused(slow, mlp, tmp_path):
    checkpoint = tmp_path / "blocks"

    def tasks_left(model):
        totals = []
        geometry = pb.measure(
            model, TORUS, checkpoint=checkpoint, progress=lambda _, total: totals.append(total)
        )
        assert_same(geometry, pb.measure(model, TORUS))
        assert not checkpoint.exists()
        return max(totals)

    stop_halfway(slow, checkpoint)
    half = checkpoint.read_bytes()
    checkpoint.write_bytes(half[:-100])
    resumed = tasks_left(slow)
    weights = random_weights([4, 700, 700, 700])
    weights[1][0][5, 5] += 1e-9
    checkpoint.write_bytes(half)
    assert resumed < 0.6 * tasks_left(mlp(weights))


def test_another_file_is_never_taken_for_a_checkpoint(slow, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(pb.InputError, match="not a checkpoint"):
        pb.measure(slow, TORUS, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


class Tracked(pb.Model):
    """A model that notes each process at which it arrives."""

    def __init__(self, path, log):
        self.model, self.log = pb.load_model(path), log
        super().__init__(self.model._native)

    def __reduce__(self):
        note = f"print(__import__('os').getpid(), file=open({str(self.log)!r}, 'a'), flush=True)"
        return getitem, ((self.model, Evaluated(note)), 0)

    def arrivals(self):
        return sorted(map(int, self.log.read_text().split()))


class Evaluated(str):
    def __reduce__(self):
        return eval, (self[:],)


class Counting(ProcessPoolExecutor):
    """Counts the tasks that are large enough to hold a model."""

    copies = 0

    def __init__(self, workers):
        super().__init__(workers, multiprocessing.get_context("spawn"))

    def submit(self, *task):
        self.copies += len(pickle.dumps(task)) > 10_000
        return super().submit(*task)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


def test_threads_give_the_same_bits(mlp):
    model = mlp(random_weights([4, 300, 300]), "Relu")
    with ThreadPoolExecutor(3) as threads:
        spread = pb.measure(model, TORUS, grid=(150, 101), executor=threads)
    assert_same(spread, pb.measure(model, TORUS, grid=(150, 101)))


def test_each_process_gets_the_model_once(slow, tmp_path, temporary):
    model = Tracked(slow, tmp_path / "log")
    with Counting(3) as processes:
        assert_same(pb.measure(model, TORUS, executor=processes), pb.measure(slow, TORUS))
    assert processes.copies == 0
    assert 1 <= len(model.arrivals()) == len(set(model.arrivals())) <= 3
    assert not list(temporary.glob("pullback-*"))


@pytest.mark.parametrize("elsewhere", [Path.unlink, lambda path: path.write_text("another file")])
def test_workers_that_share_no_files_are_sent_the_model(mlp, temporary, elsewhere):
    class Remote(Counting):
        def submit(self, *task):
            for path in temporary.glob("pullback-*/*"):
                elsewhere(path)
            return super().submit(*task)

    model = mlp(random_weights([4, 300, 300]))
    with Remote(2) as processes:
        assert_same(pb.measure(model, TORUS, executor=processes), pb.measure(model, TORUS))
    assert 1 <= processes.copies < 20


def test_each_dask_worker_gets_the_model_once_though_one_is_killed(slow, tmp_path):
    model, fetches = Tracked(slow, tmp_path / "log"), []
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        handlers, victims = cluster.scheduler.handlers, []
        get = handlers["publish_get"]
        handlers["publish_get"] = lambda **names: fetches.append(names) or get(**names)

        def kill_one(done, total):
            # It has the model already, so another must fetch it, however slowly that starts.
            if done > total / 3 and not victims:
                victims.append(model.arrivals()[0])
                os.kill(victims[0], signal.SIGKILL)

        spread = pb.measure(model, TORUS, executor=client.get_executor(), progress=kill_one)
        assert not client.list_datasets()
    assert victims
    assert_same(spread, pb.measure(slow, TORUS))
    # The third is the worker that replaces the killed one.
    assert 2 <= len(set(model.arrivals())) == len(model.arrivals()) <= len(fetches) <= 3
