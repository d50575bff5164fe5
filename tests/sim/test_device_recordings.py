"""The simulated board against the recordings of the vendor's firmware."""

import pytest

from rig.sim import Device, Output, ToHost, ToModule
from tests.recordings import RECORDINGS


def apply(device, kind, *arguments):
    if kind == "host":
        device.receive(bytes.fromhex(arguments[0]))
    elif kind == "module":
        device.receive_module(arguments[0], bytes.fromhex(arguments[1]))
    else:
        {"input": device.set_input, "skip_us": device.skip_us}[kind](*arguments)


def test_every_recording_is_here():
    assert len({(each["name"], each["profile"]) for each in RECORDINGS}) == 503


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda r: f"{r['name']}@{r['profile']}")
def test_recording_is_reproduced(recording):
    device, items = Device(recording["profile"]), []
    for cycle, *stimulus in recording["stimuli"]:
        items += device.run_until(cycle - 1)
        apply(device, *stimulus)
    items += device.run_until(recording["until"])

    def of(kind):
        return [item for item in items if type(item) is kind]

    assert [[c, data.hex()] for c, data in of(ToHost)] == recording["to_host"]
    assert [list(item) for item in of(Output)] == recording["outputs"]
    assert [[c, n, data.hex()] for c, n, data in of(ToModule)] == recording["to_modules"]
