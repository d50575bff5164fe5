"""The journal: one append-only file of JSON records, from which all else is derived.

docs/data.md lists the records. Each has a `type`, and a time `t` in seconds.
"""

import errno
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import orjson

from rig.errors import InputError

FORMAT = 1
JOURNAL = "journal.jsonl"
SYNC_EVERY_S = 0.5
_IDLE_S = 2.0  # how often a thread with nothing to do shows that it is not stuck
STALL_S = 10.0
_BATCH = 2000
_ENCODER = msgspec.json.Encoder()

Record = dict[str, Any]


class JournalReader:
    """Reads a journal that may be torn, or still growing."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.damaged_lines = 0
        self._offset = 0

    def new_records(self) -> Iterator[Record]:
        """Those written since the last call."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                try:
                    record = orjson.loads(line)
                    is_header, _ = record["type"] == "header", record["t"]
                except (orjson.JSONDecodeError, KeyError, TypeError):
                    if not line.endswith(b"\n"):
                        return  # torn, or still being written
                    self._offset += len(line)
                    self.damaged_lines += bool(line.strip())
                    continue
                if is_header and record.get("format") != FORMAT:
                    raise InputError(
                        f"{self.path} is in format {record.get('format')}, and this Rig reads "
                        f"format {FORMAT}; update Rig"
                    )
                self._offset += len(line)
                yield record


def require_journal(folder: Path) -> None:
    if not (folder / JOURNAL).is_file():
        found = f"it has no {JOURNAL}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a session's folder: {found}")


def read_header(folder: Path) -> Record:
    """The journal's first record, or an empty one if the session was cut off before that."""
    first: Record = next(JournalReader(folder).new_records(), {})
    return first if first.get("type") == "header" else {}


class Journal:
    """Writes in batches from the caller's thread, which suits virtual time."""

    def __init__(self, folder: Path, *, append: bool = False) -> None:
        self.path = folder / JOURNAL
        self.rescue: Path | None = None  # where records went that the disk would not take
        self.copy: Path | None = None  # the folder that holds it all, if its own has gone
        self._file = self.path.open("a+b" if append else "x+b", buffering=0)
        self._had_name = self._has_name()  # some file systems never count a file's names
        self._queue: deque[Record] = deque()
        # A new line ends a torn one, which then stays in the file as it is.
        self._unwritten = b"\n" if append and _is_torn(self.path) else b""
        self._error: OSError | None = None

    def add(self, records: list[Record]) -> None:
        self._queue.extend(records)
        if len(self._queue) > _BATCH:
            self._write()

    def trouble(self) -> str | None:
        """Why the session should stop, if it should."""
        if self._error:
            return f"cannot write to {self.path}: {self._error.strerror}"
        return None

    @property
    def stalled(self) -> bool:
        return isinstance(self._error, TimeoutError)

    def close(self) -> None:
        self._write()
        self._sync()
        with suppress(OSError):
            if not self.path.exists():
                self._copy_elsewhere()
        self._file.close()
        self._save_elsewhere()

    def _serialised(self) -> bytes:
        queue = self._queue
        return _ENCODER.encode_lines([queue.popleft() for _ in range(len(queue))])

    def _write(self) -> bool:
        if not self._queue and len(self._unwritten) <= 1:
            return False
        self._unwritten += self._serialised()
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[self._file.write(self._unwritten) :]
        except OSError as error:
            self._error = error
        return True

    def _sync(self) -> None:
        try:
            _full_sync(self._file.fileno())
            if self._had_name and not self._has_name():  # writing goes on, into nothing
                raise OSError(errno.ENOENT, "it was deleted")
        except OSError as error:
            self._error = error

    def _has_name(self) -> bool:
        return os.fstat(self._file.fileno()).st_nlink > 0

    def _copy_elsewhere(self) -> None:
        folder = Path(tempfile.mkdtemp(prefix="rig-rescued-"))
        with (
            open(self._file.fileno(), "rb", closefd=False) as whole,
            (folder / JOURNAL).open("xb") as copy,
        ):
            whole.seek(0)
            shutil.copyfileobj(whole, copy)
        self.copy = folder

    def _save_elsewhere(self) -> None:
        rest = self._unwritten + self._serialised()
        if rest.strip():
            with suppress(OSError):
                handle, name = tempfile.mkstemp(prefix="rig-unwritten-", suffix=".jsonl")
                with os.fdopen(handle, "wb") as file:
                    file.write(rest)
                self.rescue = Path(name)


class DurableJournal(Journal):
    """Writes and syncs from threads of its own, so that no disk can hold up the control loop."""

    def __init__(self, folder: Path, *, append: bool = False) -> None:
        super().__init__(folder, append=append)
        for each in (folder, folder.parent):
            _sync_folder(each)
        self._closing = threading.Event()
        self._added, self._written = threading.Event(), threading.Event()
        # Each thread zeroes its own count; the control loop adds the time that it sees pass.
        self._waited_s = {"write": 0.0, "sync": 0.0}
        self._asked_at = 0.0
        jobs = (self._keep_writing, self._keep_syncing)
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def add(self, records: list[Record]) -> None:
        if records:
            self._queue.extend(records)
            self._added.set()

    def trouble(self) -> str | None:
        if (passed_s := time.monotonic() - self._asked_at) > SYNC_EVERY_S:
            self._asked_at += passed_s
            for job in self._waited_s:
                # A process that was frozen has not been waiting for the disk.
                self._waited_s[job] += min(passed_s, 2 * SYNC_EVERY_S)
            if max(self._waited_s.values()) > STALL_S:
                self._error = TimeoutError(0, f"the disk has not answered for {STALL_S:g} s")
        return super().trouble()

    def close(self) -> None:
        for event in (self._closing, self._added, self._written):
            event.set()
        for thread in self._threads:
            thread.join(0.5 if self.stalled else STALL_S)
        if any(thread.is_alive() for thread in self._threads):
            self._error = TimeoutError(0, "the disk has stopped answering")
            self._save_elsewhere()
        else:
            super().close()

    def _keep_writing(self) -> None:
        while not self._closing.is_set():
            self._added.wait(_IDLE_S)
            self._added.clear()
            if self._write():
                self._written.set()
            self._waited_s["write"] = 0.0

    def _keep_syncing(self) -> None:
        while not self._closing.is_set():
            if self._written.wait(_IDLE_S) and not self._closing.wait(SYNC_EVERY_S):
                self._written.clear()
                self._sync()
            self._waited_s["sync"] = 0.0


def _is_torn(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"


def _full_sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Make a new file's name outlast a power cut. Windows neither needs nor allows this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
