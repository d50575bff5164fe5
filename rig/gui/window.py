"""The window: the bar of pages, and the alarms that show on every page."""

from collections.abc import Callable
from functools import partial

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QCloseEvent, QKeySequence
from PyQt5.QtWidgets import (
    QApplication,
    QDialog,
    QFrame,
    QShortcut,
    QStackedWidget,
    QTabBar,
    QWidget,
)

from rig.gui.base import theme, words
from rig.gui.base.people import UserChoice
from rig.gui.base.widgets import (
    STRETCH,
    Chip,
    Choice,
    Line,
    Notice,
    Text,
    button,
    column,
    row,
    tab_in_reading_order,
)
from rig.gui.boxes.page import BoxesPage
from rig.gui.colony import ColonyBar
from rig.gui.context import Context
from rig.gui.protocols import ProtocolsPage
from rig.gui.room.page import RoomPage
from rig.gui.sessions import SessionsPage
from rig.gui.subjects.page import SubjectsPage
from rig.gui.subjects.readiness import ReadinessPage
from rig.gui.upkeep import UpkeepPage
from rig.gui.welfare.closing import ClosingDialog, left_undone
from rig.gui.welfare.standing import alarmed
from rig.lab.demo import Demo
from rig.units import counted

SPEEDS = (1, 2, 5, 20, 100)


class AlarmBar(QFrame):
    """Every alarm in one line, above whichever page is open."""

    def __init__(self, context: Context, show_box: Callable[[str], object]) -> None:
        super().__init__()
        self._context, self.alarms = context, dict[str, str]()
        self._animals_in_view = True  # the first page leads with their concerns itself
        self.text = Line(bold=True)
        self.text.ink = theme.TONES["bad"].ink
        self.show_button = button("Show", lambda: show_box(next(iter(self.alarms))))
        self.setObjectName("alarms")
        self.setLayout(row((self.text, 1), self.show_button))
        self.layout().setContentsMargins(16, 3, 14, 3)
        self.hide()
        context.watchers.surveyed.connect(self._look)
        context.watchers.fed.connect(self._look)

    def show_animals(self, wanted: bool) -> None:
        """Say whether the animals' alarms belong here, or are in view already."""
        self._animals_in_view = not wanted
        self._look()

    def _look(self) -> None:
        context, alarms = self._context, {}
        for key, place in context.survey.places.items():
            if place.claim and (found := context.status(place).alarms):
                alarms[key] = f"{place.box}: {'; '.join(each.fact for each in found)}"
        if not self._animals_in_view and (names := alarmed(context.survey)):
            alarms[""] = f"An alarm stands for {', '.join(names)}"
        if alarms != self.alarms:
            if alarms.keys() - self.alarms.keys() - {""}:
                QApplication.alert(self.window())
            self.alarms = alarms
            several = f"{counted(len(alarms), 'alarm')}.   " * (len(alarms) > 1)
            self.text.setText(theme.TONES["bad"].mark + several + "  ·  ".join(alarms.values()))
            self.setVisible(bool(alarms))


class Window(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.problem, self.reminder = context, Notice(), Notice()
        self.boxes = BoxesPage(context)
        self.room, self.subjects = RoomPage(context, self.add_box), SubjectsPage(context)
        self.sessions, self.protocols = SessionsPage(context), ProtocolsPage(context)
        self.upkeep, self.alarms = (
            UpkeepPage(context, self.reminder),
            AlarmBar(context, self._show_box),
        )
        self.tabs, self._stack = QTabBar(), QStackedWidget()
        self.user = UserChoice(context)
        self.readiness = ReadinessPage(context)
        self.colony = ColonyBar(context)
        self._leaving = False
        self.speed = Choice("Speed of the simulation", [(str(n), f"{n}×") for n in SPEEDS])
        self._add_pages()
        self._waiting = Text(pixels=15, quiet=True)
        self._waiting.setAlignment(Qt.AlignCenter)
        self._stack.addWidget(self._waiting)
        body = column(self.problem, self.reminder, (self._stack, 1))
        body.setContentsMargins(14, 10, 14, 10)
        self.setLayout(column(self._bar(), self.alarms, (body, 1), self.colony, gap=0))
        self.setWindowTitle("Rig: demo with simulated boxes" if context.bench.simulated else "Rig")
        self.setMinimumSize(1180, 600)
        self.room.overview_shown.connect(lambda shown: self.alarms.show_animals(not shown))
        self.speed.currentIndexChanged.connect(self._set_speed)
        context.watchers.surveyed.connect(self._show_problem)
        tab_in_reading_order(self)
        self.tabs.setFocus()

    def show_page(self, page: QWidget) -> None:
        self.tabs.setCurrentIndex(self._stack.indexOf(page))

    def add_box(self) -> None:
        self.show_page(self.boxes)
        self.boxes.add_box()

    def preparing(self, text: str) -> None:
        """Hold the pages back, and say why."""
        self._waiting.setText(text)
        self._stack.setCurrentWidget(self._waiting)
        self.tabs.setEnabled(False)

    def prepared(self) -> None:
        self._stack.setCurrentIndex(self.tabs.currentIndex())
        self.tabs.setEnabled(True)
        self.tabs.setFocus()

    def leave(self) -> None:
        """Close with no question."""
        self._leaving = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._leaving and self.subjects.ask_about_typed_weight():
            event.ignore()
            return
        if not self._leaving and left_undone(self.context.survey):
            event.ignore()
            if not any(each.isVisible() for each in self.findChildren(ClosingDialog)):
                ClosingDialog(self.context, self, self.leave).open()
            return
        for dialog in self.findChildren(QDialog):
            dialog.hide()  # or the application would go on for its sake
        self.upkeep.back_up_before_closing()
        super().closeEvent(event)

    def _add_pages(self) -> None:
        pages = {
            "Room": self.room,
            "Subjects": self.subjects,
            "Who is ready?": self.readiness,
            "Boxes": self.boxes,
            "Past sessions": self.sessions,
            "Protocols": self.protocols,
            "Lab": self.upkeep,
        }
        for number, (name, page) in enumerate(pages.items()):
            keys = QKeySequence(f"Ctrl+{number + 1}")
            self.tabs.addTab(name)
            self.tabs.setTabToolTip(number, keys.toString(QKeySequence.NativeText))
            self._stack.addWidget(page)
            QShortcut(keys, self.tabs).activated.connect(partial(self.show_page, page))
        self.tabs.setAccessibleName("Pages")
        self.tabs.setFont(theme.font(14))
        self.tabs.setDrawBase(False)
        self.tabs.setUsesScrollButtons(False)
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.tabs.tabBarClicked.connect(lambda number: None if number else self.room.show_room())

    def _bar(self) -> QFrame:
        demo: list[QWidget] = []
        if self.context.bench.simulated:
            demo = [mark := Chip(), Text("Speed", quiet=True), self.speed]
            mark.say("Demo: all simulated", "info")
            self.speed.setMinimumContentsLength(3)
        bar = QFrame()
        bar.setObjectName("bar")
        bar.setLayout(
            row(self.tabs, STRETCH, *demo, Text("Your name", quiet=True), self.user, gap=10)
        )
        bar.layout().setContentsMargins(6, 2, 14, 0)
        return bar

    def _show_problem(self) -> None:
        problem = self.context.survey.problem
        self.problem.say(words.told(problem) if problem else "", "bad")

    def _show_box(self, key: str) -> None:
        self.show_page(self.room)
        if key:
            self.room.open_box(key)
        else:
            self.room.show_room()

    def _set_speed(self) -> None:
        demo, speed = self.context.bench, float(self.speed.text())
        if isinstance(demo, Demo):
            self.context.work.run(
                self, lambda: demo.set_speed(speed), lambda _: None, self.problem.refuse
            )
