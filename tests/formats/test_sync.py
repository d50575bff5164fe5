"""Alignment, held against the simulated board's pins."""

import json

import numpy as np
import pandas as pd
import pytest

import rig
from rig.errors import InputError
from rig.formats.sync import NoMatch, align, read_pulses
from rig.sim.faults import Faults
from tests.formats.support import command, recorder_clock, spoilt, sync_box
from tests.session.running import Run, edges, vi_trial

FIXED = """\
format: 1
parameters: {length: 3 s}
states:
  lit: {light: [center], after: {length: end}}
"""


class Recorded:
    """A session, and what a recorder wired to its pins would have seen."""

    def __init__(self, folder, *arguments, prepare=None, **options):
        folder.mkdir(exist_ok=True)
        run = Run(folder / "s", *arguments, box=sync_box(folder), **options)
        if prepare:
            prepare(run)
        self.session = rig.load(run.go().folder)
        self._changes = pd.DataFrame(run.truth, columns=["cycle", "channel", "level"])
        self.rises_s, self.falls_s = self.pin_s("BNC1"), self.pin_s("BNC1", 0)
        self.zero_s = self.pin_s("PWM2")[0]

    def pin_s(self, channel, level=1):
        changes = self._changes
        wanted = (changes.channel == channel) & (changes.level.clip(upper=1) == level)
        return changes.cycle[wanted].to_numpy() / 10_000

    def worst_error_ms(self, alignment, clock=recorder_clock):
        times_s = self.session.events.time_s.to_numpy()
        return 1000 * np.abs(alignment.to_recorder(times_s) - clock(self.zero_s + times_s)).max()


def foraging(folder, seed, trials=150, **options):
    return Recorded(folder, seed=seed, settings={"stop.trials": str(trials)}, **options)


def fixed(folder, seed, length, trials):
    folder.mkdir()
    (folder / "fixed.yaml").write_text(FIXED, "utf-8")
    settings = {"length": length, "stop.trials": str(trials)}
    return Recorded(folder, folder / "fixed.yaml", None, seed, settings=settings)


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    return foraging(tmp_path_factory.mktemp("one"), 1, 300)


@pytest.fixture(scope="module")
def seen_s(one):
    return spoilt(recorder_clock(one.rises_s))


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v23", "r2.0-v22", "r2plus-v23", "mega"])
def test_each_sync_event_is_a_rising_edge_of_the_pin(tmp_path, board):
    run = foraging(tmp_path, 2, 30, board=board)
    sent_s = run.session.events.query("event == 'sync.start'").time_s
    assert len(sent_s) > 50
    assert list(run.zero_s + sent_s) == pytest.approx(list(run.rises_s), abs=0.00011)


@pytest.mark.parametrize("seed", range(20))
def test_drift_missing_and_spurious_pulses_and_a_late_start_are_allowed_for(one, seed):
    late_s = one.rises_s[10 * seed :]
    alignment = align(one.session, spoilt(recorder_clock(late_s), seed))
    assert one.worst_error_ms(alignment) < 0.02
    assert alignment.drift_ppm == pytest.approx(100, abs=0.05)
    assert alignment.residual_ms == pytest.approx(1000 / 30_000 / 12**0.5, rel=0.15)
    assert alignment.matched == pytest.approx(0.9 * len(late_s), rel=0.06)


@pytest.mark.parametrize(("length", "trials"), [("3 s", 60), ("100 ms", 900), ("60 s", 12)])
def test_train_identifies_itself_when_all_trials_are_equally_long(tmp_path, length, trials):
    run, other = (fixed(tmp_path / str(seed), seed, length, trials) for seed in (1, 2))
    pulses_s = spoilt(recorder_clock(run.rises_s[len(run.rises_s) // 10 :]))
    assert run.worst_error_ms(align(run.session, pulses_s)) < 0.2
    with pytest.raises(NoMatch):
        align(other.session, pulses_s)


def test_long_wait_aligns_with_trials_beside_it_and_is_refused_alone(tmp_path):
    times_s = [*range(1, 40, 3), *range(500, 540, 3)]
    run = Recorded(tmp_path, animal=edges(*(e for time_s in times_s for e in vi_trial(time_s))))
    assert run.worst_error_ms(align(run.session, spoilt(recorder_clock(run.rises_s)))) < 0.2
    waiting_s = run.rises_s[(run.rises_s > 60) & (run.rises_s < 480)]
    with pytest.raises(NoMatch, match="not unique"):
        align(run.session, spoilt(recorder_clock(waiting_s)))


@pytest.mark.parametrize("seed", range(2, 6))
@pytest.mark.parametrize("tolerance_s", [0.002, 0.02])
def test_pulses_from_another_session_are_refused(tmp_path, one, seed, tolerance_s):
    with pytest.raises(NoMatch, match="another session"):
        align(one.session, foraging(tmp_path, seed, 80).rises_s, tolerance_s=tolerance_s)


def test_session_is_found_in_a_recording_of_several(tmp_path, one, seen_s):
    other_s = foraging(tmp_path, 2).rises_s
    whole_day_s = np.concatenate([other_s, seen_s, seen_s[-1] + 60 + other_s])
    assert one.worst_error_ms(align(one.session, whole_day_s)) < 0.02


def test_resonator_that_is_far_off_and_wanders_is_followed(one):
    def clock(times_s):
        return recorder_clock(times_s, -5000) + 0.005 * np.sin(times_s / 150)

    assert one.worst_error_ms(align(one.session, spoilt(clock(one.rises_s))), clock) < 0.2


def test_each_side_of_a_break_has_its_own_map(tmp_path):
    def unplug(run):
        run.at(100, lambda: run.link.unplug(3))

    run = foraging(tmp_path, 3, faults=Faults(delay="20 ms"), prepare=unplug)
    alignment = align(run.session, spoilt(recorder_clock(run.rises_s)))
    pokes = run.session.events.query("event == 'center.in'")
    true_s = recorder_clock(run.pin_s("Port2"))
    errors_s = np.abs(alignment.to_recorder(pokes.time_s)[:, None] - true_s).min(axis=1)
    assert len(alignment.stretches) == 2 and errors_s.max() < 0.0002

    before = align(run.session, recorder_clock(run.rises_s[run.rises_s < 90]))
    assert np.isnan(before.to_recorder([50, 150])).tolist() == [False, True]
    assert "Not aligned" in before.describe()[-1]


def test_recorders_times_map_back(one, seen_s):
    alignment = align(one.session, seen_s)
    assert alignment.to_session(alignment.to_recorder([-5, 0, 77.7])) == pytest.approx(
        [-5, 0, 77.7]
    )


def test_both_edges_echoes_gaps_and_any_order_change_nothing(one):
    edges_s = np.concatenate([one.falls_s, one.rises_s, one.rises_s + 0.0003])
    pulses_s = recorder_clock(edges_s[(edges_s < 100) | (edges_s > 400)])
    assert one.worst_error_ms(align(one.session, pulses_s)) < 0.02


def test_slow_recorder_needs_its_tolerance(one):
    pulses_s = spoilt(recorder_clock(one.rises_s), rate_hz=130)
    with pytest.raises(NoMatch, match="tolerance"):
        align(one.session, pulses_s)
    assert one.worst_error_ms(align(one.session, pulses_s, tolerance_s=0.008)) < 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: np.concatenate([s, s + 5000]), "not unique: .* two ways, 5000.000 s apart"),
        (lambda s: s[:5], "not unique: .* too few"),
        (lambda s: s[:0], "not unique: .* too few"),
        (lambda s: np.arange(600.0), "not unique: .* evenly spaced"),
        (lambda s: s + 0.05 * (s > s[500]), "lost samples"),
        (lambda s: s * 30_000, "--rate"),
    ],
)
def test_doubtful_match_is_refused_with_its_cause(one, seen_s, change, cause):
    with pytest.raises(NoMatch, match=cause):
        align(one.session, change(seen_s))


def test_falling_edges_are_not_taken_for_rising_ones(one):
    with pytest.raises(NoMatch, match="ends of the pulses"):
        align(one.session, spoilt(recorder_clock(one.falls_s)))


def test_session_without_sync_says_how_to_get_it(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "2"}).go()
    with pytest.raises(InputError, match="sync: BNC1"):
        align(rig.load(run.folder), [1, 2, 3])


def test_command_reports_the_residual_and_writes_aligned_tables_once(tmp_path, one, seen_s):
    np.save(tmp_path / "edges.npy", np.round(seen_s * 30_000).astype(np.int64))
    arguments = ["align", one.session.path, tmp_path / "edges.npy", "--rate", "30kHz"]
    said = command(*arguments, "--out", tmp_path / "aligned")
    assert "Residual: 0.01" in said and "+100.00 ppm" in said
    events = pd.read_csv(tmp_path / "aligned" / "events.csv").query("event == 'center.in'")
    true_s = recorder_clock(one.pin_s("Port2"))[: len(events)]
    assert list(events.recorder_time_s) == pytest.approx(list(true_s), abs=0.0002)
    saved = json.loads((tmp_path / "aligned" / "alignment.json").read_text("utf-8"))
    assert saved == json.loads(command(*arguments, "--json"))
    with pytest.raises(InputError, match="already exists"):
        command(*arguments, "--out", tmp_path / "aligned")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aligned", "edges.npy"]


def test_bpod_file_aligns_by_an_event_of_its_own(tmp_path, one, seen_s):
    command("export", one.session.path, "--out", tmp_path / "s.mat")
    alignment = align(rig.load(tmp_path / "s.mat"), seen_s, event="GlobalTimer1_Start")
    assert one.worst_error_ms(alignment) < 0.02


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1.5\n2.25\n1003.125\n", {}),
        ("\ufeffSync, rig 2\r\n\r\nedges\r\n1,5\r\n2,25\r\n\r\n1.003,125\r\n", {}),
        ("# seconds, rising\n1.5e0\n2.25e0\n1.003125e3\n", {}),
        ("1.5,2.25,1003.125\n", {}),
        ("1,5;2,25;1003,125", {}),
        ("Time (ms)\n1500\n2250\n1003125\n", {}),
        ("n;Time (s)\n1;1,5\n2;2,25\n3;1003,125\n", {}),
        ("line,time_ms\n1,1500\n1,2250\n1,1003125\n", {}),
        ("sample,line\n1500,1\n2250,1\n1003125,1\n", {"rate_hz": 1000}),
        ("time,ttl\n0,1.5\n0,2.25\n0,1003.125\n", {"column": "TTL"}),
    ],
)
def test_pulse_file_as_really_saved_gives_the_same_times(tmp_path, content, options):
    (tmp_path / "p.csv").write_bytes(content.encode())
    assert list(read_pulses(tmp_path / "p.csv", **options)) == [1.5, 2.25, 1003.125]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.txt", b"1.5\noops\n", "p.txt:2: .* not a number"),
        ("p.txt", b"", "empty"),
        ("p.csv", b"sample\n100\n200\n", "--rate"),
        ("p.csv", b"a,b\n1.5,2.5\n", "--column"),
        ("p.csv", b"\xff\xfe1\x00", "UTF-8"),
        ("p.npy", b"1.5\n2.5\n", "not a NumPy array"),
    ],
)
def test_unclear_pulse_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_pulses(tmp_path / name)


@pytest.mark.parametrize(("heading", "cell"), [("time_ms", "1500 ms"), ("TTL (min)", "0.025")])
def test_a_pulses_unit_counts_once(tmp_path, heading, cell):
    (tmp_path / "a.csv").write_text(f"n,{heading}\n1,{cell}\n", "utf-8")
    assert read_pulses(tmp_path / "a.csv", column=heading).tolist() == [1.5]
