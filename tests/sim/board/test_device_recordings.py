"""The simulated board against the recordings of the vendor's firmware."""

import pytest

from rig.sim import Device, Output, ToHost, ToModule
from tests.recordings import RECORDINGS
from tests.sim.board.device_bench import play


def test_every_recording_is_here():
    assert len({(each["name"], each["profile"]) for each in RECORDINGS}) == 503


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda r: f"{r['name']}@{r['profile']}")
def test_recording_is_reproduced(recording):
    items = play(Device(recording["profile"]), recording["stimuli"], recording["until"])

    def of(kind):
        return [item for item in items if type(item) is kind]

    assert [[c, data.hex()] for c, data in of(ToHost)] == recording["to_host"]
    assert [list(item) for item in of(Output)] == recording["outputs"]
    assert [[c, n, data.hex()] for c, n, data in of(ToModule)] == recording["to_modules"]
