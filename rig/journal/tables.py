"""A session's tables, from its records: one pass, in constant memory."""

import csv
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson

from rig.files import sheet_text, whole_file
from rig.journal.file import JournalReader, Record, read_header
from rig.journal.summary import Summary
from rig.task.task import LEADING_COLUMNS, TRAILING_COLUMNS

EVENT_COLUMNS = ("time_s", "trial", "event")
STATE_COLUMNS = ("trial", "state", "start_s", "end_s")
SUMMARY = "session.json"

Reader = Callable[[Record], object]
Sink = Callable[[Sequence[Any]], object]


def trial_columns(header: Record) -> list[str]:
    return [*LEADING_COLUMNS, *header.get("columns", {}).values(), *TRAILING_COLUMNS]


class Rows:
    """Give it records; it gives each table's rows to that table's sink as they are complete."""

    def __init__(self, on_trial: Sink, on_event: Sink, on_state: Sink) -> None:
        self._trial, self._event, self._state = on_trial, on_event, on_state
        self._names: list[str] = []
        self._sent: dict[int, Record] = {}
        self._row: Record = {}
        self._values: Record = {}
        self._visit: Record | None = None
        self._decided = self._after_break = False
        self._ignored_pokes = 0
        self._no_water: float | None = 0.0
        self._board_s = 0.0

    def add(self, record: Record) -> None:
        kind = record["type"]
        if kind == "event":
            self._board_s = record["t"]
            self._event((self._board_s, record["trial"], record["event"]))
        elif kind == "state":
            self._board_s = record["t"]
            self._end_visit()
            self._visit = record
        elif kind == "sent":
            self._sent[record["trial"]] = record["values"]
        elif kind == "start":
            self._start(record)
        elif kind == "outcome":
            self._decided = True
            self._values |= record["values"]
        elif kind == "water" and self._row:
            volumes = (self._row["water_ul"], record["volume_ul"])
            self._row["water_ul"] = None if None in volumes else round(sum(volumes), 6)
            self._row["free_drops"] += record["free"] and record["open_time_s"] > 0
        elif kind == "finish":
            self._board_s = record["t"]
            self._values |= record["values"]
            self._row["waited_ms"] = record["waited_ms"]
            self.close()
            self._ignored_pokes = record["ignored_pokes"]
        elif kind == "beat":
            self._board_s = record["t"]
        elif kind in ("break", "resume"):
            self.close()
            self._after_break = True
        elif kind == "header":
            self._names = list(record["columns"])
            self._no_water = 0.0 if record["valves"]["fixed_time_s"] is None else None

    def close(self) -> None:
        """End the open trial at the last time that the board was heard."""
        self._end_visit()
        if self._decided and "trial" in self._row:
            self._row["end_s"] = self._board_s
            self._trial(
                [
                    *map(self._row.get, LEADING_COLUMNS),
                    *map(_cell, map(self._values.get, self._names)),
                    *map(self._row.get, TRAILING_COLUMNS),
                ]
            )
        self._row, self._decided = {}, False

    def _start(self, record: Record) -> None:
        self.close()
        self._board_s = record["t"]
        self._values = dict(self._sent.pop(record["trial"], ()))
        self._row = {
            "trial": record["trial"],
            "start_s": record["t"],
            "water_ul": self._no_water,
            "gap_ms": record["gap_ms"],
            "free_drops": 0,
            "ignored_pokes": self._ignored_pokes,
            "after_break": int(self._after_break),
        }
        self._ignored_pokes, self._after_break = 0, False

    def _end_visit(self) -> None:
        if visit := self._visit:
            self._state((visit["trial"], visit["state"], visit["t"], self._board_s))
        self._visit = None


def _cell(value: Any) -> Any:
    if type(value) is bool:
        return int(value)
    return orjson.dumps(value).decode() if type(value) is list else value


def read_summary(folder: Path, *also: Reader | None) -> Summary:
    """Fold a whole journal, showing each record to `also`."""
    reader, summary, others = JournalReader(folder), Summary(), list(filter(None, also))
    for record in reader.new_records():
        summary.add(record)
        for show in others:
            show(record)
    summary.quality.damaged_lines = reader.damaged_lines
    return summary


def write_tables(folder: Path, also: Reader | None = None) -> Summary:
    """Derive the CSV files and session.json from the journal, in place of earlier ones."""
    with ExitStack() as stack:

        def table(name: str) -> Sink:
            path = stack.enter_context(whole_file(folder / f"{name}.csv", replace=True))
            file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
            return csv.writer(file, lineterminator="\n").writerow

        trials, events, states = table("trials"), table("events"), table("states")
        rows = Rows(lambda row: trials([_as_text(cell) for cell in row]), events, states)
        trials(trial_columns(read_header(folder)))
        events(EVENT_COLUMNS)
        states(STATE_COLUMNS)
        summary = read_summary(folder, rows.add, also)
        rows.close()
    with whole_file(folder / SUMMARY, replace=True) as path:
        path.write_bytes(orjson.dumps(summary.as_json(), option=orjson.OPT_INDENT_2) + b"\n")
    return summary


def _as_text(cell: Any) -> Any:
    return sheet_text(cell) if type(cell) is str else cell
