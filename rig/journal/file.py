"""The journal: one append-only file of JSON records, from which all else is derived.

This module writes and reads it. `records.py` says what can be in it.
"""

import errno
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Union

import msgspec

import rig.devices.records  # noqa: F401  # so that its records are among those below
from rig.errors import InputError, RigError
from rig.journal.migrations import Migration, steps_from
from rig.journal.records import HeaderRecord, Record
from rig.journal.salvage import salvaged_header

JOURNAL = "journal.jsonl"
SYNC_EVERY_S = 0.5
_IDLE_S = 2.0  # how often a thread with nothing to do shows that it is not stuck
STALL_S = 10.0
_BATCH = 2000
_ENCODER = msgspec.json.Encoder(enc_hook=str)
_ANY_RECORD = Union[tuple(Record.__subclasses__())]  # type: ignore[valid-type]  # noqa: UP007
_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(_ANY_RECORD)
_MISFITS = (msgspec.DecodeError, ValueError, RecursionError, RigError)


class JournalReader:
    """Reads a journal that may be damaged, in an older format, or still growing.

    A line that is not a whole record of a known type is passed over, and counted.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.damaged_lines = 0
        self.on_damaged: Callable[[bytes], object] | None = None  # is given each such line
        self._offset = 0
        self._begun = False
        self._steps: list[Migration] = []

    def new_records(self) -> Iterator[Record]:
        """The records written since the last call. A newer format is an `InputError`."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                record = (None if self._begun else self._header(line)) or self._record(line)
                if record is None and not line.endswith(b"\n"):
                    return  # torn, or still being written
                self._offset += len(line)
                if record is None:
                    self.damaged_lines += bool(line.strip())
                    if self.on_damaged and line.strip():
                        self.on_damaged(line)
                else:
                    self._begun = True
                    yield record

    def _record(self, line: bytes) -> Record | None:
        try:
            if not self._steps:
                return _DECODER.decode(line)
            raw = msgspec.json.decode(line, type=dict)
            for step in self._steps:
                raw = step(raw)
            return _DECODER.decode(_ENCODER.encode(raw))
        except (*_MISFITS, KeyError, TypeError):  # a step may trip over a damaged record
            return None

    def _header(self, line: bytes) -> HeaderRecord | None:
        try:
            raw = msgspec.json.decode(line, type=dict)
        except _MISFITS:
            return None
        if raw.get("type") != "header" and "box_text" not in raw:
            return None
        version = raw.get("format")
        self._steps = steps_from(version if type(version) is int and version > 0 else 1, self.path)
        for step in self._steps:
            with suppress(KeyError, TypeError, ValueError):  # what it leaves is checked below
                raw = step(raw)
        header = salvaged_header(raw)
        self.damaged_lines += bool(header.damaged)
        return header


def require_journal(folder: Path) -> None:
    """Raise `InputError` unless this is a session's folder."""
    if not (folder / JOURNAL).is_file():
        found = f"it has no {JOURNAL}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a session's folder: {found}")


def read_header(folder: Path) -> HeaderRecord | None:
    """The journal's first record, or None if the session was cut off before that."""
    first = next(JournalReader(folder).new_records(), None)
    return first if isinstance(first, HeaderRecord) else None


class Journal:
    """Writes a journal in batches from the caller's thread, which suits virtual time."""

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
        """Queue records to be written."""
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
        """Whether the disk has stopped answering."""
        return isinstance(self._error, TimeoutError)

    def close(self) -> None:
        """Write and sync all that is left. What the disk will not take is saved elsewhere."""
        self._write()
        self._sync()
        with suppress(OSError):
            if not self.path.exists():
                self._copy_elsewhere()
        self._file.close()
        self._save_elsewhere()

    def _serialised(self) -> bytes:
        records = [self._queue.popleft() for _ in range(len(self._queue))]
        try:
            return _ENCODER.encode_lines(records)
        except UnicodeEncodeError:
            return b"".join(map(_with_bad_letters_replaced, records))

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
    """Writes and syncs a journal from its own threads, so that no disk holds up the session."""

    def __init__(self, folder: Path, *, append: bool = False) -> None:
        super().__init__(folder, append=append)
        for each in (folder, folder.parent):
            _sync_folder(each)
        self._closing = threading.Event()
        self._added = threading.Event()
        self._written = threading.Event()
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


def _with_bad_letters_replaced(record: Record) -> bytes:
    """A record's line, with `?` for each byte of a name or path that was not text."""
    plain = msgspec.to_builtins(record, enc_hook=str)
    text = json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
    return f"{text}\n".encode(errors="replace")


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
