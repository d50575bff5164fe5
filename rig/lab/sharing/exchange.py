"""One exchange with the colony: read what is new there, and send what is new here.

It can be killed at any moment. A batch of facts is stored in one transaction with the number that
it reaches, and a fact that arrives twice, at either end, is known by its id.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec
from filelock import FileLock, Timeout

from rig.errors import RigError, explained
from rig.lab.lab import Lab
from rig.lab.monitor.status import BoxStatus
from rig.lab.records import claims
from rig.lab.records.colony_state import own_view
from rig.lab.sharing import presence
from rig.lab.sharing.address import ServerAddress
from rig.lab.storage import colony_tables
from rig.lab.storage.colony_view import ColonyView, write_view

EVERY_S = 2.0  # how often whatever keeps watch should exchange


@dataclass(frozen=True)
class Exchanged:
    """What came of an exchange."""

    sent: int = 0
    received: int = 0
    error: str = ""  # it holds no secret


def exchange(lab: Lab, boxes: Iterable[BoxStatus] | None = None, wait_s: float = 5.0) -> Exchanged:
    """Exchange once, if the lab has joined a colony. A failure is returned, and kept in view.

    `boxes` are shown to the other computers. `wait_s` is for another process that is exchanging.
    """
    try:
        if not has_joined(lab):
            return Exchanged()
        with one_at_a_time(lab, wait_s):
            try:
                return _exchange(lab, boxes)
            except Exception as error:
                failure = explained(error)
                with suppress(RigError, OSError):
                    view = msgspec.structs.replace(own_view(lab), error=failure.fact)
                    write_view(lab.folder, view)
                return Exchanged(error=str(failure))
    except (RigError, OSError) as error:
        return Exchanged(error=str(explained(error)))


def has_joined(lab: Lab) -> bool:
    """Whether the lab belongs to a colony, even if this copy of it has lost the address."""
    with lab.reading() as db:
        return lab.folder.colony_url.is_file() or colony_tables.read_link(db) is not None


@contextmanager
def one_at_a_time(lab: Lab, wait_s: float = 60.0) -> Iterator[None]:
    """Keep this computer's other processes from exchanging."""
    lab.folder.sharing.mkdir(exist_ok=True)
    try:
        held = FileLock(lab.folder.sharing / "exchange.lock").acquire(wait_s, poll_interval=0.02)
    except Timeout:
        raise RigError("another Rig process is still exchanging with the colony") from None
    with held:
        yield


def _exchange(lab: Lab, boxes: Iterable[BoxStatus] | None) -> Exchanged:
    lab.require()
    address = ServerAddress.of(lab.folder)  # it explains if psycopg, which these need, is missing
    from rig.lab.sharing.server import connect
    from rig.lab.sharing.transfer import Transfer

    claims.try_booking_dead_sessions(lab)
    member = own_view(lab).member
    # Facts go before word that a box is free, and are read after it. So no computer sees an animal
    # as out of its box and yet without that session's water.
    report = presence.own_report(lab, boxes)
    with connect(address) as server:
        ahead_s = (lab.now() - server.greet()).total_seconds()
        heard = lab.now()
        others = presence.read_reports(server.reports(member))
        transfer = Transfer(lab, server, str(address))
        news = transfer.run()
        server.report(member, report)
    view = ColonyView(
        member=member,
        exchanged=heard,
        clock_ahead_s=round(ahead_s),
        others=others,
        file_problems=news.problems,
        file_conflicts=news.conflicts,
    )
    write_view(lab.folder, view)
    return Exchanged(transfer.sent, transfer.received)
