"""One plot with its title, key and labelled axes."""

from collections.abc import Sequence
from html import escape
from typing import Literal, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PyQt5.QtCore import QPointF, QRectF, QSize, Qt
from PyQt5.QtGui import QColor, QPainter, QPaintEvent, QPen
from PyQt5.QtWidgets import QFrame, QSizePolicy, QWidget

from rig.gui.base import theme
from rig.gui.base.widgets import Line, column, row

Style = Literal["solid", "dashed", "dotted", "dots", "squares", "triangles", "tall", "short"]
SHAPES: tuple[Style, ...] = ("dots", "squares", "triangles")
DASHES: tuple[Style, ...] = ("solid", "dashed", "dotted")
_SYMBOLS = {"dots": "o", "squares": "s", "triangles": "t1"}
_PENS = {"dashed": Qt.DashLine, "dotted": Qt.DotLine}
_SAMPLE_PX = 20


class Stroke(NamedTuple):
    label: str  # in the key; empty for none
    colour: str
    style: Style = "solid"
    size: float = 2  # a line's width, or a third of a symbol's

    def pen(self) -> QPen:
        pen = QPen(QColor(self.colour), self.size, _PENS.get(self.style, Qt.SolidLine), Qt.FlatCap)
        pen.setCosmetic(True)
        return pen


class Trace(NamedTuple):
    stroke: Stroke
    x: ArrayLike
    y: ArrayLike  # for `tall` and `short`, both ends of each tick in turn


class _Key(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.strokes: list[Stroke] = []
        self.setFont(theme.font(12))
        self.setSizePolicy(QSizePolicy.Maximum, QSizePolicy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(sum(map(self._width, self.strokes)), 18)

    def _width(self, stroke: Stroke) -> int:
        return _SAMPLE_PX + 18 + self.fontMetrics().horizontalAdvance(stroke.label)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            for stroke in self.strokes:
                painter.setPen(stroke.pen())
                if stroke.style in _SYMBOLS:
                    painter.save()
                    painter.translate(14, 9)
                    symbol, colour = _SYMBOLS[stroke.style], QColor(stroke.colour)
                    pg.graphicsItems.ScatterPlotItem.drawSymbol(
                        painter, symbol, 8, pg.mkPen(None), pg.mkBrush(colour)
                    )
                    painter.restore()
                elif reach := {"tall": 7, "short": 2.5}.get(stroke.style):
                    painter.drawLine(QPointF(16, 9 - reach), QPointF(16, 9 + reach))
                else:
                    painter.drawLine(0, 9, _SAMPLE_PX, 9)
                painter.setPen(QColor(theme.GREY))
                painter.drawText(QRectF(_SAMPLE_PX + 5, 0, 999, 18), Qt.AlignVCenter, stroke.label)
                painter.translate(self._width(stroke), 0)


class ChartPanel(QWidget):
    def __init__(self, title: str, x_label: str, y_label: str, *extras: QWidget) -> None:
        super().__init__()
        self.title, self._key = Line(title, bold=True), _Key()
        self.traces: list[Trace] = []
        self.labels = ("", "")
        self._items: dict[Stroke, pg.GraphicsObject] = {}
        self._ticks: dict[str, object] = {}
        self._view = pg.PlotWidget(background=theme.CARD, enableMenu=False)
        self._view.setFrameShape(QFrame.NoFrame)
        self._view.setFocusPolicy(Qt.NoFocus)
        self._view.setMinimumSize(120, 40)
        self._view.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Ignored)
        self._view.setAccessibleName(title)
        self._plot = plot = self._view.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.disableAutoRange()
        plot.layout.setContentsMargins(0, 8, 14, 2)
        for side in ("left", "bottom"):
            axis = plot.getAxis(side)
            axis.setPen(theme.FAINT)
            axis.setTextPen(theme.GREY)
            axis.setStyle(tickFont=theme.font(11), tickLength=4, maxTickLevel=1)
            axis.setStyle(hideOverlappingLabels=False)
            axis.enableAutoSIPrefix(False)
        self.set_margin(58)
        self.label(x_label, y_label)
        top = row(self.title, *extras, None, self._key)
        self.setLayout(column(top, (self._view, 1), gap=0))

    def hide_x_numbers(self) -> None:
        """For a chart whose x axis is that of the one below it."""
        self._plot.getAxis("bottom").setStyle(showValues=False)

    def set_margin(self, pixels: int) -> None:
        if self._plot.getAxis("left").fixedWidth != pixels:
            self._plot.getAxis("left").setWidth(pixels)

    def label(self, x_label: str, y_label: str) -> None:
        if (x_label, y_label) != self.labels:
            self.labels, style = (x_label, y_label), {"font-size": "12px", "color": theme.GREY}
            for side, text in zip(("bottom", "left"), self.labels, strict=True):
                axis = self._plot.getAxis(side)
                axis.setLabel(escape(text), **style)
                axis.resizeEvent()  # which is what centres it

    def name_ticks(self, side: str, ticks: Sequence[tuple[float, str]] | None) -> None:
        if ticks != self._ticks.get(side):
            self._ticks[side] = ticks
            self._plot.getAxis(side).setTicks(None if ticks is None else [ticks])

    def draw(
        self,
        traces: Sequence[Trace],
        x_range: tuple[float, float],
        y_range: tuple[float, float],
        key: Sequence[Stroke] | None = None,
    ) -> None:
        self.traces = list(traces)
        strokes = [trace.stroke for trace in traces]
        if strokes != list(self._items):
            self._plot.clear()
            self._items = {stroke: _item(stroke) for stroke in strokes}
            for item in self._items.values():
                self._plot.addItem(item, ignoreBounds=True)
        listed = [each for each in (strokes if key is None else key) if each.label]
        if listed != self._key.strokes:
            self._key.strokes = listed
            self._key.updateGeometry()
            self._key.update()
        for stroke, x, y in traces:
            xs, ys = np.asarray(x, float), np.asarray(y, float)
            if stroke.style in _SYMBOLS:
                xs, ys = xs[np.isfinite(ys)], ys[np.isfinite(ys)]
            self._items[stroke].setData(x=xs, y=ys)
        self._plot.setRange(xRange=x_range, yRange=y_range, padding=0)


def _item(stroke: Stroke) -> pg.GraphicsObject:
    if stroke.style in _SYMBOLS:
        symbol, size = _SYMBOLS[stroke.style], 3 * stroke.size
        return pg.ScatterPlotItem(symbol=symbol, size=size, pen=None, brush=stroke.colour)
    is_tick = stroke.style in ("tall", "short")
    curve = pg.PlotCurveItem(
        pen=stroke.pen(), connect="pairs" if is_tick else "finite", antialias=not is_tick
    )
    if stroke.style == "solid":
        curve.setSegmentedLineMode("on")  # Qt is slow to stroke a wide path whole
    return curve


def span(values: ArrayLike, least: float = 1.0) -> tuple[float, float]:
    """A range that holds zero and these values, with a little room."""
    numbers = np.asarray(values, float)
    numbers = numbers[np.isfinite(numbers)]
    low, high = float(numbers.min(initial=0)), float(numbers.max(initial=0))
    return (low * 1.08, high * 1.08) if high > low else (0.0, least)


def whole_ticks(low: float, high: float, most: int = 8) -> list[tuple[float, str]]:
    """Round whole numbers, for an axis that counts."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next(each for each in steps if (high - low) / each <= most)
    return [(n, f"{n:,}") for n in range(-int(-low // step) * step, int(high) + 1, step)]
