"""The byte link to a board, and its real form: a serial port."""

import errno
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import serial

from rig.boards.arduino import mega
from rig.boards.bpod.stream import LinkError
from rig.boards.waiting import SelectedPort, ThreadedPort
from rig.errors import InputError, Remedy

BPOD_BAUD = 115_200  # ignored by the board, but 1200 and 134 would call up its bootloader
_POLL_S = 0.04
_LONGEST_WAIT_S = 1.0
_WRITE_S = 5.0
_WINDOWS_ACCESS_DENIED = 5  # which is how Windows reports a busy port
_WINDOWS_DEVICE_FAILED = 31

if sys.platform == "win32":
    _TERMINAL_ERRORS: tuple[type[Exception], ...] = ()
else:
    import termios

    _TERMINAL_ERRORS: tuple[type[Exception], ...] = (termios.error,)  # which is no OSError


class DeviceLink(Protocol):
    """Bytes to and from a device beside the board. It never waits. Raises `LinkError`."""

    def open(self) -> None:
        """Reach the device. It may be called again after `close`."""

    def close(self) -> None:
        """Let go of the device, whether or not the link is open."""

    def write(self, data: bytes) -> None:
        """Have these bytes sent in one piece, after those before them."""

    def read(self) -> bytes:
        """What has come by now."""


class Wire(Protocol):
    """How a real device is reached."""

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link to the device of this name, in the box of the board at that port."""


class Link(Protocol):
    """Bytes to and from a board, and the clock that they are timed by. Raises `LinkError`."""

    virtual: bool  # whether it leads to a simulated world in this process

    def device_link(self, name: str, wire: Wire) -> DeviceLink:
        """An unopened link to one of the box's devices, which is as real as the board."""

    def open(self) -> None:
        """Reach the board. It may be called again after `close`."""

    def close(self) -> None:
        """Let go of the board, whether or not the link is open."""

    def write(self, data: bytes) -> None:
        """Send these bytes in one piece."""

    def now(self) -> float:
        """The time in seconds, by a clock that never goes back."""

    def sleep(self, seconds: float) -> None:
        """Let time pass by that clock."""

    def wake(self) -> None:
        """Have a waiting `read` return soon. Safe from another thread or a signal handler."""

    def read(self, deadline: float) -> bytes:
        """What has come, waiting for it until about the deadline at the longest."""


class PortUnavailable(LinkError):
    """The port cannot be opened."""


class PortBusy(PortUnavailable):
    """Another program or session has the port."""


def device_of(port: str) -> str:
    """One name for a port, whichever of its names is given."""
    if sys.platform == "win32":  # where resolving a name would open the port
        return port.removeprefix("\\\\.\\").upper()
    device = os.path.realpath(port)
    return device.replace("/dev/tty.", "/dev/cu.") if sys.platform == "darwin" else device


def is_emulated(port: str) -> bool:
    """Whether a program, and so no board, is at the other end."""
    pseudo_terminal = re.fullmatch(r"/dev/(pts/\d+|ttys\d{3})", device_of(port))
    return port.startswith("socket://") or bool(pseudo_terminal)


def holder(port: str) -> str | None:
    """The program that has a port open, where the system tells. Few of them lock it."""
    device = device_of(port)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if any(str(link.readlink()) == device for link in (process / "fd").iterdir()):
                name = (process / "comm").read_text(encoding="utf-8", errors="replace")
                return f"{name.strip()} (process {process.name})"
    return None


def open_port(port: str, baud: int = BPOD_BAUD, read_s: float = _POLL_S) -> serial.Serial:
    """Open a port for this process alone. Nothing is written to it."""
    if "://" in port and not re.fullmatch(r"socket://(127\.0\.0\.1|localhost):\d{1,5}", port):
        raise InputError(f"'{port}' is neither a serial port nor an address from `rig emulate`")
    if not is_emulated(port) and (program := holder(port)):
        raise PortBusy(f"{port} is in use by {program}; close that program or stop its session")
    try:
        return serial.serial_for_url(
            port, baudrate=baud, timeout=read_s, write_timeout=_WRITE_S, exclusive=True
        )
    except _TERMINAL_ERRORS as error:  # the device went as it was opened
        raise PortUnavailable(f"cannot open {port} ({error.args[-1]})") from None
    except OSError as error:
        raise _unavailable(port, error) from None


def _unavailable(port: str, error: OSError) -> PortUnavailable:
    """Why a port could not be opened, and what to do about it."""
    # On Windows pyserial passes on only the text of the error, which ends with its number.
    number = re.search(r"None, (\d+)\)$", str(error))
    windows_error = int(number[1]) if number else None
    if error.errno in (errno.EBUSY, errno.EAGAIN) or windows_error == _WINDOWS_ACCESS_DENIED:
        return PortBusy(f"{port} is in use by another program or session; stop that")
    if windows_error == _WINDOWS_DEVICE_FAILED:
        return PortUnavailable(
            f"the driver of {port} does not work (Windows error 31). Plug the board in again. If "
            "it has a CH340 chip, go back to an earlier CH340 driver in Device Manager"
        )
    if error.errno == errno.EACCES:
        return PortUnavailable(
            f"you have no permission to use {port}; on Linux, join the port's group "
            "(`sudo usermod -aG dialout $USER`) and log in again"
        )
    cause = os.strerror(error.errno) if error.errno else error
    return PortUnavailable(f"cannot open {port} ({cause})", remedy=Remedy.LIST_BOARDS)


class SerialLink:
    """The `Link` to a board on a serial port, or to `rig emulate`.

    `locate` gives the port at each opening, since a replugged board can get a new one.
    """

    virtual = False
    threaded = sys.platform == "win32"  # whether a thread reads the port, as one must on Windows

    def __init__(
        self, locate: Callable[[], str], is_arduino: Callable[[str], bool] = lambda port: False
    ) -> None:
        self._locate = locate
        self._is_arduino = is_arduino
        self._port: SelectedPort | ThreadedPort | None = None

    def device_link(self, name: str, wire: Wire) -> DeviceLink:
        """An unopened link to one of the box's devices."""
        return wire.link(name, self._locate)

    def open(self) -> None:
        """Open the port, and wait out an Arduino's bootloader."""
        port = self._locate()
        is_arduino = self._is_arduino(port)
        baud = mega.BAUD if is_arduino else BPOD_BAUD
        read_s = _POLL_S if "://" in port else _LONGEST_WAIT_S  # a socket's cannot be cancelled
        opened = open_port(port, baud, read_s)
        self._port = ThreadedPort(opened) if self.threaded else SelectedPort(opened)
        if is_arduino:
            self.sleep(mega.BOOTLOADER_S)

    def wake(self) -> None:
        """Cut a `read` short, from another thread or a signal handler."""
        if port := self._port:
            port.wake()

    def close(self) -> None:
        """Close the port, even if its device has gone."""
        if self._port:
            self._port.close()
        self._port = None

    def read(self, deadline: float) -> bytes:
        """What has come, waiting for it until the deadline, a `wake` or a second at most."""
        assert self._port
        try:
            return self._port.read(min(max(deadline - self.now(), 0), _LONGEST_WAIT_S))
        except OSError as error:
            raise LinkError(f"the link to the board was lost ({error})") from None

    def write(self, data: bytes) -> None:
        """Send these bytes, waiting only if the port is backed up."""
        if not self._port:
            raise LinkError("the port is not open")
        try:
            self._port.write(data)
        except OSError as error:
            raise LinkError(f"the link to the board was lost ({error})") from None

    now = staticmethod(time.perf_counter)
    sleep = staticmethod(time.sleep)
