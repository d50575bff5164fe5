"""The port array module (docs/module-protocol.md §5)."""

import struct

from rig.errors import InputError
from rig.sim.modules.twin import PROBE, Sent, Step, Twin

_U32 = 2**32 - 1
_U64 = 2**64 - 1


class PortArrayTwin(Twin):
    """Four or eight ports. Their valves and lights are `valve1`… and `led1`… in `outputs`."""

    name = "PA"
    first_new_version = 3

    def __init__(self, hardware: int = 1, version: int = 2) -> None:
        self.ports = 4 * hardware
        self.beams = [0] * self.ports  # 1 while broken
        self.events_asked = 2 * self.ports
        self.event_names = [
            f"Port{port + 1}{edge}" for port in range(self.ports) for edge in ("In", "Out")
        ]
        super().__init__(hardware, version)

    def set_beam(self, port: int, level: int) -> None:
        """Break (1) or restore (0) the beam of a port, numbered from 1."""
        if not 1 <= port <= self.ports:
            raise InputError(f"this port array has no port {port}")
        self.beams[port - 1] = level
        self._resume()

    def _power_on(self) -> None:
        self._scanned = [0] * self.ports
        self._stream = False
        self._reading_us = 0  # the µs counter as last read, before it wraps
        self._wraps = 0
        self._origin_us = 0

    def _command(self, code: int, link: bytearray) -> Step:
        on_usb = link is self._usb
        self._read_clock()
        match chr(code):
            case "V":
                port, level = yield from self._take(link, 2)
                self._set_port("valve", port, int(level != 0))
            case "B":
                self._set_all("valve", (yield from self._byte(link)), 1)
                self._acknowledge(link)
            case "P":
                port, duty = yield from self._take(link, 2)
                self._set_port("led", port, duty)
                self._acknowledge(link)
            case "W":
                for port in range(self.ports):
                    self._set_port("led", port, (yield from self._byte(link)))
                self._acknowledge(link)
            case "L":
                fully_on = 255 if self.version == 1 else 256
                self._set_all("led", (yield from self._byte(link)), fully_on)
            case "R":
                self._zero_clock()
            case "S" if on_usb:
                self._reply(bytes(self._scanned[:4]))
            case "U" if on_usb:
                self._switch_stream((yield from self._byte(link)) != 0)
            case "H" if on_usb and self.version >= 3:
                self._reply(bytes([self.hardware]))
            case _ if code == PROBE and on_usb:
                self._reply(b"\xfe" + struct.pack("<I", self.version))
                self._zero_clock()
            case _ if code == PROBE:
                yield from self._introduce()
            case _:
                self._drop(code)

    def _after_command(self) -> None:
        self._read_clock()
        if self.beams == self._scanned:
            return
        codes = bytearray(8 if self.version >= 3 else 4)
        for port, level in enumerate(self.beams):
            if level != self._scanned[port]:
                codes[port] = 2 * port + 2 - level
                self._raise_event(codes[port])
        self._scanned = self.beams.copy()
        if self._stream:
            time_us = (self._reading_us & _U32) + self._wraps * _U32 - self._origin_us
            self.to_host.append(Sent(self.now_us, struct.pack("<Q", time_us & _U64) + codes))

    def _acknowledge(self, link: bytearray) -> None:
        if not self._stream:
            super()._acknowledge(link)

    def _set_port(self, part: str, port: int, value: int) -> None:
        if port < self.ports:
            self._set(f"{part}{port + 1}", value)
        else:
            self._hazard("out-of-range")

    def _set_all(self, part: str, mask: int, on_value: int) -> None:
        for port in range(self.ports):
            self._set_port(part, port, on_value * (mask >> port & 1))

    def _switch_stream(self, on: bool) -> None:
        if on and not self._stream:
            # Nothing read the counter meanwhile, so at most one wrap is noticed.
            self._wraps += self._counter_us() & _U32 < self._reading_us & _U32
            self._reading_us = self._counter_us()
        self._stream = on

    def _read_clock(self) -> None:
        if self._stream:
            self._wraps += (self._counter_us() >> 32) - (self._reading_us >> 32)
            self._reading_us = self._counter_us()

    def _zero_clock(self) -> None:
        self._origin_us = self._reading_us & _U32
