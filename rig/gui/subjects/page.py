"""The subjects: who is weighed and watered today, and each one's past."""

from collections.abc import Callable

from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QCheckBox, QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.concerns import Concerns
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.widgets import (
    STRETCH,
    Line,
    Name,
    Notice,
    button,
    card,
    column,
    entry,
    holder,
    row,
    title,
)
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.subjects import forms
from rig.gui.subjects.record import SubjectHistory, read_past
from rig.lab.lab import Lab
from rig.lab.monitor.survey import Animal, Survey
from rig.lab.records import subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.welfare import vet
from rig.lab.welfare.water import millilitres
from rig.named_files import yaml_files

_HEADINGS = ("Subject", "Stage", "Weight today", "Water today", "Top-up due", "Last run")


def _cells(animal: Animal, survey: Survey) -> tuple[Cell, ...]:
    day, last = animal.today, animal.standing.last
    weight: Cell = Marked("not yet", "plain")
    if day and day.weight:
        weight = f"{day.weight.grams:g} g" + (
            f", {day.weight.percent:g} %" if day.weight.percent else ""
        )
        if animal.light:
            weight = Marked(weight, "warn" if animal.light.level == "note" else "bad")
    due: Cell = (
        Marked(millilitres(animal.due_ul), "warn") if animal.due_ul else Marked("none", "good")
    )
    if animal.standing.status != subjects.RESTRICTED:
        due = Marked(
            "free water" if animal.standing.status == subjects.FREE else "retired", "plain"
        )
    elif animal.running:
        due = Marked("after it", "plain")
    had: Cell = millilitres(day.total_ul) if day else ""
    if animal.running:  # the ledger has a session's water only once it ends
        had = Marked("running", "plain")
    ran = words.ago(last.started.date() if last else None, survey.today)
    return animal.id, animal.standing.decision.stage, weight, had, due, ran


def _curricula(lab: Lab) -> dict[str, list[str]]:
    names = ["", *yaml_files([lab.folder.curricula])]
    return {name: list(lab.curriculum(name).stages) for name in names}


class SubjectsPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._revision, self._wanted = context, -1, ""
        self.table = Table(
            "Subjects", _HEADINGS, "No subject yet. Add one, or import a spreadsheet."
        )
        self.retired, self.notice, self.concerns = QCheckBox("Show retired"), Notice(), Concerns()
        self.add = button("&Add…", self._add)
        self.import_ = button("&Import…", lambda: forms.ask_import(context, self, self._say))
        self.vet = button("&Vet sheet…", lambda: forms.ask_vet_sheet(context, self, self._say))
        self.name, self.about, self.record = title(), Line(quiet=True), SubjectHistory()
        self.edit = button("&Edit…", self._on_animal(lambda a: forms.ask_edit(context, self, a)))
        self.move_ = button("&Move stage…", self._on_animal(self._move))
        self._scale_label, self.weight = Name(bold=True), entry("Weight in grams", "", "grams", 90)
        self.weigh = button("Record &weight", self._on_animal(self._weigh), main=True)
        self.top_up = button(
            "&Top up…", self._on_animal(lambda a: forms.ask_top_up(context, self, a.id))
        )
        self.undo = button(
            "&Undo…", self._on_animal(lambda a: forms.ask_undo(context, self, a.id, self._say))
        )
        self._today = card(
            row(self._scale_label, self.weight, self.weigh, STRETCH, self.top_up, self.undo),
            self.concerns,
        )
        head = row(self.name, (self.about, 1), self.edit, self.move_)
        self._details = holder(column(head, (self.record, 1), gap=10))
        tools = row(self.add, self.import_, self.vet, STRETCH, self.retired)
        left = column(tools, (self.table, 1), self.notice, self._today, gap=10)
        self.setLayout(row((left, 11), (self._details, 10), gap=16))
        self._pasts = Latest(context.work, self, self.record.put, self.notice.refuse)
        self.weight.returnPressed.connect(self.weigh.click)
        self.table.chosen.connect(self._on_choice)
        self.table.activated.connect(lambda: self.weight.setFocus())
        self.retired.toggled.connect(self._list)
        context.watchers.surveyed.connect(self._on_survey)

    @property
    def animal(self) -> Animal | None:
        return self._context.survey.animals.get(self.table.key or "")

    def showEvent(self, _: QShowEvent) -> None:
        self._on_survey()

    def _on_animal(self, action: Callable[[Animal], object]) -> Callable[[], object]:
        return lambda: self.animal and action(self.animal)

    def _on_survey(self) -> None:
        if self.isVisible() and self._context.survey.revision != self._revision:
            self._revision = self._context.survey.revision
            self._list()
            self._describe()

    def _list(self) -> None:
        survey, every = self._context.survey, self.retired.isChecked()
        listed = (
            a for a in survey.animals.values() if every or a.standing.status != subjects.RETIRED
        )
        self.table.fill({each.id: _cells(each, survey) for each in listed}, choose_first=True)
        if self._wanted in self.table.rows:
            self.table.choose(self._wanted)
            self._wanted = ""

    def _on_choice(self) -> None:
        self.weight.clear()
        self.concerns.put([])
        self._describe()

    def _describe(self) -> None:
        animal, lab = self.animal, self._context.lab
        self._details.setVisible(bool(animal))
        self._today.setVisible(bool(animal))
        if animal:
            self.name.setText(animal.id)
            self._scale_label.setText(f"{animal.id} weighs")
            self.about.setText(vet.describe(animal.standing.subject))
            self._pasts.run(lambda: read_past(lab, animal.id))

    def _say(self, text: str) -> None:
        self.notice.say(text, "good")

    def _add(self) -> None:
        def added(subject: Subject) -> None:
            self._wanted = subject.id
            self._list()

        self._with_curricula(lambda known: forms.ask_new(self._context, self, known, added))

    def _move(self, animal: Animal) -> None:
        own = animal.standing.subject.curriculum
        self._with_curricula(
            lambda known: forms.ask_move(self._context, self, animal, known.get(own, []))
        )

    def _with_curricula(self, then: Callable[[dict[str, list[str]]], object]) -> None:
        self._context.work.run(
            self, lambda: _curricula(self._context.lab), then, self.notice.refuse
        )

    def _weigh(self, animal: Animal) -> None:
        lab, typed, replies = self._context.lab, self.weight.text(), self.concerns.replies()

        def weigh() -> tuple[Weight, str]:
            grams = words.grams(typed)
            weight = replies.given_to(lambda a: weights.weigh(lab, animal.id, grams, answers=a))
            light = weights.verdict(lab, animal.id, weight)
            return weight, light.text if light else ""

        self.notice.say("")
        self._set_busy(True)
        self._context.change(
            self, weigh, lambda result: self._weighed(animal, *result), self._refused
        )

    def _weighed(self, animal: Animal, weight: Weight, warning: str) -> None:
        """Go on to the next that has no weight today, so that a round needs only the keyboard."""
        self._set_busy(False)
        self.notice.say(warning or f"{animal.id}: {weight}", "warn" if warning else "good")
        self.weight.clear()
        self.concerns.put([])
        names, animals = list(self.table.rows), self._context.survey.animals
        place = names.index(animal.id) if animal.id in names else 0
        others = (animals.get(name) for name in (*names[place + 1 :], *names[:place]))
        self.table.choose(
            next((a.id for a in others if a and a.today and not a.today.weight), None)
        )
        self.weight.setFocus()

    def _refused(self, error: RigError) -> None:
        self._set_busy(False)
        self.weight.setFocus()
        self.concerns.refuse(error)

    def _set_busy(self, busy: bool) -> None:
        self.weigh.setEnabled(not busy)
        self.table.setEnabled(not busy)
