"""Checking a fact from the colony, as anything that a person types is checked.

One of a kind that this Rig does not know is passed, to be stored and handed on unread.
"""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

import msgspec

from rig.errors import InputError
from rig.lab.colony.sheet_import import SheetRead
from rig.lab.records import subjects
from rig.lab.sharing import shared_files
from rig.lab.storage import fact_kinds as kinds
from rig.lab.storage.facts import StoredFact
from rig.lab.storage.settings import read_limits

MAX_FACT = 1_000_000  # characters
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)  # of a fact, or of a session, which can name a folder
_MOST_LABELS = 2000  # characters, in all of a fact's other columns together
_YEARS = range(1971, 3000)
_LAST_TICK = 2**53
_MOST = 1e7  # microlitres, grams or seconds: beyond any animal's day, and safe to reckon with
_LAST_S = 3e10  # since 1970
_MOST_DAYS = 366


class _Details(msgspec.Struct):
    """The types of a subject's details."""

    species: str = "mouse"
    sex: str = ""
    born: date | None = None
    strain: str = ""
    baseline_g: float | None = None
    implant_g: float = 0.0
    curriculum: str = ""


@cache
def decoders() -> dict[str, msgspec.json.Decoder[Any]]:
    """For each kind that this Rig knows, by its tag."""
    known = [each for each in vars(kinds).values() if each in kinds.Statement.__subclasses__()]
    return {str(e.__struct_config__.tag): msgspec.json.Decoder(e) for e in (*known, SheetRead)}


def fault_of(row: StoredFact) -> str | None:
    """Why the fact cannot be used, if so."""
    try:
        _check(row)
    except (InputError, msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        return str(error)[:200]
    return None


def _check(row: StoredFact) -> None:
    labels = row.computer + row.who + row.kind + row.topic + row.contest + (row.replaces or "")
    _need(len(row.says) <= MAX_FACT and len(labels) <= _MOST_LABELS, "it is too long")
    _need(_ID.fullmatch(row.id), "its id is not one")
    _need(0 <= row.tick < _LAST_TICK and row.knew >= 0, "its place in order is impossible")
    _check_subject(row.subject)
    _day_of(row.entered)
    day = _day_of(row.at)
    if not (decoder := decoders().get(row.kind)):
        return
    says = decoder.decode(row.says)
    if check := _CHECKS.get(row.kind):
        check(says, row)
    indexed = (row.topic, row.last_day) == (says.topic, says.last_day(day).isoformat())
    contest = says.contest(day) or row.contest  # a newer Rig may have more of them
    _need(indexed and row.contest == contest, "it does not match its index")


def _need(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


@lru_cache(maxsize=10_000)
def _check_subject(name: str) -> None:
    _need(not name or subjects.checked_name(name, "a subject's id") == name, "its subject is odd")


@lru_cache(maxsize=16)
def _day_of(text: str) -> date:
    moment = datetime.fromisoformat(text)
    _need(moment.tzinfo and moment.year in _YEARS, "its time is impossible, or has no zone")
    _need(text.startswith(moment.date().isoformat()), "its time is not in the usual form")
    return moment.date()


def _added(says: kinds.SubjectAdded, row: StoredFact) -> None:
    _need(says.details.keys() >= subjects.Subject.__dataclass_fields__.keys(), "it lacks details")
    named = (says.details["id"], says.folded) == (row.subject, subjects.folded(row.subject))
    _need(row.subject and named, "it adds another subject than it is about")
    _details(says.details)


def _changed(says: kinds.DetailsChanged, _: StoredFact) -> None:
    _need(not says.details.keys() & {"id", "virtual"}, "it changes what cannot be changed")
    _details(says.details)


def _details(details: dict[str, Any]) -> None:
    typed = msgspec.convert(details, _Details)
    _need(typed.species in subjects.SPECIES, "its species is unknown")
    _need(typed.baseline_g is None or 1 <= typed.baseline_g < _MOST, "its baseline is impossible")
    _need(0 <= typed.implant_g < _MOST, "its implant is impossible")


def _session(says: kinds.SessionBooked, _: StoredFact) -> None:
    _need(_ID.fullmatch(says.session), "its session's id is not one")
    _need(0 <= says.duration_s < _MOST and says.trials >= 0, "its length is impossible")
    for day in says.water:
        volumes = (day.earned_ul, day.free_ul, day.doubtful_ul, day.unconfirmed_ul)
        possible = min(volumes) >= 0 and max(volumes) < _MOST and 0 <= day.days_on < _MOST_DAYS
        _need(possible, "its water is impossible")


def _water(says: kinds.TopUpGiven | kinds.TopUpPlanned, _: StoredFact) -> None:
    _need(0 < says.volume_ul < _MOST, "its volume is impossible")


def _weight(says: kinds.WeightTaken, _: StoredFact) -> None:
    _need(0 < says.grams < _MOST, "its weight is impossible")


def _stage(says: kinds.StageDecided, _: StoredFact) -> None:
    _need(0 <= says.since_s < _LAST_S, "its time is impossible")


def _status(says: kinds.StatusSet, _: StoredFact) -> None:
    _need(says.status in subjects.STATUSES, "its status is unknown")


_CHECKS: dict[str, Callable[[Any, StoredFact], object]] = {
    "subject": _added,
    "details": _changed,
    "session": _session,
    "top_up": _water,
    "planned_top_up": _water,
    "weight": _weight,
    "stage": _stage,
    "status": _status,
    "limits": lambda says, _: read_limits(says.limits),
    "file": lambda says, _: shared_files.check_name(says.name),
}
