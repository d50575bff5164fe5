"""Commands that run sessions, and those that look after a running or a cut-off one."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from rig.cli import options
from rig.errors import InputError

app = typer.Typer()


@app.command()
def run(
    protocol: options.ProtocolName,
    subject: Annotated[str, typer.Option(metavar="ID", help="The animal, or 'test'.")],
    box: options.BoxName = None,
    port: options.Port = None,
    valve_time: Annotated[
        str | None, typer.Option(metavar="30ms", help="An open time, in place of a calibration.")
    ] = None,
    seed: options.Seed = None,
    trials: options.Trials = None,
    settings: options.Settings = None,
    out: options.Out = None,
    lab: options.Lab = None,
) -> None:
    """Run a session on a board. Ctrl-C stops it cleanly."""
    from dataclasses import asdict

    from rig import units
    from rig.cli.progress import conclude, progress
    from rig.lab.folder import LabFolder
    from rig.session.address import address_of
    from rig.session.runner import run_session
    from rig.session.setup import Setup, new_seed
    from rig.task.check import load_task
    from rig.task.valves import Valves

    home = LabFolder.find(lab)
    overrides = options.overrides_of(settings, trials)
    task = load_task(protocol, box, overrides, [home.protocols], [home.boxes])
    if valve_time is None:
        raise InputError("the valves are not calibrated; give --valve-time")
    valves = Valves(fixed_time_s=units.parse_as(valve_time, "s"))
    address = address_of(task.box, port)
    seed = new_seed() if seed is None else seed
    setup = Setup(task, valves, subject, address.emulated, seed, notes={"address": asdict(address)})
    folder = out or home.session_folder(setup)
    with progress(folder, live=True):
        summary = run_session(setup, address.link(), folder)
    conclude(summary, folder)


@app.command()
def resume(session: options.SessionFolder, port: options.Port = None) -> None:
    """Continue a session that was cut off."""
    from rig.cli.progress import conclude, progress
    from rig.lab.resume import resume

    with progress(session, live=True):
        summary = resume(session, port)
    conclude(summary, session)


@app.command()
def tell(
    session: options.SessionFolder,
    command: Annotated[str, typer.Argument(help="pause, continue, stop, drop, note or set.")],
    words: Annotated[
        list[str] | None, typer.Argument(help="A drop's port, a note, or NAME=VALUE settings.")
    ] = None,
) -> None:
    """Pause, stop or change a running session, or give a free drop."""
    from rig.errors import suggest
    from rig.session import control

    details: dict[str, Callable[[], dict[str, Any]]] = {
        "pause": dict,
        "continue": dict,
        "stop": dict,
        "drop": lambda: {"port": " ".join(words or ()) or None},
        "note": lambda: {"text": " ".join(words or ())},
        "set": lambda: {"changes": options.overrides_of(words or [""])},
    }
    if command not in details:
        raise InputError(f"unknown command '{command}'{suggest(command, details)}")
    print(control.tell(session, {"do": command, **details[command]()}))


@app.command()
def tables(session: options.SessionFolder) -> None:
    """Write a session's tables anew from its journal, as for one that was cut off."""
    from rig.session.journal import require_journal
    from rig.session.tables import write_tables

    require_journal(session)
    print(f"{write_tables(session).trials} trials in {session}")


@app.command()
def ports() -> None:
    """List the boards that are plugged in. Nothing is written to any of them."""
    from rig.bpod.discovery import find_boards

    boards = find_boards()
    rows = [(each.serial_number, each.port, each.kind, each.status) for each in boards]
    for row in [("serial number", "port", "board", "status"), *rows] if rows else ():
        print("{:16} {:14} {:30} {}".format(*row))
    if not boards:
        print("No board is plugged in. `rig simulate vi` needs none.")
