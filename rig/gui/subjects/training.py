"""The dialogs on one subject's training: its own settings, a hold on its stage, and notes."""

from collections.abc import Callable, Mapping

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.context import Context
from rig.gui.welfare.fields import day_field, moment_of
from rig.lab.colony import own_settings, remarks
from rig.lab.colony.own_settings import OwnSetting
from rig.lab.concerns import Answers

_REASON = Field("reason", "Reason", help="It goes on record.")


def ask_to_keep(
    context: Context,
    parent: QWidget,
    name: str,
    changes: Mapping[str, str],
    protocol: str | None,
    done: Callable[[], object],
) -> None:
    """Make these values the subject's own. `protocol` is None for that of its stage."""
    listed = ", ".join(f"{key} = {value}" for key, value in changes.items())
    Form(
        context,
        parent,
        f"Keep for {name}",
        "&Keep",
        lambda v, _: own_settings.change(context.lab, name, changes, v["reason"], (), protocol),
        [_REASON],
        f"{name} starts every session with {listed}, until that is cleared on the Subjects page.",
        lambda _: done(),
    ).open()


def ask_settings(
    context: Context, parent: QWidget, name: str, own: Mapping[str, OwnSetting]
) -> None:
    """Change, clear or add to the settings that a subject has."""

    def save(values: Values, _: Answers) -> None:
        typed = {key: values[f"own {key}"] for key in own}
        changed = {key: text for key, text in typed.items() if text and text != own[key].value}
        if bool(values["name"]) != bool(values["value"]):
            raise InputError("A new setting needs both a parameter and a value.")
        if values["name"]:
            changed[values["name"]] = values["value"]
        cleared = [key for key, text in typed.items() if not text]
        own_settings.change(context.lab, name, changed, values["reason"], cleared)

    fields = [
        Field(f"own {key}", key, each.value, f"{each.who}, {each.since.date()}: {each.reason}")
        for key, each in own.items()
    ]
    fields += [
        Field("name", "New parameter", hint="such as reward_left"),
        Field("value", "Its value", hint="such as 3 uL"),
        _REASON,
    ]
    about = "They stay with it from stage to stage. Empty a value to clear it."
    Form(context, parent, f"{name}’s own settings", "&Save", save, fields, about).open()


def ask_hold(context: Context, parent: QWidget, name: str, *, held: bool) -> None:
    """Hold a subject in its stage, or release one that is `held`."""
    change = own_settings.release if held else own_settings.hold
    about = "No rule moves it until someone releases it."
    Form(
        context,
        parent,
        f"Release {name}" if held else f"Hold {name} in its stage",
        "&Release" if held else "&Hold",
        lambda values, _: change(context.lab, name, values["reason"]),
        [_REASON],
        "Its stage’s rules are judged at once, so it may move." if held else about,
    ).open()


def ask_note(context: Context, parent: QWidget, name: str) -> None:
    """Add a note to a subject's history."""

    def add(values: Values, _: Answers) -> None:
        lab = context.lab
        remarks.note_subject(lab, name, values["text"], moment_of(values, lab.today()))

    fields = [Field("text", "Note"), day_field("About", context.survey.today)]
    Form(context, parent, f"A note on {name}", "&Add", add, fields).open()
