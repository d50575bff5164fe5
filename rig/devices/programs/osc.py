"""Open Sound Control over UDP, as Bonsai reads it.

Bonsai parses a message by the type that its workflow names, whatever the message says of itself.
So a value's type here never depends on how large or how round it happens to be.
"""

import math
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass

from rig.boards.link import DeviceLink, PortUnavailable

REFUSED = b"!"  # what the link reads when a packet could not be delivered
_FLOAT = struct.Struct(">4sf")
_INT = struct.Struct(">4si")
_MOST_FLOAT = 3.4e38
_MOST_INT = 2**31 - 1


def padded(text: str) -> bytes:
    """An OSC string, which ends at its first zero and fills whole words of four bytes."""
    data = text.replace("\0", "").encode()
    return data + bytes(4 - len(data) % 4)


def argument(value: object, *, whole: bool) -> bytes:
    """All of a message of one value that follows its address."""
    if value is not None and not isinstance(value, int | float):
        return b",s\0\0" + padded(str(value))
    number = math.nan if value is None else value
    if whole:
        return _INT.pack(b",i", round(number) if abs(number) <= _MOST_INT else -_MOST_INT - 1)
    return _FLOAT.pack(b",f", math.nan if abs(number) > _MOST_FLOAT else number)


class UdpLink:
    """Sends each write as one packet. A program that is not listening is no error."""

    def __init__(self, host: str, port: int) -> None:
        self._address = (host, port)
        self._socket: socket.socket | None = None
        self._refused = False

    def open(self) -> None:
        """Look up the host. Raises `PortUnavailable`."""
        self.close()
        try:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self._socket.setblocking(False)
            self._socket.connect(self._address)
        except (OSError, TypeError) as error:  # a name that is no host name is a TypeError
            self.close()
            raise PortUnavailable(f"cannot reach {self._address[0]}: {error}") from None

    def close(self) -> None:
        """Let go of the socket."""
        if self._socket:
            self._socket.close()
        self._socket = None

    def write(self, data: bytes) -> None:
        """Send one packet."""
        assert self._socket
        for _ in range(2):  # the first error may be an earlier packet's, and this one unsent
            try:
                self._socket.send(data)
                return
            except OSError:
                self._refused = True

    def read(self) -> bytes:
        """`REFUSED` if a packet has been since the last read. Replies are dropped."""
        assert self._socket
        refused, self._refused = self._refused, False
        try:
            self._socket.recv(65536)
        except BlockingIOError:
            pass
        except OSError:
            refused = True
        return REFUSED if refused else b""


@dataclass(frozen=True)
class UdpWire:
    """A UDP port on this computer or another."""

    host: str
    port: int

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link."""
        return UdpLink(self.host, self.port)
