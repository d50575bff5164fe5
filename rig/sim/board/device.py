"""A simulated Bpod at byte level, exact to the cycle (docs/wire-protocol.md §7.1, §12).

It runs only the cycles in which something can happen. Each part says when its next one is, and
must give the same result if it is run sooner.
"""

from rig.boards.profiles import Hardware, board_named
from rig.errors import InputError
from rig.sim.board.clock import NEVER
from rig.sim.board.commands import Commands
from rig.sim.board.engine import Engine
from rig.sim.board.loader import Loader
from rig.sim.board.mega.sealed_commands import SealedCommands
from rig.sim.board.outputs import Item
from rig.sim.board.traits import TRAITS

RUN_UNTIL_NEVER = "a board cannot be run until NEVER"


class Device:
    """A board just after power-on, at cycle 0.

    Stimuli take effect, in call order, before the next cycle's tick: for cycle c, call
    `run_until(c - 1)` first. `hardware` stands in for the profile's standard build.
    """

    _loader_class = Loader

    def __init__(self, profile: str, hardware: Hardware | None = None) -> None:
        standard = board_named(profile)
        self.hardware = hardware or standard
        if self.hardware.tup >= 255 or self.hardware.timers > 32:
            raise InputError("a board has at most 255 event codes and 32 global timers")
        self.cycle = 0  # the last one run
        self._traits = TRAITS[profile]
        self._engine = Engine(self.hardware, self._traits)
        self.flex = self._engine.flex  # None on a board without Flex I/O
        self._loader = self._loader_class(self.hardware, self._traits, self._engine)
        port = SealedCommands if self.hardware.capabilities.seals_line else Commands
        self._commands = port(self.hardware, self._engine, self._loader)
        self._digital_inputs = range(self.hardware.serial_channels, len(self.hardware.inputs))
        self._stalled = False  # the background step is waiting for the rest of a body
        # Most cycles concern the running trial alone. The rest of the board has "chores".
        self._next_cycle = self._next_chore = self._commands.due(0)

    @property
    def engine(self) -> Engine:
        """The running trial, for a test animal to look at."""
        return self._engine

    @property
    def running(self) -> bool:
        """Whether a trial is under way."""
        return self._engine.running

    @property
    def loading(self) -> bool:
        """Whether it is deaf because it is loading a trial, which takes an ideal board no time."""
        return False

    @property
    def greeted(self) -> bool:
        """Whether a host has shaken hands and not yet let go."""
        return self._commands.greeted

    def receive(self, data: bytes) -> None:
        """Bytes from the host."""
        self._commands.receive(data, self.cycle)
        self._next_cycle = self._next_chore = self.cycle + 1

    def set_input(self, index: int, level: int) -> None:
        """A digital input's logical level: 1 for a broken beam or a high voltage."""
        if index not in self._digital_inputs:
            raise InputError(f"the board has no digital input with index {index}")
        self._engine.inputs.drive(index, level)
        if self._engine.running:
            self._next_cycle = self.cycle + 1

    def set_flex(self, channel: int, value: int) -> None:
        """What a Flex channel, numbered from 1, reads: a level, or a code from 0 to 4095."""
        if not self.flex or not 1 <= channel <= len(self.flex.inputs):
            raise InputError(f"the board has no Flex channel {channel}")
        if not self._frozen:
            self.flex.sample_before(self.cycle + 1)
        self.flex.inputs[channel - 1] = value
        self.set_input(self.flex.first_input + channel - 1, value != 0)

    def take_analog(self) -> bytes:
        """All that has gone to the analog port since this was last asked."""
        if not self.flex:
            return b""
        return self.flex.take_stream(0 if self._frozen else self.cycle)

    def receive_module(self, module: int, data: bytes) -> None:
        """Bytes from a module, numbered from 1."""
        if not 1 <= module <= self._engine.modules.count:
            raise InputError(f"the board has no module port {module}")
        self._engine.modules.receive(module - 1, data)
        self._next_cycle = self._next_chore = self.cycle + 1

    def skip_us(self, microseconds: int) -> None:
        """Make the µs counter alone jump ahead, to bring its wrap nearer."""
        self._engine.clock.skip(self.cycle, microseconds)

    def next_cycle(self) -> int:
        """The earliest cycle in which anything can happen without a stimulus, or `NEVER`."""
        return self._next_cycle

    def run_until(self, cycle: int) -> list[Item]:
        """Run through that cycle. Each cycle gives its ToHost, then Outputs, then ToModules."""
        items: list[Item] = []
        if cycle > self.cycle:
            if cycle >= NEVER:
                raise InputError(RUN_UNTIL_NEVER)
            while self._next_cycle <= cycle:
                self._run(self._next_cycle, items)
            self.cycle = cycle
        return items

    def skip_pulses(self, output: int, before: int) -> int:
        """Run through whole pulses of a train without reporting them, and return how many.

        Call it as a pulse ends. It stops short of the cycle `before`, and of all else that is due.
        """
        engine = self._engine
        if not engine.running or self._frozen or self._next_cycle <= self.cycle + 1:
            return 0
        pulses, self.cycle = engine.skip_pulses(output, self.cycle, min(before, self._next_chore))
        self._next_cycle = min(engine.due, self._next_chore)
        return pulses

    @property
    def _frozen(self) -> bool:
        return self._commands.frozen

    def _run(self, cycle: int, items: list[Item]) -> None:
        engine, commands = self._engine, self._commands
        chores = cycle >= self._next_chore
        if chores:
            commands.tick(cycle)
        if commands.frozen:
            self._next_cycle = self._next_chore = commands.due(cycle)
        else:
            if engine.running:
                engine.tick(cycle)
            if engine.ending:
                self._loader.end_trial(cycle)
                chores = True
            if chores:
                self._background(cycle)
            self._next_cycle = engine.due if engine.due < self._next_chore else self._next_chore
        engine.outputs.report(cycle, items)

    def _background(self, cycle: int) -> None:
        engine, loader, modules = self._engine, self._loader, self._engine.modules
        if modules.relayed and not engine.running and not self._stalled:
            modules.relay()
        if loader.receiving:
            self._stalled = not loader.receive(cycle, self._commands.inbox)
            if not self._traits.counter_restarts:  # the wrap check comes after this point
                (engine.clock.suspend if self._stalled else engine.clock.resume)(cycle)
        if loader.start_requested:
            loader.start_requested = False
            loader.start(cycle, in_tick=False)

        self._next_chore = self._commands.due(cycle)
        can_relay = modules.relayed and not engine.running and not self._stalled
        if can_relay and not modules.relayed.isdisjoint(modules.waiting):
            self._next_chore = cycle + 1
