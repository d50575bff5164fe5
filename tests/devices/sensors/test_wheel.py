"""A wheel in whole sessions, against the twin of its module."""

import random
from functools import partial

import numpy as np
import pytest

import rig
from rig.errors import RigError
from rig.sim.faults import Faults
from rig.sim.modules.catalogue import twin_named
from rig.sim.world import World
from tests.devices.sensors.boxes import Turner, breaks, loaded, session_on, wheel_box

both_hardwares = pytest.mark.parametrize("hardware", [1, 2])
COUNT_DEG = {1: 360 / 1024, 2: 360 / 4096}

CHOICE = """
parameters: {margin: 300 deg}
trial:
  goal: uniform(10 deg, 60 deg)
states:
  choose:
    zero: wheel
    on: {wheel.past(goal): right, wheel.past(-goal): left, wheel.beyond(margin): left}
  right: {record: {side: right}, then: end}
  left: {record: {side: left}, then: end}
"""
IDLE = "states:\n  idle: {zero: wheel, after: {LENGTH: end}}\nstop: {duration: 3 h}\n"


def swings(count, seed=1):
    draw = random.Random(seed)
    return [(draw.choice([-200, 200]), 1.0, 0.01) for _ in range(count)]


def at(trace, times_s, column):
    return trace[column].to_numpy()[np.searchsorted(trace.time_s, times_s, "right") - 1]


@both_hardwares
@pytest.mark.parametrize("board", ["r2.5-v23", "r2.0-v22"])
def test_each_trial_ends_at_its_own_threshold(tmp_path, hardware, board):
    run = Turner(swings(30)).on(tmp_path, wheel_box(hardware), CHOICE, board=board)
    session = loaded(run.tell(8, "set", changes={"margin": "250 deg"}).tell(20, "stop"))
    trials = session.trials
    chosen = session.states[session.states.state.isin(["left", "right"])]
    reached_deg = at(session.streams["wheel"], chosen.start_s[: len(trials)], "from_zero_deg")
    wanted_deg = trials.goal_deg * np.where(trials.side == "right", 1, -1)
    assert len(trials) > 50 and set(trials.side) == {"left", "right"}
    assert np.abs(reached_deg - wanted_deg).max() <= COUNT_DEG[hardware] / 2 + COUNT_DEG[2]
    assert (breaks(run), dict(run.world.hazards)) == ([], {})


def test_the_trace_is_the_pins_through_zeroing_long_rests_and_both_wraps(tmp_path):
    """The position wraps after 8 turns, and the module's clock after 72 minutes."""
    turns = [(4000, 5, 1), (-90, 0.3, 2300), (33, 0.1, 2400), (-7000, 9, 400), (10, 1, 1)]
    turner = Turner(turns)
    run = turner.on(tmp_path, wheel_box(), IDLE.replace("LENGTH", "2500 s"))
    trace = loaded(run.tell(5200, "stop")).streams["wheel"]
    moved = trace[trace.position_deg.diff().fillna(0) != 0]
    times_s, counts = turner.edges()
    assert run.world.devices["wheel"].twin.ppm == 100
    assert np.array_equal((moved.position_deg / COUNT_DEG[2]).round(), counts)
    assert np.abs(moved.time_s - times_s).max() < 0.0002
    assert at(trace, [2499.9, 2500.1], "from_zero_deg")[1] == 0


@both_hardwares
def test_zeroing_a_turning_wheel_is_not_taken_for_movement(tmp_path, hardware):
    quiet = "states:\n  quiet: {zero: wheel, on: {wheel.beyond(2 deg): quiet}, after: {1 s: end}}"
    run = Turner([(720, 3.7, 2)]).on(tmp_path, wheel_box(hardware), quiet)
    session = loaded(run.tell(6, "stop"))
    zeroings = len(run.visits("quiet"))
    lost = round((720 - session.streams["wheel"].position_deg.iloc[-1]) / COUNT_DEG[hardware])
    assert zeroings > 300 and session.trials.end_s[0] == pytest.approx(4.71, abs=0.02)
    # Hardware 2 itself forgets what it counted since its last tick.
    assert lost == 0 if hardware == 1 else 0 <= lost < zeroings / 3


@both_hardwares
def test_stillness_is_counted_from_the_last_real_move(tmp_path, hardware):
    protocol = 'states:\n  quiet: {on: {"wheel.still(3 deg, 0.5 s)": done}}\n'
    protocol += "  done: {after: {9 s: end}}"
    turns = [(30, 0.01, 0.39), (-30.5, 0.01, 0.19), (1, 0.01, 5)]
    run = Turner(turns).on(tmp_path, wheel_box(hardware), protocol).tell(3, "stop").go()
    assert run.visits("done").start_s.iloc[0] == pytest.approx(0.92, abs=0.01)


@both_hardwares
def test_speed_raises_an_event_as_it_crosses_a_limit(tmp_path, hardware):
    protocol = """
states:
  resting: {on: {wheel.faster(100 deg/s): running}}
  running: {on: {wheel.slower(20 deg/s): done}}
  done: {after: {9 s: end}}
"""
    turns = [(80, 1, 0), (180, 1, 0), (30, 1, 5)]  # from 80 to 180 deg/s passes 100 after 20 ms
    run = Turner(turns).on(tmp_path, wheel_box(hardware), protocol).tell(5, "stop").go()
    assert run.visits("running").start_s.iloc[0] == pytest.approx(1.034, abs=0.008)
    assert run.visits("done").start_s.iloc[0] == pytest.approx(3.047, abs=0.015)


def test_a_reversed_wheel_of_another_size_reads_in_its_own_degrees(tmp_path):
    box = wheel_box(more=", reversed: true, lines: 500")
    run = Turner([(90, 1, 5)]).on(tmp_path, box, CHOICE).tell(2, "stop")
    session = loaded(run)
    assert run.world.devices["wheel"].twin.edges == -500
    assert set(session.trials.side) == {"right"}
    assert session.streams["wheel"].position_deg.iloc[-1] == pytest.approx(90, abs=0.5)


@both_hardwares
@pytest.mark.parametrize("fault", ["unplug", "reset", "cut", "board"])
def test_a_fault_is_a_break_after_which_trace_and_thresholds_are_right(tmp_path, hardware, fault):
    turner = Turner([(200, 1, 0.01)] * 20)
    run = turner.on(tmp_path, wheel_box(hardware), CHOICE, faults=Faults())
    bay = run.world.devices["wheel"]
    strikes = {"unplug": lambda: bay.unplug(1), "board": lambda: run.link.unplug(1)}
    session = loaded(run.at(5, strikes.get(fault) or getattr(bay, fault)).tell(14, "stop"))
    trace, trials = session.streams["wheel"], session.trials
    assert len(breaks(run)) == 1 and trials.start_s.max() > 13
    assert trace.time_s.is_monotonic_increasing and trace.position_deg.is_monotonic_increasing
    later = trials[trials.start_s > session.clock_breaks_s[0]]
    turned_deg = at(trace, later.end_s, "position_deg") - at(trace, later.start_s, "position_deg")
    assert np.abs(turned_deg - later.goal_deg).max() < 2 * COUNT_DEG[1]


def test_a_module_that_forgets_its_settings_unseen_is_noticed(tmp_path):
    run = Turner(swings(20)).on(tmp_path, wheel_box(), IDLE.replace("LENGTH", "1 s"))
    run.at(3.5, run.world.devices["wheel"].twin.power_cycle).tell(12, "stop").go()
    assert len(breaks(run)) == 1 and "wheel" in breaks(run)[0]
    assert rig.load(run.folder).streams["wheel"].time_s.iloc[-1] > 11.9


def test_the_wrong_hardware_is_refused_with_the_setting_to_give(tmp_path, monkeypatch):
    old = {"wheel": twin_named("encoder1-v5")}
    monkeypatch.setattr("rig.sim.simulate.World", partial(World, twins=old))
    with pytest.raises(RigError, match="hardware: 1"):
        session_on(tmp_path, wheel_box(2), CHOICE).go()


@pytest.mark.parametrize(
    ("hardware", "events", "complaint"),
    [
        (2, ["past(4000 deg)"], "from 0.0879 to 2880 deg"),
        (1, ["past(0.1 deg)"], "from 0.352 to"),
        (2, [f"beyond({n} deg)" for n in range(1, 6)], "needs 10 thresholds"),
        (1, ["beyond(goal)", "beyond(2 * goal)", "past(5 deg)"], "twice as many"),
    ],
)
def test_what_the_module_cannot_do_is_refused_by_the_check(tmp_path, hardware, events, complaint):
    ways = ", ".join(f"wheel.{event}: end" for event in events)
    protocol = "trial:\n  goal: uniform(9 deg, 10 deg)\n" if "goal" in ways else ""
    with pytest.raises(RigError, match=complaint):
        session_on(
            tmp_path,
            wheel_box(hardware),
            f"{protocol}states:\n  a: {{zero: wheel, on: {{{ways}}}}}",
        ).go()


@pytest.mark.parametrize("board", ["r2.5-v23", "r2.0-v22"])
def test_one_state_can_listen_for_all_eight_thresholds(tmp_path, board):
    ways = ", ".join(f"wheel.beyond({degrees} deg): end" for degrees in (40, 30, 20, 10))
    protocol = f"states:\n  a: {{zero: wheel, on: {{{ways}}}}}"
    run = Turner([(-35, 1, 9)]).on(tmp_path, wheel_box(), protocol, board=board).tell(2, "stop")
    assert list(loaded(run).events.event) == ["wheel.beyond(10 deg)"] * 3
    assert (breaks(run), dict(run.world.hazards)) == ([], {})


def test_an_angle_that_is_never_zeroed_is_refused(tmp_path):
    with pytest.raises(RigError, match="no state zeroes 'wheel'"):
        session_on(tmp_path, wheel_box(), CHOICE.replace("zero: wheel", ""))
