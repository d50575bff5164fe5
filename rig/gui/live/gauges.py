"""The small displays of a session: its figures, its ports, its last trials and its log."""

from PyQt5.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PyQt5.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen, QResizeEvent
from PyQt5.QtWidgets import QSizePolicy, QWidget

from rig.gui.base import theme, words
from rig.gui.base.table import Table
from rig.gui.live.feed import PortActivity, Snapshot
from rig.gui.live.trials import Trials
from rig.journal.sides import bias_in_words

_CELL_PX = 88
_ROW_PX = 35
_CAPTION_PX = 22
_LOG_CHARACTERS = 1000


def figures_of(snapshot: Snapshot, *, live: bool) -> dict[str, str]:
    poke_s = snapshot.last_poke_s
    side = bias_in_words(snapshot.bias).replace("left", "L").replace("right", "R") or words.NOTHING
    found = {
        "Time": words.clock(snapshot.time_s),
        "Trials": f"{snapshot.trials:,}",
        "Water": words.volume(snapshot.water_ul),
        **({} if snapshot.pellets is None else {"Pellets": f"{snapshot.pellets:,}"}),
        "Side bias": side,
    }
    if live:
        found["Last poke"] = words.clock(None if poke_s is None else snapshot.time_s - poke_s)
        found["Idle stop in"] = words.clock(snapshot.idle_left_s)
    return found


class Figures(QWidget):
    """Captioned numbers, in one row or, where that is too tight, in two."""

    def __init__(self) -> None:
        super().__init__()
        self.figures: dict[str, str] = {}
        self._fonts = theme.font(11), theme.font(16, bold=True)
        self.setToolTip("Side bias is the lean to one side that the task does not explain.")
        self.setFixedHeight(_ROW_PX)

    def put(self, figures: dict[str, str]) -> None:
        if figures != self.figures:
            self.figures = figures
            self.setAccessibleName(", ".join(f"{name} {text}" for name, text in figures.items()))
            self._fit()
            self.update()

    def _across(self) -> int:
        count = max(len(self.figures), 1)
        return count if count <= 4 or count * _CELL_PX <= self.width() else (count + 1) // 2

    def _fit(self) -> None:
        self.setFixedHeight(_ROW_PX * (2 if self._across() < len(self.figures) else 1))

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, _: QPaintEvent) -> None:
        across = self._across()
        width = min(self.width() / across, 1.6 * _CELL_PX)
        with QPainter(self) as painter:
            for font, ink, texts, baseline in (
                (self._fonts[0], theme.GREY, self.figures, 11),
                (self._fonts[1], theme.INK, self.figures.values(), 29),
            ):
                painter.setFont(font)
                painter.setPen(QColor(ink))
                for number, text in enumerate(texts):
                    line, cell = divmod(number, across)
                    painter.drawText(QPointF(cell * width, line * _ROW_PX + baseline), text)


class Ports(QWidget):
    """A ring for each port: rays when it is lit, a dot for a nose in it, a drop for water."""

    def __init__(self, *, large: bool = False) -> None:
        super().__init__()
        self.ports: tuple[PortActivity, ...] = ()
        self._large = large
        self.setFont(theme.font(12))
        self.setFixedHeight(82 if large else 30)
        self.setToolTip("Yellow, with rays: lit. Black dot: the beam is broken. Drop: water.")

    def sizeHint(self) -> QSize:
        return QSize(32 * len(self.ports), self.height())

    def put(self, ports: tuple[PortActivity, ...]) -> None:
        if ports != self.ports:
            resized, self.ports = len(ports) != len(self.ports), ports
            if resized:
                self.updateGeometry()
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        pitch = self.width() / max(len(self.ports), 1)
        pitch = pitch if self._large else min(pitch, 32)
        scale = min(pitch, 62 if self._large else 30) / 30
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            for number, port in enumerate(self.ports):
                if self._large:
                    painter.setPen(QColor(theme.GREY))
                    name = self.fontMetrics().elidedText(port.name, Qt.ElideRight, int(pitch))
                    painter.drawText(QRectF(number * pitch, 64, pitch, 18), Qt.AlignCenter, name)
                painter.save()
                painter.translate((number + 0.5) * pitch, 31 if self._large else 15)
                painter.scale(scale, scale)
                _draw_port(painter, port)
                painter.restore()


def _draw_port(painter: QPainter, port: PortActivity) -> None:
    painter.setPen(QPen(QColor("#8a6d00" if port.light else theme.FAINT), 1.2))
    painter.setBrush(QColor(theme.YELLOW if port.light else theme.PAPER))
    painter.drawEllipse(QPointF(), 9.5, 9.5)
    if port.light:
        rays = [QLineF.fromPolar(1, angle).p2() for angle in range(0, 360, 45)]
        painter.drawLines([QLineF(each * 11.5, each * 14) for each in rays])
    if port.beam:
        painter.setPen(Qt.NoPen)
        painter.setBrush(QColor(theme.INK))
        painter.drawEllipse(QPointF(), 5.5, 5.5)
    if port.valve:
        drop = QPainterPath(QPointF(8, 0))
        drop.cubicTo(20, 18, -4, 18, 8, 0)
        painter.setPen(QPen(QColor(theme.CARD), 1))
        painter.setBrush(QColor(theme.BLUE))
        painter.drawPath(drop)


class Strip(QWidget):
    """The last trials as ticks, tall where they paid. It takes what room is left, or none."""

    _PITCH_PX = 6

    def __init__(self) -> None:
        super().__init__()
        self._series, self._revision = Trials(), 0
        self.setFont(theme.font(11))
        self.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Ignored)
        self.setToolTip("The last trials, newest on the right. A tall tick was rewarded.")

    def put(self, snapshot: Snapshot | None) -> None:
        series, revision = (snapshot.series, snapshot.revision) if snapshot else (Trials(), 0)
        if revision != self._revision or (revision and series is not self._series):
            self._series, self._revision = series, revision
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        series, count = self._series, len(self._series.numbers)
        names = series.lane_names[::-1]
        captioned = self.height() >= 30 * len(names) + _CAPTION_PX
        height = self.height() - _CAPTION_PX * captioned
        pitch = min(height / max(len(names), 1), max(56, height / 3.2))
        if not count or pitch < 12:
            return
        labels = [name.replace("_", " ")[:18] for name in names]
        left = max(40, *map(self.fontMetrics().horizontalAdvance, labels)) + 8
        top = (height - pitch * len(names)) / 2 + _CAPTION_PX * captioned
        part = slice(max(count - (self.width() - left) // self._PITCH_PX, 0), count)
        trials = list(enumerate(zip(series.lanes[part], series.paid[part], strict=True)))
        with QPainter(self) as painter:
            if captioned:
                painter.setPen(QColor(theme.GREY))
                painter.drawText(0, round(top) - 4, "Last trials (tall if rewarded)")
            for level, (name, label) in enumerate(zip(names, labels, strict=True)):
                y = round(top + (level + 0.5) * pitch)
                painter.setPen(QColor(theme.GREY))
                painter.drawText(0, y + 4, label)
                painter.fillRect(left, y, self.width() - left, 1, QColor("#e9edf1"))
                colour = QColor(theme.colour_of(name, len(names) - 1 - level))
                for number, (lane, paid) in trials:
                    if lane == name:
                        reach = round(pitch * (0.36 if paid else 0.09))
                        x = left + number * self._PITCH_PX
                        painter.fillRect(x, y - reach, 3, 2 * reach + 1, colour)


class LogTable(Table):
    """What was done to a session, newest first, and what was not perfect in it."""

    def __init__(self) -> None:
        empty = "Notes, pauses, free drops and changes are listed here."
        super().__init__("Log", ("Time", "What happened"), empty, wrap=True)
        self._shown: object = None

    def put(self, snapshot: Snapshot | None) -> None:
        log, findings = (snapshot.log, snapshot.findings) if snapshot else ((), ())
        if (log, findings) != self._shown:
            self._shown = (log, findings)
            rows = [("", f"Quality: {each}") for each in findings]
            rows += [(words.clock(time_s), text[:_LOG_CHARACTERS]) for time_s, text in log[::-1]]
            self.fill({str(len(rows) - number): each for number, each in enumerate(rows)})
