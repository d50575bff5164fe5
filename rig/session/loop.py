"""The one loop that joins a session to a link and a journal, in real or in virtual time."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from rig.boards.link import Link, PortUnavailable
from rig.errors import RigError
from rig.journal.file import Journal
from rig.session.core import Session
from rig.session.rules import Ending

_REOPEN_S = 0.25


class Inbox(deque[Callable[[Session], object]]):
    """Things to do to the session, which other threads and signal handlers leave for the loop."""

    wake: Callable[[], None] | None = None

    def append(self, job: Callable[[Session], object]) -> None:
        super().append(job)
        if self.wake:
            self.wake()


def drive(session: Session, link: Link, journal: Journal, inbox: Inbox) -> None:
    """Run a session to its end. Raises `RigError` only if it could not begin."""
    inbox.wake = link.wake
    try:
        while not session.finished:
            try:
                link.open()
                session.link_up(link.now())
                _exchange(session, link, journal, inbox)
            except RigError as error:
                session.link_down(error, link.now())
                link.close()
                _keep(session, journal)
                if isinstance(error, PortUnavailable):
                    link.sleep(_REOPEN_S)
                _obey(session, inbox)
    except BaseException as error:
        session.abort(error)
        with suppress(RigError):
            link.write(session.writes.pop())
        raise
    finally:
        link.close()
        _keep(session, journal)


def _exchange(session: Session, link: Link, journal: Journal, inbox: Inbox) -> None:
    writes = session.writes
    while True:
        if writes:
            for data in writes:
                link.write(data)
            writes.clear()
        _keep(session, journal)
        if session.finished:
            return
        data = link.read(session.deadline)
        now = link.now()
        session.step(data, now)
        if inbox:
            _obey(session, inbox)
            session.step(b"", now)


def _obey(session: Session, inbox: Inbox) -> None:
    while inbox:
        inbox.popleft()(session)


def _keep(session: Session, journal: Journal) -> None:
    journal.add(session.records)
    session.records.clear()
    if trouble := journal.trouble():
        session.halt(Ending("fault", trouble))
