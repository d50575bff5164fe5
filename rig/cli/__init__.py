"""The `rig` command. Each module here is a thin shell that imports its subject when called."""

import sys
from typing import Annotated

import typer

from rig import __version__
from rig.cli import (
    authoring,
    computer,
    data,
    diagnosis,
    firmware,
    game,
    gui,
    nightly,
    sessions,
    simulation,
)
from rig.cli.analysis import recorded
from rig.cli.lab import folder
from rig.cli.lab.shared import remind_of_colony
from rig.cli.terminal import inert_output
from rig.cli.windows_paths import expand_paths_of
from rig.errors import RigError, explained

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
    diagnosis,
    computer,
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
    """Run the command in `sys.argv`, and explain any failure that is not a bug."""
    with inert_output():
        try:
            if sys.platform == "win32":
                expand_paths_of(app)
            app(prog_name="rig", windows_expand_args=False)
        except (RigError, OSError) as error:
            failure = explained(error)
            print(failure, file=sys.stderr)
            sys.exit(failure.exit_status)
        finally:
            remind_of_colony()
