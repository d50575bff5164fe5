"""`rig serve` beside the window, which so keeps the same watch at no cost to its drawing."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rig.lab.lab import Lab
from rig.system.children import apart

_CHECK_S = 5.0
_END_S = 5.0


@contextmanager
def serving_meanwhile(lab: Lab) -> Iterator[None]:
    """Run `rig serve` inside this block, and start it again if it dies.

    It ends when its input closes, so it does not outlive a window that is killed.
    """
    command = [sys.executable, "-P", "-m", "rig", "serve", "--companion"]
    command += ["--lab", str(lab.folder.path)]
    closing = threading.Event()

    def serve_once() -> None:
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, **apart())
        while not closing.wait(_CHECK_S) and child.poll() is None:
            pass
        try:
            child.communicate(timeout=_END_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()

    def keep_serving() -> None:
        while not closing.is_set():
            with suppress(OSError):  # the lab then shows the concern `unwatched`
                serve_once()
            closing.wait(_CHECK_S)

    thread = threading.Thread(target=keep_serving, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
