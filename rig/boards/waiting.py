"""Two ways to sleep until a port has bytes or another thread rings. Both raise `OSError`.

pyserial alone must poll to do both. Where a port is a file descriptor, `select` does it in one
call. Windows cannot select on a port, so there a thread waits for the bytes.
"""

import os
import select
import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import serial

_CHUNK = 4096
_CANCEL_AGAIN_S = 0.01
_FROZEN_S = 0.1  # a wait that overran by this much shows that the whole process stood still


class SelectedPort:
    """An open port that is read straight from its descriptor, with two system calls."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self._descriptor = port.fileno()
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)

    def read(self, wait_s: float) -> bytes:
        """What has come, or nothing if the time passes or `wake` is called first."""
        ready = select.select([self._descriptor, self._ear.fileno()], [], [], wait_s)[0]
        if self._descriptor in ready:
            try:
                if data := os.read(self._descriptor, _CHUNK):
                    return data
            except BlockingIOError:
                return b""
            raise OSError("the other end has gone")
        if ready:
            self._ear.recv(_CHUNK)
        return b""

    def write(self, data: bytes) -> None:
        """Send these bytes, waiting only if the port is backed up."""
        try:
            taken = os.write(self._descriptor, data)
        except BlockingIOError:
            taken = 0
        if taken < len(data):
            self._port.write(data[taken:])

    def wake(self) -> None:
        """Cut a `read` short, from another thread or a signal handler."""
        with suppress(OSError):
            self._bell.send(b"!")

    def close(self) -> None:
        """Close the port, even if its device has gone."""
        self._bell.close()
        self._ear.close()
        with suppress(OSError):
            self._port.close()


class ThreadedPort:
    """An open port that a thread reads all the time, even while its user is busy."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self._arrived: SimpleQueue[bytes] = SimpleQueue()  # an empty one only wakes the reader
        self._failure: OSError | None = None
        self._closing = False
        self._last_read = time.monotonic()
        self._thread = threading.Thread(target=self._read_until_closed, daemon=True)
        self._thread.start()

    def read(self, wait_s: float) -> bytes:
        """What has come, or nothing if the time passes or `wake` is called first."""
        data = self._take(wait_s)
        if not data and time.monotonic() - self._last_read > wait_s + _FROZEN_S:
            data = self._take(_FROZEN_S)  # the thread stood still too, so silence proves nothing
        self._last_read = time.monotonic()
        if not data and self._failure and self._arrived.empty():
            raise self._failure
        return data

    def _take(self, wait_s: float) -> bytes:
        data = b""
        with suppress(Empty):
            data = self._arrived.get(timeout=0 if self._failure else wait_s)
            while len(data) < _CHUNK:
                data += self._arrived.get_nowait()
        return data

    def write(self, data: bytes) -> None:
        """Send these bytes, waiting only if the port is backed up."""
        self._port.write(data)

    def wake(self) -> None:
        """Cut a `read` short, from another thread or a signal handler."""
        self._arrived.put(b"")

    def close(self) -> None:
        """Close the port, even if its device has gone."""
        self._closing = True
        # A cancel is lost if it comes just before the read. An emulator's socket has none, and
        # its read ends by itself.
        while self._thread.is_alive():
            with suppress(OSError, AttributeError):
                self._port.cancel_read()
            self._thread.join(_CANCEL_AGAIN_S)
        with suppress(OSError):
            self._port.close()

    def _read_until_closed(self) -> None:
        data = b""
        try:
            while not self._closing:
                data = self._port.read(1)
                while data and len(data) < _CHUNK and (waiting := self._port.in_waiting):
                    data += self._port.read(waiting)
                if data:
                    self._arrived.put(data)
                data = b""
        except OSError as error:
            self._arrived.put(data)
            self._failure = error
            self.wake()
