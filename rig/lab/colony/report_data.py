"""What the lab's records give an analysis: sessions' folders, exclusions and each animal's past."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from rig import units
from rig.analysis import pooling
from rig.analysis.reports.records import DatedNote, ReportedSubject, TimeInStage, Weighing
from rig.errors import InputError
from rig.formats.tables.choices import Choices
from rig.lab.colony import remarks
from rig.lab.lab import Lab
from rig.lab.records import columns, history, stages, subjects, weights
from rig.lab.records.history import PastSession
from rig.lab.records.limits import limits_on
from rig.lab.records.subjects import Subject
from rig.lab.storage.curriculum import Bounds, Curriculum, StageRule


@dataclass(frozen=True)
class FoundSessions:
    """The paths to read, and a note on the sessions on record that this computer lacks."""

    paths: list[Path]
    notes: tuple[str, ...]


def find_sessions(
    lab: Lab, given: Iterable[Path | Subject], first: date | None = None, last: date | None = None
) -> FoundSessions:
    """A name that is no file but a subject's id stands for that subject's sessions of those days.

    Raises `InputError` if that leaves nothing to read.
    """
    paths, absent, without = [], [], []
    for subject in (_subject_if_any(lab, each) for each in given):
        if isinstance(subject, Path):
            paths.append(subject)
            continue
        own = [
            each
            for each in reversed(history.sessions(lab, subject.id))
            if (first or date.min) <= each.started.date() <= (last or date.max)
        ]
        without += [] if own else [subject.id]
        paths += [each.folder for each in own if each.folder.is_dir()]
        absent += [str(each) for each in own if not each.folder.is_dir()]
    notes = []
    if without:
        when = " for those days" if first or last else ""
        verb = "have" if without[1:] else "has"
        notes.append(f"{pooling.listed(without)} {verb} no sessions on record{when}.")
    if absent:
        notes.append(
            f"Left out {units.counted(len(absent), 'session')} on record, whose folders are not "
            f"on this computer: {pooling.listed(absent)}."
        )
    if not paths:
        raise InputError(" ".join(notes).rstrip(".") or "the lab has no subject yet")
    return FoundSessions(paths, tuple(notes))


def _subject_if_any(lab: Lab, given: Path | Subject) -> Path | Subject:
    if isinstance(given, Subject) or given.exists() or not lab.exists:
        return given
    return subjects.find(lab, str(given)) or given


def subjects_with(lab: Lab, wanted: Mapping[str, str]) -> list[Subject]:
    """Those that have these values in their columns, retired ones too."""
    lab.require()
    return columns.select(lab, wanted, retired=True)


def with_exclusions(lab: Lab, choices: Choices) -> Choices:
    """Mark what the lab has excluded. A copy of a folder may be older than its exclusion."""
    found = remarks.exclusions(lab) if lab.exists else {}
    reasons = {session: {"by": why.who, "text": why.text} for session, why in found.items()}
    return pooling.with_exclusions(choices, reasons)


def animal_records(
    lab: Lab, choices: Choices, last: date | None = None
) -> dict[str, ReportedSubject]:
    """The record of each of these sessions' subjects that the lab knows, up to a day."""
    if not lab.exists:
        return {}
    found = {}
    with lab.reading():
        details, excluded = columns.with_details(lab), history.excluded(lab)
        for name, own in choices.by_subject().items():
            subject = subjects.find(lab, name)
            # A simulation that borrowed a real animal's name is not that animal.
            if subject and subject.virtual == all(one.simulated for one in own.sessions):
                found[name] = _record(lab, subject, details[subject.id], excluded, last or date.max)
    return found


def write_lab_report(lab: Lab, given: Iterable[Path | Subject], out: Path) -> Path:
    """A report with the lab's weights, stages and exclusions. Returns the folder of its figures."""
    from rig.analysis.reports.gathering import gather
    from rig.analysis.reports.reporting import report  # loads matplotlib

    found = find_sessions(lab, given)
    choices = with_exclusions(lab, gather(found.paths))
    choices = pooling.noted(choices, choices.sessions, *found.notes)
    return report(choices, out, records=animal_records(lab, choices))


def _record(
    lab: Lab, subject: Subject, details: Mapping[str, str], excluded: set[str], last: date
) -> ReportedSubject:
    firsts = {each.day: each for each in reversed(weights.history(lab, subject.id, last=last))}
    counted = [
        each
        for each in reversed(history.sessions(lab, subject.id))
        if each.id not in excluded and each.started.date() <= last
    ]
    return ReportedSubject(
        columns=details,
        born=subject.born,
        baseline_g=subject.baseline_g,
        weights=[Weighing(day, e.body_g, e.baseline_g) for day, e in sorted(firsts.items())],
        stages=list(_times_in_stages(lab, subject, counted)),
        held=stages.hold_on(lab, subject.id) is not None,
        restriction=_restriction(lab, subject),
        notes=[
            DatedNote(each.at.date(), each.who, each.text)
            for each in remarks.notes(lab, subject.id)
            if not each.session and each.at.date() <= last
        ],
    )


def _restriction(lab: Lab, subject: Subject) -> str:
    limits = limits_on(lab, subject.id, subject.species, lab.today())
    water = f"at least {limits.daily_minimum_ul / 1000:g} mL of water a day"
    if limits.per_gram_ul:
        water += f" and {limits.per_gram_ul:g} µL a gram"
    weight = f"no session below {limits.stop_below * 100:g} % of baseline weight"
    return f"{water}, and {weight}" if limits.has_water_rule else weight


def _times_in_stages(
    lab: Lab, subject: Subject, sessions: list[PastSession]
) -> Iterator[TimeInStage]:
    """Only a rule meets a criterion: a subject that was moved on by hand has not met it."""
    curriculum = lab.curriculum(subject.curriculum)
    # A session may have been judged again, and then the last word stands.
    judged = {each.session: each for each in reversed(stages.decisions(lab, subject.id))}
    for stage in dict.fromkeys(each.stage for each in sessions if each.stage):
        criterion, target = _criterion(curriculum, stage)
        days, met_on = set(), None
        for session in (each for each in sessions if each.stage == stage):
            days.add(session.started.date())
            decision = judged.get(session.id)
            if decision and (decision.ready or decision.stage == target):
                met_on = session.started.date()
                break
        yield TimeInStage(stage, criterion, len(days), met_on)


def _criterion(curriculum: Curriculum, stage: str) -> tuple[str, str | None]:
    """A stage's rule for moving on, in words, and the stage that it leads to."""
    for key, rule, target in curriculum.rules(stage) if stage in curriculum.stages else ():
        if key == "move_on":
            return " and ".join(_demands(rule)), target
    return "", None


def _demands(rule: StageRule) -> Iterator[str]:
    for word, least in (("trial", rule.trials), ("session", rule.sessions), ("day", rule.days)):
        if least:
            yield units.counted(least, word)
    for name, mean in rule.mean.items():
        yield f"mean {name} {_bounds(mean)} over the last {mean.window} trials"
    for name, each in rule.each.items():
        sessions = units.counted(each.sessions, "session")
        yield f"{name} {_bounds(each)} in each of the last {sessions}"


def _bounds(bounds: Bounds) -> str:
    return " and ".join(
        f"{side.replace('_', ' ')} {units.show(limit.value, limit.unit)}"
        for side, limit in bounds.limits.items()
    )
