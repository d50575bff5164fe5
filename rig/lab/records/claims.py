"""What is running on which board, and what was cut off.

A process claims its subject and its board with a small file, and holds a lock on it. The system
frees the lock of a process that dies, so a claim never blocks for longer than its owner lives.
`open_sessions` only looks. `book_dead_sessions` is the step that puts their water on record.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import orjson
from msgspec import Struct

from rig.errors import InputError, RigError
from rig.files import whole_file
from rig.journal.file import JOURNAL
from rig.lab.concerns import Concern, Unsettled
from rig.lab.lab import Lab

# Locks and journals are slow to import, and a look at a lab in which nothing runs needs neither.
if TYPE_CHECKING:
    from rig.journal.summary import Summary
    from rig.lab.records import stages
    from rig.lab.records.history import Tally

FORMAT = 1
SESSION = "session"
_OFFERED_FOR = timedelta(hours=12)  # how long a cut-off session stays on the list
_GLANCE_S = 0.5  # the longest that a look waits for another process
NOT_BOOKED = "its process ended, and its water is not in the records yet"


@dataclass(frozen=True)
class Claim:
    id: str
    kind: str  # session, flush, calibration or self-test
    subject: str
    recorded: bool  # whether it counts for that subject
    box: str
    place: str | None  # the board or port; None in virtual time, where boards are free
    protocol: str
    folder: Path
    since: datetime
    # `unrecorded`: it is over, but its journal or the database could not be used.
    state: Literal["running", "cut off", "unrecorded"] = "running"
    message: str = ""
    found_dead_s: float = 0.0  # when it was booked as cut off, in seconds since 1970

    def conflict(self, subject: str | None, place: str | None) -> Concern | None:
        if self.state != "running":
            return None
        if self.recorded and self.subject == subject:
            text = f"{subject} is already running in {self.box}, since {self.since:%H:%M}"
            return Concern("refuse", "running", text)
        if place and self.place == place:
            what = f"{self.subject}'s session" if self.kind == SESSION else f"a {self.kind}"
            return Concern("refuse", "board", f"{self.box} is in use by {what}")
        return None


def open_sessions(lab: Lab) -> list[Claim]:
    """All that runs or was lately cut off, oldest first. It needs no database, and writes nothing.

    A session that died and is not booked yet is cut off, with the message `NOT_BOOKED`.
    """
    if not any(lab.folder.running.glob("*.json")):
        return []
    claims = []
    with ExitStack() as stack:
        with suppress(RigError, OSError):  # without the gate, a claim may be seen as it changes
            stack.enter_context(_gate(replace(lab, wait_s=_GLANCE_S / 2)))
        for claim in _all(lab):
            if claim.state != "running" or _is_held(lab, claim):
                claims += [] if _has_lapsed(lab, claim) else [claim]
            elif claim.kind == SESSION and _path(lab, claim, ".json").exists():
                claims.append(replace(claim, state="cut off", message=NOT_BOOKED))
    return claims


def book_dead_sessions(lab: Lab) -> list[Claim]:
    """Put every session whose process died on record. Returns what `open_sessions` then would."""
    if not any(lab.folder.running.glob("*.json")):
        return []
    with _gate(lab):
        return _caught_up(lab)


def try_booking_dead_sessions(lab: Lab) -> None:
    """For a shell that is about to show the records, which a full disk or a lock must not stop."""
    with suppress(RigError, OSError):
        book_dead_sessions(replace(lab, wait_s=_GLANCE_S))


def rename(lab: Lab, session: str, subject: str) -> bool:
    """Show a listed session under the subject that it now counts for. False if it is not listed."""
    with _gate(lab):
        found = [each for each in _all(lab) if each.id == session]
        for claim in found:
            _write(lab, replace(claim, subject=subject))
    return bool(found)


def session_named(lab: Lab, name: str, state: Literal["running", "cut off"]) -> Path:
    """The folder of the one session in that state whose subject or box has this name."""
    listed = [each for each in open_sessions(lab) if each.kind == SESSION and each.state == state]
    found = [
        e.folder for e in listed if name.casefold() in (e.subject.casefold(), e.box.casefold())
    ]
    if len(found) > 1:
        folders = "".join(f"\n  {each}" for each in found)
        raise InputError(f"'{name}' has {len(found)} {state} sessions; give one's folder:{folders}")
    if not found:
        others = ", ".join(f"{each.subject} in {each.box}" for each in listed) or "none"
        raise InputError(
            f"'{name}' is not a session's folder, nor the subject or box of a {state} session "
            f"({state}: {others})"
        )
    return found[0]


def dismiss(lab: Lab, session: str) -> None:
    """Take a session that is not running off the list. Its data and records stay."""
    listed = book_dead_sessions(lab)
    found = [each for each in listed if each.id == session and each.state != "running"]
    if not found:
        raise InputError(f"no cut-off session has the id '{session}'")
    with _gate(lab):
        _forget(lab, found[0])


class Holder(Struct):
    """What the owner of a claim may do with it."""

    lab: Lab
    claim: Claim
    booked: bool = False

    def conclude(self, summary: Summary, tally: Tally) -> stages.Decision | None:
        """Put the ended session on record, and judge its subject's stage."""
        self.claim, decision = _booked(self.lab, self.claim, summary, tally)
        self.booked = True
        return decision


@contextmanager
def holding(lab: Lab, claim: Claim) -> Iterator[Holder]:
    """Raises `Unsettled` if the subject or the board is taken. With no lab, it claims nothing."""
    from filelock import FileLock

    holder = Holder(lab, claim)
    if not lab.begun:
        yield holder
        return
    lock = FileLock(_path(lab, claim, ".lock"))
    with _gate(lab):
        others, subject = _caught_up(lab), claim.subject if claim.recorded else None
        if conflicts := [c for each in others if (c := each.conflict(subject, claim.place))]:
            raise Unsettled(conflicts)
        if _is_held(lab, claim):
            raise InputError(f"the session in {claim.folder} is still running")
        _write(lab, claim)
        lock.acquire()
        for each in others:
            superseded = each.recorded and each.subject == subject and each.id != claim.id
            if superseded and each.state == "cut off" and claim.kind == SESSION:
                _forget(lab, each)
    try:
        yield holder
    finally:
        # If this fails, the next look at the claims finishes the job.
        with suppress(RigError, OSError), _gate(lab):
            lock.release()
            if not holder.booked:
                _after_death(lab, claim, never_began=not claim.folder.exists())
            elif holder.claim.state == "running":
                _forget(lab, claim)
            else:
                _write(lab, holder.claim)
        lock.release()


def _is_held(lab: Lab, claim: Claim) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(_path(lab, claim, ".lock"), timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return True  # it cannot be asked, as on a read-only disk; if it is dead, its silence tells


@contextmanager
def _gate(lab: Lab) -> Iterator[None]:
    """Claims are made, probed and removed by one process at a time."""
    from filelock import FileLock, Timeout

    lab.folder.running.mkdir(exist_ok=True)
    wait_s = 2 * lab.wait_s  # its holder may be waiting for the database
    try:
        held = FileLock(lab.folder.running / "gate.lock").acquire(wait_s, poll_interval=0.005)
    except Timeout:
        raise RigError(f"another Rig process has kept {lab.folder.path} busy; end it") from None
    with held:
        yield


def _all(lab: Lab) -> list[Claim]:
    found = (_read(lab, path) for path in lab.folder.running.glob("[!.]*.json"))
    return sorted(filter(None, found), key=lambda each: each.since)


def _has_lapsed(lab: Lab, claim: Claim) -> bool:
    known_for_s = lab.now().timestamp() - max(claim.since.timestamp(), claim.found_dead_s)
    return claim.state == "cut off" and known_for_s > _OFFERED_FOR.total_seconds()


def _caught_up(lab: Lab) -> list[Claim]:
    claims = []
    for claim in _all(lab):
        if _has_lapsed(lab, claim):
            _forget(lab, claim)
        elif claim.state == "cut off" or _is_held(lab, claim):
            claims.append(claim)
        elif after := _after_death(lab, claim):
            claims.append(after)
    return claims


def _after_death(lab: Lab, claim: Claim, *, never_began: bool = False) -> Claim | None:
    from rig.journal.tables import write_tables
    from rig.lab.records import filing, history

    journal, after = claim.folder / JOURNAL, claim
    never_began = never_began or (journal.is_file() and not journal.stat().st_size)
    if claim.kind == SESSION and not never_began:
        try:
            summary, tally = history.read(claim.folder)
            after, _ = _booked(lab, claim, summary, tally)
            with suppress(OSError, RigError):
                if claim.recorded:
                    filing.tell_journal(lab, claim.folder, summary)
                write_tables(claim.folder)
        except RigError as error:
            if claim.recorded:
                after = replace(claim, state="unrecorded", message=str(error))
    if after.state == "running":
        _forget(lab, claim)
        return None
    if after != claim:
        _write(lab, after)
    return after


def _booked(
    lab: Lab, claim: Claim, summary: Summary, tally: Tally
) -> tuple[Claim, stages.Decision | None]:
    """The claim is left as `running` if nothing remains to be said of it."""
    from rig.lab.records import history, stages

    decision = None
    if claim.recorded:
        with lab.writing():
            if subject := history.book(lab, claim.folder, summary, tally):
                decision = stages.decide(lab, subject, claim.id)
                claim = replace(claim, subject=subject)
    if summary.end and summary.end.reason != "fault":
        return replace(claim, state="running", message=""), decision
    message = summary.end.message if summary.end else "its process ended"
    now_s = lab.now().timestamp()
    return replace(claim, state="cut off", message=message, found_dead_s=now_s), decision


def _path(lab: Lab, claim: Claim, suffix: str) -> Path:
    return lab.folder.running / f"{claim.id}{suffix}"


def _write(lab: Lab, claim: Claim) -> None:
    record = {"format": FORMAT, **asdict(claim), "folder": lab.folder.stored(claim.folder)}
    with whole_file(_path(lab, claim, ".json"), replace=True) as scratch:
        scratch.write_bytes(orjson.dumps(record))


def _read(lab: Lab, path: Path) -> Claim | None:
    """A file that is not a claim blocks nothing; `rig rebuild` finds any session it stood for."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        record = orjson.loads(path.read_bytes())
        if record.pop("format") == FORMAT and record["id"] == path.stem:
            since = datetime.fromisoformat(record["since"])
            return Claim(**{**record, "folder": lab.folder.path / record["folder"], "since": since})
    return None


def _forget(lab: Lab, claim: Claim) -> None:
    for suffix in (".json", ".lock"):
        with suppress(OSError):
            _path(lab, claim, suffix).unlink()
