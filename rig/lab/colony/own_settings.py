"""Parameters that stay with a subject, and holding a subject in its stage.

A subject's own value overrides the protocol's and the stage's, in every protocol that has that
parameter, until it is cleared. A value that is set for one session overrides it in turn.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from rig.errors import InputError, suggest
from rig.lab import boxes
from rig.lab.colony.remarks import checked_text
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.records import history, stages, subjects
from rig.lab.records.stages import Decision
from rig.lab.records.subjects import Subject
from rig.lab.storage.fact_kinds import ParameterSet, StageHeld
from rig.task.box import Box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.stop_rules import LIMITS
from rig.task.task import Task


class OwnSetting(Struct, frozen=True):
    """One parameter's value for one subject."""

    name: str
    value: str  # as typed
    reason: str
    who: str
    since: datetime

    def __str__(self) -> str:
        return (
            f"{self.name} = {self.value}, set by {self.who} on {self.since.date()}: {self.reason}"
        )


def settings_of(lab: Lab, subject: str) -> dict[str, OwnSetting]:
    """A subject's own settings, by name."""
    latest = {fact.says.name: fact for fact in lab.facts(ParameterSet, subject, by_entry=True)}
    return {
        name: OwnSetting(name, fact.says.value, fact.says.reason, fact.who, fact.at)
        for name, fact in latest.items()
        if fact.says.value is not None
    }


def settable(protocol: Protocol) -> list[str]:
    """The names that can be set in a protocol: its parameters, and the stop limits."""
    parameters = protocol.document().data.get("parameters")
    return [*(parameters if isinstance(parameters, dict) else ()), *LIMITS]


def in_force(
    lab: Lab, subject: str, protocol: Protocol, overrides: Mapping[str, str]
) -> dict[str, OwnSetting]:
    """Those that this protocol has, and that are not overridden for one session."""
    own = settings_of(lab, subject)
    names = settable(protocol) if own else []
    return {name: each for name, each in own.items() if name in names and name not in overrides}


def task_with(
    own: Mapping[str, OwnSetting],
    make: Callable[[Mapping[str, str]], Task],
    overrides: Mapping[str, str],
) -> Task:
    """Make a task with these settings, and name them if a changed protocol now refuses them."""
    try:
        return make({**{name: each.value for name, each in own.items()}, **overrides})
    except InputError as error:
        if not own:
            raise
        make(overrides)  # if this fails too, they are not to blame
        settings = "; ".join(map(str, own.values()))
        raise InputError(
            f"{error}\nChange or clear the subject's own settings: {settings}"
        ) from None


def notes(
    lab: Lab, subject: str, used: Mapping[str, OwnSetting], overrides: Mapping[str, str]
) -> Iterator[Concern]:
    """A subject's settings and its hold, for every shell to show wherever it starts."""
    for name, each in settings_of(lab, subject).items():
        text = f"{subject} has its own {each}"
        if name not in used:
            why = "set for this session" if name in overrides else "not in this protocol"
            text += f" (not used, as {name} is {why})"
        yield Concern("note", f"own-{name}", text)
    if held := stages.hold_on(lab, subject):
        text = f"{subject} is held in its stage by {held.who}: {held.says.reason}"
        yield Concern("note", "held", text)


def change(
    lab: Lab,
    name: str,
    values: Mapping[str, str],
    reason: str,
    clear: Sequence[str] = (),
    protocol: str | None = None,
) -> dict[str, OwnSetting]:
    """Set and clear some of a subject's own settings, all or none, and return those that stand.

    They are checked against its stage and each later one, or else against `protocol`. Clearing
    needs no reason.
    """
    subject = subjects.get(lab, name)
    reason = checked_text(reason, "a reason") if values or reason.strip() else ""
    if both := values.keys() & set(clear):
        raise InputError(f"'{min(both)}' cannot be both set and cleared")
    with lab.writing():
        before = settings_of(lab, subject.id)
        ever = {fact.says.name for fact in lab.facts(ParameterSet, subject.id)}
        for unknown in (each for each in clear if each not in ever):
            hint = suggest(unknown, before)
            raise InputError(f"{subject.id} has no setting of its own called '{unknown}'{hint}")
        kept = {key: each.value for key, each in before.items() if key not in clear}
        if values:
            _check(lab, subject, kept | dict(values), list(values), protocol)
        why = f": {reason}" if reason else ""
        for key in (each for each in dict.fromkeys(clear) if each in before):
            lab.record(subject.id, ParameterSet(key, None, reason))
            subjects.leave_trace(lab, subject.id, "setting", f"cleared its own {key}{why}")
        for key, value in values.items():
            if key not in before or (before[key].value, before[key].reason) != (value, reason):
                lab.record(subject.id, ParameterSet(key, value, reason))
                subjects.leave_trace(lab, subject.id, "setting", f"its own {key} = {value}{why}")
        return settings_of(lab, subject.id)


def hold(lab: Lab, name: str, reason: str) -> Decision:
    """Let no rule move a subject, until it is released. Returns the decision that stands."""
    return _set_hold(lab, name, True, checked_text(reason, "a reason"))


def release(lab: Lab, name: str, reason: str = "") -> Decision:
    """End a hold. The rules are judged at once, so the subject may move."""
    return _set_hold(lab, name, False, reason and checked_text(reason, "a reason"))


def _set_hold(lab: Lab, name: str, held: bool, reason: str) -> Decision:
    subject = subjects.get(lab, name).id
    with lab.writing():
        standing = stages.hold_on(lab, subject)
        was = standing.says.reason if standing else None
        if was != (reason if held else None):
            stage = stages.current(lab, subject).stage
            lab.record(subject, StageHeld(held, reason, stage))
            words = f"{'held in' if held else 'no longer held in'} {stage}"
            subjects.leave_trace(lab, subject, "hold", words + (f": {reason}" if reason else ""))
            if not held:
                stages.rejudge(lab, subject)
        return stages.current(lab, subject)


def _check(
    lab: Lab, subject: Subject, values: dict[str, str], new: list[str], named: str | None
) -> None:
    """Each new name must be in some protocol, and each protocol must pass its checks with them."""
    known: list[str] = []
    for where, protocol, staged in _protocols(lab, subject, named):
        names = settable(protocol)
        known += names
        if any(each in names for each in new):
            own = {key: value for key, value in values.items() if key in names}
            try:
                checked_task(protocol, _box(lab, subject, protocol), staged | own)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
    for unknown in (each for each in new if each not in known):
        has = f"{named} has no" if named else f"none of {subject.id}'s stages from now on has a"
        raise InputError(
            f"{has} parameter '{unknown}'{suggest(unknown, list(dict.fromkeys(known)))}"
        )


def _protocols(
    lab: Lab, subject: Subject, named: str | None
) -> Iterator[tuple[str, Protocol, dict[str, str]]]:
    """Each protocol that lies ahead: where, in words, and with its stage's parameters."""
    folders = [lab.folder.protocols]
    if named:
        yield f"in {named}", load_protocol(named, folders), {}
        return
    curriculum = lab.curriculum(subject.curriculum)
    curriculum.stage(stage := stages.current(lab, subject.id).stage)
    names = list(curriculum.stages)
    for name in names[names.index(stage) :]:
        parameters = dict(curriculum.stages[name].parameters)
        yield f"in the stage {name}", curriculum.protocol(name, folders), parameters


def _box(lab: Lab, subject: Subject, protocol: Protocol) -> Box:
    """The box in which the subject last ran this protocol, if that is known, or else its own."""
    for last in history.sessions(lab, subject.id, 1):
        if last.protocol == protocol.name and last.box in boxes.names(lab):
            return boxes.load(lab, last.box)
    return boxes.load(lab, protocol.default("box", "default"))
