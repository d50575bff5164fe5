"""What the lab's commands share: options, questions at a terminal, and tables."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from rig.cli.terminal import say
from rig.errors import InputError, RigError

if TYPE_CHECKING:
    from rig.lab.concerns import Answers
    from rig.lab.lab import Lab

T = TypeVar("T")

_opened: list["Lab"] = []  # by the command that is running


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
At = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as 17:00 or 'sunday 17:00'. [default: now]")
]
From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day.")]
SubjectIds = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The subjects.")]
Every = Annotated[bool, typer.Option("--all", help="Every subject that is not retired.")]
Cage = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Those in this cage.")]
Cohort = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Those of this cohort.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Those with this in any column.")
]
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
    _opened[:] = [lab]
    return lab


def remind_of_colony() -> None:
    """After a command on a shared lab, say if its view may be old, or if facts are unsent."""
    while _opened:
        from rig.lab.records.colony_state import colony_state

        with suppress(RigError, OSError):  # the command has said what is wrong with the records
            state = colony_state(_opened.pop())
            if state and (state.unsent or not state.fresh):
                sys.stdout.flush()
                advice = "" if state.fresh else " `rig sync` exchanges now."
                print(state.summary + advice, file=sys.stderr)


@contextmanager
def brief() -> Iterator[None]:
    """For work that only loads or lists. Collecting garbage would take up to a quarter of it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # or the next collection, and the one at exit, would go through it all
        if was_on:
            gc.enable()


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


def once(
    home: "Lab", action: Callable[[], list[str]], then: Callable[[], object] = lambda: None
) -> None:
    """Change the records and print the action's lines, so that a killed command can be repeated.

    The action is one transaction, so it must not ask anything. `then` is for steps on files.
    """
    from rig.lab.upkeep.once import only_once

    home.require()
    with only_once(home, sys.argv[1:]) as do:
        said = do(action)
        then()
        say(*said)


def chosen(
    home: "Lab",
    names: list[str] | None,
    every: bool = False,
    cage: list[str] | None = None,
    cohort: list[str] | None = None,
    where: list[str] | None = None,
) -> list[str]:
    """The ids that a command's words select."""
    from rig.lab.welfare.groups import select

    wanted = {
        column: list(values) for column, values in (("cage", cage), ("cohort", cohort)) if values
    }
    for each in where or ():
        column, equals, value = each.partition("=")
        if not equals:
            raise InputError(f"write --where COLUMN=VALUE, such as genotype=wt, not '{each}'")
        wanted.setdefault(column, []).append(value)
    if not (names or every or wanted):
        raise InputError("name the subjects, or give --cage, --cohort, --where or --all")
    return select(home, names or (), wanted)


def grams(text: str) -> float:
    """`24.5`, `24,5` or `24.5 g`."""
    from rig.formats.tables.sheets import read_number

    return read_number(text, unit="g")


def day(text: str | None, home: "Lab | None" = None, *, ahead: bool = False) -> date | None:
    """A date, `yesterday` or a weekday, which is the last such day or `ahead` the next."""
    if not text:
        return None
    from rig.lab.welfare.typed_times import read_day

    return read_day(text, home.today() if home else date.today(), ahead=ahead)


def moment(home: "Lab", text: str | None) -> datetime | None:
    """A time of day, with or without its day."""
    from rig.lab.welfare.typed_times import read_moment

    return read_moment(text, home.today()) if text else None


def date_order(order: Order | None) -> Any:
    return order and order.value


def print_table(rows: Iterable[Mapping[str, object]], otherwise: str = "") -> None:
    from rig.text import text_table

    rows = list(rows)
    if rows or otherwise:
        print(text_table(rows) if rows else otherwise)
