"""What a MATLAB protocol saved beside Bpod's events: its values for each trial, and settings."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig.formats.matlab import Cells, Matrix, Struct
from rig.formats.readers.imported import listing, value_column
from rig.formats.settings import SavedSettings

_DEEPEST_VALUES = 2  # as in Custom.TrialData.ChoiceLeft
_DEEPEST_SETTINGS = 8
_MOST_PLACES = 100_000  # that a protocol sets aside for trials; a longer array is a trace


@dataclass
class TrialFields:
    """Finds the fields with one value for each of `count` trials, and names the others."""

    count: int
    _longer: list[str] = field(default_factory=list)
    _shorter: list[str] = field(default_factory=list)
    _unread: list[str] = field(default_factory=list)

    def columns(
        self, data: Struct[Any], known: Collection[str], prefix: str = ""
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        """Each by its dotted name, but for the `known` fields, which mean something else."""
        for name in (each for each in data if each not in known):
            value, dotted = data[name], prefix + name
            if isinstance(value, Struct) and prefix.count(".") < _DEEPEST_VALUES:
                yield from self.columns(value, (), f"{dotted}.")
            elif (column := self._column(dotted, value)) is not None:
                yield dotted, column
            elif value not in ([], ""):
                self._unread.append(dotted)

    def notes(self) -> Iterator[str]:
        if self._longer:
            yield (
                f"Only the first {self.count} values, one for each trial, are taken of "
                f"{listing(self._longer)}."
            )
        if self._shorter:
            yield f"The last trial has no value in {listing(self._shorter)}."
        if self._unread:
            yield f"Left out, as they are not one value for each trial: {listing(self._unread)}."

    def _column(self, name: str, value: Any) -> NDArray[Any] | None:
        count = self.count
        if type(value) is not list and not isinstance(value, Cells):
            return None
        # MATLAB grows an array as it is filled, and a session can end before the last value.
        one_short = 1 < len(value) == count - 1
        if not (one_short or count <= len(value) <= max(_MOST_PLACES, count + 1)):
            return None
        if (cells := _cells(value)) is None:
            return None
        if one_short:
            self._shorter.append(name)
            cells = [*cells, None]
        # Protocols prepare the next trial before they stop, draw all TrialTypes at once, and set
        # aside more places than they fill.
        spare = cells[count + 1 :]
        if name != "TrialTypes" and any(cell and cell == cell for cell in spare):
            self._longer.append(name)
        return value_column(cells[:count])


def _cells(values: Cells[Any] | list[float]) -> list[Any] | None:
    if isinstance(values, list):
        return values
    cells: list[Any] = []
    for value in values:
        if not (isinstance(value, str) or (isinstance(value, list) and len(value) <= 1)):
            return None
        cells.append(value[0] if value and isinstance(value, list) else value or None)
    return cells


def saved_settings(data: Struct[Any], places: list[int]) -> SavedSettings:
    """The settings file, and the settings of the trials at these places."""
    unread: list[str] = []
    name = next((each for each in ("SettingsFile", "Settings") if data.get(each)), "Settings")
    at_start = _plain(data.get(name, []), name, unread)
    saved = data.get("TrialSettings", [])
    each = [saved] if isinstance(saved, Struct) else saved if isinstance(saved, Cells) else []
    every = [_plain(one, "TrialSettings", unread) for one in each]
    by_trial: list[Any] = [every[at] if at < len(every) else {} for at in places] if every else []
    if "Settings" in data and name != "Settings" and data["Settings"]:
        at_start = {"Settings": _plain(data["Settings"], "Settings", unread)} | _dict(at_start)
    note = f"Settings left out, as they are MATLAB objects or too deep: {listing(unread)}."
    return SavedSettings(_dict(at_start), list(map(_dict, by_trial)), (note,) if unread else ())


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"value": value} if value else {}


def _plain(value: Any, name: str, unread: list[str]) -> Any:
    """A struct as a dict, a cell as a list, and a matrix as a list of its rows."""
    if value is None or name.count(".") > _DEEPEST_SETTINGS:
        unread.append(name)
        return math.nan
    if isinstance(value, Struct):
        return {key: _plain(each, f"{name}.{key}", unread) for key, each in value.fields()}
    if isinstance(value, Cells):
        return [_plain(each, f"{name}.{{}}", unread) for each in value]
    if isinstance(value, Matrix):
        return np.reshape(value, (value.rows, -1), order="F").tolist()
    return value[0] if isinstance(value, list) and len(value) == 1 else value
