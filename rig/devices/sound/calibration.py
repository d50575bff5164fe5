"""A speaker's calibration: what a meter read while known sounds played, and its file."""

import math
from bisect import bisect_left
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from rig.devices.sound.description import Side
from rig.errors import InputError

QUIETEST_DB, LOUDEST_DB = 20.0, 130.0  # that a meter can plausibly have read
# What a simulated box assumes of a speaker that was never measured, at any frequency.
NOMINAL_FULL_SCALE_DB = 110.0
_BAND_STEPS = 64


class Reading(Struct, frozen=True, forbid_unknown_fields=True):
    """What the meter showed for one tone, or for white noise."""

    side: Side
    tone_hz: Annotated[float, Meta(gt=0, le=1e6)] | None  # None for white noise
    amplitude: Annotated[float, Meta(gt=0, le=1)]  # at which it was played
    level_db: Annotated[float, Meta(ge=QUIETEST_DB, le=LOUDEST_DB)]

    @property
    def full_scale_db(self) -> float:
        """The level that the same sound would have with an amplitude of 1."""
        return self.level_db - 20 * math.log10(self.amplitude)


class SpeakerCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    """The readings of one sitting. Its methods give levels at an amplitude of 1."""

    format: Literal[1]
    measured: str  # when, in ISO form
    by: str
    player: dict[str, str]  # those of the player's settings that bear on loudness
    readings: tuple[Reading, ...]

    def noise_db(self, side: Side) -> float:
        """The level of white noise. Raises `InputError` if it was not measured."""
        for reading in self._of(side):
            if reading.tone_hz is None:
                return reading.full_scale_db
        raise InputError(f"the speaker's calibration has no reading of noise for side '{side}'")

    def tone_db(self, side: Side, hz: float) -> float:
        """The level of a tone, on a straight line over log frequency between two readings."""
        points = sorted((r.tone_hz, r.full_scale_db) for r in self._of(side) if r.tone_hz)
        if not points:
            raise InputError(f"the speaker's calibration has no tones for side '{side}'")
        lowest, highest = points[0][0], points[-1][0]
        if not lowest <= hz <= highest:
            span = f"at {lowest:g}" if lowest == highest else f"from {lowest:g} to {highest:g}"
            raise InputError(f"the speaker was measured only {span} Hz, and not at {hz:g} Hz")
        index = bisect_left(points, hz, key=lambda point: point[0])
        above_hz, above_db = points[index]
        if above_hz == hz:
            return above_db
        below_hz, below_db = points[index - 1]
        share = math.log(hz / below_hz) / math.log(above_hz / below_hz)
        return below_db + share * (above_db - below_db)

    def band_db(self, side: Side, low_hz: float, high_hz: float) -> float:
        """The level of a tone's power, spread evenly over this band."""
        self.tone_db(side, low_hz)
        self.tone_db(side, high_hz)
        edges = (low_hz + (high_hz - low_hz) * i / _BAND_STEPS for i in range(_BAND_STEPS + 1))
        powers = [10 ** (self.tone_db(side, (a + b) / 2) / 10) for a, b in pairwise(edges)]
        return 10 * math.log10(sum(powers) / len(powers))

    def _of(self, side: Side) -> list[Reading]:
        if found := [reading for reading in self.readings if reading.side == side]:
            return found
        raise InputError(
            f"the speaker's calibration has no readings for side '{side}'; "
            "calibrate the speaker again, for that side and any others"
        )


def calibration_path(box_path: Path, player: str) -> Path:
    """Where a player's calibration is kept: in a folder beside its box's file."""
    return box_path.parent / "speakers" / f"{box_path.stem}.{player}.json"


def read_calibration(path: Path) -> SpeakerCalibration | None:
    """The calibration in this file, or None if there is no file. Raises `InputError`."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=SpeakerCalibration)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"the speaker's calibration in {path} cannot be read ({error})") from None
