"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from rig.errors import InputError

MAX_SEED = 2**53

ProtocolName = Annotated[
    str, typer.Argument(metavar="PROTOCOL", help="A file, or a shipped or lab protocol's name.")
]
SessionFolder = Annotated[Path, typer.Argument(metavar="SESSION", help="A session's folder.")]
Lab = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The lab folder. [default: RIG_LAB, or Documents/Rig]"),
]
BoxName = Annotated[
    str | None, typer.Option("--box", metavar="NAME", help="A box file, or a box's name.")
]
BoardName = Annotated[
    str | None, typer.Option("--board", metavar="B", help="A board, from r0.5-v22 to r2plus-v23.")
]
MouseName = Annotated[
    str | None,
    typer.Option(
        "--mouse",
        metavar="NAME",
        help="dt, expert, explorer, tireless, naive, fast, rat or a file. [default: dt]",
    ),
]
Port = Annotated[str | None, typer.Option(metavar="DEVICE", help="The board's serial port.")]
Seed = Annotated[
    int | None,
    typer.Option(min=0, max=MAX_SEED, metavar="N", help="The same seed gives the same draws."),
]
Trials = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Stop after this many trials.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Set a parameter, or a limit such as stop.water."
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The session's own, empty folder.")]


def overrides_of(settings: list[str] | None, trials: int | None = None) -> dict[str, str]:
    overrides = {} if trials is None else {"stop.trials": str(trials)}
    for setting in settings or ():
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (name and equals and value):
            raise InputError(f"write a setting as NAME=VALUE, such as reward=3uL, not '{setting}'")
        overrides[name] = value
    return overrides
