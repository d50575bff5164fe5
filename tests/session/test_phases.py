"""The table of phases, held against what sessions really do."""

import pytest

from rig.session import core
from rig.session.phases import TRANSITIONS, Cause, SessionPhase, phase_after
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run, edges, vi_trial


def fail():
    raise ZeroDivisionError


def test_sessions_make_every_move_in_the_table_and_always_end_with_the_valves_shut(
    tmp_path, monkeypatch
):
    moves = set()

    def noting(phase, cause):
        moves.add((phase, cause))
        return phase_after(phase, cause)

    monkeypatch.setattr(core, "phase_after", noting)
    # The reward begins at 1.7 s, so a stop waits at 1.71 s, and switches off at once at 3 s.
    stories = [
        [],
        [(2, "unplug")],
        [(2, "unplug for good")],
        [(2, "fail")],
        [(2, "unplug"), (2.5, "fail")],
        [(1.71, "stop"), (1.711, "unplug")],
        [(1.71, "stop"), (1.711, "fail")],
        [(3, "stop"), (3.005, "unplug")],
        [(3, "stop"), (3.005, "fail")],
    ]
    settings = {"idle_limit": "8 s", **ALWAYS_BAITED}
    for number, story in enumerate(stories):
        limit = {} if story else {"stop.trials": "1"}
        animal = edges(*vi_trial(1))
        run = Run(tmp_path / str(number), "vi", animal, faults=Faults(), settings=settings | limit)
        for time_s, what in story:
            if what == "stop":
                run.tell(time_s, "stop")
            elif what == "fail":
                run.at(time_s, fail)
            else:
                away_s = 1 if what == "unplug" else 100
                run.at(time_s, lambda link=run.link, away_s=away_s: link.unplug(away_s))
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
