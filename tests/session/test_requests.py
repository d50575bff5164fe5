import pytest

from rig.boards.profiles import BOARDS
from rig.session.commands import DropCommand, SetCommand
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, poke, vi_trial

NEVER_BAITED = {"pairs": "[[0, 0]]", "idle_limit": "10 s"}


def refusals(run, time_s, *commands):
    """Give commands at that time, and collect the messages of those refused."""
    messages = []

    def collect(answer):
        if refusal := answer.exception():
            messages.append(str(refusal))

    def attempt():
        for command in commands:
            run.simulation.inbox.post(command).add_done_callback(collect)

    run.at(time_s, attempt)
    return messages


@pytest.mark.parametrize("board", BOARDS)
def test_free_drop_comes_at_once_while_the_board_waits_for_the_mouse(board, tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(2)), board=board, settings=NEVER_BAITED)
    run.tell(1, "drop", port="right").go()
    assert [port for _, port, _ in pins.openings(run.truth)] == ["right"]
    assert run.water.time_s[0] == pytest.approx(1, abs=0.001)
    assert (run.info["free_drops"], run.info["water_ul"], run.info["rewards"]) == (1, 2, 0)
    assert list(run.trials.free_drops) == [1]


def test_free_drop_cuts_neither_a_hold_nor_a_reward(tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(1)), settings={"idle_limit": "5 s", **ALWAYS_BAITED})
    run.tell(1.1, "drop", port="left").tell(1.71, "drop", port="left").go()
    hold = run.visits("hold_still").iloc[0]
    assert hold.end_s - hold.start_s == pytest.approx(run.trials.hold_s[0])
    assert len({cycles for *_, cycles in pins.openings(run.truth)}) == 1
    assert list(run.water.free) == [0, 1, 1]


@pytest.mark.parametrize("offset", range(-3, 2))
def test_drop_that_races_with_a_poke_is_given_exactly_once(offset, tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(1)), settings=NEVER_BAITED)
    run.tell(1 + offset / 1e4, "drop", port=None).go()
    assert len(pins.openings(run.truth)) == run.info["free_drops"] == 1
    assert run.info["trials"] == 1


@pytest.mark.parametrize("board", ["r0.5-v23", "r2.0-v22"])
def test_every_drop_asked_for_is_given_once_on_a_slow_link(board, tmp_path):
    settings = {"pairs": "[[0, 0]]", "stop.duration": "100 s"}
    run = Run(tmp_path, animal="fast", board=board, faults=Faults(delay="30 ms"), settings=settings)
    for n in range(40):
        run.tell(1 + n * 2.13, "drop", port="left")
    assert len(pins.openings(run.go().truth)) == run.info["free_drops"] == 40


def test_drop_is_given_between_trials_when_no_state_is_interruptible(tmp_path):
    settings = {"max_trials": "3", "p_reward": "0"}
    run = Run(tmp_path, "pavlovian", None, settings=settings).tell(1, "drop", port=None).go()
    first = list(run.states[run.states.trial == 1].state)
    assert first[-3:] == ["handover", "drop/center", "handover"]
    assert (run.info["free_drops"], run.info["trials"]) == (1, 3)


def test_drops_that_cannot_be_given_are_refused(tmp_path):
    run = Run(tmp_path, animal=None, settings={"stop.water": "3 uL", **NEVER_BAITED})
    messages = refusals(run, 1, *(DropCommand(port) for port in ("lfet", None, None)))
    run.go()
    assert "did you mean 'left'" in messages[0]
    assert "water limit of 3 µL" in messages[1]
    assert run.info["water_ul"] == 2


def test_pause_while_waiting_takes_effect_at_once_and_stops_the_idle_clock(tmp_path):
    run = Run(tmp_path, animal=edges(*vi_trial(5), *vi_trial(103)), settings=NEVER_BAITED)
    run.tell(2, "pause").tell(50, "drop", port="left").tell(102, "continue").go()
    paused = run.visits("wait/paused")
    assert (paused.start_s.min(), paused.end_s.max()) == pytest.approx((2, 102), abs=0.001)
    assert list(run.events.time_s[:4]) == [5, 5.5, 5.7, 5.8]
    assert (run.info["trials"], run.info["free_drops"]) == (1, 1)
    assert run.info["duration_s"] == pytest.approx(113.7, abs=0.01)


def test_idle_time_before_a_pause_still_counts(tmp_path):
    run = Run(tmp_path, animal=None, settings=NEVER_BAITED)
    run.tell(4, "pause").tell(104, "continue").go()
    assert run.info["duration_s"] == pytest.approx(110, abs=0.01)
    assert run.summary.idle_left_s == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("board", ["r0.5-v22", "r2.5-v23"])
def test_pause_during_a_trial_takes_effect_after_it(board, tmp_path):
    animal = edges(*vi_trial(1), *poke(5, "right"), *vi_trial(31))
    run = Run(tmp_path, animal=animal, board=board, settings=NEVER_BAITED)
    run.tell(1.1, "pause").tell(30, "continue").go()
    assert run.trials.start_s[1] == pytest.approx(30, abs=0.001)
    assert 5 in list(run.events.time_s)
    assert run.info["quality"]["waits"] == 0


def test_edit_is_checked_and_journalled_with_the_first_trial_that_it_affects(tmp_path):
    animal = edges(*vi_trial(1), *vi_trial(3), *vi_trial(5))
    run = Run(tmp_path, animal=animal, settings={"stop.trials": "3", **ALWAYS_BAITED})
    bad = [{"reward": "50 uL"}, {"reward": "3"}, {"rewrad": "3 uL"}, {"hold_min": "1 s"}]
    messages = refusals(run, 0.5, *(SetCommand(each) for each in bad))
    run.tell(2.5, "set", changes={"reward": "5uL"}).tell(
        2.6, "note", text="door ajar", by="AB"
    ).go()
    causes = ["at most 10 µL", "needs a unit", "did you mean 'reward'", "above the upper limit"]
    assert [cause in message for cause, message in zip(causes, messages, strict=True)] == [True] * 4
    assert [(edit["trial"], edit["changes"]) for edit in run.records("edit")] == [
        (3, {"reward": "5uL"})
    ]
    assert list(run.trials.water_ul) == [2, 2, 5]
    assert run.info["parameters"]["reward"] == "5 µL"
    assert [(note["text"], note["by"]) for note in run.records("note")] == [("door ajar", "AB")]
