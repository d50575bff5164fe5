"""The twins against the recordings of the vendor's firmware."""

import numpy as np
import pytest

from tests.module_replay import replay
from tests.sim.modules.module_recordings import RECORDINGS, name_of

GIVEN = ("profile", "stimuli", "until", "card_us")
NOT_RESULTS = (*GIVEN, "name", "about", "exact")


def expanded(runs):
    """Every frame up to the last that is not silent."""
    frames = np.zeros((max((run[0] + run[1] for run in runs), default=0), 2), np.int16)
    for first, count, left, right, left_step, right_step in runs:
        steps = np.arange(count)[:, None] * [left_step, right_step]
        frames[first : first + count] = (steps + np.array([left, right])).astype(np.int16)
    return frames[: np.flatnonzero(frames.any(axis=1)).max(initial=-1) + 1]


def test_every_recording_is_here():
    assert len(set(map(name_of, RECORDINGS))) == 446


@pytest.mark.parametrize("recording", [each for each in RECORDINGS if each["exact"]], ids=name_of)
def test_recording_is_reproduced(recording):
    result = replay({key: recording[key] for key in GIVEN if key in recording})
    expected = {key: value for key, value in recording.items() if key not in NOT_RESULTS}
    np.testing.assert_array_equal(
        expanded(result.pop("audio", [])), expanded(expected.pop("audio", []))
    )
    assert result == expected
