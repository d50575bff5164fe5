"""Reading the trials, states and events of an NWB file. It needs h5py alone, not pynwb."""

import io
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from rig.errors import InputError
from rig.formats.readers.imported import imported_session, listing, rounded, trials_table
from rig.formats.session import BOX_TABLES, WATER_COLUMNS, SessionTables
from rig.formats.settings import SavedSettings

MAX_ROWS = 20_000_000
MAX_SAMPLES = 200_000_000  # of one stream: two days at 1 kHz
REWARDS, INTERVENTIONS = "rewards", "interventions"  # Rig's tables of events that are not inputs
STREAM_MARK = "Rig's stream and column: "  # begins the comments of a stream's series

_HEAP = b"GCOL\x01"
_HEAP_ENTRY = struct.Struct("<H6xQ")  # an index and a size, laid out as in the heap's own header
_MOST_HEAP_BYTES = 2**30

Columns = dict[str, NDArray[Any]]


class _CheckedFile(io.FileIO):
    """Checks each heap of text as HDF5 reads it, since a damaged one can make it loop for ever."""

    def readinto(self, buffer: Any, /) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        if bytes(buffer[: len(_HEAP)]) == _HEAP:
            self.seek(start)
            size = min(_HEAP_ENTRY.unpack(self.read(_HEAP_ENTRY.size))[1], _MOST_HEAP_BYTES)
            heap, at = self.read(max(size - _HEAP_ENTRY.size, 0)), 0
            while at + _HEAP_ENTRY.size <= len(heap):
                index, size = _HEAP_ENTRY.unpack_from(heap, at)
                step = _HEAP_ENTRY.size + size + -size % 8 if index else size  # 0 is free space
                if not 0 < step <= len(heap) - at:
                    raise ValueError(f"its text at byte {start + at} is broken")
                at += step
            self.seek(start + count)
        return count


def read_nwb(path: Path) -> SessionTables:
    with _CheckedFile(path) as raw, h5py.File(raw, "r") as file:
        if "nwb_version" not in file.attrs:
            raise InputError(f"{path} is an HDF5 file, but not NWB 2")
        own = _own_details(file)
        if not own and "intervals/trials" not in file:
            raise InputError(f"{path} is an NWB file, but it has no table of trials")
        trials = _trials(_columns(file.get("intervals/trials")), own)
        table = file.get("intervals/trials")
        listed = [] if table is None else list(map(_column_name, table.attrs["colnames"]))
        unread = [n for n in listed if n not in trials and n not in ("start_time", "stop_time")]
        note = f"Left out, as they are not one value for each trial: {listing(unread)}."
        tables = {name: _columns(table) for name, table in file.get("events", {}).items()}
        water = None
        of_box: dict[str, Any] = {}
        if own:
            of_box = {
                name: _box_table(name, tables.pop(name)) for name in BOX_TABLES & tables.keys()
            }
            of_box["streams"] = _streams(file)
            changes = orjson.loads(_text(file, "general/data_collection") or "{}")
            of_box["read_settings"] = partial(SavedSettings.from_changes, changes, len(trials))
            tables.pop(INTERVENTIONS, None)
            water = _water(tables.pop(REWARDS, {}))
        events = _events(tables if own else tables | _series(file), trials)
        states = _states(_columns(file.get("intervals/states")) if own else {})
        protocol = _text(file, "general/protocol") or ""
        info = {
            "subject": _text(file, "general/subject/subject_id"),
            "protocol": protocol.partition("\n")[0] or None,
            "started": _text(file, "session_start_time"),
        }
    notes = [note] if unread else []
    session = imported_session(path, "nwb", info | own, trials, events, states, water, notes=notes)
    return replace(session, **of_box)


def _box_table(name: str, columns: Columns) -> pd.DataFrame:
    return pd.DataFrame(columns).rename(columns={"timestamp": "time_s"})[list(BOX_TABLES[name])]


def _streams(file: Any) -> dict[str, pd.DataFrame]:
    found: dict[str, Columns] = {}
    for series in file.get("acquisition", {}).values():
        comments = str(series.attrs.get("comments", ""))
        if not comments.startswith(STREAM_MARK):
            continue
        stream, column = orjson.loads(comments.removeprefix(STREAM_MARK))
        if len(series["data"]) > MAX_SAMPLES:
            raise ValueError(f"{stream} has more than the limit of {MAX_SAMPLES:,} samples")
        values = series["data"][()]
        if stream in found:
            found[stream][column] = values
        elif "timestamps" in series:
            found[stream] = {"time_s": series["timestamps"][()], column: values}
        else:
            start = series["starting_time"]
            times_s = start[()] + np.arange(len(values)) / float(start.attrs["rate"])
            found[stream] = {"time_s": rounded(times_s), column: values}
    return {stream: pd.DataFrame(columns) for stream, columns in found.items()}


def _text(file: Any, name: str) -> str | None:
    return str(file[name].asstr(errors="replace")[()]) if name in file else None


def _own_details(file: Any) -> dict[str, Any]:
    """session.json, if Rig wrote this file."""
    ours = "general/was_generated_by" in file and b"Rig" in file["general/was_generated_by"][:, 0]
    return dict(orjson.loads(file["general/notes"][()])) if ours else {}


def _column_name(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name


def _columns(table: Any) -> Columns:
    """Those with one number or text in each row."""
    columns = {}
    for name in [] if table is None else table.attrs["colnames"]:
        name = _column_name(name)
        column = table[name]
        if column.ndim != 1 or f"{name}_index" in table:
            continue
        if len(column) > MAX_ROWS:
            raise ValueError(f"{name} has more than the limit of {MAX_ROWS:,} rows")
        if h5py.check_string_dtype(column.dtype):
            cells = column.asstr("utf-8", errors="replace")[()]
            columns[name] = np.where(cells == "", np.array(None), cells)
        elif column.dtype.kind in "biuf":
            columns[name] = column[()].astype(float if column.dtype.kind == "f" else np.int64)
    return columns


def _trials(columns: Columns, own: dict[str, Any]) -> pd.DataFrame:
    starts_s, ends_s = (columns.pop(key, np.empty(0)) for key in ("start_time", "stop_time"))
    numbers = columns["trial"] if own and columns else np.arange(1, len(starts_s) + 1)
    return trials_table(numbers, starts_s, ends_s, columns)


def _series(file: Any) -> dict[str, Columns]:
    """Before NWB had tables of events, each kind was a series of times with nothing measured."""
    found = {}
    for name, series in file.get("acquisition", {}).items():
        if not (isinstance(series, h5py.Group) and "timestamps" in series and "data" in series):
            continue
        data = series["data"]
        flat = data.ndim == 1 and len(data) <= MAX_ROWS and data.dtype.kind in "biuf"
        if flat and (data[:100] == 1).all() and (data[()] == 1).all():
            found[name] = {"timestamp": series["timestamps"][()]}
    return found


def _events(tables: dict[str, Columns], trials: pd.DataFrame) -> pd.DataFrame:
    numbers = np.concatenate([[0], trials["trial"]])  # 0 is before the first trial
    parts = [pd.DataFrame({"time_s": np.empty(0), "trial": np.empty(0, np.int64), "event": ""})]
    for name, table in tables.items():
        times_s = rounded(table["timestamp"])
        during = numbers[np.searchsorted(trials["start_s"], times_s, side="right")]
        columns = {"trial": table.get("trial", during), "event": table.get("event", name)}
        parts.append(pd.DataFrame({"time_s": times_s, **columns}))
    events = pd.concat(parts).dropna(subset="time_s")
    return events.sort_values("time_s", kind="stable", ignore_index=True)


def _states(columns: Columns) -> pd.DataFrame:
    starts_s = rounded(columns.get("start_time", []))
    return pd.DataFrame(
        {
            "trial": columns.get("trial", np.empty(0, np.int64)),
            "state": columns.get("state", ""),
            "start_s": starts_s,
            "end_s": np.fmax(rounded(columns.get("stop_time", [])), starts_s),
        }
    )


def _water(columns: Columns) -> pd.DataFrame:
    table = pd.DataFrame(columns).rename(columns={"timestamp": "time_s", "duration": "open_time_s"})
    return table.reindex(columns=list(WATER_COLUMNS))
