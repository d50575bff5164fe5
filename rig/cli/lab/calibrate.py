"""`rig calibrate`: guided at a terminal, or step by step."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab import shared
from rig.cli.lab.shared import By, Confirm, Valves, Yes, asking, open_lab, print_table
from rig.cli.lab.speaker import speaker
from rig.cli.options import BoxName, Port
from rig.errors import InputError, RigError

if TYPE_CHECKING:
    from rig.lab.calibration.curves import Calibration
    from rig.lab.calibration.measuring import Batch
    from rig.lab.connection import Connection
    from rig.lab.lab import Lab

app = typer.Typer()
_calibrate = shared.group()
app.add_typer(_calibrate, name="calibrate")
_calibrate.command()(speaker)

_Pulses = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="From each valve, in a batch.")
]


def _open(
    lab: Path | None, by: str | None, box: str | None, port: str | None
) -> tuple["Lab", "Connection"]:
    from rig.lab.connection import to_board

    home = open_lab(lab, by)
    return home, to_board(home, box, port)


@_calibrate.callback(invoke_without_command=True)
def guided(
    context: typer.Context,
    box: BoxName = None,
    port: Port = None,
    valve: Valves = None,
    open_time: Annotated[
        list[str] | None, typer.Option(metavar="30ms", help="[default: 15, 25, 40, 70 and 120 ms]")
    ] = None,
    pulses: _Pulses = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Measure how much water each valve and pump gives.

    With no command it guides you through the batches. The commands are the same steps, one by one.
    """
    if context.invoked_subcommand:
        if any((box, port, valve, open_time, pulses, by, lab)):
            raise InputError(f"write the options after `{context.invoked_subcommand}`")
        return
    from rig import units
    from rig.lab.calibration import measuring

    if not shared.at_terminal():
        raise InputError(
            "there is no terminal to ask for weights; for each open time use `rig calibrate pulse` "
            "and `rig calibrate weigh`, and then `rig calibrate save`"
        )
    home, to = _open(lab, by, box, port)
    times_s = [units.parse_as(each, "s") for each in open_time or ()] or measuring.OPEN_TIMES_S
    done = measuring.unsaved(home, to)
    if done and not typer.confirm("Go on from the batches that were weighed earlier?", True):
        measuring.discard(home, to)
        done = {}
    valves, pumps = measuring.valves_and_pumps(to.box, valve or ())
    makers = [partial(measuring.batch, home, to, t, valves, pulses) for t in times_s if valves]
    if pumps:
        makers.append(partial(measuring.pump_batch, home, to, pumps, pulses))
    for make in makers:
        batch = make()
        wanted = batch.open_times_s.items()
        if not all(seconds in dict(done.get(name, ())) for name, seconds in wanted):
            _give_and_weigh(home, to, batch)
    _save(home, to, False, None)


def _give(batch: "Batch") -> None:
    from rig.cli.progress import run_jobs

    run_jobs([(batch.job, batch.run)])


def _give_and_weigh(home: "Lab", to: "Connection", batch: "Batch") -> bool:
    valves = ", ".join(f"{name} ({t * 1000:g} ms)" for name, t in batch.open_times_s.items())
    text = f"\n{batch.pulses} pulses from {valves}. Put a dry, weighed cup under each; then Enter"
    typer.prompt(text, "", show_default=False)
    _give(batch)
    passed = True
    for name in batch.open_times_s:
        while True:
            try:
                passed &= _weigh(home, to, {name: typer.prompt(f"Water from {name}, g")})
                break
            except InputError as error:
                print(error)
    return passed


def _weigh(home: "Lab", to: "Connection", typed: dict[str, str]) -> bool:
    from rig.lab.calibration import measuring
    from rig.lab.calibration.curves import Point

    passed = True
    grams = {name: shared.grams(text) for name, text in typed.items()}
    for name, found in measuring.weigh(home, to, grams).items():
        if isinstance(found, Point):
            print(f"{name}: {found.volume_ul:.3g} µL in {found.open_time_s * 1000:g} ms")
        else:
            print(f"{name}: {found}, {'passed' if found.passed else 'FAILED'}")
            passed &= found.passed
    return passed


def _save(home: "Lab", to: "Connection", yes: bool, confirm: list[str] | None) -> None:
    from rig.lab.calibration import measuring

    _print_saved(home, to, asking(lambda answers: measuring.save(home, to, answers), yes, confirm))


def _print_saved(home: "Lab", to: "Connection", saved: dict[str, "Calibration"]) -> None:
    from rig.lab.calibration import curves, measuring

    for name, new in saved.items():
        if name in to.box.file.pumps:
            print(f"The {name} pump gives {measuring.pump_in_words(to.box, name, new)}")
            continue
        _, *before = curves.history(home, new.board, new.valve, 2)
        drift = measuring.drift(before[0], new) if before else None
        change = "" if drift is None else f", {drift * 100:+.1f} % against the last curve"
        low, *_, high = new.curve.volumes_ul
        print(f"The {name} valve is calibrated from {low:.3g} to {high:.3g} µL{change}")


@_calibrate.command()
def pulse(
    open_time: Annotated[
        str | None, typer.Argument(metavar="[30ms]", help="Of each pulse. Pumps need none.")
    ] = None,
    box: BoxName = None,
    port: Port = None,
    valve: Valves = None,
    pulses: _Pulses = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Give one batch of pulses."""
    from rig import units
    from rig.lab.calibration import measuring

    home, to = _open(lab, by, box, port)
    if open_time is None:
        batch = measuring.pump_batch(home, to, valve or (), pulses)
    else:
        batch = measuring.batch(home, to, units.parse_as(open_time, "s"), valve or (), pulses)
    _give(batch)
    _say_next(batch, box, port)


def _say_next(batch: "Batch", box: str | None, port: str | None) -> None:
    weights = " ".join(f"{name}=GRAMS" for name in batch.open_times_s)
    where = f" --box {box}" * bool(box) + f" --port {port}" * bool(port)
    print(f"Each valve gave {batch.pulses} pulses. Next: rig calibrate weigh {weights}{where}")


@_calibrate.command()
def weigh(
    weights: Annotated[list[str], typer.Argument(metavar="PORT=GRAMS...", help="The water's.")],
    box: BoxName = None,
    port: Port = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Give the weights of the last batch or spot check. Exits with 1 if a check fails."""
    if wrong := [each for each in weights if "=" not in each]:
        raise InputError(f"write a weight as PORT=GRAMS, such as left=0.41, not '{wrong[0]}'")
    passed = _weigh(*_open(lab, by, box, port), dict(each.split("=", 1) for each in weights))
    raise typer.Exit(0 if passed else 1)


@_calibrate.command()
def save(
    box: BoxName = None,
    port: Port = None,
    discard: Annotated[bool, typer.Option("--discard", help="Forget them instead.")] = False,
    yes: Yes = False,
    confirm: Confirm = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Make the weighed batches into the curves that sessions use."""
    from rig.lab.calibration import measuring

    home, to = _open(lab, by, box, port)
    if discard:
        measuring.discard(home, to)
    else:
        _save(home, to, yes, confirm)


@_calibrate.command()
def check(
    box: BoxName = None,
    port: Port = None,
    valve: Valves = None,
    volume: Annotated[str, typer.Option(metavar="2uL", help="Of each pulse.")] = "2uL",
    pulses: _Pulses = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """A spot check: give one batch of rewards, to weigh."""
    from rig import units
    from rig.lab.calibration import measuring

    home, to = _open(lab, by, box, port)
    batch = measuring.spot_check(home, to, units.parse_as(volume, "ul"), valve or (), pulses)
    if not shared.at_terminal():
        _give(batch)
        _say_next(batch, box, port)
    elif not _give_and_weigh(home, to, batch):
        raise RigError("No session can use a valve that failed; check it again, or calibrate it.")


@_calibrate.command()
def feeder(
    name: Annotated[
        str | None, typer.Argument(metavar="[FEEDER]", help="If the box has more than one.")
    ] = None,
    box: BoxName = None,
    port: Port = None,
    pellets: Annotated[int, typer.Option(metavar="N", help="How many to ask for.")] = 20,
    counted: Annotated[
        int | None, typer.Option(metavar="N", help="Give none, and record the last batch's count.")
    ] = None,
    grams: Annotated[str | None, typer.Option(metavar="0.4", help="What those weigh.")] = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """A feeder's spot check: give pellets, to count and weigh. Exits with 1 if it fails."""
    from rig.cli.progress import run_jobs
    from rig.lab.calibration import feeders

    if grams and counted is None:
        raise InputError("--grams goes with --counted")
    home, to = _open(lab, by, box, port)
    name = feeders.chosen(to.box, name)
    if counted is None:
        batch = feeders.spot_check(home, to, name, pellets)
        if shared.at_terminal():
            text = f"{pellets} pellets from {name}. Empty its tray; then Enter"
            typer.prompt(text, "", show_default=False)
        run_jobs([(batch.job, batch.run)])
        if not shared.at_terminal():
            where = f" --box {box}" * bool(box) + f" --port {port}" * bool(port)
            print(f"It had {pellets} pulses. Next: rig calibrate feeder {name} --counted N{where}")
            return
        counted = typer.prompt("Pellets in the tray", type=int)
        grams = typer.prompt("Their weight in g, or Enter", "", show_default=False).strip()
    check = feeders.count(home, to.box, name, counted, shared.grams(grams) if grams else None)
    if check.fault:
        raise RigError(f"{name} FAILED: {check.fault}. No session can use it until it passes.")
    print(f"{name}: {check}, passed")


@_calibrate.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Bpod's .mat or .json, or iblrig's.")
    ],
    box: BoxName = None,
    port: Port = None,
    valve: Valves = None,
    yes: Yes = False,
    confirm: Confirm = None,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Take over the points that Bpod's MATLAB software or iblrig measured on this board."""
    from rig.lab.calibration.bpod_import import import_file

    home, to = _open(lab, by, box, port)
    saved = asking(lambda answers: import_file(home, to, file, valve or (), answers), yes, confirm)
    _print_saved(home, to, saved)


@_calibrate.command()
def show(box: BoxName = None, port: Port = None, lab: options.Lab = None) -> None:
    """Show every calibration of a box's valves, newest first."""
    from rig.lab import boxes
    from rig.lab.calibration import curves

    home = open_lab(lab)
    wiring = boxes.load(home, box) if box and not port else None
    board = wiring and wiring.file.serial_number  # which need not be plugged in
    if not (wiring and board):
        _, to = _open(lab, None, box, port)
        wiring, board = to.box, curves.board_needed(to)
    print_table(
        (
            {
                "valve": name,
                "measured": each.measured,
                "by": each.who,
                "ms: uL": ", ".join(f"{t * 1000:g}: {v:.3g}" for t, v in sorted(each.points)),
                "last check": f"{each.checks[-1].at.date()} {each.checks[-1]}"
                if each.checks
                else "",
            }
            for name, number in wiring.water_ports.items()
            for each in curves.history(home, board, number)
        ),
        f"No valve is calibrated on board {board}.",
    )
