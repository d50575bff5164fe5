"""The sessions of one report, sorted by subject, group and task."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

from rig.analysis import pooling
from rig.analysis.cohorts.splitting import SubjectColumns, values_in
from rig.analysis.reports.gathering import SessionLog, log_of
from rig.analysis.reports.page import COLOURS
from rig.analysis.reports.records import AnimalRecords, ReportedSubject, Weighing
from rig.formats.tables.choices import Choices, SessionChoices, read_choices
from rig.text import natural

NO_GROUP = "(none)"


@dataclass(frozen=True, eq=False)
class ReportedSession:
    """A session, and where it stands in the report."""

    choices: SessionChoices
    task: str  # its protocol, with the version if the report has several
    group: str  # empty if no groups were asked for
    day: date | None
    training_day: int  # counts the days on which its subject ran, from 1

    @property
    def subject(self) -> str:
        return self.choices.subject

    @property
    def stage(self) -> str | None:
        """The curriculum's stage that it counts in."""
        moves = self.choices.info.get("reassigned") or [self.lab_notes]
        stage: str | None = moves[-1].get("stage")
        return stage

    @property
    def lab_notes(self) -> dict[str, Any]:
        """What the lab wrote in its journal's header."""
        return dict((self.choices.info.get("notes") or {}).get("lab") or {})

    @cached_property
    def log(self) -> SessionLog:
        return log_of(self.choices)


@dataclass(frozen=True, eq=False)
class Animal:
    """One subject's sessions, oldest first, and its record."""

    name: str
    sessions: list[ReportedSession]
    record: ReportedSubject

    @property
    def group(self) -> str:
        """Several, if its sessions are in several, as with a drug and saline."""
        return ", ".join(dict.fromkeys(one.group for one in self.sessions))

    @property
    def days(self) -> list[date]:
        """Those on which it is known to have run."""
        return sorted({one.day for one in self.sessions if one.day})

    @property
    def weights(self) -> list[Weighing]:
        """From its first day of training to its last."""
        days = self.days
        return [each for each in self.record.weights if days and days[0] <= each.day <= days[-1]]


@dataclass(frozen=True, eq=False)
class ReportedCohort:
    """All that a report is about. It may be one subject, or one session."""

    animals: list[Animal]
    grouped_by: Sequence[str]
    simulated_apart: list[ReportedSession]  # among real ones
    left_out: list[tuple[SessionChoices, str]]  # each with the reason
    notes: Sequence[str]

    @cached_property
    def sessions(self) -> list[ReportedSession]:
        return [one for animal in self.animals for one in animal.sessions]

    @cached_property
    def tasks(self) -> dict[str, list[ReportedSession]]:
        """The sessions of each task, with the tasks in the order of training."""
        return by_task(self.sessions)

    @cached_property
    def group_colours(self) -> dict[str, str]:
        groups = sorted({one.group for one in self.sessions}, key=lambda g: (g == NO_GROUP, g))
        return {group: COLOURS[index % len(COLOURS)] for index, group in enumerate(groups)}


def by_task(sessions: Sequence[ReportedSession]) -> dict[str, list[ReportedSession]]:
    """The sessions of each task. The task that is met first in training comes first."""
    found = defaultdict(list)
    for one in sessions:
        found[one.task].append(one)
    return dict(sorted(found.items(), key=lambda item: min(one.training_day for one in item[1])))


def sort_out(
    given: Choices, groups: Sequence[str], records: AnimalRecords, protocol: str | None
) -> ReportedCohort:
    """Leave out what must not count, and put the rest in order."""
    usable = read_choices([given], protocol=protocol).sessions
    left_out = [
        (one, f"excluded by {one.info['excluded']['by']}: {one.info['excluded']['text']}")
        for one in given.sessions
        if one.info.get("excluded") and one not in usable
    ]
    notes = list(given.notes)
    if usable[0].info.get("excluded"):
        reasons = pooling.listed([*dict.fromkeys(one.info["excluded"]["text"] for one in usable)])
        notes.append(f"Shown for want of others, though excluded: {reasons}")
    finished = pooling.without_quitters(Choices(usable))
    quit_early = [one for one in usable if pooling.player_quit(one)]
    if len(quit_early) < len(usable):
        left_out += [(one, "the player quit before the end") for one in quit_early]
    else:
        notes += finished.notes
    counting = pooling.without_simulated(finished)
    apart = [one for one in finished.sessions if one.simulated and not counting.simulated]
    colony = {name: record.columns for name, record in records.items()}
    reported = _reported(counting, groups, colony)
    own = defaultdict(list)
    for one in reported:
        own[one.subject].append(one)
    animals = [
        Animal(name, own[name], records.get(name) or _from_journals(own[name]))
        for name in sorted(own, key=natural)
    ]
    simulated = [replace(e, task=f"{e.task} (simulated)") for e in _reported(Choices((*apart,)))]
    return ReportedCohort(animals, groups, simulated, left_out, notes)


def _reported(
    choices: Choices, groups: Sequence[str] = (), colony: SubjectColumns | None = None
) -> list[ReportedSession]:
    sessions = list(choices.sessions)
    if all(map(pooling.day_of, sessions)):
        sessions.sort(key=lambda one: str(one.info.get("started") or one.name))
    columns = [values_in(Choices(tuple(sessions)), name, colony) for name in groups]
    versions = defaultdict(set)
    for one in sessions:
        versions[one.protocol].add(pooling.version_of(one))
    days: dict[str, dict[object, int]] = defaultdict(dict)
    found = []
    for index, one in enumerate(sessions):
        task, day, so_far = one.protocol or "Choices", pooling.day_of(one), days[one.subject]
        if len(versions[one.protocol]) > 1 and pooling.version_of(one):
            task += f"@{pooling.version_of(one)}"
        group = " ".join(column[index] or NO_GROUP for column in columns)
        training_day = so_far.setdefault(day or one, len(so_far) + 1)
        found.append(ReportedSession(one, task, group, day, training_day))
    return found


def _from_journals(sessions: list[ReportedSession]) -> ReportedSubject:
    """Away from its lab, each journal still has the subject's details and that day's weight."""
    details: dict[str, Any] = {}
    weights: dict[date, Weighing] = {}
    for one in sessions:
        subject, grams = one.lab_notes.get("subject"), one.lab_notes.get("weight_g")
        if subject and subject["id"] == one.subject:
            details = subject
            if grams and one.day:
                weighing = Weighing(one.day, grams - subject["implant_g"], subject["baseline_g"])
                weights.setdefault(one.day, weighing)
    return ReportedSubject(
        columns={name: details.get(name, "") for name in ("species", "sex", "strain")},
        born=date.fromisoformat(details["born"]) if details.get("born") else None,
        baseline_g=details.get("baseline_g"),
        weights=list(weights.values()),
    )
