"""Commands for the lab folder as a whole. The other lab commands are mounted here."""

from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options
from rig.cli.lab import calibrate, colony, shared, status, subjects, upkeep, water
from rig.cli.lab.shared import open_lab, print_table
from rig.cli.terminal import say

app = typer.Typer()
_box = shared.group()


@app.command()
def init(lab: options.Lab = None) -> None:
    """Make the lab folder. Nothing that is there is changed."""
    home = open_lab(lab)
    home.create()
    say(f"The lab is in {home.folder.path}")
    say("Set lab.yaml there to your animal licence, then add a box with `rig box add`.")


app.add_typer(_box, name="box", help="Add and list the lab's boxes.", no_args_is_help=True)
for _module in (subjects, colony, water, calibrate, upkeep, status):
    app.add_typer(_module.app)


@_box.command("add")
def add_box(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    serial: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="The board's, as `rig ports` shows it.")
    ] = None,
    port: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="For a board with no serial number.")
    ] = None,
    like: Annotated[str, typer.Option(metavar="BOX", help="Copy this box's wiring.")] = "default",
    lab: options.Lab = None,
) -> None:
    """Write a box file. Edit it if the wiring differs."""
    from rig.lab import boxes

    box = boxes.save(open_lab(lab), name, {"serial_number": serial, "port": port}, like)
    say(box.document.name)


@_box.command("list")
def list_boxes(lab: options.Lab = None) -> None:
    """List the boxes, with their boards and ports."""
    from rig.lab import boxes

    home = open_lab(lab)
    print_table(
        (
            {
                "box": box.name,
                "board": box.file.serial_number or box.file.port,
                "ports": ", ".join(f"{name} {n}" for name, n in box.file.ports.items()),
            }
            for box in (boxes.load(home, name) for name in boxes.names(home))
        ),
        "The lab has no box yet; `rig box add` adds one.",
    )


@app.command()
def reassign(
    session: options.SessionFolder,
    subject: shared.SubjectId,
    reason: shared.Reason,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Give a session that ran under the wrong id to the right subject."""
    from rig.lab.resume import lab_of
    from rig.lab.upkeep import repair

    done = repair.reassign(open_lab(lab or lab_of(session), by), session, subject, reason)
    say(f"The session has gone from {done.was} to {subject}, and is in {done.folder}")
    for name, decision in done.decisions.items():
        say(f"{name}: {decision.words}")


@app.command()
def rebuild(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="More sessions to take in.")
    ] = None,
    lab: options.Lab = None,
) -> None:
    """Derive the sessions and their water anew from the journals."""
    from rig.lab.upkeep import repair

    done = repair.rebuild(open_lab(lab), folders or ())
    if done.set_aside:
        say(f"The damaged database is now {done.set_aside}")
    say(f"Sessions put on record: {done.sessions}")
    if done.recovered:
        say(f"Recovered from journals alone: {', '.join(done.recovered)}")
        say("Check their stages. Journals hold no top-ups, and calibrations must be made again.")
    for problem in done.problems:
        print(problem)
    raise typer.Exit(1 if done.problems else 0)


@app.command()
def backup(
    destination: Annotated[
        Path | None, typer.Argument(metavar="[DEST]", help="[default: where the last one went]")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Also read back every earlier copy.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="This lab replaces the one that made the backup.")
    ] = False,
    lab: options.Lab = None,
) -> None:
    """Copy all that is new in the lab folder, with checksums. Sessions may be running."""
    from rig.lab.upkeep.backup import backup

    done = backup(open_lab(lab), destination, verify=verify, take_over=take_over)
    for name in done.repaired:
        say(f"The copy of {name} was missing or damaged")
    for name in done.lost:
        say(f"The copy of {name} is missing or damaged, and the lab no longer has the original")
    for failure in done.failures:
        say(f"Not copied: {failure}")
    say(
        f"{done.copied} files copied ({done.copied_bytes / 1e6:.1f} MB), {done.unchanged} "
        f"unchanged, {len(done.failures) + len(done.lost)} failed, in {done.destination}"
    )
    raise typer.Exit(1 if done.failures or done.lost else 0)
