"""The `rig` command. Each module here is a thin shell that imports its subject when called."""

import io
import os
import sys
from typing import Annotated

import typer

from rig import __version__
from rig.cli import authoring, data, firmware, game, gui, nightly, sessions, simulation
from rig.cli.analysis import recorded
from rig.cli.lab import folder
from rig.errors import RigError

app = typer.Typer(
    help="Run rodent behaviour boxes on Bpod and Arduino hardware, or on a simulated board.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (
    simulation,
    sessions,
    authoring,
    folder,
    nightly,
    gui,
    game,
    recorded,
    data,
    firmware,
):
    app.add_typer(_module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show Rig's version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, or under pythonw on Windows
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may have no µ
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rig")
    except RigError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}" if error.filename else error, file=sys.stderr)
        sys.exit(1)
