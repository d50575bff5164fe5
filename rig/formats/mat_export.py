"""A session as Bpod's `SessionData`, so that a lab's MATLAB analysis runs on it."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from rig import __version__, units
from rig.errors import InputError
from rig.formats import exporting
from rig.formats.matlab.level5 import MAX_BYTES, MAX_NAME
from rig.formats.matlab.writing import (
    Array,
    cells,
    doubles,
    file_of,
    numbers,
    one_struct,
    structs,
    text,
)
from rig.formats.readers.bpod_mat import BOX, DAY_ONE, FORMAT, NOT_VALUES
from rig.formats.readers.imported import rounded
from rig.formats.session import BOX_TABLES, SessionTables
from rig.formats.settings import SavedSettings
from rig.journal.edits import EditFollower

_NEVER = numbers([math.nan, math.nan])
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class _ByTrial:
    """A table of states or events, read trial by trial. Its times count from each trial's start."""

    def __init__(self, table: pd.DataFrame, starts_s: "pd.Series[float]") -> None:
        self._table = table.sort_values("trial", kind="stable")
        self._numbers = self._table["trial"].to_numpy()
        self._zero_s = starts_s.reindex(self._numbers).to_numpy()

    def each(self, column: str, trials: pd.DataFrame) -> Iterator[list[Any]]:
        """One column's values in each of these trials."""
        values = self._table[column].to_numpy()
        if column.endswith("_s"):
            values = rounded(values - self._zero_s)
        firsts = self._numbers.searchsorted(trials.index, "left").tolist()
        ends = self._numbers.searchsorted(trials.index, "right").tolist()
        return (values[first:end].tolist() for first, end in zip(firsts, ends, strict=True))


def export_mat(session: SessionTables, path: Path) -> None:
    """Write a new file, whole or not at all."""
    exporting.write_new(path, file_of("SessionData", _session_data(session), f"Rig {__version__}"))


def field_names(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A different MATLAB name for each. Those that are valid already stay as they are."""
    used, found = set(taken), {}
    for name in sorted(dict.fromkeys(names), key=lambda name: name != _plain(name)):
        spelt, copy = _plain(name), 1
        while spelt in used:
            copy += 1
            spelt = f"{_plain(name)[: MAX_NAME - 8]}_{copy}"
        used.add(spelt)
        found[name] = spelt
    return found


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", letters))[:MAX_NAME]


def _session_data(session: SessionTables) -> dict[str, Array]:
    listed = [*exporting.protocol_data(session).get("states", ()), *session.state_names]
    listed += session.states["state"].unique().tolist()
    spelling = field_names(listed)
    states = {name: spelling[name] for name in listed}
    events = _board_events(session)
    names = field_names(events["event"].unique().tolist())
    spans = _spans(session, events)
    visits, happenings = (_ByTrial(each, spans["start_s"]) for each in (session.states, events))
    layout = _Layout(states, names, _event_codes(session), visits, happenings)
    finished = spans.loc[session.trials["trial"]]
    unfinished = spans.drop(finished.index)
    own = [name for name in session.trials if name not in ("trial", "start_s", "end_s")]
    columns = field_names(map(str, own), NOT_VALUES)
    fields = {"Info": _info(session, states, columns), **layout.fields(finished)}
    fields |= _settings(session, finished.index.tolist())
    fields |= {spelt: _column(session.trials[name]) for name, spelt in columns.items()}
    fields[BOX] = _box(session)
    if len(unfinished):  # Bpod keeps finished trials only, and scripts count on that
        fields["Unfinished"] = one_struct(layout.fields(unfinished))
    return fields


def _box(session: SessionTables) -> Array:
    """What the outputs and devices did, as a struct of columns for each table and stream."""

    def packed(table: pd.DataFrame) -> Array:
        names = field_names(map(str, table))
        columns = {spelt: _column(table[name]) for name, spelt in names.items()}
        return one_struct(columns)

    streams = {}
    size = 0
    for name, spelt in field_names(session.streams).items():
        table = session.streams[name]
        size += table.size * 8
        if size > MAX_BYTES * 0.9:
            raise InputError("the streams are too long for a .mat file's 2 GB; export to NWB")
        streams[spelt] = packed(table)
    tables = {name: packed(getattr(session, name)) for name in BOX_TABLES}
    if len(session.printed):
        tables["printed"] = packed(session.printed)
    return one_struct({**tables, "streams": one_struct(streams)})


def _board_events(session: SessionTables) -> pd.DataFrame:
    """Events by the vendor's names, with the board's own (`Tup`) where they changed the state."""
    names = session.connection.events if session.connection else {}
    events = session.events.assign(
        event=[names.get(n, n) for n in session.events["event"].tolist()]
    )
    if not session.causes:
        return events
    caused = session.states.assign(event=pd.Series(session.causes, dtype=object)).rename(
        columns={"start_s": "time_s"}
    )
    is_new = caused["event"].notna() & ~caused["event"].isin(events["event"].unique())
    both = pd.concat([events, caused.loc[is_new, events.columns]])
    return both.sort_values("time_s", kind="stable")


def _event_codes(session: SessionTables) -> dict[str, int]:
    if not session.connection:
        return {}
    hardware = session.connection.board.hardware()
    return {name: code + 1 for name, code in hardware.event_codes.items()}


def _spans(session: SessionTables, events: pd.DataFrame) -> pd.DataFrame:
    """The start and end of every trial in which anything happened, decided or not, by number."""
    limits = {"start_s": "min", "end_s": "max"}
    of_events = events.groupby("trial")["time_s"].agg(start_s="min", end_s="max")
    seen = pd.concat([session.states.groupby("trial").agg(limits), of_events])
    spans = seen.groupby(level=0).agg(limits)
    return session.trials.set_index("trial")[["start_s", "end_s"]].combine_first(spans)


@dataclass(frozen=True)
class _Layout:
    """The fields that Bpod's AddTrialEvents makes."""

    states: dict[str, str]
    events: dict[str, str]
    event_codes: dict[str, int]
    visits: _ByTrial
    happenings: _ByTrial

    def fields(self, trials: pd.DataFrame) -> dict[str, Array]:
        """For the trials with these spans."""
        of_states = (self.visits.each(name, trials) for name in ("state", "start_s", "end_s"))
        of_events = (self.happenings.each(name, trials) for name in ("event", "time_s"))
        each = map(self._trial, map(self._states, *of_states), map(self._events, *of_events))
        return {
            "nTrials": numbers([len(trials)]),
            "RawEvents": one_struct({"Trial": cells(each, len(trials))}),
            "RawData": self._raw_data(trials),
            "TrialStartTimestamp": numbers(trials["start_s"].tolist()),
            "TrialEndTimestamp": numbers(trials["end_s"].tolist()),
            "TrialNumber": numbers(trials.index.tolist()),
        }

    def _trial(self, states: Array, events: Array) -> Array:
        return one_struct({"States": states, "Events": events})

    def _states(self, names: list[str], entries_s: list[float], exits_s: list[float]) -> Array:
        entries, exits = _grouped(names, entries_s), _grouped(names, exits_s)
        states = {self.states[name]: numbers(entries[name] + exits[name], 2) for name in entries}
        states |= {spelt: _NEVER for name, spelt in self.states.items() if name not in entries}
        return one_struct(states)

    def _events(self, names: list[str], times_s: list[float]) -> Array:
        times = _grouped(names, times_s)
        return one_struct({self.events[name]: numbers(each) for name, each in times.items()})

    def _raw_data(self, trials: pd.DataFrame) -> Array:
        count = len(trials)
        names = cells([text(name) for name in self.states.values()])
        state_codes = {name: code for code, name in enumerate(self.states, 1)}
        visits = partial(self.visits.each, trials=trials)
        happenings = partial(self.happenings.each, trials=trials)
        spans_s = zip(visits("start_s"), visits("end_s"), strict=True)
        rows: dict[str, Iterable[list[float]]] = {
            "OriginalStateData": ([state_codes[name] for name in own] for own in visits("state")),
            "OriginalEventData": (
                [self.event_codes.get(name, math.nan) for name in own]
                for own in happenings("event")
            ),
            "OriginalStateTimestamps": (entries_s + exits_s[-1:] for entries_s, exits_s in spans_s),
            "OriginalEventTimestamps": happenings("time_s"),
            "StateMachineErrorCodes": repeat([], count),
        }
        fields = {name: cells(map(numbers, each), count) for name, each in rows.items()}
        return one_struct({"OriginalStateNamesByNumber": cells([names] * count), **fields})


def _grouped(names: list[str], times_s: list[float]) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for name, time_s in zip(names, times_s, strict=True):
        groups[name].append(time_s)
    return groups


def _column(column: "pd.Series[Any]") -> Array:
    if pd.api.types.is_numeric_dtype(column):
        return doubles(column.to_numpy("<f8").tobytes())
    return cells(map(cache(text), map(str, column.fillna("").tolist())), len(column))


def _settings(session: SessionTables, trials: Sequence[int]) -> dict[str, Array]:
    """The parameters at the start and in each trial, under `GUI` as in the vendor's protocols."""

    def packed(parameters: dict[str, str]) -> Array:
        names = field_names(parameters)
        return one_struct({names[name]: _parameter(value) for name, value in parameters.items()})

    if not session.header:
        return _saved_settings(session.settings)
    in_force = session.header.parameters
    first = current = packed(in_force)
    changes = list(filter(None, map(EditFollower().add, session.log)))
    each_trial = []
    for trial in trials:
        while changes and changes[0].trial <= trial:
            in_force = in_force | changes.pop(0).parameters
            current = packed(in_force)
        each_trial.append([current])
    return {
        "SettingsFile": one_struct({"GUI": first}),
        "TrialSettings": structs(["GUI"], each_trial),
    }


def _saved_settings(settings: SavedSettings) -> dict[str, Array]:
    """Another program's settings, in the shape that it gave them."""
    names = field_names(name for each in settings.by_trial for name in each)
    rows = [[_any(each.get(name)) for name in names] for each in settings.by_trial]
    found = {"SettingsFile": _any(settings.at_start)}
    return found | ({"TrialSettings": structs(names.values(), rows)} if rows else {})


def _any(value: object) -> Array:
    if isinstance(value, Mapping):
        return one_struct({spelt: _any(value[name]) for name, spelt in field_names(value).items()})
    if isinstance(value, str):
        return text(value)
    items: list[Any] = value if isinstance(value, list) else [] if value is None else [value]
    if _are_numbers(items):
        return numbers(items)
    if all(map(_are_numbers, items)) and len({len(row) for row in items}) == 1 and items[0]:
        return numbers([n for column in zip(*items, strict=True) for n in column], len(items[0]))
    return cells([_any(item) for item in items])


def _are_numbers(items: object) -> bool:
    return isinstance(items, list) and all(isinstance(item, int | float) for item in items)


def _parameter(written: str) -> Array:
    """A quantity in its base unit, a flag as 0 or 1, and anything else as it was written."""
    with suppress(InputError):
        return numbers([units.parse({"true": "1", "false": "0"}.get(written, written)).value])
    return text(written)


def _info(session: SessionTables, states: dict[str, str], columns: dict[str, str]) -> Array:
    info = exporting.public_info(session)
    fields: dict[str, Array] = {
        "StateMachineVersion": text(exporting.board_name(session)),
        "Subject": text(info.get("subject") or ""),
        "Protocol": text(info.get("protocol") or ""),
        "Simulated": numbers([bool(info.get("simulated"))]),
        "ProtocolText": text(exporting.protocol_text(session)),
    }
    if session.connection:
        board = session.connection.board
        versions = {"StateMachine": board.version, "StateMachine_Minor": board.minor_version}
        fields["Firmware"] = one_struct({k: numbers([v or 0]) for k, v in versions.items()})
    if "T" in (info.get("started") or ""):
        started = datetime.fromisoformat(info["started"]).replace(tzinfo=None)
        days = (started - datetime.min) / timedelta(days=1) + DAY_ONE
        fields["SessionDate"] = text(f"{started:%d}-{_MONTHS[started.month - 1]}-{started.year}")
        fields["SessionStartTime_UTC"] = text(f"{started:%H:%M:%S}")  # local, as Bpod has it
        fields["SessionStartTime_MATLAB"] = numbers([days])
    own = {
        "format": FORMAT,
        "info": info,
        "events": session.connection.events if session.connection else {},
        "outputs": session.connection.outputs if session.connection else {},
        "states": {spelt: name for name, spelt in states.items()},
        "columns": {spelt: name for name, spelt in columns.items()},
        "log": [
            {key: r[key] for key in r if key != "by"} for r in msgspec.to_builtins(session.log)
        ],
    }
    return one_struct({**fields, "Rig": text(exporting.as_json(own))})
