"""A session as pandas tables, whichever kind of file it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rig.formats.settings import SavedSettings
from rig.journal.outputs import OUTPUT_COLUMNS
from rig.journal.records import ConnectedRecord, HeaderRecord, Record
from rig.journal.sounds import ClickRow, SoundRow

WATER_COLUMNS = ("time_s", "trial", "port", "free", "volume_ul", "open_time_s")
# The tables that only Rig's own sessions and their exports fill, with their columns.
BOX_TABLES = {
    "outputs": OUTPUT_COLUMNS,
    "sounds": SoundRow._fields,
    "clicks": ClickRow._fields,
    "messages": ("time_s", "trial", "device", "what", "number", "word", "late_ms"),
}

Source = Literal["rig", "mat", "pybpod", "nwb", "pycontrol", "iblrig"]


def _no_rows(name: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(BOX_TABLES[name]), dtype=float)


@dataclass(frozen=True, repr=False)
class SessionTables:
    """docs/data.md describes the columns."""

    path: Path
    info: dict[str, Any]  # as in session.json
    trials: pd.DataFrame
    events: pd.DataFrame
    states: pd.DataFrame
    water: pd.DataFrame = field(default_factory=pd.DataFrame)  # one row for each opening
    # Rig's own sessions only: the journal's first record, and its last `connected` record.
    header: HeaderRecord | None = None
    connection: ConnectedRecord | None = None
    # Likewise: every note, pause, edit, break, connection and clock fault, and the board's name
    # for the event that began each row of `states`.
    log: list[Record] = field(default_factory=list)
    causes: list[str | None] = field(default_factory=list)
    # When a reconnection or a jump had the board's clock placed anew by the computer's.
    clock_breaks_s: list[float] = field(default_factory=list)
    source: Source = "rig"
    state_names: tuple[str, ...] = ()  # that another program's file lists, visited or not
    event_names: tuple[str, ...] = ()  # likewise
    notes: tuple[str, ...] = ()  # what was found wrong with the file, or estimated
    outputs: pd.DataFrame = field(default_factory=lambda: _no_rows("outputs"))
    sounds: pd.DataFrame = field(default_factory=lambda: _no_rows("sounds"))
    clicks: pd.DataFrame = field(default_factory=lambda: _no_rows("clicks"))
    messages: pd.DataFrame = field(default_factory=lambda: _no_rows("messages"))  # to programs
    streams: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by the device's name
    # Other programs' settings can take longer to read than all the rest, so they wait until asked.
    read_settings: Callable[[], SavedSettings] = SavedSettings
    # What a pyControl task printed, and its errors: `time_s`, `trial`, `kind`, `text`.
    printed: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def settings(self) -> SavedSettings:
        return self.read_settings()

    def __repr__(self) -> str:
        return (
            f"<Session {self.path}: {len(self.trials)} trials, {len(self.events)} events, "
            f"{len(self.states)} state visits{''.join(f'. {note[:-1]}' for note in self.notes)}>"
        )
