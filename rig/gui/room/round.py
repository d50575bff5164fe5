"""Starting every free box at once, each with the mouse whose turn it is."""

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import QFrame, QPushButton, QWidget

from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.widgets import (
    STRETCH,
    Chip,
    Choice,
    Line,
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
from rig.gui.room.start import new_logic
from rig.gui.welfare.standing import StandingList
from rig.gui.welfare.weighing import TypedWeights, last_weight, marked
from rig.lab.planning import Plan, Request
from rig.lab.welfare.deadline import STILL_DUE
from rig.lab.welfare.water import millilitres

_SEAT_PX = 52
_TALLEST_PX = 690


class Seat(QFrame):
    """One box's line: its mouse, the weight, and whatever stands in the way."""

    settled = pyqtSignal()

    def __init__(self, context: Context, box: str, typed: TypedWeights) -> None:
        super().__init__()
        self._typed = typed
        self._context, self._box, self.begun = context, box, False
        self.draft = Draft(context, self, self._request, one_of_many=True)
        free = [
            each.id for each in context.survey.animals.values() if each.today and not each.running
        ]
        self.mouse = Choice(f"Mouse in {box}", [("", "Leave empty"), *free])
        self.weight = entry(f"Weight in grams, {box}", hint="weight (g)", width=100)
        name, self.about, self.state = heading(box), Line(quiet=True), Chip()
        self.mark, self.changed = Line(bold=True), Text(quiet=True, wrap=True)
        self.mark.setFixedWidth(110)
        name.setFixedWidth(90)
        self.mouse.setFixedWidth(130)
        self.setObjectName("card")
        top = row(name, self.mouse, self.mark, self.weight, (self.about, 1), self.state, gap=10)
        below = (self.draft.standing, self.changed, self.draft.concerns)
        self.setLayout(column(top, *below, gap=4, margin=6))
        if suggested := context.survey.next_for(box):
            self.mouse.setText(suggested.id)
        self.mouse.currentIndexChanged.connect(self._on_mouse)
        self.weight.textEdited.connect(self.draft.replan_soon)
        self.weight.textEdited.connect(lambda text: typed.note(self.mouse.text(), text))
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
        self.weight.setText(self._typed.text(self.mouse.text()))
        self.mark.setText(marked(self._context.survey.animals.get(self.mouse.text())))
        self.changed.hide()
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
        changed = [f"{name} was {was}" for name, was, _ in plan.differences if name != "version"]
        self.about.setText("  ·  ".join([str(plan.stage), weight, *self._owed()]))
        self.changed.setText("  ·  ".join([*changed, *new_logic(plan)]))
        self.changed.setVisible(bool(self.changed.text()))

    def _owed(self) -> list[str]:
        """The top-up of the mouse that was in this box before."""
        place = self._context.survey.places.get(self._box)
        animal = place and self._context.survey.animals.get(self._context.status(place).subject)
        if not (animal and animal.due_ul):
            return []
        return [f"{animal.id} is still due {millilitres(animal.due_ul)}"]

    def _settle(self, begun: bool) -> None:
        self.begun = begun
        self.state.say("Started" if begun else "Not started", "good" if begun else "bad")
        self.mouse.setEnabled(not begun)
        self.weight.setEnabled(not begun)
        if begun:
            self.draft.concerns.put([])
            self._typed.note(self.mouse.text(), "")  # it went on record with the session
        self.settled.emit()


class RoundDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, boxes: list[str]) -> None:
        super().__init__(context, parent, "Start all free boxes")
        self._typed = TypedWeights(context)
        self.seats = {box: Seat(context, box, self._typed) for box in boxes}
        self._area = scrolled(holder(column(*self.seats.values(), STRETCH, gap=4)))
        self.ok = button("&Start all", self._start, main=True)
        about = (
            "Type each weight and press Enter. Nothing starts until you press Start all. "
            "To change a parameter, start that box from its tile."
        )
        self._about_the_lab = StandingList(context, most=2)
        self.lay_out(
            Text(about, quiet=True, wrap=True),
            self._about_the_lab,
            (self._area, 1),
            row(STRETCH, button("Close", self.reject), self.ok),
        )
        context.watchers.surveyed.connect(self._on_survey)
        self._on_survey()
        wanted_px = 280 + _SEAT_PX * len(boxes)
        self.resize(1160, _TALLEST_PX if self._about_the_lab.shown else min(wanted_px, _TALLEST_PX))
        for seat in self.seats.values():
            seat.settled.connect(self._on_settled)
            seat.mouse.currentIndexChanged.connect(self._enable)
        self._enable()
        next((each.weight for each in self.seats.values() if each.waiting), self).setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter goes on to the next weight, since the mouse is still on the scale."""
        focused = self.focusWidget()
        if event.key() not in (Qt.Key_Return, Qt.Key_Enter) or isinstance(focused, QPushButton):
            super().keyPressEvent(event)
            return
        seats = list(self.seats.values())
        here = next((n for n, seat in enumerate(seats) if seat.isAncestorOf(focused)), -1)
        ahead = seats[here + (here < 0 or focused is not seats[here].mouse) :]
        if following := next((seat for seat in ahead if seat.waiting), None):
            following.weight.setFocus()
            self._area.ensureWidgetVisible(following)
        # After the last weight it stays, so that one Enter too many starts nothing.

    def reject(self) -> None:
        if not self.busy:
            self._typed.settle(self, super().reject)

    def _on_survey(self) -> None:
        concerns = self.context.survey.concerns
        self._about_the_lab.put([e for e in concerns if not e.subject and e.kind != STILL_DUE])

    def _start(self) -> None:
        self.busy = True
        for seat in [each for each in self.seats.values() if each.waiting]:
            seat.start()
        self._on_settled()

    def _on_settled(self) -> None:
        self.busy = any(each.draft.starting for each in self.seats.values())
        self._enable()
        if self.isVisible() and not any(each.waiting for each in self.seats.values()):
            self.hide()
            self._typed.settle(self.parentWidget(), lambda: None)
            self.accept()

    def _enable(self) -> None:
        self.ok.setEnabled(not self.busy and any(each.waiting for each in self.seats.values()))
