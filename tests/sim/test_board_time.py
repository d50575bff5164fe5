"""Sessions on boards that take time: what is usual is not reported, and what is not usual is."""

import json

import pytest
from typer.testing import CliRunner

from rig.cli import app
from rig.errors import InputError
from rig.journal.summary import Gaps
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, poke, vi_trial

TRIALS = {"stop.trials": "25"}
TIMINGS = [("0.2 ms", "1 ms"), ("6 ms", "16 ms")]


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v22", "r2.0-v23", "r2plus-v23", "mega"])
@pytest.mark.parametrize(("load", "usb_delay"), TIMINGS)
def test_an_ordinary_session_reports_nothing(board, load, usb_delay, tmp_path):
    timing = Timing(load=load, usb_delay=usb_delay, drift="-0.01 %")
    summary = Run(tmp_path, board=board, timing=timing, settings=TRIALS).simulation.run(tmp_path)
    assert (summary.trials, summary.quality.findings()) == (25, [])
    assert summary.quality.longest_gap_ms > timing.load * 1000


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v22", "r2.5-v23"])
@pytest.mark.parametrize(("load", "usb_delay"), TIMINGS)
def test_one_gap_of_50_ms_is_reported(board, load, usb_delay, tmp_path):
    usual = Timing(load=load, usb_delay=usb_delay)
    run = Run(tmp_path, board=board, timing=usual, settings=TRIALS)
    device = run.world.device

    def hold_up_one_load(cycle, channel, value):
        if device.timing is not usual and channel == "PWM2" and value:
            device.timing = usual

    run.world.on_change = hold_up_one_load
    run.at(20, lambda: setattr(device, "timing", Timing(load="49.9 ms"))).go()
    assert run.summary.quality.gaps == 1
    assert run.summary.quality.findings()[0].startswith("gaps in listening")


@pytest.mark.parametrize(
    ("gaps_ms", "too_long"),
    [
        ([0, 0.2, 6.1, 0.3, 10], 0),
        ([0, 0.2, 12, 0.2], 1),
        ([0, 12, 0.2], 1),
        ([0, 12, 14, 19, 12], 0),  # a board that is slower than any that is known
        ([0, 12, 50, 12], 1),
        ([0, 50, 50, 50], 3),
    ],
)
def test_a_gap_is_held_against_what_the_board_has_shown_that_it_needs(gaps_ms, too_long):
    gaps = Gaps()
    assert [gaps.add(gap_ms) for gap_ms in gaps_ms][-1] == too_long


def test_a_round_trip_after_a_trial_that_is_decided_as_it_ends_is_no_wait(tmp_path):
    timing = Timing(usb_delay="16 ms")
    run = Run(tmp_path, "go_no_go", timing=timing, settings=TRIALS).go()
    assert run.summary.quality.waits == 0
    assert 30 < run.trials.waited_ms.max() == run.summary.quality.longest_wait_ms


def test_a_slow_clock_shortens_the_times_on_record(tmp_path):
    animal, timing = edges(*vi_trial(1), *vi_trial(101)), Timing(drift="-0.05 %")
    run = Run(tmp_path, animal=animal, timing=timing, settings={"stop.trials": "2"}).go()
    first, second = run.events[run.events.event == "center.in"].time_s
    assert second - first == pytest.approx(99.95, abs=0.001)


def test_a_due_whose_computer_sleeps_can_leave_a_valve_open_and_the_session_says_so(tmp_path):
    animal = edges(*poke(1, "center", 0.5), *poke(1.7, "left", 0.2), *vi_trial(12))
    settings = {"stop.trials": "2", **ALWAYS_BAITED}
    more = {"board": "r1.0-v22", "timing": Timing(), "faults": Faults(), "settings": settings}
    run = Run(tmp_path, animal=animal, **more)
    run.at(1.45, lambda: run.link.fall_asleep(8)).go()
    assert pins.openings(run.truth)[0][2] > 70_000
    assert run.summary.quality.clock_faults == 1


def test_a_teensy_whose_computer_sleeps_drops_bytes_and_the_session_carries_on(tmp_path):
    run = Run(tmp_path, timing=Timing(), faults=Faults(), settings=TRIALS)
    run.at(10, lambda: run.link.fall_asleep(20)).go()
    assert run.world.device.dropped_bytes > 0
    assert run.info["end_reason"] == "trials" and run.summary.quality.findings()
    assert max(cycles for *_, cycles in pins.openings(run.truth)) < 2000


def simulate(*words):
    return CliRunner().invoke(app, ["simulate", "vi", "--seed", "1", *map(str, words)])


def test_timing_and_faults_are_chosen_on_the_command_line(tmp_path):
    timing = ["--timing", "load=2ms", "--timing", "USB_delay = 4 ms", "--timing", "drift=-0.01%"]
    fault = ["--board", "mega", "--fault", "corrupt=1%"]
    assert simulate("--trials", 20, *timing, *fault, "--out", tmp_path / "out").exit_code == 0
    quality = json.loads((tmp_path / "out" / "session.json").read_bytes())["quality"]
    assert (quality["longest_gap_ms"], list(quality["board"])) == (2.1, ["damaged_reports"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [("lod=2ms", "did you mean 'load'"), ("load=2", "needs a unit"), ("load", "KEY=VALUE")],
)
def test_a_mistake_in_the_timing_is_named(given, cause):
    error = simulate("--timing", given).exception
    assert isinstance(error, InputError) and cause in str(error)
