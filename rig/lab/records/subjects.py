"""Subjects: who they are, whether their water is restricted, and the trace of what was changed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, time
from typing import Any

import msgspec

from rig.errors import InputError, Remedy, suggest
from rig.journal.header import SubjectNote
from rig.lab.lab import Lab
from rig.lab.records.limits import check_can_be_restricted
from rig.lab.storage.fact_kinds import (
    DetailsChanged,
    StageDecided,
    StatusSet,
    SubjectAdded,
    TraceLeft,
)
from rig.lab.storage.facts import CLOCK_SLACK, Fact
from rig.lab.storage.folder import TEST
from rig.text import natural

MAX_NAME = 40
MAX_TEXT = 200
# Grams that a living adult or juvenile can weigh.
SPECIES = {"mouse": (5.0, 90.0), "rat": (30.0, 1500.0), "other": (1.0, 100_000.0)}
RESTRICTED, FREE, RETIRED = STATUSES = ("restricted", "free", "retired")
_SEXES = {"m": "male", "♂": "male", "f": "female", "♀": "female", "u": "", "unknown": "", "?": ""}
_NAME = re.compile(r"[^\W_](?:[\w .#+-]*[\w#+-])?")
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\..*)?")  # no folder on Windows


@dataclass(frozen=True)
class Subject:
    id: str
    species: str = "mouse"
    sex: str = ""
    born: date | None = None
    strain: str = ""
    baseline_g: float | None = None  # on free water, without the implant
    implant_g: float = 0.0
    virtual: bool = False  # only simulated sessions count for it, and none for a real one
    curriculum: str = ""  # a name in the lab's curricula folder, or else the main one

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"born": self.born and self.born.isoformat()}

    def note(self) -> SubjectNote:
        """The subject as a journal's header has it."""
        return msgspec.convert(self.record(), SubjectNote)

    @classmethod
    def from_note(cls, note: SubjectNote) -> "Subject":
        return cls.from_record(msgspec.structs.asdict(note))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Subject":
        fields = {name: record[name] for name in cls.__dataclass_fields__}
        born = fields["born"] and date.fromisoformat(fields["born"])
        return cls(**{**fields, "born": born, "virtual": bool(fields["virtual"])})


@dataclass(frozen=True)
class TraceLine:
    """One line of a subject's trace."""

    day: date
    at: datetime
    who: str
    kind: str  # edit, status, override, confirm, struck or reassigned
    words: str


def folded(name: str) -> str:
    """Ids differ by more than letter case, as folders must on Windows and macOS."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def checked_name(name: str, what: str) -> str:
    """A name that is safe as a folder's, on any system."""
    name = unicodedata.normalize("NFC", name.strip())
    if len(name) > MAX_NAME or not _NAME.fullmatch(name) or _DEVICES.fullmatch(name):
        raise InputError(
            f"{name[: MAX_NAME + 5]!r} cannot be {what}, which also names a file: start with a "
            f"letter or digit, and use up to {MAX_NAME} of those, spaces and _ - . # +"
        )
    return name


def described(subject: Subject) -> str:
    """Enough to tell one animal from another."""
    words = [" ".join(filter(None, ("virtual" * subject.virtual, subject.sex, subject.species)))]
    words += [subject.strain] if subject.strain else []
    words += [f"born {subject.born}"] if subject.born else []
    words += [f"baseline {subject.baseline_g:g} g"] if subject.baseline_g else []
    return ", ".join(words)


def check_grams(species: str, grams: float, what: str) -> None:
    low, high = SPECIES[species]
    if not low <= grams <= high:
        raise InputError(f"{what} of {grams:g} g is outside {low:g} to {high:g} g ({species})")


def checked(subject: Subject, today: date) -> Subject:
    """The subject in Rig's own spellings; raises `InputError`."""
    name, species = checked_name(subject.id, "a subject's id"), folded(subject.species)
    if folded(name) in (TEST, "virtual"):
        raise InputError(f"'{name}' is kept for sessions that enter no record; choose another id")
    species = {"mice": "mouse", "mus musculus": "mouse", "rats": "rat"}.get(species, species)
    if species not in SPECIES:
        raise InputError(f"unknown species '{subject.species}'{suggest(species, SPECIES)}")
    sex = _SEXES.get(folded(subject.sex), folded(subject.sex))
    if sex not in ("male", "female", ""):
        raise InputError(f"unknown sex '{subject.sex}'; write male, female or unknown")
    if subject.born and subject.born > today:
        raise InputError(f"the birth date {subject.born} is in the future")
    if len(subject.strain) > MAX_TEXT:
        raise InputError(f"a strain is limited to {MAX_TEXT} characters")
    if subject.baseline_g is not None:
        check_grams(species, subject.baseline_g, "a baseline")
    if not 0 <= subject.implant_g < (subject.baseline_g or SPECIES[species][1]) / 2:
        raise InputError(f"an implant cannot weigh {subject.implant_g:g} g")
    return replace(subject, id=name, species=species, sex=sex, strain=subject.strain.strip())


def add(lab: Lab, subject: Subject, stage: str | None = None, status: str = RESTRICTED) -> Subject:
    """It starts in its curriculum's first stage, unless another is named."""
    subject, stage, status = checked_start(lab, subject, stage, status)
    with lab.writing():
        if known := find(lab, subject.id):
            raise InputError(f"there is already a subject '{known.id}'")
        enter(lab, subject, stage, status, f"Starts in {stage}.")
    return subject


def checked_start(
    lab: Lab, subject: Subject, stage: str | None, status: str
) -> tuple[Subject, str, str]:
    """A new subject, its stage and its status as `add` would record them; raises `InputError`."""
    subject = checked(subject, lab.today())
    curriculum = lab.curriculum(subject.curriculum)
    curriculum.stage(stage := stage or curriculum.first)
    if (status := _status(status)) == RESTRICTED:
        check_can_be_restricted(lab, subject.id, subject.species)
    return subject, stage, status


def enter(
    lab: Lab, subject: Subject, stage: str, status: str, words: str, *, recovered: bool = False
) -> None:
    """Record a checked subject, its first stage, and the status that it has had all day."""
    with lab.writing():
        if not lab.folder.has_subjects.exists():
            lab.folder.has_subjects.touch()
        lab.record(subject.id, SubjectAdded(folded(subject.id), subject.record(), recovered))
        lab.record(subject.id, StageDecided("start", None, stage, 0.0, words))
        midnight = lab.local(datetime.combine(lab.today(), time.min))
        lab.record(subject.id, StatusSet(status), midnight)


def find(lab: Lab, name: str) -> Subject | None:
    """The subject with this id in any letter case, with its details as they are now."""
    topic = folded(name).encode(errors="replace").decode()
    with lab.reading():
        if not (added := lab.facts(SubjectAdded, topic=topic, by_entry=True)):
            return None
        return _as_changed(added[0], lab.facts(DetailsChanged, added[0].subject, by_entry=True))


def _as_changed(added: Fact[SubjectAdded], changes: Iterable[Fact[DetailsChanged]]) -> Subject:
    details = dict(added.says.details)
    for change in changes:
        details |= change.says.details
    return Subject.from_record(details)


def get(lab: Lab, name: str) -> Subject:
    if subject := find(lab, name):
        return subject
    hint = suggest(name, [each.id for each in everyone(lab)])
    raise InputError(f"unknown subject '{name}'{hint}", remedy=None if hint else Remedy.ADD_SUBJECT)


def everyone(lab: Lab) -> list[Subject]:
    """In natural order: m2 before m10."""
    changes: dict[str, list[Fact[DetailsChanged]]] = defaultdict(list)
    with lab.reading():
        for change in lab.facts(DetailsChanged, by_entry=True):
            changes[change.subject].append(change)
        firsts = {e.says.folded: e for e in reversed(lab.facts(SubjectAdded, by_entry=True))}
    found = [_as_changed(each, changes[each.subject]) for each in firsts.values()]
    return sorted(found, key=lambda each: natural(each.id))


def edit(lab: Lab, name: str, **changes: Any) -> Subject:
    """Change a subject's details, leaving a trace. Earlier days keep the baseline they had."""
    if fixed := changes.keys() & {"id", "virtual"}:
        raise InputError(f"a subject's '{min(fixed)}' cannot be changed")
    get(lab, name)
    with lab.writing():
        old = get(lab, name)
        new = checked(replace(old, **changes), lab.today())
        if new.curriculum != old.curriculum:
            lab.curriculum(new.curriculum)
        if new.species != old.species and status_on(lab, old.id, lab.today()) == RESTRICTED:
            check_can_be_restricted(lab, old.id, new.species)
        was = old.record()
        changed = {key: value for key, value in new.record().items() if value != was[key]}
        if changed:
            lab.record(old.id, DetailsChanged(changed))
        for key, value in changed.items():
            leave_trace(lab, old.id, "edit", f"{key}: {was[key] or 'none'} to {value or 'none'}")
    return new


def set_status(lab: Lab, name: str, status: str, when: date | None = None) -> None:
    """`restricted` needs its daily water, `free` has a bottle, and `retired` is gone.

    It holds from now, or from an earlier day or moment. One that already holds is left alone.
    """
    subject, status, at = get(lab, name), _status(status), lab.moment(when)
    if status == RESTRICTED:
        check_can_be_restricted(lab, subject.id, subject.species)
    with lab.writing():
        known = statuses(lab, subject.id)
        before = [each for each in known if each.at <= at]
        misdated = known and known[-1].at > lab.now()
        if before and before[-1].says.status == status and not misdated:
            return
        fact = lab.record(subject.id, StatusSet(status), at)
        words = {RESTRICTED: "water restricted", FREE: "on free water", RETIRED: "retired"}[status]
        if when:
            words += f" from {at:%Y-%m-%d %H:%M}" if fact.late else f" from {at:%H:%M}"
        if fact.late:
            words += f", entered late on {fact.entered:%Y-%m-%d at %H:%M}"
        leave_trace(lab, subject.id, "status", words, at.date())


def statuses(lab: Lab, subject: str) -> list[Fact[StatusSet]]:
    """Each change of status, in order of time.

    One that was entered by a clock that ran ahead cannot overrule one that was entered after it.
    Nor can the status that a subject was added with, which is only a default.
    """
    kept: list[Fact[StatusSet]] = []
    for number, fact in enumerate(lab.facts(StatusSet, subject, by_entry=True)):
        if number == 0:
            initial = fact
        kept = [
            each
            for each in kept
            if each.at <= fact.at
            or (each is not initial and each.entered <= fact.entered + CLOCK_SLACK)
        ]
        kept.append(fact)
    return sorted(kept, key=lambda each: each.at)


def status_on(lab: Lab, subject: str, day: date) -> str | None:
    """The status at the end of a day. None before the subject was added."""
    return status_by(statuses(lab, subject), day, lab.today())


def status_by(changes: list[Fact[StatusSet]], day: date, today: date) -> str | None:
    """As `status_on`. Today every subject has a status, whatever the clock says."""
    so_far = [each for each in changes if each.day <= day] or (changes[:1] if day >= today else [])
    return so_far[-1].says.status if so_far else None


def began(changes: list[Fact[StatusSet]]) -> Fact[StatusSet]:
    """The change with which the last status began. Two computers may each have entered it."""
    first = changes[-1]
    for earlier in reversed(changes):
        if earlier.says.status != first.says.status:
            break
        first = earlier
    return first


def leave_trace(lab: Lab, subject: str, kind: str, words: str, day: date | None = None) -> None:
    """Add a line to what people read of a subject's history."""
    at = lab.noon(day) if day and day != lab.today() else None
    lab.record(subject, TraceLeft(kind, words), at)


def trace(lab: Lab, subject: str, first: date = date.min, last: date = date.max) -> list[TraceLine]:
    """The lines about those days, in the order of their entry."""
    return [
        TraceLine(each.day, each.entered, each.who, each.says.heading, each.says.words)
        for each in lab.facts(TraceLeft, subject, first=first, last=last, by_entry=True)
    ]


def _status(given: str) -> str:
    if folded(given) not in STATUSES:
        raise InputError(f"unknown status '{given}'{suggest(given, STATUSES)}")
    return folded(given)
