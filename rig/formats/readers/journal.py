"""Rig's own session folders as tables. They come from the journal, so a cut-off session loads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rig.errors import InputError
from rig.formats.session import WATER_COLUMNS, SessionTables
from rig.journal.file import JOURNAL, Record
from rig.journal.tables import EVENT_COLUMNS, STATE_COLUMNS, Rows, read_summary, trial_columns

_LOGGED = frozenset(["note", "pause", "edit", "break", "resume", "connected", "clock_fault"])


def read_folder(folder: Path) -> SessionTables:
    trials: list[Sequence[Any]] = []
    events: list[Sequence[Any]] = []
    states: list[Sequence[Any]] = []
    causes: list[str | None] = []
    openings: list[Record] = []
    log: list[Record] = []
    clock_breaks_s: list[float] = []
    clock_in_doubt = False
    rows = Rows(trials.append, events.append, states.append)

    def add(record: Record) -> None:
        nonlocal clock_in_doubt
        rows.add(record)
        kind = record["type"]
        if kind == "state":
            causes.append(record["cause"])
        elif kind == "water":
            _add_opening(openings, record)
        elif kind in _LOGGED:
            log.append(record)
            clock_in_doubt |= kind in ("connected", "clock_fault")
        elif kind in ("start", "finish"):  # a fault in a trial's own timing moves no later one
            if clock_in_doubt and kind == "start" and causes:
                clock_breaks_s.append(record["t"])
            clock_in_doubt = False

    summary = read_summary(folder, add)
    rows.close()
    damaged = summary.quality.damaged_lines
    if not summary.header and (damaged or events or states):
        raise InputError(f"{folder / JOURNAL} is damaged or is not a journal: it has no header")
    return SessionTables(
        folder,
        summary.as_json(),
        _table(trials, trial_columns(summary.header)),
        _table(events, EVENT_COLUMNS),
        _table(states, STATE_COLUMNS),
        _table(openings, WATER_COLUMNS),
        summary.header,
        summary.connection,
        log,
        causes,
        clock_breaks_s,
        notes=(f"Damaged lines in the journal were left out: {damaged}.",) if damaged else (),
    )


def _add_opening(openings: list[Record], record: Record) -> None:
    if record["open_time_s"] > 0:
        openings.append({**record, "time_s": record["t"], "free": int(record["free"])})
    elif openings:  # a stop cut the last one short
        for key in ("volume_ul", "open_time_s"):
            openings[-1][key] = openings[-1][key] and round(openings[-1][key] + record[key], 6)


def _table(rows: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns))
    # A column with no value at all is numeric, as it is when read from the CSV file.
    texts = table.select_dtypes(exclude="number")
    return table.astype({name: float for name in texts if texts[name].isna().all()})
