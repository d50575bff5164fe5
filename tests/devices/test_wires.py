"""Finding a device's port, and the link over it."""

import json
import os
import threading
from contextlib import ExitStack, closing

import pytest

from rig.boards import discovery
from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.devices.wires import SerialWire, emulated_ports_file
from rig.errors import InputError
from tests.campaigns import wait_for
from tests.system_calls import new_port


@pytest.fixture
def far_end():
    with ExitStack() as stack:
        yield stack.enter_context(closing(new_port())), stack.close


def heard_by(port, size):
    heard = bytearray()
    while len(heard) < size:
        heard += port.receive(0.1) or b""
    return heard


def test_long_write_to_a_device_that_is_not_reading_returns_and_arrives_whole(far_end):
    port, _ = far_end
    link = SerialWire(None, port.name).link("speaker", lambda: "board")
    link.open()
    sound = os.urandom(500_000)
    link.write(sound)
    link.write(b"*")
    assert link.read() == b""
    heard = heard_by(port, len(sound) + 1)
    link.close()
    assert heard == sound + b"*"


def test_link_to_a_device_that_has_gone_fails_and_leaves_no_thread(far_end):
    port, unplug = far_end
    threads = set(threading.enumerate())
    link = SerialWire(None, port.name).link("speaker", lambda: "board")
    link.open()
    link.write(bytes(500_000))
    unplug()
    with pytest.raises(LinkError, match="lost"):
        wait_for(link.read)
    link.close()
    wait_for(lambda: set(threading.enumerate()) <= threads)


def test_real_module_is_never_taken_by_the_name_of_its_port(tmp_path):
    wire = SerialWire(None, str(tmp_path / "ttyACM1"), is_greeted=True)
    with pytest.raises(InputError, match="must give its serial_number"):
        wire.link("odours", lambda: str(tmp_path / "ttyACM0")).open()


def test_emulated_board_never_leads_to_a_real_device(far_end, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(discovery, "device_port", lambda _: pytest.fail("it looked on USB"))
    board = far_end[0].name
    link = SerialWire("12345").link("odours", lambda: board)
    for listed in ({}, {"odours": str(tmp_path / "ttyACM1")}):
        emulated_ports_file(board).write_text(json.dumps(listed))
        with pytest.raises(PortUnavailable, match="has no such device"):
            link.open()
