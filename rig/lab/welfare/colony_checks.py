"""The concerns that come of sharing a colony: a stale view, and what was done while apart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec

from rig.errors import Remedy
from rig.lab.concerns import Concern, Level
from rig.lab.lab import Lab
from rig.lab.records.colony_state import ColonyState, colony_state, span
from rig.lab.records.subjects import RETIRED
from rig.lab.storage import facts
from rig.lab.storage.colony_view import FRESH_S
from rig.lab.storage.facts import CLOCK_SLACK, StoredFact
from rig.lab.welfare.animal_facts import SessionInBrief
from rig.lab.welfare.checks import Case, Found
from rig.lab.welfare.water import millilitres
from rig.units import counted

STALE_S = 300.0
STALE_ALARM_S = 3600.0
NOT_ACKNOWLEDGED = ("colony_clash", "computer_silent")  # though they are about a subject

# By a contest's first word, which is its facts' kind: what was done, and the field that says how.
_CONTESTS = {
    "top_up": ("was topped up", "volume_ul"),
    "stage": ("was moved", "stage"),
    "status": ("had its status set", "status"),
    "details": ("had its details changed", "details"),
    "column": ("had its {} set", "value"),
    "parameter": ("had its {} set", "value"),
    "hold": ("was held or released", "held"),
    "limits": ("was given limits", "limits"),
}


def about_sharing(lab: Lab, colony: ColonyState | None) -> Iterator[Concern]:
    """All that is wrong with the lab's link to its colony. Nobody can acknowledge these."""
    if not colony:
        return
    now = lab.now()
    yield from _out_of_touch(colony, now)
    for name, theirs in colony.clashes.items():
        fact = (
            f"{name} is also the id of an animal in the colony ({theirs}), "
            "so nothing about either is exchanged"
        )
        yield Concern("alarm", "colony_clash", fact, Remedy.SETTLE_CLASH, name, since=now)
    for level, kind, fact, remedy in _standing_faults(colony, now):
        yield Concern(level, kind, fact, remedy, since=now)
    for computer, session in colony.running:
        if computer.silent_s > FRESH_S:
            where = f"{session.box} on {computer.name}"
            fact = f"{computer.name} has gone silent while {session.subject} ran in {session.box}"
            # It dates from the session's start, so that every computer has the same concern.
            remedy, since = Remedy.CHECK_COMPUTER, session.since
            yield Concern("alarm", "computer_silent", fact, remedy, session.subject, where, since)


def _out_of_touch(colony: ColonyState, now: datetime) -> Iterator[Concern]:
    remedy = Remedy.SYNC if colony.has_url else Remedy.JOIN_COLONY
    last = colony.exchanged
    if colony.age_s is None or colony.age_s > STALE_S or colony.error or not colony.has_url:
        when = f"since {last:%Y-%m-%d %H:%M}" if last else "yet"
        fact = f"there has been no exchange with the colony {when}"
        fact += f" ({colony.error})" if colony.error else ""
        fact += ", so what other computers have entered may be missing"
        is_long = colony.age_s is None or colony.age_s > STALE_ALARM_S
        yield Concern(
            "alarm" if is_long else "warning", "colony_stale", fact, remedy, since=last or now
        )
    since = colony.unsent_since
    if since and (colony.error or abs((now - since).total_seconds()) > FRESH_S):
        fact = f"the other computers lack {counted(colony.unsent, 'fact')} from this one"
        yield Concern("warning", "colony_unsent", fact, remedy, since=since)


def _standing_faults(
    colony: ColonyState, now: datetime
) -> Iterator[tuple[Level, str, str, Remedy | None]]:
    if abs(ahead_s := colony.clock_ahead_s) > CLOCK_SLACK.total_seconds():
        way = "ahead of" if ahead_s > 0 else "behind"
        fact = f"this computer's clock is {span(abs(ahead_s))} {way} the server's"
        yield "warning", "colony_clock", f"{fact}; set the one that is wrong", None
    offset_s = (now.utcoffset() or timedelta()).total_seconds()
    if apart := [e.name for e in colony.others if colony.hears(e) and e.utc_offset_s != offset_s]:
        fact = f"this computer's time zone is not that of {', '.join(apart)}"
        yield "warning", "colony_zone", f"{fact}, so their days begin at different moments", None
    count, why = colony.refused
    if count:
        fact = f"the colony has {counted(count, 'fact')} that cannot be used, such as {why}"
        yield "warning", "colony_refused", fact, None
    if colony.newer_kinds:
        fact = f"a newer Rig has entered facts that this one cannot read ({colony.newer_kinds[0]})"
        yield "warning", "colony_newer", f"{fact}; update Rig", None
    for files, remedy in (
        (colony.file_conflicts, Remedy.SETTLE_FILE),
        (colony.file_problems, None),
    ):
        for name, words in files.items():
            # The limits that protect the animals may not be those that somebody believes.
            level: Level = "alarm" if name == "lab.yaml" else "warning"
            yield level, "colony_file", f"{name} {words}", remedy


def maybe_elsewhere(lab: Lab, subject: str) -> Iterator[Concern]:
    """Before a session: a refusal if it runs on another computer, or a question if it may."""
    if not (colony := colony_state(lab)):
        return
    for claim in colony.sessions_elsewhere():
        if running := claim.conflict(subject, None):
            yield running
            return
    doubts = [
        f"it was in {each.box} on {computer.name} when that was last heard from"
        for computer, each in colony.running
        if each.subject == subject
    ]
    if not colony.fresh:
        doubts.append("this computer is out of touch with the colony")
    last = lab.facts(SessionInBrief, subject, most=1)
    if last and last[0].received:
        there = [each for each in colony.others if each.host == last[0].computer]
        if there and not any(map(colony.hears, there)):
            doubts.append(f"it last ran on {last[0].computer}, which is out of touch")
    if doubts:
        fact = f"{subject} may be running on another computer: {doubts[0]}"
        yield Concern("confirm", "elsewhere", fact, None if colony.fresh else Remedy.SYNC)


def contests(lab: Lab) -> defaultdict[str, list[str]]:
    """By subject, the things that were settled by people who did not know of each other."""
    found = defaultdict(list)
    with lab.reading() as db:
        for subject, contest in db.execute("SELECT subject, contest FROM contested ORDER BY 1, 2"):
            found[subject].append(contest)
    return found


def entered_apart(case: Case, own_contests: Sequence[str]) -> Found:
    """Both entries are kept. Two top-ups both count, and of anything else the later one does."""
    for contest in own_contests if case.status != RETIRED or case.days else ():
        word, _, detail = contest.partition(" ")
        if word not in _CONTESTS:
            continue
        did, field = _CONTESTS[word]
        with case.lab.reading() as db:
            entries = facts.in_contest(db, case.facts.subject.id, contest)
        if any(each.kind != word for each, _ in entries):
            continue  # a newer Rig's, which this one cannot word
        pairs = {
            cause: (earlier, later)
            for earlier, later in _unaware(entries)
            if case.open("entered_apart", cause := f"{earlier.id} {later.id}")
            if word == "top_up" or _differ(_said(earlier, field), _said(later, field))
        }
        if not pairs:
            continue
        involved = sorted(
            {e for pair in pairs.values() for e in pair}, key=lambda e: (e.tick, e.id)
        )
        listed = " and ".join(_worded(each, field) for each in involved)
        outcome = f"all count for {detail}" if word == "top_up" else "the last stands"
        fact = f"{did.format(detail)} on computers that were apart: {listed}; {outcome}"
        since = datetime.fromisoformat(involved[-1].entered)
        yield case.found("warning", "entered_apart", fact, Remedy.SETTLE_APART, since), list(pairs)


def _unaware(entries: list[tuple[StoredFact, bool]]) -> Iterator[tuple[StoredFact, StoredFact]]:
    """Pairs of standing facts, of which the later was entered without knowing of the earlier.

    A fact says how many it knew, and not which. Those it missed are the ones that knew as much as
    it did, and then the latest of other computers.
    """
    for place, (later, stands) in enumerate(entries):
        missed = place - later.knew
        if stands and missed > 0:
            likeliest_last = sorted(
                entries[:place],
                key=lambda e: (e[0].knew >= later.knew, e[0].computer != later.computer),
            )
            yield from ((earlier, later) for earlier, too in likeliest_last[-missed:] if too)


def _said(fact: StoredFact, field: str) -> Any:
    return msgspec.json.decode(fact.says).get(field)


def _differ(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return any(one[key] != other[key] for key in one.keys() & other.keys())
    return bool(one != other)


def _worded(fact: StoredFact, field: str) -> str:
    said = _said(fact, field)
    if field == "volume_ul":
        said = millilitres(said)
    elif field == "held":
        said = "held" if said else "released"
    elif isinstance(said, dict):
        said = ", ".join(f"{key} {value}" for key, value in said.items())
    entered = datetime.fromisoformat(fact.entered)
    return f"{said or 'nothing'} ({fact.who} on {fact.computer}, {entered:%Y-%m-%d %H:%M})"
