"""Reading PyBpod's session files, whole or cut off.

A trial's place on the board's clock, and its states, are written only once it has ended. For one
that did not end, they are made out from the computer's clock and the transitions.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rig.errors import InputError
from rig.formats.readers.imported import Gathered, listing
from rig.formats.session import SessionTables
from rig.formats.settings import SavedSettings

MAX_BYTES = 2_000_000_000
MAX_CELL = 10_000_000  # PyBpod's own limit; scripts print whole trials as JSON
_HEADER = re.compile(r'"?TYPE"?([;,\t])"?PC-TIME\W+BPOD-INITIAL-TIME\W+BPOD-FINAL-TIME\W+MSG')
_MOST_LINES_ABOVE = 100
_WIDTH = 6
_CLOCK_SAMPLES = 20
_WORDS = {"True": 1.0, "False": 0.0, "None": math.nan, "": math.nan}

Row = list[str]


@dataclass
class _LoggedTrial:
    began: str  # by the computer's clock
    span_s: tuple[float, float] | None = None
    events: list[Row] = field(default_factory=list)
    transitions: list[Row] = field(default_factory=list)
    states: list[Row] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def read_pybpod(path: Path) -> SessionTables:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reading = _LogReading()
    # PyBpod writes in its computer's own encoding, which matters only to what scripts print.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            for trial in _trials(
                _rows(path, file), reading.details, reading.settings, reading.unread
            ):
                reading.add(trial)
        except csv.Error as error:
            raise ValueError(str(error)) from None
    return reading.finish().session(path, "pybpod")


def _rows(path: Path, file: TextIO) -> Iterator[Row]:
    header = next(filter(None, map(_HEADER.match, islice(file, _MOST_LINES_ABOVE))), None)
    if not header:
        raise InputError(f"{path} is cut off, or not from PyBpod: it has no TYPE;PC-TIME line")
    # Another separator means that a spreadsheet has saved it, with its own quotes.
    quote = "|" if header[1] == ";" and not header[0].startswith('"') else '"'
    return csv.reader(_whole_lines(file), delimiter=header[1], quotechar=quote)


def _whole_lines(file: TextIO) -> Iterator[str]:
    """A last line with no end may be cut, which is harmless only if its last cell is not used."""
    for line in file:
        if line[-1] in "\r\n" or re.match(r"(STATE|TRANSITION|INFO)([;,\t])(?:.*?\2){4}", line):
            yield line


def _trials(
    rows: Iterator[Row], details: dict[str, str], settings: dict[str, str], unread: Counter[str]
) -> Iterator[_LoggedTrial]:
    before = trial = _LoggedTrial("", values=settings)
    for row in rows:
        if len(row) < _WIDTH:
            row += [""] * (_WIDTH - len(row))
        kind = row[0]
        # Without live timestamps an event comes with no time, and again in the summary.
        if kind == "EVENT" or kind in ("EVENT-SUMMARY", "EVENT-RESUME"):
            if row[2]:
                trial.events.append(row)
        elif kind == "STATE":
            trial.states.append(row)
        elif kind == "TRANSITION":
            trial.transitions.append(row)
        elif kind == "TRIAL":
            if trial is not before:
                yield trial
            trial = _LoggedTrial(row[1])
        elif kind == "VAL":
            trial.values[row[4]] = row[5]
        elif kind == "INFO" and row[4] == "TRIAL-BPOD-TIME":
            if trial.span_s:
                raise ValueError(f"a TRIAL line is missing before {row[1]}")
            trial.span_s = _number(row[2]), _number(row[3])
        elif kind == "INFO":
            details[row[4]] = row[5]
        elif kind and kind != "END-TRIAL":
            unread[kind[:20]] += 1
    if trial is not before:
        yield trial


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        with suppress(ValueError):
            return float(text.replace(",", ".") or "nan")
    raise ValueError(f"{text[:30]!r} is not a time")


class _LogReading:
    def __init__(self) -> None:
        self.details: dict[str, str] = {}
        self.settings: dict[str, str] = {}  # the values from before the first trial
        self.unread: Counter[str] = Counter()  # rows, by their type
        self._found = Gathered()
        self._values: list[dict[str, str]] = []
        self._last: _LoggedTrial | None = None
        self._last_end_s = 0.0
        self._estimated: list[int] = []

    def add(self, trial: _LoggedTrial) -> None:
        found, number = self._found, len(self._found.starts_s) + 1
        times_s = [_number(row[2]) for row in trial.events]
        found.events.names += [row[5] for row in trial.events]
        found.events.starts_s += times_s
        found.events.close_trial(number)
        self._add_states(trial, times_s[-1] if times_s else math.nan)
        found.states.close_trial(number)
        if trial.span_s and math.isfinite(trial.span_s[0]):
            start_s, end_s = trial.span_s
        else:
            start_s, end_s = self._estimated_start_s(trial), math.nan
            self._estimated.append(number)
        found.starts_s[number] = start_s
        # With no times on its transitions, a trial that was cut among its states lacks some.
        entered = {row[4] for row in trial.transitions if not row[2]}
        if (trial.span_s or trial.states) and entered <= {row[4] for row in trial.states}:
            found.ends_s[number] = end_s
            self._values.append(trial.values)
        self._last, self._last_end_s = trial, start_s + max(times_s, default=0.0)

    def _add_states(self, trial: _LoggedTrial, last_s: float) -> None:
        states = self._found.states
        states.names += [row[4] for row in trial.states]
        states.starts_s += [_number(row[2]) for row in trial.states]
        states.ends_s += [_number(row[3]) for row in trial.states]
        # The first state has no transition, so a whole list has more visits than there are those.
        if len(trial.states) > len(trial.transitions):
            return
        written = {(row[4], row[2]) for row in trial.states}
        entries = [(row[4], row[2]) for row in trial.transitions if row[2]]
        for (name, entry), (_, following) in pairwise(chain(entries, [("", repr(last_s))])):
            if (name, entry) not in written:
                states.names.append(name)
                states.starts_s.append(_number(entry))
                states.ends_s.append(max(_number(entry), _number(following)))

    def _estimated_start_s(self, trial: _LoggedTrial) -> float:
        """As long after the last trial's start as it was by the computer's clock."""
        found = self._found
        with suppress(ValueError, KeyError):
            if self._last:
                zero_s = _computer_start_s(self._last) - found.starts_s[len(found.starts_s)]
            else:
                zero_s = _computer_s(self.details["SESSION-STARTED"])
            return max(round(_computer_start_s(trial) - zero_s, 4), self._last_end_s)
        return self._last_end_s

    def finish(self) -> Gathered:
        found, details = self._found, self.details | self.settings
        settings = {name: _column([text]).tolist()[0] for name, text in self.settings.items()}
        found.read_settings = partial(SavedSettings, settings)
        if self.unread:
            rows = listing(f"{count} {kind}" for kind, count in self.unread.items())
            found.notes.append(f"Rows with no time on the board are not read: {rows}.")
        for name in dict.fromkeys(name for values in self._values for name in values):
            found.values[name] = _column([values.get(name, "") for values in self._values])
        # The GUI writes ['name', 'identifier'].
        subject = re.sub(r"""^\[['"](.*?)['"],.*""", r"\1", details.get("SUBJECT-NAME", ""))
        found.info |= {
            "subject": subject or None,
            "protocol": details.get("PROTOCOL-NAME") or None,
            "finished": "SESSION-ENDED" in details,
            "notes": details,
        }
        with suppress(ValueError, KeyError):
            found.info["started"] = datetime.fromisoformat(details["SESSION-STARTED"]).isoformat()
        if self._estimated:
            first, *others = self._estimated
            found.notes.append(
                f"The file has no start time for trial {first}"
                f"{f' and {len(others)} more' if others else ''}, so the computer's clock is used."
            )
        return found


def _computer_s(text: str) -> float:
    return (datetime.fromisoformat(text) - datetime(2000, 1, 1)).total_seconds()


def _computer_start_s(trial: _LoggedTrial) -> float:
    """An event reaches the computer late but never early, so the promptest tells the most."""
    live = [row for row in trial.events[:_CLOCK_SAMPLES] if row[0] == "EVENT"]
    starts_s = (_computer_s(row[1]) - _number(row[2]) for row in live)
    return min(starts_s, default=_computer_s(trial.began))


def _column(cells: list[str]) -> Any:
    try:
        return np.array([_WORDS[cell] if cell in _WORDS else float(cell) for cell in cells])
    except ValueError:
        return np.array([cell or None for cell in cells], object)
