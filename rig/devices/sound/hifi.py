"""The Bpod HiFi module: its settings and limits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from rig.devices.kind import ModuleKind
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.sound.description import Sound
from rig.devices.sound.player import Decibels, Hertz, Player, slots_of
from rig.units import show

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

RATES_HZ = (44_100, 48_000, 96_000, 192_000)
SLOT_BYTES = 5_760_000  # a longer sound overlaps the next slot, whatever the module reports
MOST_ATTENUATION_DB = 103.5


class HiFi(Player, ModuleKind):
    """Plays one sound at a time, when the board tells it to."""

    kind = "hifi"
    title = "HiFi module"
    line_name = "HiFi"
    firmware = (1, 3, 4, 5, 6)
    safe_bytes = b"\0\0\0\0X"
    slots = 19

    rate: Hertz = 96_000
    attenuation: Decibels = 0.0
    headphones: bool = False  # the SD model's amplifier

    @field_validator("rate")
    @classmethod
    def _one_of_its_rates(cls, rate: float) -> float:
        if rate not in RATES_HZ:
            raise ValueError("a HiFi module plays at 44.1 kHz, 48 kHz, 96 kHz or 192 kHz")
        return rate

    @field_validator("attenuation")
    @classmethod
    def _one_of_its_steps(cls, attenuation: float) -> float:
        if not 0 <= attenuation <= MOST_ATTENUATION_DB or attenuation % 0.5:
            raise ValueError(f"it goes from 0 to {MOST_ATTENUATION_DB} dB, in steps of 0.5 dB")
        return attenuation

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sound.drivers.hifi import HiFiDriver

        return HiFiDriver(self, host)

    def loudness_settings(self) -> dict[str, str]:
        return super().loudness_settings() | {
            "serial_number": self.serial_number or "",
            "attenuation": f"{self.attenuation:g} dB",
            "headphones": str(self.headphones).lower(),
        }

    def own_problems(self, sound: Sound, needs_mixing: bool) -> Iterator[str]:
        yield from super().own_problems(sound, needs_mixing)
        frame_bytes = 4 if sound.is_stereo or needs_mixing else 2
        if sound.frames(self.rate) * frame_bytes > SLOT_BYTES:
            yield (
                f"it lasts {sound.length_s:.4g} s, and a HiFi module at {show(self.rate, 'hz')} "
                f"holds {SLOT_BYTES / frame_bytes / self.rate:.4g} s of "
                f"{'stereo' if frame_bytes == 4 else 'mono'} sound; lower the speaker's 'rate' "
                "in the box file, or play a shorter sound again in each of several states"
            )

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        if actions.play:  # it replaces any other, and a stop just before it could kill it
            return b"P" + bytes([slots_of(needs)[actions.play]])
        return b"X" if actions.stop else b""

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        return {1: "playing"}
