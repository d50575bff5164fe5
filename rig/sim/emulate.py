"""`rig emulate`: a served world with its truth file, and a client to run against it."""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rig.errors import InputError
from rig.sim.serve import SocketPort, TerminalPort, serve
from rig.sim.world import World


def emulate(
    world: World,
    announce: Callable[[str], object],
    *,
    link: Path | None = None,
    on_socket: bool = False,
    truth: Path | None = None,
    seconds: float | None = None,
    command: Sequence[str] = (),
) -> int:
    """Serve until the time is up, the command ends or a signal comes. Returns an exit status."""
    if truth and truth.exists():
        raise InputError(f"{truth} already exists, and Rig does not overwrite it")
    if link and on_socket:
        raise InputError("give --link or --socket, not both")
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: signals.append(caught))
    with ExitStack() as stack:
        if truth:
            file = stack.enter_context(truth.open("x", encoding="utf-8", newline="", buffering=1))
            write = csv.writer(file, lineterminator="\n").writerow
            write(("cycle", "channel", "value"))
            world.on_change = lambda *change: write(change)
        use_socket = on_socket or (sys.platform == "win32" and not link)
        port = stack.enter_context(closing(SocketPort() if use_socket else TerminalPort(link)))
        announce(port.name)
        client = stack.enter_context(_client(command, port.name)) if command else None
        end = time.monotonic() + (float("inf") if seconds is None else seconds)

        def over() -> bool:
            return bool(signals) or time.monotonic() >= end or _has_ended(client)

        serve(world, port, over)
        if client is None or _has_ended(client):
            return client.returncode if client else 0
        # A client that is asked to stop needs the board for a little longer.
        client.terminate()
        end, signals[:] = time.monotonic() + 5, []
        serve(world, port, over)
        return 0


def _has_ended(client: subprocess.Popen[bytes] | None) -> bool:
    return client is not None and client.poll() is not None


@contextmanager
def _client(command: Sequence[str], port: str) -> Iterator[subprocess.Popen[bytes]]:
    """pybpod-api takes its port from a `user_settings` module; others can read RIG_PORT."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "user_settings.py"
        settings.write_text(f"PYBPOD_SERIAL_PORT = {port!r}\n", encoding="utf-8")
        paths = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        try:
            client = subprocess.Popen(
                command, env={**os.environ, "PYTHONPATH": paths, "RIG_PORT": port}
            )
        except OSError as error:
            raise InputError(f"cannot run '{command[0]}': {error.strerror}") from None
        with client:
            try:
                yield client
            finally:
                client.kill()
