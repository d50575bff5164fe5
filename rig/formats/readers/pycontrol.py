"""Reading pyControl's session files, whole or cut off.

A pyControl task is one state machine that runs all session, so its trials have to be made out: each
begins as one state is entered. What the task prints of its variables becomes that trial's values.
"""

import glob
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from dateutil import parser as date_parser

from rig.errors import InputError, suggest
from rig.formats.readers.imported import Gathered, listing, value_column
from rig.formats.readers.pycontrol_log import (
    EVENT,
    SETTING,
    STATE,
    SUMMARY,
    VALUES,
    Log,
    LogEntry,
    read_log,
)
from rig.formats.session import SessionTables
from rig.formats.settings import SavedSettings

_MOST_CANDIDATES = 20  # states that are tried as a trial's first


def read_pycontrol(path: Path, trial_starts: str | None = None) -> SessionTables:
    log = read_log(path)
    found = Gathered(info=_details(log))
    entered = [entry.content for entry in log.entries if entry.kind == STATE]
    happened = [entry.content for entry in log.entries if entry.kind == EVENT]
    if not entered:
        raise InputError(f"{path} is a pyControl file, but no state was ever entered in it")
    known = [*log.states, *log.events, *entered, *happened]
    if trial_starts is None:
        trial_starts = _likeliest_start(log.entries, entered)
        found.notes.append(
            f"pyControl does not mark trials, so each is taken to begin with '{trial_starts}'. "
            "A map's trial_starts can name another state or event."
        )
    elif trial_starts not in known:
        close = suggest(trial_starts, known)
        raise InputError(f"{path} has no state or event '{trial_starts}' to start trials{close}")
    parts = _cut(log.entries, trial_starts)
    _add_times(found, parts, max(log.end_s or 0.0, _last_s(log.entries)))
    _add_values(found, parts)
    found.read_settings = partial(_settings, parts)
    if log.unread:
        lines = listing(map(str, sorted(log.unread)))
        found.notes.append(f"Lines that are cut off or not pyControl's were left out: {lines}.")
    if analog := _analog_files(path):
        found.notes.append(f"The analog files were not read: {listing(analog)}.")
    if errors := [entry.content for entry in log.entries if entry.kind == "error"]:
        found.notes.append(f"The task reported an error: {errors[-1][-200:]}.")
    texts = [
        (entry.time_s, number, entry.kind, entry.content)
        for number, part in enumerate(parts)
        for entry in part
        if entry.kind not in (STATE, EVENT) and isinstance(entry.content, str)
    ]
    return replace(
        found.session(path, "pycontrol"),
        state_names=tuple(dict.fromkeys([*log.states, *entered])),
        event_names=tuple(log.events),
        printed=pd.DataFrame(texts, columns=["time_s", "trial", "kind", "text"]),
    )


def _analog_files(path: Path) -> list[str]:
    """The names of the files in which pyControl kept this session's analog inputs and wheels."""
    beside = path.parent.glob(f"{glob.escape(path.stem)}*")
    return sorted(each.name for each in beside if each.suffix in (".pca", ".npy"))


def _last_s(entries: list[LogEntry]) -> float:
    return max(entry.time_s for entry in entries)


def _likeliest_start(entries: list[LogEntry], entered: list[str]) -> str:
    """The first state that comes again and puts the fewest printed values into one trial twice."""
    recurring = [name for name, count in Counter(entered).items() if count > 1]

    def doubled(state: str) -> int:
        return sum(len(_values(part)[1]) for part in _cut(entries, state)[1:])

    return min(recurring[:_MOST_CANDIDATES], key=doubled, default=entered[0])


def _cut(entries: list[LogEntry], trial_starts: str) -> list[list[LogEntry]]:
    """The entries of each trial, after those from before the first."""
    starts = [
        at
        for at, entry in enumerate(entries)
        if entry.content == trial_starts and entry.kind in (STATE, EVENT)
    ]
    return [entries[first:end] for first, end in pairwise([0, *starts, len(entries)])]


def _add_times(found: Gathered, parts: list[list[LogEntry]], end_s: float) -> None:
    entries_s = [entry.time_s for part in parts for entry in part if entry.kind == STATE]
    exits_s = iter([*entries_s[1:], end_s])
    starts_s = [0.0, *(part[0].time_s for part in parts[1:]), end_s]
    for number, part in enumerate(parts):
        zero_s = found.starts_s[number] = starts_s[number]
        if number:
            found.ends_s[number] = starts_s[number + 1]
        for entry in part:
            if entry.kind in (STATE, EVENT):
                rows = found.states if entry.kind == STATE else found.events
                rows.names.append(entry.content)
                rows.starts_s.append(entry.time_s - zero_s)
            if entry.kind == STATE:
                found.states.ends_s.append(next(exits_s) - zero_s)
        found.states.close_trial(number)
        found.events.close_trial(number)


def _values(part: list[LogEntry]) -> tuple[dict[str, Any], list[str]]:
    """What was printed in one trial, and the names that were printed again."""
    values: dict[str, Any] = {}
    again = []
    for entry in part:
        if entry.kind == VALUES:
            again += [name for name in entry.content if name in values]
            values |= entry.content
    return values, again


def _add_values(found: Gathered, parts: list[list[LogEntry]]) -> None:
    each = [_values(part) for part in parts[1:]]
    unread = []
    for name in dict.fromkeys(name for values, _ in each for name in values):
        cells = [values.get(name) for values, _ in each]
        if any(isinstance(cell, list | dict) for cell in cells):
            unread.append(name)
        else:
            found.values[name] = value_column(cells)
    if unread:
        found.notes.append(f"Left out, as they are not one value a trial: {listing(unread)}.")
    if again := [name for _, names in each for name in names]:
        found.notes.append(f"Printed twice in a trial, of which the last counts: {listing(again)}.")


def _settings(parts: list[list[LogEntry]]) -> SavedSettings:
    """A variable that is set during a trial is in the settings of the next."""
    entries = [entry for part in parts for entry in part]
    at_start: dict[str, Any] = {}
    at_end: dict[str, Any] = {}
    for entry in entries:
        if entry.kind == SETTING and entry.time_s <= 0:
            at_start |= entry.content
        elif entry.kind == SUMMARY:
            at_end |= entry.content
    in_force = at_start | _values(parts[0])[0]
    at_start, by_trial = in_force, []
    for part in parts[:-1]:
        for entry in part:
            if entry.kind == SETTING:
                in_force = in_force | entry.content
        by_trial.append(in_force)
    whole = at_start | ({"last_read": at_end} if at_end else {})
    return SavedSettings(whole, by_trial if in_force else ())


def _details(log: Log) -> dict[str, Any]:
    details = log.details
    found: dict[str, Any] = {
        "subject": details.get("subjectid") or None,
        "protocol": details.get("taskname") or None,
        "protocol_version": details.get("taskfilehash") or None,
        "box": details.get("setupid") or None,
        "notes": details,
    }
    with suppress(ValueError, OverflowError):
        if "starttime" in details:  # version 2 writes UTC, and does not say so
            started = datetime.fromisoformat(details["starttime"])
            found["started"] = started.replace(tzinfo=started.tzinfo or UTC).isoformat()
            found["finished"] = log.end_s is not None
        elif "startdate" in details:
            found["started"] = date_parser.parse(details["startdate"], yearfirst=True).isoformat()
    return found
