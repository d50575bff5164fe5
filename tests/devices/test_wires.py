"""Finding a device's port, and the link over it, on pseudo-terminals."""

import json
import os
import threading

import pytest

from rig.boards import discovery
from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.devices.wires import SerialWire, emulated_ports_file
from rig.errors import InputError
from tests.campaigns import wait_for

tty = pytest.importorskip("tty", reason="needs pseudo-terminals")


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    name = os.ttyname(theirs)
    os.close(theirs)
    with os.fdopen(ours, "r+b", buffering=0) as end:
        yield name, end


def test_long_write_to_a_device_that_is_not_reading_returns_and_arrives_whole(terminal):
    name, end = terminal
    link = SerialWire(None, name).link("speaker", lambda: "board")
    link.open()
    sound = os.urandom(500_000)
    link.write(sound)
    link.write(b"*")
    assert link.read() == b""
    heard = b""
    while len(heard) <= len(sound):
        heard += end.read(1 << 16)
    link.close()
    assert heard == sound + b"*"


def test_link_to_a_device_that_has_gone_fails_and_leaves_no_thread(terminal):
    name, end = terminal
    threads = set(threading.enumerate())
    link = SerialWire(None, name).link("speaker", lambda: "board")
    link.open()
    link.write(bytes(500_000))
    end.close()
    with pytest.raises(LinkError, match="lost"):
        wait_for(link.read, seconds=5)
    link.close()
    wait_for(lambda: set(threading.enumerate()) <= threads, seconds=5)


def test_real_module_is_never_taken_by_the_name_of_its_port(tmp_path):
    wire = SerialWire(None, str(tmp_path / "ttyACM1"), is_greeted=True)
    with pytest.raises(InputError, match="must give its serial_number"):
        wire.link("odours", lambda: str(tmp_path / "ttyACM0")).open()


def test_emulated_board_never_leads_to_a_real_device(terminal, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(discovery, "device_port", lambda _: pytest.fail("it looked on USB"))
    board, _ = terminal
    link = SerialWire("12345").link("odours", lambda: board)
    for listed in ({}, {"odours": str(tmp_path / "ttyACM1")}):
        emulated_ports_file(board).write_text(json.dumps(listed))
        with pytest.raises(PortUnavailable, match="has no such device"):
            link.open()
