"""Finding a kind of device by its name. A kind's file is loaded only when a box names it."""

from importlib import import_module
from typing import TYPE_CHECKING

from rig.errors import InputError, suggest

if TYPE_CHECKING:
    from rig.devices.kind import DeviceKind

KINDS_GROUP = "rig.devices"  # a lab's own `DeviceKind` classes
TWINS_GROUP = "rig.twins"  # their twins, under the same names

KINDS = {
    "valve_driver": "rig.devices.valves.valve_driver:ValveDriver",
    "port_array": "rig.devices.valves.port_array:PortArray",
    # Sound.
    "hifi": "rig.devices.sound.hifi:HiFi",
    "wave_player": "rig.devices.sound.wave_player:WavePlayer",
    "sound_card": "rig.devices.sound.sound_card:SoundCard",
    # Sensors.
    "encoder": "rig.devices.sensors.encoder:Encoder",
    "analog_input": "rig.devices.sensors.analog_input:AnalogInput",
    "flex": "rig.devices.sensors.flex:Flex",
    # Programs.
    "program": "rig.devices.programs.program:OutsideProgram",
    "recorder": "rig.devices.programs.recorder:Recorder",
}


def kind_named(name: str) -> "type[DeviceKind]":
    """One of Rig's kinds, or one that the lab has installed. Raises `InputError`."""
    from rig.devices.kind import DeviceKind

    if name in KINDS:
        module, _, attribute = KINDS[name].partition(":")
        found = getattr(import_module(module), attribute)
    else:
        found = installed(KINDS_GROUP, name)
    if found is None:
        known = [*KINDS, *_installed_names(KINDS_GROUP)]
        raise InputError(f"there is no kind of device called '{name}'{suggest(name, known)}")
    if not (isinstance(found, type) and issubclass(found, DeviceKind)):
        raise InputError(f"the entry point '{name}' in {KINDS_GROUP} is not a DeviceKind")
    return found


def installed(group: str, name: str) -> object | None:
    """What a package has installed under this name, if any has. Raises `InputError`."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=group, name=name):
        try:
            loaded: object = entry.load()
        except Exception as error:
            raise InputError(f"'{name}' in {group} cannot be loaded: {error!r}") from error
        return loaded
    return None


def _installed_names(group: str) -> list[str]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group=group).names)
