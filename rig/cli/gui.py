"""`rig gui`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.errors import InputError

app = typer.Typer()


@contextmanager
def _leaving_no_folder() -> Iterator[None]:
    """Where no desktop has given it a folder for its own files, Qt makes one as it starts."""
    import tempfile

    with tempfile.TemporaryDirectory() as lent:
        os.environ.setdefault("XDG_RUNTIME_DIR", lent)
        try:
            yield
        finally:
            if os.environ["XDG_RUNTIME_DIR"] == lent:
                del os.environ["XDG_RUNTIME_DIR"]


@app.command()
def gui(
    demo: Annotated[
        bool, typer.Option("--demo", help="A throwaway lab of simulated boxes, in place of yours.")
    ] = False,
    screenshot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the room as a .png and exit. It needs no display."),
    ] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Run a room of boxes from one window. Closing it leaves sessions running."""
    from rig.gui.application import make_application

    if screenshot and screenshot.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"a screenshot is a .png or a .jpg file, not {screenshot.name}")
    if screenshot and not screenshot.parent.is_dir():
        raise InputError(f"cannot write {screenshot}: there is no folder {screenshot.parent}")
    with _leaving_no_folder() if screenshot else nullcontext():
        application = make_application(or_offscreen=screenshot is not None)
    from rig.gui.main import open_demo, open_lab

    if demo:
        open_demo(application, screenshot)
    else:
        open_lab(application, shared.open_lab(lab, by), screenshot, named=bool(by and by.strip()))
