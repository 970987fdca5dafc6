"""Recordings as they come: tables, pynapple's objects, time steps and lost tracking."""

import io
import pickle

import numpy as np
import pandas as pd
import pynapple as nap
import pytest
from conftest import command
from neurons import ANGLES, BOX, CIRCLE, TAU, evenly, ring, trace, turning
from test_package import assert_same

import pullback as pb

RATE = ring(evenly(6), 1, 8, 1)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, TAU, (600, 1))
    counts = rng.poisson(RATE(angles))
    return pd.DataFrame({"a": angles[:, 0], **{f"u{n}": counts[:, n] for n in range(6)}})


def measured(*trials, **options):
    return pb.fit(CIRCLE, *trials, **options).measure(grid=8)


def plainly(table, **options):
    return measured(table.to_numpy()[:, 0], table.to_numpy()[:, 1:], **options)


def test_a_table_is_read_by_its_names():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.uniform(0, 100, 600), "x": rng.uniform(0, 100, 600)})
    fit = pb.fit(BOX, table, 3 * table.x + rng.normal(size=600))
    metric = fit.measure(points=[[50, 50]])["response"].metric
    np.testing.assert_allclose(metric[0], [[9, 0], [0, 0]], atol=0.3)
    assert fit.tuning(pd.DataFrame({"y": [20], "x": [70]})) == pytest.approx(210, abs=1)
    with pytest.raises(pb.UnknownNameError, match='no column "y"'):
        pb.fit(BOX, table.rename(columns={"y": "height"}), table.x)
    with pytest.raises(pb.InputError, match="different orders"):
        pb.fit(BOX, table, table.x.sort_values())


def test_every_form_of_a_table_gives_the_same_fit(table, tmp_path):
    laps = np.arange(600) // 50
    exact, whole = plainly(table, groups=laps), table.assign(lap=[f"#{n}" for n in laps], note="ok")
    assert_same(measured(whole.convert_dtypes(), groups="lap", ignore="note"), exact)
    assert_same(measured(whole, table.iloc[:, 1:], groups="lap"), exact)
    assert_same(measured(table.a, table, groups=whole.lap), exact)
    whole.to_csv(tmp_path / "t.csv")
    np.savez(tmp_path / "t.npz", points=table.a, responses=table.iloc[:, 1:], lap=laps)
    assert_same(measured(tmp_path / "t.npz", groups="lap"), exact)
    options = ["--groups", "lap", "--ignore", "note", "--grid", 8, "--out", tmp_path]
    run = command("fit", tmp_path / "t.csv", "--manifold", "circle", *options)
    assert "groups of about 50" in run.stdout and (tmp_path / "tuning.png").exists()
    assert_same(pb.load(tmp_path / "geometry.npz"), exact)


def savetxt(table, between, **options):
    np.savetxt(file := io.StringIO(), table, header=between.join(table), **options)
    return file.getvalue()


def from_r(table, **options):
    return table.set_axis([str(n + 1) for n in table.index]).to_csv(quoting=2, **options)


@pytest.mark.parametrize(
    "write",
    [
        lambda table: savetxt(table, " ", footer="made by a script"),
        lambda table: savetxt(table, ",", delimiter=","),
        lambda table: savetxt(table, ", "),
        lambda table: savetxt(table, "  ", fmt="%24.17g"),
        from_r,
        lambda table: from_r(table, sep=" ", index_label=False),
        lambda table: from_r(table, index_label=False),
        lambda table: from_r(table, index_label="...1"),
    ],
)
def test_headers_as_numpy_and_r_write_them(table, tmp_path, write):
    (tmp_path / "trials.txt").write_text(write(table))
    assert pb.fit(CIRCLE, tmp_path / "trials.txt").units == list(table)[1:]
    assert_same(measured(tmp_path / "trials.txt"), plainly(table))


ROWS, JITTER = np.arange(600), np.random.default_rng(0).uniform(0, 0.01, 600)
COUNTERS = {
    "rows": ROWS,
    "laps": ROWS // 50,
    "two days": ROWS // 400,
    "a clock": 1.7e9 + ROWS / 30 + JITTER,
    "a clock for each trial": ROWS % 40 / 30 + JITTER,
    "repeats": ROWS % 3,
    "a countdown": -ROWS,
    "shuffled rows": np.random.default_rng(0).permutation(900)[:600],
    "shuffled laps": np.random.default_rng(0).permutation(ROWS // 50),
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_counter_is_not_a_neuron(table, tmp_path, kind):
    table.assign(u6=COUNTERS[kind]).to_csv(tmp_path / "trials.csv", index=False)
    for trials in (tmp_path / "trials.csv", table.assign(u6=COUNTERS[kind])):
        with pytest.raises(pb.InputError, match='"u6" looks like a counter'):
            pb.fit(CIRCLE, trials)
        assert pb.fit(CIRCLE, trials, units=["u6", "u0"]).units == ["u6", "u0"]


def test_quiet_and_slow_neurons_are_not_counters(table):
    spikes = np.random.default_rng(0).poisson(0.02, 600)
    decaying = np.convolve(spikes, 0.9**ROWS)[:600]
    extra = {"silent": 0, "last": ROWS == 599, "sparse": spikes, "decaying": decaying}
    assert len(pb.fit(CIRCLE, table.assign(**extra)).units) == 10


def test_angles_may_be_counted_both_ways_but_not_in_other_units(table):
    signed = table.assign(a=np.angle(np.exp(1j * table.a)))
    np.testing.assert_allclose(measured(signed)["response"].trace, plainly(table)["response"].trace)
    with pytest.raises(pb.InputError, match="if these are degrees"):
        pb.fit(CIRCLE, signed.assign(a=np.degrees(signed.a)))
    with pytest.raises(pb.InputError, match="if these are radians"):
        pb.fit(pb.Manifold({"a": pb.Periodic(0, 360)}), signed)


def test_rows_with_lost_tracking_are_left_out_and_counted(table, tmp_path):
    lost = table.assign(a=table.a.mask(ROWS % 100 < 7))
    lost.to_csv(tmp_path / "trials.csv")
    for fit in (pb.fit(CIRCLE, lost), pb.fit(CIRCLE, tmp_path / "trials.csv")):
        assert fit.lost == 42 and "42 rows" in repr(fit) and not fit.missing.any()
        assert_same(fit.measure(grid=8), plainly(lost.dropna()))


@pytest.mark.parametrize(("name", "tool"), [("m.mat", "loadmat"), ("m.NWB", "pynapple.load_file")])
def test_other_formats_are_told_how_to_load(name, tool):
    with pytest.raises(pb.InputError, match=tool):
        pb.fit(CIRCLE, name)


@pytest.mark.parametrize("whiten", [False, True])
def test_each_time_step_is_a_layer(tmp_path, whiten):
    rng, gains = np.random.default_rng(0), np.array([0, 1, 2])
    angles = rng.uniform(0, TAU, (1500, 1))
    responses = rng.normal(gains[:, None] * RATE(angles)[:, None])
    fit = pickle.loads(pickle.dumps(pb.fit(CIRCLE, angles, responses, whiten=whiten)))
    geometry = fit.measure(grid=60)
    assert geometry.layers == list(fit.test().layers) == [f"response[{t}]" for t in range(3)]
    for gain, layer in zip(gains, geometry.values()):
        assert (layer.trace / trace(RATE, ANGLES)).mean() == pytest.approx(gain**2, 0.08, 0.01)
        assert (layer.summary.marked == 1) == (fit.test().layers[layer.name] > 0.01) == (gain == 0)
    np.testing.assert_allclose(fit.tuning(ANGLES), gains[:, None] * RATE(ANGLES)[:, None], atol=0.4)
    assert fit.missing.shape == (3, 6) and pb.measure(fit.model, CIRCLE).layers == geometry.layers
    np.savez(tmp_path / "trials.npz", points=angles, responses=responses)
    assert_same(pb.fit(CIRCLE, tmp_path / "trials.npz", whiten=whiten).measure(grid=60), geometry)


def test_tuning_curves_and_their_figure(table, tmp_path):
    fit = pb.fit(CIRCLE, table[table.a < 4])
    curves = fit.tuning([2, 5.2])
    assert curves[0] == pytest.approx(RATE(2), abs=0.7) and np.isnan(curves[1]).all()
    fit.tuning_figure(["u4", 1]).save(tmp_path / "tuning.svg")
    text = (tmp_path / "tuning.svg").read_text()
    assert "u4" in text and "u1" in text and "u0" not in text
    with pytest.raises(pb.InputError, match="not among"):
        fit.tuning_figure(6)


def test_pynapple_gives_what_binning_by_hand_does():
    rng = np.random.default_rng(0)
    path, rate = turning(rng, 3000)
    counts, times = rng.poisson(rate(path)[:, :5]), (np.arange(3000) + 0.5) / 10
    session, seen = nap.IntervalSet(0, 300), (times < 100) | (times > 105)
    spikes = {7 + n: nap.Ts(times.repeat(own)) for n, own in enumerate(counts.T)}
    spikes = nap.TsGroup(spikes, time_support=session)
    feature = nap.Tsd(times[seen], path[seen, 0], time_support=session)
    fit = pb.fit(CIRCLE, feature, spikes, bin_width=0.1)
    assert fit.units == ["7", "8", "9", "10", "11"] and 48 <= fit.lost <= 50

    frame = nap.TsdFrame(
        times, np.hstack([0 * path, path]), time_support=session, columns=["speed", "a"]
    )
    laps = nap.IntervalSet(np.arange(0, 300, 30), np.arange(20, 300, 30))
    kept = times % 30 < 20
    exact = measured(path[kept], counts[kept], groups=times[kept] // 30)
    assert_same(measured(frame, spikes, bin_width=0.1, groups=laps), exact)
    assert_same(measured(frame, nap.TsdFrame(times, counts), groups=laps), exact)
    with pytest.raises(pb.InputError, match="bin_width"):
        pb.fit(CIRCLE, feature, spikes)
