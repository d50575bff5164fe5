"""One box in full: its ports, its plots and its controls."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtGui import QKeySequence
from PyQt5.QtWidgets import QGridLayout, QPushButton, QShortcut, QWidget

from rig.gui.base import words
from rig.gui.base.widgets import (
    Chip,
    Line,
    Notice,
    Text,
    button,
    card,
    clear,
    column,
    entry,
    heading,
    row,
    tab_in_reading_order,
    title,
)
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot
from rig.gui.live.gauges import Figures, LogTable, Ports, figures_of
from rig.gui.live.plots import SessionPlots
from rig.gui.live.signals import SignalCharts
from rig.gui.live.status import caption_of
from rig.gui.room.actions import EditDialog
from rig.gui.room.box_buttons import BoxButtons
from rig.lab.monitor.survey import SurveyedBox
from rig.session.commands import Command, ContinueCommand, DropCommand, NoteCommand, PauseCommand
from rig.session.setup import Setup

_PAINTED_MS = 120


class Controls(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._folder: Path | None = None
        self._snapshot: Snapshot | None = None
        self.pause, self.edit = button("&Pause", self._pause), button("P&arameters…", self._edit)
        self.note, self.answer = entry("Note", hint="A note for the record"), Notice()
        self.add_note = button("Add &note", self._note)
        self.note.returnPressed.connect(self._note)
        self.drops: dict[str, QPushButton] = {}
        self._drops = QGridLayout()
        self._drops.setSpacing(8)
        notes = row((self.note, 1), self.add_note)
        self.setLayout(column(row(self.pause, self.edit), self._drops, notes, self.answer))

    def put(self, folder: Path, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.pause.setText("&Continue" if snapshot.paused else "&Pause")
        if folder != self._folder:
            self._folder = folder
            self.answer.say("")
            self.note.clear()
            self._offer_drops(folder, [])
            # Reading the protocol takes Python from this thread, so the view is painted first.
            QTimer.singleShot(_PAINTED_MS, lambda: self._find_drops(folder, snapshot))

    def _find_drops(self, folder: Path, snapshot: Snapshot) -> None:
        self._context.work.run(
            self,
            lambda: Setup.from_header(snapshot.header).task.drop_ports if snapshot.header else [],
            lambda ports: self._offer_drops(folder, ports),
            self.answer.refuse,
        )

    def _offer_drops(self, folder: Path, ports: list[str]) -> None:
        if folder == self._folder:
            clear(self._drops)
            self.drops = {port: self._drop_button(port) for port in ports}
            for number, each in enumerate(self.drops.values()):
                self._drops.addWidget(each, *divmod(number, 2))
            tab_in_reading_order(self.parentWidget().parentWidget())

    def _drop_button(self, port: str) -> QPushButton:
        return button(f"Free drop {port[:8]}", lambda: self._tell(DropCommand(port)))

    def _pause(self) -> None:
        self._tell(
            ContinueCommand() if self._snapshot and self._snapshot.paused else PauseCommand()
        )

    def _note(self) -> None:
        if text := self.note.text().strip():
            self._tell(NoteCommand(text), self.note.clear)

    def _edit(self) -> None:
        if self._folder and self._snapshot:
            EditDialog(self._context, self, self._folder, self._snapshot, self._say).open()

    def _tell(self, command: Command, then: Callable[[], object] = lambda: None) -> None:
        def done(answer: str) -> None:
            if folder == self._folder:
                self._say(answer)
                then()

        if folder := self._folder:
            context = self._context
            signed = not isinstance(command, PauseCommand)  # nothing may delay a pause
            tell = partial(context.tell, folder, command)
            context.change(self, tell, done, self.answer.refuse, signed=signed)

    def _say(self, answer: str) -> None:
        self.answer.say(words.spaced(answer), "good")


class BoxView(QWidget):
    def __init__(self, context: Context, back: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self.back, self.name, self.stage = button("← Room", back), title(), Line(quiet=True)
        self.chip, self.box_buttons, self.notice, self.figures = (
            Chip(),
            BoxButtons(context),
            Notice(),
            Figures(),
        )
        self.ports, self.state, self.controls = Ports(large=True), heading(), Controls(context)
        self.plots, self.log = SessionPlots(), LogTable()
        self.signals = SignalCharts(context.work)
        self.live = card(self.ports, row(Text("State", quiet=True), (self.state, 1)), self.controls)
        self.live.setFixedWidth(320)
        self.log.setFixedWidth(320)
        self.setLayout(
            column(
                row(self.back, self.name, self.chip, (self.stage, 1), self.box_buttons, gap=12),
                self.notice,
                (
                    row(
                        (card(self.figures, (self.plots, 1), self.signals), 1),
                        column(self.live, (self.log, 1), gap=10),
                        gap=10,
                    ),
                    1,
                ),
                gap=10,
            )
        )
        escape = QShortcut(QKeySequence(Qt.Key_Escape), self)
        escape.activated.connect(back)

    def put(self, place: SurveyedBox) -> None:
        snapshot = self._context.snapshot(place)
        status = caption_of(self._context.status(place), self._context.survey)
        if not (status.subject and snapshot and snapshot.header):
            snapshot = None
        self.name.setText(f"{status.subject} in {place.box}" if status.subject else place.box)
        self.stage.setText(status.stage)
        self.chip.say(status.word, status.tone)
        self.notice.say(status.message, status.message_tone)
        self.box_buttons.put(place, status)
        self.figures.put(figures_of(snapshot, live=status.live) if snapshot else {})
        self.plots.follow(snapshot)
        self.signals.follow(place.folder, snapshot if status.live else None)
        self.log.put(snapshot)
        self.live.setVisible(status.live)
        if snapshot and place.folder and status.live:
            self.ports.put(snapshot.ports)
            self.state.setText(snapshot.state.replace("/", ", "))
            self.controls.put(place.folder, snapshot)
