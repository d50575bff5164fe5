"""What every player's driver does: make a trial's sounds, keep track of them, and record them."""

import math
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeVar

from msgspec import convert, to_builtins

from rig.devices.driver import DeviceDriver, Host, Stage, Until
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.records import SoundMadeRecord, SoundPlayedRecord, SpeakerRecord
from rig.devices.sound.calibration import SpeakerCalibration
from rig.devices.sound.description import Sound
from rig.devices.sound.player import Player, background_of, slots_of
from rig.devices.sound.synthesis import Samples, synthesise
from rig.errors import InputError

AnyPlayer = TypeVar("AnyPlayer", bound=Player)

_LOOK_AGAIN_S = 0.002
_IDLE_POLL_S = 10.0
_FASTEST_BYTES_A_SECOND = 6_250_000  # that the vendor quotes
_SETTLE_S = 0.005  # after a sound's last sample is due, or its stop, until it is surely over
_CLOCKS_APART = 1.001


class Recipe(NamedTuple):
    """What a slot's samples are made from."""

    sound: Sound
    background: Sound | None  # that is mixed into them


@dataclass(frozen=True)
class Made:
    """A sound's samples, ready to load."""

    recipe: Recipe
    samples: Samples
    crc32: int


class PlayerDriver(DeviceDriver[AnyPlayer]):
    """A player with slots. A subclass says how samples get into them, and when they may."""

    mixes_background = False  # whether its background falls silent while a sound plays
    one_at_a_time = True  # whether starting a sound ends any other

    def __init__(self, settings: AnyPlayer, host: Host) -> None:
        noted = [each for each in host.earlier if isinstance(each, SpeakerRecord)]
        if noted:  # a resumed session keeps the levels that it began with
            settings = settings.calibrated(convert(noted[-1].calibration, SpeakerCalibration))
        super().__init__(settings, host)
        if not host.link_can_fail:
            self.poll_s = _IDLE_POLL_S
        self.held: dict[int, Made] = {}  # what each slot is known to play
        self.running: dict[str, Made] = {}  # the running trial's sounds, by name
        self._running_slots: dict[str, int] = {}
        self._prepared: dict[str, Made] = {}
        self._trial = 1
        self._sounding_until: dict[int, float] = {}  # by slot, on the host's clock
        self._on_record: dict[str, Recipe] = {}
        self._calibration_on_record = self._calibrated_from_journal = bool(noted)
        self._earlier_files = {
            path: digest
            for each in host.earlier
            if isinstance(each, SoundMadeRecord)
            for path, digest in each.files.items()
        }
        self._maker: ThreadPoolExecutor | None = None

    # For a subclass to give.

    def await_turn(self, new: dict[int, Made]) -> Stage[None]:
        """Wait until loading these would disturb nothing."""
        yield from ()

    def load(self, new: dict[int, Made]) -> Stage[None]:
        """Put these samples in these slots."""
        yield from ()

    def set_background(self, background: Sound | None) -> Stage[None]:
        """Have this noise sound from now on."""
        yield from ()

    # Its life.

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        self._check(needs)
        if self.settings.calibration and not self._calibration_on_record:
            self._calibration_on_record = True
            calibration = to_builtins(self.settings.calibration)
            self.host.record(SpeakerRecord(self.host.time_s, self.host.name, calibration))
        background = background_of(needs)
        mixed = background if self.mixes_background else None
        slots, new = slots_of(needs), {}
        for sound in needs.sounds:
            recipe, slot = Recipe(sound, mixed), slots.get(sound.name)
            if slot and not (slot in self.held and self.held[slot].recipe == recipe):
                new[slot] = yield from self._made(recipe)
        if new:
            yield from self.await_turn(new)
            if self.host.is_superseded:
                return
            for slot in new:
                self.held.pop(slot, None)
            yield from self.load(new)
            self.held |= new
        if not self.host.is_superseded:
            yield from self.set_background(background)
        self._prepared = {name: self.held[slot] for name, slot in slots.items()}

    def release(self) -> None:
        if self._maker:
            self._maker.shutdown(wait=False, cancel_futures=True)

    def trial_started(self, needs: TrialNeeds, time_s: float) -> None:
        self._trial = needs.number
        self.running = self._prepared
        self._running_slots = slots_of(needs)
        for sound in needs.sounds:
            made = self.running.get(sound.name)
            recipe = made.recipe if made else Recipe(sound, None)
            if self._on_record.get(sound.name) != recipe:
                self._on_record[sound.name] = recipe
                self.host.record(self._record_of(sound, made, time_s))

    def state_entered(self, actions: Actions, time_s: float) -> None:
        if actions.stop:
            self.note_silence()
            self.host.record(SoundPlayedRecord(time_s, self._trial, self.host.name))
        if actions.play:
            made = self.running[actions.play]
            if self.one_at_a_time:
                self.note_silence()
            ends = self.host.now + made.recipe.sound.length_s * _CLOCKS_APART + _SETTLE_S
            self._sounding_until[self._running_slots[actions.play]] = ends
            self.host.record(
                SoundPlayedRecord(time_s, self._trial, self.host.name, actions.play, made.crc32)
            )

    # For a subclass to use.

    def note_silence(self) -> None:
        """Take note that everything has been told to stop."""
        soon = self.host.now + _SETTLE_S
        self._sounding_until = {
            slot: min(ends, soon) for slot, ends in self._sounding_until.items()
        }

    def await_free(self, slots: set[int], *, board_too: bool) -> Stage[None]:
        """Wait until none of these slots is playing, or the trial has been given up.

        With `board_too`, or if the running trial has one of them, also until it can start no sound.
        """
        host = self.host
        board_too = board_too or not slots.isdisjoint(self._running_slots.values())

        def is_free() -> bool:
            board_is_done = not board_too or host.board_is_quiet
            return host.is_superseded or (board_is_done and self._sounding_for_s(slots) <= 0)

        while not is_free():
            left_s = self._sounding_for_s(slots)
            yield Until(is_free, left_s + 1e-6 if left_s > 0 else math.inf, poll_s=math.inf)

    def _sounding_for_s(self, slots: set[int]) -> float:
        ends = (self._sounding_until.get(slot, -math.inf) for slot in slots)
        return max(ends, default=-math.inf) - self.host.now

    def _check(self, needs: TrialNeeds) -> None:
        if not self.host.simulated and (error := next(self.settings.real_problems(needs), None)):
            raise error
        # The session's own check goes by the box file alone, which then has no calibration.
        if self._calibrated_from_journal and (problem := next(self.settings.problems(needs), None)):
            raise InputError(problem)
        for sound in needs.sounds if self._earlier_files else ():
            for file in sound.files():
                if self._earlier_files.get(file.path, file.sha256) != file.sha256:
                    raise InputError(
                        f"the sound file {file.path} has changed since this session played it; "
                        "put the old one back, or start a new session"
                    )

    def _made(self, recipe: Recipe) -> Stage[Made]:
        """Make a sound, in real time on another thread, so that the board is read meanwhile."""
        for made in self.held.values():
            if made.recipe == recipe:
                return made
        if self.host.virtual:
            return self._make(recipe)
        self._maker = self._maker or ThreadPoolExecutor(1, "sound")
        job = self._maker.submit(self._make, recipe)
        while not job.done():
            yield Until(job.done, _LOOK_AGAIN_S)
        return job.result()

    def _make(self, recipe: Recipe) -> Made:
        samples = synthesise(recipe.sound, self.settings.scale, recipe.background)
        return Made(recipe, samples, zlib.crc32(samples.frames.data))

    def _record_of(self, sound: Sound, made: Made | None, time_s: float) -> SoundMadeRecord:
        if made is None:
            return SoundMadeRecord(
                time_s, self._trial, self.host.name, sound.name, described(sound)
            )
        return SoundMadeRecord(
            t=time_s,
            trial=self._trial,
            device=self.host.name,
            sound=sound.name,
            description=described(sound),
            duration_s=round(len(made.samples.frames) / self.settings.rate, 6),
            rate_hz=float(self.settings.rate),
            crc32=made.crc32,
            left_clicks_s=made.samples.left_clicks_s,
            right_clicks_s=made.samples.right_clicks_s,
            files={file.path: file.sha256 for file in sound.files()},
        )


def load_poll_s(size: int) -> float:
    """How often to look for the reply to a load of this many bytes."""
    return size / _FASTEST_BYTES_A_SECOND / 3


def described(sound: Sound) -> dict[str, object]:
    """A sound as one flat mapping for the journal, without what is at its default."""
    found: dict[str, object] = {"kind": type(sound.source).__name__.lower()}
    for holder in (sound.source, sound):
        for field in fields(holder):
            value = getattr(holder, field.name)
            if field.name == "parts":
                found["parts"] = [described(part) for part in value]
            elif field.name not in ("name", "source", "each_trial") and value != field.default:
                found[field.name] = list(value) if isinstance(value, tuple) else value
    return found
