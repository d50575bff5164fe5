"""`rig serve`, and the commands that set up its alerts and its page."""

import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab.shared import at_terminal
from rig.cli.terminal import say
from rig.errors import InputError

if TYPE_CHECKING:
    pass

app = typer.Typer()
_TRY_PORT_S = 3.0


@app.command()
def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="The page's port. [default: 8750]"),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Where the page listens. [default: 127.0.0.1]"),
    ] = None,
    # For the window: go on whatever is wrong, and end when the input closes.
    companion: Annotated[bool, typer.Option("--companion", hidden=True)] = False,
    lab: options.Lab = None,
) -> None:
    """Keep watch until stopped: sync with the colony, send alerts and serve the web page."""
    from rig.lab.lab import Lab
    from rig.lab.watch.keeper import Keeper
    from rig.lab.watch.settings import check_alerts, load_alerts
    from rig.system.stopping import on_any_stop
    from rig.web.server import PageServer, PortTaken

    home = Lab.at(lab)
    keeper = Keeper(home, _log)
    stop = _Stop()
    given = {"port": port, "host": host}
    given = {name: value for name, value in given.items() if value is not None}
    server = address = refusal = None
    if companion:
        threading.Thread(target=stop.when_input_closes, daemon=True).start()
    else:
        if not home.folder.alerts.exists():  # with it, a lost lab is something to send word of
            home.require()
        settings = check_alerts(home.folder.alerts)
        server = PageServer(keeper, settings.page.model_copy(update=given))
        try:
            address = server.listen()
        except PortTaken as error:
            if port is not None:
                raise
            _log(f"The page will be served once it can be: {error}, such as Rig's window")
        _log(f"Keeping watch over {home.folder.path}")
        if not settings.to:
            _log(f"No alerts are sent, since no destination is named in {home.folder.alerts}")
    with on_any_stop(stop.ask), keeper:
        while not address and not stop.is_asked:
            try:
                server = server or PageServer(keeper, load_alerts(home.folder.alerts).page)
                address = server.listen()
            except InputError as error:
                if not isinstance(error, PortTaken) and str(error) != refusal:
                    print(f"The web page is not served: {error}", file=sys.stderr, flush=True)
                refusal = str(error)
                stop.wait(_TRY_PORT_S)
        if server and address:
            _log(f"The page is at {address}")
            server.serve_until(stop.wait)


class _Stop:
    """A plain flag, since a signal's handler that took a lock could wait on its own thread."""

    def __init__(self) -> None:
        self.is_asked = False

    def ask(self, _by: str = "") -> None:
        self.is_asked = True

    def wait(self, seconds: float = 0.25) -> bool:
        until = time.monotonic() + seconds
        while not self.is_asked and time.monotonic() < until:
            time.sleep(0.25)
        return self.is_asked

    def when_input_closes(self) -> None:
        from rig.system.children import wait_for_end_of_input

        wait_for_end_of_input()
        self.ask()


def _log(line: str) -> None:
    with suppress(OSError):  # a closed terminal or a full disk must not stop the watch
        say(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}")


@app.command()
def test_alert(lab: options.Lab = None) -> None:
    """Send a test to each destination in alerts.yaml, and a heartbeat. Exits with 1 on failure."""
    from rig.lab.lab import Lab
    from rig.lab.watch.routes import try_each

    failed = False
    for name, failure in try_each(Lab.at(lab)):
        say(f"{name}: {f'FAILED: {failure}' if failure else 'sent'}")
        failed |= bool(failure)
    raise typer.Exit(int(failed))


@app.command()
def page_password(
    remove: Annotated[bool, typer.Option("--remove", help="Have none.")] = False,
    lab: options.Lab = None,
) -> None:
    """Set the web page's password. With no terminal, it is the first line of the input."""
    from rig.lab.lab import Lab
    from rig.web.password import remove_password, set_password

    home = Lab.at(lab)
    home.require()
    if remove:
        remove_password(home.folder)
        say("The page will have no password once `rig serve` or the window is started again.")
        return
    if at_terminal():
        password = typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    set_password(home.folder, password)
    say("The page's password is set. A browser asks for a name too, and any will do.")
