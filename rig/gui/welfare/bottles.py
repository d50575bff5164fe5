"""Recording that bottles went on or came off."""

from collections.abc import Callable, Sequence

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.context import Context
from rig.gui.welfare import fields
from rig.lab.concerns import Answers
from rig.lab.lab import Lab
from rig.lab.records.subjects import FREE
from rig.lab.welfare import groups

_WAYS = (("on", "Went on"), ("off", "Came off"))
_UNCHOSEN = ("", "Choose…")


def ask_bottles(
    context: Context,
    parent: QWidget,
    names: Sequence[str],
    said: Callable[[str], object] = lambda _: None,
) -> None:
    """It fills in no answer that could leave an animal without water if nobody read it."""
    survey = context.survey
    animals = [survey.animals[name] for name in names]
    with_one = [each for each in animals if each.standing.status == FREE]
    way = "off" if len(with_one) > len(names) / 2 else "" if with_one else "on"
    # A bottle that is wrongly said to have come off today stands in for today's top-up.
    day_is_open = fields.was_short(animals) or any(
        each.standing.status_since < survey.today for each in with_one
    )

    def record(values: Values, _: Answers) -> Values:
        if not values["way"]:
            raise InputError("Choose whether the bottles went on or came off.")
        _record(context.lab, names, values, on=values["way"] == "on", needs_day=day_is_open)
        return values

    def recorded(values: Values) -> None:
        said(f"Bottle {values['way']} for {fields.whom(names)}")
        if values["way"] == "on" and values["day"] not in ("", str(survey.today)):
            _ask_if_off_again(context, parent, names, said)

    asked = [
        Field("way", "The bottle", way, choices=_WAYS if way else (_UNCHOSEN, *_WAYS)),
        fields.day_field("Day", survey.today, must_say=day_is_open),
        fields.time_field(),
    ]
    heading = f"Bottle{'s' * (len(names) > 1)} for {fields.whom(names)}"
    about = _about(names, [each.id for each in with_one])
    form = Form(context, parent, heading, "&Record", record, asked, about, recorded)
    if way and day_is_open:
        form.fields["day"].setFocus()
    form.open()


def _ask_if_off_again(
    context: Context, parent: QWidget, names: Sequence[str], said: Callable[[str], object]
) -> None:
    """A bottle that is entered late has often come off by then."""
    form = Form(
        context,
        parent,
        "Has the bottle come off since?",
        "&Record it as off",
        lambda values, _: _record(context.lab, names, values, on=False, needs_day=True),
        [fields.day_field("Came off", context.survey.today, must_say=True), fields.time_field()],
        f"Until it is recorded as off, no water comes due for {fields.listed(names)}.",
        lambda _: said(f"Bottle on, and off again, for {fields.whom(names)}"),
    )
    form.cancel.setText("It is still on")
    form.open()


def _record(lab: Lab, names: Sequence[str], values: Values, *, on: bool, needs_day: bool) -> None:
    if needs_day and not values["day"]:
        raise InputError("Choose the day on which that happened.")
    groups.set_bottles(lab, names, on=on, when=fields.moment_of(values, lab.today()))


def _about(names: Sequence[str], with_one: list[str]) -> str:
    lines = [f"{fields.listed(names)}."]
    without = [name for name in names if name not in with_one]
    if 0 < len(without) < len(with_one):
        lines.append(f"Not marked as having one now: {fields.listed(without)}.")
    elif without and with_one:
        lines.append(f"Marked as having one now: only {fields.listed(with_one)}.")
    lines.append("No top-up is due on a day with a bottle, even the day on which it comes off.")
    return "\n".join(lines)
