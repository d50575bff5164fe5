"""Backing up without being asked: after each session, and after anything that a person enters."""

import threading
import time
from contextlib import suppress

from rig.lab.lab import Lab
from rig.lab.upkeep.backup import Copied, backlog, backup

QUIET_S = 5.0  # so that a run of entries makes one backup


class AutomaticBackup:
    """Follows a lab's records, and repeats its last backup when they change. Any thread may ask."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: tuple[int, int] | None = None  # the database's size and time of change
        self._changed_at: float | None = None  # None if all that was seen is backed up

    def keep_up(self, lab: Lab, *, at_once: bool = False) -> Copied | None:
        """Back up if the records have changed and since been quiet, or `at_once` if anything has.

        Returns None if nothing was due, or if the lab has never been backed up. It costs one look
        at a file otherwise, so it can be called every second.
        """
        with self._lock:
            with suppress(OSError):
                status = lab.folder.database.stat()
                if (state := (status.st_size, status.st_mtime_ns)) != self._seen:
                    self._seen, self._changed_at = state, time.monotonic()
            changed_at = self._changed_at
            if not at_once and (changed_at is None or time.monotonic() - changed_at < QUIET_S):
                return None
            self._changed_at = None
            last = backlog(lab)
            return backup(lab) if last.destination and last.waiting else None
