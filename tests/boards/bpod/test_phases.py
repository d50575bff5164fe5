"""The driver's phases, as real sessions go through them."""

from itertools import groupby

import pytest

from rig.boards.bpod.driver import Driver
from rig.boards.bpod.phases import Phase
from tests.session.running import Run


@pytest.mark.parametrize("board", ["r0.5-v22", "r2.5-v23", "mega"])
def test_every_kind_of_board_goes_through_the_same_phases(board, tmp_path, monkeypatch):
    phases, move = [], Driver._move

    def noting(driver, cause):
        move(driver, cause)
        phases.append(driver.phase)

    monkeypatch.setattr(Driver, "_move", noting)
    Run(tmp_path, board=board, settings={"stop.trials": "2"}).go()
    assert [phase for phase, _ in groupby(phases)] == [
        *("connecting", "idle", "starting", "running", "queued", "starting", "running", "idle"),
        *("stopping", "settling", "confirming", "leaving", "closed"),
    ]


def test_a_move_that_is_not_in_the_table_is_refused_before_anything_is_sent():
    driver = Driver(listener=None)
    with pytest.raises(RuntimeError, match="cannot take 'stop' while it is down"):
        driver.stop({})
    assert (driver.phase, driver.writes) == (Phase.DOWN, [])
