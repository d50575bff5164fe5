"""`rig firmware`: Rig's own firmware for the Arduino Mega 2560."""

from typing import Annotated

import typer

app = typer.Typer()
_firmware = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(_firmware, name="firmware", help="Make an Arduino Mega 2560 into a board for Rig.")


@_firmware.command()
def flash(
    port: Annotated[str | None, typer.Option(help="The Arduino's serial port.")] = None,
) -> None:
    """Build the firmware and upload it, replacing the Arduino's present program."""
    from rig.boards.arduino.flash import flash

    flash(port, print)
