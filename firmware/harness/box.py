"""An emulated Mega in a simulated box, as the link of a real session in virtual time."""

import random

from firmware.harness.emulator import CLOCKS_PER_CYCLE
from rig.boards.arduino import mega
from rig.sim import ToHost
from rig.sim.virtual import VirtualLink
from rig.sim.world import World

_USB_FRAME_CYCLES = 10


class _Wired:
    """The chip as a `World` wants its device."""

    def __init__(self, board):
        self.running = self.greeted = False  # the animal goes in at the first sign of a trial
        self.receive = board.receive
        self._board, self._random = board, random.Random(0)
        self._changed = {}  # the clock of each input's last change
        self._cycle, self._items, self._to_host = 0, [], b""

    def set_input(self, index, level):
        # An animal does not move in step with the cycle.
        clock = self._cycle * CLOCKS_PER_CYCLE + self._random.randrange(CLOCKS_PER_CYCLE)
        # No board is sure to see a pulse that is shorter than its cycle.
        clock = self._changed[index] = max(clock, self._changed.get(index, 0) + CLOCKS_PER_CYCLE)
        self._items += self._board.run_to_clock(clock)
        self._board.set_input(index, level)

    def next_cycle(self):
        return self._cycle + 1

    def run_until(self, cycle):
        if cycle <= self._cycle:
            return []
        self._cycle, items = cycle, []
        for item in self._items + self._board.run_until(cycle):
            if isinstance(item, ToHost):
                self._to_host += item.data
            else:
                items.append(item)
                self.running = self.greeted = True
        self._items = []
        if self._to_host and cycle % _USB_FRAME_CYCLES == 0:
            items.append(ToHost(cycle, self._to_host))
            self._to_host = b""
        return items


class MegaLink(VirtualLink):
    """Opening it resets the board, as opening a real one's port does."""

    def __init__(self, board, box, animal):
        super().__init__(World("mega", box, animal))
        self.board = board
        self.damage = bytes  # may change any write
        self.damage_reports = bytes  # and any read
        self.world.device = _Wired(board)

    def open(self):
        self.board.reset()
        self.sleep(mega.BOOTLOADER_S)

    def read(self, deadline):
        return self.damage_reports(super().read(deadline))

    def write(self, data):
        super().write(self.damage(data))
