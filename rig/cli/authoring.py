"""Commands for people who write protocols."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options
from rig.errors import InputError
from rig.text import text_table

app = typer.Typer()


@app.command()
def check(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Paths, or names such as vi.")
    ],
    box: options.BoxName = None,
    board: options.BoardName = None,
    settings: options.Settings = None,
    lab: options.Lab = None,
) -> None:
    """Find every mistake in protocols, boxes and any other YAML files that Rig reads."""
    from rig.authoring import Checker, Kinds, other_kinds
    from rig.lab.storage.folder import LabFolder
    from rig.yamlfile import FileProblems

    def others() -> Kinds:
        from rig.game.settings import check_game, is_game_file

        return {"game": (is_game_file, check_game), **other_kinds()}

    checker = Checker(LabFolder.find(lab), box, board, options.overrides_of(settings), others)
    status, said = 0, set[object]()
    for name in files:
        try:
            print(f"OK {checker.check(name)}")
        except FileProblems as error:
            # Files that extend one protocol, or share one box, share its problems.
            print(*(f"{each}\n" for each in error.problems if each not in said), sep="", end="")
            said.update(error.problems)
            status = max(status, 1)
        except InputError as error:
            print(error, file=sys.stderr)
            status = 2
    raise typer.Exit(status)


@app.command()
def diagram(
    protocol: options.ProtocolName,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An .svg, .png or .pdf file. [default: NAME.svg]"),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the file if it exists.")
    ] = False,
    box: options.BoxName = None,
    settings: options.Settings = None,
    lab: options.Lab = None,
) -> None:
    """Draw a protocol's states as a picture."""
    from rig.formats.diagram_export import save_diagram
    from rig.lab.storage.folder import LabFolder
    from rig.task.check import load_task

    home = LabFolder.find(lab)
    task = load_task(protocol, box, options.overrides_of(settings), [home.protocols], [home.boxes])
    path = out or Path(f"{task.protocol.name}.svg")
    save_diagram(task, path, replace=replace)
    print(path)


@app.command()
def new(
    name: Annotated[
        str | None, typer.Argument(help="A name in the lab's protocols, or a file's path.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="PROTOCOL", help="Where to start. [default: follow_light]"),
    ] = None,
    extend: Annotated[
        bool, typer.Option("--extend", help="Write only 'extends', in place of a copy.")
    ] = False,
    lab: options.Lab = None,
) -> None:
    """Start a protocol from another. With no name, list all that --from can take."""
    from rig.authoring import list_protocols, new_protocol
    from rig.lab.storage.folder import LabFolder

    home = LabFolder.find(lab)
    if name is not None:
        print(new_protocol(name, source, home, extend=extend))
    elif source or extend:
        raise InputError(f"name the new protocol: rig new my_task --from {source or 'vi'}")
    else:
        rows = [
            {"Protocol": each.name, "From": each.origin, "What it is": each.about}
            for each in list_protocols(home)
        ]
        print(text_table(rows))
        print("\nTo start from one: rig new NAME --from PROTOCOL")


@app.command()
def schema() -> None:
    """Print the JSON Schema of protocols, for editors."""
    from rig.authoring import schema_text

    print(schema_text(), end="")
