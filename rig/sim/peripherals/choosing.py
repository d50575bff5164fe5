"""Which twin stands for a device of a box file."""

from collections.abc import Callable
from typing import Any

from rig.devices import registry
from rig.devices.kind import DeviceKind
from rig.errors import InputError
from rig.sim.modules.analog_input import AnalogInputTwin
from rig.sim.modules.encoder import EncoderTwin
from rig.sim.modules.hifi import HiFiTwin
from rig.sim.modules.port_array import PortArrayTwin
from rig.sim.modules.sound_card import SoundCardStandIn
from rig.sim.modules.twin import Twin
from rig.sim.modules.valve_driver import ValveDriverTwin
from rig.sim.modules.wave_player import WavePlayerTwin

_CRYSTAL_PPM = 100.0  # further from the board's than a real one is likely to be
_CARD_US = 6000

# From a kind's settings to the newest twin that the vendor distributes and that fits them.
_TWINS: dict[str, Callable[[Any], Twin]] = {
    "valve_driver": lambda kind: ValveDriverTwin(2, 2),
    "port_array": lambda kind: PortArrayTwin(2, 3) if kind.ports > 4 else PortArrayTwin(1, 2),
    "hifi": lambda kind: HiFiTwin(hd=False, version=5, card_us=_CARD_US),
    "wave_player": lambda kind: WavePlayerTwin(2, 6, 8 if max(kind.wired_channels) > 4 else 4),
    "sound_card": lambda kind: SoundCardStandIn(),
    "encoder": lambda kind: EncoderTwin(kind.hardware, 6),
    "analog_input": lambda kind: AnalogInputTwin(kind.hardware, 7),
}


def twin_for(kind: DeviceKind) -> Twin | None:
    """A new twin of this device, if its kind has one. Raises `InputError`."""
    if kind.kind in registry.KINDS:
        make: object = _TWINS.get(kind.kind)
    else:
        make = registry.installed(registry.TWINS_GROUP, kind.kind)
    if make is None:
        return None
    twin = make(kind) if callable(make) else None
    if not isinstance(twin, Twin):
        raise InputError(
            f"the entry point '{kind.kind}' in {registry.TWINS_GROUP} must be a function that "
            "takes the device's settings and returns a Twin"
        )
    twin.ppm = _CRYSTAL_PPM
    return twin
