"""The firmware's core, built for this PC with sanitizers, behind the simulator's interface."""

import subprocess

from firmware.harness import BUILD
from rig.boards.arduino.mega import HARDWARE
from rig.sim import Output, ToHost, ToModule


class HostCore:
    """Use it in a `with` block. `drain` is the most bytes that it can send in a cycle."""

    def __init__(self, drain=256):
        self.cycle = 0
        self._inputs = 0
        self._outputs = [0] * len(HARDWARE.outputs)
        self._process = subprocess.Popen(
            [BUILD / "core"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="ascii"
        )
        self._order("drain", drain)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.communicate()
        assert self._process.returncode == 0, "a sanitizer or a check stopped the core"

    def receive(self, data):
        if data:
            self._order("host", data.hex())

    def receive_module(self, module, data):
        self._order("module", data.hex())

    def set_input(self, index, level):
        bit = 1 << index - HARDWARE.serial_channels
        self._inputs = self._inputs | bit if level else self._inputs & ~bit
        self._order("inputs", self._inputs)

    def run_until(self, cycle):
        self._order("run", cycle)
        self._process.stdin.flush()
        self.cycle = max(self.cycle, cycle)
        items = []
        while (line := self._process.stdout.readline()) != "\n":
            assert line, "a sanitizer or a check stopped the core"
            when, kind, data = line.split()
            items += self._items(int(when), kind, bytes.fromhex(data))
        return items

    def _order(self, order, value):
        self._process.stdin.write(f"{order} {value}\n")

    def _items(self, cycle, kind, data):
        if kind == "host":
            return [ToHost(cycle, data)]
        if kind == "module":
            return [ToModule(cycle, 1, data)]
        lines = [data[0] >> bit & 1 for bit in range(6)]
        before, self._outputs = self._outputs, [0, 0, *lines[4:], *data[1:], *lines[:4]]
        return [
            Output(cycle, index, value)
            for index, value in enumerate(self._outputs)
            if value != before[index]
        ]
