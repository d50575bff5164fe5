"""Telling a program or a serial device some values, and recording how late that was."""

import math
from urllib.parse import quote

from rig.devices.driver import VIRTUAL_POLL_S, DeviceDriver, Host, Stage
from rig.devices.needs import Told
from rig.devices.programs import osc
from rig.devices.programs.program import OutsideProgram
from rig.devices.records import NOT_LISTENING, DeviceNoteRecord, ToldRecord

_NOTE_EVERY_S = 60.0
_LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
_BITS_A_BYTE = 10


class ProgramDriver(DeviceDriver[OutsideProgram]):
    """Sends each value as an OSC message of its own, in the order given, or all as text."""

    def __init__(self, settings: OutsideProgram, host: Host) -> None:
        super().__init__(settings, host)
        self._addresses = {name: osc.padded(to) for name, to in settings.addresses.items()}
        self._line_free_at = -math.inf  # when a serial line will have carried all it was given
        self._noted_at = -math.inf
        if host.virtual:
            self.poll_s = VIRTUAL_POLL_S

    def open(self) -> Stage[None]:
        if not self.settings.osc:
            yield from self.pause(self.settings.wake_up)

    def take(self, data: bytes) -> bytes:
        if self.settings.osc and data and self.host.now >= self._noted_at + _NOTE_EVERY_S:
            self._noted_at = self.host.now
            self.host.record(DeviceNoteRecord(self.host.time_s, self.host.name, NOT_LISTENING))
        return b""

    def tell(self, values: Told, time_s: float) -> None:
        self._send(values)
        late_s = max(self.host.time_s - time_s, 0.0)
        late_s += max(self._line_free_at - self.host.now, 0.0)
        self.host.record(ToldRecord(time_s, self.host.name, dict(values), round(late_s * 1000, 2)))

    def forward(self, name: str, value: float) -> bool:
        """Pass on a value that is on record elsewhere, unless the line is busy. Say if it went."""
        if self.host.now < self._line_free_at:
            return False
        self._send({name: value})
        return True

    def _send(self, values: Told) -> None:
        if self.settings.osc:
            for name, value in values.items():
                if name not in self._addresses:
                    self._addresses[name] = osc.padded(f"/{quote(name, safe='')}")
                whole = name in self.settings.whole
                self.host.send(self._addresses[name] + osc.argument(value, whole=whole))
        else:
            data = self._as_lines(values).encode()
            self.host.send(data)
            begins_at = max(self._line_free_at, self.host.now)
            self._line_free_at = begins_at + len(data) * _BITS_A_BYTE / self.settings.baud

    def _as_lines(self, values: Told) -> str:
        own = self.settings.lines
        shared = [f"{name}={_as_text(value)}" for name, value in values.items() if name not in own]
        lines = [" ".join(shared)] if shared else []
        lines += [own[n].replace("{}", _as_text(value)) for n, value in values.items() if n in own]
        return "".join(line + _LINE_ENDS[self.settings.line_end] for line in lines)


def _as_text(value: object) -> str:
    """One word, with no exponent, which can neither end its line nor pose as another value."""
    if value is None:
        return "nan"
    if isinstance(value, int | float):
        return f"{value:.9f}".rstrip("0").removesuffix(".")
    return quote(str(value), safe="")
