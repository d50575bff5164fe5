"""Finding boards by USB id and serial number (docs/wire-protocol.md §1). It only ever listens."""

import re
import time
from collections import defaultdict
from dataclasses import dataclass, replace

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rig.boards.arduino import mega
from rig.boards.bpod.stream import DISCOVERY_BYTE
from rig.boards.link import (
    BPOD_BAUD,
    PortBusy,
    PortUnavailable,
    device_of,
    holder,
    is_emulated,
    open_port,
)
from rig.boards.profiles import MEGA
from rig.errors import Remedy

_BPODS = {
    (0x2341, 0x003E): "Bpod r0.5 to r1.0",
    (0x2A03, 0x003E): "Bpod r0.5 to r1.0",
    (0x16C0, 0x0483): "Bpod r2, firmware 22",
    (0x16C0, 0x048B): "Bpod r2 to r2.5, firmware 23",
    (0x16C0, 0x048C): "Bpod 2+",
}
_CLONE = "CH340, perhaps a Mega copy"
_KINDS = _BPODS | dict.fromkeys(mega.USB_IDS, MEGA) | dict.fromkeys(mega.CLONE_USB_IDS, _CLONE)
_LISTEN_S = 0.25  # the byte comes every 101 ms
_ANNOUNCED = bytes([DISCOVERY_BYTE]) * 2
_SHARED_WITH_MODULES = (0x16C0, 0x0483)
_VALVE_DRIVER = (0x1B4F, 0x8D21)  # hardware 1
_MODULE = "Bpod module, or r2"
_OLD_VALVE_DRIVER = "valve driver"
READY = "ready"
BUSY = "in use"
_UNFLASHED = "an Arduino without this Rig's firmware"
UNOPENED = "not opened, since that would reset it"
_SILENT = "silent: a module, another device, or a Bpod whose last program crashed"
_UNKNOWN = "not opened, since it is no board"


@dataclass(frozen=True)
class Found:
    """A board that is plugged in, and whether it can be used."""

    port: str  # the command port
    serial_number: str
    kind: str
    status: str  # READY, BUSY, UNOPENED, or what is wrong and what to do

    @property
    def may_be_device(self) -> bool:
        """Whether it could be a module or another serial device, and is not in use."""
        return self.status in (_SILENT, UNOPENED, _UNKNOWN)

    @property
    def may_be_module(self) -> bool:
        """Whether its USB ids and its silence are a Bpod module's."""
        return self.kind in (_MODULE, _OLD_VALVE_DRIVER)


def _listed() -> list[ListPortInfo]:
    try:
        return list(list_ports.comports())
    except (OSError, TypeError, ValueError):  # pyserial trips over a device that is just going
        raise PortUnavailable("a USB device came or went as ports were listed; try again") from None


def _candidates() -> dict[str, list[ListPortInfo]]:
    """Each device's ports by its serial number, in the order of their USB interfaces."""

    def order(port: ListPortInfo) -> list[int]:
        # On Windows, interface 0 can have no location. On macOS, no location has an interface.
        interface = re.search(r":.*\.(\d+)$", port.location or "")
        in_name = [int(digits) for digits in re.findall(r"\d+", port.device)]
        return [int(interface[1]) if interface else 0, *in_name]

    devices: dict[str, list[ListPortInfo]] = defaultdict(list)
    for port in sorted(_listed(), key=order):
        if (port.vid, port.pid) in _KINDS:
            # A Due or a CH340 has no serial number, so the USB socket stands in for it.
            socket = f"usb-{(port.location or port.device).split(':')[0]}"
            devices[port.serial_number or socket].append(port)
    return devices


def _status(port: str, *, arduino: bool = False) -> str:
    try:
        with open_port(port, mega.BAUD if arduino else BPOD_BAUD) as opened:
            until = time.monotonic() + _LISTEN_S + (mega.BOOTLOADER_S if arduino else 0)
            heard = b""
            while time.monotonic() < until and not heard.endswith(_ANNOUNCED):
                heard += opened.read(1)
            # A module that was left streaming sends that byte too, among others.
            if DISCOVERY_BYTE in heard and (arduino or set(heard) == {DISCOVERY_BYTE}):
                return READY
    except PortBusy:
        return BUSY
    except (PortUnavailable, OSError) as error:
        return str(error)
    if arduino:
        return _UNFLASHED
    return _SILENT


def _examine(serial_number: str, ports: list[ListPortInfo]) -> Found:
    """Find a device's command port: the one that announces itself, or else the first."""
    kind = _KINDS[ports[0].vid or 0, ports[0].pid or 0]
    if kind in (MEGA, _CLONE):  # it may be running some other apparatus
        device = ports[0].device
        return Found(device, serial_number, kind, BUSY if holder(device) else UNOPENED)
    first = Found(ports[0].device, serial_number, kind, _status(ports[0].device))
    if first.status == _SILENT and (ports[0].vid, ports[0].pid) == _SHARED_WITH_MODULES:
        first = replace(first, kind=_MODULE)
    if first.status not in (READY, BUSY):
        for port in ports[1:]:  # another program may well have one of these, so busy means nothing
            if _status(port.device) == READY:
                return Found(port.device, serial_number, kind, READY)
    return first


def find_boards() -> list[Found]:
    """Every board that is plugged in. Nothing is written to any."""
    return [_examine(*device) for device in _candidates().items()]


def find_others() -> list[Found]:
    """Every other USB serial device that has a serial number. None is opened."""
    return [
        Found(
            each.device,
            each.serial_number,
            _OLD_VALVE_DRIVER if (each.vid, each.pid) == _VALVE_DRIVER else "USB serial device",
            _UNKNOWN,
        )
        for each in _listed()
        if each.serial_number and (each.vid, each.pid) not in _KINDS
    ]


def port_of(serial_number: str) -> str:
    """Where the board with this serial number is now."""
    devices = _candidates()
    if serial_number not in devices:
        others = f"found {', '.join(devices)}" if devices else "found no board at all"
        raise PortUnavailable(f"board {serial_number} is not plugged in ({others})")
    ports = devices[serial_number]
    return _examine(serial_number, ports).port if len(ports) > 1 else ports[0].device


def device_port(serial_number: str) -> str:
    """Where the module or other serial device with this serial number is now."""
    ports = [each.device for each in _listed() if each.serial_number == serial_number]
    if not ports:
        raise PortUnavailable(f"no device with serial number {serial_number} is plugged in")
    if len(ports) > 1:
        raise PortUnavailable(
            f"{serial_number} has {len(ports)} ports, as only a state machine has"
        )
    return ports[0]


def analog_port_beside(port: str) -> str:
    """The last of the three ports of the state machine 2+ that has this one."""
    for ports in _candidates().values():
        if len(ports) == 3 and any(_is_at(each, port) for each in ports):
            return [each.device for each in ports if not _is_at(each, port)][-1]
    raise PortUnavailable(f"the board on {port} has no analog port")


def udev_rules() -> str:
    """Linux's rules for the ports of every known board, and of the modules that share their ids."""
    lines = ["# Rig's boards: let the user at the screen open them, and keep ModemManager away."]
    for vendor, product in _KINDS:
        match = f'ATTRS{{idVendor}}=="{vendor:04x}", ATTRS{{idProduct}}=="{product:04x}"'
        lines.append(f'{match}, ENV{{ID_MM_DEVICE_IGNORE}}="1", ENV{{ID_MM_PORT_IGNORE}}="1"')
        lines.append(f'SUBSYSTEM=="tty", {match}, GROUP="dialout", MODE="0660", TAG+="uaccess"')
    return "\n".join(lines)


def _is_at(found: ListPortInfo, port: str) -> bool:
    return device_of(found.device).casefold() == device_of(port).casefold()


def serial_number_of(port: str) -> str | None:
    """What identifies the board on this port wherever it is plugged in, if it is a known kind."""
    for serial_number, ports in _candidates().items():
        if any(_is_at(each, port) for each in ports):
            return serial_number
    return None


def may_be_arduino(port: str) -> bool:
    """Whether to open this port as an Arduino's.

    That is any real port but a Bpod's, since copies of the Mega come with all kinds of USB chip.
    """
    return not is_emulated(port) and not any(
        _is_at(each, port) and (each.vid, each.pid) in _BPODS for each in _listed()
    )


def require_state_machine(port: str) -> None:
    """Raise `PortUnavailable` if a module may be on this port, since a greeting opens its valves.

    Modules have the USB ids of a state machine r2 with firmware 22, but never announce themselves.
    """
    for each in _listed():
        if not _is_at(each, port):
            continue
        if (each.vid, each.pid) == _VALVE_DRIVER:
            raise PortUnavailable(f"{port} is a valve driver", remedy=Remedy.LIST_BOARDS)
        if (each.vid, each.pid) == _SHARED_WITH_MODULES and _status(port) == _SILENT:
            raise PortUnavailable(
                f"{port} is silent, so it may be a module, which Rig must not greet as a board. "
                "If it is a Bpod whose last program crashed, replug it, or put "
                f'`serial_number: "{each.serial_number}"` in its box file'
            )


def only_board() -> Found:
    """The one board that is ready, when the user has named none."""
    boards = find_boards()
    if len(boards) == 1 and (boards[0].kind, boards[0].status) == (MEGA, UNOPENED):
        boards = [replace(boards[0], status=_status(boards[0].port, arduino=True))]
    ready = [board for board in boards if board.status == READY]
    if len(ready) == 1:
        return ready[0]
    found = "; ".join(f"{board.port} is {board.status}" for board in boards)
    if boards:
        remedy = Remedy.FLASH if boards[0].status == _UNFLASHED else Remedy.NAME_BOARD
        raise PortUnavailable(found, remedy=remedy)
    raise PortUnavailable("no board is plugged in", remedy=Remedy.NAME_PORT)
