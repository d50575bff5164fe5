"""The subjects: who is weighed and watered today, and each one's past."""

from collections.abc import Callable, Sequence

from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QCheckBox, QPushButton, QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.concerns import Concerns
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.widgets import (
    STRETCH,
    Line,
    Name,
    Notice,
    Text,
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
from rig.gui.subjects import forms, training
from rig.gui.subjects.finder import Finder
from rig.gui.subjects.record import SubjectHistory, SubjectPast, read_past
from rig.gui.welfare.bottles import ask_bottles
from rig.gui.welfare.fields import whom
from rig.gui.welfare.forms import Said, ask_limits
from rig.gui.welfare.standing import tone_of
from rig.gui.welfare.top_up import ask_top_up
from rig.gui.welfare.weekend import WeekendDialog
from rig.gui.welfare.weighing import TypedWeights, ask_weights, marked
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor.survey import Survey, SurveyedSubject
from rig.lab.records import columns, subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.welfare import top_ups, vet
from rig.lab.welfare.water import millilitres
from rig.named_files import yaml_files

_HEADINGS = ("Subject", "Stage", "Weight today", "Water", "Due", "Last run")
_URGENCY = ("bad", "warn", "plain")


def _cells(animal: SurveyedSubject, survey: Survey, own: Sequence[str]) -> tuple[Cell, ...]:
    day, last = animal.today, animal.standing.last
    weight: Cell = Marked("not yet", "plain")
    if day and day.weight:
        weight = f"{day.weight.grams:g} g" + (
            f", {day.weight.percent:g} %" if day.weight.percent else ""
        )
        if animal.light:
            weight = Marked(weight, "warn" if animal.light.level == "note" else "bad")
    due: Cell = millilitres(animal.due_ul) if animal.due_ul else Marked("none", "good")
    if animal.standing.status != subjects.RESTRICTED:
        due = Marked("bottle" if animal.standing.status == subjects.FREE else "retired", "plain")
    elif animal.running:
        due = Marked("after it", "plain")
    elif animal.bottle_came_off:
        due = Marked("had bottle", "plain")
    had: Cell = millilitres(day.total_ul) if day else ""
    if animal.running:  # the ledger has a session's water only once it ends
        had = Marked("running", "plain")
    ran: Cell = "never"
    if last:
        day_run = last.started.date()
        ran = Marked(words.ago(day_run, survey.today), "plain", -last.started.timestamp())
    name = Marked(animal.id, tone_of(animal.concerns)) if animal.concerns else animal.id
    values = (animal.columns.get(each, "") for each in own)
    return name, animal.standing.decision.stage, weight, had, due, ran, *values


def _day_so_far(animal: SurveyedSubject, survey: Survey) -> str:
    """Where it is or was today and who gave it water, on whichever computer."""
    lines = []
    if claim := survey.claim_on(animal.id):
        lines.append(f"It has been running in {claim.box} since {claim.since:%H:%M}.")
    elif animal.has_run and (last := animal.standing.last):
        lines.append(f"It ran at {last.started:%H:%M} in {last.where}.")
    for each in animal.today.top_ups if animal.today else ():
        lines.append(f"{each.who} gave it {top_ups.worded(each.says)} at {each.at:%H:%M}.")
    return " ".join(lines)


def _curricula(lab: Lab) -> dict[str, list[str]]:
    names = ["", *yaml_files([lab.folder.curricula])]
    return {name: list(lab.curriculum(name).stages) for name in names}


class SubjectsPage(QWidget):
    """The buttons under the table act on all the chosen rows, and those on the right on one."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._revision, self._wanted = context, -1, ""
        self._past: SubjectPast | None = None  # of the one that is chosen, once it is read
        self._typed = TypedWeights(context)
        empty = "No subject to show. Add one, or import a spreadsheet."
        self.table = Table("Subjects", _HEADINGS, empty, many=True)
        self.finder, self.retired, self.notice = Finder(), QCheckBox("Show retired"), Notice()
        self.add = button("&Add…", self._add)
        self.import_ = button("&Import…", lambda: forms.ask_import(context, self, self._say))
        self.vet = button("&Vet sheet…", lambda: forms.ask_vet_sheet(context, self, self._say))
        self._today, self._details = self._lay_out_today(), self._lay_out_details()
        tools = row((self.finder, 1), self.retired, self.add, self.import_, self.vet)
        left = holder(column(tools, (self.table, 1), self.notice, self._today))
        self.setLayout(row((left, 2), (self._details, 1), gap=14))
        self._pasts = Latest(context.work, self, self._put_past, self.notice.refuse)
        self.weight.returnPressed.connect(self.weigh.click)
        self.weight.textEdited.connect(lambda text: self._typed.note(self.table.key or "", text))
        self.table.chosen.connect(self._on_choice)
        self.table.activated.connect(lambda: self.weight.setFocus())
        self.retired.toggled.connect(self._list)
        self.finder.changed.connect(self._list)
        self.finder.group.activated.connect(self._on_group)
        context.watchers.surveyed.connect(self._on_survey)

    def _lay_out_today(self) -> QWidget:
        context = self._context
        self.concerns, self.chosen = Concerns(), Name(bold=True)
        self._scale_label, self.weight = Name(bold=True), entry("Weight in grams", "", "grams", 90)
        self.weigh = button("Record &weight", self._on_animal(self._weigh), main=True)
        self.undo = button("&Undo…", self._on_animal(self._undo))
        self.top_up = self._for_many("&Top up…", ask_top_up)
        many = row(
            button("Se&lect all", self.table.selectAll),
            (self.chosen, 1),
            self._for_many("Wei&gh…", ask_weights),
            self.top_up,
            self._for_many("&Bottles…", ask_bottles),
            button("Wee&kend…", lambda: WeekendDialog(context, self, self.table.keys).open()),
            self._for_many("Limit&s…", ask_limits),
            gap=6,
        )
        self._scale = holder(row(self._scale_label, self.weight, self.weigh))
        return card(many, row(self._scale, STRETCH, self.undo), self.concerns)

    def _for_many(
        self, text: str, ask: Callable[[Context, QWidget, Sequence[str], Said], object]
    ) -> QPushButton:
        return button(text, lambda: ask(self._context, self, self.table.keys, self._say))

    def _lay_out_details(self) -> QWidget:
        context = self._context
        self.name, self.about, self.record = title(), Line(quiet=True), SubjectHistory()
        self.own, self.standing = Text(quiet=True, wrap=True), Notice()
        self.so_far = Text(wrap=True)
        self.edit = button("&Edit…", self._on_animal(lambda a: forms.ask_edit(context, self, a)))
        self.move_ = button("&Move stage…", self._on_animal(self._move))
        self.hold = button("&Hold…", self._on_animal(self._hold))
        self.settings = button("&Own settings…", self._on_animal(self._settings))
        note = button("&Note…", self._on_animal(lambda a: training.ask_note(context, self, a.id)))
        head = row(self.name, (self.about, 1), self.edit)
        actions = row(self.move_, self.hold, self.settings, note, STRETCH, gap=6)
        told = (self.standing, self.so_far, self.own)
        return holder(column(head, *told, actions, (self.record, 1), gap=6))

    @property
    def animal(self) -> SurveyedSubject | None:
        """The first of those that are chosen."""
        return self._context.survey.animals.get(self.table.key or "")

    def showEvent(self, _: QShowEvent) -> None:
        self._on_survey()

    def ask_about_typed_weight(self) -> bool:
        """Empty the weight's field. True if it held one that is not on record, and so asks."""
        typed, self._typed = self._typed, TypedWeights(self._context)
        self.weight.clear()
        typed.settle(self, lambda: None)
        return bool(typed.unrecorded)

    def _on_animal(self, action: Callable[[SurveyedSubject], object]) -> Callable[[], object]:
        return lambda: self.animal and action(self.animal)

    def _on_survey(self) -> None:
        if self.isVisible() and self._context.survey.revision != self._revision:
            self._revision = self._context.survey.revision
            self.finder.offer(self._context.survey.animals)
            self._list()
            self._describe()

    def _list(self) -> None:
        survey, every = self._context.survey, self.retired.isChecked()
        listed = [
            each
            for each in survey.animals.values()
            if (every or each.standing.status != subjects.RETIRED) and self.finder.in_group(each.id)
        ]
        listed.sort(key=lambda each: _URGENCY.index(tone_of(each.concerns)))
        own = columns.names_in({each.id: each.columns for each in survey.animals.values()})
        details = {each.id: vet.describe(each.standing.subject) for each in listed}
        self.table.search(self.finder.search.text(), also=details)
        self.table.fill(
            {each.id: _cells(each, survey, own) for each in listed},
            choose_first=True,
            headings=(*_HEADINGS, *map(words.spaced, own)),
        )
        if self._wanted in self.table.rows:
            self.table.choose(self._wanted)
            self._wanted = ""

    def _on_group(self) -> None:
        if self.finder.group.text():
            self.table.selectAll()

    def _on_choice(self) -> None:
        self._put_past(None)
        self.ask_about_typed_weight()
        self.concerns.put([])
        self._describe()

    def _describe(self) -> None:
        animal, lab = self.animal, self._context.lab
        self._details.setVisible(bool(animal))
        self._today.setVisible(bool(animal))
        self._scale.setEnabled(len(self.table.keys) == 1)
        if animal:
            self.name.setText(animal.id)
            self.chosen.setText(f"For {whom(self.table.keys)}:")
            self._scale_label.setText(", ".join(filter(None, [animal.id, marked(animal)])))
            self.about.setText(vet.describe(animal.standing.subject))
            self.so_far.setText(_day_so_far(animal, self._context.survey))
            self.so_far.setVisible(bool(self.so_far.text()))
            told = "\n".join(map(words.told, animal.concerns))
            self.standing.say(told, tone_of(animal.concerns), most=300)
            self._pasts.run(lambda: read_past(lab, animal.id))

    def _put_past(self, past: SubjectPast | None) -> None:
        self._past = past
        for each in (self.hold, self.settings):
            each.setEnabled(bool(past))
        if past:
            self.record.put(past)
            self.hold.setText("&Release…" if past.held else "&Hold…")
            own = [f"Its own {each.name} is {each.value}." for each in past.settings.values()]
            self.own.setText(" ".join(["It is held in its stage."] * past.held + own))
            self.own.setVisible(bool(self.own.text()))

    def _undo(self, animal: SurveyedSubject) -> None:
        if len(self.table.keys) > 1:
            forms.ask_undo_top_ups(self._context, self, self.table.keys, self._say)
        else:
            forms.ask_undo(self._context, self, animal.id, self._say)

    def _hold(self, animal: SurveyedSubject) -> None:
        if self._past:
            training.ask_hold(self._context, self, animal.id, held=self._past.held)

    def _settings(self, animal: SurveyedSubject) -> None:
        if self._past:
            training.ask_settings(self._context, self, animal.id, self._past.settings)

    def _say(self, text: str) -> None:
        self.notice.say(text, "good")

    def _add(self) -> None:
        def added(subject: Subject) -> None:
            self._wanted = subject.id
            self._list()

        self._with_curricula(lambda known: forms.ask_new(self._context, self, known, added))

    def _move(self, animal: SurveyedSubject) -> None:
        own = animal.standing.subject.curriculum
        self._with_curricula(
            lambda known: forms.ask_move(self._context, self, animal, known.get(own, []))
        )

    def _with_curricula(self, then: Callable[[dict[str, list[str]]], object]) -> None:
        self._context.work.run(
            self, lambda: _curricula(self._context.lab), then, self.notice.refuse
        )

    def _weigh(self, animal: SurveyedSubject) -> None:
        lab, typed, replies = self._context.lab, self.weight.text(), self.concerns.replies()

        def weigh() -> tuple[Weight, Concern | None]:
            grams = words.grams(typed)
            weight = replies.given_to(lambda a: weights.weigh(lab, animal.id, grams, answers=a))
            return weight, weights.verdict(lab, animal.id, weight)

        self.notice.say("")
        self._set_busy(True)
        order = list(self.table.rows)  # a low weight is about to move its row to the top
        self._context.change(
            self, weigh, lambda result: self._weighed(animal, *result, order), self._refused
        )

    def _weighed(
        self, animal: SurveyedSubject, weight: Weight, light: Concern | None, order: list[str]
    ) -> None:
        """Go on to the next that has no weight today, so that a round needs only the keyboard."""
        self._set_busy(False)
        self._typed.note(animal.id, "")
        if light:
            self.notice.say(words.told(light), "warn" if light.level == "note" else "bad")
        else:
            self._say(f"{animal.id}: {weight}")
        self.weight.clear()
        self.concerns.put([])
        names, animals = order, self._context.survey.animals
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
