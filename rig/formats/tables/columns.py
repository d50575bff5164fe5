"""A table's columns as choices, rewards and measures, by their usual names or by a `Layout`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError, suggest
from rig.formats.tables.sheets import Sheet, column_key, is_blank, read_number

if TYPE_CHECKING:
    import pandas as pd

    from rig.formats.maps import ChoiceMap

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int8]
Indices: TypeAlias = NDArray[np.int64]

NO_CHOICE = -1
MOST_CATEGORIES = 12  # a text column with no more values becomes flags such as `outcome=hit`
# Each role, and the headers that fill it without being named in a `Layout`.
ROLES = {
    "choice": ("choice",),
    "rewarded": ("rewarded", "reward"),
    "subject": (
        "subject",
        "subject_id",
        "mouse",
        "mouse_id",
        "animal",
        "animal_id",
        "rat",
        "rat_id",
    ),
    "session": ("session", "session_id", "session_number", "session_num", "session_no"),
    "trial": ("trial", "trial_number", "trial_num", "trial_no", "trial_index"),
    "stimulus": ("stimulus", "stimulus_mm", "offset_mm"),
    "reaction_s": ("reaction_s",),
    "p_left": ("p_left",),
    "p_right": ("p_right",),
    "reward_size": ("reward_size",),
}
_DAYS = ("session_date", "date", "day")  # stand for the session where no column names it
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
COLUMN_HINT = "name other columns as in --column choice=response"


@dataclass(frozen=True)
class Layout:
    """How to read a plain table whose columns or codes are not the usual ones.

    `columns` maps a role to a header, or to two joined by + or -. `codes` maps a meaning (left,
    right, none, rewarded, unrewarded) to the value or values that stand for it. `map` is a
    map's file or name, for other programs' files. `labels` are further columns to keep as text,
    such as a genotype.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, object] = field(default_factory=dict)
    map: str | Path | None = None
    labels: Sequence[str] = ()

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


@dataclass(frozen=True)
class TextTable:
    """A sheet, as a table of columns."""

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
class FrameTable:
    """A pandas table, with the same methods as `TextTable`."""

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


def all_columns(table: TextTable | FrameTable, layout: Layout) -> dict[str, NDArray[Any]]:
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
    trials |= measures(table, layout)
    found = table.find(*layout.headers("choice"))
    words = {_code_key(label) for label in table.labels(found)[0]} - {""} if found else set()
    two_sided = words and words <= {"left", "right", *_MEANINGS["none"][2].split()}
    if (two_sided or "left" in layout.codes) and table.find(*layout.headers("rewarded")):
        trials |= outcomes(table, layout)
    else:
        trials["choice"] = np.full(count, NO_CHOICE, np.int8)
        trials.setdefault("rewarded", np.full(count, np.nan))
    return trials


def _header(table: TextTable | FrameTable, layout: Layout, role: str) -> str | None:
    """The header that fills a role. One that is needed, or was asked for, must be there."""
    found = table.find(*layout.headers(role))
    if found is None and (role in layout.columns or role in _EXAMPLES):
        wanted = layout.headers(role)[0]
        raise InputError(
            f"{table.name}: no column '{wanted}' among {', '.join(table.header[:30])} "
            f"({COLUMN_HINT})"
        )
    return found


def _combined(table: TextTable | FrameTable, layout: Layout, role: str) -> Floats | None:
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


def _flags(table: TextTable | FrameTable, header: str) -> Floats:
    flags = _decode(table, Layout({"rewarded": header}), "rewarded", slice(None))
    return np.where(flags < 0, np.nan, flags)


def role_numbers(table: TextTable | FrameTable, layout: Layout, role: str) -> Floats | None:
    if (combined := _combined(table, layout, role)) is not None:
        return combined
    header = _header(table, layout, role)
    return table.numbers(header, "s" if role == "reaction_s" else "") if header else None


def measures(table: TextTable | FrameTable, layout: Layout) -> dict[str, NDArray[Any]]:
    found = {role: role_numbers(table, layout, role) for role in _MEASURES}
    # Only a model of sizes needs them, so a column that says "large" stops nothing else.
    with nullcontext() if "reward_size" in layout.columns else suppress(InputError):
        found["reward_size"] = role_numbers(table, layout, "reward_size")
    return {role: values for role, values in found.items() if values is not None}


def groups(
    table: TextTable | FrameTable, layout: Layout, role: str, default: str, count: int
) -> tuple[list[str], Indices]:
    """The names of the subjects or sessions, and which one each row belongs to."""
    header = _header(table, layout, role)
    if header is None and role == "session" and (day := table.find(*_DAYS)):
        # A column that changes every few trials holds times of day.
        header = day if len(table.labels(day)[0]) <= count // 10 else None
    if header is None:
        return [default], np.zeros(count, np.int64)
    labels, label_of = table.labels(header)
    first: dict[str, int] = {}
    same = np.array([first.setdefault(key, at) for at, key in enumerate(map(name_key, labels))])
    # People write a name once and leave the cells below it empty.
    named = np.array([not is_blank(label) for label in labels])[label_of]
    source = np.maximum.accumulate(np.where(named, np.arange(count), 0))
    return [default if is_blank(label) else label for label in labels], same[label_of[source]]


def label_cells(table: TextTable | FrameTable, layout: Layout) -> dict[str, NDArray[Any]]:
    """Each row's text in those of the layout's `labels` that the table has.

    Where the subject is written once with empty cells below it, a label may be too.
    """
    found = {}
    for name in layout.labels:
        if header := table.find(name):
            texts, text_of = table.labels(header)
            cells = np.array(["" if is_blank(text) else text for text in texts], object)[text_of]
            if subject := table.find(*layout.headers("subject")):
                names, name_of = table.labels(subject)
                written = np.array([not is_blank(one) for one in names])[name_of] | (cells != "")
                cells = cells[np.maximum.accumulate(np.where(written, np.arange(len(cells)), 0))]
            found[name] = cells
    return found


def name_key(text: str) -> str:
    """A name without its spelling: `M1` and `m1 ` are one subject, `2` and `2.0` one session."""
    key = " ".join(normalize("NFKC", text).casefold().rstrip(".").split())
    return re.sub(r"^(\d+)[.,]0$", r"\1", key)


def outcomes(table: TextTable | FrameTable, layout: Layout) -> dict[str, NDArray[Any]]:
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
    table: TextTable | FrameTable, layout: Layout, role: str, rows: slice | NDArray[np.bool_]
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
