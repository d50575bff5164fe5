"""Which of the processes that watch one lab sends its alerts: the one that holds a lock."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Lead:
    """The system frees the lock of a process that dies, and another then takes it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "lead.lock"
        self._lock = FileLock(self._path, timeout=0, thread_local=False)
        self._locked_file = 0
        self._is_anothers = False

    def is_ours(self) -> bool:
        """Take the lead if it is free. If the disk fails, whoever did not give way last has it."""
        try:
            self._path.parent.mkdir(exist_ok=True)  # but never the lab's own folder
            # A lock on a file that was deleted or replaced keeps nobody out.
            if self._lock.is_locked and self._file_number() != self._locked_file:
                self.give_up()
            if not self._lock.is_locked:
                self._lock.acquire()
                self._locked_file = self._file_number()
            self._is_anothers = False
        except Timeout:
            self._is_anothers = True
        except OSError:
            pass
        return not self._is_anothers

    def give_up(self) -> None:
        """Leave it to another."""
        with suppress(OSError):
            self._lock.release()

    def _file_number(self) -> int:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return -1
