"""What the lab's commands share: options, questions at a terminal, and tables."""

import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from rig.errors import InputError

if TYPE_CHECKING:
    from rig.lab.concerns import Answers
    from rig.lab.lab import Lab

T = TypeVar("T")


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


SubjectId = Annotated[str, typer.Argument(metavar="ID", help="The subject.")]
By = Annotated[
    str | None,
    typer.Option(metavar="NAME", envvar="RIG_USER", help="Who does it. [default: your login]"),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Confirm every question.")]
Confirm = Annotated[
    list[str] | None, typer.Option(metavar="KEY", help="Confirm one question, such as repeat.")
]
Override = Annotated[
    str, typer.Option(metavar="REASON", help="Why an underweight animal may run; it is recorded.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is recorded.")]
Day = Annotated[str | None, typer.Option("--date", metavar="DATE", help="[default: today]")]
DateOrder = Annotated[Order | None, typer.Option(help="How to read a date such as 01/02/2024.")]
Boxes = Annotated[
    list[str] | None, typer.Option("--box", metavar="NAME", help="A box; repeat it for more.")
]
Valves = Annotated[
    list[str] | None, typer.Option("--valve", metavar="PORT", help="Such as left. [default: all]")
]


def group() -> typer.Typer:
    return typer.Typer(rich_markup_mode=None)


def open_lab(path: Path | None, by: str | None = None) -> "Lab":
    """The lab, with any session that died put on record if that can be done at once."""
    from rig.lab.lab import Lab
    from rig.lab.records.claims import try_booking_dead_sessions

    lab = Lab.at(path, by)
    try_booking_dead_sessions(lab)
    return lab


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def asking(
    action: Callable[["Answers"], T],
    yes: bool = False,
    confirm: list[str] | None = None,
    override: str = "",
) -> T:
    """Do it, putting any questions to the user. With no terminal, name the flag for each."""
    from rig.lab.concerns import Answers, Unsettled

    confirmed = set(confirm or ())
    while True:
        try:
            return action(Answers(frozenset(confirmed), yes, override))
        except Unsettled as error:
            if error.refused:
                raise
            questions = error.concerns
        if not at_terminal():
            flags = {"confirm": "--confirm {} or --yes", "override": "--override REASON"}
            raise InputError(
                "\n".join(
                    f"{q.text}; to go on, add {flags[q.level].format(q.key)}" for q in questions
                )
            )
        for question in questions:
            if question.level == "override":
                text = f"{question.text}.\nReason to run it anyway, or nothing to stop"
                agreed = bool(override := typer.prompt(text, "", show_default=False).strip())
            else:
                agreed = typer.confirm(f"{question.text}. Go on?")
                confirmed.add(question.key)
            if not agreed:
                raise InputError("Stopped at your word.")


def grams(text: str) -> float:
    """`24.5`, `24,5` or `24.5 g`."""
    from rig.formats.tables.sheets import read_number

    return read_number(text, unit="g")


def day(text: str | None) -> date | None:
    from rig.formats.tables.sheets import read_date

    return read_date(text) if text else None


def date_order(order: Order | None) -> Any:
    return order and order.value


def print_table(rows: Iterable[Mapping[str, object]], otherwise: str = "") -> None:
    from rig.text import text_table

    rows = list(rows)
    if rows or otherwise:
        print(text_table(rows) if rows else otherwise)
