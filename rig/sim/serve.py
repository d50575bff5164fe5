"""Serving a simulated world in real time to any client, on a pseudo-terminal or a local socket."""

import os
import select
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from rig.errors import InputError
from rig.sim.world import World

_POLL_S = 0.05
_MOST_UNREAD_BYTES = 1 << 20
_DISCOVERY = b"\xde"


class Port(Protocol):
    name: str  # what a client opens

    def receive(self, timeout_s: float) -> bytes: ...
    def send(self, data: bytes) -> int: ...
    def close(self) -> None: ...


class SocketPort:
    """For pyserial's `socket://`, on loopback only. Like a serial port, it has one client."""

    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._client: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def receive(self, timeout_s: float) -> bytes:
        watched = [self._server, *filter(None, [self._client])]
        ready = select.select(watched, [], [], timeout_s)[0]
        if self._client and self._client in ready:
            with suppress(OSError):
                if data := self._client.recv(65536):
                    return data
            self._client.close()
            self._client = None
        elif ready:
            caller = self._server.accept()[0]
            if self._client:
                caller.close()
            else:
                caller.setblocking(False)
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._client = caller
        return b""

    def send(self, data: bytes) -> int:
        try:
            return self._client.send(data) if self._client else len(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)

    def close(self) -> None:
        for each in filter(None, (self._client, self._server)):
            each.close()


class TerminalPort:
    def __init__(self, link: Path | None = None) -> None:
        if sys.platform == "win32":
            raise InputError("Windows has no pseudo-terminals; leave out --link")
        import tty

        # The far end stays open here, so that clients can come and go.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self._device, self._link = os.ttyname(self._theirs), link
        self.name = str(link or self._device)
        if link:
            # One left by an emulator that was killed points at nothing, or by chance at this one.
            if link.is_symlink() and (not link.exists() or link.samefile(self._device)):
                link.unlink()
            try:
                link.symlink_to(self._device)
            except OSError as error:
                raise InputError(f"cannot make the link {link}: {error.strerror}") from None

    def receive(self, timeout_s: float) -> bytes:
        with suppress(BlockingIOError):  # a client that flushes its port takes its bytes back
            if select.select([self._ours], [], [], timeout_s)[0]:
                return os.read(self._ours, 65536)
        return b""

    def send(self, data: bytes) -> int:
        try:
            return os.write(self._ours, data)
        except BlockingIOError:
            return 0

    def close(self) -> None:
        if self._link:
            self._link.unlink(missing_ok=True)
        os.close(self._ours)
        os.close(self._theirs)


def serve(world: World, port: Port, until: Callable[[], bool]) -> None:
    """Run the world by the real clock. A client that is slow to read loses nothing."""
    began = time.perf_counter() - world.cycle / world.cycles_per_s
    unread, received = bytearray(), b""
    while not until():
        cycle = int((time.perf_counter() - began) * world.cycles_per_s)
        while world.cycle < cycle:
            sent = world.advance(cycle)
            if len(unread) < _MOST_UNREAD_BYTES and not (unread and sent == _DISCOVERY):
                unread += sent
        if received:
            world.device.receive(received)
        if unread:
            del unread[: port.send(bytes(unread))]
        next_s = began + world.next_cycle() / world.cycles_per_s - time.perf_counter()
        received = port.receive(min(max(next_s, 0), _POLL_S))
