"""Choices and rewards for analysis, from tables, sessions, other programs' files and folders.

`read_choices` is the one way in. Left is 0, right is 1, and a trial with no choice is -1.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError, suggest
from rig.formats.finding import contents, is_session
from rig.formats.load import kind_of, load
from rig.formats.sheets import Sheet, column_key, is_blank, read_number, read_sheet

if TYPE_CHECKING:
    import pandas as pd

    from rig.formats.maps import ChoiceMap

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int8]
Indices: TypeAlias = NDArray[np.int64]
Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Choices"
Data: TypeAlias = "Source | Iterable[Source]"

NO_CHOICE = -1
MOST_CATEGORIES = 12  # a text column with no more values becomes flags such as `outcome=hit`
MOST_NOTES = 5  # about one folder's files
UNNAMED = "unnamed"
# Each role, and the headers that fill it without being named in a `Layout`.
ROLES = {
    "choice": ("choice",),
    "rewarded": ("rewarded", "reward"),
    "subject": ("subject", "subject_id", "mouse", "animal"),
    "session": ("session", "session_id"),
    "trial": ("trial",),
    "stimulus": ("stimulus", "stimulus_mm", "offset_mm"),
    "reaction_s": ("reaction_s",),
    "p_left": ("p_left",),
    "p_right": ("p_right",),
}
_MEASURES = ("stimulus", "reaction_s", "p_left", "p_right")
# Each meaning: its role, its value, and the words that stand for it without being named.
_MEANINGS = {
    "left": ("choice", 0, "left l"),
    "right": ("choice", 1, "right r"),
    "none": ("choice", NO_CHOICE, "miss missed nochoice noresponse omission omitted timeout"),
    "unrewarded": ("rewarded", 0, "false f no n unrewarded"),
    "rewarded": ("rewarded", 1, "true t yes y rewarded"),
}
_EXAMPLES = {
    "choice": "--code left=1 --code right=2 --code none=0",
    "rewarded": "--code rewarded=2.5 --code unrewarded=0",
}
_COLUMN_HINT = "name other columns as in --column choice=response"


@dataclass(frozen=True)
class Layout:
    """How to read a plain table whose columns or codes are not the usual ones.

    `columns` maps a role to a header, or to two joined by + or -. `codes` maps a meaning (left,
    right, none, rewarded, unrewarded) to the value or values that stand for it. `map` is a
    map's file or name, for other programs' files.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, object] = field(default_factory=dict)
    map: str | Path | None = None

    def __post_init__(self) -> None:
        for kind, given, known in (("role", self.columns, ROLES), ("code", self.codes, _MEANINGS)):
            for name in given:
                if name not in known:
                    raise InputError(f"unknown {kind} '{name}'{suggest(name, known)}")

    @cached_property
    def choice_map(self) -> "ChoiceMap | None":
        if not self.map:
            return None
        from rig.formats.maps import load_map

        return load_map(self.map)

    def headers(self, role: str) -> tuple[str, ...]:
        return (self.columns[role],) if role in self.columns else ROLES[role]


@dataclass(frozen=True, eq=False)
class Session:
    """One session. `trials` has `choice`, `rewarded` and any other numbers, for every trial."""

    subject: str
    name: str
    trials: Mapping[str, NDArray[Any]]
    simulated: bool = False
    info: Mapping[str, Any] = field(default_factory=dict)  # session.json, where there is one
    is_file: bool = False  # rather than a folder of Rig's, or part of a table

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

    sessions: tuple[Session, ...]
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
        groups: dict[str, list[Session]] = {}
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

    With `protocol`, only the sessions that ran it are kept.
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
            parts[index] = _read_table(_Frame(source, "the table"), layout, f"table {index + 1}")
    sessions = _without_copies([session for part in parts.values() for session in part.sessions])
    if protocol is not None:
        known = {session.protocol for session in sessions} - {""}
        sessions = [session for session in sessions if session.protocol == protocol]
        if not sessions:
            raise InputError(f"no session ran protocol '{protocol}'{suggest(protocol, known)}")
    return Choices(tuple(sessions), tuple(note for part in parts.values() for note in part.notes))


def _when(session: Session) -> tuple[str, str]:
    """Orders a folder's sessions by subject and start. Tables tie, and stay in order of name."""
    return (session.subject, str(session.info.get("started"))) if session.info else ("", "")


def _without_copies(sessions: list[Session]) -> list[Session]:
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
    is_recording = path.suffix.lower() in (".mat", ".nwb") or (path.is_file() and kind_of(path))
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
    parts = parts or {path: _read_sheet(path, layout) for path in found.tables}
    if not parts:
        nothing = f"{folder} holds no session folder, and no .csv, .tsv, .mat or .nwb file"
        raise refusals[0] if refusals else InputError(nothing)
    notes = [f"Left out: {error}" for error in refusals[:MOST_NOTES]]
    if len(refusals) > MOST_NOTES:
        notes.append(f"In all, {len(refusals)} files in {folder} were left out.")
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
    return _read_table(_Text(read_sheet(path, needs, _COLUMN_HINT)), layout, path.stem)


def _read_recording(path: Path, layout: Layout) -> Choices:
    """Another program's file, by a map or else by its own columns; or one that Rig exported."""
    from rig.formats.maps import map_for

    loaded = load(path)
    table, is_ours = _Frame(loaded.trials, str(path)), "rig" in loaded.info
    by_columns = is_ours or "choice" in layout.columns
    found = layout.choice_map or (None if by_columns else map_for(loaded))
    if found and not is_ours:
        loaded = found.apply(loaded)
        # The file's other columns may look like Rig's and mean something else.
        kept = ["trial", "start_s", "end_s", "choice", "rewarded", *found.columns]
        kept += [name for name in table.header if name in layout.columns.values()]
        table = _Frame(loaded.trials.filter(list(dict.fromkeys(kept))), str(path))
    elif not (by_columns or all(table.find(*layout.headers(role)) for role in _EXAMPLES)):
        states = f" among {', '.join(loaded.state_names[:40])}" if loaded.state_names else ""
        raise InputError(
            f"{path}: cannot tell what means left, right and rewarded{states}; "
            "say so in a map, and name it with --map (docs/from-bpod.md)"
        )
    trials = _all_columns(table, layout) | ({} if is_ours else _outcomes(table, layout))
    session = replace(_session(path.stem, trials, loaded.info), is_file=True)
    return Choices((session,), tuple(f"{path.name}: {note}" for note in loaded.notes))


def _open_folder(folder: Path) -> "tuple[_Text | _Frame, dict[str, Any]]":
    """A session's trials and summary. Its tables are much quicker to read than its journal."""
    files = [folder / name for name in ("journal.jsonl", "trials.csv", "session.json")]
    journal, trials, summary = (path.stat().st_mtime if path.exists() else 0.0 for path in files)
    # Tables older than the journal are stale, and a newer trials.csv has been edited.
    if trials and (not journal or journal <= trials <= summary):
        with suppress(InputError, ValueError):
            info, sheet = json.loads(files[2].read_bytes()), read_sheet(files[1], ["trial"])
            if isinstance(info, dict) and info.get("trials") == len(sheet):
                return _Text(sheet), info
    loaded = load(folder)
    return _Frame(loaded.trials, str(folder)), loaded.info


def _read_folder(folder: Path, layout: Layout) -> Choices:
    """One of Rig's own sessions, of any protocol."""
    table, info = _open_folder(folder)
    return Choices((_session(folder.resolve().name, _all_columns(table, layout), info),))


def _session(name: str, trials: Mapping[str, NDArray[Any]], info: Mapping[str, Any]) -> Session:
    subject = str(info.get("subject") or UNNAMED)
    return Session(subject, name, trials, bool(info.get("simulated")), info)


def _all_columns(table: "_Text | _Frame", layout: Layout) -> dict[str, NDArray[Any]]:
    trials: dict[str, NDArray[Any]] = {}
    for name in table.header:
        labels, label_of = table.labels(name)
        try:
            trials[name] = np.array([label or "nan" for label in labels], dtype=float)[label_of]
        except ValueError:
            for label in sorted(labels) if len(labels) <= MOST_CATEGORIES else ():
                if not is_blank(label):
                    trials[f"{name}={label}"] = label_of == labels.index(label)
    count = len(trials["trial"])
    trials |= _measures(table, layout)
    found = table.find(*layout.headers("choice"))
    words = {_code_key(label) for label in table.labels(found)[0]} - {""} if found else set()
    two_sided = words and words <= {"left", "right", *_MEANINGS["none"][2].split()}
    if (two_sided or "left" in layout.codes) and table.find(*layout.headers("rewarded")):
        trials |= _outcomes(table, layout)
    else:
        trials["choice"] = np.full(count, NO_CHOICE, np.int8)
        trials.setdefault("rewarded", np.full(count, np.nan))
    return trials


@dataclass(frozen=True)
class _Text:
    """A sheet, as `_read_table` sees it."""

    sheet: Sheet

    @property
    def name(self) -> str:
        return str(self.sheet.path)

    @property
    def header(self) -> Sequence[str]:
        return self.sheet.header

    def find(self, *names: str) -> str | None:
        return self.sheet.find(*names)

    def where(self, row: int) -> str:
        return self.sheet.where(row)

    def labels(self, header: str) -> tuple[list[str], Indices]:
        """A column's different values, and which of them each row has."""
        cells = self.sheet.texts(header)
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return list(places), np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))

    def numbers(self, header: str, unit: str = "") -> Floats:
        return np.array(self.sheet.numbers(header, unit=unit), dtype=float)


@dataclass(frozen=True, eq=False)
class _Frame:
    """A pandas table, with the same methods as `_Text`."""

    frame: "pd.DataFrame"
    name: str

    @property
    def header(self) -> Sequence[str]:
        return [str(column) for column in self.frame.columns]

    def find(self, *names: str) -> str | None:
        return Sheet(Path(self.name), tuple(self.header), [], []).find(*names)

    def where(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def labels(self, header: str) -> tuple[list[str], Indices]:
        column = self.frame.iloc[:, self.header.index(header)]
        places, values = column.factorize(use_na_sentinel=False)
        return [str(value).strip() for value in values], places.astype(np.int64)

    def numbers(self, header: str, unit: str = "") -> Floats:
        try:
            return self.frame.iloc[:, self.header.index(header)].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name}: {header} must hold numbers: {error}") from None


def _read_table(table: _Text | _Frame, layout: Layout, name: str) -> Choices:
    trials = _outcomes(table, layout) | _measures(table, layout)
    count = len(trials["choice"])
    if not count:
        raise InputError(f"{table.name} has no trials")
    subjects, subject_of = _groups(table, layout, "subject", UNNAMED, count)
    sessions, session_of = _groups(table, layout, "session", name, count)
    simulated = table.numbers(found) == 1 if (found := table.find("simulated")) else None
    number = _numbers(table, layout, "trial")
    group = subject_of * len(sessions) + session_of
    order = np.argsort(group, kind="stable")
    found_sessions, notes = [], []
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        subject, session = subjects[subject_of[rows[0]]], sessions[session_of[rows[0]]]
        runs = list(_in_trial_order(rows, number))
        if len(runs) > 1:
            notes.append(
                f"{table.where(runs[1][0])}: the trial numbers start again, so '{session}' is "
                f"taken as {len(runs)} sessions."
            )
        for index, run in enumerate(runs, 1):
            found_sessions.append(
                Session(
                    subject,
                    session if len(runs) == 1 else f"{session} ({index})",
                    {column: values[run] for column, values in trials.items()},
                    simulated is not None and bool(simulated[run].any()),
                )
            )
    return Choices(tuple(found_sessions), tuple(notes))


def _in_trial_order(rows: Indices, number: Floats | None) -> Iterator[Indices]:
    """Sort rows that a spreadsheet has reordered, and split where the numbering starts again."""
    if number is None or not np.isfinite(number[rows]).all():
        yield rows
    elif len(np.unique(number[rows])) == len(rows):
        yield rows[np.argsort(number[rows])]
    else:
        yield from np.split(rows, np.flatnonzero(np.diff(number[rows]) < 0) + 1)


def _header(table: _Text | _Frame, layout: Layout, role: str) -> str | None:
    """The header that fills a role. One that is needed, or was asked for, must be there."""
    found = table.find(*layout.headers(role))
    if found is None and (role in layout.columns or role in _EXAMPLES):
        wanted = layout.headers(role)[0]
        raise InputError(
            f"{table.name}: no column '{wanted}' among {', '.join(table.header[:30])} "
            f"({_COLUMN_HINT})"
        )
    return found


def _combined(table: _Text | _Frame, layout: Layout, role: str) -> Floats | None:
    """The sum or difference of two columns, if that is what the layout names."""
    given = layout.columns.get(role, "")
    if given and not table.find(given):
        for sign in re.finditer("[-+]", given):
            first, second = table.find(given[: sign.start()]), table.find(given[sign.end() :])
            if first and second:
                if role == "rewarded":  # flags, which may be spelt TRUE and FALSE
                    one, other = (_flags(table, header) for header in (first, second))
                else:
                    one, other = table.numbers(first), table.numbers(second)
                return one + float(f"{sign[0]}1") * other
    return None


def _flags(table: _Text | _Frame, header: str) -> Floats:
    flags = _decode(table, Layout({"rewarded": header}), "rewarded", slice(None))
    return np.where(flags < 0, np.nan, flags)


def _numbers(table: _Text | _Frame, layout: Layout, role: str) -> Floats | None:
    if (combined := _combined(table, layout, role)) is not None:
        return combined
    header = _header(table, layout, role)
    return table.numbers(header, "s" if role == "reaction_s" else "") if header else None


def _measures(table: _Text | _Frame, layout: Layout) -> dict[str, NDArray[Any]]:
    found = {role: _numbers(table, layout, role) for role in _MEASURES}
    return {role: values for role, values in found.items() if values is not None}


def _groups(
    table: _Text | _Frame, layout: Layout, role: str, default: str, count: int
) -> tuple[list[str], Indices]:
    """The names of the subjects or sessions, and which one each row belongs to."""
    header = _header(table, layout, role)
    if header is None:
        return [default], np.zeros(count, np.int64)
    labels, label_of = table.labels(header)
    first: dict[str, int] = {}
    keys = [" ".join(normalize("NFKC", text).casefold().rstrip(".").split()) for text in labels]
    same = np.array([first.setdefault(key, at) for at, key in enumerate(keys)])
    # People write a name once and leave the cells below it empty.
    named = np.array([not is_blank(label) for label in labels])[label_of]
    source = np.maximum.accumulate(np.where(named, np.arange(count), 0))
    return [default if is_blank(label) else label for label in labels], same[label_of[source]]


def _outcomes(table: _Text | _Frame, layout: Layout) -> dict[str, NDArray[Any]]:
    choice = _decode(table, layout, "choice", slice(None))
    chose = choice != NO_CHOICE
    rewarded = _decode(table, layout, "rewarded", chose)
    if len(unknown := np.flatnonzero(chose & (rewarded < 0))):
        raise InputError(f"{table.where(unknown[0])}: this trial has a choice but no 'rewarded'")
    return {"choice": choice, "rewarded": rewarded * chose}


def _code_key(text: str) -> str:
    """A value without its spelling: `1`, `1.0` and `1,0` are one code, as are `Left` and `left`."""
    if is_blank(text):
        return "-" if text == "-" else ""  # a dash may be the minus side
    try:
        return f"{read_number(text) + 0.0:g}"
    except InputError:
        return column_key(text) or text


def _decode(
    table: _Text | _Frame, layout: Layout, role: str, rows: slice | NDArray[np.bool_]
) -> Codes:
    """A column as 0, 1, or -1 for neither. Every value in `rows` must have a sure meaning."""
    if (combined := _combined(table, layout, role)) is not None:
        values, label_of = np.unique(combined, return_inverse=True)
        labels = [f"{value:g}" for value in values]
    else:
        labels, label_of = table.labels(str(_header(table, layout, role)))
    keys = [_code_key(label) for label in labels]
    used = np.flatnonzero(np.bincount(label_of[rows], minlength=len(labels)))
    meaning = _code_book(layout, role, {keys[label] for label in used})
    if unknown := [label for label in used if keys[label] not in meaning]:
        found = sorted({keys[label]: labels[label][:20] for label in used}.values())
        raise InputError(
            f"{table.where(int(np.argmax(label_of == unknown[-1])))}: cannot tell what the values "
            f"of {role} mean; found {', '.join(repr(text) for text in found[:12])}"
            f"{' and more' if len(found) > 12 else ''}. Say which is which, as in {_EXAMPLES[role]}"
        )
    return np.array([meaning.get(key, -1) for key in keys], dtype=np.int8)[label_of]


def _code_book(layout: Layout, role: str, found: set[str]) -> dict[str, int]:
    book, named = {"": -1, "-": -1}, dict[str, int]()
    for name, (its_role, value, words) in _MEANINGS.items():
        if its_role == role:
            book |= dict.fromkeys(words.split(), value)
            given = layout.codes.get(name, ())
            for code in given if isinstance(given, list | tuple | set) else [given]:
                if named.setdefault(_code_key(str(code)), value) != value:
                    raise InputError(f"the code '{code}' is given two meanings")
    book |= named
    # 0 and 1 are sure only alone: beside 2, -1 or `left`, a 0 may well mean no choice.
    sides = {key for key in found | named.keys() if book.get(key) != -1}
    agree = all(book.get(digit, int(digit)) == int(digit) for digit in "01")
    if agree and (sides <= {"0", "1"} or (role == "rewarded" and sides <= {*book, "0"} | {"1"})):
        book |= {"0": 0, "1": 1}
    return book
