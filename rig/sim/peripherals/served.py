"""A simulated box's devices, each on a port of its own beside the emulated board."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rig.devices.wires import AnalogPortWire, SerialWire, emulated_ports_file
from rig.errors import InputError
from rig.files import whole_file
from rig.sim.peripherals.bay import EmptyBay
from rig.sim.serve import ServedDevice, ServedPort
from rig.sim.world import World
from rig.task.box import Box


@contextmanager
def served_devices(
    world: World, box: Box, board_port: str, new_port: Callable[[], ServedPort]
) -> Iterator[dict[str, ServedDevice]]:
    """Give each device that has a serial port a new one, and list them where `rig run` looks.

    An OSC listener, a recorder and a sound card have none, so beside an emulator they are real.
    Even an empty list is written, since a killed emulator may have left one for the same port.
    """
    devices = {}
    for name, kind in box.devices.items():
        if isinstance(kind.wire, SerialWire | AnalogPortWire):
            if isinstance(world.devices[name], EmptyBay):
                raise InputError(f"the {kind.title} '{name}' has no twin in rig.twins to serve")
            devices[name] = ServedDevice(world.devices[name], new_port())
    path = emulated_ports_file(board_port)
    with whole_file(path, replace=True) as scratch:
        ports = {name: device.port.name for name, device in devices.items()}
        scratch.write_text(json.dumps(ports), encoding="utf-8")
    try:
        yield devices
    finally:
        path.unlink(missing_ok=True)
