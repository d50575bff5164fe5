"""Handing a session's records to other code in the same process."""

import logging
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from rig.journal.records import Record

_CATCH_UP_S = 5.0  # how long a session that is over waits for a subscriber

Subscriber = Callable[[Record], object]


class Subscription:
    """Hands records to a subscriber in a thread of its own, where it can hold nothing up."""

    def __init__(self, subscriber: Subscriber) -> None:
        self._subscriber = subscriber
        self._batches: SimpleQueue[tuple[Record, ...] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._hand_over, daemon=True)
        self._thread.start()

    def add(self, records: Iterable[Record]) -> None:
        """Pass these on, without waiting."""
        self._batches.put(tuple(records))

    def close(self) -> None:
        """Let the subscriber catch up, unless it is stuck."""
        self._batches.put(None)
        self._thread.join(_CATCH_UP_S)

    def _hand_over(self) -> None:
        has_failed = False
        for batch in iter(self._batches.get, None):
            for record in batch:
                try:
                    self._subscriber(record)
                except Exception:
                    if not has_failed:
                        logging.getLogger(__name__).exception("A session's subscriber failed")
                    has_failed = True
