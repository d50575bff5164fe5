"""The buttons that suit a box as it stands. Its tile and its own view both have them."""

from PyQt5.QtWidgets import QWidget

from rig.gui.base.widgets import button, row
from rig.gui.context import Context
from rig.gui.live.status import Caption
from rig.gui.room import actions
from rig.gui.room.start import StartDialog
from rig.gui.subjects.forms import ask_top_up
from rig.lab.monitor.survey import Place
from rig.lab.welfare.water import millilitres


class BoxButtons(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._place, self._subject = context, Place("", ""), ""
        self.top_up = button("Top up…", lambda: ask_top_up(context, self, self._subject))
        self.dismiss = button("Dismiss…", self._dismiss)
        self.resume = button("Resume…", self._resume, main=True)
        self.stop = button("Stop…", lambda: actions.ask_to_stop(context, self, [self._place]))
        self.start = button("Start…", self._start, main=True)
        self.setLayout(row(self.top_up, self.dismiss, self.resume, self.stop, self.start, gap=6))

    def put(self, place: Place, status: Caption) -> None:
        self._place, self._subject = place, status.subject
        animal, claim = self._context.survey.animals.get(status.subject), place.claim
        if due_ul := animal.due_ul if animal and not claim else 0:
            self.top_up.setText(f"Top up {millilitres(due_ul)}…")
        for each, wanted in (
            (self.top_up, due_ul),
            (self.dismiss, claim and not place.running),
            (self.resume, claim and claim.state == "cut off"),
            (self.stop, place.running),
            (self.start, place.is_box and not claim),
        ):
            if each.isHidden() == bool(wanted):
                if each.hasFocus():  # or Qt moves it on to another box's button
                    self.parentWidget().setFocus()
                each.setVisible(bool(wanted))

    def _start(self) -> None:
        StartDialog(self._context, self, self._place.box).open()

    def _resume(self) -> None:
        if self._place.claim:
            actions.ask_to_resume(self._context, self, self._place.claim)

    def _dismiss(self) -> None:
        if self._place.claim:
            actions.ask_to_dismiss(self._context, self, self._place.claim)
