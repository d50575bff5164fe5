"""`rig trace`, and the acceptance test of `rig doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.errors import InputError, advised

if TYPE_CHECKING:
    from rig.lab.lab import Lab

app = typer.Typer()

Acceptance = Annotated[
    bool, typer.Option("--acceptance", help="Test one board for a minute, with no animal or water.")
]
CableEnds = Annotated[
    str | None,
    typer.Option("--cable", metavar="BNC1:BNC1", help="A cable from an output back to an input."),
]
Unplug = Annotated[
    bool, typer.Option("--unplug", help="With --acceptance: you will pull the USB cable when told.")
]


@app.command()
def trace(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A trace, a session's folder or an acceptance file."),
    ],
    whole: Annotated[bool, typer.Option("--all", help="List every message, in words.")] = False,
) -> None:
    """Explain a wire trace, and replay it on the simulator. Exits with 1 if the board differed."""
    from rig.diagnosis.acceptance.result_file import trace_in
    from rig.diagnosis.replay.explaining import explanation, first_difference
    from rig.diagnosis.replay.replaying import replay
    from rig.session.sinks.traces import traces_in

    paths = traces_in(path) if path.is_dir() else [path]
    if not paths:
        raise InputError(f"{path} has no wire trace; a session saves one only after a fault")
    if not paths[0].exists():
        raise InputError(f"there is no file or folder {path}")
    agrees = True
    for each in paths:
        connections = replay(trace_in(each))
        print(f"{each}\n", *explanation(connections, whole=whole), sep="\n")
        if each != paths[-1]:
            print()
        is_compared = any(connection.board for connection in connections)
        agrees = agrees and is_compared and not first_difference(connections)
    raise typer.Exit(0 if agrees else 1)


def cables_on(board: str, typed: str | None) -> dict[str, str]:
    """What `--cable` joins on a simulated board: the input for each output."""
    if typed is None:
        return {}
    from rig.boards.profiles import board_named
    from rig.diagnosis.acceptance.trials import Cable

    cable = Cable.parse(typed)
    cable.check_fits(board_named(board))
    return {cable.output: cable.input}


def run_acceptance(
    lab: "Lab",
    boxes: list[str],
    port: str | None,
    cable: str | None,
    unplug: bool,
    out: Path | None,
) -> int:
    """Run the acceptance test in the terminal, and return the exit status."""
    from rig.diagnosis.acceptance.procedure import AcceptanceStep
    from rig.diagnosis.acceptance.trials import Cable
    from rig.lab.connection import to_board
    from rig.lab.upkeep.acceptance import AcceptanceTest
    from rig.system.stopping import on_stop_signals

    if len(boxes) > 1:
        raise InputError("--acceptance tests one box at a time")
    box = boxes[0] if boxes else None
    ends = Cable.parse(cable) if cable is not None else None
    test = AcceptanceTest(lab, lambda: to_board(lab, box, port), ends, unplug)
    said = [""]

    def tell(stage: AcceptanceStep) -> None:
        if stage.text != said[-1]:
            said.append(stage.text)
            print(stage.text, flush=True)

    with on_stop_signals(lambda how: test.stop()):
        result, path = test.run(tell, out)
    for point in result.points:
        verdict = point.verdict if point.verdict == "ok" else point.verdict.upper()
        print(f"{verdict:8}{point.name}: {advised(point.shown, point.remedy)}")
    print(result.conclusion)
    print(f"The results, with no names or paths in them, are in {path}")
    return 0 if result.passed else 1
