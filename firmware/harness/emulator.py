"""The compiled firmware on an emulated Mega, run in step with its caller.

It has the interface of `rig.sim.Device`, where a cycle is 1600 clocks of the chip, and also keeps
each change of an output by its clock. Serial bytes take their time on the wire.
"""

import ctypes
import re
from ctypes import POINTER, c_char_p, c_int, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import NamedTuple

from firmware.harness import BUILD, IMAGE
from rig.boards.arduino.mega import HARDWARE
from rig.sim import Output, ToHost, ToModule

CLOCKS_PER_US = 16
CLOCKS_PER_CYCLE = CLOCKS_PER_US * HARDWARE.cycle_us
BYTE_CLOCKS = 1360  # on the line to the host: the nearest that the chip comes to its baud rate
BOOTLOADER = BUILD / "bootloader.hex"
_RAM_BYTES = 8192
_TO_HOST, _TO_MODULE, _OUTPUT, _RESET = range(4)


class _Record(ctypes.Structure):
    _fields_ = (("clock", c_uint64), ("kind", c_uint8), ("index", c_uint8), ("value", c_uint8))


class Measures(ctypes.Structure):
    """See chip.c."""

    _NAMES = ("ticks", "last_due", "longest_tick", "longest_masked", "first_light_high")
    _fields_ = tuple((name, c_uint64) for name in _NAMES)


class Change(NamedTuple):
    clock: int
    name: str
    value: int


@cache
def _library():
    library = ctypes.CDLL(str(BUILD / "chip.so"))
    library.chip_new.restype = c_void_p
    for name, result, arguments in (
        ("load", c_int, [c_char_p]),
        ("run", c_int, [c_uint64]),
        ("send", None, [c_int, c_char_p, c_uint32]),
        ("room", c_uint32, [c_int]),
        ("byte_clocks", c_uint32, [c_int]),
        ("set_inputs", None, [c_uint8]),
        ("hang", None, [c_int]),
        ("reset", None, []),
        ("free", None, []),
        ("clock", c_uint64, []),
        ("records", POINTER(_Record), []),
        ("measures", POINTER(Measures), []),
        ("ram", c_void_p, []),
    ):
        function = getattr(library, f"chip_{name}")
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    return library


class Mega:
    """A board just after power-on, with `images` in its flash. Use it in a `with` block."""

    hardware = HARDWARE

    def __init__(self, images=(IMAGE,)):
        self._c = _library()
        self._chip = self._c.chip_new()
        for image in images:
            if self._c.chip_load(self._chip, bytes(image)):
                raise FileNotFoundError(f"cannot read {image}; run `make -C firmware harness`")
        self._records = self._c.chip_records(self._chip)
        self._inputs = 0
        self.measures = self._c.chip_measures(self._chip).contents
        self.changes = []  # of inputs and outputs
        self.resets = []  # the clocks of those that the chip made itself

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.measures = Measures.from_buffer_copy(self.measures)
        self._c.chip_free(self._chip)
        self._chip = None

    @property
    def clock(self):
        return self._c.chip_clock(self._chip)

    @property
    def cycle(self):
        return self.clock // CLOCKS_PER_CYCLE

    def byte_clocks(self, port=0):
        """How long a byte takes on the line to the host, or with 1 to the module."""
        return self._c.chip_byte_clocks(self._chip, port)

    def free_ram(self):
        """The longest stretch of RAM that nothing has written to since power-on, in bytes."""
        ram = ctypes.string_at(self._c.chip_ram(self._chip), _RAM_BYTES)
        return max(map(len, re.findall(b"\xa5+", ram)))

    def receive(self, data):
        self._send(0, data)

    def receive_module(self, module, data):
        self._send(module, data)

    def set_input(self, index, level):
        bit = 1 << index - HARDWARE.serial_channels
        inputs = self._inputs | bit if level else self._inputs & ~bit
        if inputs != self._inputs:
            self._inputs = inputs
            self._c.chip_set_inputs(self._chip, inputs)
            self.changes.append(Change(self.clock, HARDWARE.input_names[index], int(level)))

    def reset(self):
        """What opening the port does to a real one."""
        self._c.chip_reset(self._chip)

    def hang(self, *, with_interrupts):
        self._c.chip_hang(self._chip, with_interrupts)

    def run_until(self, cycle):
        return self.run_to_clock(cycle * CLOCKS_PER_CYCLE)

    def run_to_clock(self, clock):
        items = []
        while self.clock < clock:
            count = self._c.chip_run(self._chip, clock)
            if count < 0:
                raise RuntimeError("the emulated chip crashed")
            for record in self._records[:count]:
                self._note(record, items)
        return items

    def _send(self, port, data):
        if len(data) > self._c.chip_room(self._chip, port):
            raise BufferError("more than 64 kB is waiting for the serial line")
        self._c.chip_send(self._chip, port, bytes(data), len(data))

    def _note(self, record, items):
        cycle = -(-record.clock // CLOCKS_PER_CYCLE)
        if record.kind == _TO_HOST:
            items.append(ToHost(cycle, bytes([record.value])))
        elif record.kind == _TO_MODULE:
            items.append(ToModule(cycle, 1, bytes([record.value])))
        elif record.kind == _OUTPUT:
            items.append(Output(cycle, record.index, record.value))
            name = HARDWARE.output_names[record.index]
            self.changes.append(Change(record.clock, name, record.value))
        else:
            self.resets.append(record.clock)
