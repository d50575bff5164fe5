"""Commands for the standing concerns about animals, and for what settles them."""

from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, Cage, Cohort, Every, SubjectIds, Where, open_lab
from rig.cli.terminal import say
from rig.errors import InputError, suggest
from rig.units import counted

if TYPE_CHECKING:
    from rig.lab.concerns import Concern

app = typer.Typer()

_Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is recorded.")]


def print_concerns(concerns: Iterable["Concern"]) -> None:
    """Each on a line. What to do is said once, after all those that it is for."""
    from rig.errors import AS_COMMANDS

    alike: dict[tuple[str, str], list[Concern]] = {}
    for each in concerns:
        alike.setdefault((each.level, each.kind), []).append(each)
    for group in alike.values():
        say(*(f"{each.level.upper()}: {each.fact}" for each in group))
        if remedy := group[0].remedy:
            say(f"  To do ({group[0].kind}): {AS_COMMANDS[remedy]}")


@app.command()
@shared.brief()
def welfare(
    as_json: Annotated[bool, typer.Option("--json", help="As a list, for programs.")] = False,
    lab: options.Lab = None,
) -> None:
    """List the standing concerns about animals. Exits with 1 while an alarm stands."""
    from rig.lab.welfare import standing

    found = standing.welfare(open_lab(lab))
    if as_json:
        import orjson

        keys = ("subject", "kind", "level", "since", "text", "remedy")
        report = [{key: getattr(each, key) for key in keys} for each in found.concerns]
        print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode())
    else:
        print_concerns(found.concerns)
        if not found.concerns:
            say(f"No concern stands, for {counted(len(found.today), 'animal')}.")
        if due := sum(bool(each.due_ul) for each in found.today):
            say(f"Still due water today: {due}; `rig water --due` lists them.")
    raise typer.Exit(1 if found.alarms else 0)


@app.command()
def acknowledge(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What was found and done.")],
    names: SubjectIds = None,
    kind: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="Such as short_of_water, if several stand."),
    ] = None,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Put on record that you have seen to a standing concern, which then ends."""
    from rig.lab.welfare import standing

    home = open_lab(lab, by)
    chosen = set(shared.chosen(home, names, every, cage, cohort, where))
    is_all = every and not (cage or cohort or where)  # then retired ones too

    def act() -> list[str]:
        own = [e for e in standing.welfare(home).causes if is_all or e.subject in chosen]
        kinds = sorted({each.kind for each in own})
        if not own:
            raise InputError("no concern stands about them; `rig welfare` lists those that do")
        for unknown in set(kind or ()) - set(kinds):
            raise InputError(f"no '{unknown}' stands about them{suggest(unknown, kinds)}")
        if not kind and len(kinds) > 1:
            raise InputError(f"say which you have seen to, with --kind: {', '.join(kinds)}")
        meant = [each for each in own if each.kind in (kind or kinds)]
        return [f"Acknowledged: {e.fact}" for e in standing.acknowledge(home, meant, reason)]

    shared.once(home, act)


@app.command()
def bottle(
    state: Annotated[str, typer.Argument(metavar="on|off")],
    names: SubjectIds = None,
    at: shared.At = None,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Record that water bottles went on or came off."""
    from rig.lab.welfare import groups

    if state.lower() not in ("on", "off"):
        raise InputError(f"write `rig bottle on` or `rig bottle off`, not '{state}'")
    home = open_lab(lab, by)
    chosen, when = shared.chosen(home, names, every, cage, cohort, where), shared.moment(home, at)

    def act() -> list[str]:
        groups.set_bottles(home, chosen, on=state.lower() == "on", when=when)
        since = f"{home.moment(when):%A %Y-%m-%d at %H:%M}"
        return [f"Bottle {state.lower()} since {since}: {', '.join(chosen) or 'nobody'}"]

    shared.once(home, act)


@app.command("taken-out")
def taken_out(
    names: SubjectIds = None, every: Every = False, by: By = None, lab: options.Lab = None
) -> None:
    """Record that an animal that needs no top-up is back in its cage."""
    from rig.lab.welfare import groups

    home = open_lab(lab, by)
    chosen = shared.chosen(home, names, every)

    def act() -> list[str]:
        groups.taken_out(home, chosen)
        return [f"Back in the cage: {', '.join(chosen) or 'nobody'}"]

    shared.once(home, act)


@app.command()
def limits(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]... [NAME=VALUE]...", help="Such as M12 daily_minimum=1.5mL."),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Their last day.")] = None,
    first: shared.From = None,
    reason: _Reason = "",
    end: Annotated[bool, typer.Option("--end", help="Go back to the lab's limits.")] = False,
    every: Every = False,
    cage: Cage = None,
    cohort: Cohort = None,
    where: Where = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Give animals water or weight limits of their own for a period, or list those."""
    from rig.lab.records.limits import described
    from rig.lab.welfare import groups

    home = open_lab(lab, by)
    names = [each for each in words or () if "=" not in each]
    typed = options.overrides_of([each for each in words or () if "=" in each])
    if not (typed or end or until or first or reason):
        shown = set(shared.chosen(home, names, True, cage, cohort, where))
        shared.print_table(
            (
                {
                    "subject": each.subject,
                    "from": each.day,
                    "until": each.says.until,
                    "limits": described(each.says.limits),
                    "by": each.who,
                    "reason": each.says.reason,
                }
                for each in groups.own_limits(home)
                if each.subject in shown
            ),
            "No animal has limits of its own.",
        )
        return
    chosen = shared.chosen(home, names, every, cage, cohort, where)
    last_day, first_day = shared.day(until, home, ahead=True), shared.day(first, home, ahead=True)

    def act() -> list[str]:
        if end and not (typed or until or first):
            ended = dict.fromkeys(each.subject for each in groups.end_limits(home, chosen))
            return [f"Back on the lab's limits: {', '.join(ended) or 'none had its own'}"]
        if end or not last_day:
            raise InputError("give limits with --until DATE and --reason, or else only --end")
        groups.set_limits(home, chosen, typed, last_day, reason, first_day)
        return [f"Until {last_day}, {described(typed)}: {', '.join(chosen)}"]

    shared.once(home, act)


@app.command()
def clock(
    was_ahead: Annotated[str | None, typer.Option(metavar="3days", help="By this much.")] = None,
    was_behind: Annotated[str | None, typer.Option(metavar="2h", help="By this much.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave their times as they are.")] = False,
    reason: _Reason = "",
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Once the computer's clock is right again, mend the times of what was entered by it."""
    from rig import units
    from rig.lab.upkeep import clock

    home = open_lab(lab, by)
    home.require()
    if (choices := sum(map(bool, (was_ahead, was_behind, keep)))) > 1:
        raise InputError("give one of --was-ahead, --was-behind and --keep")
    if not choices:
        say(f"This computer says that it is {home.now():%A %Y-%m-%d %H:%M}.")
        for option, ahead in (("--was-ahead", True), ("--was-behind", False)):
            if wrong := clock.misdated(home, ahead=ahead):
                entered = sorted(f"{each.entered:%Y-%m-%d %H:%M}" for each in wrong)
                span = f"entered from {entered[0]} to {entered[-1]}"
                say(f"{option} would move {counted(len(wrong), 'record')}, {span}.")
        return
    error_s = min(units.parse_as(was_ahead or was_behind or "0 s", "s"), 1e10)

    def act() -> list[str]:
        moved = clock.correct(home, timedelta(seconds=-error_s if was_behind else error_s), reason)
        return [f"{counted(len(moved), 'record')} moved; `rig welfare` shows how things now stand."]

    shared.once(home, act)
