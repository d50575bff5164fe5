"""The ways in which the computer reaches a device, and the link over a serial port."""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

import msgspec
import serial

from rig.boards import discovery
from rig.boards.bpod.stream import LinkError
from rig.boards.link import BPOD_BAUD, DeviceLink, PortUnavailable, is_emulated, open_port
from rig.errors import InputError, Remedy

_READ_BYTES = 1 << 16
_WRITE_BYTES = 1 << 16  # each piece has the port's whole time limit
_LAST_WRITES_S = 0.2


@dataclass(frozen=True)
class SerialWire:
    """A serial port, named by its device's USB serial number or else by itself."""

    serial_number: str | None
    port: str | None = None
    baud: int = BPOD_BAUD
    # Ports change places when devices are replugged, and one module's handshake opens another's
    # valves. So a real device that will be greeted is never taken by its port's name.
    is_greeted: bool = False

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link, which looks for the device anew at each opening."""
        return SerialDeviceLink(lambda: self._locate(name, board_port), self.baud)

    def _locate(self, name: str, board_port: Callable[[], str]) -> str:
        if self.port and is_emulated(self.port):
            return self.port
        with suppress(_BoardIsReal):
            return _emulated_port(name, board_port)
        if self.serial_number:
            return discovery.device_port(self.serial_number)
        if self.port and not self.is_greeted:
            return self.port
        there = self.port and discovery.serial_number_of(self.port)
        fact = "the box file must give its serial_number"
        if there:
            raise InputError(f"{fact}; the device now on {self.port} has {there}")
        raise InputError(fact, remedy=Remedy.LIST_DEVICES)


@dataclass(frozen=True)
class AnalogPortWire:
    """The third USB port of a state machine 2+, which carries its analog stream."""

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link, which looks for the port anew at each opening."""

        def locate() -> str:
            with suppress(_BoardIsReal):
                return _emulated_port(name, board_port)
            return discovery.analog_port_beside(board_port())

        return SerialDeviceLink(locate, BPOD_BAUD)


def emulated_ports_file(board_port: str) -> Path:
    """Where `rig emulate` lists, as JSON, the port of each device beside the board on this port."""
    port = board_port.replace("localhost", "127.0.0.1")
    digest = hashlib.sha256(os.fsencode(port if "://" in port else os.path.realpath(port)))
    owner = ""
    if sys.platform != "win32":  # where all users share one temporary folder
        owner = f"{os.getuid()}-"
    return Path(tempfile.gettempdir(), f"rig-emulated-{owner}{digest.hexdigest()[:16]}.json")


class _BoardIsReal(Exception):
    """There is no emulator to ask."""


def _emulated_port(name: str, board_port: Callable[[], str]) -> str:
    """An emulated board never has real devices, which may be in a box with an animal."""
    try:
        board = board_port()
    except PortUnavailable:  # only a real board is ever looked for
        raise _BoardIsReal from None
    if not is_emulated(board):
        raise _BoardIsReal
    with suppress(OSError, KeyError, msgspec.DecodeError):
        ports = msgspec.json.decode(emulated_ports_file(board).read_bytes(), type=dict[str, str])
        if is_emulated(ports[name]):
            return ports[name]
    raise PortUnavailable(f"the emulator on {board} has no such device; start it with this box")


class SerialDeviceLink:
    """The `DeviceLink` over a serial port. A thread writes, so a slow device holds nothing up."""

    def __init__(self, locate: Callable[[], str], baud: int) -> None:
        self._locate = locate
        self._baud = baud
        self._port: serial.Serial | None = None

    def open(self) -> None:
        """Find the port and open it. Nothing is written."""
        self._port = open_port(self._locate(), self._baud, read_s=0)
        self._unwritten: SimpleQueue[bytes | None] = SimpleQueue()
        self._errors: list[Exception] = []
        self._writer = threading.Thread(
            target=_keep_writing, args=(self._port, self._unwritten, self._errors), daemon=True
        )
        self._writer.start()

    def close(self) -> None:
        """Close the port, after a moment for the last bytes to go."""
        if not self._port:
            return
        self._unwritten.put(None)
        self._writer.join(_LAST_WRITES_S)
        with suppress(Exception):  # each system has its own error for a device that has gone
            if self._writer.is_alive():
                self._port.cancel_write()
                self._port.reset_output_buffer()  # or closing would wait for it to drain
        with suppress(OSError):
            self._port.close()
        self._port = None

    def write(self, data: bytes) -> None:
        """Have these bytes sent. A failure shows at the next `read`."""
        self._unwritten.put(data)

    def read(self) -> bytes:
        """What has come by now."""
        assert self._port
        try:
            if self._errors:
                raise OSError(self._errors[0])
            if sys.platform == "win32":
                return self._port.read(_READ_BYTES)
            return _read_without_waiting(self._port)
        except OSError as error:
            raise LinkError(f"its link was lost ({error})") from None


def _read_without_waiting(port: serial.Serial) -> bytes:
    """A terminal hands over 4 kB at a time, so a backlog takes several reads."""
    data = piece = port.read(_READ_BYTES)
    while len(piece) >= 4000 and len(data) < 16 * _READ_BYTES:
        piece = port.read(_READ_BYTES)
        data += piece
    return data


def _keep_writing(
    port: serial.Serial, unwritten: SimpleQueue[bytes | None], errors: list[Exception]
) -> None:
    try:
        for data in iter(unwritten.get, None):
            for start in range(0, len(data), _WRITE_BYTES):
                port.write(data[start : start + _WRITE_BYTES])
    except Exception as error:  # also what pyserial raises if the port is closed under it
        errors.append(error)
