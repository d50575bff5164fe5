"""A table's columns as choices, rewards and measures, by their usual names or by a `Layout`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError, suggest
from rig.formats.tables.frames import AnyTable, Codes, Floats
from rig.formats.tables.sheets import column_key, is_blank, read_number
from rig.formats.tables.terms import Term, amounts, terms_of
from rig.units import counted

if TYPE_CHECKING:
    from rig.formats.maps import ChoiceMap

NO_CHOICE = -1
SKIPPED = -2  # in place of a choice, in a row that is to be left out
BLANK = "blank"  # as a code, an empty cell
MOST_CATEGORIES = 12  # a text column with no more values becomes flags such as `outcome=hit`


def _numbered(*stems: str) -> tuple[str, ...]:
    endings = ("", "_id", "_name", "_number", "_num", "_no", "_nr", "_index", "_idx")
    return tuple(stem + ending for ending in endings for stem in stems)


# Each role, and the headers that fill it without being named in a `Layout`.
ROLES = {
    "choice": ("choice",),
    "rewarded": ("rewarded", "reward"),
    "subject": _numbered("subject", "subj", "mouse", "animal", "rat", "participant"),
    "session": _numbered("session", "sess"),
    "trial": ("trial", "trial_number", "trial_num", "trial_no", "trial_nr", "trial_index"),
    "stimulus": ("stimulus", "stimulus_mm", "offset_mm"),
    "reaction_s": ("reaction_s",),
    "p_left": ("p_left",),
    "p_right": ("p_right",),
    "reward_size": ("reward_size",),
}
_MEASURES = ("stimulus", "reaction_s", "p_left", "p_right")
# Each meaning: its role, its value, and the words that stand for it without being named.
_MEANINGS = {
    "left": ("choice", 0, "left l"),
    "right": ("choice", 1, "right r"),
    "none": ("choice", NO_CHOICE, "miss missed nochoice noresponse omission omitted timeout"),
    "unrewarded": ("rewarded", 0, "false f no n unrewarded"),
    "rewarded": ("rewarded", 1, "true t yes y rewarded"),
    "skip": ("", SKIPPED, ""),
}
_EXAMPLES = {
    "choice": "--code left=1 --code right=2 --code none=0",
    "rewarded": "--code rewarded=2.5 --code unrewarded=0",
}
COLUMN_HINT = "name other columns as in --column choice=response"


@dataclass(frozen=True)
class Layout:
    """How to read a plain table whose columns or codes are not the usual ones.

    `columns` maps a role to a header, to its negative, or to two joined by + or -. `codes` maps a
    meaning (left, right, none, rewarded, unrewarded, skip) to the value or values that stand for
    it. `map` is a map's file or name, for other programs' files. `labels` are further columns to
    keep as text, such as a genotype.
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

    def code_keys(self, meaning: str) -> list[str]:
        """The values that were given for a meaning, without their spelling."""
        given = self.codes.get(meaning, ())
        codes = map(str, given if isinstance(given, list | tuple | set) else [given])
        return ["" if code.casefold() == BLANK else _code_key(code) for code in codes]


def all_columns(table: AnyTable, layout: Layout) -> dict[str, NDArray[Any]]:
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


def role_terms(table: AnyTable, layout: Layout, role: str) -> list[Term]:
    """The columns that fill a role. One that is needed, or was asked for, must be there."""
    if role in layout.columns:
        terms = terms_of(table, layout.columns[role])
    else:
        terms = [Term(1, found, found)] if (found := table.find(*ROLES[role])) else []
    if not terms and (role in layout.columns or role in _EXAMPLES):
        raise InputError(
            f"{table.name}: no column '{layout.headers(role)[0]}' among "
            f"{', '.join(table.header[:30])} ({COLUMN_HINT})"
        )
    return terms


def _flags(table: AnyTable, header: str) -> Floats:
    flags = _decode(table, Layout({"rewarded": header}), "rewarded", slice(None))
    return np.where(flags < 0, np.nan, flags)


def role_numbers(table: AnyTable, layout: Layout, role: str) -> Floats | None:
    terms = role_terms(table, layout, role)
    return amounts(table, terms, role) if terms else None


def measures(table: AnyTable, layout: Layout) -> dict[str, NDArray[Any]]:
    found = {role: role_numbers(table, layout, role) for role in _MEASURES}
    # Only a model of sizes needs them, so a column that says "large" stops nothing else.
    with nullcontext() if "reward_size" in layout.columns else suppress(InputError):
        found["reward_size"] = role_numbers(table, layout, "reward_size")
    return {role: values for role, values in found.items() if values is not None}


def label_cells(table: AnyTable, layout: Layout) -> dict[str, NDArray[Any]]:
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


def outcomes(table: AnyTable, layout: Layout) -> dict[str, NDArray[Any]]:
    choice = _decode(table, layout, "choice", slice(None))
    chose = choice >= 0
    rewarded = _decode(table, layout, "rewarded", chose)
    skipped = (choice == SKIPPED) | (chose & (rewarded == SKIPPED))
    if len(unknown := np.flatnonzero(~skipped & chose & (rewarded < 0))):
        raise InputError(
            f"{table.where(unknown[0])}: this trial has a choice but no 'rewarded' "
            f"({counted(len(unknown), 'such row')}). Skip such rows with --code skip=blank, or "
            "count them as unrewarded with --code unrewarded=blank"
        )
    choice[skipped] = SKIPPED
    return {"choice": choice, "rewarded": rewarded * (chose & ~skipped)}


def kept_rows(trials: dict[str, NDArray[Any]], layout: Layout) -> NDArray[np.bool_]:
    """Which rows stay. Skipping blanks also skips a choice that lacks the others' stimulus."""
    kept = np.asarray(trials["choice"] != SKIPPED)
    known = np.isfinite(trials.get("stimulus", np.empty(0)))
    if known.any() and "" in layout.code_keys("skip"):
        kept &= known | (trials["choice"] == NO_CHOICE)
    return kept


def _code_key(text: str) -> str:
    """A value without its spelling: `1`, `1.0` and `1,0` are one code, as are `Left` and `left`."""
    if is_blank(text):
        return "-" if text == "-" else ""  # a dash may be the minus side
    try:
        return f"{read_number(text) + 0.0:g}"
    except InputError:
        return column_key(text) or text


def _decode(table: AnyTable, layout: Layout, role: str, rows: slice | NDArray[np.bool_]) -> Codes:
    """A column as 0, 1, or -1 for neither. Every value in `rows` must have a sure meaning."""
    terms = role_terms(table, layout, role)
    if [term.sign for term in terms] == [1]:
        labels, label_of = table.labels(terms[0].header)
    else:
        if role == "rewarded":  # flags, which may be spelt TRUE and FALSE
            combined = np.sum([term.sign * _flags(table, term.header) for term in terms], axis=0)
        else:
            combined = amounts(table, terms, role)
        values, label_of = np.unique(combined, return_inverse=True)
        labels = [f"{value:g}" for value in values]
    keys = [_code_key(label) for label in labels]
    used = np.flatnonzero(np.bincount(label_of[rows], minlength=len(labels)))
    meaning = _code_book(layout, role, {keys[label] for label in used})
    if unknown := [label for label in used if keys[label] not in meaning]:
        found = sorted({keys[label]: labels[label][:20] for label in used}.values())
        raise InputError(
            f"{table.where(int(np.argmax(label_of == unknown[-1])))}: cannot tell what the values "
            f"of {role} mean; found {', '.join(repr(text) for text in found[:12])}"
            f"{' and more' if len(found) > 12 else ''}. Say which is which, as in {_EXAMPLES[role]}"
            "; --code skip=VALUE leaves out the rows that have a value"
        )
    return np.array([meaning.get(key, -1) for key in keys], dtype=np.int8)[label_of]


def _code_book(layout: Layout, role: str, found: set[str]) -> dict[str, int]:
    book, named = {"": -1, "-": -1}, dict[str, int]()
    for name, (its_role, value, words) in _MEANINGS.items():
        if its_role == role:
            book |= dict.fromkeys(words.split(), value)
            for code in layout.code_keys(name):
                if named.setdefault(code, value) != value:
                    raise InputError(f"the code '{code or BLANK}' is given two meanings")
    for code in layout.code_keys("skip"):
        if code in named:
            raise InputError(f"the code '{code or BLANK}' is given two meanings")
        if code:
            named[code] = SKIPPED
        elif role == "rewarded":  # an empty choice is a trial with no choice, and stays
            named |= {"": SKIPPED, "-": SKIPPED}
    book |= named
    # 0 and 1 are sure only alone: beside 2, -1 or `left`, a 0 may well mean no choice.
    sides = {key for key in found | named.keys() if book.get(key, 0) >= 0}
    agree = all(book.get(digit, int(digit)) == int(digit) for digit in "01")
    if agree and (sides <= {"0", "1"} or (role == "rewarded" and sides <= {*book, "0"} | {"1"})):
        book |= {"0": 0, "1": 1}
    return book
