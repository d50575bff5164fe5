"""Serving a simulated world in real time to any client, on a pseudo-terminal or a local socket."""

import os
import select
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock, Timeout

from rig.boards.link import is_emulated
from rig.errors import InputError
from rig.sim.board.commands import DISCOVERY
from rig.sim.timed_device import TimedDevice
from rig.sim.world import World

if TYPE_CHECKING:
    from rig.sim.peripherals.bay import Bay

_POLL_S = 0.05
_STREAM_S = 0.004  # between the batches of a device's stream
_MOST_UNREAD_BYTES = 1 << 20
_DISCOVERY_S = 0.101
# From a port's opening to its first discovery byte, by firmware. pybpod-api (22) and bpod-core (23)
# fail if one comes just before their handshake, yet bpod-core waits only 110 ms to hear one.
_FIRST_DISCOVERY_S = {22: 0.18, 23: 0.05}
_ASK_SECOND_PORT = b"{"


class ServedPort(Protocol):
    name: str  # what a client opens

    def receive(self, timeout_s: float) -> bytes | None:
        """What has come, or None when a client has just opened the port or emptied it."""

    def send(self, data: bytes) -> int:
        """Returns how many bytes were taken."""

    def is_quiet(self) -> bool:
        """Whether nothing waits to be read, at either end."""

    def handles(self) -> Sequence[int]:
        """What `select` can wait on for `receive` to have something."""

    def close(self) -> None: ...


class SocketPort:
    """For pyserial's `socket://`, on loopback only. Like a serial port, it has one client."""

    def __init__(self, on_refusal: Callable[[], object] = lambda: None) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.setblocking(False)
        self._client: socket.socket | None = None
        self._on_refusal = on_refusal
        self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def receive(self, timeout_s: float) -> bytes | None:
        ready = self._ready(timeout_s)
        if self._client and self._client in ready:
            with suppress(OSError):
                if data := self._client.recv(65536):
                    return data
            self._client.close()
            self._client = None
        if self._server in ready:
            with suppress(OSError):  # the caller has gone again
                caller = self._server.accept()[0]
                if not self._client:
                    caller.setblocking(False)
                    caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._client = caller
                    return None
                caller.close()
                self._on_refusal()
        return b""

    def send(self, data: bytes) -> int:
        try:
            return self._client.send(data) if self._client else len(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)

    def is_quiet(self) -> bool:
        return not self._ready(0)

    def handles(self) -> Sequence[int]:
        return [each.fileno() for each in (self._server, self._client) if each]

    def close(self) -> None:
        for each in filter(None, (self._client, self._server)):
            each.close()

    def _ready(self, timeout_s: float) -> list[socket.socket]:
        return select.select([self._server, *filter(None, [self._client])], [], [], timeout_s)[0]


class TerminalPort:
    name: str
    _ours: int
    _theirs: int
    _emptied: int
    _held: ExitStack

    def __init__(self, link: Path | None = None) -> None:
        if sys.platform == "win32":
            raise InputError("Windows has no pseudo-terminals; leave out --link")
        import fcntl
        import termios
        import tty

        with ExitStack() as stack:
            # The far end stays open here, so that clients can come and go.
            self._ours, self._theirs = ends = os.openpty()
            for end in ends:
                stack.callback(os.close, end)
            tty.setraw(self._theirs)
            os.set_blocking(self._ours, False)
            # In packet mode each read begins with a status byte, which tells of a client emptying
            # its port. Serial libraries do that as they open it.
            fcntl.ioctl(self._ours, termios.TIOCPKT, (1).to_bytes(4, sys.byteorder))
            self._emptied = termios.TIOCPKT_FLUSHREAD
            self.name = os.ttyname(self._theirs)
            if link:
                stack.enter_context(_linked(link, self.name))
                self.name = str(link.absolute())
            self._held = stack.pop_all()

    def receive(self, timeout_s: float) -> bytes | None:
        with suppress(BlockingIOError):  # a client that flushes its port takes its bytes back
            if select.select([self._ours], [], [], timeout_s)[0]:
                packet = os.read(self._ours, 65536)
                return None if packet[0] & self._emptied else packet[1:]
        return b""

    def send(self, data: bytes) -> int:
        try:
            return os.write(self._ours, data)
        except BlockingIOError:
            return 0

    def is_quiet(self) -> bool:
        # In this order, so that a client that empties its port meanwhile is noticed.
        return not any(select.select([end], [], [], 0)[0] for end in (self._theirs, self._ours))

    def handles(self) -> Sequence[int]:
        return [self._ours]

    def close(self) -> None:
        self._held.close()


@contextmanager
def _linked(link: Path, device: str) -> Iterator[None]:
    """A killed emulator leaves its link, and its terminal's number soon goes to another program.

    A lock beside the link tells such a one from a link in use, and from anybody else's.
    """
    if link.is_dir() or not link.parent.is_dir():
        cause = "it is a folder" if link.is_dir() else f"there is no folder {link.parent}"
        raise InputError(f"cannot make the link {link}: {cause}")
    lock_path = link.with_name(f".{link.name}.lock")
    was_ours = lock_path.exists()
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_path, timeout=0))
            stack.callback(lock_path.unlink, missing_ok=True)
            to_terminal = link.is_symlink() and is_emulated(str(link))
            if to_terminal and (was_ours or not link.exists() or link.samefile(device)):
                link.unlink()
            link.symlink_to(device)
        except Timeout:
            raise InputError(f"another emulator is on {link}; give this one its own link") from None
        except FileExistsError:
            raise InputError(f"{link} already exists, and Rig does not overwrite it") from None
        except OSError as error:
            raise InputError(f"cannot make the link {link}: {error.strerror}") from None
        stack.callback(link.unlink, missing_ok=True)
        yield


class ServedDevice:
    """Carries bytes between a simulated device and its own port."""

    def __init__(self, bay: "Bay", port: ServedPort) -> None:
        self.port = port
        self._bay = bay
        self._unread = bytearray()
        bay.open()

    @property
    def has_more(self) -> bool:
        """Whether there will be bytes for the client although nothing else happens."""
        return bool(self._unread) or self._bay.streaming

    def step(self) -> None:
        """Pass on what has come from each side."""
        received = bytearray()
        while len(received) < _MOST_UNREAD_BYTES and (data := self.port.receive(0)) != b"":
            if data is None:  # what waits was meant for the last client
                self._unread.clear()
                self._bay.read()
            else:
                received += data
        if received:
            self._bay.write(bytes(received))
        sent = self._bay.read()
        if len(self._unread) < _MOST_UNREAD_BYTES:
            self._unread += sent
        if self._unread:
            del self._unread[: self.port.send(bytes(self._unread[:65536]))]


class Server:
    """Runs a world by the real clock. If it is held up it catches up, so cycles stay exact."""

    def __init__(
        self,
        world: World,
        port: ServedPort,
        second_port: ServedPort | None = None,
        devices: Sequence[ServedDevice] = (),
    ) -> None:
        self._devices = devices
        self.heard_client = False
        self._world, self._port, self._second_port = world, port, second_port
        self._began = time.perf_counter() - world.cycle / world.cycles_per_s
        self._unread = bytearray()
        self._discovery_at = 0.0

    def run(self, until: Callable[[], bool], seconds: float = float("inf")) -> None:
        world, end = self._world, time.perf_counter() + seconds
        while not until() and (now := time.perf_counter()) < end:
            due = min(self._began + world.next_cycle() / world.cycles_per_s, now + _POLL_S, end)
            if not world.device.greeted:
                due = min(due, self._discovery_at)
            if self._devices:
                self._step_all(max(due - now, 0))
            else:
                self._step(self._port.receive(max(due - now, 0)))

    def _step_all(self, timeout_s: float) -> None:
        if any(device.has_more for device in self._devices):
            timeout_s = min(timeout_s, _STREAM_S)
        ports = [self._port, *(device.port for device in self._devices)]
        select.select([handle for port in ports for handle in port.handles()], [], [], timeout_s)
        self._step(self._port.receive(0))
        for device in self._devices:
            device.step()

    def _step(self, received: bytes | None) -> None:
        world, port, now = self._world, self._port, time.perf_counter()
        if received is None:
            self._unread.clear()  # it was meant for the last client
            self._discovery_at = now + _FIRST_DISCOVERY_S[world.hardware.version]
        self._catch_up(int((now - self._began) * world.cycles_per_s))
        if self._unread:
            del self._unread[: port.send(bytes(self._unread))]
        if isinstance(world.device, TimedDevice):  # which feels it when the port is full
            world.device.set_host_reading(not self._unread)
        if received:
            self.heard_client, self._discovery_at = True, now + _DISCOVERY_S
            world.device.receive(received)
            if received == _ASK_SECOND_PORT and self._second_port:
                _announce(self._second_port)
        elif now >= self._discovery_at and not world.device.greeted:
            self._discovery_at = now + _DISCOVERY_S
            if port.is_quiet():
                port.send(DISCOVERY)

    def _catch_up(self, cycle: int) -> None:
        world = self._world
        while world.cycle < cycle:
            greeted = world.device.greeted
            sent = world.advance(cycle)
            if len(self._unread) < _MOST_UNREAD_BYTES:
                # Discovery bytes are timed from the port's opening, which the board cannot see.
                self._unread += sent if greeted else sent.removeprefix(DISCOVERY)


def serve(world: World, port: ServedPort, until: Callable[[], bool]) -> None:
    Server(world, port).run(until)


def _announce(second_port: ServedPort) -> None:
    """All that the second port does is to show which it is. What is written to it is dropped."""
    while second_port.receive(0) != b"":
        pass
    second_port.send(DISCOVERY)
