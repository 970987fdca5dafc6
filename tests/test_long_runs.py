"""Runs that are interrupted, resumed, or spread over other processes."""

import multiprocessing
import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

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
        if done > total / 2:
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
        return totals[0]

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


class Counting(ProcessPoolExecutor):
    """Counts the tasks that carry the model."""

    copies = 0

    def submit(self, function, *arguments):
        self.copies += any(isinstance(argument, bytes) for argument in arguments)
        return super().submit(function, *arguments)


def test_executors_give_the_same_bits(mlp):
    model = mlp(random_weights([4, 300, 300]), "Relu")
    local = pb.measure(model, TORUS, grid=(150, 101))
    with ThreadPoolExecutor(3) as threads:
        assert_same(pb.measure(model, TORUS, grid=(150, 101), executor=threads), local)
    with Counting(2, multiprocessing.get_context("spawn")) as processes:
        assert_same(pb.measure(model, TORUS, grid=(150, 101), executor=processes), local)
        assert 1 <= processes.copies <= 4


def test_a_dask_cluster_survives_the_death_of_a_worker(slow):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done, total):
            if done > total / 3 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        spread = pb.measure(slow, TORUS, executor=client.get_executor(), progress=kill_one)
    assert not victims
    assert_same(spread, pb.measure(slow, TORUS))
