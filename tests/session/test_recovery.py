"""Links that fail, hosts that die, and clocks that wrap."""

import shutil
from datetime import timedelta

import pytest

import rig
from rig.boards.profiles import BOARDS
from rig.errors import InputError
from rig.session import runner
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.faults import Faults
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from tests import campaigns
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, vi_trial

WRAP_US = 2**32


@pytest.mark.parametrize("seed", range(24))
def test_faulty_session_keeps_every_promise(seed, tmp_path):
    assert campaigns.faulty_session(seed, tmp_path)[0] == []


@pytest.mark.slow
def test_bait_check_catches_baits_that_survive_a_break(tmp_path, monkeypatch):
    monkeypatch.setattr("rig.task.trial_sequence.TrialSequence.forget", lambda self: None)
    found = [campaigns.faulty_session(n, tmp_path / str(n))[0] for n in range(12)]
    assert any("no bait of its own" in problem for problems in found for problem in problems)


@pytest.mark.parametrize("board", BOARDS)
def test_session_goes_on_after_the_cable_comes_out(board, tmp_path):
    animal = edges(*vi_trial(1), *vi_trial(3), *vi_trial(10))
    settings = {"stop.trials": "2", **ALWAYS_BAITED}
    run = Run(tmp_path, animal=animal, board=board, faults=Faults(), settings=settings)
    run.at(2.5, lambda: run.link.unplug(3)).go()
    assert list(run.trials.trial) == [1, 3]
    assert list(run.trials.after_break) == [0, 1]
    assert run.trials.gap_ms[1] > 3000
    assert run.events.time_s.iloc[-1] == pytest.approx(10.8, abs=0.001)
    assert len(pins.openings(run.truth)) == 3
    assert (run.info["water_ul"], run.info["unconfirmed_ul"]) == (4, 2)
    assert run.info["quality"]["reconnects"] == 1


def test_unconfirmed_water_counts_against_the_cap(tmp_path):
    run = Run(tmp_path, faults=Faults(), settings={"stop.water": "6 uL", **ALWAYS_BAITED})
    run.at(0.01, lambda: run.link.unplug(0.1)).go()
    assert (run.info["water_ul"], run.info["unconfirmed_ul"]) == (4, 2)


def test_board_that_stays_away_ends_the_session_in_bounded_time(tmp_path):
    run = Run(tmp_path, faults=Faults())
    run.at(20, lambda: run.link.unplug(1e6)).go()
    assert run.info["end_reason"] == "fault"
    assert "did not come back" in run.info["end_message"]
    assert run.info["duration_s"] == pytest.approx(50, abs=1)
    assert run.info["trials"] == len(run.trials) > 0


def test_board_that_falls_silent_is_noticed(tmp_path):
    run = Run(tmp_path, animal=None, settings={"idle_limit": "30 s"})
    # Half a command from nowhere freezes the board.
    run.at(5, lambda: run.world.device.receive(b"T\x01\xc8")).go()
    (broken,) = run.records("break")
    assert "silent" in broken["reason"]
    assert broken["t"] < 5 + 4
    assert (run.info["end_reason"], run.info["quality"]["reconnects"]) == ("idle", 1)


def test_frozen_host_blames_no_board(tmp_path):
    run = Run(tmp_path, animal=None, faults=Faults(delay="5 ms"), settings={"idle_limit": "5 min"})
    for n in range(12):
        run.at(20.0007 * n + 2, lambda: run.link.stall(10))
    assert run.go().records("break") == []


def test_damaged_event_cannot_fake_a_choice(tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(1)), settings={"idle_limit": "5 s"})
    left, right = (BOARDS["r2.5-v23"].event_codes[name] for name in ("Port1In", "Port3In"))
    read = run.link.read
    run.link.read = lambda deadline: read(deadline).replace(
        bytes([1, 1, left]), bytes([1, 1, right])
    )
    run.go()
    assert run.trials.empty
    assert "right.in" not in list(run.events.event)
    assert len(run.records("break")) == 1


def test_beam_that_is_blocked_from_the_start_is_reported(tmp_path):
    run = Run(tmp_path, animal=None, settings={"idle_limit": "1 min"})
    run.world.touch("right", 1)
    assert run.go().info["quality"]["stuck"] == ["right"]


@pytest.mark.slow
@pytest.mark.parametrize("board", ["r1.0-v22", "r2.5-v23"])
def test_times_are_exact_over_a_day_of_clock_wraps(board, tmp_path):
    animal = edges(*(edge for n in range(288) for edge in vi_trial(1 + 299.9973 * n)))
    run = Run(tmp_path, animal=animal, board=board, settings={"stop.duration": "24 h"}).go()
    assert (run.info["end_reason"], run.info["trials"]) == ("duration", 288)
    assert pins.journalled_edges(tmp_path, run.truth) == pins.true_edges(run.truth)
    assert run.summary.quality.findings() == []


@pytest.mark.parametrize("board", ["r1.0-v22", "r2.0-v22"])
def test_wrap_in_any_cycle_around_a_trials_end_changes_no_time(board, tmp_path):
    def session(folder, skip_us=0):
        animal = edges(*vi_trial(1), *vi_trial(3))
        run = Run(folder, animal=animal, board=board, settings={"stop.trials": "2"})
        run.world.device.skip_us(skip_us)  # these boards' counters run from power-on
        return run.go()

    plain = session(tmp_path / "plain")
    second_start = [cycle for cycle, channel, on in plain.truth if channel == "PWM2" and on][1]
    faults = 0
    for cycle in range(second_start - 3, second_start + 3):
        run = session(tmp_path / str(cycle), WRAP_US - 100 * cycle)
        assert run.events.equals(plain.events)
        assert run.trials.equals(plain.trials)
        faults += run.info["quality"]["clock_faults"]
    assert faults, "no wrap fell in a cycle that misreads the clock"


def test_jump_of_the_boards_clock_is_reported_and_moves_no_time(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "20"})
    run.at(10, lambda: run.world.device.skip_us(500_000_000)).go()
    assert pins.journalled_edges(tmp_path, run.truth) == pins.true_edges(run.truth)
    assert run.info["quality"]["clock_faults"] > 0
    assert run.info["quality"]["reconnects"] == 0


@pytest.mark.parametrize("error_us", [40_000, -40_000, 2**24])
@pytest.mark.parametrize("reading", ["start", "end"])
def test_one_damaged_clock_reading_moves_no_later_trial(reading, error_us, tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "8"})
    read, readings = run.link.read, []

    def damaging(deadline):
        data = read(deadline)
        at = {"start": 0 if len(data) == 8 else -1, "end": data.find(b"\x01\x01\xff")}[reading]
        if run.world.begun and at >= 0 and (reading == "end" or data[-1] == 0 != data[2]):
            readings.append(at := at + 11 * (reading == "end"))
            if len(readings) == 3:
                wrong = int.from_bytes(data[at : at + 8], "little") + error_us
                return data[:at] + wrong.to_bytes(8, "little") + data[at + 8 :]
        return data

    run.link.read = damaging
    run.go()
    later = (run.events.trial > 4).sum()
    assert run.info["quality"]["clock_faults"] > 0
    assert (
        pins.journalled_edges(tmp_path, run.truth)[-later:] == pins.true_edges(run.truth)[-later:]
    )
    assert run.states.start_s.is_monotonic_increasing


def cut_off(source, folder, lines, torn=b""):
    """A copy of a session as a crash would have left it after that many records."""
    folder.mkdir()
    kept = (source / "journal.jsonl").read_bytes().splitlines(keepends=True)[:lines]
    (folder / "journal.jsonl").write_bytes(b"".join(kept) + torn)
    return folder


def resume(folder, wall_time=None):
    def link_for(setup):
        return VirtualLink(World("r1.0-v22", setup.task.box, animal_of(load_animal("tireless"), 9)))

    runner.resume_session(folder, link_for, live=False, wall_time=wall_time)
    return rig.load(folder)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    settings = {"stop.trials": "40", "block_length": "[5, 9]"}
    run = Run(tmp_path_factory.mktemp("whole"), settings=settings)
    return run.tell(20, "set", changes={"reward": "3 uL"}).go()


@pytest.mark.parametrize("lines", [1, 2, 3, 4, *range(300, 318)])
def test_resume_from_any_record_keeps_blocks_draws_water_and_time(whole, lines, tmp_path):
    folder = cut_off(whole.folder, tmp_path / "cut", lines, torn=b'{"type":"event","t":3')
    before, written = rig.load(folder), (folder / "journal.jsonl").read_bytes()
    assert (before.info["finished"], before.info["end_reason"]) == (False, "fault")
    after = resume(folder)

    assert (folder / "journal.jsonl").read_bytes().startswith(written)
    assert (after.info["end_reason"], after.info["trials"]) == ("trials", 40)
    kept = len(before.trials)
    assert list(after.trials.choice[:kept]) == list(before.trials.choice)
    for column in ("block", "p_left"):
        assert list(after.trials[column]) == list(whole.trials[column])
    both = after.trials.merge(whole.trials, on="trial")
    assert list(both.hold_s_x) == list(both.hold_s_y)
    assert after.events.time_s.is_monotonic_increasing
    assert after.states.start_s.is_monotonic_increasing
    assert after.info["water_ul"] == after.water.volume_ul.sum()
    assert after.info["quality"]["damaged_lines"] == 1
    if lines >= 300:
        assert after.trials.trial[kept] == kept + 3
        assert after.info["unconfirmed_ul"] in (6, 9)
        assert after.water.volume_ul.iloc[-1] == 3


def test_resume_counts_earlier_and_unconfirmed_water_against_the_cap(tmp_path):
    run = Run(tmp_path / "whole", settings={"stop.water": "30 uL", **ALWAYS_BAITED}).go()
    after = resume(cut_off(run.folder, tmp_path / "cut", 60))
    assert after.info["end_reason"] == "water"
    assert after.info["water_ul"] + after.info["unconfirmed_ul"] == 30
    assert after.info["unconfirmed_ul"] >= 4


def test_time_away_is_on_the_time_line_but_not_against_the_time_limit(tmp_path):
    run = Run(tmp_path / "whole", settings={"stop.duration": "60 s"}).go()
    folder = cut_off(run.folder, tmp_path / "cut", 100)
    used_s = rig.load(folder).info["duration_s"]
    after = resume(folder, run.simulation.setup.started + timedelta(hours=3))
    assert after.info["end_reason"] == "duration"
    assert after.info["duration_s"] == pytest.approx(3 * 3600 + 60 - used_s, abs=1)


def test_session_cut_off_after_its_stop_rule_came_true_runs_no_more(tmp_path):
    protocol = tmp_path / "p.yaml"
    protocol.write_text("format: 1\nextends: vi\nstop: {when: total(rewarded) >= 2}\n")
    run = Run(tmp_path / "whole", protocol).go()
    last_outcome = max(n for n, each in enumerate(run.records(), 1) if each["type"] == "outcome")
    after = resume(cut_off(run.folder, tmp_path / "cut", last_outcome))
    assert (after.info["end_reason"], after.info["trials"]) == ("trials", run.info["trials"])


def test_only_a_session_that_was_cut_off_can_be_resumed(whole, tmp_path):
    with pytest.raises(InputError, match="not cut off"):
        resume(shutil.copytree(whole.folder, tmp_path / "done"))
    with pytest.raises(InputError, match="before it began"):
        resume(cut_off(whole.folder, tmp_path / "empty", 0))
    with pytest.raises(InputError, match="no such folder"):
        resume(tmp_path / "nowhere")
