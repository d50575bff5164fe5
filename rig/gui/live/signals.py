"""The last seconds of a session's wheels and analog inputs.

The files are read only while these charts are in view, and a fixed number of points is drawn.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import theme, words
from rig.gui.base.widgets import Notice, clear, column, row
from rig.gui.base.work import Latest, Work
from rig.gui.live.chart import DASHES, ChartPanel, Stroke, Trace
from rig.gui.live.feed import Snapshot
from rig.record import Record

SHOWN_S = 10.0
BINS = 200
_MOST_ROWS = 100_000  # all of the fastest stream, so that no spike is missed
_REDRAW_MS = 250  # as often as the files are written
_HEIGHT_PX = 140
_TICKS = [*((-ago, f"{ago} s ago") for ago in (9, 6, 3)), (0, "now")]
_UNITS = {"v": ("V", 0.1), "deg": ("degrees", 10.0)}  # as shown, and the least range of the axis

Floats = NDArray[np.float64]


class Signal(NamedTuple):
    """What one chart shows. Times count back from the present."""

    unit: str
    lines: dict[str, tuple[Floats, Floats]]


def read_signals(folder: Path, records: Sequence[Record], now_s: float) -> dict[str, Signal]:
    """Each stream's newest part, by its name. Raises `RigError`."""
    from rig.formats.streams import Streams  # which loads pandas

    streams, found = Streams(folder, live=True), {}
    for record in records:
        streams.add(record)
    for name in streams:
        table = streams.newest(name, SHOWN_S, _MOST_ROWS)
        if table.empty or len(table.columns) < 2:
            continue
        times_s = table["time_s"].to_numpy()
        times_s = times_s - max(now_s, times_s[-1])
        if "position_deg" in table:  # a wheel has a row only when it moves
            angles = table["position_deg"].to_numpy()
            held = np.append(times_s.repeat(2)[1:], 0.0), angles.repeat(2)
            found[name] = Signal("deg", {"": outline(np.maximum(held[0], -SHOWN_S), held[1])})
        else:
            unit = table.columns[1].rpartition("_")[2]
            lines = {
                heading.removesuffix(f"_{unit}"): outline(times_s, table[heading].to_numpy())
                for heading in table.columns[1:]
            }
            found[name] = Signal(unit if unit in _UNITS else "", lines)
    return found


def outline(times_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """A long line as the lowest and highest point of each of its parts, with both its ends."""
    if len(values) <= 2 * BINS:
        return times_s, values
    edges = np.searchsorted(times_s, np.linspace(times_s[0], times_s[-1], BINS, endpoint=False))
    starts = np.unique(edges)
    ends = np.append(starts[1:], len(values)) - 1
    lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    rises = values[ends] >= values[starts]
    x = np.column_stack([times_s[starts], times_s[ends]]).ravel()
    y = np.column_stack([np.where(rises, lows, highs), np.where(rises, highs, lows)]).ravel()
    return x, y


class SignalCharts(QWidget):
    """A chart for each stream of a running session. It takes no room if there is none."""

    def __init__(self, work: Work) -> None:
        super().__init__()
        self.charts: dict[str, ChartPanel] = {}
        self.notice, self._row = Notice(), row(gap=16)
        self.setLayout(column(self.notice, (self._row, 1)))
        self.setFixedHeight(_HEIGHT_PX)
        self._source: tuple[Path, Snapshot, float] | None = None  # with when it came
        self._reads = Latest(work, self, self._draw, self._failed)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._read)
        self.hide()

    def follow(self, folder: Path | None, snapshot: Snapshot | None) -> None:
        """Show this session's streams, or none."""
        if not (folder and snapshot and snapshot.streams):
            self._source = None
            self._timer.stop()
            self.hide()
            return
        if not self._source or self._source[0] != folder:
            self._arrange([])
        if not self._source or self._source[1] is not snapshot:
            self._source = (folder, snapshot, time.monotonic())
        self.show()
        if not self._timer.isActive():
            self._timer.start(_REDRAW_MS)

    def _read(self) -> None:
        if not (self._source and self.isVisible()):
            self._timer.stop()
        elif not self._reads.busy:
            folder, snapshot, came_at = self._source
            now_s = snapshot.time_s + time.monotonic() - came_at
            self._reads.run(lambda: (folder, read_signals(folder, snapshot.streams, now_s)))

    def _failed(self, error: RigError) -> None:
        self._arrange([])
        self.notice.refuse(error)

    def _arrange(self, names: list[str]) -> None:
        if names != list(self.charts):
            clear(self._row)
            self.charts = {name: ChartPanel(words.spaced(name), "", "") for name in names}
            for chart in self.charts.values():
                chart.name_ticks("bottom", _TICKS)
                self._row.addWidget(chart, 1)

    def _draw(self, read: tuple[Path, dict[str, Signal]]) -> None:
        folder, signals = read
        if not self._source or self._source[0] != folder:
            return
        self.notice.say("")
        self._arrange(list(signals))
        for name, signal in signals.items():
            traces = [
                Trace(Stroke(label, theme.colour_of(label, n), DASHES[n // 6 % 3], 1.5), x, y)
                for n, (label, (x, y)) in enumerate(signal.lines.items())
            ]
            values = np.nan_to_num(np.concatenate([y for _, y in signal.lines.values()]))
            unit, least = _UNITS.get(signal.unit, ("", 1.0))
            middle = float(values.max() + values.min()) / 2
            reach = 0.55 * max(float(np.ptp(values)), least)
            self.charts[name].label("", unit)
            self.charts[name].draw(traces, (-SHOWN_S, 0), (middle - reach, middle + reach))
