"""Two things at once: a request, an ending or an edit that meets a break."""

import shutil

import pytest

from rig.errors import RigError
from rig.journal.file import Journal
from rig.journal.tables import write_tables
from rig.session.commands import DropCommand
from rig.session.runner import run_session
from rig.sim.faults import Faults
from rig.sim.virtual import PacedLink
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, poke, vi_trial
from tests.session.test_recovery import cut_off, resume
from tests.session.test_requests import NEVER_BAITED, refusals


def in_its_last_trial(folder):
    """The mouse has chosen at 1.7 s, and stays in the port until 5.7 s."""
    animal = edges(*poke(1, "center", 0.5), *poke(1.7, "left", 4))
    return Run(folder, animal=animal, faults=Faults(), settings={"stop.trials": "1"})


def test_cable_that_comes_out_in_the_last_trial_is_waited_for(tmp_path):
    run = in_its_last_trial(tmp_path)
    run.at(2, lambda: run.link.unplug(10)).go()
    assert (run.info["end_reason"], run.info["quality"]["reconnects"]) == ("trials", 1)
    assert not run.world.device.greeted
    times = [record["t"] for record in run.records()]
    assert times == sorted(times)


def test_stop_during_a_short_break_still_switches_the_box_off(tmp_path):
    run = Run(tmp_path, animal=None, faults=Faults())
    run.at(2, lambda: run.link.unplug(2)).tell(2.5, "stop").go()
    assert pins.left_on(run.truth) == []
    assert run.info["end_message"] == "it was stopped on request"


def test_stop_that_cannot_reach_the_board_is_prompt_and_says_so(tmp_path):
    run = Run(tmp_path, animal=None, faults=Faults())
    run.at(2, lambda: run.link.unplug(100)).tell(2.5, "stop").go()
    assert run.info["end_reason"] == "stopped"
    assert "may still be running" in run.info["end_message"]
    assert run.info["duration_s"] < 7


@pytest.mark.parametrize("board", ["r0.5-v22", "r2.5-v23"])
@pytest.mark.parametrize("then", ["continue", "stop"])
def test_break_during_a_pause_starts_no_trial(board, then, tmp_path):
    settings = {"max_trials": "3", "p_reward": "1"}
    run = Run(tmp_path, "pavlovian", None, board=board, faults=Faults(), settings=settings)
    run.tell(0.01, "pause").at(200, lambda: run.link.unplug(1)).tell(400, then).go()
    assert not run.water.time_s.between(200, 400).any()
    assert run.info["quality"]["reconnects"] == 1
    assert run.info["end_reason"] == {"continue": "trials", "stop": "stopped"}[then]


def test_pokes_are_recorded_after_a_break_in_a_pause_that_can_take_effect_at_once(tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(20)), faults=Faults(), settings=ALWAYS_BAITED)
    run.tell(1, "pause").at(2, lambda: run.link.unplug(1)).tell(30, "stop").go()
    assert (len(run.events), run.info["trials"]) == (4, 0)


def test_request_that_the_board_drops_between_two_trials_is_made_again(tmp_path):
    animal = edges(*poke(1, "center", 0.5), *poke(1.7, "left"), *vi_trial(5))
    run = Run(tmp_path, animal=animal, settings=NEVER_BAITED)
    write, lost = run.link.write, []

    def starting_late(data):
        if data.startswith(b"~") and not lost:
            lost.append(run.link.now())
        else:
            write(data)

    run.link.write = starting_late
    run.tell(1.75, "drop", port="left").go()
    assert lost
    assert len(pins.openings(run.truth)) == run.info["free_drops"] == 1
    assert run.water.time_s[0] == pytest.approx(1.8, abs=0.01)


def test_drop_that_could_never_be_given_is_not_promised(tmp_path):
    run = in_its_last_trial(tmp_path)
    messages = refusals(run, 3, DropCommand())
    run.go()
    assert messages == ["no free drop: the session is ending (1 trial was done)"]


def test_drops_after_an_edit_count_at_the_size_that_the_board_still_has(tmp_path):
    settings = {"reward": "10 uL", "stop.water": "25 uL", **NEVER_BAITED}
    run = Run(tmp_path, animal=None, settings=settings).tell(1, "set", changes={"reward": "1 uL"})
    messages = refusals(run, 2, *[DropCommand()] * 5)
    assert (run.go().info["water_ul"], len(messages)) == (20, 3)


def test_resume_allows_for_the_larger_reward_that_was_sent_before_an_edit(tmp_path):
    settings = {"reward": "10 uL", "idle_limit": "5 s", **ALWAYS_BAITED}
    run = Run(tmp_path / "whole", animal=edges(*vi_trial(2)), settings=settings)
    run.tell(1, "set", changes={"reward": "1 uL", "stop.trials": "2"}).go()
    lines = [record["type"] for record in run.records()].index("edit") + 1
    assert resume(cut_off(run.folder, tmp_path / "cut", lines)).info["unconfirmed_ul"] >= 10 + 1


def test_resume_allows_for_a_trial_sent_on_a_reconnection_that_never_reached_the_disk(tmp_path):
    settings = {"stop.trials": "4", **ALWAYS_BAITED}
    run = Run(tmp_path / "whole", faults=Faults(), settings=settings)
    records = run.at(5, lambda: run.link.unplug(1)).go().records()
    lines = [record["type"] for record in records].index("break") + 1
    after = resume(cut_off(run.folder, tmp_path / "cut", lines))
    assert records[lines - 1]["next_trial"] not in list(after.trials.trial)
    assert after.info["unconfirmed_ul"] > records[lines - 1]["unconfirmed_ul"]


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v22", "r2.5-v23"])
def test_clock_readings_that_are_not_whole_cycles_are_no_fault(board, tmp_path):
    faults = Faults(delay="5 ms", split=True)
    run = Run(tmp_path, board=board, faults=faults, settings={"stop.trials": "20"})
    for n in range(60):
        run.at(1.3 * n, lambda: run.world.device.skip_us(37))
    quality = run.go().info["quality"]
    assert (quality["clock_faults"], quality["reconnects"], run.info["trials"]) == (0, 0, 20)
    assert run.states.start_s.is_monotonic_increasing


def test_trial_after_a_resume_is_marked_even_if_the_board_was_stopped_in_good_order(
    tmp_path, monkeypatch
):
    run = Run(tmp_path, settings={"stop.trials": "8"})
    once = iter(["the disk failed"])
    run.at(12, lambda: monkeypatch.setattr(Journal, "trouble", lambda _: next(once, None))).go()
    trials = resume(tmp_path).trials
    assert list(trials.index[trials.after_break == 1]) == [len(run.trials)]


@pytest.mark.slow
@pytest.mark.skipif("os.name != 'posix'", reason="Windows does not let an open file go")
def test_session_whose_folder_is_deleted_stops_and_saves_its_journal(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = Run(tmp_path / "out", settings={"stop.duration": "5 min"})
    link = PacedLink(run.world, 20)
    link.at(30, lambda: shutil.rmtree(run.folder))
    with pytest.raises(RigError, match=r"moved or deleted.*rig-rescued-") as caught:
        run_session(run.simulation.setup, link, run.folder)
    (rescued,) = tmp_path.glob("rig-rescued-*")
    summary = write_tables(rescued)
    assert str(rescued) in str(caught.value)
    assert summary.end.reason == "fault"
    assert summary.rewards == len(pins.openings(run.truth)) > 0


@pytest.mark.skipif("os.name != 'posix'", reason="Windows does not let an open file go")
def test_session_whose_folder_is_moved_is_whole_and_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = Run(tmp_path / "out", settings={"stop.trials": "8"})
    with pytest.raises(RigError, match=r"moved or deleted.*rig tables"):
        run.at(10, lambda: run.folder.rename(tmp_path / "moved")).go()
    assert write_tables(tmp_path / "moved").trials == 8
