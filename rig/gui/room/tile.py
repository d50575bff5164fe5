"""One box at a glance."""

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QKeyEvent, QMouseEvent
from PyQt5.QtWidgets import QFrame

from rig.gui.base.widgets import (
    STRETCH,
    Chip,
    Line,
    Name,
    Notice,
    button,
    column,
    restyle,
    row,
    tip,
)
from rig.gui.context import Context
from rig.gui.live.gauges import Figures, Ports, Strip, figures_of
from rig.gui.live.status import Caption, block_figure, caption_of
from rig.gui.room.box_buttons import BoxButtons
from rig.lab.monitor.survey import SurveyedBox

_MOST_CHARACTERS = 220  # the box's own view has the rest


class Tile(QFrame):
    opened = pyqtSignal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._shown = context, object()
        self.status = Caption("", "plain")
        self.box, self.subject = Name(pixels=15, quiet=True), Name(pixels=15, bold=True)
        self.stage, self.chip, self.notice = Line(pixels=12, quiet=True), Chip(), Notice()
        self.figures, self.strip, self.ports = Figures(), Strip(), Ports()
        self.open, self.box_buttons = (
            button("Open", self.opened.emit),
            BoxButtons(context, few=True),
        )
        self.stage.least_px = 45
        self.setObjectName("card")
        self.setFocusPolicy(Qt.ClickFocus)
        self.setLayout(
            column(
                row(self.box, self.subject, (self.stage, 1), self.chip),
                self.figures,
                self.notice,
                (self.strip, 1),
                row(self.ports, STRETCH, self.open, self.box_buttons, gap=6),
                gap=3,
            )
        )
        self.layout().setContentsMargins(11, 5, 9, 5)

    def put(self, place: SurveyedBox) -> None:
        snapshot = self._context.snapshot(place)
        self.status = status = caption_of(self._context.status(place), self._context.survey)
        if not (status.subject and snapshot and snapshot.header):
            snapshot = None
        figures = figures_of(snapshot, live=status.live) if snapshot else {}
        if snapshot and status.live:
            figures |= block_figure(snapshot.series.drawn)
        self.figures.put(figures)
        self.ports.put(snapshot.ports if snapshot and status.live else ())
        self.strip.put(snapshot)
        shown = (place, status, bool(snapshot), self._context.survey.revision)
        if shown != self._shown:
            self._shown = shown
            self._describe(place, status, bool(snapshot))

    def _describe(self, place: SurveyedBox, status: Caption, has_session: bool) -> None:
        self.setAccessibleName(f"{place.box} {status.subject}: {status.word}")
        self.box.setText(place.box)
        self.subject.setText(status.subject)
        self.stage.setText(status.stage)
        self.chip.say(status.word, status.tone)
        cut = len(status.message) > _MOST_CHARACTERS
        self.notice.say(status.message[:_MOST_CHARACTERS] + "…" * cut, status.message_tone)
        self.notice.setToolTip(tip(status.message if cut else ""))
        self.box_buttons.put(place, status)
        self.figures.setVisible(has_session)
        self.open.setVisible(has_session)
        restyle(self, "alarm", status.message_tone == "bad")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked = event.button() == Qt.LeftButton and self.rect().contains(event.pos())
        if clicked and self.open.isVisible():
            self.opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key_Return, Qt.Key_Enter) and self.open.isVisible():
            self.opened.emit()
        else:
            super().keyPressEvent(event)
