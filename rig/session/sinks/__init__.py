"""What follows a session's records as they are made, and can never hold it up."""

from collections.abc import Iterable
from typing import Protocol

from rig.journal.records import Record


class RecordSink(Protocol):
    """What is shown a session's records in the control loop, and so must never wait."""

    def add(self, records: Iterable[Record]) -> None:
        """Take note of these."""
