"""Starting a session in one box: pick the mouse, type its weight, start."""

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import QWidget

from rig import shipped, units
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.table import Cell, Marked, Rows, Table
from rig.gui.base.widgets import (
    STRETCH,
    Choice,
    Line,
    Notice,
    Text,
    button,
    card,
    column,
    entry,
    heading,
    row,
    scrolled,
)
from rig.gui.context import Context
from rig.gui.room.draft import Draft
from rig.gui.room.parameters import ParameterForm
from rig.gui.subjects.training import ask_to_keep
from rig.gui.welfare.bottles import ask_bottles
from rig.gui.welfare.standing import tone_of
from rig.gui.welfare.weighing import TypedWeights, last_weight, marked
from rig.lab.monitor.survey import SurveyedSubject
from rig.lab.planning import Plan, Request
from rig.lab.records import columns, subjects
from rig.lab.storage.folder import TEST
from rig.named_files import yaml_files

_OWN = ("", "That of its stage")
_TEST_PROTOCOL = "free_water"
_MOST_CHANGES = 4


def new_logic(plan: Plan) -> list[str]:
    """What has changed in the protocol itself since the subject last ran it."""
    version = next((each for each in plan.differences if each.name == "version"), None)
    if not version:
        return []
    changes = [str(each)[:200] for each in plan.logic_changes]
    rest = len(changes) - _MOST_CHANGES
    return [
        f"The protocol has changed since it last ran it, from {version.was} to {version.now}.",
        *changes[:_MOST_CHANGES],
        *[f"And in {rest} more places."] * (rest > 0),
    ]


def _cells(animal: SurveyedSubject) -> tuple[Cell, ...]:
    name = Marked(animal.id, tone_of(animal.concerns)) if animal.concerns else animal.id
    return name, columns.ear_mark(animal.columns), animal.standing.decision.stage, _today(animal)


def _today(animal: SurveyedSubject) -> Cell:
    if animal.running:
        return Marked("running", "plain")
    return Marked("done", "good") if animal.has_run else "to run" if animal.waiting else "bottle"


class StartDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, box: str) -> None:
        super().__init__(context, parent, f"Start a session in {box}")
        self._box, self.draft = box, Draft(context, self, self._request)
        self.mice = Table("Mice", ("Mouse", "Ear mark", "Stage", "Today"))
        self.search = entry("Search", hint="Search by id, cage or any column")
        self.logic, self._typed = Notice(), TypedWeights(context)
        self.keep = button("&Keep for this mouse…", self._keep)
        self.bottle = button("Its &bottle is off…", self._bottle_off)
        self.weight = entry("Weight in grams", width=110)
        self.valve_time = entry("Valve time", hint="such as 30 ms", width=130)
        self.protocol, self.form = Choice("Protocol", [_OWN]), ParameterForm()
        self.who, self.about, self.weighed = heading(), Line(quiet=True), Line(quiet=True)
        self.ok, cancel = button("&Start", self._start, main=True), button("Cancel", self.reject)
        self._valve_label = Text("Valve time, if not calibrated")
        for each in (self.mice, self.search):
            each.setFixedWidth(370)
        self.protocol.setFixedWidth(200)
        labels = Text("Weight (g)"), Text("Protocol")
        for label in labels:
            label.setFixedWidth(84)
        details = card(
            row((self.who, 1), self.bottle),
            row(labels[0], self.weight, (self.weighed, 1), self._valve_label, self.valve_time),
            row(labels[1], self.protocol, (self.about, 1)),
            self.logic,
        )
        parameters = card(row((heading("Parameters"), 1), self.keep), (scrolled(self.form), 1))
        right = column(details, (parameters, 1))
        self.lay_out(
            self.draft.standing,
            (row(column(self.search, self.mice), (right, 1), gap=10), 1),
            self.draft.concerns,
            row(STRETCH, cancel, self.ok),
        )
        self.resize(1160, 640)
        self.mice.chosen.connect(self._on_mouse)
        self.mice.clicked.connect(lambda: self.weight.setFocus())
        self.protocol.activated.connect(self._on_protocol)
        for edited in (self.weight.textEdited, self.valve_time.textEdited, self.form.edited):
            edited.connect(self.draft.replan_soon)
        self.form.edited.connect(self._offer_to_keep)
        self.weight.textEdited.connect(lambda text: self._typed.note(self.mice.key or "", text))
        self.search.textChanged.connect(self._list_mice)
        self.draft.planned.connect(self._show)
        self.draft.refused.connect(lambda: self._set_busy(False))
        self.draft.started.connect(self._on_start)
        self._list_mice()
        self._suggest()
        folders = [context.lab.folder.protocols, *shipped.PROTOCOL_FOLDERS]
        context.work.run(
            self, lambda: sorted(yaml_files(folders)), self._offer, self.draft.concerns.refuse
        )

    def reject(self) -> None:
        if not self.busy:
            self._typed.settle(self, super().reject)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key_Return, Qt.Key_Enter) and self.focusWidget() is self.search:
            self.mice.choose(self.mice.key or next(iter(self.mice.rows), None))
            self.weight.setFocus()
        else:
            super().keyPressEvent(event)

    def _on_start(self) -> None:
        self._typed.note(self.mice.key or "", "")  # it went on record with the session
        self.hide()
        self._typed.settle(self.parentWidget(), lambda: None)
        self.accept()

    def _list_mice(self) -> None:
        animals = sorted(self.context.survey.animals.values(), key=lambda each: not each.waiting)
        rows: Rows = {each.id: _cells(each) for each in animals if each.today}
        own = {each.id: " ".join(each.columns.values()) for each in animals}
        self.mice.search(self.search.text(), also=own)
        self.mice.fill(rows | {TEST: (TEST, "", Marked("no records", "plain"), "")})

    def _suggest(self) -> None:
        if suggested := self.context.survey.next_for(self._box):
            self.mice.choose(suggested.id)
            self.weight.setFocus()
        else:
            self._on_mouse()
            self.mice.setFocus()

    def _offer(self, names: list[str]) -> None:
        self.protocol.offer([_OWN, *names])

    def _on_mouse(self) -> None:
        name, survey = self.mice.key, self.context.survey
        self.who.setText(name or "Pick a mouse on the left")
        self.weight.setText(self._typed.text(name or ""))
        self.bottle.hide()
        self.weight.setEnabled(name in survey.animals)
        self.weighed.setText(last_weight(survey.animals.get(name or ""), survey))
        self.valve_time.clear()
        for widget in (self._valve_label, self.valve_time):
            widget.setVisible(name == TEST)
        self.protocol.setEnabled(bool(name))
        self.protocol.setText(_TEST_PROTOCOL if name == TEST else "")
        self.ok.setEnabled(bool(name))
        self._on_protocol()

    def _on_protocol(self) -> None:
        self.about.clear()
        self.logic.say("")
        self.form.fill(None)
        self._offer_to_keep()
        self.draft.replan()

    def _offer_to_keep(self) -> None:
        is_animal = self.mice.key in self.context.survey.animals
        self.keep.setEnabled(is_animal and bool(self.form.changes()))

    def _keep(self) -> None:
        name, protocol = self.mice.key or "", self.protocol.text() or None
        ask_to_keep(self.context, self, name, self.form.changes(), protocol, self._on_protocol)

    def _bottle_off(self) -> None:
        ask_bottles(self.context, self, [self.mice.key or ""])

    def _request(self) -> Request | None:
        if not self.mice.key:
            return None
        weight, valve_time = self.weight.text().strip(), self.valve_time.text().strip()
        return Request(
            self.mice.key,
            self._box,
            self.protocol.text() or None,
            self.form.changes(),
            weight_g=words.grams(weight) if weight else None,
            valve_time_s=units.parse_as(valve_time, "s") if valve_time else None,
        )

    def _show(self, plan: Plan) -> None:
        if not self.form.fields:
            self.form.fill(plan.task)
        was = {each.name: each.was for each in plan.differences}
        marks = {name: f"last time {text}" for name, text in was.items()}
        marks |= {name: "carried" for name, origin in plan.origins.items() if origin == "carried"}
        self.form.mark(marks | dict.fromkeys(plan.own_settings, "its own"))
        self.logic.say("\n".join(new_logic(plan)), "warn")
        animal = self.context.survey.animals.get(self.mice.key or "")
        self.bottle.setVisible(bool(animal and animal.standing.status == subjects.FREE))
        about = (self.mice.key, marked(animal), plan.stage and f"in the stage {plan.stage}")
        parts = [", ".join(filter(None, about))]
        parts += [
            f"last time {w} {was[k]}"
            for k, w in (("protocol", "it ran"), ("box", "in"))
            if k in was
        ]
        self.who.setText("; ".join(parts))
        self.about.setText(f"{plan.task.protocol.name}: {plan.task.about}".strip(": "))
        if self.weight.text().strip() and plan.weight:
            self.weighed.setText(f"now: {plan.weight}")

    def _start(self) -> None:
        self._set_busy(True)
        self.draft.start()

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self.ok.setText("Starting…" if busy else "&Start")
        for widget in (self.ok, self.mice, self.search, self.protocol, self.form):
            widget.setEnabled(not busy)
