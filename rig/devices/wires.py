"""The ways in which the computer reaches a device."""

from collections.abc import Callable
from dataclasses import dataclass

from rig.boards.link import BPOD_BAUD, DeviceLink


@dataclass(frozen=True)
class SerialWire:
    """A serial port, named by its device's USB serial number or else by itself."""

    serial_number: str | None
    port: str | None = None
    baud: int = BPOD_BAUD

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link, which looks for the device anew at each opening."""
        raise NotImplementedError


@dataclass(frozen=True)
class AnalogPortWire:
    """The third USB port of a state machine 2+, which carries its analog stream."""

    def link(self, name: str, board_port: Callable[[], str]) -> DeviceLink:
        """An unopened link, which looks for the port anew at each opening."""
        raise NotImplementedError
