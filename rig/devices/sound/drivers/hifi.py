"""Driving a HiFi module over USB. docs/link-limits.md says how each of its hazards is avoided."""

import struct

from rig.boards.bpod.handshake import Wait
from rig.boards.bpod.stream import LinkError
from rig.devices.driver import REPLY_S, Host, Stage
from rig.devices.sound.description import Sound
from rig.devices.sound.drivers.playing import Made, PlayerDriver, load_poll_s
from rig.devices.sound.hifi import HiFi
from rig.devices.sound.levels import FULL_SCALE
from rig.errors import RigError

_HELLO, _WELCOME = b"\xf3", b"\xf4"
_GREETING_S = 0.3
_BLOCK_BYTES = 128_000  # in which it takes samples, and reads them from its card
_MOST_BLOCKS = 180  # of a load that any program can have left unfinished
_SLOWEST_BYTES_A_SECOND = 200_000
_SLOTS = 20
_SILENCE = bytes(32)
_INFO = struct.Struct("<BBBBIII")
_MODEL_SD = 0
_UNITY_HEADPHONE_GAIN = 52


class HiFiDriver(PlayerDriver[HiFi]):
    """Loads each trial's sounds into idle slots, and pushes them over USB."""

    mixes_background = True

    def __init__(self, settings: HiFi, host: Host) -> None:
        super().__init__(settings, host)
        self._noise_span = 0  # the synthesiser's, from peak to peak

    def greet(self) -> Stage[None]:
        """If a load was left unfinished, the greeting is taken for a sample: so finish the load."""
        for attempt in range(1 + _MOST_BLOCKS):
            self.host.send(bytes(_BLOCK_BYTES if attempt else 0) + _HELLO)
            while (reply := (yield Wait(1, _GREETING_S))) in (b"\0", b"\1"):
                pass  # the reply to whatever the zeros have finished
            if reply == _WELCOME:
                yield from self.pause(_GREETING_S if attempt else 0.001)
                return
            if reply:
                raise LinkError("it does not answer as a HiFi module does")
        raise RigError(
            "it does not answer as a HiFi module does; check its serial_number in the box file, "
            "then unplug it and plug it in again"
        )

    def open(self) -> Stage[None]:
        self.held.clear()
        firmware = self.host.module.firmware if self.host.module else 1
        model, bits, slots, *_ = _INFO.unpack((yield from self.ask(b"I", _INFO.size)))
        if (bits, slots) != (16, _SLOTS):
            raise RigError(f"its firmware has {slots} slots of {bits} bits, and not 20 of 16")
        if firmware >= 6 and (yield from self.ask(b"$", 2)) != b"\1\1":
            raise RigError("its memory card is missing or not formatted")
        yield from self.confirm(b"Z" + bytes(4))
        yield from self.confirm(b"E\0")
        yield from self.go_safe()
        # A fade that another program began can outlive the envelope, so make it change nothing.
        yield from self.confirm(b"M" + struct.pack("<Hf", 1, 1.0))
        yield from self.confirm(b"E\0")
        yield from self.confirm(b"W\0")
        if firmware >= 3:
            yield from self.confirm(b"&\1")
        yield from self.confirm(b"S" + struct.pack("<I", round(self.settings.rate)))
        yield from self.confirm(b"A" + bytes([round(2 * self.settings.attenuation)]))
        yield from self._set_headphones(model)
        # No slot is then empty, or holds a failed load that the first push would bring in.
        for slot in range(_SLOTS):
            yield from self._stage(slot, _SILENCE, channels=1)
        yield from self.confirm(b"*")

    def go_safe(self) -> Stage[None]:
        self.host.send(b"X")
        yield from self.confirm(b"N\0\0")
        self._noise_span = 0
        self.note_silence()
        yield from self.pause(0.001)

    def await_turn(self, new: dict[int, Made]) -> Stage[None]:
        """A sound that starts during a load can come out wrong, and so can a later one."""
        yield from self.await_free(set(new), board_too=True)

    def load(self, new: dict[int, Made]) -> Stage[None]:
        for slot, made in new.items():
            frames = made.samples.frames
            yield from self._stage(slot, frames.data.cast("B"), channels=frames.shape[1])
        yield from self.confirm(b"*")

    def set_background(self, background: Sound | None) -> Stage[None]:
        span = round(2 * FULL_SCALE * self.settings.scale.peak(background)) if background else 0
        if span != self._noise_span:
            yield from self.confirm(b"N" + struct.pack("<H", span))
            self._noise_span = span

    def _set_headphones(self, model: int) -> Stage[None]:
        if model == _MODEL_SD:
            yield from self.confirm(b"H" + bytes([self.settings.headphones]))
            yield from self.confirm(b"G" + bytes([_UNITY_HEADPHONE_GAIN]))
        elif self.settings.headphones:
            raise RigError("it is the HD model, which has no amplifier for headphones")

    def _stage(self, slot: int, data: bytes | memoryview, channels: int) -> Stage[None]:
        frames = len(data) // (2 * channels)
        assert frames, "a load of no frames would leave it deaf until it is switched off"
        header = struct.pack("<cBBBII", b"L", slot, channels == 2, False, 0, frames)
        allowed_s = REPLY_S + len(data) / _SLOWEST_BYTES_A_SECOND
        self.host.send(header + data)
        if (yield Wait(1, allowed_s, load_poll_s(len(data)))) != b"\1":
            raise LinkError("a sound did not reach it in time")
