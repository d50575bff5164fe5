import json

import pandas as pd
import pytest

from rig import shipped
from rig.boards.profiles import BOARDS
from rig.named_files import yaml_files
from rig.sim.faults import Faults
from rig.task.reading.protocol import load_protocol
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, poke, vi_trial

QUEUEING = [name for name, board in BOARDS.items() if board.capabilities.queues_trials]


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("protocol", yaml_files([shipped.PROTOCOLS]))
def test_every_shipped_protocol_runs_on_every_board(protocol, board, tmp_path):
    animal = load_protocol(protocol).default("mouse", "dt")
    run = Run(tmp_path, protocol, animal, board=board, settings={"stop.trials": "12"}).go()
    assert list(run.trials.trial) == list(range(1, 13))
    assert run.info["end_reason"] == "trials"
    assert run.info["water_ul"] == pytest.approx(sum(run.world.delivered_ul.values()), rel=0.01)
    assert run.info["quality"]["reconnects"] == 0
    assert pins.left_on(run.truth) == []


@pytest.mark.parametrize("board", QUEUEING)
def test_no_edge_is_lost_and_trials_are_one_cycle_apart(board, tmp_path):
    run = Run(tmp_path, animal="fast", board=board, settings={"stop.trials": "30"}).go()
    assert pins.journalled_edges(tmp_path, run.truth) == pins.true_edges(run.truth)
    assert set(run.trials.gap_ms[1:]) == {0.1}
    assert set(run.trials.waited_ms) == {0}


def test_board_that_cannot_queue_records_its_gaps(tmp_path):
    faults, settings = Faults(delay="4 ms"), {"stop.trials": "20"}
    run = Run(tmp_path, board="r0.5-v22", faults=faults, settings=settings).go()
    lit = [cycle for cycle, channel, value in run.truth if channel == "PWM2" and value]
    assert [round(start * 1e4) + lit[0] for start in run.trials.start_s] == lit
    assert run.trials.gap_ms[1:].min() > 0.2
    assert run.info["quality"]["gaps"] == 0  # they are what it needs
    assert run.info["quality"]["longest_gap_ms"] == run.trials.gap_ms.max()


def test_state_visits_are_those_of_the_lights(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "60"}).go()
    zero = next(cycle for cycle, channel, _ in run.truth if channel == "PWM2")
    left_light = [cycle - zero for cycle, channel, _ in run.truth if channel == "PWM1"]
    choosing = run.visits("choose")[["start_s", "end_s"]].to_numpy().ravel()
    assert [round(time_s * 1e4) for time_s in choosing] == left_light
    completed = run.visits("hold_still").groupby("trial").last()
    assert list((completed.end_s - completed.start_s).round(4)) == list(run.trials.hold_s)


def test_early_exit_starts_the_wait_again(tmp_path):
    animal = edges(*poke(1, "center", 0.1), *poke(1.5, "left"), *vi_trial(2, "right"))
    run = Run(tmp_path, animal=animal, settings={"stop.trials": "1"}).go()
    assert list(run.states.state[:5]) == ["wait", "hold_still", "wait", "hold_still", "choose"]
    assert (run.trials.choice[0], run.trials.reaction_s[0]) == ("right", 0.2)


def test_nose_already_in_the_port_starts_the_hold(tmp_path):
    first = [*poke(1, "center", 0.5), *poke(1.7, "left", 3), (2, "center", 1)]
    run = Run(tmp_path, animal=edges(*first), settings={"idle_limit": "10 s"}).go()
    assert list(run.states[run.states.trial == 2].state) == ["wait", "hold_still", "choose"]


def test_poke_while_the_board_waits_for_the_host_is_recorded_and_flagged(tmp_path):
    animal = edges(*vi_trial(1), *poke(2, "right"), *vi_trial(4))
    run = Run(tmp_path, animal=animal, faults=Faults(), settings={"stop.trials": "2"})
    run.at(1.6, lambda: run.link.stall(1)).go()
    assert run.trials.waited_ms[0] == pytest.approx(800, abs=1)
    assert list(run.trials.ignored_pokes) == [0, 1]
    assert list(run.events[run.events.event == "right.in"].time_s) == [2]
    assert run.summary.quality.findings()[1].endswith("not acted on during waits: 1")


def test_same_seed_gives_the_same_tables(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        Run(tmp_path / name, seed=seed, settings={"stop.trials": "80"}).go()
    for table in ("trials.csv", "events.csv", "states.csv"):
        a, b, c = ((tmp_path / name / table).read_bytes() for name in "abc")
        assert a == b != c


def test_schedule_does_not_depend_on_the_mouse(tmp_path):
    slow, fast = (
        Run(tmp_path / mouse, animal=mouse, settings={"stop.trials": "300"}).go().trials
        for mouse in ("tireless", "fast")
    )
    always_left = edges(*(edge for n in range(300) for edge in vi_trial(1 + n)))
    stubborn = (
        Run(tmp_path / "left", animal=always_left, settings={"stop.trials": "300"}).go().trials
    )
    drawn = ["block", "p_left", "p_right", "hold_s"]
    assert slow[drawn].equals(fast[drawn])
    assert slow[drawn].equals(stubborn[drawn])
    # The mouse that always empties the left side shows each of that side's own draws.
    emptied = (slow.choice == "left").shift(fill_value=True)
    assert slow.baited_left[emptied].equals(stubborn.baited_left[emptied])


def test_bait_waits_until_collected_across_blocks(tmp_path):
    trials = Run(tmp_path, settings={"stop.trials": "600", "block_length": "[3, 6]"}).go().trials
    for side in ("left", "right"):
        baited, chosen = trials[f"baited_{side}"], trials.choice == side
        assert trials.rewarded[chosen].equals(baited[chosen])
        left_waiting = ((baited == 1) & ~chosen).shift(fill_value=False)
        assert (left_waiting & (trials.block.diff() == 1)).any()
        assert baited[left_waiting].all()
    assert (trials.water_ul == 2 * trials.rewarded).all()


def test_files_hold_what_load_gives(tmp_path):
    run = Run(
        tmp_path,
        settings={"idle_limit": "5 s", **ALWAYS_BAITED},
        animal=edges(*vi_trial(1), *poke(3, "right")),
    ).go()
    for name in ("trials", "events", "states"):
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv"), getattr(run, name))
    assert json.loads((tmp_path / "session.json").read_text(encoding="utf-8")) == run.info
    assert list(run.trials.trial) == [1]
    assert list(run.events.trial) == [1, 1, 1, 1, 2, 2]
    assert run.info["water_ul"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "events.csv", "journal.jsonl", "session.json", "states.csv", "trials.csv",
    ]  # fmt: skip


def test_recorded_text_cannot_become_a_formula(tmp_path):
    protocol = tmp_path / "p.yaml"
    protocol.write_text(
        "format: 1\nstates: {a: {record: {word: \"'=1+1'\"}, after: {1 s: end}}}\nstop: {trials: 1}"
    )
    run = Run(tmp_path / "out", protocol, None).go()
    assert run.trials.word[0] == "=1+1"
    assert pd.read_csv(tmp_path / "out" / "trials.csv").word[0] == "'=1+1"


def test_state_line_toggles_at_each_change_of_state(tmp_path):
    box = tmp_path / "box.yaml"
    box.write_text("format: 1\nports: {left: 1, center: 2, right: 3}\nstate_line: BNC2\n")
    run = Run(tmp_path / "out", box=box, settings={"stop.trials": "1"}).go()
    toggles = [cycle for cycle, channel, _ in run.truth if channel == "BNC2"]
    entries = [toggles[0] + round(time_s * 1e4) for time_s in run.states.start_s]
    assert toggles[: len(entries)] == entries
