"""Work that may wait for a disk or a board, done off the GUI thread."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from PyQt5 import sip
from PyQt5.QtCore import QObject, Qt, QTimer, pyqtSignal

from rig.errors import RigError, explained

T = TypeVar("T")
Failed = Callable[[RigError], object]

_MOST_AT_ONCE = 128  # a flush of a whole room takes a thread for each box
# How long a busy thread may keep the GUI's waiting, each of the many times that it needs Python.
_TURN_S = 0.0002
_COLLECT_MS = 1000


class Work(QObject):
    _finished = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.pending = 0
        self._pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._closed = False
        self._finished.connect(self._deliver, Qt.QueuedConnection)  # type: ignore[call-arg]
        self._turn_s = sys.getswitchinterval()
        sys.setswitchinterval(_TURN_S)
        # Python collects garbage in any thread, and Qt's objects may only be freed in this one.
        gc.disable()
        self._collections = 0
        self._collector = QTimer(self)
        self._collector.timeout.connect(self._collect)
        self._collector.start(_COLLECT_MS)

    def run(
        self, owner: QObject, job: Callable[[], T], done: Callable[[T], object], failed: Failed
    ) -> None:
        """`done` or `failed` is called in the GUI thread, unless `owner` is gone by then."""
        if not self._closed:
            self.pending += 1
            self._pool.submit(job).add_done_callback(
                lambda future: self._finished.emit((owner, future, done, failed))
            )

    def close(self) -> None:
        """Wait for what was begun, so that no record or backup is left half made."""
        self._closed = True
        self._pool.shutdown()
        self._collector.stop()
        sys.setswitchinterval(self._turn_s)
        gc.enable()

    def _deliver(
        self, result: tuple[QObject, Future[Any], Callable[[Any], object], Failed]
    ) -> None:
        owner, future, done, failed = result
        self.pending -= 1
        if self._closed or sip.isdeleted(owner):
            return
        if (error := future.exception()) is None:
            done(future.result())
            return
        failed(explained(error))
        if not isinstance(error, RigError | OSError):
            raise error  # for its traceback

    def _collect(self) -> None:
        self._collections += 1
        gc.collect(1 if self._collections % 60 else 2)


class Latest(Generic[T]):
    """Runs one job at a time. Of those asked for meanwhile only the last runs, and is heard."""

    def __init__(
        self, work: Work, owner: QObject, done: Callable[[T], object], failed: Failed
    ) -> None:
        self.busy = False
        self._work, self._owner, self._done, self._failed = work, owner, done, failed
        self._next: Callable[[], T] | None = None

    def run(self, job: Callable[[], T]) -> None:
        if self.busy:
            self._next = job
            return
        self.busy = True
        self._work.run(
            self._owner,
            job,
            lambda result: self._over(self._done, result),
            lambda error: self._over(self._failed, error),
        )

    def _over(self, tell: Callable[[Any], object], what: object) -> None:
        self.busy, waiting, self._next = False, self._next, None
        if waiting:
            self.run(waiting)
        else:
            tell(what)
