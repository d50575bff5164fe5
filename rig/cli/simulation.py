"""Commands that need no hardware."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.diagnosis import CableEnds, cables_on
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.yamlfile import Model

app = typer.Typer()

_PYBPOD_BOARD = "r2.0-v22"  # pybpod-api speaks only firmware 22

_Timing = Annotated[
    list[str] | None,
    typer.Option(
        "--timing",
        metavar="KEY=VALUE",
        help="Make the board take time: load, load_per_kb, usb_delay or drift, as in load=2ms.",
    ),
]
_Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault", metavar="KEY=VALUE", help="Make the link fail, as in sleep_every=5min."
    ),
]


def _section(option: str, given: list[str] | None, model: "type[Model]") -> "Model | None":
    """The KEY=VALUE pairs of an option, checked as they would be in a file."""
    from rig.yamlfile import Document

    if not given:
        return None
    pairs = [[part.strip() for part in each.partition("=")] for each in given]
    for each, pair in zip(given, pairs, strict=True):
        if not all(pair):
            raise InputError(f"write {option} as KEY=VALUE, not '{each}'")
    data = {key.lower(): value for key, _, value in pairs}
    document = Document(option, "")
    checked = document.section(model, data, ())
    if checked is None:
        raise InputError("\n".join(f"{option}: {each.message}" for each in document.problems))
    return checked


@app.command()
def simulate(
    protocol: options.ProtocolName,
    mouse: options.MouseName = None,
    board: options.BoardName = None,
    box: options.BoxName = None,
    seed: options.Seed = None,
    trials: options.Trials = None,
    settings: options.Settings = None,
    pokes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Timed pokes and turns, in place of a mouse."),
    ] = None,
    timing: _Timing = None,
    faults: _Faults = None,
    out: options.Out = None,
    lab: options.Lab = None,
) -> None:
    """Run a protocol with a virtual mouse on a simulated board, in virtual time."""
    from rig.cli.progress import conclude, progress
    from rig.lab.storage.folder import LabFolder
    from rig.session.setup import new_seed
    from rig.sim import simulate
    from rig.sim.animals import script
    from rig.sim.animals.catalogue import load_animal
    from rig.sim.animals.timeline import timeline
    from rig.sim.board.timing import Timing
    from rig.sim.faults import Faults
    from rig.task.check import load_task

    if mouse and pokes:
        raise InputError("give --mouse or --pokes, not both")
    timed = _section("--timing", timing, Timing)
    faulty = _section("--fault", faults, Faults)
    home = LabFolder.find(lab)
    overrides = options.overrides_of(settings, trials)
    task = load_task(protocol, box, overrides, [home.protocols], [home.boxes], board=board or "")
    seed = new_seed() if seed is None else seed
    if pokes:
        simulation = simulate.with_script(
            task, script.load_script(pokes, task.box), seed, board, faulty, timed
        )
    else:
        animal = load_animal(mouse or task.protocol.default("mouse", "dt"), [home.mice])
        simulation = simulate.with_animal(
            task, animal, seed, board=board, faults=faulty, timing=timed
        )
    folder = out or home.session_folder(simulation.setup)
    with progress(folder, live=False):
        summary = simulation.run(folder)
    if pokes:
        print(*timeline(folder, simulation.remarks), "", sep="\n")
    conclude(summary, folder, simulation.world.hazards_in_words())


@app.command()
def emulate(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A client to run against it."),
    ] = None,
    board: options.BoardName = None,
    mouse: options.MouseName = None,
    box: options.BoxName = None,
    seed: options.Seed = None,
    timing: _Timing = None,
    cable: CableEnds = None,
    link: Annotated[Path | None, typer.Option(metavar="PATH", help="A name for the port.")] = None,
    socket: Annotated[
        bool, typer.Option("--socket", help="Serve a socket:// address, as on Windows.")
    ] = False,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV of every input and output change.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="Stop after this.")
    ] = None,
    lab: options.Lab = None,
) -> None:
    """Serve a simulated board and mouse in real time, for any client.

    A Python COMMAND gets this board in place of any real one; others find it in RIG_PORT. Unless
    --board or the box names one, the board is r2.5-v23, or r2.0-v22 (for PyBpod) with a COMMAND.
    """
    from rig.lab.storage.folder import LabFolder
    from rig.session.setup import new_seed
    from rig.sim.animals.catalogue import animal_of, load_animal
    from rig.sim.board.timing import Timing
    from rig.sim.emulate import emulate
    from rig.task.box import load_box

    home = LabFolder.find(lab)
    wiring = load_box(box or "default", [home.boxes])
    for_pybpod = command and "board" not in wiring.file.model_fields_set
    board = board or (_PYBPOD_BOARD if for_pybpod else wiring.file.board)
    mouse, seed = mouse or "dt", new_seed() if seed is None else seed
    animal = animal_of(load_animal(mouse, [home.mice]), seed)

    def say(message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def on_ready(port: str) -> None:
        # Standard output belongs to the command, if there is one.
        print(f"A simulated {board} is on {port}", file=sys.stderr if command else None, flush=True)
        say(f"The animal is {mouse}, with seed {seed}")

    emulate(
        board,
        wiring,
        animal,
        on_ready,
        say,
        timing=_section("--timing", timing, Timing),
        cables=cables_on(board, cable),
        link=link,
        on_socket=socket,
        truth=truth,
        seconds=seconds,
        command=command or (),
    )
