"""The computer's own sound card: its settings and limits."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from rig.boards.link import DeviceLink, Wire
from rig.devices.sound.description import Sound
from rig.devices.sound.player import Hertz, Player
from rig.yamlfile import Text

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

LONGEST_S = 120.0


class _NoWire:
    """A real card is reached through PortAudio. Only a simulated world puts a link here."""

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        return self

    def open(self) -> None: ...

    def close(self) -> None: ...

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        return b""


class SoundCard(Player):
    """Plays one sound at a time, once the computer has heard of the state that asks for it."""

    kind = "sound_card"
    title = "sound card"
    slots = 200

    # Part of its name.
    device: Text = "default"
    rate: Hertz = 48_000

    @field_validator("rate")
    @classmethod
    def _a_usual_rate(cls, rate: float) -> float:
        if not 8_000 <= rate <= 384_000 or rate % 1:
            raise ValueError("a sound card's rate is a whole number of Hz, from 8 kHz to 384 kHz")
        return rate

    @field_validator("device")
    @classmethod
    def _named(cls, device: str) -> str:
        if not device.strip():
            raise ValueError("give part of the card's name, or 'default' for the system's")
        return device.strip()

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sound.drivers.sound_card import SoundCardDriver

        return SoundCardDriver(self, host)

    @property
    def wire(self) -> Wire:
        return _NoWire()

    def loudness_settings(self) -> dict[str, str]:
        return super().loudness_settings() | {"device": self.device}

    def own_problems(self, sound: Sound, needs_mixing: bool) -> Iterator[str]:
        yield from super().own_problems(sound, needs_mixing)
        if sound.length_s > LONGEST_S:
            yield f"it lasts {sound.length_s:.4g} s, and the limit is {LONGEST_S:g} s"
