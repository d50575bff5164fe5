"""The one loop that joins a session to a link and a journal, in real or in virtual time."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from rig.boards.link import Link, PortUnavailable
from rig.errors import RigError
from rig.journal.file import Journal
from rig.session.commands import Inbox
from rig.session.core import Session
from rig.session.rules import Ending
from rig.session.sinks import RecordSink

_REOPEN_S = 0.03  # a board that is back records nothing until it is found
_SHORTEST_SLEEP_S = 1e-4


def drive(
    session: Session,
    link: Link,
    journal: Journal,
    inbox: Inbox,
    sinks: Sequence[RecordSink] = (),
    meanwhile: Callable[[], None] | None = None,
) -> None:
    """Run a session to its end. Raises `RigError` only if it could not begin.

    `meanwhile` is done once, in the fifth of a second that the board takes over its greeting.
    """

    def keep_records() -> None:
        if records := session.records:
            journal.add(records)
            for sink in sinks:
                sink.add(records)
            records.clear()
        if trouble := journal.trouble():
            session.halt(Ending("fault", trouble))

    inbox.wake = link.wake
    try:
        while session.needs_board:
            try:
                link.open()
                session.link_up(link.now())
                if meanwhile:
                    _send(session.writes, link)
                    meanwhile()
                    meanwhile = None
                _exchange(session, link, inbox, keep_records)
            except RigError as error:
                session.link_down(error, link.now())
                link.close()
                wait_s = _REOPEN_S if isinstance(error, PortUnavailable) else 0.0
                _without_board(session, link, inbox, keep_records, wait_s)
        _without_board(session, link, inbox, keep_records, math.inf)
    except BaseException as error:
        session.abort(error)
        with suppress(RigError):
            link.write(session.writes.pop())
        raise
    finally:
        link.close()
        try:
            session.release()
        finally:
            keep_records()


def _send(writes: list[bytes], link: Link) -> None:
    for data in writes:
        link.write(data)
    writes.clear()


def _exchange(session: Session, link: Link, inbox: Inbox, keep_records: Callable[[], None]) -> None:
    writes = session.writes
    while True:
        if writes:
            _send(writes, link)
        keep_records()
        if not session.needs_board:
            return
        data = link.read(session.deadline)
        now = link.now()
        session.step(data, now)
        if inbox.waiting:
            inbox.deliver(session.obey)
            session.step(b"", now)


def _without_board(
    session: Session, link: Link, inbox: Inbox, keep_records: Callable[[], None], seconds: float
) -> None:
    """Let time pass, or the session end, with only its devices to see to."""
    until = link.now() + seconds
    while not session.finished:
        now = link.now()
        session.step(b"", now)
        keep_records()
        inbox.deliver(session.obey)
        if now >= until or session.finished:
            return
        link.sleep(max(min(until, session.deadline) - now, _SHORTEST_SLEEP_S))
