"""Twins by the name of a profile, such as `hifi-sd-v5`, `encoder2-v6` or `wave1x8-v6`."""

import re

from rig.errors import InputError
from rig.sim.modules.analog_input import AnalogInputTwin
from rig.sim.modules.encoder import EncoderTwin
from rig.sim.modules.hifi import HiFiTwin
from rig.sim.modules.port_array import PortArrayTwin
from rig.sim.modules.twin import Twin
from rig.sim.modules.valve_driver import ValveDriverTwin
from rig.sim.modules.wave_player import WavePlayerTwin

_BY_HARDWARE: dict[str, type[Twin]] = {
    "encoder": EncoderTwin,
    "valves": ValveDriverTwin,
    "ports": PortArrayTwin,
    "analogin": AnalogInputTwin,
}


def twin_named(profile: str, card_us: int = 0) -> Twin:
    """A twin of this module, hardware and firmware. `card_us` is a HiFi's card read time."""
    if found := re.fullmatch(r"hifi-(sd|hd)-v(\d+)", profile):
        return HiFiTwin(found[1] == "hd", int(found[2]), card_us)
    if found := re.fullmatch(r"wave([12])x([48])-v(\d+)", profile):
        return WavePlayerTwin(int(found[1]), int(found[3]), int(found[2]))
    if found := re.fullmatch(rf"({'|'.join(_BY_HARDWARE)})([12])-v(\d+)", profile):
        return _BY_HARDWARE[found[1]](int(found[2]), int(found[3]))
    raise InputError(
        f"there is no twin of '{profile}'; profiles look like hifi-sd-v5, encoder2-v6, "
        "valves2-v2, ports1-v2, wave2x4-v6 and analogin2-v7"
    )
