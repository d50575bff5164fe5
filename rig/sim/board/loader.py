"""How the simulated board receives, queues and starts trials (docs/wire-protocol.md §7.7, §8)."""

from rig.boards.bpod.encode import MAX_BODY
from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.description import DescriptionParser
from rig.sim.board.engine import Engine
from rig.sim.board.traits import Traits

_TIMEOUT_CYCLES = 10_000


class Loader:
    def __init__(self, hardware: Hardware, traits: Traits, engine: Engine) -> None:
        self.receiving = False
        self.in_tick = False  # where the latest body is received; otherwise in the background
        self.deadline = NEVER  # when the body being received counts as complete
        self.start_requested = False
        self._hardware = hardware
        self._traits = traits
        self._engine = engine
        self._parser = DescriptionParser(hardware, engine.outputs)
        self._buffer = bytearray(MAX_BODY + 1)
        self._length = self._filled = 0
        self._run_asap = False
        self._acknowledgement_owed = False
        self._complete = False  # the latest body
        self._waiting = False  # to be loaded at a trial's end

    def take_header(self, cycle: int, run_asap: int, back_signal: int, length: int) -> None:
        engine = self._engine
        self._run_asap, engine.back_signal = run_asap != 0, back_signal != 0
        self._acknowledgement_owed, self._complete = True, False
        if engine.running and not self._hardware.capabilities.queues_trials:
            engine.outputs.to_host += b"\0"
        elif length <= MAX_BODY:
            self.receiving = True
            self.in_tick = not (engine.running or self._traits.always_background)
            self._length, self._filled = length, 0
            self._wait_from(cycle)

    def receive(self, cycle: int, inbox: bytearray) -> bool:
        """Take what has come of the body, and say whether that completes it."""
        part = inbox[: self._length - self._filled]
        del inbox[: len(part)]
        self._buffer[self._filled : self._filled + len(part)] = part
        self._filled += len(part)
        if self._filled < self._length:
            if part:
                self._wait_from(cycle)
            if cycle < self.deadline:
                return False
        self.receiving, self._complete = False, True
        if self._engine.running or (self._hardware.version < 23 and not self.in_tick):
            self._waiting = True
        else:
            self._load()
            self.start_requested, self._run_asap = self._run_asap, False
        return True

    def start(self, cycle: int, in_tick: bool) -> None:
        if self._acknowledgement_owed:
            self._acknowledgement_owed = False
            self._engine.outputs.to_host += b"\x01" if self._complete else b"\0"
        self._engine.start(cycle, in_tick)

    def end_trial(self, cycle: int) -> None:
        self._engine.end(cycle)
        if self._waiting:
            self._load()
        if self._run_asap and self._complete:
            self.start(cycle, in_tick=True)
        self._run_asap = False

    def _wait_from(self, cycle: int) -> None:
        self.deadline = cycle + _TIMEOUT_CYCLES if self._traits.body_times_out else NEVER

    def _load(self) -> None:
        self._waiting = False
        self._engine.load(self._parser.parse(self._buffer, self._length))
