"""Reading the water calibration that iblrig keeps for its one valve."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import orjson

from rig.errors import InputError
from rig.formats.tables.cells import read_date
from rig.formats.tables.headings import spelled
from rig.formats.tables.sheets import read_sheet
from rig.yamlfile import read_yaml

VALVE = 1  # which iblrig opens for every reward
Table = tuple[list[tuple[float, float]], date | None]  # (ms, µL), and when they were measured

_TIMES = "WATER_CALIBRATION_OPEN_TIMES"
_VOLUMES = "WATER_CALIBRATION_WEIGHT_PERDROP"  # in µL, which is the weight in mg
_DATE = "WATER_CALIBRATION_DATE"
_NEVER = date(2099, 12, 31)  # the date of a new install's made-up points
_MG_PER_G = 1000
# The CSV's columns from which iblrig worked out the two that count.
_WORKINGS = ("ndrops", "time", "measured_weight", "mean_measured_weight", "std_measured_weight")


def read_table(path: Path, unread: list[str]) -> Table | None:
    """From hardware_settings.yaml, an earlier version's parameters or its CSV; else None.

    The headings of a CSV's columns that are not iblrig's own are added to `unread`.
    """
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        settings = read_yaml(path).data
        return _from_settings(path, settings.get("device_valve", settings))
    if suffix == ".json":
        with suppress(ValueError):
            settings = orjson.loads(path.read_text(encoding="utf-8-sig"))
            if isinstance(settings, dict) and _TIMES in settings:
                return _from_settings(path, settings)
    return None if suffix in (".json", ".mat") else _from_sheet(path, unread)


def _from_settings(path: Path, settings: Any) -> Table:
    lists = [
        settings.get(key) if isinstance(settings, dict) else None for key in (_TIMES, _VOLUMES)
    ]
    if not all(isinstance(each, list) and each for each in lists):
        raise InputError(f"{path} has no water calibration: it needs {_TIMES} and {_VOLUMES}")
    times_ms, volumes_ul = settings[_TIMES], settings[_VOLUMES]
    if not all(type(each) in (int, float) for each in (*times_ms, *volumes_ul)):
        raise InputError(f"{path}: {_TIMES} and {_VOLUMES} must be lists of numbers")
    if len(times_ms) != len(volumes_ul):
        raise InputError(f"{path} has {len(times_ms)} open times, but {len(volumes_ul)} volumes")
    try:
        day = read_date(str(settings[_DATE])) if settings.get(_DATE) else None
    except InputError as error:
        raise InputError(f"{path}: {_DATE}: {error}") from None
    if day == _NEVER:
        raise InputError(f"{path} still has iblrig's example points, which nobody measured")
    return list(zip(map(float, times_ms), map(float, volumes_ul), strict=True)), day


def _from_sheet(path: Path, unread: list[str]) -> Table:
    """`_iblrig_calibration_water_function.csv`, in ms and µL unless a heading says otherwise."""
    time_units = spelled(("open_time",), "s")
    volume_units = spelled(("weight_perdrop",), "g") | spelled(("weight_perdrop",), "ul")
    hint = "a calibration is Bpod's .mat or .json, or iblrig's .yaml, .json or .csv"
    sheet = read_sheet(path, [list(time_units), list(volume_units)], hint)
    timed = next(name for name in time_units if sheet.find(name))
    weighed = next(name for name in volume_units if sheet.find(name))
    known = {"", sheet.find(timed), sheet.find(weighed), *_WORKINGS}
    unread += (heading for heading in sheet.header if heading not in known)
    _, to_s = time_units[timed] or ("s", 0.001)
    base, factor = volume_units[weighed] or ("ul", 1.0)
    points = []
    columns = sheet.scaled(timed, "s", to_s), sheet.scaled(weighed, base, factor)
    for row, (time_s, amount) in enumerate(zip(*columns, strict=True)):
        if time_s is None or amount is None:
            raise InputError(f"{sheet.where(row)}: this point lacks its open time or its volume")
        points.append((round(time_s * 1000, 6), amount * (_MG_PER_G if base == "g" else 1)))
    return points, _day_of_folder(path)


def _day_of_folder(path: Path) -> date | None:
    """iblrig files it under DATE/NUMBER/raw_behavior_data."""
    for name in reversed(path.resolve().parts[-4:-1]):
        with suppress(ValueError):
            return date.fromisoformat(name)
    return None
