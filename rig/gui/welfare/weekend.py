"""The weekend's water: planning it, the list to print, and confirming that it was given."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog, Field, Form, Values, chosen_path, free_path, show_file
from rig.gui.base.table import Marked, Rows, Table
from rig.gui.base.widgets import STRETCH, Notice, Text, button, row
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.welfare import fields
from rig.lab.concerns import Answers
from rig.lab.lab import Lab
from rig.lab.welfare import top_ups, weekend_list
from rig.lab.welfare.typed_times import read_day
from rig.units import counted


def _plans(lab: Lab, names: Sequence[str]) -> Rows:
    """A row for each day that has plans, with who is to have how much."""
    days: dict[date, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for plan in top_ups.planned(lab):
        if plan.subject in names:
            days[plan.day][top_ups.worded(plan.says)].append(plan.subject)
    today = lab.today()
    return {
        str(day): (
            words.day_name(day, today),
            Marked("not confirmed", "warn") if day < today else "planned",
            "\n".join(f"{amount}: {fields.listed(own)}" for amount, own in days[day].items()),
        )
        for day in sorted(days)
    }


class WeekendDialog(Dialog):
    """All that it does is for the subjects that it was opened with, but the list has everyone."""

    def __init__(self, context: Context, parent: QWidget, names: Sequence[str]) -> None:
        super().__init__(context, parent, f"Weekend water for {fields.whom(names)}")
        self._names = list(names)
        self.table = Table("Plans", ("Day", "State", "Water"), "Nothing is planned.", wrap=True)
        self.notice = Notice()
        self.plan = button("&Plan…", self._plan)
        self.confirm = button("It was &given", self._confirm, main=True)
        self.drop = button("&Drop this day", self._drop)
        self.ok = button("Close", self.reject)
        about = (
            "Planned water counts as nothing until someone picks its day here and confirms that "
            "it was given. A day that nobody confirms raises an alarm."
        )
        printing = button("&List to print…", self._print)
        buttons = row(self.plan, printing, STRETCH, self.drop, self.confirm, self.ok)
        self.lay_out(Text(about, wrap=True), (self.table, 1), self.notice, buttons)
        self.resize(820, 440)
        self._lists = Latest(context.work, self, self.table.fill, self.notice.refuse)
        self.table.chosen.connect(self._on_choice)
        self.plan.setFocus()
        self._on_choice()
        self._done("")

    def _on_choice(self) -> None:
        day = self.table.key
        self.drop.setEnabled(bool(day))
        self.confirm.setEnabled(bool(day and day <= str(self.context.survey.today)))

    def _done(self, said: str) -> None:
        lab = self.context.lab
        self.notice.say(said, "good")
        self._lists.run(lambda: _plans(lab, self._names))

    def _span_fields(self) -> list[Field]:
        first, last = weekend_list.next_weekend(self.context.survey.today)
        return [Field("first", "From", str(first)), Field("last", "To", str(last))]

    def _span(self, values: Values) -> tuple[date, date]:
        today = self.context.lab.today()
        first = read_day(values["first"], today, ahead=True)
        return first, read_day(values["last"], today, ahead=True)

    def _plan(self) -> None:
        def plan(values: Values, _: Answers) -> str:
            amount = fields.amount_of(values)
            made = top_ups.plan(self.context.lab, self._names, *self._span(values), amount)
            if not made:
                raise InputError("None of them will be due water on those days.")
            return f"Planned {counted(len(made), 'top-up')}"

        amount = fields.amount_fields("For each, each day. Left empty, it is what each will need.")
        asked = [*self._span_fields(), *amount]
        about = "Those that have a bottle are passed over."
        Form(self.context, self, "Plan water", "&Plan", plan, asked, about, self._done).open()

    def _on_day(self, action: Callable[[Lab, date], str]) -> None:
        lab, day = self.context.lab, date.fromisoformat(self.table.key or "")
        self.context.change(self, lambda: action(lab, day), self._done, self.notice.refuse)

    def _confirm(self) -> None:
        def confirm(lab: Lab, day: date) -> str:
            given = top_ups.confirm(lab, self._names, day)
            return f"Confirmed {counted(len(given), 'top-up')} of {day}"

        self._on_day(confirm)

    def _drop(self) -> None:
        def drop(lab: Lab, day: date) -> str:
            dropped = top_ups.cancel(lab, self._names, day, day)
            return f"Dropped {counted(len(dropped), 'plan')} for {day}"

        self._on_day(drop)

    def _print(self) -> None:
        def write(values: Values, _: Answers) -> Path:
            path = chosen_path(values["file"])
            weekend_list.write(self.context.lab, path, *self._span(values))
            return path

        def written(path: Path) -> None:
            show_file(path, self.notice)

        path = free_path(self.context, "weekend", ".html")
        asked = [*self._span_fields(), Field("file", "File", path, browse="save")]
        about = "Every animal in the lab, by cage, with its ear mark and room to sign."
        Form(self.context, self, "The list to print", "&Save", write, asked, about, written).open()
