"""The rotary encoder module's firmware (docs/module-protocol.md §3).

`counting.py` has the interrupts, which turn a wheel's edges into records.
"""

import struct

from rig.sim.modules.counting import CountingTwin, ModuleThreshold, TimedPosition
from rig.sim.modules.twin import OK, PROBE, Sent, Step

_MOST_THRESHOLDS = 8
_FACTORY_TESTS = b"\xc8\xc9\xfe"
_pack_position = struct.Struct("<chI").pack
_pack_mark = struct.Struct("<2sBI").pack
_pack_logged = struct.Struct("<iI").pack


class EncoderTwin(CountingTwin):
    """A wheel's encoder. Its truth is `edges`, `position` and `thresholds`."""

    name = "RotaryEncoder"
    first_new_version = 6

    def _power_on(self) -> None:
        super()._power_on()
        self._staged: list[ModuleThreshold] | None = None
        self._prefix = ord("M")
        self._log = bytearray()
        self._log_finished = False
        self._last_records: list[TimedPosition] = []

    def _after_command(self) -> None:
        if not self._records:
            return
        records, self._records = self._records, []
        self._last_records = records
        if self._stream:
            frames = b"".join(_pack_position(b"P", *record) for record in records)
            self.to_host.append(Sent(self.now_us, frames))
        if self._logging:
            self._write_log()
        for position, _ in records:
            if self._forwarding:
                word = position + (0 if self._unipolar else self._wrap_point) & 0xFFFF
                self.to_aux.append(Sent(self.now_us, struct.pack("<BH", self._prefix, word)))
            if self._events_on and not self._wraps:
                for number, threshold in enumerate(self.thresholds, 1):
                    if threshold.armed and threshold.is_reached(position):
                        threshold.armed = False
                        self._raise_event(number)

    def _write_log(self) -> None:
        self._log += b"".join(_pack_logged(*record) for record in self._last_records)

    def _command(self, code: int, link: bytearray) -> Step:
        match chr(code):
            case "X":
                self._stream = self._logging = self._log_finished = False
                self._log.clear()
                self.position = self._wraps = 0
            case "Z":
                self._move_to(0)
                if self._stream:
                    self.to_host.append(Sent(self.now_us, _pack_position(b"P", 0, self._clock())))
            case "E":
                self._arm(~0)
            case ";":
                self._arm((yield from self._byte(link)))
            case "*":
                if self._staged is not None:
                    self._replace_thresholds(self._staged)
                    self._staged = None
            case "L" if self.hardware == 1:
                self._logging, self._log_finished = True, False
                self._log.clear()
                self._zero_clock()
            case "F" if self.hardware == 1:
                if self._logging:
                    self._write_log()
                    self._logging, self._log_finished = False, True
            case "O":
                self._forwarding = (yield from self._byte(link)) != 0 and self.hardware == 1
                self._acknowledge(link)
            case _ if link is self._usb:
                yield from self._usb_command(code, link)
            case "#":
                mark = yield from self._byte(link)
                if self._stream:
                    self.to_host.append(Sent(self.now_us, _pack_mark(b"E\0", mark, self._clock())))
            case _ if code == PROBE:
                yield from self._introduce()
            case _:
                self._drop(code)

    def _usb_command(self, code: int, link: bytearray) -> Step:
        match chr(code):
            case "C":
                self._reply(b"\xd9")
            case "I" if self.hardware == 1:
                self._prefix = yield from self._byte(link)
                self._reply(OK)
            case "I":
                self._reply(b"\0")
            case "S":
                self._stream = (yield from self._byte(link)) != 0
                if self._stream:
                    self.position = self._wraps = 0
                    self._zero_clock()
            case "Q":
                self._reply(struct.pack("<h", self.position))
            case "P":
                self._move_to(*(yield from self._numbers(link, "h")))
                self._reply(OK)
            case "W":
                (self._wrap_point,) = yield from self._numbers(link, "h")
                self._wraps = 0
                if abs(self.position) > self._wrap_point:
                    self.position = self._wrap_point
                self._reply(OK)
            case "M":
                self._unipolar = (yield from self._byte(link)) != 0
                self._reply(OK)
            case "T":
                yield from self._take_thresholds(link)
            case "t" if self.hardware == 2:
                yield from self._stage_thresholds(link)
            case "V":
                self._events_on = (yield from self._byte(link)) != 0
                self._reply(OK)
            case "R" if self.hardware == 1:
                log = self._log if self._log_finished else b""
                self._log_finished = False
                self._reply(struct.pack("<I", len(log) // 8) + log)
            case _ if code in _FACTORY_TESTS and self.hardware == 1:
                self._hazard("never-send")
            case _:
                self._drop(code)

    def _take_thresholds(self, link: bytearray) -> Step:
        count = yield from self._byte(link)
        if count > _MOST_THRESHOLDS:
            self._hazard("out-of-range")
            self._reply(b"\0")
            return
        values = yield from self._numbers(link, f"{count}h")
        self._replace_thresholds([ModuleThreshold(value) for value in values])
        self._reply(OK)

    def _stage_thresholds(self, link: bytearray) -> Step:
        count = yield from self._byte(link)
        if count > _MOST_THRESHOLDS:
            self._hazard("out-of-range")
            return
        data = yield from self._take_list(link, 7 * count)
        values = struct.unpack_from(f"<{count}h", data, count)
        cycles = struct.unpack_from(f"<{count}I", data, 3 * count)
        self._staged = [
            ModuleThreshold(values[index], cycles[index] if data[index] else None)
            for index in range(count)
        ]
