"""The report on a session, a mouse or a cohort: one page with whatever the data allow."""

import os
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from rig.analysis import behaviour, pooling
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.reports import overview
from rig.analysis.reports.cohort import ReportedCohort, ReportedSession, by_task, sort_out
from rig.analysis.reports.gathering import gather
from rig.analysis.reports.methods import show_methods
from rig.analysis.reports.modelling import TaskSection, rows_of
from rig.analysis.reports.page import Page, path_for
from rig.analysis.reports.records import AnimalRecords
from rig.analysis.reports.saving import folder_for, save_attachments
from rig.analysis.reports.tasks import show_task
from rig.formats.tables.choices import Choices, Data, Layout
from rig.models.own import load_model
from rig.units import counted

MOST_OPEN_NOTES = 3  # more would push the figures off the screen


def report(
    data: Data,
    out: str | os.PathLike[str],
    *,
    groups: str | Sequence[str] = (),
    first: date | None = None,
    last: date | None = None,
    protocol: str | None = None,
    model: str | None = None,
    records: AnimalRecords | None = None,
    replace: bool = False,
    workers: Workers = SERIAL,
) -> Path:
    """Write one self-contained HTML page. Returns the folder that has its figures and numbers.

    `groups` are columns of the data or of `records`. Each version of each protocol is analysed
    apart from the others. Raises `InputError`.
    """
    path = path_for(Path(out), "report", replace)
    if model:
        load_model(model)  # a mistake in its name is found before the work
    groups = [groups] if isinstance(groups, str) else list(groups)
    given = pooling.between(gather(data, Layout(labels=groups)), first, last)
    cohort = sort_out(given, groups, records or {}, protocol)
    page = Page(_title(cohort))
    if len(cohort.sessions) == 1:
        _warnings(page, cohort)
        _session(page, cohort)
    else:
        overview.who_is_learning(page, cohort)
        _warnings(page, cohort)
        overview.by_day(page, cohort)
        overview.days_to_criterion(page, cohort)
    analyses: list[str] = []
    for task, own in (cohort.tasks | by_task(cohort.simulated_apart)).items():
        page.heading(task)
        show_task(TaskSection(page, task, own, cohort.group_colours, model, workers, analyses))
    if len(cohort.sessions) > 1:
        page.heading("Sessions")
        page.table(_session_rows(cohort), name="sessions", fold="Each session")
        page.table(_notes_and_edits(cohort), name="notes-and-edits", fold="Notes and edits")
    show_methods(page, cohort, analyses)
    folder = folder_for(path, replace)
    save_attachments(page, folder)
    page.write(path, replace=replace)
    return folder


def _title(cohort: ReportedCohort) -> str:
    animals, sessions = cohort.animals, cohort.sessions
    title = f"{len(animals)} subjects" if len(animals) > 1 else animals[0].name
    if len(sessions) > 1:
        title += f", {len(sessions):,} sessions"
        if days := sorted({str(one.day) for one in sessions if one.day}):
            title += f", {' to '.join(dict.fromkeys([days[0], days[-1]]))}"
    else:
        title += f", {sessions[0].choices.name}"
    return title + (" (simulated)" if sessions[0].choices.simulated else "")


def _set_aside(cohort: ReportedCohort) -> Iterator[str]:
    """A note on each thing that is left out or kept apart."""
    if cohort.left_out:
        each = [f"{one.subject} {one.name} ({why})" for one, why in cohort.left_out]
        yield f"Left out: {pooling.listed(each)}."
    if cohort.simulated_apart:
        names = pooling.named(one.choices for one in cohort.simulated_apart)
        yield f"These sessions are simulated, and are analysed apart: {names}."
    versions = [
        f"{task} ({counted(len(own), 'session')})"
        for task, own in cohort.tasks.items()
        if task != (own[0].choices.protocol or task)
    ]
    if versions:
        yield (
            f"These versions differ in their logic, and are analysed apart: {', '.join(versions)}. "
            "If the change does not matter, add --pool-versions."
        )


def _warnings(page: Page, cohort: ReportedCohort) -> None:
    if cohort.sessions[0].choices.simulated:
        page.note("Simulated data: no animal made these choices.")
    for note in (*_set_aside(cohort), *cohort.notes[:MOST_OPEN_NOTES]):
        page.note(note)
    if more := cohort.notes[MOST_OPEN_NOTES:]:
        with page.folded(f"{counted(len(more), 'more note')} on the data"):
            for note in more:
                page.note(note)


def _session_rows(cohort: ReportedCohort) -> list[dict[str, object]]:
    sessions = [*cohort.sessions, *cohort.simulated_apart]
    table = behaviour.summarise(Choices(tuple(one.choices for one in sessions)))
    table = table.drop(columns=["switch_after_reward", "switch_after_none"], errors="ignore")
    if cohort.grouped_by:
        table.insert(1, "group", [one.group for one in sessions])
    return rows_of(table.round(3))


def _session(page: Page, cohort: ReportedCohort) -> None:
    """The top of one session's page: its totals, parameters, notes and edits."""
    (session,) = cohort.sessions
    page.table(_session_rows(cohort), name="sessions")
    ended, header = session.choices.info.get("parameters") or {}, session.log.header
    began = header.parameters if header else ended
    rows = (
        {"parameter": name, "at the start": value}
        | ({"at the end": ended.get(name)} if session.log.edits else {})
        | ({"set for this session": name in header.overrides} if header else {})
        for name, value in began.items()
    )
    if began:
        page.subheading("Parameters")
        page.table(rows, name="session-parameters", fold="Each parameter")
    if said := list(_said_in(session)):
        page.subheading("Notes and edits")
        page.table(said, name="notes-and-edits", fold="Each one")


def _said_in(session: ReportedSession) -> Iterator[dict[str, object]]:
    log = session.log
    during = [(note.t, note.by, note.text) for note in log.notes]
    for edit in log.edits:
        changes = ", ".join(f"{name} = {value}" for name, value in edit.changes.items())
        later = f" ({', '.join(edit.deferred)} later)" if edit.deferred else ""
        during.append((edit.t, edit.by, f"Set {changes} from trial {edit.trial}{later}"))
    for time_s, by, text in sorted(during, key=lambda each: each[0]):
        yield {"when": f"{time_s / 60:.1f} min in", "by": by, "what": text}
    for remark in session.choices.info.get("remarks") or ():
        yield {"when": remark["at"][:10], "by": remark["by"], "what": remark["text"]}


def _notes_and_edits(cohort: ReportedCohort) -> Iterator[dict[str, object]]:
    for animal in cohort.animals:
        for note in animal.record.notes:
            said = {"when": note.day, "by": note.by, "what": note.text}
            yield {"subject": animal.name, "session": None, **said}
        for one in animal.sessions:
            for row in _said_in(one):
                yield {"subject": animal.name, "session": one.choices.name, **row}
