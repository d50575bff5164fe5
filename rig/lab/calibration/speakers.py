"""Calibrating a box's speaker: playing known sounds, and keeping what a meter read for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from rig import units
from rig.devices.needs import TrialNeeds
from rig.devices.sound.calibration import (
    LOUDEST_DB,
    QUIETEST_DB,
    Reading,
    SpeakerCalibration,
    calibration_path,
)
from rig.devices.sound.description import Noise, Side, Sound, Tones
from rig.devices.sound.levels import FAINTEST, USUAL_AMPLITUDE
from rig.devices.sound.player import Player
from rig.errors import InputError, RigError, suggest
from rig.files import whole_file
from rig.lab import board_jobs
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.task.box import BOXES, Box

# Half-octaves, up to the end of an ordinary meter's range.
USUAL_TONES_HZ = (500, 1000, 2000, 2800, 4000, 5600, 8000, 11_000, 16_000, 20_000)
USUAL_SECONDS = 4.0
ABOVE_ROOM_DB = 10.0  # nearer than this, the room's noise adds over 0.4 dB to a reading


class Probe(NamedTuple):
    """One sound to be measured."""

    side: Side
    tone_hz: float | None  # None for white noise

    def __str__(self) -> str:
        what = f"{self.tone_hz:g} Hz" if self.tone_hz else "white noise"
        return what if self.side == "both" else f"{what}, {self.side}"


@dataclass(frozen=True)
class Sitting:
    """The measuring of one player. Nothing is stored until `save`."""

    lab: Lab
    connection: Connection
    name: str  # the player's, in the box file
    player: Player
    probes: tuple[Probe, ...]
    amplitude: float
    seconds: float  # for which each is played

    @property
    def path(self) -> Path:
        """Where the calibration is kept."""
        return calibration_path(Path(self.connection.box.document.name), self.name)

    def job(self, probe: Probe) -> board_jobs.Job:
        """What plays one probe, by the same path as a session's sounds."""
        length = board_jobs.seconds(self.seconds)
        source = {"tone": f"{probe.tone_hz} Hz"} if probe.tone_hz else {"noise": "white"}
        sound = {"duration": length, "level": self.amplitude, "side": probe.side}
        protocol = {
            "sounds": {"probe": {**source, **sound, "player": self.name}},
            "states": {"playing": {"play": "probe", "after": {length: "end"}}},
            "stop": {"trials": 1},
        }
        return board_jobs.job(self.lab, self.connection, "calibration", protocol, self.seconds)

    def play(self, probe: Probe, job: board_jobs.Job | None = None) -> None:
        """Play one probe to its end. Give its `job` to be able to stop it. Raises `RigError`."""
        end = (job or self.job(probe)).run().end
        if not end or end.reason != "trials":
            raise RigError(f"{probe} was not played: {end.message if end else 'it was cut off'}")

    def reading(self, probe: Probe, level_db: float, room_db: float) -> Reading:
        """Raises `InputError` unless the meter can have been hearing the speaker."""
        if not QUIETEST_DB <= level_db <= LOUDEST_DB:
            raise InputError(f"a reading is from {QUIETEST_DB:g} to {LOUDEST_DB:g} dB")
        if level_db < room_db + ABOVE_ROOM_DB:
            raise InputError(
                f"{level_db:g} dB is less than {ABOVE_ROOM_DB:g} dB above the silence, so the "
                "meter mostly hears the room; skip it, or begin again with a larger amplitude"
            )
        return Reading(probe.side, probe.tone_hz, self.amplitude, level_db)

    def save(self, readings: Sequence[Reading]) -> SpeakerCalibration:
        """Make these the calibration that sessions use. The last one goes to `earlier`."""
        if not readings:
            raise InputError("there are no readings, so nothing was saved")
        if self.connection.simulated:
            raise InputError("the board is simulated and no speaker played, so nothing was saved")
        now, path = self.lab.now(), self.path
        calibration = SpeakerCalibration(
            format=1,
            measured=now.isoformat(timespec="seconds"),
            by=self.lab.user,
            player=self.player.loudness_settings(),
            readings=tuple(readings),
        )
        path.parent.mkdir(exist_ok=True)
        if path.is_file():
            earlier = path.parent / "earlier" / f"{now:%Y-%m-%d_%H%M%S}_{path.name}"
            earlier.parent.mkdir(exist_ok=True)
            earlier.write_bytes(path.read_bytes())
        with whole_file(path, replace=True) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
        return calibration


def sitting(
    lab: Lab,
    to: Connection,
    *,
    player: str | None = None,
    tones_hz: Sequence[float] = (),
    sides: Sequence[str] = (),
    amplitude: float = USUAL_AMPLITUDE,
    seconds: float = USUAL_SECONDS,
) -> Sitting:
    """Plan the measuring. Raises `InputError` for anything that could not be played or kept."""
    name, settings = player_of(to.box, player)
    if Path(to.box.document.name).is_relative_to(BOXES):
        raise InputError(f"'{to.box.name}' comes with Rig; make a box of your own to calibrate")
    if not FAINTEST <= amplitude <= 1:
        raise InputError(f"the amplitude is a share of full scale, from {FAINTEST:.2g} to 1")
    tones_hz = sorted(set(tones_hz)) or [hz for hz in USUAL_TONES_HZ if hz < settings.rate / 2]
    probes = tuple(Probe(side, hz) for side in _sides(sides) for hz in (*tones_hz, None))
    for probe in probes:
        source = Noise() if probe.tone_hz is None else Tones((probe.tone_hz,))
        sound = Sound(name=str(probe), source=source, duration_s=seconds, side=probe.side)
        if problem := next(settings.problems(TrialNeeds(sounds=(sound,))), None):
            raise InputError(problem)
    return Sitting(lab, to, name, settings, probes, amplitude, seconds)


def player_of(box: Box, name: str | None) -> tuple[str, Player]:
    """The player of this name, or the box's only one, or its `speaker`."""
    players = {each: kind for each, kind in box.devices.items() if isinstance(kind, Player)}
    if not players:
        raise InputError(f"{box.name} has no speaker; name one in its box file")
    name = name or (next(iter(players)) if len(players) == 1 else "speaker")
    if name not in players:
        raise InputError(f"{box.name} has no player '{name}'{suggest(name, players)}")
    return name, players[name]


def level_typed(text: str) -> float:
    """`72.5`, `72,5`, `72.5 dB` or `72.5 dB SPL`. Raises `InputError`."""
    bare = text.strip().lower().removesuffix("spl").strip().removesuffix("db")
    try:
        level_db = units.parse_as(bare.replace(",", "."), "")
    except InputError:
        raise InputError(f"'{text}' is not a level such as 72.5") from None
    if not 0 <= level_db <= LOUDEST_DB:
        raise InputError(f"a reading is from {QUIETEST_DB:g} to {LOUDEST_DB:g} dB")
    return level_db


def changes_db(
    old: SpeakerCalibration | None, new: SpeakerCalibration
) -> Iterator[tuple[Reading, float | None]]:
    """Each new reading, and how much louder it is than the same one was."""
    before = {(each.side, each.tone_hz): each.full_scale_db for each in old.readings} if old else {}
    for each in new.readings:
        was_db = before.get((each.side, each.tone_hz))
        yield each, None if was_db is None else each.full_scale_db - was_db


def _sides(typed: Sequence[str]) -> list[Side]:
    known: dict[str, Side] = {side: side for side in get_args(Side)}
    for each in typed:
        if each.lower() not in known:
            raise InputError(f"'{each}' is not a side{suggest(each, known)}")
    return list(dict.fromkeys(known[each.lower()] for each in typed)) or ["both"]
