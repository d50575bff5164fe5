"""A process that exchanges while a session runs, for a computer on which nothing else does.

So the others know that the animal is in a box, and get its water when it is done, while the
session's own process never touches the network.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from rig.errors import RigError
from rig.lab.lab import Lab
from rig.lab.records import claims
from rig.lab.records.colony_state import colony_state
from rig.system.children import apart

_TRIES_AFTERWARDS_S = 600.0  # to hand over the last session, if the server is away
_TAKE_OVER_S = 12.0  # a keeper that is about to end may be in its last exchange


def start(lab: Lab) -> None:
    """Start one if the lab has joined a colony. It does not wait, and cannot fail a session."""
    if not lab.folder.colony_url.is_file():
        return
    command = [sys.executable, "-P", "-m", __name__, str(lab.folder.path), lab.computer, lab.user]
    quiet = subprocess.DEVNULL
    with suppress(OSError):
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, **apart())
        threading.Thread(target=process.wait, daemon=True).start()


def keep(lab: Lab) -> None:
    """Exchange until nothing runs and all is sent."""
    from rig.lab.sharing.exchange import EVERY_S, exchange

    last_busy = time.monotonic()
    own_exchange = None
    while time.monotonic() - last_busy < _TRIES_AFTERWARDS_S and lab.folder.colony_url.is_file():
        if is_busy := _is_busy(lab):
            last_busy = time.monotonic()
        with suppress(RigError, OSError):  # the records may be locked for a moment
            state = colony_state(lab)
            # A window or `rig serve` tells the others more of each box, so it has the word.
            another_does = (
                state
                and state.exchanged != own_exchange
                and state.age_s is not None
                and state.age_s < 2 * EVERY_S
            )
            if own_exchange is None or not (is_busy and another_does):
                failed = exchange(lab).error
                own_exchange = (after := colony_state(lab)) and after.exchanged
                if not (failed or is_busy or _is_busy(lab)):
                    return
        time.sleep(EVERY_S / 2 if is_busy else EVERY_S)


def _is_busy(lab: Lab) -> bool:
    return any(each.recorded and each.state == "running" for each in claims.open_sessions(lab))


def _main(folder: str, computer: str, user: str) -> None:
    from dataclasses import replace

    from filelock import FileLock, Timeout

    if sys.platform != "win32":
        os.nice(5)  # its imports must not slow the session that is starting
    lab = replace(Lab.at(Path(folder), user), computer=computer)
    with suppress(Timeout), FileLock(lab.folder.sharing / "keeper.lock", timeout=_TAKE_OVER_S):
        keep(lab)


if __name__ == "__main__":
    _main(*sys.argv[1:])
