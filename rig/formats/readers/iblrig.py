"""Reading iblrig's `_iblrig_taskData.raw.jsonable`, which has a line of JSON for each trial.

Its `response_side` is the way that the wheel turned, which is opposite to the side reported. So the
choice is taken from the stimulus's side and the trial's outcome, as every version records them.
"""

import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rig.errors import InputError
from rig.formats.readers.imported import Gathered, listing, value_column
from rig.formats.session import SessionTables
from rig.formats.settings import SavedSettings

MAX_BYTES = 2_000_000_000
_BPOD = "behavior_data"
_DETAILS = {
    "subject": ("SUBJECT_NAME",),
    "protocol": ("PYBPOD_PROTOCOL",),
    "started": ("SESSION_START_TIME", "SESSION_DATETIME"),
}


def read_iblrig(path: Path) -> SessionTables:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
    found = Gathered()
    rows: list[dict[str, Any]] = []
    unread: dict[str, None] = {}
    for number, trial in enumerate(_trials(path, found.notes), 1):
        visited = _add_times(found, number, trial.pop(_BPOD))
        single = {name: value for name, value in trial.items() if _is_single(value)}
        unread |= dict.fromkeys(name for name in trial if name not in single)
        rows.append(_meanings(single, visited) | single)
    for name in dict.fromkeys(name for row in rows for name in row):
        found.values[name] = value_column([row.get(name) for row in rows])
    if unread:
        found.notes.append(f"Left out, as they are not one value a trial: {listing(unread)}.")
    if wheel := sorted(each.name for each in path.parent.glob("_iblrig_encoder*")):
        found.notes.append(f"The wheel's files were not read: {listing(wheel)}.")
    settings = _settings(path, found.notes)
    for detail, names in _DETAILS.items():
        texts = (settings[name] for name in names if isinstance(settings.get(name), str))
        found.info[detail] = next(texts, None)
    found.read_settings = partial(SavedSettings, settings)
    return found.session(path, "iblrig")


def _is_single(value: object) -> bool:
    return not isinstance(value, list | dict)


def _trials(path: Path, notes: list[str]) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                yield json.loads(line)  # not orjson, which refuses iblrig's NaN
            except json.JSONDecodeError:
                if file.read().strip():
                    raise ValueError(f"line {number} is not JSON") from None
                notes.append(f"The last trial, on line {number}, is cut off and was left out.")


def _add_times(found: Gathered, number: int, bpod: dict[str, Any]) -> dict[str, bool]:
    """Returns whether each of the trial's states was visited."""
    found.starts_s[number] = float(bpod["Trial start timestamp"])
    found.ends_s[number] = float(bpod.get("Trial end timestamp", math.nan))
    states = bpod["States timestamps"]
    for name, visits in states.items():
        for entry_s, exit_s in visits:
            found.states.names.append(name)
            found.states.starts_s.append(entry_s)
            found.states.ends_s.append(exit_s)
    for name, times_s in bpod["Events timestamps"].items():
        found.events.names += [name] * len(times_s)
        found.events.starts_s += times_s
    found.states.close_trial(number)
    found.events.close_trial(number)
    return {
        name: any(entry_s is not None and entry_s >= 0 for entry_s, _ in visits)
        for name, visits in states.items()
    }


def _meanings(values: dict[str, Any], visited: dict[str, bool]) -> dict[str, Any]:
    """Rig's columns for a trial of the choice world tasks. Another task needs a map."""
    position = values.get("position")
    if not (isinstance(position, int | float) and position and "reward" in visited):
        return {}
    paid = visited["reward"]
    correct = visited.get("correct") or visited.get("omit_correct")
    wrong = visited.get("error") or visited.get("omit_error")
    went_right = (position > 0) == bool(correct)
    found: dict[str, Any] = {
        "choice": ("right" if went_right else "left") if correct or wrong else None,
        "rewarded": paid,
        "correct": bool(correct) if correct or wrong else None,
        "water_ul": values.get("reward_amount", values.get("reward_current")) if paid else 0.0,
    }
    if (contrast := values.get("signed_contrast", values.get("contrast"))) is not None:
        found["stimulus"] = math.copysign(contrast, position) + 0.0
    if "response_time" in values:
        found["reaction_s"] = values["response_time"]
    return found


def _settings(path: Path, notes: list[str]) -> dict[str, Any]:
    beside = path.with_name(path.stem.replace("taskData", "taskSettings") + ".json")
    try:
        return dict(json.loads(beside.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, TypeError):
        notes.append(f"The subject and the settings are unknown: {beside.name} cannot be read.")
        return {}
