"""The port array module: four or eight ports, each with a beam, a light and a valve."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from pydantic import field_validator

from rig.devices.driver import DeviceDriver, Host, Stage
from rig.devices.kind import ModuleKind
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.valves.valve_driver import SET_VALVES, handshake, mask_of
from rig.errors import InputError

_SET_LIGHTS = b"L"  # each off or fully on
_DIM_LIGHTS = b"W"
_FULLY_ON = 255
_ALL_OFF = _SET_LIGHTS + b"\0" + SET_VALVES + b"\0"
_STREAM_OFF = b"U\0"
_BEAMS_IN_REPLY = 4
_TELLS_HARDWARE = 3  # the first firmware that does, and the first for eight ports
_PORTS_BY_HARDWARE = {1: 4, 2: 8}


class PortArray(ModuleKind):
    """A port array module."""

    kind: ClassVar[str] = "port_array"
    title: ClassVar[str] = "port array"
    line_name: ClassVar[str] = "PA"
    firmware: ClassVar[Sequence[int]] = (1, 2, 3)
    safe_bytes: ClassVar[bytes] = bytes(8) + SET_VALVES + b"\0" + _SET_LIGHTS + b"\0"
    # Dimming takes more than a message holds, so it spans cycles whatever is said of it.
    argument_bytes: ClassVar[Mapping[int, int]] = dict.fromkeys(_SET_LIGHTS + SET_VALVES, 1)

    ports: Literal[4, 8] = 4  # 8 on hardware 2

    @field_validator("module")
    @classmethod
    def _loses_no_poke(cls, module: int) -> int:
        if module == 1:
            raise ValueError(
                "the board drops what module port 1 sends as a trial starts, so pokes would be "
                "lost; plug the port array into another module port"
            )
        return module

    def driver(self, host: Host) -> "PortArrayDriver":
        return PortArrayDriver(self, host)

    @property
    def channels(self) -> Sequence[str]:
        numbers = range(1, self.ports + 1)
        return [f"{stem}{number}" for number in numbers for stem in ("Port", "Valve", "PWM")]

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        """The valves come last, so that they change as the state itself is entered."""
        levels = actions.levels
        if levels is None:
            return b""
        duties = bytes(levels.get(f"PWM{number}", 0) for number in range(1, self.ports + 1))
        if set(duties) <= {0, _FULLY_ON}:
            lights = _SET_LIGHTS + mask_of(levels, "PWM", self.ports)
        else:
            lights = _DIM_LIGHTS + duties
        return lights + SET_VALVES + mask_of(levels, "Valve", self.ports)

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        edges = [f"Port{n}{edge}" for n in range(1, self.ports + 1) for edge in ("In", "Out")]
        return dict(enumerate(edges, 1))


class PortArrayDriver(DeviceDriver[PortArray]):
    """Checks the module, and switches it off over USB, which works when the board is away."""

    def greet(self) -> Stage[None]:
        # Zeros complete what another program half sent. They come first, since the handshake
        # would be taken as an argument, and with the stream on nothing is acknowledged.
        self.host.send(bytes(8) + _STREAM_OFF)
        yield from handshake(self)
        yield from self.ask(b"S", _BEAMS_IN_REPLY)  # a valve driver does not answer this

    def open(self) -> Stage[None]:
        yield from self.go_safe()
        assert self.host.module
        ports = 4
        if self.host.module.firmware >= _TELLS_HARDWARE:
            (hardware,) = yield from self.ask(b"H", 1)
            ports = _PORTS_BY_HARDWARE.get(hardware, 0)
        if ports != self.settings.ports:  # its commands would be of another length
            raise InputError(f"it has {ports} ports, and the box file says {self.settings.ports}")

    def go_safe(self) -> Stage[None]:
        yield from self.confirm(_ALL_OFF)
