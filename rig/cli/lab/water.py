"""Commands for weights, water and the vet's sheet."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import (
    By,
    Cage,
    Cohort,
    Confirm,
    Day,
    Where,
    Yes,
    asking,
    open_lab,
    print_table,
)
from rig.cli.lab.subjects import Tab, report
from rig.cli.lab.welfare import print_concerns
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    from datetime import date

    from rig.lab.concerns import Answers
    from rig.lab.lab import Lab
    from rig.lab.welfare.top_ups import Amount

app = typer.Typer()

_Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="The subject.")]
_Undo = Annotated[bool, typer.Option("--undo", help="Strike out the subject's last entry.")]
_SHEET_DAYS = 28
_UNITS = ("ml", "ul", "μl", "g")


@app.command()
def weigh(
    name: _Id = None,
    grams: Annotated[str | None, typer.Argument(metavar="[GRAMS]", help="As on the scale.")] = None,
    day: Day = None,
    at: shared.At = None,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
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
    home.require()
    when, grouped = _when(home, day, at), bool(cage or cohort or where)
    if file and not (name or when or undo or grouped):
        order = shared.date_order(date_order)
        report(
            asking(lambda a: import_weights(home, file, order, a, tab=tab), yes, confirm),
            "Weights",
        )
    elif undo and name and not (when or file or grouped):
        which = shared.grams(grams) if grams else None
        shared.once(home, lambda: [f"Struck out {weights.strike_last(home, name, which)}"])
    elif name and grams and not (undo or file or grouped):
        _weigh(home, name, grams, when, yes, confirm)
    elif not (name or undo or file) and shared.at_terminal():
        _weigh_each(home, shared.chosen(home, None, True, cage, cohort, where), when)
    else:
        raise InputError(
            "write `rig weigh ID GRAMS`, `rig weigh ID --undo` or `rig weigh --import CSV`"
        )


def _when(home: "Lab", day: str | None, at: str | None) -> "date | None":
    return shared.moment(home, f"{day or ''} {at}".strip()) if at else shared.day(day, home)


def _weigh(
    home: "Lab", name: str, grams: str, when: "date | None", yes: bool, confirm: list[str] | None
) -> None:
    from rig.lab.records import subjects, weights
    from rig.lab.welfare import standing

    typed, name = shared.grams(grams), subjects.get(home, name).id
    weight = asking(lambda answers: weights.weigh(home, name, typed, when, answers), yes, confirm)
    late = f", on {weight.day}; marked as entered late" if weight.day < home.today() else ""
    say(f"{name}: {weight}{late}")
    about_weight = ("underweight", "light", "losing_weight")
    print_concerns(e for e in standing.welfare(home, [name]).concerns if e.kind in about_weight)


def _weigh_each(home: "Lab", names: list[str], when: "date | None") -> None:
    from rig.lab.welfare import water

    days = water.ledger(home, home.moment(when).date(), None, names) if names else []
    waiting = [each.subject.id for each in days if not each.weight]
    say("Type each weight, or nothing to skip." if waiting else "All are weighed.")
    for name in waiting:
        while typed := typer.prompt(f"{name}, g", "", show_default=False).strip():
            try:
                _weigh(home, name, typed, when, False, None)
                break
            except InputError as error:
                print(error)


@app.command()
@shared.brief()
def water(
    day: Day = None,
    due: Annotated[
        bool,
        typer.Option("--due", help="Only those not yet watered. Exits with 1 if any, or an alarm."),
    ] = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    lab: options.Lab = None,
) -> None:
    """Show the standing concerns, each subject's water for a day, and the top-up that is due."""
    from rig.lab.welfare import standing, vet
    from rig.lab.welfare.water import ledger

    home = open_lab(lab)
    names = shared.chosen(home, None, False, cage, cohort, where) if cage or cohort or where else []
    found = standing.welfare(home, names)
    days = ledger(home, shared.day(day, home), None, names) if day else found.today
    days = [each for each in days if each.due_ul or not due]
    print_concerns(found.concerns)
    if found.concerns:
        print()
    is_stale = any(each.kind == "colony_stale" for each in found.concerns)
    none_due = "By this computer's records alone, none" if is_stale else "No subject"
    print_table(
        (
            {
                "subject": each.subject.id + " (virtual)" * each.subject.virtual,
                "% baseline": each.weight and each.weight.percent,
                "earned mL": f"{each.earned_ul / 1000:.3f}",
                "free mL": f"{each.free_ul / 1000:.3f}",
                "top-up mL": f"{each.top_up_ul / 1000:.3f}",
                "due mL": f"{each.due_ul / 1000:.2f}"
                if each.status == "restricted"
                else each.status,
                "notes": "; ".join([*vet.remarks(each), *vet.late_entries(each)]),
            }
            for each in days
        ),
        f"{none_due} is due water." if due else "No subject is on record for that day.",
    )
    raise typer.Exit(1 if due and (days or found.alarms or is_stale) else 0)


@app.command("top-up")
def top_up(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]... [AMOUNT]", help="Such as 0.6mL, or 2g of gel. [default: what is due]"
        ),
    ] = None,
    day: Day = None,
    at: shared.At = None,
    every: Annotated[bool, typer.Option("--all", help="All that is due.")] = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    undo: _Undo = False,
    yes: Yes = False,
    confirm: Confirm = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Record water that was given by hand, to one subject or many."""
    from rig import units
    from rig.lab.records import subjects
    from rig.lab.welfare import standing, top_ups
    from rig.lab.welfare.water import millilitres

    home, names, amount = open_lab(lab, by), list(words or ()), None
    when, grouped = _when(home, day, at), bool(every or cage or cohort or where)
    if len(names) > 1 and names[-1].casefold() in _UNITS and not subjects.find(home, names[-1]):
        names[-2:] = [" ".join(names[-2:])]  # as in 0.6 mL
    may_be_amount = names and (grouped or len(names) > 1) and not subjects.find(home, names[-1])
    if may_be_amount and units.looks_numeric(names[-1]):
        amount = top_ups.read_amount(names.pop())
    chosen = shared.chosen(home, names, every, cage, cohort, where)
    if undo:
        if amount is not None or when or grouped:
            raise InputError("--undo strikes out the last entry, so it takes only ids")
        shared.once(
            home,
            lambda: [f"Struck out {millilitres(top_ups.strike_last(home, n))}" for n in chosen],
        )
        return
    alone = len(names) == 1 and not grouped

    def give(answers: "Answers") -> None:
        shared.once(home, lambda: _give(home, chosen, amount, when, answers, alone=alone))

    if not when and shared.at_terminal() and not (yes or "day" in (confirm or ())):
        when = _asked_day(home, chosen)
    asking(give, yes, confirm)
    if chosen:  # whoever has the animal in hand should know that its usual water is not all
        print_concerns(standing.welfare(home, chosen).alarms)


def _asked_day(home: "Lab", names: list[str]) -> "date | None":
    from rig.lab.welfare import top_ups

    for question in top_ups.which_day(home, names):
        say(f"{question.fact[0].upper()}{question.fact[1:]}.")
        return shared.day(typer.prompt("Is this water for today or yesterday?"), home)
    return None


def _give(
    home: "Lab",
    names: list[str],
    amount: "Amount | None",
    when: "date | None",
    answers: "Answers",
    *,
    alone: bool,
) -> list[str]:
    """Record the top-ups, and say what came of each."""
    from rig.lab.welfare import top_ups
    from rig.lab.welfare.water import ledger, millilitres

    if alone:  # then it is a mistake if nothing is due
        top_ups.give(home, names[0], amount, when, answers)
        given = set(names)
    else:
        given = {each.subject for each in top_ups.give_many(home, names, amount, when, answers)}
    lines = []
    for after in ledger(home, home.moment(when).date(), None, names) if names else ():
        name = after.subject.id
        if name in given:
            last = max(after.top_ups, key=lambda each: each.tick)
            line = (
                f"{name}: {top_ups.worded(last.says)} given, {millilitres(after.total_ul)} in all"
            )
            line += f" on {after.day}; marked as entered late" if last.late else ""
            line += f"; {millilitres(after.due_ul)} is still due" if after.due_ul else ""
            lines.append(line)
        elif after.running:
            lines.append(f"{name}: NOT topped up, as it is still running")
    return lines or ["No subject is due water."]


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
    end = shared.day(last, home) or home.today()
    begin = shared.day(first, home) or end - timedelta(_SHEET_DAYS - 1)
    lines = write(home, out, begin, end, subject or ())
    say(
        f"{len(lines)} lines, {sum(bool(each.exceptions) for each in lines)} with exceptions: {out}"
    )
