"""Discovery and the serial link, on pseudo-terminals that are listed as USB devices."""

import os
import select
import subprocess
import sys
import threading
import time

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rig.boards import discovery, link
from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortBusy, PortUnavailable, SerialLink, open_port
from rig.errors import InputError
from rig.session.address import Address, address_of
from rig.task.box import parse_box

tty = pytest.importorskip("tty", reason="needs pseudo-terminals")
R2_V23, R1 = (0x16C0, 0x048B), (0x2341, 0x003E)


class Usb:
    def __init__(self):
        self.ports, self.ends, self.announcing = [], {}, set()
        self.says = {}  # by end, in place of a board's byte

    def plug(self, ids, serial_number, location, announces=False):
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        port = ListPortInfo(os.ttyname(theirs))
        (port.vid, port.pid), port.serial_number, port.location = ids, serial_number, location
        self.ports.append(port)
        self.ends[port.device] = (ours, theirs)
        if announces:
            self.announcing.add(ours)
        return port.device

    def written_to(self):
        return select.select([ours for ours, _ in self.ends.values()], [], [], 0)[0]


@pytest.fixture
def usb(monkeypatch):
    bus, done = Usb(), threading.Event()
    monkeypatch.setattr(list_ports, "comports", lambda: list(bus.ports))

    def announce():
        while not done.wait(0.01):
            for end in list(bus.announcing):
                os.write(end, bus.says.get(end, b"\xde"))

    thread = threading.Thread(target=announce)
    thread.start()
    yield bus
    done.set()
    thread.join()
    for ends in bus.ends.values():
        for end in ends:
            os.close(end)


def test_boards_are_listed_by_their_command_port_and_nothing_is_written(usb):
    usb.plug(R2_V23, "111", "1-2:1.0")
    command = usb.plug(R2_V23, "111", "1-2:1.2", announces=True)
    usb.plug(R2_V23, "222", "1-3:1.2")
    crashed = usb.plug(R2_V23, "222", "1-3:1.0")
    due = usb.plug(R1, None, "1-4:1.0", announces=True)
    usb.plug((0x0403, 0x6001), "scale", "1-5:1.0", announces=True)
    found = {each.serial_number: (each.port, each.status[:6]) for each in discovery.find_boards()}
    assert found == {
        "111": (command, "ready"),
        "222": (crashed, "silent"),
        "usb-1-4": (due, "ready"),
    }
    assert not usb.written_to()


def test_module_is_never_taken_for_a_board_even_if_it_streams_the_boards_byte(usb):
    shared_ids = (0x16C0, 0x0483)
    board = usb.plug(shared_ids, "111", "1-1:1.0", announces=True)
    valves = usb.plug(shared_ids, "222", "1-2:1.0")
    old_valves = usb.plug((0x1B4F, 0x8D21), "333", "1-3:1.0")
    wheel = usb.plug(shared_ids, "444", "1-4:1.0", announces=True)
    usb.says[usb.ends[wheel][0]] = b"P\xde\xde\x10\x27\0\0"
    assert discovery.only_board().port == board
    discovery.require_state_machine(board)
    for port in (valves, wheel):
        with pytest.raises(PortUnavailable, match="may be a module"):
            discovery.require_state_machine(port)
    with pytest.raises(PortUnavailable, match="is a valve driver"):
        discovery.require_state_machine(old_valves)
    assert not usb.written_to()


def test_port_in_use_is_reported_and_keeps_its_bytes(usb):
    port = usb.plug(R1, "333", "1-1:1.0")
    with open_port(port) as owner:
        os.write(usb.ends[port][0], b"\x01\x02")
        assert [each.status for each in discovery.find_boards()] == [discovery.BUSY]
        with pytest.raises(PortBusy, match="in use"):
            open_port(port)
        assert owner.read(2) == b"\x01\x02"


def test_board_is_found_again_when_its_port_is_renumbered(usb):
    box = parse_box("one", "format: 1\nserial_number: 444\nports: {left: 1}")
    usb.plug(R1, "444", "1-1:1.0")
    connection = address_of(box).link()
    usb.ports[0].serial_number = "someone else"
    with pytest.raises(PortUnavailable, match=r"444 is not plugged in .*someone else"):
        connection.open()
    moved = usb.plug(R1, "444", "1-2:1.0")
    connection.open()
    connection.write(b"6")
    connection.close()
    assert select.select([usb.ends[moved][0]], [], [], 5)[0] == usb.written_to() != []


def test_unnamed_board_is_used_only_if_it_is_the_only_one(usb):
    box = parse_box("one", "format: 1\nports: {left: 1}")
    with pytest.raises(PortUnavailable, match="no board is plugged in"):
        address_of(box)
    first = usb.plug(R1, "1", "1-1:1.0", announces=True)
    assert address_of(box).port == first
    usb.plug(R1, "2", "1-2:1.0", announces=True)
    with pytest.raises(PortUnavailable, match="--port or --box"):
        address_of(box)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a port open")
def test_program_that_holds_a_port_without_locking_it_is_named(tmp_path):
    device = tmp_path / "ttyACM0"
    with device.open("wb") as held:
        other = subprocess.Popen(["sleep", "60"], stdout=held)
    try:
        with pytest.raises(PortBusy, match=rf"in use by \S+ \(process {other.pid}\)"):
            open_port(str(device))
    finally:
        other.kill()
        other.wait()
    assert link.holder(str(device)) is None


def test_missing_port_and_missing_permission_say_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(PortUnavailable, match=r"No such file.*rig ports"):
        open_port(str(tmp_path / "COM9"))
    with pytest.raises(InputError, match="neither a serial port"):
        open_port("loop://")

    def denied(*_, **__):
        raise serial.SerialException(13, "could not open port")

    monkeypatch.setattr(serial, "serial_for_url", denied)  # root is denied nothing
    with pytest.raises(PortUnavailable, match=r"no permission.*dialout"):
        open_port(str(tmp_path / "COM9"))


def test_read_times_out_and_an_unplugged_port_is_a_link_error():
    ours, theirs = os.openpty()
    connection = SerialLink(lambda: os.ttyname(theirs))
    connection.open()
    assert connection.read(time.perf_counter() + 1000) == b""
    os.close(ours)
    os.close(theirs)
    with pytest.raises(LinkError, match="lost"):
        connection.read(0)
    connection.close()


def test_device_that_goes_while_ports_are_listed_is_waited_for(usb, monkeypatch):
    address = Address(usb.plug(R1, "A1", "1-1"), "A1")
    # As pyserial does on Linux, when a device's files in /sys have just gone.
    monkeypatch.setattr(list_ports, "comports", lambda: int(None))
    with pytest.raises(PortUnavailable, match="try again"):
        address.link().open()


def test_device_that_goes_while_its_port_is_opened_is_waited_for(usb, monkeypatch):
    import termios

    def gone(*_):
        raise termios.error(5, "Input/output error")

    port = usb.plug(R1, "A1", "1-1")
    monkeypatch.setattr(termios, "tcflush", gone)
    with pytest.raises(PortUnavailable, match="Input/output error"):
        open_port(port)


@pytest.mark.parametrize(
    ("system", "listed", "typed"),
    [
        ("win32", "COM12", r"\\.\com12"),
        ("darwin", "/dev/cu.usbmodem101", "/dev/tty.usbmodem101"),
    ],
)
def test_port_is_known_by_its_other_name(system, listed, typed, usb, monkeypatch):
    usb.plug(R1, "A1", "1-1")
    usb.ports[0].device = listed
    monkeypatch.setattr(sys, "platform", system)
    if system == "win32":  # where resolving a port's name opens the port
        monkeypatch.setattr(os.path, "realpath", None)
    found = (discovery.serial_number_of(typed), discovery.may_be_arduino(typed))
    monkeypatch.undo()
    assert found == ("A1", False)
