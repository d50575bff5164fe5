"""What all players share in the box file: a rate, a calibration, and the checks of their sounds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import PrivateAttr, WithJsonSchema

from rig import units
from rig.devices.kind import DeviceKind
from rig.devices.needs import TrialNeeds
from rig.devices.sound.calibration import SpeakerCalibration, calibration_path, read_calibration
from rig.devices.sound.checks import level_problems, shape_problems
from rig.devices.sound.description import Sound
from rig.devices.sound.levels import Scale
from rig.errors import InputError, Remedy
from rig.yamlfile import quantity

Hertz = Annotated[float, quantity("hz"), WithJsonSchema({"type": "string"})]
Decibels = Annotated[float, quantity("db"), WithJsonSchema({"type": "string"})]


class Player(DeviceKind):
    """A device that plays sounds."""

    can = frozenset({"play"})
    argument_bytes = {ord("P"): 1}
    has_background: ClassVar[bool] = True
    slots: ClassVar[int]  # for a protocol's sounds, of which one that varies takes two

    rate: Hertz  # of its samples

    _calibration: SpeakerCalibration | None = PrivateAttr(None)
    _why_uncalibrated: str = PrivateAttr("the speaker has no calibration")

    def located(self, box_path: Path, name: str) -> Self:
        try:
            return self.calibrated(read_calibration(calibration_path(box_path, name)))
        except InputError as error:
            player = self.calibrated(None)
            player._why_uncalibrated = str(error)
            return player

    def calibrated(self, calibration: SpeakerCalibration | None) -> Self:
        """This player with that calibration, unless it was measured with other settings."""
        player, now = self.model_copy(), self.loudness_settings()
        player._calibration = calibration
        if calibration and calibration.player != now:
            then = calibration.player
            changed = next(key for key in now | then if now.get(key) != then.get(key))
            player._calibration = None
            player._why_uncalibrated = (
                f"the speaker was calibrated with {changed} {then.get(changed) or 'unset'}, "
                f"which is now {now.get(changed) or 'unset'}"
            )
        return player

    @property
    def calibration(self) -> SpeakerCalibration | None:
        """The calibration that holds for it."""
        return self._calibration

    @property
    def why_uncalibrated(self) -> str:
        """Why `calibration` is None."""
        return self._why_uncalibrated

    def loudness_settings(self) -> dict[str, str]:
        """The settings that a calibration depends on, as text."""
        return {"kind": self.kind, "rate": units.show(self.rate, "hz")}

    @property
    def scale(self) -> Scale:
        """What its samples stand for."""
        return Scale(self.rate, self._calibration)

    def problems(self, needs: TrialNeeds) -> Iterator[str]:
        background = background_of(needs)
        if sum(sound.background for sound in needs.sounds) > 1:
            yield "there is more than one background"
        used = sum(1 + sound.each_trial for sound in needs.sounds if not sound.background)
        if used > self.slots:
            yield (
                f"the sounds need {used} places on the {self.title}, which has {self.slots}; "
                "a sound that can change between trials takes two"
            )
        room = 1.0
        if background and not any(self._sound_problems(background, room)):
            room -= self.scale.peak(background)
        for sound in needs.sounds:
            found = self._sound_problems(sound, 1.0 if sound.background else room)
            yield from (f"sound '{sound.name}': {text}" for text in dict.fromkeys(found))

    def real_problems(self, needs: TrialNeeds) -> Iterator[InputError]:
        if self._calibration:
            return
        for sound in needs.sounds:
            if any(part.level_db is not None for part in sound.parts()):
                yield InputError(
                    f"sound '{sound.name}' has a level in dB, but {self._why_uncalibrated}",
                    remedy=Remedy.CALIBRATE_SPEAKER,
                )
                return

    def own_problems(self, sound: Sound, needs_mixing: bool) -> Iterator[str]:
        """Why this kind cannot play a sound that is otherwise possible."""
        if sound.output:
            yield f"a {self.title} has no output '{sound.output}'; only a WavePlayer has outputs"

    def _sound_problems(self, sound: Sound, room: float) -> list[str]:
        if sound.background and not self.has_background:
            return [f"a {self.title} cannot play a background"]
        return (
            list(shape_problems(sound, self.rate))
            or list(self.own_problems(sound, needs_mixing=room < 1))
            or list(level_problems(sound, self.scale, room))
        )


def background_of(needs: TrialNeeds) -> Sound | None:
    """The noise that is to sound whatever else does."""
    return next((sound for sound in needs.sounds if sound.background), None)


def slots_of(needs: TrialNeeds) -> dict[str, int]:
    """Where each sound of this trial is kept on its player.

    A sound that varies alternates between two slots, so the running trial's is never touched.
    Slot 0 is kept silent, since that is what a command plays if it is cut and then padded.
    """
    slots, free = {}, 1
    for sound in needs.sounds:
        if not sound.background:
            slots[sound.name] = free + needs.bank if sound.each_trial else free
            free += 1 + sound.each_trial
    return slots
