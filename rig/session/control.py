"""Commands to a running session from another process of the same user.

The channel is a local socket (a named pipe on Windows). Its address and key are in a file of
the session's folder that only its owner can read, and what travels is JSON.
"""

import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener, answer_challenge, deliver_challenge
from pathlib import Path

import orjson

from rig.errors import InputError, RigError
from rig.session.commands import Command, obey
from rig.session.core import Session
from rig.session.loop import Inbox

CONTROL = ".control"
MAX_COMMAND_BYTES = 100_000
_ANSWER_S = 10.0
_LONGEST_SOCKET_FOLDER = 80  # a socket's whole path is limited to 104 bytes on macOS


def tell(folder: Path, command: Command) -> str:
    """Send a command to the session in this folder, and return its answer."""
    try:
        data = orjson.dumps(command)
    except orjson.JSONEncodeError as error:
        raise InputError(f"the command cannot be sent: {error}") from None
    silent = RigError(f"the session in {folder} does not answer")
    if len(data) > MAX_COMMAND_BYTES:
        raise InputError(f"a command is limited to {MAX_COMMAND_BYTES:,} bytes")
    try:
        channel = orjson.loads((folder / CONTROL).read_bytes())
        with Client(channel["address"]) as connection:
            # Given the key, `Client` would wait for ever for a frozen session's challenge.
            if not connection.poll(_ANSWER_S + 1):
                raise silent
            answer_challenge(connection, key := bytes.fromhex(channel["key"]))
            deliver_challenge(connection, key)
            connection.send_bytes(data)
            if not connection.poll(_ANSWER_S + 1):
                raise silent
            answer = orjson.loads(connection.recv_bytes())
    except PermissionError:
        raise RigError(f"the session in {folder} belongs to another user") from None
    except (OSError, EOFError, AuthenticationError, orjson.JSONDecodeError):
        raise RigError(f"no session is running in {folder}") from None
    if "refused" in answer:
        raise InputError(answer["refused"])
    return str(answer["done"])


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
    key, path = secrets.token_bytes(32), folder / CONTROL
    path.unlink(missing_ok=True)
    with _private_address() as address, Listener(address, authkey=key, backlog=16) as listener:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(orjson.dumps({"address": listener.address, "key": key.hex()}))
        closed = threading.Event()
        threading.Thread(target=_serve, args=(listener, inbox, closed), daemon=True).start()
        try:
            yield
        finally:
            closed.set()
            with suppress(OSError):
                path.unlink()
                Client(listener.address).close()  # wakes the thread


def _serve(listener: Listener, inbox: Inbox, closed: threading.Event) -> None:
    while not closed.is_set():
        failures = (OSError, EOFError, AuthenticationError, orjson.JSONDecodeError)
        with suppress(*failures), listener.accept() as connection:
            if connection.poll(_ANSWER_S):
                command = orjson.loads(connection.recv_bytes(MAX_COMMAND_BYTES))
                connection.send_bytes(orjson.dumps(_answer(command, inbox)))


def _answer(command: Command, inbox: Inbox) -> dict[str, str]:
    answer: Future[dict[str, str]] = Future()

    def in_the_loop(session: Session) -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result({"done": obey(session, command)})
            except RigError as error:
                answer.set_result({"refused": str(error)})

    inbox.append(in_the_loop)
    try:
        return answer.result(_ANSWER_S)
    except TimeoutError:
        answer.cancel()
        return {"refused": "the session is busy; try again"}
