"""Discovery and the serial link, on pseudo-terminals that are listed as USB devices."""

import os
import subprocess
import sys

import pytest
import serial
from serial.tools import list_ports

from rig.boards import discovery, link
from rig.boards.board_ids import from_typed, typeable
from rig.boards.link import PortBusy, PortUnavailable, open_port
from rig.errors import InputError
from rig.session.address import Address, address_of
from rig.task.box import parse_box
from tests.campaigns import wait_for
from tests.system_calls import (
    ON_WINDOWS,
    com_port,
    needs_exclusive_ports,
)

R2_V23, R1 = (0x16C0, 0x048B), (0x2341, 0x003E)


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
    usb.says[wheel] = b"P\xde\xde\x10\x27\0\0"
    assert discovery.only_board().port == board
    discovery.require_state_machine(board)
    for port in (valves, wheel):
        with pytest.raises(PortUnavailable, match="may be a module"):
            discovery.require_state_machine(port)
    with pytest.raises(PortUnavailable, match="is a valve driver"):
        discovery.require_state_machine(old_valves)
    assert not usb.written_to()


@pytest.mark.parametrize("first_location", ["1-2:x.0", None])
@pytest.mark.parametrize("second", ["silent", discovery.BUSY])
def test_a_silent_board_is_addressed_on_its_first_interface(
    usb, monkeypatch, first_location, second
):
    usb.plug(R2_V23, "111", "1-2.4.4:x.2")
    first = usb.plug(R2_V23, "111", first_location)
    monkeypatch.setattr(discovery, "_status", lambda port: "silent" if port == first else second)
    assert discovery.port_of("111") == first


def test_an_id_that_windows_made_up_can_be_typed_in_any_shell(usb):
    port = usb.plug(R1, "6&28CF390B&0&9", None)
    shown = typeable(discovery.find_boards()[0].serial_number)
    assert shown == "6-28CF390B-0-9"
    for typed in (shown, "6&28CF390B&0&9"):
        box = parse_box("one", f"format: 1\nserial_number: '{typed}'\nports: {{left: 1}}")
        assert address_of(box) == Address(port, "6&28CF390B&0&9")
    assert from_typed("usb-1-4") == "usb-1-4"


@needs_exclusive_ports
def test_port_in_use_is_reported_and_keeps_its_bytes(usb):
    port = usb.plug(R1, "333", "1-1:1.0", announces=True)
    if ON_WINDOWS:  # where a socket stands in for other ports, and cannot be locked
        port = usb.ports[0].device = com_port()
    with open_port(port) as owner:
        owner.write(b"Z")  # an emulated board announces itself again
        wait_for(lambda: owner.in_waiting)
        assert [each.status for each in discovery.find_boards()] == [discovery.BUSY]
        with pytest.raises(PortBusy, match="in use"):
            open_port(port)
        assert owner.read(1)


@pytest.mark.parametrize(("number", "says"), [(5, "in use"), (31, "CH340 driver")])
def test_windows_errors_are_told_apart(monkeypatch, number, says):
    def fails(*_, **__):
        cause = f"PermissionError(13, 'In any language.', None, {number})"
        raise serial.SerialException(f"could not open port 'COM3': {cause}")

    monkeypatch.setattr(serial, "serial_for_url", fails)
    with pytest.raises(PortUnavailable, match=says) as failure:
        open_port("COM3")
    assert isinstance(failure.value, PortBusy) == (number == 5)


def test_udev_rules_open_each_board_and_keep_modemmanager_off_it():
    rules = discovery.udev_rules().splitlines()
    for ids in ('"16c0", ATTRS{idProduct}=="048c"', '"2341", ATTRS{idProduct}=="0042"'):
        ignored, opened = [rule for rule in rules if ids in rule]
        assert 'ENV{ID_MM_DEVICE_IGNORE}="1"' in ignored
        assert 'TAG+="uaccess"' in opened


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
    wait_for(usb.written_to)
    connection.close()
    assert usb.written_to() == [moved]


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
    with pytest.raises(PortUnavailable, match=r"(No such file|not found|FileNotFound).*rig ports"):
        open_port(str(tmp_path / "COM9"))
    with pytest.raises(InputError, match="neither a serial port"):
        open_port("loop://")

    def denied(*_, **__):
        raise serial.SerialException(13, "could not open port")

    monkeypatch.setattr(serial, "serial_for_url", denied)  # root is denied nothing
    with pytest.raises(PortUnavailable, match=r"no permission.*dialout"):
        open_port(str(tmp_path / "COM9"))


def test_device_that_goes_while_ports_are_listed_is_waited_for(usb, monkeypatch):
    address = Address(usb.plug(R1, "A1", "1-1"), "A1")
    # As pyserial does on Linux, when a device's files in /sys have just gone.
    monkeypatch.setattr(list_ports, "comports", lambda: int(None))
    with pytest.raises(PortUnavailable, match="try again"):
        address.link().open()


@pytest.mark.skipif(ON_WINDOWS, reason="the error is of termios, which Windows does not use")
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
    elif ON_WINDOWS:
        monkeypatch.setattr(os.path, "realpath", str)
    found = (discovery.serial_number_of(typed), discovery.may_be_arduino(typed))
    monkeypatch.undo()
    assert found == ("A1", False)
