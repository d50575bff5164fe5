"""A table of plain text, whose selection outlasts a refresh."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PyQt5.QtCore import QAbstractTableModel, QModelIndex, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PyQt5.QtWidgets import QTableView

from rig.gui.base import theme
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import tip

_ROW_PX = 30
_WIDEST_PX = 190
_INKS = {"bad": theme.TONES["bad"].fill, "plain": theme.GREY}


class Marked(NamedTuple):
    text: str
    tone: Tone


Cell = str | Marked
Rows = dict[str, Sequence[Cell]]  # by key


class _Model(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = headings
        self.keys: list[str] = []
        self.rows: Rows = {}

    def rowCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(self.keys)

    def columnCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = role == Qt.DisplayRole and orientation == Qt.Horizontal
        return self.headings[section] if across else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        cell = self.rows[self.keys[index.row()]][index.column()]
        if role == Qt.DisplayRole:
            return cell if isinstance(cell, str) else theme.TONES[cell.tone].mark + cell.text
        if role == Qt.ToolTipRole:
            return tip(self.data(index))
        if role == Qt.ForegroundRole and isinstance(cell, Marked):
            return QColor(_INKS.get(cell.tone, theme.TONES[cell.tone].ink))
        return None


class Table(QTableView):
    chosen = pyqtSignal()  # another row, or none

    def __init__(
        self, name: str, headings: Sequence[str], empty: str = "", *, wrap: bool = False
    ) -> None:
        """`empty` shows while there are no rows. With `wrap`, rows grow to hold their text."""
        super().__init__()
        self.empty, self._model, self._filling = empty, _Model(headings), False
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setSelectionBehavior(QTableView.SelectRows)
        self.setSelectionMode(QTableView.SingleSelection)
        self.setVerticalScrollMode(QTableView.ScrollPerPixel)
        self.setHorizontalScrollMode(QTableView.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(wrap)
        self.setTextElideMode(Qt.ElideRight if wrap else Qt.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_ROW_PX)
        self.verticalHeader().setMinimumSectionSize(_ROW_PX)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignLeft | Qt.AlignVCenter)
        header.setResizeContentsPrecision(40)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self._fit()

    @property
    def rows(self) -> Rows:
        return self._model.rows

    @property
    def key(self) -> str | None:
        chosen = self.selectionModel().selectedRows()
        return self._model.keys[chosen[0].row()] if chosen else None

    def choose(self, key: str | None) -> None:
        if key in self.rows:
            self.setCurrentIndex(self._model.index(self._model.keys.index(key), 0))

    def fill(self, rows: Rows, *, choose_first: bool = False) -> None:
        model, key, place = self._model, self.key, self.verticalScrollBar().value()
        if rows == model.rows and list(rows) == model.keys:
            return
        self._filling = True
        model.beginResetModel()
        model.rows, model.keys = rows, list(rows)
        model.endResetModel()
        self._fit()
        self.choose(key if key in rows or not choose_first else next(iter(rows), None))
        self.verticalScrollBar().setValue(place)
        self._filling = False
        if self.key != key:
            self.chosen.emit()

    def _on_selection(self) -> None:
        if not self._filling:
            self.chosen.emit()

    def _fit(self) -> None:
        for number in range(len(self._model.headings) - 1):
            wanted = max(
                self.sizeHintForColumn(number), self.horizontalHeader().sectionSizeHint(number)
            )
            self.setColumnWidth(number, min(wanted, _WIDEST_PX))
        self._fit_rows()

    def _fit_rows(self) -> None:
        if self.wordWrap():
            for number in range(len(self.rows)):
                self.setRowHeight(number, self.sizeHintForRow(number) + 10)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_rows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key_Down and self.key is None:  # Qt would skip the first row
            self.choose(next(iter(self.rows), None))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.GREY))
                room = self.viewport().rect().adjusted(16, 0, -16, 0)
                painter.drawText(room, Qt.AlignCenter | Qt.TextWordWrap, self.empty)
