"""Choices and rewards for analysis, from tables, sessions, other programs' files and folders.

`read_choices` is the one way in. Left is 0, right is 1, and a trial with no choice is -1.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError, suggest
from rig.formats.load import KNOWN_FILES, kind_of, load, other_format
from rig.formats.tables import doubts, provenance
from rig.formats.tables.columns import (
    COLUMN_HINT,
    NO_CHOICE,
    Layout,
    all_columns,
    kept_rows,
    label_cells,
    measures,
    outcomes,
)
from rig.formats.tables.finding import contents, is_session, recording_name
from rig.formats.tables.frames import AnyTable, Codes, Floats, FrameTable, Indices, TextTable
from rig.formats.tables.grouping import UNNAMED, Grouping
from rig.formats.tables.sheets import SeveralTabs, read_sheet
from rig.formats.tables.terms import terms_of
from rig.units import counted

if TYPE_CHECKING:
    import pandas as pd


__all__ = [
    "UNNAMED",
    "Choices",
    "Codes",
    "Data",
    "Floats",
    "Indices",
    "Layout",
    "SessionChoices",
    "read_choices",
]

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Choices"
Data: TypeAlias = "Source | Iterable[Source]"

MOST_NOTES = 5  # about one folder's files
TAB = "tab"  # as the column for the subject or the session, the name of a workbook's tab


@dataclass(frozen=True, eq=False)
class SessionChoices:
    """One session. `trials` has `choice`, `rewarded` and any other numbers, for every trial."""

    subject: str
    name: str
    trials: Mapping[str, NDArray[Any]]
    simulated: bool = False
    info: Mapping[str, Any] = field(default_factory=dict)  # session.json, where there is one
    is_file: bool = False  # rather than a folder of Rig's, or part of a table
    # The different texts in each column that the layout's `labels` asked for.
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def protocol(self) -> str:
        return str(self.info.get("protocol") or "")

    @cached_property
    def chose(self) -> NDArray[np.bool_]:
        return np.asarray(self.trials["choice"] != NO_CHOICE)

    def chosen(self, column: str) -> NDArray[Any]:
        """A column on the trials with a choice; all NaN if this session lacks it."""
        if column not in self.trials:
            return np.full(int(self.chose.sum()), np.nan)
        return self.trials[column][self.chose]


@dataclass(frozen=True, eq=False)
class Choices:
    """Sessions, and their trials with a choice laid end to end."""

    sessions: tuple[SessionChoices, ...]
    notes: tuple[str, ...] = ()  # what the reader of a result should know about its data

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Indices:
        """Where each session starts, and lastly where the last one ends."""
        return np.cumsum([0, *(session.chose.sum() for session in self.sessions)], dtype=np.int64)

    @cached_property
    def choice(self) -> Codes:
        return self.column("choice").astype(np.int8)

    @cached_property
    def rewarded(self) -> Codes:
        return self.column("rewarded").astype(np.int8)

    @property
    def simulated(self) -> bool:
        return any(session.simulated for session in self.sessions)

    def column(self, name: str) -> Floats:
        return np.concatenate([np.empty(0), *(session.chosen(name) for session in self.sessions)])

    def has(self, name: str) -> bool:
        return bool(np.isfinite(self.column(name)).any())

    def by_subject(self) -> dict[str, "Choices"]:
        groups: dict[str, list[SessionChoices]] = {}
        for session in self.sessions:
            groups.setdefault(session.subject, []).append(session)
        return {subject: Choices(tuple(group)) for subject, group in groups.items()}

    def by_session(self) -> list["Choices"]:
        return [Choices((session,)) for session in self.sessions]

    def table(self) -> "pd.DataFrame":
        """Every trial as a plain table, which `read_choices` reads back."""
        import pandas as pd

        table = pd.concat(
            pd.DataFrame(
                {"subject": one.subject, "session": one.name, "simulated": int(one.simulated)}
                | dict(one.trials)
            )
            for one in self.sessions
        )
        table["choice"] = table["choice"].map({0: "left", 1: "right"})
        return table.reset_index(drop=True)


def read_choices(data: Data, layout: Layout | None = None, protocol: str | None = None) -> Choices:
    """Read paths and pandas tables. A folder stands for every session below it.

    With `protocol`, such as `vi` or its version `vi@c3fa912`, only the sessions that ran it are
    kept. Excluded sessions are left out with a note, unless there are no others.
    """
    if isinstance(data, Choices) and protocol is None:
        return data
    single = isinstance(data, str | os.PathLike | Choices) or hasattr(data, "columns")
    sources: Iterable[Any] = [data] if single else data  # type: ignore[assignment]
    layout = layout or Layout()
    _ = layout.choice_map  # a mistake in it is no reason to pass over a file
    parts: dict[object, Choices] = {}
    for index, source in enumerate(sources):
        if isinstance(source, Choices):
            parts[index] = source
        elif isinstance(source, str | os.PathLike):
            # Keyed by place, so that a session named twice counts once.
            parts.update(_read_path(Path(source), layout))
        else:
            parts[index] = _read_table(
                FrameTable(source, "the table"), layout, f"table {index + 1}"
            )
    sessions = _without_copies([session for part in parts.values() for session in part.sessions])
    if protocol is not None:
        known = {name for session in sessions for name in provenance.names_of(session.info)}
        sessions = [each for each in sessions if protocol in provenance.names_of(each.info)]
        if not sessions:
            raise InputError(f"no session ran protocol '{protocol}'{suggest(protocol, known)}")
    notes = provenance.gathered([note for part in parts.values() for note in part.notes])
    # Excluded sessions are left out, unless nothing else was asked for.
    excluded = {each.name: each.info for each in sessions if each.info.get("excluded")}
    others = [each for each in sessions if not each.info.get("excluded")]
    notes += provenance.exclusion_notes(excluded, left_out=bool(others))
    sessions = others or sessions
    notes += provenance.version_notes([each.info for each in sessions])
    return Choices(tuple(sessions), tuple(dict.fromkeys(notes)))


def _when(session: SessionChoices) -> tuple[str, str]:
    """Orders a folder's sessions by subject and start. Tables tie, and stay in order of name."""
    return (session.subject, str(session.info.get("started"))) if session.info else ("", "")


def _without_copies(sessions: list[SessionChoices]) -> list[SessionChoices]:
    """An export that lies beside its session is not a second session."""
    seen, kept = {one.info.get("id") for one in sessions if not one.is_file}, []
    for session in sessions:
        if not (session.is_file and session.info["id"] in seen):
            seen.add(session.info.get("id"))
            kept.append(session)
    return kept


def _read_path(path: Path, layout: Layout) -> list[tuple[object, Choices]]:
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if path.name in ("trials.csv", "journal.jsonl", "session.json") and is_session(path.parent):
        path = path.parent
    if path.is_dir():
        return _read_below(path, layout)
    is_recording = path.suffix.lower() in (".mat", ".nwb") or (
        path.is_file() and (kind_of(path) or other_format(path))
    )
    return [(path.resolve(), (_read_recording if is_recording else _read_sheet)(path, layout))]


def _read_below(folder: Path, layout: Layout) -> list[tuple[object, Choices]]:
    """The sessions at or below a folder or, where there are none, the tables."""
    found, refusals = contents(folder), []
    parts = {path: _read_folder(path, layout) for path in found.sessions}
    for path in found.recordings:
        try:
            parts[path] = _read_recording(path, layout)
        except InputError as error:  # years of files hold other tasks, and some that are torn
            refusals.append(error)
    beside = found.tables if parts else []
    parts = parts or {path: _read_sheet(path, layout) for path in found.tables}
    if not parts:
        nothing = f"{folder} holds no session folder, table or workbook, and no {KNOWN_FILES}"
        raise refusals[0] if refusals else InputError(nothing)
    notes = [f"Left out: {error}" for error in refusals[:MOST_NOTES]]
    if len(refusals) > MOST_NOTES:
        notes.append(f"In all, {len(refusals)} files in {folder} were left out.")
    if beside:
        names = ", ".join(path.name for path in beside[:MOST_NOTES])
        tables = counted(len(beside), "table")
        notes.append(f"Left out {tables} beside the sessions in {folder}, such as {names}.")
    in_order = sorted(parts.items(), key=lambda item: _when(item[1].sessions[0]))
    return [
        *((path.resolve(), part) for path, part in in_order),
        (("left out of", folder.resolve()), Choices((), tuple(notes))),
    ]


def _read_sheet(path: Path, layout: Layout) -> Choices:
    needs = [
        layout.headers(role)
        for role in ("choice", "rewarded")
        if not re.search("[-+]", layout.columns.get(role, ""))
    ]
    try:
        sheets = [read_sheet(path, needs, COLUMN_HINT)]
    except SeveralTabs as several:
        if TAB not in layout.columns.values():
            way_on = "read them all with --column subject=tab or --column session=tab"
            raise InputError(f"{several}, or {way_on}") from None
        sheets = [read_sheet(path, needs, tab=tab) for tab in several.tabs]
    parts = []
    for sheet in sheets:
        is_tabbed = bool(sheet.tab) and not sheet.find(TAB)
        by_tab = [role for role, given in layout.columns.items() if is_tabbed and given == TAB]
        others = {role: given for role, given in layout.columns.items() if role not in by_tab}
        name = sheet.tab if "session" in by_tab else path.stem
        subject = sheet.tab if "subject" in by_tab else UNNAMED
        own_layout = replace(layout, columns=others)
        parts.append(
            _read_table(TextTable(doubts.only_trials(sheet, own_layout)), own_layout, name, subject)
        )
    return Choices(
        tuple(session for part in parts for session in part.sessions),
        tuple(note for part in parts for note in part.notes),
    )


def _read_recording(path: Path, layout: Layout) -> Choices:
    """Another program's file, by a map or else by its own columns; or one that Rig exported."""
    from rig.formats.maps import map_for

    trial_starts = layout.choice_map.file.trial_starts if layout.choice_map else None
    loaded = load(path, trial_starts=trial_starts)
    table, is_ours = FrameTable(loaded.trials, str(path)), "rig" in loaded.info
    by_columns = is_ours or "choice" in layout.columns
    found = layout.choice_map or (None if by_columns else map_for(loaded))
    if found and not is_ours:
        loaded = found.apply(loaded)
        # The file's other columns may look like Rig's and mean something else.
        kept = ["trial", "start_s", "end_s", "choice", "rewarded", *found.columns]
        table = FrameTable(loaded.trials, str(path))
        for given in (*layout.columns.values(), *layout.labels):
            kept += [term.header for term in terms_of(table, given)]
        table = FrameTable(loaded.trials.filter(list(dict.fromkeys(kept))), str(path))
    elif not (
        by_columns or all(table.find(*layout.headers(role)) for role in ("choice", "rewarded"))
    ):
        states = f" among {', '.join(loaded.state_names[:40])}" if loaded.state_names else ""
        raise InputError(
            f"{path}: cannot tell what means left, right and rewarded{states}; "
            "say so in a map, and name it with --map (docs/from-bpod.md)"
        )
    trials = all_columns(table, layout) | ({} if is_ours else outcomes(table, layout))
    for name in ("end_s", "start_s"):  # another program's clock need not start at zero
        trials[name] = trials[name] - trials["start_s"][:1].sum()
    notes = [*loaded.notes, *doubts.drop_false_probabilities(trials)]
    rows = kept_rows(trials, layout)
    notes += doubts.oddities(trials, rows)
    trials = {column: values[rows] for column, values in trials.items()}
    name = recording_name(path)
    session = replace(_session(name, trials, loaded.info), is_file=True)
    return Choices((session,), tuple(f"{name}{path.suffix}: {note}" for note in notes))


def _open_folder(folder: Path) -> tuple[TextTable | FrameTable, dict[str, Any]]:
    """A session's trials and summary. Its tables are much quicker to read than its journal."""
    files = [folder / name for name in ("journal.jsonl", "trials.csv", "session.json")]
    journal, trials, summary = (path.stat().st_mtime if path.exists() else 0.0 for path in files)
    # Tables older than the journal are stale, and a newer trials.csv has been edited.
    if trials and (not journal or journal <= trials <= summary):
        with suppress(InputError, ValueError):
            info, sheet = json.loads(files[2].read_bytes()), read_sheet(files[1], ["trial"])
            if isinstance(info, dict) and info.get("trials") == len(sheet):
                return TextTable(sheet), info
    loaded = load(folder)
    return FrameTable(loaded.trials, str(folder)), loaded.info


def _read_folder(folder: Path, layout: Layout) -> Choices:
    """One of Rig's own sessions, of any protocol."""
    table, info = _open_folder(folder)
    if (info.get("notes") or {}).get("human"):
        info = info | {"completed": _played_to_the_end(folder)}
    info = provenance.with_remarks(info, folder)
    trials = all_columns(table, layout)
    name, rows = folder.resolve().name, kept_rows(trials, layout)
    if rows.all():
        return Choices((_session(name, trials, info),))
    note = f"{name}: Skipped {counted(int((~rows).sum()), 'row')}, as asked."
    trials = {column: values[rows] for column, values in trials.items()}
    return Choices((_session(name, trials, info),), (note,))


def _played_to_the_end(folder: Path) -> bool:
    """What a game's answers say. A game that was cut off may have left none."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return json.loads((folder / "answers.json").read_bytes())["completed"] is True
    return False


def _session(
    name: str, trials: Mapping[str, NDArray[Any]], info: Mapping[str, Any]
) -> SessionChoices:
    subject = str(info.get("subject") or UNNAMED)
    return SessionChoices(subject, name, trials, bool(info.get("simulated")), info)


def _read_table(table: AnyTable, layout: Layout, name: str, subject: str = UNNAMED) -> Choices:
    """A plain table. `name` and `subject` serve where it has no column for them."""
    notes: list[str] = []
    layout = doubts.with_stated_units(table, layout, notes)
    trials = outcomes(table, layout) | measures(table, layout)
    kept = kept_rows(trials, layout)
    if not kept.any():
        raise InputError(f"{table.name} has no trials")
    notes += doubts.drop_false_probabilities(trials)
    simulated = table.numbers(found) == 1 if (found := table.find("simulated")) else None
    cells = label_cells(table, layout)
    grouping = Grouping(table, layout)
    sessions = []
    for own_subject, own_name, rows in grouping.sessions(trials["choice"], subject, name):
        if len(run := rows[kept[rows]]):
            sessions.append(
                SessionChoices(
                    own_subject,
                    own_name,
                    {column: values[run] for column, values in trials.items()},
                    simulated is not None and bool(simulated[run].any()),
                    labels={name: tuple(dict.fromkeys(cells[name][run])) for name in cells},
                )
            )
    notes += grouping.notes
    notes += doubts.oddities(trials, kept)
    notes += doubts.passed_over(table, layout, grouping.used)
    return Choices(tuple(sessions), tuple(notes))
