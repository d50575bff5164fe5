"""Starting every free box at once, each with the mouse whose turn it is."""

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QFrame, QWidget

from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.widgets import (
    STRETCH,
    Chip,
    Choice,
    Text,
    button,
    column,
    entry,
    heading,
    holder,
    row,
    scrolled,
)
from rig.gui.context import Context
from rig.gui.room.draft import Draft
from rig.gui.room.start import last_weight
from rig.lab.planning import Plan, Request


class Seat(QFrame):
    settled = pyqtSignal()

    def __init__(self, context: Context, box: str) -> None:
        super().__init__()
        self._context, self._box, self.begun = context, box, False
        self.draft = Draft(context, self, self._request)
        free = [
            each.id for each in context.survey.animals.values() if each.today and not each.running
        ]
        self.mouse = Choice(f"Mouse in {box}", [("", "Leave empty"), *free])
        self.weight = entry(f"Weight in grams, {box}", hint="weight (g)", width=100)
        name, self.about, self.state = heading(box), Text(quiet=True, wrap=True), Chip()
        name.setFixedWidth(110)
        self.mouse.setFixedWidth(150)
        self.setObjectName("card")
        top = row(name, self.mouse, self.weight, (self.about, 1), self.state, gap=10)
        self.setLayout(column(top, self.draft.concerns, gap=6, margin=8))
        if suggested := context.survey.next_for(box):
            self.mouse.setText(suggested.id)
        self.mouse.currentIndexChanged.connect(self._on_mouse)
        self.weight.textEdited.connect(self.draft.replan_soon)
        self.draft.planned.connect(self._show)
        self.draft.started.connect(lambda: self._settle(True))
        self.draft.refused.connect(lambda: self._settle(False))
        self._on_mouse()

    @property
    def waiting(self) -> bool:
        return bool(self.mouse.text()) and not self.begun

    def start(self) -> None:
        self.state.say("Starting", "info")
        self.state.show()
        self.mouse.setEnabled(False)
        self.draft.start()

    def _on_mouse(self) -> None:
        self.weight.clear()
        self.weight.setEnabled(self.waiting)
        self.about.clear()
        self.state.hide()
        self.draft.replan()

    def _request(self) -> Request | None:
        name, weight = self.mouse.text(), self.weight.text().strip()
        return (
            Request(name, self._box, weight_g=words.grams(weight) if weight else None)
            if name
            else None
        )

    def _show(self, plan: Plan) -> None:
        survey = self._context.survey
        weight = last_weight(survey.animals.get(self.mouse.text()), survey)
        if self.weight.text().strip() and plan.weight:
            weight = f"now: {plan.weight}"
        changed = [f"{name} was {was}" for name, was, _ in plan.differences]
        self.about.setText("  ·  ".join([str(plan.stage), weight, *changed]))

    def _settle(self, begun: bool) -> None:
        self.begun = begun
        self.state.say("Started" if begun else "Not started", "good" if begun else "bad")
        self.mouse.setEnabled(not begun)
        self.weight.setEnabled(not begun)
        if begun:
            self.draft.concerns.put([])
        self.settled.emit()


class RoundDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, boxes: list[str]) -> None:
        super().__init__(context, parent, "Start all free boxes")
        self.seats = {box: Seat(context, box) for box in boxes}
        self.ok = button("&Start all", self._start, main=True)
        about = (
            "Each mouse runs its own stage. To change a parameter, start that box from its tile."
        )
        self.lay_out(
            Text(about, quiet=True, wrap=True),
            (scrolled(holder(column(*self.seats.values(), STRETCH, gap=6))), 1),
            row(STRETCH, button("Close", self.reject), self.ok),
        )
        self.resize(1060, min(190 + 100 * len(boxes), 660))
        for seat in self.seats.values():
            seat.settled.connect(self._on_settled)
            seat.mouse.currentIndexChanged.connect(self._enable)
        self._enable()
        next((each.weight for each in self.seats.values() if each.waiting), self).setFocus()

    def _start(self) -> None:
        self.busy = True
        for seat in [each for each in self.seats.values() if each.waiting]:
            seat.start()
        self._on_settled()

    def _on_settled(self) -> None:
        self.busy = any(each.draft.starting for each in self.seats.values())
        self._enable()
        if not any(each.waiting for each in self.seats.values()):
            self.accept()

    def _enable(self) -> None:
        self.ok.setEnabled(not self.busy and any(each.waiting for each in self.seats.values()))
