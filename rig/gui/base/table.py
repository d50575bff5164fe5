"""A table of plain text that can be sorted and searched, and whose selection outlasts a refresh."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from PyQt5.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    Qt,
    pyqtSignal,
)
from PyQt5.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PyQt5.QtWidgets import QTableView

from rig.gui.base import theme
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import tip
from rig.lab.records.subjects import folded
from rig.text import natural

_ROW_PX = 30
_WIDEST_PX = 190
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?(?= |$)")
_UNSORTED = -1
_INKS = {"bad": theme.TONES["bad"].fill, "plain": theme.GREY}


class Marked(NamedTuple):
    text: str
    tone: Tone
    order: float | None = None  # what it sorts by, if not by its text


Cell = str | Marked
Rows = dict[str, Sequence[Cell]]  # by key


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def _order(cell: Cell) -> tuple[bool, float, str]:
    """Numbers sort by their value, and come before words."""
    text = _text(cell)
    value = cell.order if isinstance(cell, Marked) else None
    if value is None and (number := _NUMBER.match(text)):
        value = float(number[0].replace(",", ""))
    return value is None, value or 0.0, natural(text)


class _Model(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = headings
        self.keys: list[str] = []
        self.rows: Rows = {}
        self.sorted_by = _UNSORTED
        self.descending = False

    def rowCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(self.keys)

    def columnCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role != Qt.DisplayRole or orientation != Qt.Horizontal:
            return None
        arrow = " ▾" if self.descending else " ▴"
        return self.headings[section] + arrow * (section == self.sorted_by)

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
        self,
        name: str,
        headings: Sequence[str],
        empty: str = "",
        *,
        wrap: bool = False,
        many: bool = False,
    ) -> None:
        """`empty` shows while there are no rows. With `wrap`, rows grow to hold their text.

        With `many`, Ctrl and Shift choose several rows.
        """
        super().__init__()
        self.empty, self._model, self._filling = empty, _Model(headings), False
        self._given: Rows = {}  # before searching and sorting
        self._words: list[str] = []
        self._also: Mapping[str, str] = {}
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setSelectionBehavior(QTableView.SelectRows)
        self.setSelectionMode(QTableView.ExtendedSelection if many else QTableView.SingleSelection)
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
        header.sectionClicked.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self._fit()

    @property
    def rows(self) -> Rows:
        """Those in view, in their order."""
        return self._model.rows

    @property
    def keys(self) -> list[str]:
        """Of the chosen rows, from the top."""
        selection = self.selectionModel().selection()
        spans = [selection[number] for number in range(len(selection))]
        numbers = {n for span in spans for n in range(span.top(), span.bottom() + 1)}
        return [self._model.keys[number] for number in sorted(numbers)]

    @property
    def key(self) -> str | None:
        """Of the first chosen row."""
        return next(iter(self.keys), None)

    def choose(self, key: str | None) -> None:
        """Choose this row alone, if it is in view."""
        if key in self.rows:
            index = self._model.index(self._model.keys.index(key), 0)
            alone = QItemSelectionModel.ClearAndSelect | QItemSelectionModel.Rows
            self.selectionModel().setCurrentIndex(index, alone)

    def search(self, text: str, also: Mapping[str, str] | None = None) -> None:
        """From the next `fill`, show only rows that have each word, in a cell or in `also`."""
        self._words = folded(text).split()
        self._also = also or {}

    def fill(
        self, rows: Rows, *, choose_first: bool = False, headings: Sequence[str] | None = None
    ) -> None:
        """Show these rows. Those that were chosen stay so, if they are still in view."""
        model, before, place = self._model, self.keys, self.verticalScrollBar().value()
        if new_headings := headings is not None and headings != model.headings:
            model.sorted_by = _UNSORTED
        self._given, rows = rows, self._arranged(rows)
        if rows == model.rows and list(rows) == model.keys and not new_headings:
            return
        self._filling = True
        sideways = self.horizontalScrollBar().value()
        model.beginResetModel()
        model.rows, model.keys, model.headings = rows, list(rows), headings or model.headings
        model.endResetModel()
        self._fit()
        kept = [key for key in before if key in rows]
        self._choose_all(kept or list(rows)[:choose_first])
        self.verticalScrollBar().setValue(place)
        self.horizontalScrollBar().setValue(sideways)
        self._filling = False
        if set(self.keys) != set(before):
            self.chosen.emit()

    def _arranged(self, rows: Rows) -> Rows:
        keys, column = list(rows), self._model.sorted_by
        if self._words:
            texts = {k: "\n".join([*map(_text, rows[k]), self._also.get(k, "")]) for k in keys}
            keys = [k for k in keys if all(word in folded(texts[k]) for word in self._words)]
        if column != _UNSORTED:
            keys.sort(key=lambda key: _order(rows[key][column]), reverse=self._model.descending)
        return {key: rows[key] for key in keys}

    def _choose_all(self, keys: list[str]) -> None:
        self.choose(next(iter(keys), None))
        model, wanted, spans = self._model, set(keys), QItemSelection()
        for number, key in enumerate(model.keys if len(keys) > 1 else ()):
            if key in wanted:
                spans.select(model.index(number, 0), model.index(number, model.columnCount() - 1))
        self.selectionModel().select(spans, QItemSelectionModel.Select)

    def _sort(self, column: int) -> None:
        """Clicks on a heading go up, then down, then back to the page's own order."""
        model = self._model
        again = column == model.sorted_by
        model.sorted_by = _UNSORTED if again and model.descending else column
        model.descending = again and not model.descending
        model.headerDataChanged.emit(Qt.Horizontal, 0, model.columnCount() - 1)
        self.fill(self._given)
        self._fit()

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
