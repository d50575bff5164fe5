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

_HEADINGS = ("Subject", "Cage", "Ear mark", "Has had", "Needs", "Due", "Remarks")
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
        self.table = Table("What is due", _HEADINGS, many=True)
        self.table.setMinimumHeight(min(40 + 30 * len(names), 340))
        self._doubt = Notice()
        body = holder(column(self._doubt, (self.table, 1)))
        about = "Give the water, then record it here."
        if len(names) > 1:
            about += " If any did not get it, click their rows and press Leave out."
        super().__init__(
            context,
            parent,
            f"Top up {fields.whom(names)}",
            "&Record",
            self._give,
            [
                *fields.amount_fields("For each. Left empty, each had what is due."),
                fields.day_field("For", survey.today, must_say=fields.was_short(animals)),
            ],
            about,
            done,
            body=body,
        )
        self.resize(760, self.height())
        if len(names) > 1:
            self.offer("&Leave out", self._leave_out, closes=False)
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

    def _leave_out(self) -> None:
        """Take the chosen rows off the list. They stay due."""
        kept = [name for name in self._names if name not in self.table.keys]
        if not 0 < len(kept) < len(self._names):
            self.concerns.refuse(InputError("Click the rows of those that did not get water."))
            return
        self._names = kept
        self.concerns.put([])
        self.heading.setText(f"Top up {fields.whom(kept)}")
        self._look()

    def _look(self) -> None:
        lab, chosen, names = self.context.lab, self.fields["day"].text(), self._names
        day = date.fromisoformat(chosen) if chosen else None
        self.ok.setEnabled(False)
        self._days.run(lambda: water.ledger(lab, day, day, names))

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
        survey = self.context.survey
        animal = survey.animals[name]
        yet_to_run = animal.waiting and day.day == survey.today
        return (
            name,
            columns.cage(animal.columns),
            columns.ear_mark(animal.columns),
            millilitres(day.total_ul),
            millilitres(day.need_ul),
            millilitres(due_ul)
            if due_ul
            else Marked("after it" if day.running else "none", "plain"),
            "; ".join(
                [*["has not run today"] * yet_to_run, *vet.remarks(day), *vet.late_entries(day)]
            ),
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
