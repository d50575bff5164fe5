"""The concerns that stand about animals, each with what to do, and acknowledging them."""

from collections.abc import Callable, Sequence

from PyQt5.QtWidgets import QBoxLayout, QPushButton, QWidget

from rig.errors import InputError, Remedy
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.base.table import Marked, Table
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import Notice, Text, button, clear, column, row, tab_in_reading_order
from rig.gui.context import Context
from rig.gui.welfare import forms
from rig.gui.welfare.top_up import ask_top_up
from rig.gui.welfare.weighing import ask_weights
from rig.lab.concerns import Answers, Concern
from rig.lab.monitor.survey import Survey
from rig.lab.welfare import standing
from rig.lab.welfare.colony_checks import NOT_ACKNOWLEDGED
from rig.lab.welfare.deadline import STILL_DUE
from rig.units import counted

_Ask = Callable[[Context, QWidget, Sequence[str]], object]
_REMEDIES: dict[Remedy | None, tuple[str, _Ask]] = {
    Remedy.GIVE_WATER: ("Enter water…", ask_top_up),
    Remedy.CARE_FOR_WEIGHT: ("Bottle…", forms.ask_bottles),
    Remedy.SETTLE_BOTTLE: ("Bottle…", forms.ask_bottles),
    Remedy.WATCH_WEIGHT: ("Extra water…", ask_top_up),
    Remedy.WEIGH: ("Weigh…", ask_weights),
    Remedy.TAKE_OUT: ("Taken out…", forms.ask_taken_out),
}


def tone_of(concerns: Sequence[Concern]) -> Tone:
    """The colour for the worst of these."""
    if any(each.level == "alarm" for each in concerns):
        return "bad"
    return "warn" if concerns else "plain"


def alarmed(survey: Survey) -> list[str]:
    """Each animal for which an alarm stands, and "the lab" for any alarm that is about none."""
    names = []
    for alarm in (each for each in survey.concerns if each.level == "alarm"):
        names += survey.due if alarm.kind == STILL_DUE else [alarm.subject or "the lab"]
    return list(dict.fromkeys(names))


class StandingList(QWidget):
    """The first few concerns, with a way to the rest. It takes no room while there are none."""

    def __init__(self, context: Context, most: int = 3) -> None:
        super().__init__()
        self.shown: tuple[Concern, ...] = ()
        self._context = context
        self._most = most
        self._lines = column(gap=4)
        self.setLayout(self._lines)
        self.hide()

    def put(self, concerns: Sequence[Concern]) -> None:
        """Show these, which have their alarms first."""
        if list(map(words.told, concerns)) == list(map(words.told, self.shown)):
            return
        self.shown = tuple(concerns)
        clear(self._lines)
        for concern in self.shown[: self._most]:
            self._lines.addLayout(self._line(concern))
        if rest := self.shown[self._most :]:
            names = ", ".join(dict.fromkeys(each.subject or "the lab" for each in rest))
            more = Text(f"And {len(rest)} more, about {names}"[:300], bold=True, wrap=True)
            every = button(f"See all {len(self.shown)}…", lambda: self._acknowledge(self.shown))
            self._lines.addLayout(row((more, 1), every))
        self.setVisible(bool(concerns))
        tab_in_reading_order(self.window())

    def _line(self, concern: Concern) -> QBoxLayout:
        notice = Notice()
        buttons: list[QPushButton] = []
        if (name := concern.subject) and concern.kind not in NOT_ACKNOWLEDGED:
            if concern.remedy in _REMEDIES:
                label, ask = _REMEDIES[concern.remedy]
                buttons.append(button(label, lambda: ask(self._context, self, [name])))
                buttons[0].setMinimumWidth(max(buttons[0].sizeHint().width(), 112))
            buttons.append(button("Acknowledge…", lambda: self._acknowledge([concern])))
        elif concern.kind == STILL_DUE:
            buttons.append(button("Top up…", self._top_up))
        line = row((notice, 1), *buttons, gap=6)
        notice.setParent(self)
        notice.say(words.told(concern), tone_of([concern]))
        return line

    def _top_up(self) -> None:
        ask_top_up(self._context, self, self._context.survey.due)

    def _acknowledge(self, concerns: Sequence[Concern]) -> None:
        ask_to_acknowledge(self._context, self, concerns)


def ask_to_acknowledge(context: Context, parent: QWidget, concerns: Sequence[Concern]) -> None:
    """Of several, none is chosen at first, so that nobody waves one through unread."""
    by_key = {str(number): each for number, each in enumerate(concerns)}
    headings = ("Subject", "Level", "What was found, and what to do")
    table = Table("Concerns", headings, wrap=True, many=True)
    table.setMinimumHeight(min(70 + 56 * len(concerns), 400))
    table.fill(
        {
            key: (each.subject or "lab", Marked(each.level, tone_of([each])), words.told(each))
            for key, each in by_key.items()
        }
    )
    chosen: list[Concern] = []

    def note_choice() -> None:
        chosen[:] = [by_key[key] for key in table.keys]

    def acknowledge(values: Values, _: Answers) -> None:
        if not chosen:
            raise InputError("Pick the concerns that you have seen to. Ctrl+A picks them all.")
        if not standing.acknowledge(context.lab, chosen, values["reason"]):
            raise InputError(
                "Nothing was recorded: this has changed since you read it, or only mending its "
                "cause can end it."
            )

    table.chosen.connect(note_choice)
    if len(concerns) == 1:
        table.selectAll()
    about = (
        "Your name and reason go in the animal’s history and on the vet’s sheet. "
        "If it happens again, the concern comes back."
    )
    fields = [Field("reason", "Reason", help="What you found, and what you did about it.")]
    heading = f"Acknowledge {'a concern' if len(by_key) == 1 else 'concerns'}"
    if len(by_key) > 1:
        about = f"Pick those of the {counted(len(by_key), 'concern')} that you saw to. {about}"
    form = Form(context, parent, heading, "&Acknowledge", acknowledge, fields, about, body=table)
    form.resize(860, form.height())
    form.open()
