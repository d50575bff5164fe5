"""The table of phases, held against what sessions really do."""

from functools import partial

import pytest

from rig.session import core
from rig.session.commands import StopCommand
from rig.session.phases import TRANSITIONS, Cause, SessionPhase, phase_after
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, vi_trial

WITH_DEVICE = """
format: 1
ports: {left: 1, center: 2, right: 3}
devices: {odours: {valve_driver: {module: 1}}}
"""
# Each step is at a time, or as a phase is entered. The reward begins at 1.7 s, so a stop waits at
# 1.71 s, and switches off at once at 3 s.
STORIES = [
    [],
    [(2, "unplug")],
    [(2, "unplug for good")],
    [(2, "fail")],
    [(2, "unplug"), (2.5, "fail")],
    [(1.71, "stop"), (1.711, "unplug")],
    [(1.71, "stop"), (1.711, "fail")],
    [(3, "stop"), (3.005, "unplug")],
    [(3, "stop"), (3.005, "fail")],
    [(2, "lose device")],
    [(2, "lose device for good")],
    [(2, "lose device"), (SessionPhase.INTERRUPTING, "unplug")],
    [(2, "lose device"), (SessionPhase.INTERRUPTING, "fail")],
    [(3, "slow device"), (3, "stop"), (SessionPhase.CLOSING, "fail")],
]


def happen(run, what):
    if what == "fail":
        raise ZeroDivisionError
    if what == "stop":
        run.simulation.tell(0, StopCommand())
    elif what == "slow device":
        run.world.devices["odours"].slow(1)
    else:
        cable = run.world.devices["odours"] if "device" in what else run.link
        cable.unplug(100 if "for good" in what else 1)


def test_sessions_make_every_move_in_the_table_and_always_end_with_the_valves_shut(
    tmp_path, monkeypatch
):
    moves = set()

    def noting(phase, cause):
        moves.add((phase, cause))
        entered = phase_after(phase, cause)
        for when, what in story:
            if when is entered:
                run.link.at(run.link.now() + 0.002, partial(happen, run, what))
        return entered

    monkeypatch.setattr(core, "phase_after", noting)
    (tmp_path / "box.yaml").write_text(WITH_DEVICE)
    for number, story in enumerate(STORIES):
        settings = {"idle_limit": "8 s", **ALWAYS_BAITED} | ({} if story else {"stop.trials": "1"})
        box = str(tmp_path / "box.yaml") if any("device" in what for _, what in story) else None
        animal = edges(*vi_trial(1))
        run = Run(tmp_path / str(number), "vi", animal, box=box, faults=Faults(), settings=settings)
        for when, what in story:
            if not isinstance(when, SessionPhase):
                run.at(when, partial(happen, run, what))
        if any(what == "fail" for _, what in story):
            with pytest.raises(ZeroDivisionError):
                run.go()
        else:
            run.go()
        run.link.sleep(1)
        assert len(run.records("end")) == 1, story
        assert not any("Valve" in channel for channel in pins.left_on(run.truth)), story
    assert moves == {(phase, cause) for phase, causes in TRANSITIONS.items() for cause in causes}


def test_move_that_is_not_in_the_table_is_an_error_that_names_it():
    with pytest.raises(RuntimeError, match=r"BOARD_IS_OFF cannot happen .* RUNNING"):
        phase_after(SessionPhase.RUNNING, Cause.BOARD_IS_OFF)
