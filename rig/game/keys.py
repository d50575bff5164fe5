"""A link to a simulated board that runs in real time, and whose beams are broken by keys."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, Queue

from rig.sim.virtual import VirtualLink
from rig.sim.world import World

_LONGEST_WAIT_S = 0.04  # the session looks at its inbox only between reads


class KeyLink(VirtualLink):
    """The board never runs ahead of the real clock, and a key carries the time of its press.

    So the key reaches the board in the cycle in which it was pressed, however late the session's
    thread wakes. `on_lights` is called in that thread with the ports that are lit.
    """

    def __init__(self, world: World, on_lights: Callable[[frozenset[str]], object]) -> None:
        super().__init__(world)
        self._on_lights = on_lights
        self._lit: frozenset[str] = frozenset()
        # Not a SimpleQueue, whose `get` can wait for ever when its timeout is very short.
        self._keys: Queue[tuple[float, str, bool]] = Queue()
        self._zero_s = 0.0  # the real clock's reading at cycle 0
        self._last_key_cycle = -1

    def key(self, port: str, down: bool) -> None:
        """From any thread."""
        self._keys.put((time.perf_counter(), port, down))

    def open(self) -> None:
        self._zero_s = time.perf_counter() - self.now()

    def read(self, deadline: float) -> bytes:
        world = self.world
        wanted_s = min(world.next_cycle() / world.cycles_per_s, deadline)
        if world.cycle > self._last_key_cycle:
            with suppress(Empty):
                wait_s = min(max(wanted_s - self._real_s(), 0), _LONGEST_WAIT_S)
                self._schedule(*self._keys.get(timeout=wait_s))
        real_s = self._real_s()
        while not self._keys.empty():
            self._schedule(*self._keys.get())
        data = super().read(min(deadline, real_s))
        if world.surroundings.lit != self._lit:
            self._lit = frozenset(world.surroundings.lit)
            self._on_lights(self._lit)
        return data

    def _real_s(self) -> float:
        return time.perf_counter() - self._zero_s

    def _schedule(self, pressed_s: float, port: str, down: bool) -> None:
        # A cycle for each: a press and a release that shared one would cancel out.
        own = self._cycle_at(pressed_s - self._zero_s)
        self._last_key_cycle = cycle = max(own, self.world.cycle, self._last_key_cycle + 1)
        self.at(cycle / self.world.cycles_per_s, partial(self.world.touch, port, int(down)))
