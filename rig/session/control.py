"""Commands to a running session from another process of the same user.

The channel is a local socket (a named pipe on Windows). Its address and key are in a file of
the session's folder that only its owner can read, and what travels is JSON. Each caller is
served by a thread of its own, so one that falls silent keeps no other from stopping the session.
"""

import json
import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Connection,
    Listener,
    answer_challenge,
    deliver_challenge,
)
from pathlib import Path
from typing import Any, cast

import msgspec

from rig.errors import InputError, RigError
from rig.session.commands import Command, Inbox, StopCommand
from rig.system.private_file import write_private

CONTROL = ".control"
MAX_COMMAND_BYTES = 100_000
_ANSWER_S = 10.0
_ACCEPT_AGAIN_S = 0.05
_LONGEST_SOCKET_FOLDER = 80  # a socket's whole path is limited to 104 bytes on macOS
_BROKEN_OFF = (OSError, EOFError, AuthenticationError, ValueError)


class _Channel(msgspec.Struct):
    address: str
    key: str  # in hexadecimal


class _Reply(msgspec.Struct, omit_defaults=True):
    done: str = ""
    refused: str = ""


class _TimedConnection:
    """A connection that raises `TimeoutError` where the library's would wait for ever."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.send_bytes = connection.send_bytes

    def recv_bytes(self, most: int | None = None) -> bytes:
        if not self._connection.poll(_ANSWER_S + 1):
            raise TimeoutError
        return self._connection.recv_bytes(most)


def _timed(connection: Any) -> Connection:
    return cast(Connection, _TimedConnection(connection))


def _encoded(message: msgspec.Struct) -> bytes:
    # Unlike msgspec, `json` takes any text, such as a login name that is not in UTF-8.
    return json.dumps(msgspec.to_builtins(message)).encode()


def tell(folder: Path, command: Command) -> str:
    """Send a command to the session in this folder, and return its answer."""
    data = _encoded(command)
    if len(data) > MAX_COMMAND_BYTES:
        raise InputError(f"a command is limited to {MAX_COMMAND_BYTES:,} bytes")
    try:
        channel = msgspec.convert(json.loads((folder / CONTROL).read_bytes()), _Channel)
        key = bytes.fromhex(channel.key)
        with Client(channel.address) as connection:
            session = _timed(connection)
            answer_challenge(session, key)
            deliver_challenge(session, key)
            session.send_bytes(data)
            reply = msgspec.convert(json.loads(session.recv_bytes()), _Reply)
    except TimeoutError:
        raise RigError(f"the session in {folder} does not answer") from None
    except PermissionError:
        raise RigError(f"the session in {folder} belongs to another user") from None
    except _BROKEN_OFF:
        raise RigError(f"no session is running in {folder}") from None
    if reply.refused:
        raise InputError(reply.refused)
    return reply.done


@contextmanager
def _private_address() -> Iterator[str | None]:
    if sys.platform == "win32":
        yield None  # a named pipe of its own
    else:
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
        with tempfile.TemporaryDirectory(prefix="rig-", dir=None if short else "/tmp") as folder:
            yield str(Path(folder, "socket"))


@contextmanager
def listening(folder: Path, inbox: Inbox) -> Iterator[None]:
    """Pass the commands that are sent to this folder's session on to its inbox."""
    key = secrets.token_bytes(32)
    path = folder / CONTROL
    closed = threading.Event()

    def accept(listener: Listener) -> None:
        while not closed.is_set():
            try:
                caller = listener.accept()
            except OSError:
                closed.wait(_ACCEPT_AGAIN_S)
            else:
                threading.Thread(target=_serve, args=(caller, key, inbox), daemon=True).start()

    path.unlink(missing_ok=True)
    # Given the key, the listener would itself wait for each caller to prove that it has it.
    with _private_address() as address, Listener(address, backlog=16) as listener:
        write_private(path, _encoded(_Channel(str(listener.address), key.hex())))
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        try:
            yield
        finally:
            closed.set()
            with suppress(OSError):
                path.unlink()
            with suppress(OSError):
                Client(listener.address).close()  # wakes the thread


def _serve(connection: Connection, key: bytes, inbox: Inbox) -> None:
    with suppress(*_BROKEN_OFF), connection:
        caller = _timed(connection)
        deliver_challenge(caller, key)
        answer_challenge(caller, key)
        caller.send_bytes(_encoded(_reply_to(caller.recv_bytes(MAX_COMMAND_BYTES), inbox)))


def _reply_to(data: bytes, inbox: Inbox) -> _Reply:
    try:
        command: Command = msgspec.convert(json.loads(data), Command)
    except ValueError as error:
        return _Reply(refused=f"the session does not know this command: {error}")
    answer = inbox.post(command)
    try:
        return _Reply(done=answer.result(_ANSWER_S))
    except RigError as refusal:
        return _Reply(refused=str(refusal))
    except TimeoutError:
        if isinstance(command, StopCommand) or not answer.cancel():
            return _Reply(done="the session is busy, and will see to it as soon as it can")
        return _Reply(refused="the session is busy; try again")
