"""Saving a live session's wire trace beside its journal whenever something goes wrong."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from rig.boards.wire_trace import SUFFIX, TracedLink, packed
from rig.errors import RigError
from rig.files import whole_file
from rig.journal.records import BoardCountsRecord, BreakRecord, ClockFaultRecord, EndRecord, Record

MOST_TRACES = 5  # in one folder. The last is replaced, so the first faults and the latest stay
_LAST_SAVE_S = 5.0  # how long a session that is over waits for a slow disk
_MAY_BE_FAULTS = frozenset({BreakRecord, ClockFaultRecord, BoardCountsRecord, EndRecord})


def traces_in(folder: Path) -> list[Path]:
    """A session's trace files, oldest first."""
    return sorted(folder.glob(f"wire-*{SUFFIX}"))


class TraceSaver:
    """Watches a session's records, and saves the trace in a thread of its own after a fault.

    `earlier` are records of what happened before this process, of which it has no bytes.
    """

    def __init__(self, link: TracedLink, folder: Path, earlier: Sequence[Record] = ()) -> None:
        self._link = link
        self._folder = folder
        self._earlier = earlier
        # A later snapshot holds an earlier one, so faults that outrun the disk share a file.
        self._unsaved: deque[list[bytes]] = deque(maxlen=1)
        self._writer = ThreadPoolExecutor(1, "trace")

    def add(self, records: Iterable[Record]) -> None:
        """Have the trace saved if any of these tells of a fault. It never waits."""
        for record in records:
            if type(record) in _MAY_BE_FAULTS and self._is_new_fault(record):
                self._unsaved.append(self._link.snapshot())
                self._writer.submit(self._save)
                return

    def close(self) -> None:
        """Let the last save finish, unless the disk is stuck."""
        wait([self._writer.submit(self._save)], _LAST_SAVE_S)
        self._writer.shutdown(wait=False)

    def _is_new_fault(self, record: Record) -> bool:
        if isinstance(record, EndRecord) and record.reason != "fault":
            return False
        return record not in self._earlier

    def _save(self) -> None:
        if not self._unsaved:
            return
        content = packed(self._unsaved.pop())
        paths = [self._folder / f"wire-{n + 1}{SUFFIX}" for n in range(MOST_TRACES)]
        try:
            path = next((each for each in paths if not each.exists()), paths[-1])
            with whole_file(path, replace=True) as scratch:
                scratch.write_bytes(content)
        except (OSError, RigError) as error:  # the session matters more than its trace
            logging.getLogger(__name__).warning("The wire trace was not saved: %s", error)
