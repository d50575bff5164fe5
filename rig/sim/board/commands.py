"""The simulated board's command port (docs/wire-protocol.md §4, and §7.1 steps 2 to 4)."""

import re
import struct
from collections.abc import Callable

from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.engine import Engine
from rig.sim.board.flex import flex_commands
from rig.sim.board.loader import Loader
from rig.sim.board.reader import Reader

DISCOVERY = b"\xde"
_OK = b"\x01"
_HANDSHAKE_CYCLES = 1000
_DISCOVERY_MS = 101
_MINOR_VERSION = 10

# The number of argument bytes, or a way to tell it from those that have come; then the action,
# which is given the arguments and returns the reply.
Command = tuple[int | Callable[[], int], Callable[[bytes], bytes | None]]


class Commands:
    """Takes the host's bytes as commands, one in each cycle, and answers them."""

    _probe_ticks = 101  # for which modules may introduce themselves

    def __init__(self, hardware: Hardware, engine: Engine, loader: Loader) -> None:
        self.inbox = bytearray()
        self.frozen = False
        self._hardware = hardware
        self._engine = engine
        self._loader = loader
        self._cycle = 0
        self._free_cycle = 1  # the first in which a command can be taken
        self._handshake_end = NEVER
        self._probe_cycle = NEVER
        self._discovery_cycle = self._next_discovery()
        self._table = {ord(letter): command for letter, command in self._known().items()}
        self._find_command = re.compile(b"[%b]" % re.escape(bytes(self._table))).search

    def _known(self) -> dict[str, Command]:
        hardware, engine = self._hardware, self._engine
        known: dict[str, Command] = {
            "6": (0, self._handshake),
            "F": (0, lambda _: struct.pack("<HH", hardware.version, hardware.machine_type)),
            "H": (0, lambda _: _hardware_reply(hardware)),
            "G": (0, lambda _: _OK),
            "M": (0, self._probe),
            "%": (hardware.serial_channels, self._share),
            "E": (len(hardware.inputs), self._enable),
            "K": (2, self._choose_sync),
            "*": (0, self._reset_clock),
            "$": (1, self._pause_or_resume),
            "O": (2, self._override),
            "I": (1, lambda index: bytes([engine.inputs.real >> index[0] & 1])),
            "V": (2, self._latch),
            "~": (1, self._soft_code),
            "S": (1, lambda byte: b"\x02" + byte),
            "T": (self._send_size, lambda to: engine.modules.send(to[0] - 1, to[2:])),
            "U": (2, lambda to: engine.modules.send_message(to[0] - 1, to[1])),
            "L": (self._messages_size, self._store_messages),
            ">": (0, self._reset_libraries),
            "J": (2, self._relay),
            "C": (4, self._describe),
            "R": (0, self._request_start),
            "X": (0, self._end_trial),
            "Z": (0, self._disconnect),
        }
        if hardware.version >= 23:
            known["f"] = (0, lambda _: struct.pack("<H", _MINOR_VERSION))
            known["v"] = (0, lambda _: b"\0")
            known[":"] = (1, lambda _: _OK)
        if engine.flex:
            known |= flex_commands(engine.flex, engine.inputs)
        return known

    def receive(self, data: bytes, cycle: int) -> None:
        """Take bytes that came from the host after this cycle."""
        self.inbox += data

    def tick(self, cycle: int) -> None:
        """Begin this cycle's tick, or carry on with the one that froze."""
        engine = self._engine
        lost, self._cycle = cycle - self._cycle, cycle
        if self.frozen:
            engine.postpone(lost)
            self._probe_cycle = min(self._probe_cycle + lost, NEVER)
            if self._advance():
                self.frozen = False
                engine.clock.resume(cycle)
            return
        if engine.flex:
            engine.flex.sample_before(cycle)
        if cycle >= self._discovery_cycle:
            self._announce()
            self._discovery_cycle = self._next_discovery()
        if cycle >= self._probe_cycle:
            engine.modules.answer_probe()
            self._probe_cycle = NEVER
        if (
            not self._loader.receiving
            and self._next_command(cycle) == cycle
            and not self._advance()
        ):
            self.frozen = True
            engine.clock.suspend(cycle)

    def due(self, cycle: int) -> int:
        """The first cycle after this one in which there is work here, if no more bytes come."""
        loader = self._loader
        if self.frozen:
            return loader.deadline if loader.receiving else self._handshake_end
        due = loader.deadline if loader.receiving else self._next_command(cycle + 1)
        # A freeze can leave the discovery byte overdue.
        return max(cycle + 1, min(due, self._discovery_cycle, self._probe_cycle))

    def _next_command(self, earliest: int) -> int:
        """The cycle that takes the next command. Unknown bytes go at once, at a cycle each."""
        inbox = self.inbox
        if not inbox:
            return NEVER
        if self._free_cycle < earliest:
            self._free_cycle = earliest
        if inbox[0] not in self._table:
            found = self._find_command(inbox)
            unknown = found.start() if found else len(inbox)
            del inbox[:unknown]
            self._free_cycle += unknown
        return self._free_cycle if inbox else NEVER

    def _advance(self) -> bool:
        """Go as far as possible with the command in hand, and say whether it is finished."""
        loader, inbox = self._loader, self.inbox
        if self._handshake_end == NEVER and not loader.receiving:
            size, action = self._table[inbox[0]]
            end = 1 + (size if isinstance(size, int) else size())
            if len(inbox) < end:
                return False
            arguments = bytes(inbox[1:end])
            del inbox[:end]
            if reply := action(arguments):
                self._engine.outputs.to_host += reply
        if self._handshake_end != NEVER:
            return self._finish_handshake()
        return loader.receive(self._cycle, inbox) if loader.receiving and loader.in_tick else True

    @property
    def greeted(self) -> bool:
        return self._discovery_cycle == NEVER

    def _announce(self) -> None:
        self._engine.outputs.to_host += DISCOVERY

    def _next_discovery(self) -> int:
        cycle_us = self._hardware.cycle_us
        due_us = (self._cycle * cycle_us // 1000 + _DISCOVERY_MS) * 1000
        return -(-due_us // cycle_us)

    def _handshake(self, _: bytes) -> bytes:
        self._discovery_cycle = NEVER
        self._handshake_end = self._cycle + _HANDSHAKE_CYCLES
        return b"5"

    def _finish_handshake(self) -> bool:
        if self._cycle < self._handshake_end:
            return False
        self._handshake_end = NEVER
        self._reset_clock(b"")
        self._engine.modules.library.clear()
        self._engine.outputs.power_valves(True)
        return True

    def _disconnect(self, _: bytes) -> bytes:
        self._discovery_cycle = self._next_discovery()
        self._engine.outputs.power_valves(False)
        return b"1"

    def _probe(self, _: bytes) -> None:
        self._engine.modules.probe()
        self._probe_cycle = self._cycle + self._probe_ticks

    def _share(self, shares: bytes) -> bytes:
        self._engine.modules.shares = shares
        return _OK

    def _enable(self, flags: bytes) -> bytes:
        self._engine.inputs.enable(flags)
        return _OK

    def _choose_sync(self, arguments: bytes) -> bytes:
        self._engine.outputs.choose_sync(*arguments)
        return _OK

    def _reset_clock(self, _: bytes) -> bytes:
        self._engine.clock.reset(self._cycle)
        if self._engine.flex:
            self._engine.flex.reset_session()
        return _OK

    def _pause_or_resume(self, resume: bytes) -> None:
        (self._engine.resume if resume[0] else self._engine.halt)(self._cycle)

    def _override(self, arguments: bytes) -> None:
        index, value = arguments
        self._engine.outputs.override(index, value, hold=value != 0)

    def _latch(self, arguments: bytes) -> None:
        if self._engine.running:
            self._engine.inputs.latch(*arguments)

    def _soft_code(self, code: bytes) -> None:
        if self._engine.running:
            self._engine.soft_code = code[0]

    def _send_size(self) -> int:
        """The payload for a module that does not exist is left to be taken as commands."""
        module, count = Reader(self.inbox, 1).take(2)
        return 2 + count if 1 <= module <= self._engine.modules.count else 2

    def _messages_size(self) -> int:
        reader = Reader(self.inbox, 1)
        reader.messages()
        return reader.at - 1

    def _store_messages(self, arguments: bytes) -> bytes:
        self._engine.modules.library |= Reader(arguments).messages()
        return _OK

    def _reset_libraries(self, _: bytes) -> bytes:
        self._engine.modules.library.clear()
        return _OK

    def _relay(self, arguments: bytes) -> None:
        module, on = arguments
        modules = self._engine.modules
        (modules.relayed.add if on else modules.relayed.discard)(module)
        modules.drop_stale()

    def _describe(self, header: bytes) -> None:
        run_asap, back_signal, low, high = header
        self._loader.take_header(self._cycle, run_asap, back_signal, low | high << 8)

    def _request_start(self, _: bytes) -> None:
        self._loader.start_requested = True

    def _end_trial(self, _: bytes) -> None:
        self._engine.halt(self._cycle)
        self._engine.ending = True
        if self._engine.flex:
            self._engine.flex.stop_stream()


def _hardware_reply(hardware: Hardware) -> bytes:
    reply = struct.pack("<HHB", hardware.max_states, hardware.cycle_us, hardware.serial_events)
    if hardware.version >= 23:
        reply += bytes([hardware.message_bytes])
    reply += bytes([hardware.timers, hardware.counters, hardware.conditions])
    for letters in (hardware.inputs, hardware.outputs):
        reply += bytes([len(letters)]) + letters.encode("ascii")
    return reply
