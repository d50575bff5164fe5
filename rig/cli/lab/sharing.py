"""`rig colony` and `rig sync`: one colony on many computers."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, SubjectId, print_table
from rig.cli.lab.welfare import print_concerns
from rig.cli.terminal import say
from rig.errors import RigError
from rig.units import counted

if TYPE_CHECKING:
    from pathlib import Path

    from rig.lab.lab import Lab
    from rig.lab.sharing.exchange import Exchanged

app = typer.Typer()
_colony = shared.group()
app.add_typer(
    _colony, name="colony", help="Share the records with other computers.", no_args_is_help=True
)

_File = Annotated[str, typer.Argument(metavar="FILE", help="Such as lab.yaml or protocols/a.yaml.")]


@app.command()
@shared.brief()
def sync(by: By = None, lab: options.Lab = None) -> None:
    """Exchange records with the colony, once. Exits with 1 if that fails, or an id clashes."""
    from rig.lab.sharing.exchange import exchange

    home = _joined(lab, by)
    _report(home, exchange(home, wait_s=home.wait_s))


@_colony.command()
@shared.brief()
def join(
    url: Annotated[str, typer.Argument(metavar="URL", help="postgresql://USER@HOST/DATABASE")],
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Link this lab to a PostgreSQL database, and exchange all that either has."""
    from rig.lab.lab import Lab
    from rig.lab.sharing import membership
    from rig.lab.sharing.address import ServerAddress

    home, address = Lab.at(lab, by), ServerAddress.from_url(url)
    if "password" not in address.parameters and shared.at_terminal():
        prompt = "The database's password, or nothing if it needs none"
        if typed := typer.prompt(prompt, "", show_default=False, hide_input=True):
            address = ServerAddress(address.parameters | {"password": typed})
    done = membership.join(home, address)
    say(f"Joined {address}.")
    _report(home, done)
    say("To keep in step, leave the window or `rig serve` running, or run `rig sync`.")


@_colony.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    lab: options.Lab = None,
) -> None:
    """Show the last exchange, what is not sent yet, and what the other computers last said."""
    import msgspec

    from rig.lab.records.colony_state import span
    from rig.lab.sharing import membership
    from rig.lab.welfare.colony_checks import about_sharing

    home = _joined(lab)
    state = membership.joined(home)
    if as_json:
        keys = ("server", "exchanged", "age_s", "fresh", "unsent", "error", "clashes", "others")
        report = {"format": 1} | {key: getattr(state, key) for key in keys}
        print(msgspec.json.format(msgspec.json.encode(report).decode()))
        return
    say(f"Joined to {state.server}.", state.summary)
    print_concerns(about_sharing(home, state))
    print_table(
        (
            {
                "computer": each.name,
                "last heard": f"{span(each.silent_s + (state.age_s or 0))} ago",
                "running": ", ".join(f"{e.subject} in {e.box}" for e in each.running),
            }
            for each in state.others
        ),
        "No other computer has been heard of.",
    )


@_colony.command()
def same(
    names: Annotated[list[str], typer.Argument(metavar="ID...")],
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Settle a clash of ids: it is one animal, and its two records are joined."""
    from rig.lab.sharing import clashes

    home = _joined(lab, by)
    for name in names:
        say(f"{clashes.same_animal(home, name)} is one animal, with both records.")
    _pass_on(home)


@_colony.command()
def rename(
    name: SubjectId,
    new: Annotated[str, typer.Argument(metavar="NEW_ID", help="For this computer's animal.")],
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Settle a clash of ids: they are two animals, and this computer's gets another id."""
    from rig.lab.sharing import clashes

    home = _joined(lab, by)
    new = clashes.rename(home, name, new)
    _pass_on(home, f"This computer's {name} is now {new}. Change its cage's card.")


@_colony.command()
def keep(file: _File, by: By = None, lab: options.Lab = None) -> None:
    """Settle a file that was changed on two computers: as it is here now, all will have it."""
    from rig.lab.sharing import shared_files
    from rig.lab.sharing.exchange import one_at_a_time

    home = _joined(lab, by)
    with one_at_a_time(home):
        name = shared_files.keep(home, file)
    _pass_on(home, f"{name}, as it is here, is the colony's.")


@_colony.command()
def remove(file: _File, by: By = None, lab: options.Lab = None) -> None:
    """Remove a protocol or curriculum from every computer. One that is only deleted comes back."""
    from rig.lab.sharing import shared_files
    from rig.lab.sharing.exchange import one_at_a_time

    home = _joined(lab, by)
    with one_at_a_time(home):
        name = shared_files.remove(home, file)
    _pass_on(home, f"Removed {name}.")


@_colony.command()
def forget(
    computer: Annotated[str, typer.Argument(help="As `rig colony status` names it.")],
    lab: options.Lab = None,
) -> None:
    """Take a computer that is gone off the list. What it entered stays."""
    from rig.lab.sharing import membership

    home = _joined(lab)
    membership.forget(home, computer)
    _pass_on(home, f"Forgot {computer}.")


@_colony.command()
def leave(lab: options.Lab = None) -> None:
    """Stop sharing. This computer and the colony both keep all the records that they have."""
    from rig.lab.sharing import membership

    unsent = membership.leave(_joined(lab))
    say("This lab has left the colony, and no longer has its password.")
    if unsent:
        say(f"The colony never got {counted(unsent, 'fact')}; joining again would send them.")


def _joined(path: "Path | None", by: str | None = None) -> "Lab":
    from rig.lab.lab import Lab
    from rig.lab.sharing import membership

    home = Lab.at(path, by)
    membership.joined(home)
    return home


def _pass_on(home: "Lab", *done: str) -> None:
    """The change is made, whether or not the colony can be told now."""
    from rig.lab.sharing.exchange import exchange

    say(*done)
    if error := exchange(home).error:
        print(f"The colony will be told at the next exchange: {error}", file=sys.stderr)


def _report(home: "Lab", done: "Exchanged") -> None:
    from rig.lab.sharing import membership
    from rig.lab.welfare import colony_checks, standing

    state = membership.joined(home)
    if done.error:
        raise RigError(f"{done.error}\n{state.summary}")
    say(f"Sent {counted(done.sent, 'fact')}, and received {done.received:,}.")
    print_concerns(colony_checks.about_sharing(home, state))
    if done.received and (contested := list(colony_checks.contests(home))):
        found = standing.welfare(home, contested).concerns
        print_concerns(each for each in found if each.kind == "entered_apart")
    if state.clashes:
        raise typer.Exit(1)
