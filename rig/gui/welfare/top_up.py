"""Recording water that was given by hand, to one animal or many, today or on an earlier day."""

from collections.abc import Callable, Sequence
from datetime import date

from PyQt5.QtWidgets import QWidget

from rig import units
from rig.errors import InputError
from rig.gui.base import words
from rig.gui.base.dialogs import Form, Values
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.widgets import Choice, Notice, column, holder
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.welfare import fields
from rig.lab.concerns import Answers
from rig.lab.records import columns
from rig.lab.welfare import top_ups, vet, water
from rig.lab.welfare.water import WaterDay, millilitres

_HEADINGS = ("Subject", "Ear mark", "Has had", "Needs", "Due", "Remarks")
_OUT_OF_TOUCH = (
    "This computer is out of touch with the colony, so water that was entered on another may be "
    "missing here. Ask before you give it."
)


def _due_ul(day: WaterDay) -> float:
    return 0.0 if day.running else day.due_ul


class TopUpForm(Form):
    """Lists what is due on the chosen day, and records no other volume than the one shown."""

    def __init__(
        self, context: Context, parent: QWidget, names: Sequence[str], done: Callable[[str], object]
    ) -> None:
        survey = context.survey
        animals = [survey.animals[name] for name in names]
        self._names = list(names)
        self._due_ul: dict[str, float] = {}
        self._offered = ""  # the amount that Rig filled in
        self.table = Table("What is due", _HEADINGS)
        self.table.setMinimumHeight(min(40 + 30 * len(names), 340))
        self._doubt = Notice()
        body = holder(column(self._doubt, (self.table, 1)))
        was_short = any(c.kind == "short_of_water" for each in animals for c in each.concerns)
        super().__init__(
            context,
            parent,
            f"Top up {fields.whom(names)}",
            "&Record",
            self._give,
            [
                *fields.amount_fields("For each. Left empty, each had what is due."),
                fields.day_field("For", survey.today, must_say=was_short),
            ],
            "Give the water, then record it here.",
            done,
            body=body,
        )
        self.resize(720, self.height())
        self._days = Latest(context.work, self, self._show, self.concerns.refuse)
        for key, changed in (("day", self._look), ("form", self._offer)):
            choice = self.fields[key]
            assert isinstance(choice, Choice)
            choice.currentIndexChanged.connect(changed)
        self._show([each.today for each in animals if each.today])
        context.watchers.surveyed.connect(self._show_doubt)
        self._show_doubt()

    def _show_doubt(self) -> None:
        is_stale = any(each.kind == "colony_stale" for each in self.context.survey.concerns)
        self._doubt.say(_OUT_OF_TOUCH if is_stale else "", "warn")

    def _look(self) -> None:
        lab, chosen = self.context.lab, self.fields["day"].text()
        day = date.fromisoformat(chosen) if chosen else None
        self.ok.setEnabled(False)
        self._days.run(lambda: water.ledger(lab, day, day, self._names))

    def _show(self, days: list[WaterDay]) -> None:
        self._due_ul = {day.subject.id: _due_ul(day) for day in days}
        self.table.fill({day.subject.id: self._cells(day) for day in days})
        self.ok.setEnabled(not self.busy)
        self._offer()

    def _offer(self) -> None:
        """Fill in what one animal is due, unless the person has typed an amount."""
        amount = self.fields["volume"]
        if len(self._names) == 1 and amount.text() == self._offered:
            due_ul = self._due_ul.get(self._names[0])
            is_water = self.fields["form"].text() == "water"
            self._offered = units.show(due_ul / 1000, "") if due_ul and is_water else ""
            amount.setText(self._offered)

    def _cells(self, day: WaterDay) -> tuple[Cell, ...]:
        name, due_ul = day.subject.id, _due_ul(day)
        return (
            name,
            columns.ear_mark(self.context.survey.animals[name].columns),
            millilitres(day.total_ul),
            millilitres(day.need_ul),
            millilitres(due_ul)
            if due_ul
            else Marked("after it" if day.running else "none", "plain"),
            "; ".join([*vet.remarks(day), *vet.late_entries(day)]),
        )

    def _give(self, values: Values, answers: Answers) -> str:
        lab, amount = self.context.lab, fields.amount_of(values)
        shown = {name: due_ul for name, due_ul in self._due_ul.items() if due_ul}
        if amount is None and not shown:
            raise InputError("No water is due. To record some, type how much.")
        day = fields.moment_of(values, lab.today())
        with lab.writing():
            names = list(shown) if amount is None else self._names
            given = top_ups.give_many(lab, names, amount, day, answers)
            if amount is None and {e.subject: e.says.volume_ul for e in given} != shown:
                raise InputError(
                    "What is due has changed since this list was made, so nothing was recorded. "
                    "Cancel, and look again."
                )
        total = millilitres(sum(each.says.volume_ul for each in given))
        late = f", for {words.day_name(given[0].day, lab.today())}, entered late" * given[0].late
        return f"{fields.whom(names)} had {total}{' in all' * (len(names) > 1)}{late}"


def ask_top_up(
    context: Context,
    parent: QWidget,
    names: Sequence[str],
    done: Callable[[str], object] = lambda _: None,
) -> None:
    """Open the dialog for these subjects."""
    TopUpForm(context, parent, names, done).open()
