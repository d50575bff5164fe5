"""The protocols: each one's diagram, parameters and check, and a try with a virtual mouse."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from PyQt5.QtCore import QRectF, QSize, Qt
from PyQt5.QtGui import QColor, QPainter, QPaintEvent, QShowEvent
from PyQt5.QtSvg import QSvgRenderer
from PyQt5.QtWidgets import QCheckBox, QTabWidget, QWidget

from rig.authoring import Checker, ListedProtocol, list_protocols
from rig.errors import RigError
from rig.gui.base import theme, words
from rig.gui.base.table import Rows, Table
from rig.gui.base.widgets import (
    STRETCH,
    Choice,
    Notice,
    Text,
    button,
    card,
    column,
    entry,
    holder,
    row,
    scrolled,
    title,
)
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot, read_past
from rig.gui.live.gauges import Figures, figures_of
from rig.gui.live.plots import SessionPlots
from rig.gui.room.parameters import settings_of
from rig.lab.storage.folder import LabFolder
from rig.named_files import yaml_files
from rig.session.setup import new_seed
from rig.sim import simulate
from rig.sim.animals.catalogue import MICE, load_animal
from rig.task.check import load_task
from rig.task.diagram.picture import diagram_svg
from rig.task.task import Task
from rig.units import counted

_SMALLEST_SCALE = 0.9  # below this the diagram's text is hard to read


@dataclass(frozen=True)
class Checked:
    name: str
    problems: str = ""
    task: Task | None = None
    svg: str = ""


def _check(home: LabFolder, name: str, box: str | None) -> Checked:
    problems = ""
    try:
        Checker(home, box).check(name)
    except RigError as error:
        problems = words.told(error)
    try:  # one that only does not fit a board can still be drawn
        task = load_task(name, box, None, [home.protocols], [home.boxes])
        return Checked(name, problems, task, diagram_svg(task))
    except RigError as error:
        return Checked(name, problems or words.told(error))


def _try(home: LabFolder, name: str, box: str | None, mouse: str, trials: str) -> Snapshot:
    limit = {"stop.trials": trials} if trials else {}
    task = load_task(name, box, limit, [home.protocols], [home.boxes], board="")
    animal = load_animal(mouse or task.protocol.default("mouse", "dt"), [home.mice])
    with tempfile.TemporaryDirectory(prefix="rig-try-") as folder:
        simulate.with_animal(task, animal, new_seed()).run(Path(folder))
        return read_past(Path(folder))


class Diagram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.renderer, self._whole = QSvgRenderer(), False

    def put(self, svg: str) -> None:
        self.renderer = QSvgRenderer(svg.encode()) if svg else QSvgRenderer()
        self.show_whole(self._whole)

    def show_whole(self, whole: bool) -> None:
        self._whole, small = whole, whole or not self.renderer.isValid()
        self.setMinimumSize(QSize(0, 0) if small else self.renderer.defaultSize() * _SMALLEST_SCALE)
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CARD))
            if self.renderer.isValid():
                size = self.renderer.defaultSize()
                scale = min(self.width() / size.width(), self.height() / size.height(), 1.15)
                width, height = size.width() * scale, size.height() * scale
                painter.setRenderHint(QPainter.Antialiasing)
                self.renderer.render(painter, QRectF((self.width() - width) / 2, 0, width, height))


class TryOut(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._chosen = context, ("", "")
        self.mouse = Choice("Virtual animal", [("", "The protocol’s own")])
        self.mouse.setMinimumContentsLength(16)
        self.trials = entry("Most trials", "300", "all", 70)
        self.run = button("&Run", self._run, main=True)
        self.notice, self.figures, self.plots = Notice(), Figures(), SessionPlots()
        self.trials.returnPressed.connect(self.run.click)
        top = row(
            Text("Animal"),
            self.mouse,
            Text("Most trials"),
            self.trials,
            self.run,
            (self.figures, 1),
            gap=10,
        )
        top.insertSpacing(5, 14)
        self.setLayout(column(top, self.notice, (self.plots, 1)))

    def put(self, name: str, box: str) -> None:
        self._chosen = (name, box)
        self.notice.say("It runs on a simulated board, in a moment, and nothing is kept.", "plain")
        self.figures.put({})
        self.plots.follow(None)

    def _run(self) -> None:
        chosen, home = self._chosen, self._context.lab.folder
        how = (self.mouse.text(), self.trials.text().strip())

        def show(snapshot: Snapshot) -> None:
            self.run.setEnabled(True)
            if chosen == self._chosen and snapshot.end:
                ended = f"Simulated. Ended: {snapshot.end.message}."
                said = " ".join([ended, *snapshot.of_virtual_animal])
                self.notice.say(said, "bad" if snapshot.vitals.concern("fault") else "plain")
                self.figures.put(figures_of(snapshot, live=False))
                self.plots.follow(snapshot)

        def refused(error: RigError) -> None:
            self.run.setEnabled(True)
            self.notice.refuse(error)

        self.run.setEnabled(False)
        self.notice.say("Running…", "plain")
        self._context.work.run(
            self, lambda: _try(home, chosen[0], chosen[1] or None, *how), show, refused
        )


class ProtocolsPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.table = Table("Protocols", ("Protocol", "From", "What it is"), wrap=True)
        self.table.setFixedWidth(470)
        self.name, self.about, self.verdict = title(), Text(quiet=True, wrap=True), Notice()
        self.box, self.again = Choice("Box"), button("&Check again", self._on_choice)
        self.box.setMinimumContentsLength(14)
        self.diagram, self.try_out = Diagram(), TryOut(context)
        self.parameters = Table("Parameters", ("Parameter", "Default", "Meaning"), wrap=True)
        whole, area = QCheckBox("Fit all of it in view"), scrolled(self.diagram)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarAsNeeded)
        area.setFocusPolicy(Qt.TabFocus)
        area.setAccessibleName("Diagram")
        self.tabs = QTabWidget()
        self.tabs.addTab(card(row(STRETCH, whole), (area, 1), gap=0), "Diagram")
        self.tabs.addTab(holder(row(self.parameters)), "Parameters")
        self.tabs.addTab(card(self.try_out), "Try it with a virtual mouse")
        top = row(self.name, (self.about, 1), Text("Check it for"), self.box, self.again, gap=12)
        self.setLayout(
            row(self.table, (column(top, self.verdict, (self.tabs, 1), gap=6), 1), gap=16)
        )
        self._checks = Latest(context.work, self, self._show, self.verdict.refuse)
        whole.toggled.connect(self.diagram.show_whole)
        self.table.chosen.connect(self._on_choice)
        self.box.activated.connect(self._on_choice)

    def showEvent(self, _: QShowEvent) -> None:
        home = self._context.lab.folder

        def listed() -> tuple[list[ListedProtocol], list[str]]:
            return list_protocols(home), sorted(yaml_files([home.mice, MICE]))

        self.box.offer([("", "its own box"), *self._context.survey.boxes])
        self._context.work.run(self, listed, self._list, self.verdict.refuse)

    def _list(self, found: tuple[list[ListedProtocol], list[str]]) -> None:
        protocols, mice = found
        self.try_out.mouse.offer([("", "The protocol’s own"), *mice])
        rows: Rows = {each.name: (each.name, each.origin, each.about) for each in protocols}
        self.table.fill(rows, choose_first=True)

    def _on_choice(self) -> None:
        name, box, home = self.table.key, self.box.text(), self._context.lab.folder
        if name:
            self.try_out.put(name, box)
            self._checks.run(lambda: _check(home, name, box or None))

    def _show(self, checked: Checked) -> None:
        task = checked.task
        self.name.setText(checked.name)
        self.about.setText(task.about[:300] if task else "")
        if checked.problems or not task:
            self.verdict.say(checked.problems, "bad")
        else:
            states = counted(len(task.written_states), "state")
            self.verdict.say(
                f"No problem found in its {states}, for the box '{task.box.name}'.", "good"
            )
        self.diagram.put(checked.svg)
        settings = settings_of(task) if task else ()
        self.parameters.fill({each.name: (each.label, each.text, each.help) for each in settings})
