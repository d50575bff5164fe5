"""The valve driver module (docs/module-protocol.md §4)."""

import struct

from rig.sim.modules.twin import PROBE, Step, Twin

_VALVES = range(1, 9)
_NUMBERS = {number: number for number in _VALVES} | {ord(str(number)): number for number in _VALVES}


class ValveDriverTwin(Twin):
    """Eight valves, which are `valve1` to `valve8` in `outputs`."""

    name = "ValveModule"
    first_new_version = 2

    def _command(self, code: int, link: bytearray) -> Step:
        if code == PROBE and link is self._line:
            yield from self._introduce()
        elif code == PROBE:
            self._reply(b"\xfe" + struct.pack("<I", self.version))
        elif code in b"OC":
            valve = _NUMBERS.get((yield from self._byte(link)))
            if valve:
                self._set(f"valve{valve}", int(code == ord("O")))
            else:
                self._hazard("out-of-range")
        elif code == ord("B"):
            mask = yield from self._byte(link)
            for valve in _VALVES:
                self._set(f"valve{valve}", mask >> valve - 1 & 1)
            self._acknowledge(link)
        elif code in _NUMBERS:
            name = f"valve{_NUMBERS[code]}"
            self._set(name, 1 - self.outputs.get(name, 0))
        elif code != ord("S") or link is self._line:  # by which a host tells it from a port array
            self._drop(code)
