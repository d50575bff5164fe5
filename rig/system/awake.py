"""Keeping the computer from sleeping, since some boards stop when nobody reads them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from wakepy import keep


@contextmanager
def kept_awake() -> Iterator[bool]:
    """Ask the system not to sleep, and yield whether it agreed."""
    # A computer with Modern Standby sleeps as soon as its display is off, whatever else is asked.
    mode = keep.presenting if sys.platform == "win32" else keep.running
    with mode(on_fail="pass") as request:
        yield bool(request.active)
