"""The dialogs that add subjects and change their records."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError
from rig.formats.tables.sheets import read_date
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values, chosen_path
from rig.gui.context import Context
from rig.gui.welfare.fields import listed, whom
from rig.lab.colony import sheet_import, weight_import
from rig.lab.concerns import Answers
from rig.lab.monitor.survey import SurveyedSubject
from rig.lab.records import columns, stages, subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.welfare import top_ups, vet, water
from rig.units import counted

Said = Callable[[str], object]

_STATUSES = (
    (subjects.RESTRICTED, "Restricted: it needs its daily water"),
    (subjects.FREE, "Bottle: it drinks as it likes"),
    (subjects.RETIRED, "Retired"),
)
_ORDERS = (("", "As the file shows"), ("dmy", "Day first"), ("mdy", "Month first"))


def _detail_fields(subject: Subject, status: str) -> list[Field]:
    baseline, implant = (f"{g:g}" if g else "" for g in (subject.baseline_g, subject.implant_g))
    return [
        Field("baseline", "Baseline (g)", baseline, "Its weight on free water, with no implant."),
        Field("implant", "Implant (g)", implant, "It is taken off each weight."),
        Field("species", "Species", subject.species, choices=list(subjects.SPECIES)),
        Field("sex", "Sex", subject.sex, choices=[("", "unknown"), "female", "male"]),
        Field("born", "Born", str(subject.born or ""), "Such as 2024-03-15."),
        Field("strain", "Strain", subject.strain),
        Field("status", "Water", status, choices=_STATUSES),
    ]


def _details(values: Values) -> dict[str, Any]:
    return {
        "baseline_g": words.grams(values["baseline"]) if values["baseline"] else None,
        "implant_g": words.grams(values["implant"]) if values["implant"] else 0.0,
        "born": read_date(values["born"]) if values["born"] else None,
        **{key: values[key] for key in ("species", "sex", "strain")},
    }


def ask_new(
    context: Context,
    parent: QWidget,
    curricula: dict[str, list[str]],
    done: Callable[[Subject], object],
) -> None:
    """`curricula` has the stages of each, by name; the main one has none."""
    starts = {
        f"{name}/{stage}": stage + f" ({name})" * bool(name)
        for name, own in curricula.items()
        for stage in own
    }

    def add(values: Values, _: Answers) -> Subject:
        if not values["id"]:
            raise InputError("Type the subject's id.")
        curriculum, _slash, stage = values["stage"].partition("/")
        subject = Subject(
            values["id"], virtual=context.bench.simulated, curriculum=curriculum, **_details(values)
        )
        return subjects.add(context.lab, subject, stage, values["status"])

    fields = [Field("id", "Id"), *_detail_fields(Subject(""), subjects.RESTRICTED)]
    fields.append(Field("stage", "First stage", choices=list(starts.items())))
    Form(context, parent, "Add a subject", "&Add", add, fields, done=done).open()


def ask_edit(context: Context, parent: QWidget, animal: SurveyedSubject) -> None:
    def edit(values: Values, _: Answers) -> None:
        with context.lab.writing():
            subjects.edit(context.lab, animal.id, **_details(values))
            typed = {name: values[f"column {name}"] for name in names}
            if values["new column"] or values["new value"]:
                typed[values["new column"]] = values["new value"]
            changed = {k: v for k, v in typed.items() if v != animal.columns.get(k, "")}
            columns.set_columns(context.lab, animal.id, changed)
            if values["status"] != animal.standing.status:
                subjects.set_status(context.lab, animal.id, values["status"])

    names = columns.names_in({each.id: each.columns for each in context.survey.animals.values()})
    fields = [
        *_detail_fields(animal.standing.subject, animal.standing.status or ""),
        *(Field(f"column {name}", name[:24], animal.columns.get(name, "")) for name in names),
        Field("new column", "Another column", hint="such as cage"),
        Field("new value", "Its value"),
    ]
    Form(
        context, parent, f"Edit {animal.id}", "&Save", edit, fields, "Each change is recorded."
    ).open()


def ask_move(context: Context, parent: QWidget, animal: SurveyedSubject, known: list[str]) -> None:
    fields = [
        Field("stage", "Stage", animal.standing.decision.stage, choices=known),
        Field("reason", "Reason", help="It goes on record."),
    ]
    Form(
        context,
        parent,
        f"Move {animal.id} to another stage",
        "&Move",
        lambda values, _: stages.move(context.lab, animal.id, values["stage"], values["reason"]),
        fields,
        "The stage’s counts start again.",
    ).open()


def ask_undo(context: Context, parent: QWidget, name: str, said: Said) -> None:
    def strike(values: Values, _: Answers) -> str:
        if values["what"] == "weight":
            return f"{name}: struck out {weights.strike_last(context.lab, name)}"
        return f"{name}: struck out {water.millilitres(top_ups.strike_last(context.lab, name))}"

    choices = [("weight", "The last weight"), ("top-up", "The last top-up")]
    fields, about = [Field("what", "Entry", choices=choices)], "The subject’s history keeps it."
    Form(
        context, parent, f"Undo an entry for {name}", "&Strike out", strike, fields, about, said
    ).open()


def ask_undo_top_ups(context: Context, parent: QWidget, names: Sequence[str], said: Said) -> None:
    """For a round of top-ups that was entered by mistake, or on two computers."""

    def strike(*_: object) -> str:
        if not (struck := top_ups.strike_todays(context.lab, names)):
            raise InputError("No top-up was entered today for any of these.")
        return f"Struck out the last top-up of {listed(list(struck))}"

    about = (
        f"{listed(names)}.\nThis strikes out each one’s last top-up, if it was entered today. "
        "Their histories keep it."
    )
    heading = f"Undo a top-up for {whom(names)}"
    Form(context, parent, heading, "&Strike out", strike, about=about, done=said).open()


def ask_import(context: Context, parent: QWidget, said: Said) -> None:
    def take(values: Values, answers: Answers) -> str:
        order: Any = values["order"] or None
        path = chosen_path(values["file"])
        if values["what"] == "Subjects":
            done = sheet_import.import_subjects(
                context.lab, path, order, virtual=context.bench.simulated
            )
        else:
            done = weight_import.import_weights(context.lab, path, order, answers)
        return ". ".join(done.in_words(values["what"]))

    about = (
        "A workbook or a CSV file. Subjects need a column for the id, and may have species, sex, "
        "born, strain, baseline and implant. Your other columns, such as cage, are kept. "
        "Weights need subject, date and weight."
    )
    fields = [
        Field("file", "File", browse="open"),
        Field("what", "It lists", choices=["Subjects", "Weights"]),
        Field("order", "Dates", choices=_ORDERS),
    ]
    Form(context, parent, "Import a spreadsheet", "&Import", take, fields, about, said).open()


def ask_vet_sheet(context: Context, parent: QWidget, said: Said) -> None:
    def write(values: Values, _: Answers) -> str:
        path = chosen_path(values["file"])
        lines = vet.write(context.lab, path, read_date(values["first"]), read_date(values["last"]))
        flagged = sum(bool(each.exceptions) for each in lines)
        return f"{counted(len(lines), 'line')}, {flagged} with exceptions, in {path}"

    today = context.survey.today
    path = context.lab.folder.path / f"vet_{today}.html"
    fields = [
        Field("first", "From", str(today - timedelta(27))),
        Field("last", "To", str(today)),
        Field("file", "File", str(path), "An .html page to print, or a .csv table.", browse="save"),
    ]
    about = "Each day’s weight, water and initials, with every exception to the lab’s rules."
    Form(context, parent, "The sheet for the vet", "&Save", write, fields, about, said).open()
