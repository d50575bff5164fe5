import pytest

from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, chatter, edges, poke, vi_trial

FIRST = vi_trial(1)
DECIDED_S = 1.7


@pytest.mark.parametrize(
    ("animal", "last_trial_s"),
    [
        pytest.param(None, 0, id="never came"),
        pytest.param(edges(*FIRST), DECIDED_S, id="left while waiting"),
        pytest.param(edges(*FIRST, *poke(3, "center", 0.5)), DECIDED_S, id="left while choosing"),
        pytest.param(edges(*FIRST, (3, "center", 1)), DECIDED_S, id="centre stuck"),
        pytest.param(edges(*FIRST[:-1]), DECIDED_S, id="side stuck"),
        pytest.param(chatter("left", 0.6, FIRST), DECIDED_S, id="left flaps"),
        pytest.param(chatter("right", 0.6, FIRST), DECIDED_S, id="right flaps"),
    ],
)
def test_session_ends_ten_minutes_after_the_last_trial(animal, last_trial_s, tmp_path):
    run = Run(tmp_path, animal=animal).go()
    assert run.info["end_reason"] == "idle"
    assert run.info["duration_s"] == pytest.approx(last_trial_s + 600, abs=0.01)
    assert pins.left_on(run.truth) == []


def test_stuck_centre_with_a_chattering_side_cannot_pay_for_ever(tmp_path):
    animal = chatter("left", 0.2, [(1, "center", 1)])
    run = Run(tmp_path, animal=animal, settings=ALWAYS_BAITED).go()
    assert run.info["end_reason"] == "fault"
    assert "the left beam keeps chattering" in run.info["end_message"]
    assert run.info["water_ul"] == 2 * len(pins.openings(run.truth)) < 2000
    assert run.info["quality"]["stuck"] == ["center"]


def test_protocol_that_names_no_limit_ends_after_two_hours(tmp_path):
    protocol = tmp_path / "p.yaml"
    protocol.write_text("format: 1\nstates: {wait: {on: {left.in: end}}}")
    run = Run(tmp_path / "out", protocol, None).go()
    assert run.info["end_reason"] == "duration"
    assert run.info["duration_s"] == pytest.approx(7200, abs=0.01)


@pytest.mark.parametrize(("cap", "given"), [("1 uL", 0), ("9 uL", 8), ("10 uL", 10)])
def test_water_never_passes_the_cap(cap, given, tmp_path):
    run = Run(tmp_path, settings={"stop.water": cap, **ALWAYS_BAITED}).go()
    assert (run.info["end_reason"], run.info["water_ul"]) == ("water", given)
    assert len(pins.openings(run.truth)) == given / 2


def test_water_still_to_come_in_the_running_trial_counts_against_the_cap(tmp_path):
    run = Run(tmp_path, "pole_localization", "rat", settings={"stop.water": "89 uL"}).go()
    assert (run.info["trials"], run.info["water_ul"]) == (1, 45)


def test_cap_goes_by_valve_time_when_volumes_are_unknown(tmp_path):
    from dataclasses import replace

    from rig.task.valves import Valves

    run = Run(tmp_path, settings=ALWAYS_BAITED)
    setup = replace(run.simulation.setup, valves=Valves(fixed_time_s=0.5))
    run.simulation = replace(run.simulation, setup=setup)
    run.go()
    assert (run.info["end_reason"], run.info["valve_time_s"]) == ("water", 20)
    assert run.info["water_ul"] is None
    assert run.trials.water_ul.isna().all()


def test_last_trial_gets_its_whole_reward(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "3", **ALWAYS_BAITED}).go()
    lengths = [cycles for *_, cycles in pins.openings(run.truth)]
    assert lengths == [round(run.water.open_time_s[0] * 1e4)] * 3
    assert run.states.state.iloc[-1] == "handover"


def test_trials_faster_than_an_animal_are_a_fault(tmp_path):
    settings = {"drink_time": "0 s", "max_trials": "500"}
    run = Run(tmp_path, "free_water", chatter("left", 0.004), settings=settings).go()
    assert (run.info["end_reason"], run.info["trials"]) == ("fault", 25)
    assert "chattering" in run.info["end_message"]
    assert run.info["quality"]["chattering"] == ["left"]


def test_trials_that_run_by_the_clock_do_not_keep_a_session_alive(tmp_path):
    run = Run(tmp_path, "go_no_go", None, settings={"idle_limit": "1 min"}).go()
    assert run.info["end_reason"] == "idle"
    assert run.info["trials"] > 5
    assert run.info["duration_s"] == pytest.approx(60, abs=0.01)


def test_stop_waits_for_an_open_valve_and_keeps_the_unfinished_trial(tmp_path):
    run = Run(tmp_path, animal=edges(*FIRST), settings=ALWAYS_BAITED).tell(1.71, "stop").go()
    assert (run.info["end_reason"], run.info["water_ul"]) == ("stopped", 2)
    assert pins.openings(run.truth)[0][2] == round(run.water.open_time_s[0] * 1e4)
    assert list(run.trials.choice) == ["left"]
    assert run.states.state.iloc[-1] == "leave_left"


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v22", "r2.5-v23"])
def test_stop_at_any_moment_leaves_outputs_off_and_the_water_right(board, tmp_path):
    from rig.sim.faults import Faults

    cut = 0
    moments = [1.7 + n * 0.0004 for n in range(-10, 3)] + [
        1.8 + n * 0.0001 for n in range(-20, 20, 2)
    ]
    for n, moment_s in enumerate(moments):
        run = Run(
            tmp_path / str(n), animal=edges(*FIRST), board=board, settings=ALWAYS_BAITED,
            faults=Faults(delay="2 ms"), seed=n,
        ).tell(moment_s, "stop").go()  # fmt: skip
        open_cycles = sum(cycles for *_, cycles in pins.openings(run.truth))
        assert run.info["valve_time_s"] == pytest.approx(open_cycles / 1e4, abs=1e-6)
        assert (run.info["end_reason"], run.info["quality"]["reconnects"]) == ("stopped", 0)
        assert pins.left_on(run.truth) == []
        assert not run.world.device.running
        assert not run.world.device.greeted
        cut += 0 < run.info["water_ul"] < 2
    assert cut, "no stop raced with the poke, so the test shows nothing about cut rewards"
