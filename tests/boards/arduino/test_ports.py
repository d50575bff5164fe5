"""Finding and opening an Arduino, whose port cannot be opened without resetting it."""

from types import SimpleNamespace

import pytest

from rig.boards import discovery, link
from rig.boards.arduino import mega
from rig.boards.link import PortUnavailable
from rig.session.address import Address

GENUINE, CLONE, BPOD, FTDI = (0x2341, 0x0042), (0x1A86, 0x7523), (0x16C0, 0x0483), (0x403, 0x6001)


@pytest.fixture
def usb(usb, monkeypatch):
    """One port that is listed as a USB device, with each opening and sleep noted."""
    one = SimpleNamespace(bauds=[], sleeps=[])
    open_url = link.serial.serial_for_url

    def opening(port, baudrate, **options):
        one.bauds.append(baudrate)
        return open_url(port, **options)

    def plug_in(ids, announces=False):
        one.device = usb.plug(ids, "7", None, announces)

    monkeypatch.setattr(link.serial, "serial_for_url", opening)
    monkeypatch.setattr(link.SerialLink, "sleep", staticmethod(one.sleeps.append))
    monkeypatch.setattr(discovery, "is_emulated", lambda port: False)
    monkeypatch.setattr(discovery, "holder", lambda port: None)  # this process has its far end
    monkeypatch.setattr(mega, "BOOTLOADER_S", 0.1)
    one.plug_in = plug_in
    return one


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
    usb.plug_in(GENUINE, announces=True)
    assert discovery.only_board().port == usb.device


def test_a_mega_with_another_program_is_told_how_to_get_the_firmware(usb):
    usb.plug_in(GENUINE)
    with pytest.raises(PortUnavailable, match="rig firmware flash"):
        discovery.only_board()


def test_a_ch340_is_never_chosen_or_opened_unasked(usb):
    usb.plug_in(CLONE)
    with pytest.raises(PortUnavailable, match="--port"):
        discovery.only_board()
    assert usb.bauds == []
