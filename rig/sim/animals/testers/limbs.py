"""A test animal's hold on the box's sensors: its beams, voltages, wheels and modules."""

import math
import random
from bisect import bisect
from collections.abc import Sequence

from rig.sim.animals.testers.backstage import Backstage
from rig.sim.animals.testers.chart import By, Chart, InputSignal, Room
from rig.sim.surroundings import Surroundings

_BEYOND_LAST_MARK_V = 0.5
_OVERSHOOT_DEG = 1.0  # three counts of the coarsest usual wheel
_STRIDE_S = 3.0  # of one stretch of running, which the next replaces in good time
_TURNING_DEG_PER_S = 150.0
_FASTEST_DEG_PER_S = 10_000.0


class Limbs:
    """Sets the sensors, and knows how it has left them."""

    def __init__(self, senses: Surroundings, backstage: Backstage, draws: random.Random) -> None:
        self.levels: dict[str, float] = {}  # of the dials that are not at rest
        self._senses = senses
        self._backstage = backstage
        self._draws = draws
        self._turning: str | None = None  # the wheel that is on its way to an angle
        self._stride_ends_s = 0.0

    def zones(self, chart: Chart) -> tuple[int, ...]:
        """The zone that each of a chart's dials is in."""
        levels, marks = self.levels, chart.marks
        return tuple([bisect(marks[d.name], levels.get(d.name, 0)) for d in chart.plan.dials])

    def cross(self, cause: InputSignal, chart: Chart) -> None:
        """Move a dial just past one of its marks."""
        name, marks = cause.source, chart.marks[cause.source]
        zone = cause.number + cause.up
        if zone == bisect(marks, 0):
            self.set(name, 0)
        elif name in self._senses.wheels:
            self.set(name, _within(marks, zone, beyond=marks[-1] / 2 + 5))
        else:
            self.set(name, _within(marks, zone, beyond=_BEYOND_LAST_MARK_V))

    def set(self, name: str, level: float) -> None:
        """Set a beam, a voltage or a wheel's speed. Leaving a port, it takes the water along."""
        senses = self._senses
        if level:
            self.levels[name] = level
        else:
            self.levels.pop(name, None)
        if name in senses.wheels:
            self._run(name)
        elif name in senses.analog_channels:
            senses.set_volts(name, level)
        else:
            senses.touch(name, int(bool(level)))
            if not level and name not in senses.flowing:
                senses.water_ul.pop(name, None)
                senses.pellets.pop(name, None)

    def signal(self, cause: InputSignal, chart: Chart, room: Room, within_s: float) -> float:
        """Begin a turn, or have a module speak. Returns how long that takes."""
        if cause.by is By.BYTE:
            self._senses.raise_event(cause.source, cause.number)
            return 0.0
        threshold = chart.thresholds[cause.event]
        goal_deg = threshold.value
        if threshold.test == "beyond":
            goal_deg *= self._draws.choice((-1, 1))
        way = math.copysign(1, goal_deg)
        degrees = (
            max((goal_deg - self._backstage.angle_deg(cause.source)) * way, 0) + _OVERSHOOT_DEG
        )
        speed = min(max(_TURNING_DEG_PER_S, degrees / within_s), _FASTEST_DEG_PER_S)
        for other, _ in room.exits:
            if other.by is By.LEVEL and other.source == cause.source and other.up:
                speed = min(speed, 0.8 * chart.marks[other.source][other.number])
        speed = self.levels.get(cause.source, speed)  # while it runs, it keeps its pace
        self._senses.turn(degrees * way, degrees / speed, cause.source)
        self._turning = cause.source
        return degrees / speed

    def carry_on(self) -> None:
        """End a turn that is under way, and keep running on a wheel that it runs on."""
        if self._turning:
            self._run(self._turning)
            self._turning = None
        if self.levels and self._senses.now_s() > self._stride_ends_s - _STRIDE_S / 2:
            for wheel in self.levels.keys() & self._senses.wheels:
                self._run(wheel)

    def _run(self, wheel: str) -> None:
        self._senses.turn(self.levels.get(wheel, 0) * _STRIDE_S, _STRIDE_S, wheel)
        self._stride_ends_s = self._senses.now_s() + _STRIDE_S


def _within(marks: Sequence[float], zone: int, beyond: float) -> float:
    """A value well inside a zone."""
    if zone == 0:
        return marks[0] - beyond
    if zone == len(marks):
        return marks[-1] + beyond
    return (marks[zone - 1] + marks[zone]) / 2
