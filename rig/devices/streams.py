"""Writing what devices sample: append-only files of rows, beside the journal that names them.

A file has no header and no framing, so one that was cut off is whole up to its last full row.
"""

import os
import threading
from collections import deque
from contextlib import suppress
from io import FileIO
from itertools import count
from pathlib import Path

STREAMS = "streams"
_WRITE_EVERY_S = 0.25
_WRITES_FOR_EACH_SYNC = 8
_BATCH_BYTES = 1 << 18
_MOST_WAITING_BYTES = 32 << 20  # minutes of the fastest stream
_LAST_WRITE_S = 10.0


class StreamFiles:
    """The files of one session's streams. If `live`, a thread writes and syncs them."""

    def __init__(self, folder: Path, *, live: bool) -> None:
        self._folder = folder
        self._given: set[Path] = set()
        self._files: dict[str, FileIO] = {}
        self._waiting: deque[tuple[str, bytes]] = deque()
        self._added_bytes = self._taken_bytes = 0
        self._error: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True) if live else None

    def new_file(self, device: str, stream: str) -> str:
        """Begin a file, and return its path within the session's folder."""
        names = (f"{STREAMS}/{device}.{stream}.{number}.bin" for number in count(1))
        name = next(name for name in names if self._take(self._folder / name))
        self.append(name, b"")
        return name

    def unused_path(self, name: str) -> Path:
        """A path in the session's folder for another program's file: `top.mkv`, `top.2.mkv`."""
        first = self._folder.resolve() / Path(name).name
        later = (first.with_stem(f"{first.stem}.{number}") for number in count(2))
        return first if self._take(first) else next(filter(self._take, later))

    def append(self, file: str, rows: bytes) -> None:
        """Add to a file, without waiting for the disk."""
        if self._error:
            return
        self._waiting.append((file, rows))
        self._added_bytes += len(rows)
        waiting_bytes = self._added_bytes - self._taken_bytes
        if not self._thread:
            if waiting_bytes > _BATCH_BYTES:
                self._write()
        elif waiting_bytes > _MOST_WAITING_BYTES:
            self._error = "the disk does not keep up"
        elif not self._thread.ident:
            self._thread.start()

    def trouble(self) -> str | None:
        """Why the session should stop, if it should."""
        return self._error and f"cannot write to {self._folder / STREAMS}: {self._error}"

    def close(self) -> None:
        """Write and sync all that is left. It may be called again."""
        if self._closing.is_set():
            return
        self._closing.set()
        if self._thread and self._thread.ident:
            self._thread.join(_LAST_WRITE_S)
            if self._thread.is_alive():
                self._error = "the disk has stopped answering"
                return
        self._write(sync=True)
        for file in self._files.values():
            with suppress(OSError):
                file.close()

    def discard(self) -> None:
        """After `close`, remove the files of a session that never began."""
        with suppress(OSError):
            for name in self._files:
                (self._folder / name).unlink()
            (self._folder / STREAMS).rmdir()

    def _take(self, path: Path) -> bool:
        is_free = path not in self._given and not os.path.lexists(path)
        self._given.add(path)
        return is_free

    def _keep_writing(self) -> None:
        for turn in count(1):
            if self._closing.wait(_WRITE_EVERY_S):
                return
            self._write(sync=turn % _WRITES_FOR_EACH_SYNC == 0)

    def _write(self, *, sync: bool = False) -> None:
        """After a failure nothing more is written, since a gap would shift all later rows."""
        batches: dict[str, list[bytes]] = {}
        for _ in range(len(self._waiting)):
            name, rows = self._waiting.popleft()
            batches.setdefault(name, []).append(rows)
            self._taken_bytes += len(rows)
        try:
            for name, pieces in batches.items():
                file = self._file(name)
                data = b"".join(pieces)
                while data:
                    data = data[file.write(data) :]
            for file in self._files.values() if sync else ():
                os.fsync(file.fileno())
        except OSError as error:
            self._error = error.strerror
            self._waiting = deque(maxlen=0)

    def _file(self, name: str) -> FileIO:
        if name not in self._files:
            (self._folder / STREAMS).mkdir(exist_ok=True)
            self._files[name] = FileIO(self._folder / name, "x")
        return self._files[name]
