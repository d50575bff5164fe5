"""The foraging task for people."""

from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options

app = typer.Typer()


@app.command()
def game(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[GAME]",
            help="Its words and questions. [default: the lab's game.yaml, or Rig's]",
        ),
    ] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="ID", help="The player. [default: a new random id]")
    ] = None,
    seed: options.Seed = None,
    trials: options.Trials = None,
    settings: options.Settings = None,
    out: options.Out = None,
    windowed: Annotated[bool, typer.Option("--windowed", help="Do not fill the screen.")] = False,
    lab: options.Lab = None,
) -> None:
    """Play the baited foraging task as a person: a gate, two apple trees and the keyboard."""
    from rig.game.play import Play
    from rig.game.settings import find_game, load_game
    from rig.gui.application import make_application, run
    from rig.lab.storage.folder import LabFolder

    home = LabFolder.find(lab)
    loaded = load_game(file or find_game(home), home, options.overrides_of(settings, trials))
    play = Play(loaded, home, subject, seed, out)
    application = make_application()

    from rig.cli.progress import clock
    from rig.gui.game.window import GameWindow

    try:
        window = GameWindow(play)
        window.open(windowed=windowed)
        run(application)
    finally:
        summary = play.finish()
    if not summary:
        print("The game was not started, and nothing was saved.")
        return
    header, end = summary.header, summary.ending
    assert header
    print(f"{header.protocol} with {play.subject} at the keyboard, seed {header.seed}")
    print(f"{summary.trials} trials in {clock(end.t)}, apples: {summary.rewards}")
    print(f"Ended ({end.reason}): {end.message}")
    print("The game was completed." if play.completed else "The game was not completed.")
    print(play.folder)
    if end.reason == "fault":
        raise typer.Exit(1)
