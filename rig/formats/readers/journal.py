"""Rig's own session folders as tables. They come from the journal, so a cut-off session loads."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rig.devices.records import DeviceConnectedRecord, DeviceNoteRecord, ToldRecord
from rig.errors import InputError
from rig.formats.session import BOX_TABLES, WATER_COLUMNS, SessionTables
from rig.formats.streams import STREAM_RECORDS, Streams
from rig.journal import records
from rig.journal.file import JOURNAL
from rig.journal.outputs import OutputFollower
from rig.journal.remarks import read_remarks
from rig.journal.sounds import SOUND_RECORDS, click_rows, sound_rows
from rig.journal.summary import Summary
from rig.journal.tables import EVENT_COLUMNS, STATE_COLUMNS, read_rows, trial_columns
from rig.journal.trials import ValveOpening

_BATCH_ROWS = 20_000
_LOGGED = frozenset(
    [
        records.NoteRecord,
        records.NextBlockRecord,
        records.PauseRecord,
        records.EditRecord,
        records.TookEffectRecord,
        records.BreakRecord,
        records.ResumeRecord,
        records.ConnectedRecord,
        records.ClockFaultRecord,
        DeviceConnectedRecord,
        DeviceNoteRecord,
    ]
)


class _ManyRows:
    """Rows with no empty cell, packed in batches, since a tuple takes ten times a table's room."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._rows: list[Sequence[Any]] = []
        self._batches: list[pd.DataFrame] = []

    def __bool__(self) -> bool:
        return bool(self._rows or self._batches)

    def append(self, row: Sequence[Any]) -> None:
        if len(self._rows) == _BATCH_ROWS:
            batch = _table(self._rows, self._columns)
            for name in batch.select_dtypes(exclude="number"):  # one copy of each text
                places, texts = batch[name].factorize(use_na_sentinel=False)
                batch[name] = texts.take(places)
            self._batches.append(batch)
            self._rows = []
        self._rows.append(row)

    def table(self) -> pd.DataFrame:
        last = _table(self._rows, self._columns)
        return pd.concat([*self._batches, last], ignore_index=True) if self._batches else last


class _BoxTables:
    """Gathers what the box's outputs and devices did."""

    def __init__(self, folder: Path) -> None:
        self.streams = Streams(folder)
        self._changes = _ManyRows(BOX_TABLES["outputs"])
        self.outputs = OutputFollower(self._changes.append)
        self._of_sounds: list[records.Record] = []
        self._messages: list[Sequence[Any]] = []
        self._trial = 0

    def add(self, record: records.Record) -> None:
        kind = type(record)
        if kind is records.EventRecord or kind is records.StateRecord:
            return
        if type(record) is records.StartRecord:
            self._trial = record.trial
        elif type(record) is ToldRecord:
            for name, value in record.values.items():
                number = float(value) if isinstance(value, int | float) else math.nan
                word = None if value is None or isinstance(value, int | float) else str(value)
                row = (record.t, self._trial, record.device, name, number, word, record.late_ms)
                self._messages.append(row)
        elif kind in SOUND_RECORDS:
            self._of_sounds.append(record)
        elif kind in STREAM_RECORDS:
            self.streams.add(record)

    def tables(self) -> dict[str, Any]:
        self.outputs.close()
        rows: dict[str, Sequence[Any]] = {
            "sounds": sound_rows(self._of_sounds),
            "clicks": click_rows(self._of_sounds),
            "messages": self._messages,
        }
        found = {name: _table(each, BOX_TABLES[name]) for name, each in rows.items() if each}
        return found | ({"outputs": self._changes.table()} if self._changes else {})

    def notes(self) -> list[str]:
        lacking = "The outputs lack what timers did, since the journal's protocol cannot be read."
        return self.streams.notes() + [lacking] * self.outputs.lacks_timers


def read_folder(folder: Path) -> SessionTables:
    """Load one of Rig's own sessions."""
    trials: list[Sequence[Any]] = []
    events = _ManyRows(EVENT_COLUMNS)
    states = _ManyRows(STATE_COLUMNS)
    causes: list[str | None] = []
    openings: list[ValveOpening] = []
    log: list[records.Record] = []
    clock_breaks_s: list[float] = []
    clock_in_doubt = False

    def add(record: records.Record) -> None:
        nonlocal clock_in_doubt
        if type(record) is records.StateRecord:
            causes.append(record.cause and sys.intern(record.cause))
        elif type(record) in _LOGGED:
            log.append(record)
            clock_in_doubt |= isinstance(record, records.ConnectedRecord | records.ClockFaultRecord)
        elif type(record) in (records.StartRecord, records.FinishRecord):
            # A fault in a trial's own timing moves no later one.
            if clock_in_doubt and type(record) is records.StartRecord and causes:
                clock_breaks_s.append(record.t)
            clock_in_doubt = False

    summary = Summary()
    summary.on_opening = openings.append
    box = _BoxTables(folder)
    sinks = {"trials": trials.append, "events": events.append, "states": states.append}
    read_rows(folder, add, box.add, box.outputs.add, into=summary, **sinks)
    water = [
        (each.time_s, each.trial, each.port, int(each.free), each.volume_ul, each.open_time_s)
        for each in openings
    ]
    damaged = summary.quality.damaged_lines
    if not summary.header and (damaged or events or states):
        raise InputError(f"{folder / JOURNAL} is damaged or is not a journal: it has no header")
    notes = [f"Damaged lines in the journal were left out: {damaged}."] if damaged else []
    remarks = read_remarks(folder)
    if remarks.excluded:
        notes.append(f"This session is excluded, by {remarks.excluded.by}: {remarks.excluded.text}")
    said = remarks.info() if remarks.excluded or remarks.notes else {}
    return SessionTables(
        folder,
        summary.as_json() | said,
        _table(trials, trial_columns(summary.header)),
        events.table(),
        states.table(),
        _table(water, WATER_COLUMNS),
        summary.header,
        summary.connection,
        log,
        causes,
        clock_breaks_s,
        notes=(*notes, *box.notes()),
        streams=box.streams,
        **box.tables(),
    )


def _table(rows: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns))
    # A column with no value at all is numeric, as it is when read from the CSV file.
    texts = table.select_dtypes(exclude="number")
    return table.astype({name: float for name in texts if texts[name].isna().all()})
