"""The `rig` command. Each module here is a thin shell that imports its subject when called."""

import os
import sys
from typing import Annotated

import typer

from rig import __version__
from rig.cli.contents import CommandsByJob
from rig.cli.lab.shared import remind_of_colony
from rig.cli.terminal import inert_output
from rig.errors import RigError, explained

# The analyses share their work between processes. On their small matrices OpenBLAS's own threads
# only spin, which on a busy computer costs many times the work. It reads this as it is loaded.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Or pydantic reads the entry points of every installed package, for 25 ms of each launch.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")

app = typer.Typer(
    help="Run rodent behaviour boxes on Bpod and Arduino hardware, or on a simulated board.",
    no_args_is_help=True,
    epilog="`rig COMMAND --help` says more about one command.",
    cls=CommandsByJob,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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
            app(prog_name="rig", windows_expand_args=False)
        except (RigError, OSError) as error:
            failure = explained(error)
            print(failure, file=sys.stderr)
            sys.exit(failure.exit_status)
        finally:
            remind_of_colony()
