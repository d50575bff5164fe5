"""Finding and opening an Arduino, whose port cannot be opened without resetting it."""

import os
import sys
import threading
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

from rig.boards import discovery, link
from rig.boards.arduino import mega
from rig.boards.link import PortUnavailable
from rig.session.address import Address

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")

GENUINE, CLONE, BPOD, FTDI = (0x2341, 0x0042), (0x1A86, 0x7523), (0x16C0, 0x0483), (0x403, 0x6001)


@pytest.fixture
def usb(monkeypatch):
    """A pseudo-terminal that is listed as a USB device, with each opening and sleep noted."""
    near, far = os.openpty()
    device = os.ttyname(far)
    os.close(far)
    usb = SimpleNamespace(near=near, device=device, bauds=[], sleeps=[])
    open_url = link.serial.serial_for_url

    def opening(port, baudrate, **options):
        usb.bauds.append(baudrate)
        return open_url(port, **options)

    def plug_in(ids):
        port = SimpleNamespace(
            device=device, vid=ids[0], pid=ids[1], serial_number="7", location=None
        )
        monkeypatch.setattr(list_ports, "comports", lambda: [port])

    monkeypatch.setattr(link.serial, "serial_for_url", opening)
    monkeypatch.setattr(link.SerialLink, "sleep", staticmethod(usb.sleeps.append))
    monkeypatch.setattr(discovery, "is_emulated", lambda port: False)
    monkeypatch.setattr(mega, "BOOTLOADER_S", 0.1)
    usb.plug_in = plug_in
    yield usb
    os.close(near)


@pytest.mark.parametrize("ids", [GENUINE, CLONE])
def test_an_arduino_is_listed_without_being_reset(usb, ids):
    usb.plug_in(ids)
    (found,) = discovery.find_boards()
    assert (found.port, found.status, usb.bauds) == (usb.device, discovery.UNOPENED, [])
    assert "Mega" in found.kind


@pytest.mark.parametrize(
    ("ids", "baud", "sleeps"),
    [(ids, mega.BAUD, [0.1]) for ids in (GENUINE, CLONE, FTDI)] + [(BPOD, link.BPOD_BAUD, [])],
)
def test_only_a_bpod_is_spared_the_wait_for_the_bootloader(usb, ids, baud, sleeps):
    usb.plug_in(ids)
    opened = Address(usb.device, None).link()
    opened.open()
    opened.close()
    assert (usb.bauds, usb.sleeps) == ([baud], sleeps)


def test_a_lone_mega_is_chosen_once_it_announces_itself(usb):
    usb.plug_in(GENUINE)
    done = threading.Event()

    def announce():
        while not done.wait(0.02):
            os.write(usb.near, b"\xde")

    thread = threading.Thread(target=announce)
    thread.start()
    try:
        assert discovery.only_board().port == usb.device
    finally:
        done.set()
        thread.join()


def test_a_mega_with_another_program_is_told_how_to_get_the_firmware(usb):
    usb.plug_in(GENUINE)
    with pytest.raises(PortUnavailable, match="rig firmware flash"):
        discovery.only_board()


def test_a_ch340_is_never_chosen_or_opened_unasked(usb):
    usb.plug_in(CLONE)
    with pytest.raises(PortUnavailable, match="--port"):
        discovery.only_board()
    assert usb.bauds == []
