"""`rig weekend`: water that is planned ahead, listed on paper, and confirmed once it is given."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, Cage, Cohort, Every, From, SubjectIds, Where, open_lab
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.lab.lab import Lab

app = typer.Typer()
_weekend = shared.group()
app.add_typer(
    _weekend, name="weekend", help="Plan, print and confirm weekend water.", no_args_is_help=True
)

_To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day.")]


def _span(home: "Lab", first: str | None, last: str | None) -> tuple[date, date]:
    """By default the coming weekend. One end alone is a single day."""
    from rig.lab.welfare.weekend_list import next_weekend

    begin, end = (shared.day(each, home, ahead=True) for each in (first, last))
    if only := begin or end:
        return begin or only, end or only
    return next_weekend(home.today())


@_weekend.command()
def plan(
    names: SubjectIds = None,
    give: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="1.2mL, or 2g of gel. [default: the need]")
    ] = None,
    first: From = None,
    last: _To = None,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Plan water for Saturday and Sunday, or other days. It counts only once it is confirmed."""
    from rig.lab.welfare import top_ups

    home = open_lab(lab, by)
    chosen, span = shared.chosen(home, names, every, cage, cohort, where), _span(home, first, last)
    amount = top_ups.read_amount(give) if give else None

    def act() -> list[str]:
        made = top_ups.plan(home, chosen, *span, amount)
        lines = [f"{e.subject}: {top_ups.worded(e.says)} on {e.day:%A} {e.day}" for e in made]
        return lines or ["None of them will need water on those days."]

    shared.once(home, act)


@_weekend.command("list")
def list_(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .html page to print.")
    ] = None,
    first: From = None,
    last: _To = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Show the plans that are not confirmed, or write the list to take to the rack."""
    from rig.lab.welfare import top_ups, weekend_list

    home = open_lab(lab, by)
    home.require()
    if out:
        weekend_list.write(home, out, *_span(home, first, last))
        say(str(out))
        return
    plans = top_ups.planned(home, *(_span(home, first, last) if first or last else ()))
    shared.print_table(
        (
            {"day": f"{e.day:%a} {e.day}", "subject": e.subject, "give": top_ups.worded(e.says)}
            for e in plans
        ),
        "No planned water is waiting.",
    )


@_weekend.command()
def confirm(
    day: Annotated[str, typer.Option("--date", metavar="DATE", help="Such as today or saturday.")],
    names: SubjectIds = None,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Record that a day's planned water was given."""
    from rig.lab.welfare import top_ups

    home = open_lab(lab, by)
    chosen, when = shared.chosen(home, names, every, cage, cohort, where), shared.day(day, home)

    def act() -> list[str]:
        if not (given := top_ups.confirm(home, chosen, when or home.today())):
            raise InputError(f"no planned water is waiting for them on {when}")
        return [f"{e.subject}: {top_ups.worded(e.says)} given on {e.day}" for e in given]

    shared.once(home, act)


@_weekend.command()
def cancel(
    names: SubjectIds = None,
    first: From = None,
    last: _To = None,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Drop plans. The animals are still due their water."""
    from rig.lab.welfare import top_ups

    home = open_lab(lab, by)
    chosen, span = shared.chosen(home, names, every, cage, cohort, where), _span(home, first, last)
    shared.once(home, lambda: [f"Plans dropped: {len(top_ups.cancel(home, chosen, *span))}"])
