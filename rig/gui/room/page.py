"""The room: a tile for each box, or one box in full."""

import math
from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import Qt, QTimer, pyqtSignal
from PyQt5.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PyQt5.QtWidgets import QGridLayout, QStackedLayout, QWidget

from rig.gui.base.widgets import (
    STRETCH,
    Line,
    Text,
    button,
    column,
    holder,
    row,
    scrolled,
    tab_in_reading_order,
)
from rig.gui.context import Context
from rig.gui.room.actions import ask_to_stop
from rig.gui.room.box_view import BoxView
from rig.gui.room.round import RoundDialog
from rig.gui.room.tile import Tile
from rig.gui.welfare.bottles import ask_bottles
from rig.gui.welfare.standing import StandingList
from rig.gui.welfare.top_up import ask_top_up
from rig.lab.records.subjects import FREE, RETIRED
from rig.text import first_few
from rig.units import counted

_NARROWEST_PX = 310
_TALLEST_PX = 430
_MOST_NAMED = 2
_WAITED_MS = 10_000  # a finished session sends no news, but its mouse waits on


class RoomPage(QWidget):
    """The first page. The concerns about animals lead it, while there are any."""

    overview_shown = pyqtSignal(bool)  # whether they and the tiles are in view

    def __init__(self, context: Context, add_box: Callable[[], object]) -> None:
        super().__init__()
        self._context, self._opened, self._across = context, "", 0
        self.tiles: dict[str, Tile] = {}
        self.summary, self.view = Line(pixels=14), BoxView(context, self.show_room)
        self.start_all = button("Start &all…", self._start_all)
        self.stop_all = button("St&op all…", self._stop_all)
        self.top_up = button("&Top up all…", lambda: ask_top_up(context, self, context.survey.due))
        self.bottles = button("Bott&les…", lambda: ask_bottles(context, self, self._present()))
        self.standing = StandingList(context)
        self.hint = Text("The lab has no box yet.", 15, quiet=True)
        self.hint.setAlignment(Qt.AlignCenter)
        self.add_box = button("Set up a &box…", add_box, main=True)
        self._empty = holder(
            column(STRETCH, self.hint, row(STRETCH, self.add_box, STRETCH), STRETCH)
        )
        self._grid = QGridLayout()
        self._grid.setSpacing(8)
        self._area = scrolled(holder(column((self._empty, 1), (self._grid, 1000), STRETCH, gap=0)))
        top = row((self.summary, 1), self.bottles, self.top_up, self.start_all, self.stop_all)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(holder(column(self.standing, top, (self._area, 1))))
        self._stack.addWidget(self.view)
        context.watchers.surveyed.connect(self._on_survey)
        context.watchers.fed.connect(self._on_news)
        self._waiting = QTimer(self)
        self._waiting.timeout.connect(lambda: self._refresh() if self.isVisible() else None)
        self._waiting.start(_WAITED_MS)
        self._on_survey()

    def open_box(self, key: str) -> None:
        self._opened = key
        self._stack.setCurrentIndex(1)
        self._refresh()
        self.overview_shown.emit(False)
        self.view.back.setFocus()

    def show_room(self) -> None:
        tile, self._opened = self.tiles.get(self._opened), ""
        self._stack.setCurrentIndex(0)
        self._refresh()
        self.overview_shown.emit(self.isVisible())
        if tile:
            tile.open.setFocus()

    def _on_survey(self) -> None:
        places = self._context.survey.places
        if list(places) != list(self.tiles):
            for key in self.tiles.keys() - places.keys():
                self.tiles[key].hide()
                self.tiles[key].deleteLater()
            self.tiles = {key: self.tiles.get(key) or self._new_tile(key) for key in places}
            self._across = 0
            self._arrange()
        self._empty.setVisible(not places)
        self.standing.put(self._context.survey.concerns)
        self._summarise()
        if self._opened and self._opened not in places:
            self.show_room()
        self._refresh()

    def _new_tile(self, key: str) -> Tile:
        tile = Tile(self._context)
        tile.setMaximumHeight(_TALLEST_PX)
        tile.opened.connect(lambda: self.open_box(key))
        return tile

    def _on_news(self, folders: set[Path]) -> None:
        if self.isVisible():
            self._refresh(folders)

    def _refresh(self, folders: set[Path] | None = None) -> None:
        for key, place in self._context.survey.places.items():
            if folders is None or place.folder in folders:
                if key == self._opened:
                    self.view.put(place)
                elif folders is None or not self._opened:
                    self.tiles[key].put(place)

    def _summarise(self) -> None:
        survey = self._context.survey
        running, animals = sum(each.running for each in survey.places.values()), survey.animals
        parts = [
            f"{running} of {counted(len(survey.places), 'box', 'boxes')} running",
            f"{sum(each.waiting for each in animals.values())} still to run today",
            f"{len(survey.due)} due water",
        ]
        if had_bottle := sum(each.bottle_came_off for each in animals.values()):
            parts.append(f"{had_bottle} had a bottle today")
        if with_bottle := sum(each.standing.status == FREE for each in animals.values()):
            parts.append(f"{with_bottle} with a bottle")
        if missed := survey.missed_at_weighing:
            parts.append(f"not weighed: {first_few(missed, _MOST_NAMED)}")
        if survey.elsewhere:
            parts.append(f"{len(survey.elsewhere)} running on another computer")
        self.summary.setText("   ·   ".join(parts) if survey.places else "")
        self.stop_all.setEnabled(bool(running))
        self.start_all.setEnabled(bool(self._free()))
        self.top_up.setEnabled(bool(survey.due))
        self.bottles.setEnabled(bool(self._present()))

    def _present(self) -> list[str]:
        animals = self._context.survey.animals.values()
        return [each.id for each in animals if each.standing.status != RETIRED]

    def _free(self) -> list[str]:
        return [p.box for p in self._context.survey.places.values() if p.is_box and not p.claim]

    def _start_all(self) -> None:
        RoundDialog(self._context, self, self._free()).open()

    def _stop_all(self) -> None:
        ask_to_stop(
            self._context, self, [p for p in self._context.survey.places.values() if p.running]
        )

    def _arrange(self) -> None:
        """As near a square of tiles as the width allows."""
        fits = max((self.width() - 16) // (_NARROWEST_PX + 8), 1)
        wanted = 4 if len(self.tiles) in (7, 8) else max(math.ceil(len(self.tiles) ** 0.5), 2)
        if (across := min(fits, wanted)) == self._across:
            return
        self._across, grid = across, self._grid
        for number, tile in enumerate(self.tiles.values()):
            grid.removeWidget(tile)
            grid.addWidget(tile, *divmod(number, across))
        for number in range(max(grid.columnCount(), across)):
            grid.setColumnStretch(number, number < across)
        for number in range(grid.rowCount()):
            grid.setRowStretch(number, number * across < len(self.tiles))
        tab_in_reading_order(self)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._arrange()

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()
        self.overview_shown.emit(not self._opened)

    def hideEvent(self, _: QHideEvent) -> None:
        self.overview_shown.emit(False)
