"""Weighing many animals in one list, and keeping weights that were typed and not yet recorded."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import QDialog, QGridLayout, QWidget

from rig.errors import InputError
from rig.gui.base import words
from rig.gui.base.dialogs import Form, Values
from rig.gui.base.widgets import STRETCH, Line, Name, column, entry, holder, scrolled
from rig.gui.context import Context
from rig.gui.welfare import fields
from rig.lab.concerns import Answers
from rig.lab.monitor.survey import Survey, SurveyedSubject
from rig.lab.records import columns
from rig.lab.welfare import groups


def last_weight(animal: SurveyedSubject | None, survey: Survey) -> str:
    """When it was last weighed, and what it weighed."""
    if not animal:
        return ""
    weight = animal.standing.weight
    return f"{words.ago(weight.day, survey.today)}: {weight}" if weight else "never weighed"


def marked(animal: SurveyedSubject | None) -> str:
    """The ear mark, in words that can stand beside an id."""
    mark = columns.ear_mark(animal.columns) if animal else ""
    return f"ear mark {mark}" if mark else ""


class WeightsForm(Form):
    """A field for each animal. Enter goes on to the next, and an empty one is passed over."""

    def __init__(
        self, context: Context, parent: QWidget, names: Sequence[str], done: Callable[[str], object]
    ) -> None:
        survey, grid = context.survey, QGridLayout()
        self.weights = {name: entry(f"Weight of {name}", hint="grams", width=90) for name in names}
        self._warned = False
        for line, (name, field) in enumerate(self.weights.items()):
            animal = survey.animals[name]
            grid.addWidget(Name(name, bold=True), line, 0)
            cage = columns.cage(animal.columns)
            found_by = filter(None, [cage and f"cage {cage}", marked(animal)])
            grid.addWidget(Line(", ".join(found_by)), line, 1)
            grid.addWidget(field, line, 2)
            grid.addWidget(Line(last_weight(animal, survey), quiet=True), line, 3)
        grid.setColumnStretch(3, 1)
        grid.setHorizontalSpacing(14)
        self._area = scrolled(holder(column(grid, STRETCH)))
        self._area.setMinimumHeight(min(36 * len(names), 380))
        when = [fields.day_field("Weighed", survey.today), fields.time_field()]
        about = "Type each weight and press Enter. Leave out any that you did not weigh."
        heading = f"Weigh {fields.whom(names)}"
        super().__init__(
            context, parent, heading, "&Record", self._weigh, when, about, done, body=self._area
        )
        self.resize(680, self.height())
        self.weights[names[0]].setFocus()

    def values(self) -> Values:
        typed = {f"weight {name}": field.text().strip() for name, field in self.weights.items()}
        return super().values() | typed

    def keyPressEvent(self, event: QKeyEvent) -> None:
        order: list[QWidget] = list(self.weights.values())
        if event.key() in (Qt.Key_Return, Qt.Key_Enter) and self.focusWidget() in order[:-1]:
            following = order[order.index(self.focusWidget()) + 1]
            following.setFocus()
            self._area.ensureWidgetVisible(following)
        else:
            super().keyPressEvent(event)

    def reject(self) -> None:
        if not self._warned and any(each.text().strip() for each in self.weights.values()):
            self._warned = True
            text = "These weights are not on record. Record them, or Cancel again to drop them."
            self.concerns.refuse(InputError(text))
        else:
            super().reject()

    def _weigh(self, values: Values, answers: Answers) -> str:
        lab, grams = self.context.lab, {}
        for name in self.weights:
            if typed := values[f"weight {name}"]:
                try:
                    grams[name] = words.grams(typed)
                except InputError as error:
                    raise InputError(f"{name}: {error}") from None
        if not grams:
            raise InputError("Type at least one weight, in grams.")
        groups.weigh_many(lab, grams, fields.moment_of(values, lab.today()), answers)
        weighed = f"Weighed {fields.whom(list(grams))}"
        left_out = [name for name in self.weights if name not in grams]
        return f"{weighed}, but not {fields.listed(left_out)}" if left_out else weighed


def ask_weights(
    context: Context,
    parent: QWidget,
    names: Sequence[str],
    done: Callable[[str], object] = lambda _: None,
) -> None:
    """Open the list for these subjects."""
    WeightsForm(context, parent, names, done).open()


class TypedWeights:
    """The weights that were typed. One that is about to be lost is offered for the record."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._grams: dict[str, float] = {}

    def note(self, name: str, typed: str) -> None:
        """This is what the subject's field holds now. An empty one leaves nothing to keep."""
        self._grams.pop(name, None)
        with suppress(InputError):
            self._grams[name] = words.grams(typed)

    def text(self, name: str) -> str:
        """What was typed for this subject before another was picked."""
        return f"{self._grams[name]:g}" if name in self._grams else ""

    @property
    def unrecorded(self) -> dict[str, float]:
        """Those that would be lost if nobody asked."""
        return {name: grams for name, grams in self._grams.items() if self._is_new(name, grams)}

    def settle(self, parent: QWidget, then: Callable[[], object]) -> None:
        """Call `then` once each weight is recorded or dropped on purpose."""
        context = self._context
        grams = self.unrecorded
        if not grams:
            then()
            return
        typed = ", ".join(f"{value:g} g for {name}" for name, value in grams.items())
        form = Form(
            context,
            parent,
            f"Keep the weight{'s' * (len(grams) > 1)} that you typed?",
            "&Keep",
            lambda _, answers: groups.weigh_many(context.lab, grams, answers=answers),
            about=f"You typed {typed}. A weight matters whether or not the animal runs.",
            done=lambda _: then(),
        )
        form.offer("&Drop: it was a slip", then)
        form.cancel.setText("Go back")
        form.cancel.setVisible(isinstance(parent, QDialog))
        form.ok.setFocus()
        form.open()

    def _is_new(self, name: str, grams: float) -> bool:
        animal = self._context.survey.animals.get(name)
        weighed = animal.today.weights if animal and animal.today else ()
        return bool(animal) and all(each.grams != grams for each in weighed)
