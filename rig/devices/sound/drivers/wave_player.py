"""Driving a WavePlayer over USB. docs/link-limits.md lists its hazards, and how each is avoided.

Slot s is trigger profile s, which plays wave 2s, and wave 2s + 1 on the right if it is stereo.
"""

import struct

from rig.boards.bpod.handshake import Wait
from rig.boards.bpod.stream import LinkError
from rig.devices.driver import REPLY_S, Host, Stage
from rig.devices.sound.drivers.playing import Made, PlayerDriver, load_poll_s
from rig.devices.sound.synthesis import Frames
from rig.devices.sound.wave_player import WavePlayer
from rig.errors import RigError
from rig.units import show

_HELLO, _WELCOME = b"\xe3", b"\xe4"
_GREETING_S = 0.3
_GREETINGS = 4
_LONGEST_COMMAND_BYTES = 1025  # a table of profiles
_MEMORY_SAMPLES = 1280  # of each wave; the rest is on its card
_STALL_S = 0.8  # after 1 s without a byte it takes stale samples, and still reports success
_SAME_PACE_S = 0.3
_LOOK_AGAIN_S = 0.1
_SLOWEST_BYTES_A_SECOND = 100_000
_NO_WAVE = 255
_RESTART_WHEN_TRIGGERED = 1  # which also starts at once, with no countdown for a stop to miss
# How many channels hardware 1 can play at once, up to each rate.
_CHANNELS_AT_ONCE = ((30_000, 8), (50_000, 4), (75_000, 3), (100_000, 2), (200_000, 1))


class WavePlayerDriver(PlayerDriver[WavePlayer]):
    """Loads each trial's waves while nothing that a load would disturb can play."""

    one_at_a_time = False

    def __init__(self, settings: WavePlayer, host: Host) -> None:
        super().__init__(settings, host)
        self._firmware = self._hardware = self._channel_count = self._profile_count = 0
        self._profiles = b""  # the table that it has
        self._seconds_a_byte = 0.0  # of a load, once a long one has shown it

    def greet(self) -> Stage[None]:
        """An unfinished command swallows the greeting. Zeros finish it, or a load times out."""
        for _ in range(_GREETINGS):
            self.host.send(_HELLO)
            reply = yield Wait(1, _GREETING_S)
            if reply == _WELCOME and len(version := (yield Wait(4, REPLY_S))) == 4:
                self._firmware = int.from_bytes(version, "little")
                if self._firmware not in self.settings.firmware:
                    raise RigError(f"it has firmware {self._firmware}, and Rig needs 5 or 6")
                return
            if reply not in (b"", b"\1"):
                raise LinkError("it does not answer as a WavePlayer does")
            self.host.send(bytes(_LONGEST_COMMAND_BYTES))
            yield from self.pause(REPLY_S)
        raise RigError(
            "it does not answer as a WavePlayer does; check its serial_number in the box file "
            "and that its firmware is WavePlayer, then unplug it and plug it in again"
        )

    def open(self) -> Stage[None]:
        self.held.clear()
        yield from self.go_safe()
        yield from self._identify()
        none = bytes(self._channel_count)
        yield from self.confirm(b"R" + bytes([self.settings.voltages.code]))
        period = b"S" + struct.pack("<f", 1e6 / self.settings.rate)
        if self._firmware >= 6:
            yield from self.confirm(period)
            yield from self.confirm(b"O" + none)
        else:
            self.host.send(period)
            yield from self.confirm(b"O" + none + 4 * none)
        yield from self.confirm(b"V" + none)
        yield from self.confirm(b"T" + bytes([_RESTART_WHEN_TRIGGERED]))
        self._profiles = b""
        yield from self._set_profiles({})
        yield from self.confirm(b"B\1")

    def go_safe(self) -> Stage[None]:
        """A stop can miss a wave that another program's settings have delayed, so it goes twice."""
        self.host.send(b"X")
        yield from self.pause(0.003)
        self.host.send(b"X")
        yield from self._check_in_step()
        self.note_silence()

    def await_turn(self, new: dict[int, Made]) -> Stage[None]:
        """Only hardware 2 plays on during a load, and only waves that need no card."""
        after = self.held | new
        in_memory = all(len(made.samples.frames) <= _MEMORY_SAMPLES for made in after.values())
        if self._hardware < 2 or not in_memory or self._table(after) != self._profiles:
            yield from self.await_free(set(range(1 + self.settings.slots)), board_too=True)
        else:
            yield from self.await_free(set(new), board_too=False)

    def load(self, new: dict[int, Made]) -> Stage[None]:
        for slot, made in new.items():
            for column, samples in enumerate(made.samples.frames.T):
                yield from self._load_wave(2 * slot + column, samples)
        yield from self._set_profiles(self.held | new)

    def _identify(self) -> Stage[None]:
        self._hardware, _ = yield from self.ask(b"H", 2)
        if self._firmware >= 6:
            count, waves, profiles = struct.unpack("<BHB", (yield from self.ask(b"N", 4)))
        else:
            count, waves, profiles = struct.unpack("<BHxxB5x", (yield from self.ask(b"N", 11)))
            yield Wait(6 * count, REPLY_S)  # its settings for each channel
        self._channel_count, self._profile_count = count, profiles
        wired, rate = self.settings.wired_channels, self.settings.rate
        if min(waves // 2, profiles) <= self.settings.slots:
            raise RigError(f"its firmware has only {waves} waves and {profiles} profiles")
        if max(wired) > count:
            raise RigError(f"it has {count} channels, and the box file uses channel {max(wired)}")
        most = next(channels for top_hz, channels in _CHANNELS_AT_ONCE if rate <= top_hz)
        if self._hardware < 2 and len(wired) > most:
            raise RigError(
                f"at {show(rate, 'hz')} it can play {most} of its channels at once, and the box "
                f"file uses {len(wired)}; lower its rate"
            )

    def _check_in_step(self) -> Stage[None]:
        """Make sure that it has taken all that was sent, and as it was meant."""
        yield from self.confirm(_HELLO, _WELCOME + self._firmware.to_bytes(4, "little"))

    def _load_wave(self, wave: int, samples: Frames) -> Stage[None]:
        codes = samples.astype("<u2")
        if self.settings.voltages.bipolar:
            codes ^= 0x8000
        else:
            codes = (codes << 1) | (codes >> 14)  # so that 32767 is the top of the range
        command = struct.pack("<cBI", b"L", wave, len(codes)) + codes.data
        # Only the time taken shows a stall. If a load takes as long again, that is just its pace.
        took_s = yield from self._timed_load(command)
        if took_s > _STALL_S + len(command) * self._seconds_a_byte:
            again_s = yield from self._timed_load(command)
            if abs(again_s - took_s) > _SAME_PACE_S:
                raise LinkError("a wave stalled on its way to it")
            self._seconds_a_byte = min(took_s, again_s) / len(command)

    def _timed_load(self, command: bytes) -> Stage[float]:
        """Returns the seconds until it had taken the last byte."""
        began = self.host.now
        give_up = began + REPLY_S + len(command) / _SLOWEST_BYTES_A_SECOND
        self.host.send(command)
        reply = b""
        while not reply and self.host.now < give_up:
            reply = yield Wait(1, _LOOK_AGAIN_S, load_poll_s(len(command)))
        if reply != b"\1":
            raise LinkError("a wave did not reach it")
        yield from self._check_in_step()
        return self.host.now - began

    def _set_profiles(self, held: dict[int, Made]) -> Stage[None]:
        if (table := self._table(held)) != self._profiles:
            yield from self.confirm(b"F" + table)
            self._profiles = table

    def _table(self, held: dict[int, Made]) -> bytes:
        """The wave that each profile plays, channel by channel."""
        table = bytearray([_NO_WAVE]) * (self._channel_count * self._profile_count)
        for slot, made in held.items():
            sound, settings = made.recipe.sound, self.settings
            if sound.output:
                waves: dict[int | None, int] = {settings.outputs[sound.output]: 2 * slot}
            else:
                waves = {settings.left: 2 * slot, settings.right: 2 * slot + sound.is_stereo}
            for channel, wave in waves.items():
                if channel:
                    table[(channel - 1) * self._profile_count + slot] = wave
        return bytes(table)
