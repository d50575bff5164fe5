"""Commands that set up a computer for Rig."""

import typer

from rig.cli import options

app = typer.Typer()


@app.command()
def shortcut(lab: options.Lab = None) -> None:
    """Put a shortcut on the desktop that opens the window on this lab."""
    from rig.lab.storage.folder import LabFolder
    from rig.system.shortcut import put_on_desktop

    folder = LabFolder.find(lab).path
    # -P: a folder called rig in the working directory is not the package.
    path = put_on_desktop("Rig", ["-P", "-m", "rig", "gui", "--lab", str(folder)])
    print(f"{path} opens the lab in {folder}")


@app.command("udev-rules")
def udev_rules() -> None:
    """Print the rules that let Linux users open the boards, and keep ModemManager off them."""
    from rig.boards.discovery import udev_rules

    print(udev_rules())
