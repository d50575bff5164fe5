"""Driving a bare simulated board from a test."""

import struct

from rig.boards.bpod.encode import encode
from rig.boards.machine import Machine
from rig.sim import Device, Output, ToHost, ToModule


def play(device, stimuli, until, run=Device.run_until):
    """Apply stimuli, written as in the recordings, and return every item."""
    items = []
    for cycle, kind, *arguments in stimuli:
        items += run(device, cycle - 1)
        if kind == "host":
            device.receive(bytes.fromhex(arguments[0]))
        elif kind == "module":
            device.receive_module(arguments[0], bytes.fromhex(arguments[1]))
        else:
            {"input": device.set_input, "skip_us": device.skip_us}[kind](*arguments)
    return items + run(device, until)


class Bench:
    """A board that has had its handshake, equal shares and every input enabled."""

    def __init__(self, profile="r2.5-v23", hardware=None):
        self.device = Device(profile, hardware)
        self.hardware = hardware = self.device.hardware
        self.items = []
        shares = bytes([hardware.share] * hardware.serial_channels)
        self.send(b"6%" + shares + b"E" + b"\1" * len(hardware.inputs), 2000)

    def run(self, cycles):
        """The bytes for the host. `items` then holds all that these cycles gave."""
        self.items = self.device.run_until(self.device.cycle + cycles)
        return b"".join(item.data for item in self.items if type(item) is ToHost)

    def send(self, data, cycles=10):
        self.device.receive(data)
        return self.run(cycles)

    def describe(self, *states, run_asap=False, **parts):
        return encode(Machine(states, **parts), self.hardware, run_asap=run_asap)

    def start(self, *states, **parts):
        """Start a trial and stop at its time 0."""
        return self.send(self.describe(*states, run_asap=True, **parts), 2)

    def set(self, name, level):
        self.device.set_input(self.input(name), level)

    def input(self, name):
        return self.hardware.input_names.index(name)

    def output(self, name):
        return self.hardware.output_names.index(name)

    def frame(self, time, *events):
        codes = [self.hardware.event_codes.get(event, event) for event in events]
        return bytes([1, len(codes), *codes]) + struct.pack("<I", time)

    def changes(self):
        names = self.hardware.output_names
        return [(names[item.index], item.value) for item in self.items if type(item) is Output]

    def to_modules(self):
        return [(item.module, item.data) for item in self.items if type(item) is ToModule]

    def stop(self):
        """The end packet's trial time, tick count and session time."""
        return struct.unpack("<IIQ", self.send(b"X", 1)[3:19])
