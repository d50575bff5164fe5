"""Rig's own session folders as tables. They come from the journal, so a cut-off session loads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rig.formats.session import Session
from rig.session.journal import Record
from rig.session.tables import EVENT_COLUMNS, STATE_COLUMNS, Rows, read_summary, trial_columns

_WATER_COLUMNS = ("t", "trial", "port", "free", "volume_ul", "open_time_s")


def read_folder(folder: Path) -> Session:
    trials: list[Sequence[Any]] = []
    events: list[Sequence[Any]] = []
    states: list[Sequence[Any]] = []
    openings: list[Record] = []
    rows = Rows(trials.append, events.append, states.append)

    def add(record: Record) -> None:
        rows.add(record)
        if record["type"] == "water":
            _add_opening(openings, record)

    summary = read_summary(folder, add)
    rows.close()
    return Session(
        folder,
        summary.as_json(),
        _table(trials, trial_columns(summary.header)),
        _table(events, EVENT_COLUMNS),
        _table(states, STATE_COLUMNS),
        _table(openings, _WATER_COLUMNS).rename(columns={"t": "time_s"}),
        summary.header,
        summary.connection,
    )


def _add_opening(openings: list[Record], record: Record) -> None:
    if record["open_time_s"] > 0:
        openings.append({**record, "free": int(record["free"])})
    elif openings:  # a stop cut the last one short
        for key in ("volume_ul", "open_time_s"):
            openings[-1][key] = openings[-1][key] and round(openings[-1][key] + record[key], 6)


def _table(rows: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns))
    # A column with no value at all is numeric, as it is when read from the CSV file.
    return table.astype({name: float for name in table if table[name].isna().all()})
