"""What a protocol learns from a subject's records: carried parameters, its weight and its days.

A carried value is part of the fact that books its session. So it follows that session when it is
resumed, excluded or given to another animal, with nothing more to keep in step.
"""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from rig.errors import InputError
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.records import history, stages, weights
from rig.lab.records.history import PastSession
from rig.lab.records.subjects import Subject
from rig.task.expressions.subject import SUBJECT
from rig.task.task import Task

Overrides = Mapping[str, str]
Make = Callable[[Overrides], Task]


class FromRecords(Struct, frozen=True):
    """The settings that a subject's records give a session, and what is to be said of them."""

    overrides: dict[str, str] = {}
    sources: dict[str, PastSession] = {}  # of each carried parameter
    concerns: list[Concern] = []


def from_records(
    lab: Lab, subject: Subject, stage: str | None, task: Task, make: Make, grams: float | None
) -> FromRecords:
    """`task` is as it would be with no records, and `make` gives it with other settings."""
    found = FromRecords()
    if not (task.carry or task.subject_reads):
        return found
    left_out = history.excluded(lab)
    past = [
        each
        for each in sorted(history.sessions(lab, subject.id), key=lambda each: each.started)
        if each.protocol == task.protocol.name and each.id not in left_out
    ]
    in_stage = past
    if stage:
        in_stage = history.in_stage(lab, subject.id, stage, stages.current(lab, subject.id).since_s)
    known = _about(lab, subject, in_stage, grams)
    for name in sorted(task.subject_reads, key=list(SUBJECT).index):
        if name in known:
            found.overrides[f"subject.{name}"] = known[name]
        elif not subject.virtual and f"subject.{name}" not in task.overrides:
            text = (
                f"{task.protocol.name} goes by subject.{name}, and {subject.id} has none on record"
            )
            found.concerns.append(Concern("refuse", f"subject-{name}", text))
    staged = lab.curriculum(subject.curriculum).stage(stage).parameters if stage else {}
    for name in task.carry:
        # A stage that sets a parameter starts it afresh.
        sessions = [each for each in past if name not in staged or each in in_stage]
        if source := _last_to_carry(name, sessions, task.parameters[name].text):
            _take(found, name, source, make)
    return found


def _about(
    lab: Lab, subject: Subject, in_stage: list[PastSession], grams: float | None
) -> dict[str, str]:
    """As much of `SUBJECT` as is known, as text."""
    worked = [each for each in in_stage if each.counted_trials]
    days = {each.started.date() for each in worked} - {lab.today()}
    known = {"days": str(len(days)), "sessions": str(len(worked))}
    if subject.baseline_g:
        known["baseline"] = f"{subject.baseline_g:g} g"
    last = weights.latest(lab, subject.id, lab.today())
    if weight := last if grams is None else weights.of(lab, subject, grams):
        known["weight"] = f"{weight.body_g:g} g"
    return known


def _last_to_carry(name: str, sessions: list[PastSession], default: str) -> PastSession | None:
    """The sessions are oldest first.

    One that began as another animal's went on from that animal's value. It counts only if this
    subject's would have been the same.
    """
    last = None
    for session in sessions:
        expected = last.carried[name] if last else default
        if name in session.carried and session.borrowed.get(name, expected) == expected:
            last = session
    return last


def _take(found: FromRecords, name: str, source: PastSession, make: Make) -> None:
    """Use a carried value, unless the protocol has changed and no longer allows it."""
    value = source.carried[name]
    try:
        make(found.overrides | {name: value})
    except InputError as error:
        text = f"{name} = {value} cannot be carried from {source}, and starts afresh: {error}"
        found.concerns.append(Concern("confirm", f"carried-{name}", text))
        return
    found.overrides[name] = value
    found.sources[name] = source


def notes(found: FromRecords, chosen: Overrides) -> Iterator[Concern]:
    """What was taken from the records, for every shell to show. `chosen` are set by a person."""
    yield from found.concerns
    for name, value in found.overrides.items():
        text = f"{name} = {value}"
        if source := found.sources.get(name):
            text += f", carried from the session of {source.started:%Y-%m-%d %H:%M}"
        if name in chosen:
            text += f" (not used, as {name} is set to {chosen[name]})"
        yield Concern("note", f"from-records-{name}", text)
