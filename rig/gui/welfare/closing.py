"""What is said when the window is closed with animals still to be seen to."""

from collections.abc import Callable

from PyQt5.QtWidgets import QWidget

from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import STRETCH, Notice, Text, button, row
from rig.gui.context import Context
from rig.gui.welfare.fields import listed
from rig.gui.welfare.standing import alarmed
from rig.gui.welfare.top_up import ask_top_up
from rig.gui.welfare.weighing import ask_weights
from rig.lab.monitor.survey import Survey
from rig.lab.welfare.bottles import BOTTLE_LEFT_ON


def left_undone(survey: Survey) -> list[tuple[str, Tone]]:
    """What someone who is about to go home should know."""
    animals = survey.animals.values()
    left_on = [e.id for e in animals if any(c.kind == BOTTLE_LEFT_ON for c in e.concerns)]
    lists: tuple[tuple[str, list[str], Tone], ...] = (
        ("An alarm stands for", alarmed(survey), "bad"),
        ("Still due water today:", survey.due, "warn"),
        ("Marked as still having a bottle, and so due no water:", left_on, "warn"),
        ("Not weighed today:", survey.missed_at_weighing, "warn"),
        ("Still in a box, and may need a top-up:", [e.id for e in animals if e.running], "info"),
    )
    found = [(f"{what} {listed(names)}.", tone) for what, names, tone in lists if names]
    found += [(words.told(each), "warn") for each in survey.out_of_touch]
    if survey.problem and survey.revision:
        found.append((f"What is due is not known: {words.told(survey.problem)}", "bad"))
    return found


class ClosingDialog(Dialog):
    """Enter and Escape both go back to the window."""

    def __init__(self, context: Context, parent: QWidget, leave: Callable[[], object]) -> None:
        super().__init__(context, parent, "Before you go", 600)
        self._due = context.survey.due
        self._unweighed = context.survey.missed_at_weighing
        self.ok = button("Go back", self.reject, main=True)
        top_up = button("&Top up…", self._top_up)
        top_up.setEnabled(bool(self._due))
        undone = left_undone(context.survey)
        notices = [Notice() for _ in undone]
        about = "Sessions go on after the window is closed, and nothing that is due is forgotten."
        weigh = [button("&Weigh…", self._weigh)] if self._unweighed else []
        buttons = row(button("&Close anyway", leave), STRETCH, *weigh, top_up, self.ok)
        self.lay_out(*notices, Text(about, quiet=True, wrap=True), buttons)
        for notice, (text, tone) in zip(notices, undone, strict=True):
            notice.say(text, tone)
        self.ok.setFocus()

    def _weigh(self) -> None:
        self.reject()
        ask_weights(self.context, self.parentWidget(), self._unweighed)

    def _top_up(self) -> None:
        self.reject()
        ask_top_up(self.context, self.parentWidget(), self._due)
