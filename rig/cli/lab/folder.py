"""Commands for the lab folder as a whole."""

from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import open_lab, print_table
from rig.cli.terminal import say
from rig.errors import InputError

app = typer.Typer()
_box = shared.group()


@app.command()
def init(
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="From your licence, such as stop_below=75%."),
    ] = None,
    lab: options.Lab = None,
) -> None:
    """Make the lab folder, asking for your licence's limits. Nothing that is there is changed."""
    home, limits = open_lab(lab), options.overrides_of(limit)
    is_new = not home.folder.settings.exists()
    if is_new and not limits and shared.at_terminal():
        limits = _ask_limits()
    home.create(limits)
    say(f"The lab is in {home.folder.path}")
    if is_new and not limits:
        say("Its limits are examples: set lab.yaml there to your animal licence.")
    say("`rig box add` adds a box, and `rig subject add` an animal.")


def _ask_limits() -> dict[str, str]:
    from rig.lab.lab import example_settings
    from rig.lab.storage.settings import LICENCE_QUESTIONS, value_in, with_limits

    say("What does your animal licence say? Enter keeps the example.")
    example, answers = example_settings(), dict[str, str]()
    for key, question in LICENCE_QUESTIONS.items():
        while key not in answers:
            typed = typer.prompt(question, value_in(example, key))
            try:
                with_limits(example, {**answers, key: typed})
            except InputError as error:
                say(str(error))
            else:
                answers[key] = typed
    return answers


app.add_typer(_box, name="box", help="Set up the lab's boxes and devices.", no_args_is_help=True)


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

    home = open_lab(lab)
    box = boxes.save(home, name, {"serial_number": serial, "port": port}, like)
    say(box.document.name)
    if lacking := ", ".join(boxes.not_copied(home, box, like)):
        say(f"Left out, since another box works them: {lacking}. Put this box's own in its file.")


@_box.command("add-device")
def add_device(
    box: Annotated[str, typer.Argument(metavar="BOX")],
    kind: Annotated[str, typer.Argument(metavar="KIND", help="Such as hifi or encoder.")],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="As protocols will call it.")
    ] = None,
    module: Annotated[
        int | None, typer.Option(metavar="N", help="The board's module port.")
    ] = None,
    serial: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Its own, as `rig ports` shows it.")
    ] = None,
    settings: Annotated[
        str, typer.Option(metavar="TEXT", help='Any others, such as "rate: 48 kHz".')
    ] = "",
    lab: options.Lab = None,
) -> None:
    """Enter a device in a box's file. Nothing is written to the device."""
    from rig.boards.discovery import find_boards, find_others
    from rig.lab.upkeep import box_devices

    given = {"module": module, "serial_number": serial}
    entry = {key: value for key, value in given.items() if value is not None}
    entry |= box_devices.settings_typed(settings)
    plugged = [*find_boards(), *find_others()] if "serial_number" in entry else []
    saved = box_devices.add(open_lab(lab), box, kind, name, entry, plugged)
    say(f"{saved.document.name}; `rig doctor --box {box}` tests it")


@_box.command("remove-device")
def remove_device(
    box: Annotated[str, typer.Argument(metavar="BOX")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
    lab: options.Lab = None,
) -> None:
    """Take a device out of a box's file."""
    from rig.lab.upkeep import box_devices

    say(box_devices.remove(open_lab(lab), box, name).document.name)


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
    keep_weight: Annotated[
        bool, typer.Option("--keep-weight", help="The weight typed with it was the right animal's.")
    ] = False,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Give a session that ran under the wrong id to the right subject."""
    from rig.lab.resume import lab_of
    from rig.lab.upkeep import repair

    home = open_lab(lab or lab_of(session), by)
    done = repair.reassign(home, session, subject, reason, with_weight=not keep_weight)
    say(f"The session has gone from {done.was} to {subject}, and is in {done.folder}")
    for name, decision in done.decisions.items():
        say(f"{name}: {decision.words}")


@app.command()
def swap(
    one: shared.SubjectId,
    other: shared.SubjectId,
    reason: shared.Reason,
    day: shared.Day = None,
    with_weights: Annotated[
        bool, typer.Option("--with-weights", help="The weights typed with them were swapped too.")
    ] = False,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Two animals were in each other's boxes: exchange their sessions, even while they run."""
    from rig.lab.upkeep import repair

    home = open_lab(lab, by)
    when = shared.day(day, home)

    def act() -> list[str]:
        made = repair.swap(home, one, other, reason, when, with_weights=with_weights)
        weights = "with their weights" if with_weights else "and each keeps its weight"
        lines = [f"{name}: {decision.words}" for name, decision in made.items()]
        return [f"{one} and {other} have exchanged their sessions, {weights}.", *lines]

    shared.once(home, act, then=lambda: repair.finish_swap(home, one, other))


@app.command()
def people(
    add: Annotated[list[str] | None, typer.Option(metavar="NAME")] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="NAME")] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """List the lab's people, whom the window offers as who is at work."""
    from rig.lab.records import people

    home = open_lab(lab, by)
    home.require()

    def act() -> list[str]:
        for name in remove or ():
            people.remove(home, name)
        for name in add or ():
            people.add(home, name)
        return people.everyone(home) or ["Nobody is listed; `rig people --add NAME` lists someone."]

    if add or remove:
        shared.once(home, act)
    else:
        say(*act())


@app.command()
def rebuild(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="More sessions to take in.")
    ] = None,
    lab: options.Lab = None,
) -> None:
    """Derive the sessions and their water anew from the journals."""
    from rig.lab.upkeep import repair

    home = open_lab(lab)
    was_lost = not home.exists
    done = repair.rebuild(home, folders or ())
    if done.set_aside:
        say(f"The damaged database is now {done.set_aside}")
    say(f"Sessions put on record: {done.sessions}")
    if done.recovered:
        say(f"Recovered from journals alone: {', '.join(done.recovered)}")
        say("Check their stages. Journals hold no top-ups, and calibrations must be made again.")
    if was_lost or done.set_aside:
        say("An animal that has had no session is in no journal: add it again, or it is forgotten.")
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
