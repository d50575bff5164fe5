"""A form made from a protocol's parameters. Values stay as typed, for the protocol to check."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QGridLayout, QLineEdit, QWidget

from rig.gui.base import words
from rig.gui.base.widgets import (
    STRETCH,
    Chip,
    Choice,
    Line,
    Text,
    clear,
    column,
    entry,
    row,
    tab_in_reading_order,
)
from rig.task.expressions.values import show
from rig.task.parameters import TaskParameter
from rig.task.task import Task


class Setting(NamedTuple):
    name: str  # as after `--set`
    label: str
    text: str
    help: str
    choices: tuple[str, ...] = ()


def settings_of(task: Task) -> Iterator[Setting]:
    for name, parameter in task.parameters.items():
        choices = tuple(show(each, parameter.unit) for each in parameter.choices)
        if parameter.kind.shape == "flag":
            choices = ("true", "false")
        elif parameter.kind.shape == "list":
            choices = ()  # they are for its items
        about = f"{parameter.about} {_range(parameter)}".strip()
        yield Setting(name, words.spaced(name), parameter.text, about, choices)
    stop, written = task.stop, task.document.data.get("stop") or {}
    for key, label, value, unit, about in (
        ("idle", "Idle stop", stop.idle_s, "s", "Stop after this long without a trial, or none."),
        ("trials", "Trial limit", stop.trials, "", "Stop after this many trials, or none."),
        ("duration", "Time limit", stop.duration_s, "s", "Stop after this long, pauses included."),
        ("water", "Water limit", stop.water_ul, "ul", "Stop before the total goes over this."),
    ):
        if str(written.get(key)) not in task.parameters:  # or it would have two fields
            yield Setting(f"stop.{key}", label, show(value, unit), about)


def _range(parameter: TaskParameter) -> str:
    low, high = (
        None if each is None else show(each, parameter.unit)
        for each in (parameter.low, parameter.high)
    )
    text = f"At least {low}." if low else f"At most {high}." if high else ""
    return (f"From {low} to {high}." if low and high else text).replace(" ", "\u00a0")


class ParameterForm(QWidget):
    edited = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QLineEdit | Choice] = {}
        self.marks: dict[str, Chip] = {}
        self.filled_in: dict[str, str] = {}
        self._grid = QGridLayout()
        self._grid.setHorizontalSpacing(12)
        self._grid.setVerticalSpacing(5)
        self._grid.setColumnStretch(2, 1)
        self.setLayout(column(self._grid, STRETCH))

    def fill(self, task: Task | None) -> None:
        clear(self._grid)
        self.fields, self.marks, self.filled_in = {}, {}, {}
        for line, setting in enumerate(settings_of(task) if task else ()):
            name, field = setting.name, self._field(setting)
            self.fields[name], self.marks[name], self.filled_in[name] = field, Chip(), setting.text
            label, about = Line(setting.label), Text(setting.help, 12, quiet=True, wrap=True)
            label.setMaximumWidth(170)
            label.setMinimumWidth(min(label.sizeHint().width(), 170))
            self._grid.addWidget(label, line, 0)
            self._grid.addWidget(field, line, 1)
            self._grid.addLayout(row(self.marks[name], (about, 1)), line, 2)
        self.mark({})
        tab_in_reading_order(self.window())

    def changes(self) -> dict[str, str]:
        typed = {name: field.text().strip() for name, field in self.fields.items()}
        return {name: text for name, text in typed.items() if text != self.filled_in[name]}

    def mark(self, notes: Mapping[str, str]) -> None:
        for name, mark in self.marks.items():
            note = notes.get(name, "")
            mark.say(note if len(note) < 30 else f"{note[:28]}…", "info")
            mark.setVisible(name in notes)

    def _field(self, setting: Setting) -> QLineEdit | Choice:
        field: QLineEdit | Choice
        if setting.choices:
            field = Choice(setting.label, setting.choices)
            field.setText(setting.text)
            field.currentIndexChanged.connect(self.edited)
        else:
            field = entry(setting.label, setting.text)
            field.setCursorPosition(0)
            field.textChanged.connect(self.edited)
        wanted = field.fontMetrics().horizontalAdvance(setting.text) + 24
        field.setMinimumWidth(min(max(wanted, 150), 270))
        field.setAccessibleDescription(setting.help)
        return field
