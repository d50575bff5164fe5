"""A session as pandas tables, whichever kind of file it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rig.journal.records import ConnectedRecord, HeaderRecord, Record

WATER_COLUMNS = ("time_s", "trial", "port", "free", "volume_ul", "open_time_s")

Source = Literal["rig", "mat", "pybpod", "nwb"]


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
    notes: tuple[str, ...] = ()  # what was found wrong with the file, or estimated

    def __repr__(self) -> str:
        return (
            f"<Session {self.path}: {len(self.trials)} trials, {len(self.events)} events, "
            f"{len(self.states)} state visits{''.join(f'. {note[:-1]}' for note in self.notes)}>"
        )
