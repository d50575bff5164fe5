"""Reading the `SessionData` files of Bpod's MATLAB software, and those that Rig exports.

`RawEvents` is what counts: labs trim and merge sessions there, and leave `RawData` as it was.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from dateutil import parser as date_parser

from rig.errors import InputError
from rig.formats.load import damage_named
from rig.formats.matlab import Cells, Struct
from rig.formats.matlab.opening import open_mat
from rig.formats.readers.bpod_values import TrialFields, saved_settings
from rig.formats.readers.imported import Gathered
from rig.formats.session import BOX_TABLES, SessionTables
from rig.formats.settings import SavedSettings

FORMAT = 1  # of `Info.Rig`, which holds what a Bpod file has no place for
BOX = "RigBox"  # the field with the tables of outputs and devices, and the streams
NOT_VALUES = frozenset(
    {"nTrials", "TrialStartTimestamp", "TrialEndTimestamp", "TrialNumber", "Unfinished", "Info"}
    | {"RawEvents", "RawData", "Settings", "SettingsFile", "TrialSettings", "Analog", BOX}
)
DAY_ONE = 367  # MATLAB's number for 1 January of the year 1
_FILE_NAME = re.compile(r"(.+)_(?:([A-Z][a-z]{2}\d\d_\d{4})_Session\d+|(\d{8}_\d{6}))")


def read_mat(path: Path) -> SessionTables:
    with open_mat(path) as variables:
        data = _session_data(path, variables)
        details = _struct(data.get("Info"))
        own = _own_details(path, details)
        found = Gathered(info=_from_name(path) | _from_details(details) | own.get("info", {}))
        kept = _add_trials(found, data, finished=True, numbered=bool(own))
        if own and "Unfinished" in data:
            _add_trials(found, data["Unfinished"], finished=False, numbered=True)
        count = len(_items(data["RawEvents"]["Trial"]))
        if (stated := _numbers(data.get("nTrials"))) and stated[0] != len(kept):
            found.notes.append(f"nTrials is {stated[0]:g}, but {len(kept)} trials are there.")
        saved = TrialFields(count)
        values = {name: column[kept] for name, column in saved.columns(data, NOT_VALUES)}
        found.notes += saved.notes()
        if "Analog" in data:
            found.notes.append("The Flex channels' samples in Analog are not read.")
        found.read_settings = partial(_settings, path.resolve(), kept)
        of_box = _box(_struct(data.get(BOX)), found.notes) if own else {}
    if own:
        values = {name: values[field] for field, name in own["columns"].items() if field in values}
        found.states.names = [own["states"].get(name, name) for name in found.states.names]
    found.values |= values
    return replace(found.session(path, "mat"), **of_box)


def _box(box: Struct[Any], notes: list[str]) -> dict[str, Any]:
    def table(value: Any) -> pd.DataFrame:
        columns = pd.DataFrame({name: list(cells or ()) for name, cells in _struct(value).fields()})
        columns = columns.mask(columns == "")
        return columns.astype({name: int for name in ("trial", "value", "gaps") if name in columns})

    found: dict[str, Any] = {name: table(box[name]) for name in BOX_TABLES if name in box}
    found["streams"] = {}
    for name, stream in _struct(box.get("streams")).fields():
        if _struct(stream).get("time_s") is None:
            notes.append(f"The stream {name} is too long to read back, and was left out.")
        else:
            found["streams"][name] = table(stream)
    return found


def _session_data(path: Path, variables: Struct[Any]) -> Struct[Any]:
    names = ["SessionData"] if "SessionData" in variables else list(variables)
    found = {
        name: value
        for name in names
        if "Trial" in _struct((value := _struct(variables[name])).get("RawEvents"))
    }
    if len(found) == 1:
        return next(iter(found.values()))
    if found:
        raise InputError(f"{path} holds several sessions ({', '.join(found)}); save each by itself")
    if "SessionData" in variables:
        raise InputError(f"{path} holds no trials: its SessionData has no RawEvents.Trial")
    held = ", ".join(ascii(name)[:40] for name in names[:8]) or "nothing"
    raise InputError(f"{path} is a MATLAB file, but has no Bpod SessionData; it holds {held}")


def _struct(value: Any) -> Struct[Any]:
    return value if isinstance(value, Struct) else Struct({}, str)


def _items(value: Any) -> Cells[Any] | list[Any]:
    """Some programs save a lone trial without the cell around it."""
    return value if isinstance(value, Cells) else [value] if isinstance(value, Struct) else []


def _numbers(value: Any) -> list[float]:
    if isinstance(value, Cells):
        return [each[0] if each else math.nan for each in map(_numbers, value)]
    return value if isinstance(value, list) else []


def _add_trials(found: Gathered, data: Struct[Any], *, finished: bool, numbered: bool) -> list[int]:
    """Returns the places of the trials that are not empty."""
    trials = _items(data["RawEvents"]["Trial"])
    starts_s = _numbers(data["TrialStartTimestamp"])
    ends_s = _numbers(data.get("TrialEndTimestamp"))
    numbers = _numbers(data.get("TrialNumber")) if numbered else []
    if len(starts_s) < len(trials):
        raise ValueError(f"it has {len(trials)} trials, but {len(starts_s)} start times")
    if len(starts_s) > len(trials):
        found.notes.append(f"Only the first {len(trials)} of {len(starts_s)} start times are used.")
    kept = []
    for place, trial in enumerate(trials):
        if trial == []:
            continue
        if not isinstance(trial, Struct) or "States" not in trial:
            raise ValueError(f"trial {place + 1} has no States")
        if not math.isfinite(starts_s[place]):
            raise ValueError(f"trial {place + 1} has no start time")
        number = int(numbers[place]) if len(numbers) == len(trials) else place + 1
        _add_trial(found, number, trial)
        found.starts_s[number] = starts_s[place]
        if finished:
            ended = place < len(ends_s) and ends_s[place] >= starts_s[place]
            found.ends_s[number] = ends_s[place] if ended else math.nan
        kept.append(place)
    return kept


def _add_trial(found: Gathered, number: int, trial: Struct[Any]) -> None:
    states, events = found.states, found.events
    for name, times_s in _struct(trial["States"]).fields():
        # A row for each visit, so in column order the entries come first and then the exits.
        if not isinstance(times_s, list) or len(times_s) % 2:
            raise ValueError(f"state {name} in trial {number} is not entry and exit times")
        visits = len(times_s) // 2
        states.names += [name] * visits
        states.starts_s += times_s[:visits]
        states.ends_s += times_s[visits:]
    for name, times_s in _struct(trial.get("Events")).fields():
        if not isinstance(times_s, list):
            raise ValueError(f"event {name} in trial {number} is not a list of times")
        events.names += [name] * len(times_s)
        events.starts_s += times_s
    states.close_trial(number)
    events.close_trial(number)


def _settings(path: Path, places: list[int]) -> SavedSettings:
    with damage_named(path), open_mat(path) as variables:
        return saved_settings(_session_data(path, variables), places)


def _own_details(path: Path, details: Struct[Any]) -> dict[str, Any]:
    written = details.get("Rig")
    own: dict[str, Any] = orjson.loads(written) if isinstance(written, str) else {}
    if own and own["format"] != FORMAT:
        raise InputError(f"{path} is from a later Rig (format {own['format']}); update Rig")
    return own


def _from_details(details: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if isinstance(board := details.get("StateMachineVersion"), str):
        found |= {"board_name": board, "simulated": "EMULATOR" in board.upper()}
    day, time = details.get("SessionDate"), details.get("SessionStartTime_UTC")  # really local
    with suppress(ValueError, OverflowError):
        if days := _numbers(details.get("SessionStartTime_MATLAB")):
            started = datetime.min + timedelta(days=days[0] - DAY_ONE)
            found["started"] = started.isoformat(timespec="seconds")
        elif isinstance(day, str) and isinstance(time, str):
            found["started"] = date_parser.parse(f"{day} {time}").isoformat()
    return found


def _from_name(path: Path) -> dict[str, Any]:
    """Bpod saves SUBJECT/PROTOCOL/Session Data/SUBJECT_PROTOCOL_WHEN.mat, and not who it was."""
    if not (match := _FILE_NAME.fullmatch(path.stem)):
        return {}
    found: dict[str, Any] = {}
    folders = path.resolve().parts[-4:-2]
    # Either name may have an underscore of its own, and then only the folders can tell.
    parts = folders if "_".join(folders) == match[1] else match[1].split("_")
    if len(parts) == 2:
        found["subject"], found["protocol"] = parts
    with suppress(ValueError):
        if match[2]:
            found["started"] = date_parser.parse(match[2].replace("_", " ")).date().isoformat()
        else:
            found["started"] = datetime.strptime(match[3], "%Y%m%d_%H%M%S").isoformat()
    return found
