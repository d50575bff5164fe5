"""Reading what devices sampled, on the session's time line: all of it, or its newest part."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rig.devices.records import ClockPairRecord, Column, StreamRecord
from rig.errors import InputError
from rig.record import Record

STREAM_RECORDS = (StreamRecord, ClockPairRecord)
_MOST_DRIFT = 3e-4  # more than any two crystals differ by
_PAIRS_KEPT_LIVE = 200

Times = NDArray[np.float64]


@dataclass
class _Part:
    """One file of a stream, which is one unbroken run of its device's clock."""

    path: Path
    record: StreamRecord
    pairs: list[tuple[float, float]] = field(default_factory=list)  # the device's, the session's

    @property
    def values(self) -> tuple[Column, ...]:
        """Its columns apart from the time."""
        return self.record.columns if self.record.rate_hz else self.record.columns[1:]

    def rows(self) -> NDArray[np.void]:
        """The whole rows that are there by now, read only as they are used."""
        row = np.dtype([(f"c{n}", f"<{c.stored_as}") for n, c in enumerate(self.record.columns)])
        try:
            count = self.path.stat().st_size // row.itemsize
            return np.memmap(self.path, row, "r", shape=count) if count else np.empty(0, row)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None

    def device_s(self, rows: NDArray[np.void], span: range) -> Times:
        """When these rows were, by the device's clock."""
        if self.record.rate_hz:
            return np.arange(span.start, span.stop, span.step) / self.record.rate_hz
        return _scaled(rows["c0"][span.start : span.stop : span.step], self.record.columns[0])

    def session_s(self, device_s: Times) -> Times:
        """Straight lines join the pairs, and go on beyond them at the clocks' usual drift."""
        at_s, times_s = np.array(sorted(self.pairs)).T
        offsets_s = times_s - at_s
        apart = max(len(at_s) // 4, 1)  # so that one jump of a clock does not move the median
        spans_s = at_s[apart:] - at_s[:-apart]
        drifts = (offsets_s[apart:] - offsets_s[:-apart])[spans_s > 0] / spans_s[spans_s > 0]
        drift = np.clip(np.median(drifts), -_MOST_DRIFT, _MOST_DRIFT) if len(drifts) else 0.0
        beyond_s = device_s - np.clip(device_s, at_s[0], at_s[-1])
        placed_s: Times = device_s + np.interp(device_s, at_s, offsets_s) + drift * beyond_s
        return placed_s

    def table(self, rows: NDArray[np.void], span: range) -> dict[str, Times]:
        """Some of its rows, in their units."""
        first = len(self.record.columns) - len(self.values)
        chosen = rows[span.start : span.stop : span.step]
        return {
            "time_s": self.session_s(self.device_s(rows, span)).round(6),
            **{_heading(c): _scaled(chosen[f"c{n}"], c) for n, c in enumerate(self.values, first)},
        }


def _scaled(stored: NDArray[Any], column: Column) -> Times:
    values: Times = np.asarray(stored, float) * column.scale + column.offset
    return values


def _heading(column: Column) -> str:
    return f"{column.name}_{column.unit}" if column.unit else column.name


class Streams(Mapping[str, pd.DataFrame]):
    """A session's streams by name. Each is read from its files when it is asked for.

    Give each record to `add`. If `live`, only what `newest` needs is kept, in constant memory.
    """

    def __init__(self, folder: Path, *, live: bool = False) -> None:
        self._folder = folder
        self._live = live
        self._parts: dict[str, list[_Part]] = {}
        self._by_file: dict[str, _Part] = {}

    def add(self, record: Record) -> None:
        """Take in the journal's next record. Only `STREAM_RECORDS` matter."""
        if type(record) is ClockPairRecord and (part := self._by_file.get(record.file)):
            part.pairs.append((record.device_s, record.t))
            if self._live:
                del part.pairs[:-_PAIRS_KEPT_LIVE]
        elif type(record) is StreamRecord and record.columns and _is_inside(record.file):
            is_only = record.stream == record.device
            name = record.device if is_only else f"{record.device}_{record.stream}"
            part = self._by_file[record.file] = _Part(self._folder / record.file, record)
            self._parts.setdefault(name, []).append(part)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._parts if self._usable(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._usable(name))

    def __repr__(self) -> str:
        return f"<Streams: {', '.join(self) or 'none'}>"

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.between(name)

    def between(self, name: str, start_s: float = -np.inf, end_s: float = np.inf) -> pd.DataFrame:
        """The rows from one time until just before another, without reading the rest."""
        if not (parts := self._usable(name)):
            raise KeyError(name)
        tables = []
        carried: dict[str, float] = {}
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            rows = part.rows()
            # Clocks are joined roughly at a break, so a file gives way to the next.
            until_s = _first_time_s(following) if following else np.inf
            last = _first_from(part, rows, until_s)
            span = range(
                _first_from(part, rows, start_s), min(last, _first_from(part, rows, end_s))
            )
            table = part.table(rows, span)
            if last:
                ends = part.table(rows, range(0, last, max(last - 1, 1)))
                for key in (_heading(column) for column in part.values if column.adds_up):
                    shift = carried.get(key, ends[key][0]) - ends[key][0]
                    table[key] += shift
                    carried[key] = ends[key][-1] + shift
            table["time_s"] = np.maximum.accumulate(table["time_s"])
            tables.append(pd.DataFrame(table, copy=False))
        return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]

    def newest(self, name: str, seconds: float, most_rows: int = 5000) -> pd.DataFrame:
        """The last seconds of a stream that may be growing, thinned evenly to so many rows.

        It has the row before them too, since a still wheel adds none. Totals are the file's own.
        """
        if not (parts := self._usable(name)):
            raise KeyError(name)
        part = parts[-1]
        rows = part.rows()
        count = len(rows)
        if not count:
            return pd.DataFrame(part.table(rows, range(0)))
        first = max(_first_from(part, rows, _time_s(part, rows, count - 1) - seconds) - 1, 0)
        step = -((first - count) // most_rows)
        return pd.DataFrame(
            part.table(rows, range(first + (count - 1 - first) % step, count, step))
        )

    def notes(self) -> list[str]:
        """A sentence for each file that the journal names and that cannot be used."""
        notes = []
        for file, part in self._by_file.items():
            if not part.path.is_file():
                notes.append(f"The stream file {file} is missing.")
            elif not part.pairs and len(part.rows()) > 1:
                notes.append(f"The stream file {file} was left out, since nothing gives its times.")
        return notes

    def _usable(self, name: str) -> list[_Part]:
        return [part for part in self._parts.get(name, ()) if part.pairs and part.path.is_file()]


def _is_inside(file: str) -> bool:
    return not Path(file).anchor and ".." not in Path(file).parts and "\0" not in file


def _time_s(part: _Part, rows: NDArray[np.void], index: int) -> float:
    return round(float(part.session_s(part.device_s(rows, range(index, index + 1)))[0]), 6)


def _first_time_s(part: _Part) -> float:
    rows = part.rows()
    return _time_s(part, rows, 0) if len(rows) else np.inf


def _first_from(part: _Part, rows: NDArray[np.void], time_s: float) -> int:
    """The index of the first row at or after this time."""
    if np.isinf(time_s):
        return len(rows) if time_s > 0 else 0
    return bisect_left(range(len(rows)), time_s, key=lambda index: _time_s(part, rows, index))
