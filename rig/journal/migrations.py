"""Opening the journals of earlier releases. Records step up as they are read; no file changes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rig.errors import InputError

RawRecord = dict[str, Any]  # a line as JSON, before it is checked against its type
Migration = Callable[[RawRecord], RawRecord]

# The first takes a record from format 1 to 2, the next from 2 to 3, and so on. Append one whenever
# `records.FORMAT` goes up. A step must leave alone a record that is already in its new form,
# because a resume or a reassignment appends such records to an old journal.
STEPS: list[Migration] = []


def steps_from(version: int, path: Path) -> list[Migration]:
    """The steps that bring a journal's records up to date. A newer journal is an `InputError`."""
    newest = len(STEPS) + 1
    if version > newest:
        raise InputError(
            f"{path} is in format {version}, and this Rig reads up to format {newest}; update Rig"
        )
    return STEPS[version - 1 :]
