"""What the watch has said and has yet to say, kept so that a restart repeats and drops nothing."""

from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import msgspec

from rig.files import whole_file
from rig.lab.watch.courier import Letter

Occasion = Literal["begun", "again", "over", "summary"]


class Told(msgspec.Struct):
    """An alarm that has been reported, and has not been reported over."""

    kind: str
    text: str
    session: str  # the id of the one that it is about, if any
    colony_key: str  # what every computer calls it; empty if it is this computer's alone
    since: datetime
    told: datetime  # when it last was
    gone: datetime | None = None  # when it was first missed


class News(msgspec.Struct, frozen=True):
    """One thing to say."""

    occasion: Occasion
    text: str
    at: datetime
    colony_key: str = ""  # if so, only one computer of a colony says it


class Outgoing(msgspec.Struct):
    """A letter that some destination has yet to get."""

    letter: Letter
    to: list[str]  # the destinations' ids
    colony_keys: list[str] = []
    reached: list[str] = []


class Memory(msgspec.Struct):
    """All that passes from one watch to the next. It holds no URL."""

    format: Literal[1] = 1
    told: dict[str, Told] = {}
    times_begun: dict[str, int] = {}  # for alarms that come back under the same colony key
    summarised: date | None = None
    waiting: list[News] = []  # until it is known which computer says them
    outbox: list[Outgoing] = []
    to_finish: list[str] = []  # colony keys that were sent, which the server has yet to hear


def recall(path: Path) -> Memory | None:
    """The stored memory, or None if it is missing or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Memory)
    return None


def store(path: Path, memory: Memory) -> None:
    """Raises `OSError` or `InputError`."""
    with whole_file(path, replace=True) as scratch:
        scratch.write_bytes(msgspec.json.encode(memory))
