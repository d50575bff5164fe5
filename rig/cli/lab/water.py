"""Commands for weights, water and the vet's sheet."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, Confirm, Day, Yes, asking, open_lab, print_table
from rig.cli.lab.subjects import Tab, report
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.lab.lab import Lab

app = typer.Typer()

_Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="The subject.")]
_Undo = Annotated[bool, typer.Option("--undo", help="Strike out the subject's last entry.")]
_SHEET_DAYS = 28


@app.command()
def weigh(
    name: _Id = None,
    grams: Annotated[str | None, typer.Argument(metavar="[GRAMS]", help="As on the scale.")] = None,
    date: Day = None,
    file: Annotated[
        Path | None, typer.Option("--import", metavar="SHEET", help="Subject, date and weight.")
    ] = None,
    tab: Tab = None,
    date_order: shared.DateOrder = None,
    undo: _Undo = False,
    yes: Yes = False,
    confirm: Confirm = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Record a weight. With no subject, go through all that have none today."""
    from rig.lab.colony.weight_import import import_weights
    from rig.lab.records import weights

    home = open_lab(lab, by)
    if file and not (name or date or undo):
        order = shared.date_order(date_order)
        report(
            asking(lambda a: import_weights(home, file, order, a, tab=tab), yes, confirm),
            "Weights",
        )
    elif undo and name and not (grams or date or file):
        say(f"Struck out {weights.strike_last(home, name)}")
    elif name and grams and not (undo or file):
        _weigh(home, name, grams, date, yes, confirm)
    elif not (name or undo or date) and shared.at_terminal():
        _weigh_all(home)
    else:
        raise InputError(
            "write `rig weigh ID GRAMS`, `rig weigh ID --undo` or `rig weigh --import CSV`"
        )


def _weigh(
    home: "Lab", name: str, grams: str, date: str | None, yes: bool, confirm: list[str] | None
) -> None:
    from rig.lab.records import weights

    typed, day = shared.grams(grams), shared.day(date)
    weight = asking(lambda answers: weights.weigh(home, name, typed, day, answers), yes, confirm)
    light = weights.too_light(name, weight, home.settings().weight)
    say(f"Warning: {light.text}" if light else f"{name}: {weight}")


def _weigh_all(home: "Lab") -> None:
    from rig.lab.welfare import water

    waiting = [each.subject.id for each in water.ledger(home) if not each.weight]
    say("Type each weight, or nothing to skip." if waiting else "All are weighed today.")
    for name in waiting:
        while typed := typer.prompt(f"{name}, g", "", show_default=False).strip():
            try:
                _weigh(home, name, typed, None, False, None)
                break
            except InputError as error:
                print(error)


@app.command()
def water(
    date: Day = None,
    due: Annotated[
        bool, typer.Option("--due", help="Only those not yet watered; exits with 1 if any.")
    ] = False,
    lab: options.Lab = None,
) -> None:
    """Show each subject's water for a day, and the top-up that is due."""
    from rig.lab.welfare import vet
    from rig.lab.welfare.water import ledger, not_watered

    days = (not_watered if due else ledger)(open_lab(lab), shared.day(date))
    print_table(
        (
            {
                "subject": each.subject.id + " (virtual)" * each.subject.virtual,
                "% baseline": each.weight and each.weight.percent,
                "earned mL": f"{each.earned_ul / 1000:.3f}",
                "free mL": f"{each.free_ul / 1000:.3f}",
                "top-up mL": f"{each.top_up_ul / 1000:.3f}",
                "due mL": f"{each.due_ul / 1000:.2f}" if each.need_ul else each.status,
                "notes": "; ".join(vet.remarks(each)),
            }
            for each in days
        ),
        "No subject is due water." if due else "No subject is on record for that day.",
    )
    raise typer.Exit(1 if due and days else 0)


@app.command("top-up")
def top_up(
    name: shared.SubjectId,
    volume: Annotated[
        str | None, typer.Argument(metavar="[VOLUME]", help="Such as 0.6mL. [default: what is due]")
    ] = None,
    date: Day = None,
    undo: _Undo = False,
    yes: Yes = False,
    confirm: Confirm = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Record water that was given by hand."""
    from rig import units
    from rig.lab.welfare.water import day_of, give, millilitres, strike_last

    home, day = open_lab(lab, by), shared.day(date)
    if undo and (volume or date):
        raise InputError("--undo strikes out the last entry, so it takes no volume or date")
    if undo:
        say(f"Struck out {millilitres(strike_last(home, name))}")
        return
    volume_ul = units.parse_as(volume, "ul") if volume else None
    given_ul = asking(lambda answers: give(home, name, volume_ul, day, answers), yes, confirm)
    after = day_of(home, name, day)
    due = f"; {millilitres(after.due_ul)} is still due" if after.due_ul else ""
    given, total = millilitres(given_ul), millilitres(after.total_ul)
    say(f"{after.subject.id}: {given} given, {total} in all{due}")


@app.command()
def vet(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .html file.")],
    first: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="[default: four weeks before]")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="[default: today]")
    ] = None,
    subject: Annotated[list[str] | None, typer.Option(metavar="ID", help="[default: all]")] = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Write the dated sheet of weights, water and exceptions."""
    from rig.lab.welfare.vet import write

    home = open_lab(lab, by)
    end = shared.day(last) or home.today()
    begin = shared.day(first) or end - timedelta(_SHEET_DAYS - 1)
    lines = write(home, out, begin, end, subject or ())
    say(
        f"{len(lines)} lines, {sum(bool(each.exceptions) for each in lines)} with exceptions: {out}"
    )
