"""Which rows of a plain table make each session, and in what order."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from unicodedata import normalize

import numpy as np
from dateutil import parser as date_parser

from rig.errors import InputError
from rig.formats.tables.cells import has_time, read_date, shared_date_order
from rig.formats.tables.columns import Layout, name_key, role_numbers, role_terms
from rig.formats.tables.frames import AnyTable, Codes, Floats, Indices
from rig.formats.tables.sheets import is_blank

UNNAMED = "unnamed"
SHORTEST_RUN = 5  # trial numbers that start again more often than this are out of order
SESSION_GAP_S = 1800  # between two times of day, so long a pause begins another session
DAYS = ("session_date", "date", "day", "datetime", "training_day", "day_number")
_EPOCH = datetime(1899, 12, 30)  # from which spreadsheets count days
_DAY_COUNT = re.compile(r"\d{5}[.,]\d+")


@dataclass
class Grouping:
    """Splits one table. Afterwards `notes` has what was inferred, and `used` the columns read."""

    table: AnyTable
    layout: Layout
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def sessions(
        self, choice: Codes, subject: str, name: str
    ) -> Iterator[tuple[str, str, Indices]]:
        """Each session's subject, name and rows. The two names serve where no column does."""
        table, count = self.table, len(choice)
        subjects, subject_of = self._names(self._headers("subject"), subject, count)
        named = self._headers("session")
        sessions, session_of = self._names(named, name, count)
        number = role_numbers(table, self.layout, "trial")
        days = None if "session" in self.layout.columns else self._days()
        for whole in _split(np.arange(count), subject_of * len(sessions) + session_of):
            session = sessions[session_of[whole[0]]]
            parts = [(session, whole)]
            # A named session whose trial numbers run on is one session, even past midnight.
            if days and not (named and _all_different(number, whole)):
                parts = self._by_day(days, whole, session if named else "")
            for part, rows in parts:
                runs = _in_trial_order(table, rows, number, choice)
                if len(runs) > 1:
                    self.notes.append(
                        f"{table.where(runs[1][0])}: the trial numbers start again, so '{part}' "
                        f"is taken as {len(runs)} sessions."
                    )
                for index, run in enumerate(runs, 1):
                    own = part if len(runs) == 1 else f"{part} ({index})"
                    yield subjects[subject_of[rows[0]]], own, run

    def _headers(self, role: str) -> list[str]:
        return [term.header for term in role_terms(self.table, self.layout, role)]

    def _names(self, headers: list[str], default: str, count: int) -> tuple[list[str], Indices]:
        """The names in a column, or in two together, and which one each row has."""
        if not headers:
            return [default], np.zeros(count, np.int64)
        labels, label_of = self._filled(headers[0], default)
        if len(headers) == 1:
            return labels, label_of
        seconds, second_of = self._filled(headers[1], default)
        pairs, pair_of = np.unique(label_of * len(seconds) + second_of, return_inverse=True)
        return [f"{labels[n // len(seconds)]} {seconds[n % len(seconds)]}" for n in pairs], pair_of

    def _filled(self, header: str, default: str) -> tuple[list[str], Indices]:
        labels, label_of = self.table.labels(header)
        first: dict[str, int] = {}
        same = np.array([first.setdefault(key, at) for at, key in enumerate(map(name_key, labels))])
        # People write a name once and leave the cells below it empty.
        named = np.array([not is_blank(label) for label in labels])[label_of]
        source = np.maximum.accumulate(np.where(named, np.arange(len(named)), 0))
        if (named[source] & ~named).any():
            self.notes.append(f"An empty cell under '{header}' is taken to repeat the one above.")
        names = [default if is_blank(label) else normalize("NFC", label) for label in labels]
        return names, same[label_of[source]]

    def _days(self) -> "_Days | None":
        header = self.table.find(*DAYS)
        if header is None:
            return None
        labels, label_of = self._filled(header, UNNAMED)
        order = shared_date_order(labels)
        if any(has_time(label) or _DAY_COUNT.fullmatch(label) for label in labels):
            times_s = np.zeros(len(labels))
            for at in np.unique(label_of):
                try:
                    times_s[at] = _seconds(labels[at], order == "dmy")
                except (ValueError, OverflowError):
                    if self._headers("session"):
                        return None
                    raise InputError(
                        f"{self.table.where(int(np.argmax(label_of == at)))}: '{header}' tells the "
                        f"sessions apart, but '{labels[at][:40]}' is no date and time"
                    ) from None
            return _Days(header, labels, label_of, times_s[label_of])
        first: dict[object, int] = {}
        same = []
        for at, label in enumerate(labels):  # one day may be spelt in two ways
            day: object = label
            with suppress(InputError):
                day = read_date(label, order)
            same.append(first.setdefault(day, at))
        return _Days(header, labels, np.array(same)[label_of], None)

    def _by_day(self, days: "_Days", rows: Indices, session: str) -> list[tuple[str, Indices]]:
        if days.times_s is None:
            parts = _split(rows, days.label_of[rows])
            how = f"Each '{days.header}' is taken as a session."
        else:
            if _newest_first(days.times_s[rows]):
                rows = rows[::-1]
            rows = rows[np.argsort(days.times_s[rows], kind="stable")]
            parts = np.split(rows, np.flatnonzero(np.diff(days.times_s[rows]) >= SESSION_GAP_S) + 1)
            how = f"A gap of {SESSION_GAP_S // 60} minutes in '{days.header}' begins a session."
        self.used.add(days.header)
        if len(parts) == 1 and session:
            return [(session, parts[0])]
        if len(parts) > 1:
            self.notes.append(how)
        return [(f"{session} {days.labels[days.label_of[p[0]]]}".strip(), p) for p in parts]


@dataclass(frozen=True, eq=False)
class _Days:
    """A column of days, or of dates with times of day."""

    header: str
    labels: list[str]
    label_of: Indices
    times_s: Floats | None  # of each row


def _seconds(text: str, day_first: bool) -> float:
    if _DAY_COUNT.fullmatch(text) or re.fullmatch(r"\d{5}", text):
        return float(text.replace(",", ".")) * 86_400
    try:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        moment = date_parser.parse(text, default=_EPOCH, dayfirst=day_first, ignoretz=True)
    return (moment - _EPOCH).total_seconds()


def _newest_first(times_s: Floats) -> bool:
    """Whether trials' own times fall, so that trials which share a time are upside down too."""
    steps_s = np.diff(times_s)
    return bool((steps_s <= 0).all() and ((steps_s < 0) & (steps_s > -SESSION_GAP_S)).any())


def _split(rows: Indices, group: Indices) -> list[Indices]:
    order = np.argsort(group, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(group[order])) + 1)


def _all_different(number: Floats | None, rows: Indices) -> bool:
    return number is not None and len(np.unique(number[rows])) == len(rows)


def _in_trial_order(
    table: AnyTable, rows: Indices, number: Floats | None, choice: Codes
) -> list[Indices]:
    """Sort rows that a spreadsheet has reordered, and split where the numbering starts again."""
    if number is None:
        return [rows]
    if not np.isfinite(number[rows]).all():
        if (np.diff(number[rows][np.isfinite(number[rows])]) < 0).any():
            place = table.where(rows[np.argmin(np.isfinite(number[rows]))])
            raise InputError(f"{place}: this trial has no number, and the others are not in order")
        return [rows]
    if len(np.unique(number[rows])) == len(rows):
        return [rows[np.argsort(number[rows])]]
    if np.sign(np.diff(number[rows])).sum() < 0:  # the newest trial is on top
        rows = rows[::-1]
    restarts = np.flatnonzero(np.diff(number[rows]) < 0) + 1
    chosen = rows[choice[rows] >= 0]  # a trial with no choice may be run again
    twice = chosen[1:][np.diff(number[chosen]) == 0]
    if len(twice):
        fault = f"{table.where(twice[0])}: trial {number[twice[0]]:.0f} comes twice in a row"
    elif len(restarts) > max(2, len(rows) // SHORTEST_RUN):
        fault = f"{table.where(rows[restarts[0]])}: the trial numbers repeat, out of order"
    else:
        return np.split(rows, restarts)
    raise InputError(
        f"{fault}; correct the numbers, or name the column that tells sessions apart, as in "
        "--column session=run"
    )
