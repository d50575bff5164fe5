"""The dialogs on limits and mixed-up animals, and the one that sets up a lab."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.context import Context
from rig.gui.welfare import fields
from rig.lab.concerns import Answers
from rig.lab.lab import example_settings
from rig.lab.records import limits, people
from rig.lab.storage.settings import LICENCE_QUESTIONS, value_in
from rig.lab.upkeep import repair
from rig.lab.welfare import groups
from rig.lab.welfare.typed_times import read_day

Said = Callable[[str], object]

_LIMITS = {
    "daily_minimum": ("Least water a day", "such as 1.5 mL"),
    "per_gram": ("Least for each gram", "such as 40 uL"),
    "most_top_up": ("Largest top-up", "such as 3.5 mL"),
    "target_weight": ("Target weight", "such as 88 %"),
    "warn_below": ("Warn below", "such as 88 %"),
    "stop_below": ("Stop below", "such as 85 %"),
}


def _unsaid(_: str) -> None:
    """For a page that shows the result by itself."""


def ask_taken_out(context: Context, parent: QWidget, names: Sequence[str]) -> None:
    """Record that an animal has left its box."""
    Form(
        context,
        parent,
        f"Is {fields.whom(names)} back in its cage?",
        "&Yes, record it",
        lambda *_: groups.taken_out(context.lab, names),
        about="Look in the box before you answer.",
    ).open()


def ask_limits(context: Context, parent: QWidget, names: Sequence[str], said: Said) -> None:
    """Give these subjects limits of their own for a period, or end those that they have."""

    def record(values: Values, _: Answers) -> str:
        lab = context.lab
        typed = {key: values[key] for key in _LIMITS if values[key]}
        first, until = (read_day(values[k], lab.today(), ahead=True) for k in ("first", "until"))
        groups.set_limits(lab, names, typed, until, values["reason"], first)
        return f"Own limits for {fields.whom(names)} until {until}: {limits.described(typed)}"

    def end(*_: object) -> str:
        groups.end_limits(context.lab, names)
        return f"The lab’s limits hold again for {fields.whom(names)}"

    def standing() -> list[str]:
        return [
            f"{each.subject} has {limits.described(each.says.limits)} until {each.says.until}."
            for each in groups.own_limits(context.lab)
            if each.subject in names
        ]

    def ask(own: list[str]) -> None:
        today = context.survey.today
        asked = [
            *(Field(key, label, hint=hint) for key, (label, hint) in _LIMITS.items()),
            Field("first", "From", str(today)),
            Field("until", "Until", str(today + timedelta(7))),
            Field("reason", "Reason", help="It goes on record."),
        ]
        more = [f"And {len(own) - 4} more."] * (len(own) > 4)
        about = "\n".join(["Fill in only those that differ from the lab’s.", *own[:4], *more])
        heading = f"Own limits for {fields.whom(names)}"
        form = Form(context, parent, heading, "&Set", record, asked, about, said)
        if own:
            form.offer("&End their own limits", lambda: form.submit(end), closes=False)
        form.open()

    context.work.run(parent, standing, ask, lambda _: ask([]))


def ask_swap(
    context: Context, parent: QWidget, name: str, day: date | None = None, said: Said = _unsaid
) -> None:
    """Exchange the sessions of two animals that were put in each other's boxes."""
    swapped: list[str] = []  # so that trying again after a locked file does not swap them back

    def swap(values: Values, _: Answers) -> str:
        lab, other = context.lab, swapped[0] if swapped else values["other"]
        if not other:
            raise InputError(f"Choose the mouse that {name} was mixed up with.")
        if not swapped:
            with_weights = values["weights"] == "swap"
            repair.swap(lab, name, other, values["reason"], day, with_weights=with_weights)
            swapped.append(other)
        repair.finish_swap(lab, name, other)
        return f"The sessions of {name} and {other} are swapped"

    survey = context.survey
    boxes = {p.claim.subject: f", in {p.box}" for p in survey.places.values() if p.claim}
    others = [
        (each.id, each.id + boxes.get(each.id, ""))
        for each in survey.animals.values()
        if each.id != name and (each.running or each.has_run or day not in (None, survey.today))
    ]
    weights = [("keep", "Were right, and stay"), ("swap", "Were mixed up too")]
    asked = [
        Field("other", "Swapped with", choices=[("", "Choose…"), *others]),
        Field("weights", "Their weights", choices=weights),
        Field("reason", "Reason", help="It goes on record."),
    ]
    about = (
        f"{name} and another were put in each other’s boxes. Each session and its water go to the "
        "mouse that really did it. A session that is running goes on with the same parameters."
    )
    Form(context, parent, f"Swap {name} with another", "&Swap", swap, asked, about, said).open()


def ask_licence(context: Context, parent: QWidget, done: Callable[[], object]) -> None:
    """Make a new lab with its licence's limits. Cancelling closes the window and makes none."""

    def create(values: Values, _: Answers) -> str:
        if not values["name"]:
            raise InputError("Type your name. It goes on record with all that you do.")
        context.lab.create({key: values[key] for key in LICENCE_QUESTIONS})
        return people.add(context.lab, values["name"])

    def created(name: str) -> None:
        context.set_user(name)
        done()

    def ask(example: str) -> None:
        asked = [Field("name", "Your name", context.user)]
        asked += (Field(key, q, value_in(example, key)) for key, q in LICENCE_QUESTIONS.items())
        about = (
            "Rig holds every animal to these limits. The values shown are only examples: copy "
            "yours from your animal licence. You can change them later in the lab’s lab.yaml."
        )
        heading = "Your licence’s limits"
        form = Form(
            context, parent, heading, "&Set up the lab", create, asked, about, created, signed=False
        )
        form.rejected.connect(parent.window().close)
        form.resize(680, form.height())
        form.open()

    context.work.run(parent, example_settings, ask, lambda _: parent.window().close())
