"""`rig calibrate speaker`."""

from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import options
from rig.cli.lab.shared import By, open_lab, print_table
from rig.cli.options import BoxName, Port
from rig.errors import InputError

if TYPE_CHECKING:
    from rig.devices.sound.calibration import Reading, SpeakerCalibration
    from rig.lab.calibration.speakers import Probe, Sitting


def speaker(
    box: BoxName = None,
    port: Port = None,
    player: Annotated[
        str | None, typer.Option(metavar="NAME", help="If the box has more than one.")
    ] = None,
    tone: Annotated[
        list[str] | None,
        typer.Option(metavar="5kHz", help="Repeat it for more. [default: ten, 0.5 to 20 kHz]"),
    ] = None,
    side: Annotated[
        list[str] | None,
        typer.Option(metavar="both|left|right", help="Repeat it for more. [default: both]"),
    ] = None,
    amplitude: Annotated[float, typer.Option(metavar="SHARE", help="Of full scale.")] = 0.1,
    duration: Annotated[str, typer.Option(metavar="4s", help="Of each sound.")] = "4s",
    show: Annotated[bool, typer.Option("--show", help="Only show the one in use.")] = False,
    by: By = None,
    lab: options.Lab = None,
) -> None:
    """Play tones and noise, and take a sound level meter's reading of each."""
    from rig import units
    from rig.lab import boxes
    from rig.lab.calibration import speakers
    from rig.lab.connection import to_board

    home = open_lab(lab, by)
    if show:
        wiring = boxes.load(home, box) if box else to_board(home, box, port).box
        _, settings = speakers.player_of(wiring, player)
        if not settings.calibration:
            raise InputError(f"In {wiring.name}, {settings.why_uncalibrated}.")
        _print(None, settings.calibration)
        return
    sitting = speakers.sitting(
        home,
        to_board(home, box, port),
        player=player,
        tones_hz=[units.parse_as(each, "hz") for each in tone or ()],
        sides=side or (),
        amplitude=amplitude,
        seconds=units.parse_as(duration, "s"),
    )
    if sitting.connection.simulated:
        print("The board is simulated, so this is a rehearsal, and nothing will be saved.")
    print("Take the animal out, put the meter where its head would be, and shut the box.")
    print("Set the meter to Z (flat) weighting.")
    room_db = _silence()
    print("After each sound type its level, or Enter to hear it again, or `skip`.")
    readings = [each for probe in sitting.probes if (each := _measure(sitting, probe, room_db))]
    if not sitting.connection.simulated:
        _print(sitting.player.calibration, sitting.save(readings))
        print(f"Saved in {sitting.path}. Do not move the amplifier's volume from now on.")


def _silence() -> float:
    from rig.lab.calibration.speakers import level_typed

    while True:
        try:
            return level_typed(typer.prompt("Silence, dB"))
        except InputError as error:
            print(error)


def _measure(sitting: "Sitting", probe: "Probe", room_db: float) -> "Reading | None":
    from rig.lab.calibration.speakers import level_typed

    typed = ""
    while True:
        if not typed:
            print(f"Playing {probe}", flush=True)
            sitting.play(probe)
        typed = typer.prompt(f"{probe}, dB", "", show_default=False).strip()
        if typed.lower() == "skip":
            return None
        try:
            if typed:
                return sitting.reading(probe, level_typed(typed), room_db)
        except InputError as error:
            print(error)


def _print(old: "SpeakerCalibration | None", new: "SpeakerCalibration") -> None:
    from rig.lab.calibration.speakers import Probe, changes_db

    print(f"Measured on {new.measured[:10]} by {new.by}")
    print_table(
        {
            "sound": str(Probe(each.side, each.tone_hz)),
            "read": f"{each.level_db:g} dB at {each.amplitude:g}",
            "loudest": f"{each.full_scale_db:.1f} dB",
            **({"change": "" if change is None else f"{change:+.1f} dB"} if old else {}),
        }
        for each, change in changes_db(old, new)
    )
