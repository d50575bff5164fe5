"""A session's four plots, chosen from what its protocol records.

Each draws a bounded number of points, so a redraw costs the same however long the session is.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QCheckBox, QScrollBar, QWidget

from rig.gui.base import theme, words
from rig.gui.base.widgets import Choice, column, row
from rig.gui.live.chart import DASHES, ChartPanel, Stroke, Trace, span, whole_ticks
from rig.gui.live.feed import Snapshot
from rig.gui.live.trials import CHOSE_RIGHT, RUNNING, Trials

WINDOW = 150  # the trials in view at once
MOST_POINTS = 300  # with the whole session in view
_WATER_POINTS = 120
_REDRAW_MS = 250
_MOST_LINES = 4
_PAID, _UNPAID = Stroke("rewarded", theme.INK, "tall"), Stroke("not rewarded", theme.GREY, "short")

Floats = NDArray[np.float64]


class SessionPlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.value, self.whole = Choice("Value to plot"), QCheckBox("Whole session")
        self.value.setMinimumContentsLength(12)
        self.position = QScrollBar(Qt.Horizontal)
        self.position.setAccessibleName("Trials in view")
        self.position.setFocusPolicy(Qt.StrongFocus)
        self.position.setPageStep(WINDOW)
        self.position.setSingleStep(WINDOW // 10)
        self.position.setRange(0, 0)
        self.outcomes = ChartPanel("Choices and rewards", "", "")
        self.shares = ChartPanel("Running fraction", "Trial", "Fraction")
        self.values = ChartPanel("Each trial’s", "Trial", "", self.value)
        self.water = ChartPanel("Cumulative water", "Time (min)", "Water (µL)")
        self.outcomes.hide_x_numbers()
        self.water.title.setMinimumHeight(
            self.value.sizeHint().height()
        )  # level with its neighbour
        self.shares.name_ticks("left", [(0, "0"), (0.5, "0.5"), (1, "1")])
        self.setLayout(
            column(
                (self.outcomes, 3),
                (self.shares, 6),
                row((self.position, 1), self.whole, gap=14),
                (row((self.values, 1), (self.water, 1), gap=16), 7),
                gap=6,
            )
        )
        self._series, self._revision, self._time_s, self._picked = Trials(), -1, 0.0, False
        # A poke that ends a trial is on screen first, and its plots follow.
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.redraw)
        self.value.activated.connect(self._on_pick)
        self.whole.toggled.connect(self.redraw)
        self.position.valueChanged.connect(self.redraw)
        self.redraw()

    def follow(self, snapshot: Snapshot | None) -> None:
        series = snapshot.series if snapshot else Trials()
        revision, self._time_s = (snapshot.revision, snapshot.time_s) if snapshot else (0, 0.0)
        if series is not self._series:
            self._series, self._picked = series, False
            self.position.setRange(0, 0)
            self.redraw()
        elif revision != self._revision and not self._timer.isActive():
            self._timer.start(_REDRAW_MS)
        self._revision = revision

    def redraw(self) -> None:
        part = self._part()
        x = np.array(self._series.numbers[part], float)
        first, last = (x[0], x[-1]) if len(x) else (1, 1)
        x_range = (first - 1, max(last, first + 24) + 1)
        across = "Trial" if part.step == 1 else f"Trial (one in {part.step} is drawn)"
        for chart, most in ((self.outcomes, 12), (self.shares, 12), (self.values, 6)):
            chart.name_ticks("bottom", whole_ticks(*x_range, most))
        self.shares.label(across, "Fraction")
        self._draw_outcomes(part, x, x_range)
        self._draw_shares(part, x, x_range)
        self._draw_values(part, x, x_range, across)
        self._draw_water()

    def _on_pick(self) -> None:
        self._picked = True
        self.redraw()

    def _part(self) -> slice:
        """The trials in view. The view moves on with the session unless it was scrolled back."""
        count, bar = len(self._series.numbers), self.position
        at_end = bar.value() == bar.maximum()
        bar.blockSignals(True)
        bar.setMaximum(max(count - WINDOW, 0))
        bar.setValue(bar.maximum() if at_end else bar.value())
        bar.blockSignals(False)
        bar.setEnabled(bar.maximum() > 0 and not self.whole.isChecked())
        if self.whole.isChecked():
            step = max(math.ceil(count / MOST_POINTS), 1)
            return slice((count - 1) % step, count, step)
        return slice(bar.value(), min(bar.value() + WINDOW, count), 1)

    def _draw_outcomes(self, part: slice, x: Floats, x_range: tuple[float, float]) -> None:
        series, traces = self._series, []
        lanes, paid = np.array(series.lanes[part], str), np.array(series.paid[part], bool)
        names, width = series.lane_names, 2 if len(x) > WINDOW else 3
        for level, name in enumerate(names):
            for key, which, reach in ((_PAID, paid, 0.42), (_UNPAID, ~paid, 0.12)):
                at = x[(lanes == name) & which]
                stroke = Stroke(name, theme.colour_of(name, level), key.style, width)
                ends = np.tile([level - reach, level + reach], len(at))
                traces.append(Trace(stroke, at.repeat(2), ends))
        shown = [name.replace("_", " ")[:20] for name in names]
        margin = max([58, *(self.fontMetrics().horizontalAdvance(each) for each in shown)])
        self.outcomes.setMinimumHeight(36 + 14 * max(len(names), 2))
        self.outcomes.set_margin(margin)
        self.shares.set_margin(margin)
        self.outcomes.name_ticks("left", list(enumerate(shown)))
        what = "Choices" if series.lane_title == "choice" else "Outcomes"
        self.outcomes.title.setText(f"{what} and rewards")
        self.outcomes.draw(traces, x_range, (-0.6, max(len(names), 1) - 0.4), [_PAID, _UNPAID])

    def _draw_shares(self, part: slice, x: Floats, x_range: tuple[float, float]) -> None:
        series, traces = self._series, []
        odds = [name for name in series.values if name[:2] == "p_" and not series.units.get(name)]
        for number, name in enumerate(odds[:_MOST_LINES]):
            stroke = Stroke(
                name.replace("_", " "), theme.colour_of(name, number), DASHES[number % 2]
            )
            traces.append(Trace(stroke, *_steps(x, np.array(series.values[name][part]))))
        names = list(series.shares)
        if odds and CHOSE_RIGHT in names:
            names = [CHOSE_RIGHT]
        elif "correct" in names:  # its reward says much the same
            names = ["correct", *(each for each in names if each not in ("correct", "rewarded"))]
        for number, name in reversed(list(enumerate(names[:_MOST_LINES]))):
            colour = theme.colour_of("", number) if number else theme.INK
            stroke = Stroke(name.replace("_", " "), colour, DASHES[number % 3])
            traces.append(Trace(stroke, x, series.shares[name][part]))
        against = ", against the probabilities" * bool(odds)
        self.shares.title.setText(f"Fraction of the last {RUNNING} trials{against}")
        self.shares.draw(traces, x_range, (-0.04, 1.04))

    def _draw_values(
        self, part: slice, x: Floats, x_range: tuple[float, float], across: str
    ) -> None:
        series = self._series
        values, measured = series.values, series.measured
        names = sorted(
            values, key=lambda n: (n != "reaction", n not in measured, not series.units.get(n))
        )
        self.value.offer((name, name.replace("_", " ")) for name in names)
        self.value.setEnabled(bool(names))
        if not self._picked:
            self.value.setCurrentIndex(0)
        name = self.value.text()
        y = np.array(values[name][part]) if name else np.full(len(x), np.nan)
        unit = series.units.get(name)
        self.values.label(across, words.spaced(name)[:12] + f" ({unit})" * bool(unit))
        self.values.draw([Trace(Stroke("", theme.GREY, "dots", 1.7), x, y)], x_range, span(y))

    def _draw_water(self) -> None:
        water = self._series.water
        count = len(water)
        step = math.ceil(count / _WATER_POINTS)
        points = [water[0], *water[(count - 1) % step : count : step]]
        times_s, totals = np.array([*points, (max(self._time_s, points[-1][0]), points[-1][1])]).T
        self.water.label(
            "Time (min)", "Valve open (s)" if self._series.by_valve_time else "Water (µL)"
        )
        trace = Trace(Stroke("", theme.BLUE), times_s / 60, totals)
        self.water.draw([trace], (0, max(times_s[-1] / 60, 1)), span(totals))


def _steps(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The corners of a line that holds each value until the next."""
    if not len(x):
        return x, y
    changes = np.flatnonzero(np.diff(y, prepend=np.nan) != 0)
    edges = np.append(x[changes], x[-1] + 1) - 0.5
    return edges.repeat(2)[1:-1], y[changes].repeat(2)
