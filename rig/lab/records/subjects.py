"""Subjects: who they are, whether their water is restricted, and the trace of what was changed."""

import re
import sqlite3
import unicodedata
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from typing import Any

import msgspec

from rig.errors import InputError, Remedy, suggest
from rig.journal.header import SubjectNote
from rig.lab.lab import Lab
from rig.lab.storage.database import insert
from rig.lab.storage.folder import TEST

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
    def from_record(cls, record: sqlite3.Row | dict[str, Any]) -> "Subject":
        fields = {name: record[name] for name in cls.__dataclass_fields__}
        born = fields["born"] and date.fromisoformat(fields["born"])
        return cls(**{**fields, "born": born, "virtual": bool(fields["virtual"])})


@dataclass(frozen=True)
class Entry:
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
    subject = checked(subject, lab.today())
    curriculum = lab.curriculum(subject.curriculum)
    curriculum.stage(stage := stage or curriculum.first)
    with lab.writing() as db:
        if known := find(lab, subject.id):
            raise InputError(f"there is already a subject '{known.id}'")
        enter(lab, subject, stage, f"Starts in {stage}.")
        insert(db, "statuses", subject=subject.id, day=str(lab.today()), status=_status(status))
    return subject


def enter(lab: Lab, subject: Subject, stage: str, words: str, since_s: float = 0.0) -> None:
    """Write a checked subject and its first stage."""
    with lab.writing() as db:
        insert(db, "subjects", folded=folded(subject.id), **subject.record())
        first = {"kind": "start", "stage": stage, "since_s": since_s, "numbers": "{}"}
        insert(db, "decisions", subject=subject.id, words=words, **first, **lab.stamp())


def find(lab: Lab, name: str) -> Subject | None:
    with lab.reading() as db:
        row = db.execute("SELECT * FROM subjects WHERE folded = ?", (folded(name),)).fetchone()
    return Subject.from_record(row) if row else None


def get(lab: Lab, name: str) -> Subject:
    if subject := find(lab, name):
        return subject
    hint = suggest(name, [each.id for each in everyone(lab)])
    raise InputError(f"unknown subject '{name}'{hint}", remedy=None if hint else Remedy.ADD_SUBJECT)


def everyone(lab: Lab) -> list[Subject]:
    """In natural order: m2 before m10."""
    with lab.reading() as db:
        found = [Subject.from_record(row) for row in db.execute("SELECT * FROM subjects")]
    return sorted(found, key=lambda s: re.sub(r"\d+", lambda n: n[0].zfill(MAX_NAME), folded(s.id)))


def edit(lab: Lab, name: str, **changes: Any) -> Subject:
    """Change a subject's details, leaving a trace. Earlier days keep the baseline they had."""
    if fixed := changes.keys() & {"id", "virtual"}:
        raise InputError(f"a subject's '{min(fixed)}' cannot be changed")
    get(lab, name)
    with lab.writing() as db:
        old = get(lab, name)
        new = checked(replace(old, **changes), lab.today())
        if new.curriculum != old.curriculum:
            lab.curriculum(new.curriculum)
        for key, value in new.record().items():
            if value != (was := old.record()[key]):
                db.execute(f"UPDATE subjects SET {key} = ? WHERE id = ?", (value, old.id))
                leave_trace(lab, old.id, "edit", f"{key}: {was or 'none'} to {value or 'none'}")
        db.execute(
            "UPDATE weights SET baseline_g = ?1, implant_g = ?2 WHERE subject = ?3 AND day = ?4",
            (new.baseline_g, new.implant_g, old.id, str(lab.today())),
        )
        db.execute(
            "UPDATE weights SET baseline_g = ? WHERE subject = ? AND baseline_g IS NULL",
            (new.baseline_g, old.id),
        )
    return new


def set_status(lab: Lab, name: str, status: str) -> None:
    """From today on: `restricted` needs its daily water, `free` has a bottle, `retired` is gone."""
    subject, status = get(lab, name), _status(status)
    with lab.writing() as db:
        insert(db, "statuses", subject=subject.id, day=str(lab.today()), status=status)
        words = {RESTRICTED: "water restricted", FREE: "on free water", RETIRED: "retired"}
        leave_trace(lab, subject.id, "status", words[status])


def status_on(lab: Lab, subject: str, day: date) -> str | None:
    """None before it was added."""
    query = "SELECT status FROM statuses WHERE subject = ? AND day <= ? ORDER BY day DESC, id DESC"
    with lab.reading() as db:
        row = db.execute(query, (subject, str(day))).fetchone()
    return str(row["status"]) if row else None


def leave_trace(lab: Lab, subject: str, kind: str, words: str, day: date | None = None) -> None:
    about = {"subject": subject, "day": str(day or lab.today())}
    with lab.writing() as db:
        insert(db, "trace", **about, kind=kind, words=words, **lab.stamp())


def trace(lab: Lab, subject: str, first: date = date.min, last: date = date.max) -> list[Entry]:
    query = """SELECT day, at, who, kind, words FROM trace
        WHERE subject = ? AND day BETWEEN ? AND ? ORDER BY id"""
    with lab.reading() as db:
        return [
            Entry(date.fromisoformat(day), datetime.fromisoformat(at), *rest)
            for day, at, *rest in db.execute(query, (subject, str(first), str(last)))
        ]


def _status(given: str) -> str:
    if folded(given) not in STATUSES:
        raise InputError(f"unknown status '{given}'{suggest(given, STATUSES)}")
    return folded(given)
