"""Small widgets and layouts. All text in them is plain, since much of it is the user's."""

from collections.abc import Callable, Iterable
from html import escape
from itertools import pairwise

from PyQt5.QtCore import QEvent, QPointF, QSize, Qt
from PyQt5.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent, QPen
from PyQt5.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolTip,
    QWidget,
)

from rig.errors import RigError
from rig.gui.base import theme, words
from rig.gui.base.theme import Tone

STRETCH = None
Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None  # a pair has its stretch
_MOST_CHARACTERS = 1500


def tip(text: str) -> str:
    """Qt takes a tool tip for HTML if it looks like it, so each is made HTML."""
    return f"<p style='white-space: pre-wrap'>{escape(text)}</p>" if text else ""


def restyle(widget: QWidget, name: str, value: object) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


class Text(QLabel):
    def __init__(
        self,
        text: str = "",
        pixels: int = theme.FONT_PX,
        *,
        bold: bool = False,
        quiet: bool = False,
        wrap: bool = False,
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.PlainText)
        self.setText(text)
        self.setFont(theme.font(pixels, bold=bold))
        self.setWordWrap(wrap)
        self.ink = theme.GREY if quiet else theme.INK
        if quiet:
            self.setStyleSheet(f"color: {self.ink}")
        if wrap:
            self.setMinimumWidth(1)  # a long word must not widen the window


class Line(Text):
    """One line that is cut short where room is lacking, with the whole in its tool tip."""

    cut_at = Qt.ElideRight
    least_px = 20  # of its text, what it keeps however little room there is

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(self.least_px, 999))

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance(self._line()) + 2, metrics.height())

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(self.ink))
            shown = self.fontMetrics().elidedText(self._line(), self.cut_at, self.width())
            painter.drawText(self.rect(), int(self.alignment()), shown)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.sizeHint().width() > self.width():
            QToolTip.showText(event.globalPos(), tip(self.text()), self)
            return True
        return super().event(event)

    def _line(self) -> str:
        return " ".join(self.text()[:_MOST_CHARACTERS].split())


class Name(Line):
    """An id, which often differs from its neighbours only at its end."""

    cut_at = Qt.ElideMiddle
    least_px = 80


class Chip(Text):
    """A status in a word or two."""

    def __init__(self) -> None:
        super().__init__(pixels=12, bold=True)
        self.setContentsMargins(8, 3, 8, 3)
        self.setSizePolicy(QSizePolicy.Fixed, QSizePolicy.Fixed)

    def say(self, text: str, tone: Tone) -> None:
        self.setText(text)
        restyle(self, "tone", tone)


class Notice(Text):
    """An answer, a warning or a refusal. It takes no room while it has nothing to say."""

    def __init__(self) -> None:
        super().__init__(wrap=True)
        self.setContentsMargins(9, 6, 9, 6)
        self.hide()

    def say(self, text: str, tone: Tone = "info", most: int | None = _MOST_CHARACTERS) -> None:
        if most and len(text) > most:
            text = f"{text[:most]}…"
        lines = "\n".join(map(words.sentence, text.splitlines()))
        self.setText(text and theme.TONES[tone].mark + lines)
        restyle(self, "tone", tone)
        self.setVisible(bool(text))

    def refuse(self, error: RigError) -> None:
        self.say(words.told(error), "bad")


class Choice(QComboBox):
    """Each item is a value, and the words that stand for it."""

    def __init__(self, name: str, items: Iterable[str | tuple[str, str]] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setMaxVisibleItems(20)
        self._items: list[tuple[str, str]] = []
        self.offer(items)

    def offer(self, items: Iterable[str | tuple[str, str]]) -> None:
        """What was chosen stays chosen, if it is still there."""
        pairs = [(each, each) if isinstance(each, str) else each for each in items]
        if pairs != self._items:
            self._items, chosen = pairs, self.text()
            self.blockSignals(True)
            self.clear()
            for value, shown in pairs:
                self.addItem(shown, value)
            self.setText(chosen)
            self.blockSignals(False)

    def text(self) -> str:
        return str(self.currentData() or "")

    def setText(self, value: str) -> None:
        if (index := self.findData(value)) >= 0:
            self.setCurrentIndex(index)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:  # a style sheet can only take its arrow from a file
            painter.setRenderHint(QPainter.Antialiasing)
            painter.setPen(QPen(QColor(theme.GREY if self.isEnabled() else theme.FAINT), 1.5))
            painter.translate(self.width() - 13, self.height() / 2)
            painter.drawPolyline(QPointF(-4, -2), QPointF(0, 2), QPointF(4, -2))

    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # scrolling a form must not change a value on the way


def entry(name: str, text: str = "", hint: str = "", width: int | None = None) -> QLineEdit:
    made = QLineEdit(text)
    made.setAccessibleName(name)
    made.setPlaceholderText(hint)
    if width:
        made.setFixedWidth(width)
    return made


def button(text: str, action: Callable[[], object], *, main: bool = False) -> QPushButton:
    made = QPushButton(text)
    made.setObjectName("main" if main else "")
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.StrongFocus)
    made.clicked.connect(lambda: action())
    return made


def heading(text: str = "") -> Line:
    return Line(text, 14, bold=True)


def title(text: str = "") -> Line:
    return Name(text, 19, bold=True)


def row(*items: Item, gap: int = 8, margin: int = 0) -> QBoxLayout:
    return _filled(QBoxLayout(QBoxLayout.LeftToRight), items, gap, margin)


def column(*items: Item, gap: int = 8, margin: int = 0) -> QBoxLayout:
    return _filled(QBoxLayout(QBoxLayout.TopToBottom), items, gap, margin)


def _filled(layout: QBoxLayout, items: Iterable[Item], gap: int, margin: int) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for each in items:
        item, stretch = each if isinstance(each, tuple) else (each, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def holder(layout: QLayout) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    return made


def card(*items: Item, gap: int = 8) -> QFrame:
    made = QFrame()
    made.setObjectName("card")
    made.setLayout(column(*items, gap=gap, margin=12))
    return made


def scrolled(inside: QWidget) -> QScrollArea:
    area = QScrollArea()
    inside.setObjectName("inside")
    area.setWidget(inside)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
    return area


def clear(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
        elif inner := item.layout():
            clear(inner)


def tab_in_reading_order(top: QWidget) -> None:
    """Qt's own order is that in which widgets were added, which may be long after the window."""
    stops = [each for each in _in_order(top) if int(each.focusPolicy()) & Qt.TabFocus]
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def _in_order(part: QWidget | QLayout) -> Iterable[QWidget]:
    if isinstance(part, QLayout):
        for item in map(part.itemAt, range(part.count())):
            if (inner := item.widget() or item.layout()) is not None:
                yield from _in_order(inner)
    elif isinstance(part, QScrollArea):
        yield from _in_order(part.widget())
    else:
        yield part
        if part.layout() is not None:
            yield from _in_order(part.layout())
