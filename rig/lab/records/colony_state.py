"""How this computer stands with its shared colony, by what it has on its own disk."""

import hashlib
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from rig import __version__
from rig.lab.lab import Lab
from rig.lab.records import claims, subjects
from rig.lab.storage import colony_tables
from rig.lab.storage.colony_view import FRESH_S, ColonyView, Computer, Occupied, read_view
from rig.lab.storage.fact_kinds import SessionBooked
from rig.units import counted


class ColonyState(Struct, frozen=True):
    """What is known of the colony, and how old that is."""

    server: str  # with no password
    member: str  # this computer's id
    has_url: bool  # false in a lab that was restored from a backup, which holds no password
    unsent: int
    unsent_since: datetime | None
    exchanged: datetime | None
    age_s: float | None  # of the last whole exchange; None if there has been none
    error: str  # why the last attempt failed, if it did
    clock_ahead_s: float
    others: tuple[Computer, ...]
    running: tuple[tuple[Computer, Occupied], ...]  # the others' sessions, as last heard
    clashes: dict[str, str]  # by a subject's id here, its namesake in the colony
    refused: tuple[int, str]  # how many of the colony's facts were not sound, and why one was not
    newer_kinds: tuple[str, ...]  # of facts that this Rig cannot read
    file_problems: dict[str, str]
    file_conflicts: dict[str, str]

    @property
    def fresh(self) -> bool:
        """Whether this computer is in touch with the server now."""
        return self.age_s is not None and self.age_s <= FRESH_S and not self.error

    @property
    def summary(self) -> str:
        """The age of the last exchange, and what waits."""
        age = "none yet" if self.age_s is None else f"{span(self.age_s)} ago"
        unsent = f"{counted(self.unsent, 'fact')} not sent yet" if self.unsent else "all sent"
        return f"Last exchange with the colony: {age}; {unsent}."

    def hears(self, other: Computer) -> bool:
        """Whether what that computer last said can be taken as how things are now."""
        return self.age_s is not None and self.age_s + other.silent_s <= FRESH_S

    def sessions_elsewhere(self) -> list[claims.Claim]:
        """Those that are known to be running on other computers."""
        return [
            claims.Claim(
                id=each.session,
                kind=claims.SESSION,
                subject=each.subject,
                recorded=True,
                box=f"{each.box} on {computer.name}",
                place=None,
                protocol="",
                folder=Path(),
                since=each.since,
            )
            for computer, each in self.running
            if self.hears(computer)
        ]


def member_id(lab: Lab) -> str:
    """It is stored nowhere, so a copy of the lab folder is another member at once."""
    return hashlib.sha256(ascii((lab.computer, str(lab.folder.path))).encode()).hexdigest()[:16]


def own_view(lab: Lab) -> ColonyView:
    """What this computer last heard, and not what the one that it was copied from did."""
    view, member = read_view(lab.folder), member_id(lab)
    return view if view.member == member else ColonyView(member=member)


def colony_state(lab: Lab) -> ColonyState | None:
    """None if the lab has joined no colony. It never touches the network."""
    with lab.reading() as db:
        link, has_url = colony_tables.read_link(db), lab.folder.colony_url.is_file()
        if not (link or has_url):
            return None
        link = link or colony_tables.ColonyLink("the colony's server")
        view = own_view(lab)
        query = f"SELECT count(*), min(entered_ms) FROM facts WHERE {colony_tables.UNSENT}"
        unsent, since_ms = db.execute(query, vars(link)).fetchone()
        query = "SELECT count(*), min(words) FROM held WHERE reason = 'refused'"
        refused, why = db.execute(query).fetchone()
        newer = db.execute("SELECT kind FROM newer_kinds WHERE rig = ?", (__version__,)).fetchall()
        clashes = colony_tables.clashes(db)
        return ColonyState(
            server=link.server,
            member=view.member,
            has_url=has_url,
            unsent=unsent,
            unsent_since=datetime.fromtimestamp(since_ms / 1000, lab.now().tzinfo)
            if unsent
            else None,
            exchanged=view.exchanged,
            age_s=abs((lab.now() - view.exchanged).total_seconds()) if view.exchanged else None,
            error=view.error,
            clock_ahead_s=view.clock_ahead_s,
            others=view.others,
            running=tuple(
                (computer, each)
                for computer in view.others
                for each in computer.running
                if subjects.folded(each.subject) not in clashes and not _is_over(lab, each)
            ),
            clashes={subjects.get(lab, name).id: words for name, words in clashes.items()},
            refused=(refused, why or ""),
            newer_kinds=tuple(row[0] for row in newer),
            file_problems=view.file_problems,
            file_conflicts=view.file_conflicts,
        )


def _is_over(lab: Lab, session: Occupied) -> bool:
    """Its account can arrive before its computer has said that the box is free."""
    booked = lab.facts(SessionBooked, topic=session.session)
    return any(each.entered > session.since for each in booked)


def span(seconds: float) -> str:
    """A length of time, roughly."""
    for unit, unit_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"
