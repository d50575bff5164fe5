"""Starting a session in one box: pick the mouse, type its weight, start."""

from PyQt5.QtWidgets import QWidget

from rig import shipped, units
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.table import Cell, Marked, Rows, Table
from rig.gui.base.widgets import (
    STRETCH,
    Choice,
    Line,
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
from rig.lab.monitor.survey import Animal, Survey
from rig.lab.planning import Plan, Request
from rig.lab.storage.folder import TEST
from rig.named_files import yaml_files

_OWN = ("", "That of its stage")
_TEST_PROTOCOL = "free_water"


def last_weight(animal: Animal | None, survey: Survey) -> str:
    if not animal:
        return ""
    weight = animal.standing.weight
    return f"{words.ago(weight.day, survey.today)}: {weight}" if weight else "never weighed"


def _today(animal: Animal) -> Cell:
    if animal.running:
        return Marked("running", "plain")
    return (
        Marked("done", "good") if animal.has_run else "to run" if animal.waiting else "free water"
    )


class StartDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, box: str) -> None:
        super().__init__(context, parent, f"Start a session in {box}")
        self._box, self.draft = box, Draft(context, self, self._request)
        self.mice = Table("Mice", ("Mouse", "Stage", "Today"))
        self.weight = entry("Weight in grams", width=110)
        self.valve_time = entry("Valve time", hint="such as 30 ms", width=130)
        self.protocol, self.form = Choice("Protocol", [_OWN]), ParameterForm()
        self.who, self.about, self.weighed = heading(), Line(quiet=True), Line(quiet=True)
        self.ok, cancel = button("&Start", self._start, main=True), button("Cancel", self.reject)
        self._valve_label = Text("Valve time, if not calibrated")
        self.mice.setFixedWidth(320)
        self.protocol.setFixedWidth(200)
        labels = Text("Weight (g)"), Text("Protocol")
        for label in labels:
            label.setFixedWidth(84)
        details = card(
            self.who,
            row(labels[0], self.weight, (self.weighed, 1), self._valve_label, self.valve_time),
            row(labels[1], self.protocol, (self.about, 1)),
        )
        right = column(details, (card(heading("Parameters"), (scrolled(self.form), 1)), 1))
        self.lay_out(
            (row(self.mice, (right, 1), gap=10), 1),
            self.draft.concerns,
            row(STRETCH, cancel, self.ok),
        )
        self.resize(1160, 640)
        self.mice.chosen.connect(self._on_mouse)
        self.mice.clicked.connect(lambda: self.weight.setFocus())
        self.protocol.activated.connect(self._on_protocol)
        for edited in (self.weight.textEdited, self.valve_time.textEdited, self.form.edited):
            edited.connect(self.draft.replan_soon)
        self.draft.planned.connect(self._show)
        self.draft.refused.connect(lambda: self._set_busy(False))
        self.draft.started.connect(self.accept)
        self._list_mice()
        folders = [context.lab.folder.protocols, shipped.PROTOCOLS]
        context.work.run(
            self, lambda: sorted(yaml_files(folders)), self._offer, self.draft.concerns.refuse
        )

    def _list_mice(self) -> None:
        survey = self.context.survey
        animals = sorted(survey.animals.values(), key=lambda each: not each.waiting)
        rows: Rows = {
            a.id: (a.id, a.standing.decision.stage, _today(a)) for a in animals if a.today
        }
        self.mice.fill(rows | {TEST: (TEST, Marked("no records", "plain"), "")})
        if suggested := survey.next_for(self._box):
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
        self.weight.clear()  # it was another animal's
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
        self.form.fill(None)
        self.draft.replan()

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
        self.form.mark({name: f"last time {text}" for name, text in was.items()})
        parts = [
            f"{self.mice.key}, in the stage {plan.stage}" if plan.stage else f"{self.mice.key}"
        ]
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
        for widget in (self.ok, self.mice, self.protocol, self.form):
            widget.setEnabled(not busy)
