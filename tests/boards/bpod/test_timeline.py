import pytest

from rig.boards.bpod.stream import LinkError
from rig.boards.bpod.timeline import Timeline


def after_one_trial():
    """A line whose first trial ran for a second, 2 ms after the clock was reset at 100 s."""
    faults = []
    line = Timeline(100, faults.append)
    line.clock_was_reset(100.0)
    assert line.trial_start(2_000, 100.003) == 0
    line.trial_end(10_000, 1_002_000, 101.003)
    return line, faults


@pytest.mark.parametrize("error_us", [2**32, -(2**32)])
def test_time_that_is_a_whole_wrap_out_is_mended_exactly(error_us):
    line, faults = after_one_trial()
    assert line.trial_start(1_007_000 + error_us, 101.008) == 10_050
    assert len(faults) == 1


def test_event_far_ahead_of_the_computers_clock_is_refused():
    line, _ = after_one_trial()
    with pytest.raises(LinkError, match="future"):
        line.event(10_000 + 65_536, 101.5)


@pytest.mark.parametrize(("rate", "faults_expected"), [(1.0002, 0), (0.9998, 0), (0.9, 1)])
def test_crystals_may_differ_but_a_slow_clock_is_reported_once(rate, faults_expected):
    line, faults = after_one_trial()
    for second in range(1, 30_000, 3):
        line.trial_start(2_100 + second * 10**6, 100.003 + second / rate)
        line.trial_end(
            (second + 3) * 10**4, 2_000 + (second + 3) * 10**6, 100.003 + (second + 3) / rate
        )
    assert len(faults) == faults_expected
