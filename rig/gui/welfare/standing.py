"""The concerns that stand about animals, each with what to do, and acknowledging them."""

from collections.abc import Callable, Sequence
from functools import partial

from PyQt5.QtWidgets import QBoxLayout, QPushButton, QWidget

from rig.errors import InputError, Remedy
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.base.table import Marked, Table
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import Notice, Text, button, clear, column, row, tab_in_reading_order
from rig.gui.context import Context
from rig.gui.welfare import fields, forms
from rig.gui.welfare.bottles import ask_bottles
from rig.gui.welfare.top_up import ask_top_up
from rig.gui.welfare.weighing import ask_weights
from rig.lab.concerns import Answers, Concern
from rig.lab.monitor.survey import Survey
from rig.lab.records import columns
from rig.lab.welfare import standing
from rig.lab.welfare.colony_checks import NOT_ACKNOWLEDGED
from rig.lab.welfare.deadline import STILL_DUE
from rig.units import counted

_Ask = Callable[[Context, QWidget, Sequence[str]], object]
_REMEDIES: dict[Remedy | None, dict[str, _Ask]] = {
    Remedy.GIVE_WATER: {"Bottle…": ask_bottles, "Enter water…": ask_top_up},
    Remedy.CARE_FOR_WEIGHT: {"Bottle…": ask_bottles},
    Remedy.SETTLE_BOTTLE: {"Bottle…": ask_bottles},
    Remedy.WATCH_WEIGHT: {"Extra water…": ask_top_up},
    Remedy.WEIGH: {"Weigh…": ask_weights},
    Remedy.TAKE_OUT: {"Taken out…": forms.ask_taken_out},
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


def _as_read(concerns: Sequence[Concern]) -> list[tuple[str, str]]:
    return [(each.level, words.told(each)) for each in concerns]


def _alike(concerns: Sequence[Concern]) -> list[list[Concern]]:
    """Those that say the very same of several animals, as of a forgotten cage, go together."""
    together: dict[object, list[Concern]] = {}
    for each in concerns:
        is_own = each.subject and each.fact.startswith(f"{each.subject} ")
        found = each.fact.removeprefix(f"{each.subject} ")
        together.setdefault((each.level, each.kind, found) if is_own else each, []).append(each)
    return list(together.values())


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
        if _as_read(concerns) == _as_read(self.shown):
            return
        self.shown = tuple(concerns)
        clear(self._lines)
        lines = _alike(self.shown)
        for alike in lines[: self._most]:
            self._lines.addLayout(self._line(alike))
        if rest := [each for alike in lines[self._most :] for each in alike]:
            names = ", ".join(dict.fromkeys(each.subject or "the lab" for each in rest))
            more = Text(f"And {len(rest)} more, about {names}"[:300], bold=True, wrap=True)
            every = button(f"See all {len(self.shown)}…", lambda: self._acknowledge(self.shown))
            self._lines.addLayout(row((more, 1), every))
        self.setVisible(bool(concerns))
        tab_in_reading_order(self.window())

    def _line(self, alike: list[Concern]) -> QBoxLayout:
        notice, concern = Notice(), alike[0]
        names = [each.subject for each in alike if each.subject]
        buttons: list[QPushButton] = []
        if names and concern.kind not in NOT_ACKNOWLEDGED:
            for label, ask in _REMEDIES.get(concern.remedy, {}).items():
                buttons.append(button(label, partial(ask, self._context, self, names)))
            if buttons:
                buttons[-1].setMinimumWidth(max(buttons[-1].sizeHint().width(), 112))
            buttons.append(button("Acknowledge…", lambda: self._acknowledge(alike)))
        elif concern.kind == STILL_DUE:
            buttons.append(button("Top up…", self._top_up))
        line = row((notice, 1), *buttons, gap=6)
        notice.setParent(self)
        text = words.told(concern)
        if len(names) > 1:
            text = self._each_of(names) + text.removeprefix(names[0])
        notice.say(text, tone_of(alike))
        return line

    def _each_of(self, names: list[str]) -> str:
        animals = self._context.survey.animals
        cages = {columns.cage(animals[name].columns) if name in animals else "" for name in names}
        cage = cages.pop() if len(cages) == 1 else ""
        return f"Each of {fields.listed(names)}" + f" (cage {cage})" * bool(cage)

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
    asked = [Field("reason", "Reason", help="What you found, and what you did about it.")]
    heading = f"Acknowledge {'a concern' if len(by_key) == 1 else 'concerns'}"
    if len(by_key) > 1:
        about = f"Pick those of the {counted(len(by_key), 'concern')} that you saw to. {about}"
    form = Form(context, parent, heading, "&Acknowledge", acknowledge, asked, about, body=table)
    form.resize(860, form.height())
    form.open()
