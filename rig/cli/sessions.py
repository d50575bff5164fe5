"""Commands that run sessions, and those that look after a running or a cut-off one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.welfare import print_concerns
from rig.errors import InputError, RigError, suggest

if TYPE_CHECKING:
    from rig.lab.lab import Lab
    from rig.lab.planning import Plan, Request
    from rig.lab.running import Result
    from rig.session.commands import Command

app = typer.Typer()

_Session = Annotated[
    Path, typer.Argument(metavar="SESSION", help="A session's folder, or its subject or box.")
]


@app.command()
def run(
    subject: Annotated[str, typer.Option(metavar="ID", help="The animal, or 'test'.")],
    protocol: Annotated[
        str | None,
        typer.Argument(
            metavar="[PROTOCOL]", help="A file or a name. [default: the subject's stage]"
        ),
    ] = None,
    box: options.BoxName = None,
    port: options.Port = None,
    weight: Annotated[
        str | None, typer.Option(metavar="GRAMS", help="Today's weight, to record.")
    ] = None,
    valve_time: Annotated[
        str | None, typer.Option(metavar="30ms", help="An open time, in place of a calibration.")
    ] = None,
    seed: options.Seed = None,
    trials: options.Trials = None,
    settings: options.Settings = None,
    out: options.Out = None,
    yes: shared.Yes = False,
    confirm: shared.Confirm = None,
    override: shared.Override = "",
    plan: Annotated[
        bool, typer.Option("--plan", help="Only show what would run, and what is in the way.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Run it in the background; see `rig status`.")
    ] = False,
    mouse: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A dry run: a virtual animal in a simulated box."),
    ] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Of a dry run. [default: as fast as it can]")
    ] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Run a session on a board. Ctrl-C stops it cleanly."""
    with shared.brief():
        from rig import units
        from rig.cli.progress import progress
        from rig.lab import planning, running

    home = shared.open_lab(lab, by)
    request = planning.Request(
        subject,
        box,
        protocol,
        options.overrides_of(settings, trials),
        weight_g=shared.grams(weight) if weight else None,
        port=port,
        valve_time_s=None if valve_time is None else units.parse_as(valve_time, "s"),
        seed=seed,
        out=out,
        mouse=mouse,
        speed=speed,
    )
    if shared.at_terminal() and not (plan or weight or yes or "unweighed" in (confirm or ())):
        request = _with_weight(home, request)
    if plan or detach:
        _show(made := planning.plan(home, request), every_concern=plan)
        if plan:
            raise typer.Exit(int(any(each.level == "refuse" for each in made.concerns)))
        from rig.lab.detached import launch

        print(shared.asking(partial(launch, home, request), yes, confirm, override))
        return
    with shared.brief():
        ready = shared.asking(partial(running.prepare, home, request), yes, confirm, override)
    if ready.plan.subject:
        _show(ready.plan, every_concern=False)
    with progress(ready.folder, live=not mouse or speed is not None):
        result = ready.run()
    _conclude(home, result)


def _with_weight(home: "Lab", request: "Request") -> "Request":
    """Ask for today's weight if there is none, unless the session would be refused anyway."""
    from rig.lab import planning

    concerns = planning.plan(home, request).concerns
    unweighed = next((each for each in concerns if each.key == "unweighed"), None)
    if not unweighed or any(each.level == "refuse" for each in concerns):
        return request
    question = f"{unweighed.text}. Its weight in g, or nothing to skip"
    while typed := typer.prompt(question, "", show_default=False).strip():
        try:
            weighed = replace(request, weight_g=shared.grams(typed))
            planning.plan(home, weighed)
        except InputError as error:
            print(error)
        else:
            return weighed
    return request


def _folder_of(session: Path, lab: Path | None, state: Literal["running", "cut off"]) -> Path:
    from rig.journal.file import JOURNAL
    from rig.named_files import is_file

    if len(session.parts) != 1 or is_file(session / JOURNAL):
        return session
    from rig.lab.lab import Lab
    from rig.lab.records.claims import session_named

    return session_named(Lab.at(lab), session.name, state)  # it books nothing, so cannot be held up


def _show(plan: "Plan", *, every_concern: bool) -> None:
    from rig.lab.records.columns import ear_mark

    print_concerns(plan.standing)
    task, stage = plan.task, f", stage {plan.stage}" if plan.stage else ""
    name = plan.subject.id if plan.subject else "test"
    mark = f" (ear mark {found})" if (found := ear_mark(plan.columns)) else ""
    print(f"{name}{mark} in {task.box.name}: {task.protocol.name}{stage}")
    if plan.weight:
        print(f"  weighed {plan.weight}, on {plan.weight.day}")
    for key, parameter in task.parameters.items():
        origin = {"protocol": "", "stage": " (from the stage)", "set": " (from --set)"}
        origin["carried"] = " (carried)"
        origin["subject"] = f" ({name}'s own)"
        print(f"  {key} = {parameter.text}{origin[plan.origins[key]]}")
    for key, was, now in plan.differences:
        print(f"Changed since last time: {key}, from {was} to {now}")
    for change in plan.logic_changes:
        print(f"  {change}")
    for concern in plan.concerns:
        if every_concern or concern.level == "note":
            key = f" ({concern.key})" if concern.level == "confirm" else ""
            print(f"{concern.level.capitalize()}{key}: {concern.text}")
    print(end="", flush=True)


def _conclude(home: "Lab", result: "Result") -> None:
    from rig.cli.progress import conclude
    from rig.lab.welfare import water

    more = [f"Warning: {each}" for each in result.warnings]
    if result.decision:
        more.append(result.decision.words)
    if result.recorded:
        try:
            day = water.day_of(home, result.summary.subject)
            total, due = water.millilitres(day.total_ul), water.millilitres(day.due_ul)
            if day.doubtful_ul:
                total += f", not counting {day.doubtful_ul:g} uL that was not seen to be drunk"
            if day.had_bottle:
                due += ", as by the records it has had a bottle today"
            more.append(f"Water today: {total}; top-up due: {due}")
        except RigError as error:
            more.append(f"The top-up cannot be worked out: {error}")
    conclude(result.summary, result.folder, more)


@app.command()
def resume(
    session: _Session,
    port: options.Port = None,
    yes: shared.Yes = False,
    confirm: shared.Confirm = None,
    override: shared.Override = "",
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Continue a session that was cut off."""
    from rig.cli.progress import progress
    from rig.lab.concerns import Answers
    from rig.lab.resume import lab_of, resume

    shared.open_lab(lab)  # a session that has just died is booked, and can then be named
    session = _folder_of(session, lab, "cut off")
    home = shared.open_lab(lab or lab_of(session), by)

    def go_on(answers: Answers) -> "Result":
        with progress(session, live=True):
            return resume(home, session, port, answers)

    _conclude(home, shared.asking(go_on, yes, confirm, override))


@app.command()
def tell(
    session: _Session,
    command: Annotated[
        str, typer.Argument(help="pause, continue, stop, drop, next-block, note or set.")
    ],
    words: Annotated[
        list[str] | None, typer.Argument(help="A drop's port, a note, or NAME=VALUE settings.")
    ] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Pause, stop or change a running session, or give a free drop."""
    from rig.lab.lab import login_name
    from rig.session import control

    meant = _command_of(command, words or [], by or login_name())
    print(control.tell(_folder_of(session, lab, "running"), meant))


def _command_of(verb: str, words: list[str], by: str) -> "Command":
    """The command that was typed. Words that it has no use for are refused, never dropped."""
    from rig.session import commands

    bare: dict[str, Callable[..., Command]] = {
        "pause": commands.PauseCommand,
        "continue": commands.ContinueCommand,
        "stop": commands.StopCommand,
    }
    text = " ".join(words)
    if verb in bare:
        if words:
            later = "; to stop later, set a limit: `set stop.trials=100`" if verb == "stop" else ""
            raise InputError(f"nothing was done: '{verb}' takes no words, but got '{text}'{later}")
        return bare[verb](by=by)
    if verb == "drop":
        if len(words) > 1:
            raise InputError(f"nothing was done: 'drop' takes only a port, but got '{text}'")
        return commands.DropCommand(text or None, by=by)
    if verb == "next-block":
        if len(words) > 1:
            raise InputError(f"nothing was done: 'next-block' takes only a name, but got '{text}'")
        return commands.NextBlockCommand(text or None, by=by)
    if verb == "note":
        if not text.strip():
            raise InputError("'note' needs the text to record")
        return commands.NoteCommand(text, by=by)
    if verb == "set":
        return commands.SetCommand(options.overrides_of(words or [""]), by=by)
    known = [*bare, "drop", "next-block", "note", "set"]
    raise InputError(f"unknown command '{verb}'{suggest(verb, known)}")


@app.command()
def tables(session: options.SessionFolder) -> None:
    """Write a session's tables anew from its journal, as for one that was cut off."""
    from rig.journal.file import require_journal
    from rig.journal.tables import waiting_tables, write_tables

    require_journal(session)
    summary = write_tables(session, if_whole=True)
    if waiting_tables(session):
        raise typer.Exit(1)
    print(f"{summary.trials} trials in {session}")
    if damaged := summary.quality.damaged_lines:
        print(f"Damaged lines in the journal were left out: {damaged}.")


@app.command()
def ports(lab: options.Lab = None) -> None:
    """List the boards and devices that are plugged in. Nothing is written to any of them."""
    from rig.boards.board_ids import typeable
    from rig.boards.discovery import find_boards, find_others
    from rig.lab.lab import Lab
    from rig.lab.upkeep.box_devices import owners

    boards = find_boards()
    found = [*boards, *find_others()]
    known = owners(Lab.at(lab)) if found else {}
    rows = []
    for each in found:
        status = each.status
        if owner := known.get(each.serial_number):
            is_device = each.may_be_device and not owner.startswith("the board")
            status = owner if is_device else f"{status}; {owner}"
        rows.append((typeable(each.serial_number), each.port, each.kind, status))
    for row in [("serial number", "port", "board", "status"), *rows] if rows else ():
        print("{:16} {:14} {:30} {}".format(*row))
    if not boards:
        print("No board is plugged in. `rig simulate vi` needs none.")
    elif any(each.may_be_device and each.serial_number not in known for each in found):
        print("`rig box add-device` enters a module or another device in a box's file.")
