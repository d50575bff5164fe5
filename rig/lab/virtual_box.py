"""A virtual animal in a simulated box as a lab's connection, at a speed that can be changed."""

import math
import time
from contextlib import suppress
from pathlib import Path

from rig.errors import InputError
from rig.journal.header import Notes
from rig.lab.connection import Connection, to_simulation
from rig.lab.lab import Lab
from rig.sim.animals.catalogue import AnimalFile, animal_of, animal_record
from rig.sim.virtual import PacedLink, VirtualLink
from rig.sim.world import World
from rig.task.box import Box

_LOOK_EVERY_S = 0.25


def with_animal(
    lab: Lab, box: Box, animal: AnimalFile, seed: int, speed: float | None, board: str | None = None
) -> Connection:
    """With no speed it runs in virtual time."""
    board = board or box.file.board
    if speed is not None:
        _check(speed)

    def link() -> VirtualLink:
        world = World(board, box, animal_of(animal, seed))
        return VirtualLink(world) if speed is None else _Steered(world, speed, _speed_file(lab))

    notes = Notes(board=board, animal=animal_record(animal), speed=speed)
    return to_simulation(box, link, live=speed is not None, notes=notes)


def set_speed(lab: Lab, speed: float) -> None:
    """Change the speed of all the lab's paced sessions that are running now."""
    _check(speed)
    lab.folder.running.mkdir(exist_ok=True)
    _speed_file(lab).write_text(f"{speed} {time.time_ns()}\n", encoding="utf-8")


def _check(speed: float) -> None:
    if not 0 < speed < math.inf:
        raise InputError("a speed is a multiple of real time, above 0")


def _speed_file(lab: Lab) -> Path:
    return lab.folder.running / "speed"


class _Steered(PacedLink):
    def __init__(self, world: World, speed: float, file: Path) -> None:
        super().__init__(world, speed)
        self._file, self._look_at = file, 0.0
        self._seen = self._order_given()  # one from before the start is not meant for it

    def read(self, deadline: float) -> bytes:
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_EVERY_S
            if (order := self._order_given()).endswith("\n") and order != self._seen:
                self._seen, self.speed = order, float(order.split()[0])
        return super().read(deadline)

    def _order_given(self) -> str:
        with suppress(OSError):
            return self._file.read_text(encoding="utf-8")
        return ""
