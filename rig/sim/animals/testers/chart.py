"""What a test animal knows of one trial: its states, and what it takes to move between them.

Every sensor that holds a level is a *dial* with *marks* on it, and the spaces between the marks are
its *zones*. A beam has one mark. A voltage, or a wheel's speed, has one for each threshold.
"""

import math
import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from rig.boards.machine import Machine
from rig.boards.profiles import Hardware
from rig.devices.needs import Threshold, TrialNeeds
from rig.task.box import Box
from rig.task.reading.box_parts import on_device

_BRIEF_S = 0.005  # no animal can act within a state that is shorter
_BEAM_MARKS = (0.5,)
_NUMBERED = re.compile(r"(GlobalTimer|GlobalCounter|Condition|Serial)(\d+)_?(\w*)")


class By(Enum):
    """The kinds of thing that move a trial on."""

    TIME = auto()  # the state's own time is up
    CROSSING = auto()  # a dial passes a mark
    LEVEL = auto()  # a dial is on one side of a mark
    TIMER = auto()  # a timer starts or ends
    TIMER_LEVEL = auto()  # a timer is on, or off
    COUNT = auto()  # a counter is full
    TURN = auto()  # a wheel reaches an angle
    STILLNESS = auto()  # a wheel has rested
    BYTE = auto()  # a plain module speaks
    DEVICE = auto()  # a device speaks of its own accord


class InputSignal(NamedTuple):
    """One event or level that a state can listen for."""

    by: By
    source: str = ""  # a dial, a wheel or a module
    number: int = 0  # of the mark, the timer, the counter or the byte
    up: bool = True  # above the mark, or the timer's start
    event: str = ""  # for a turn or a stillness, the threshold's name


class Exit(NamedTuple):
    """A way out of a state."""

    cause: InputSignal
    target: int


class Room(NamedTuple):
    """One state of the board's machine."""

    exits: tuple[Exit, ...]  # levels first, as the board tests them
    starts: tuple[int, ...]  # timers
    cancels: tuple[int, ...]
    is_last: bool  # nothing that an animal does here belongs to the trial
    is_brief: bool


class Dial(NamedTuple):
    """A sensor that holds a level."""

    name: str
    zones: int
    rest: int  # the zone that it is in when it is left alone
    is_port: bool


class TimerShape(NamedTuple):
    """What matters of a timer that some state listens for."""

    number: int
    is_delayed: bool
    repeats: bool


class FloorPlan(NamedTuple):
    """A trial's machine without its times, which many trials share."""

    rooms: tuple[Room, ...]  # and one more, which is the trial's end
    dials: tuple[Dial, ...]
    timers: tuple[TimerShape, ...]
    counted: tuple[InputSignal | None, ...]  # by each counter


class Worth(NamedTuple):
    """How much an expert wants to reach a state. They are compared in the order of the fields."""

    is_correct: bool = False
    amount: float = 0.0  # of water and food, there and afterwards


class Sensed(NamedTuple):
    """A threshold, with the wheel or the analog channel that it is on."""

    source: str
    threshold: Threshold


@dataclass(frozen=True)
class Chart:
    """One trial."""

    plan: FloorPlan
    names: Sequence[str]  # of the rooms
    times_s: Sequence[float]  # likewise
    longest_s: float  # all the times of its states and timers, end to end
    counts: Sequence[int]  # that fill the counters
    marks: Mapping[str, Sequence[float]]  # by dial
    thresholds: Mapping[str, Threshold]  # by `InputSignal.event`
    idle_s: float  # after which the session stops, if the animal does nothing
    prizes: Mapping[int, Worth] = field(default_factory=dict)  # by room
    hopes: frozenset[int] = frozenset()  # the rooms nearest to a reward, for a trial that has none


class ChartMaker:
    """Makes the charts of one machine. `sensed` is by the board's name for each event."""

    def __init__(self, machine: Machine, hardware: Hardware, box: Box) -> None:
        self._machine = machine
        self._hardware = hardware
        self._box = box
        self._edges = _input_edges(box)
        self._names = [*(state.name for state in machine.states), "end"]
        self._plans: dict[tuple[object, ...], FloorPlan] = {}

    def chart(
        self, times: Sequence[int], sensed: Mapping[str, Sensed], idle_s: float = math.inf
    ) -> Chart:
        """The chart of the trial with these times, which are in the order that a board takes."""
        states, timers = len(self._machine.states), len(self._machine.timers)
        cycle_s = self._hardware.cycle_us / 1e6
        times_s = [cycles * cycle_s for cycles in times[: states + 3 * timers]]
        marks: dict[str, Sequence[float]] = dict.fromkeys(self._box.inputs, _BEAM_MARKS)
        for source, threshold in sensed.values():
            if threshold.test in ("above", "below", "faster", "slower"):
                marks[source] = sorted({*marks.get(source, ()), threshold.value})
        causes = {event: _threshold_cause(each, marks) for event, each in sensed.items()}
        rests = tuple(bisect(each, 0) for each in marks.values())
        brief = tuple(time_s < _BRIEF_S for time_s in times_s[:states])
        delayed = tuple(map(bool, times_s[states + timers : states + 2 * timers]))
        endless = tuple(time_s >= idle_s for time_s in times_s[:states])
        key = (*causes.items(), rests, brief, endless, delayed)
        if key not in self._plans:
            self._plans[key] = self._plan(self._edges | causes, marks, brief, endless, delayed)
        return Chart(
            plan=self._plans[key],
            names=self._names,
            times_s=[*times_s[:states], 0.0],
            longest_s=sum(times_s),
            counts=times[states + 3 * timers :],
            marks=marks,
            thresholds={causes[event].event: each.threshold for event, each in sensed.items()},
            idle_s=idle_s,
        )

    def _plan(
        self,
        known: Mapping[str, InputSignal],
        marks: Mapping[str, Sequence[float]],
        brief: Sequence[bool],
        endless: Sequence[bool],  # the session would stop before the state's time was up
        delayed: Sequence[bool],
    ) -> FloorPlan:
        machine = self._machine
        numbers = {name: number for number, name in enumerate(self._names[:-1])}
        rooms = []
        for state, is_short, is_endless in zip(machine.states, brief, endless, strict=True):
            found = {
                cause: numbers.get(target, len(numbers))
                for event, target in state.transitions.items()
                if target != state.name and (cause := self._cause(event, known))
            }
            if is_endless:
                found.pop(InputSignal(By.TIME), None)
            exits = sorted(
                (Exit(*each) for each in found.items()),
                key=lambda each: each.cause.by not in (By.LEVEL, By.TIMER_LEVEL),
            )
            room = Room(
                exits=tuple(exits),
                starts=tuple(number - 1 for number in state.trigger_timers),
                cancels=tuple(number - 1 for number in state.cancel_timers),
                is_last=not exits,
                is_brief=is_short and InputSignal(By.TIME) in found,
            )
            rooms.append(room)
        rooms.append(Room(exits=(), starts=(), cancels=(), is_last=True, is_brief=False))
        counted = tuple(self._cause(each.event or "", known) for each in machine.counters)
        heard = {each.cause for room in rooms for each in room.exits} | set(filter(None, counted))
        sources = {cause.source for cause in heard}
        ticking = {cause.number for cause in heard if cause.by in (By.TIMER, By.TIMER_LEVEL)}
        return FloorPlan(
            rooms=tuple(rooms),
            dials=tuple(
                Dial(name, len(its) + 1, bisect(its, 0), is_port=name in self._box.file.ports)
                for name, its in marks.items()
                if name in sources
            ),
            timers=tuple(
                TimerShape(number, delayed[number], repeats=bool(timer.loop))
                for number, timer in enumerate(machine.timers)
                if number in ticking
            ),
            counted=counted,
        )

    def _cause(self, event: str, known: Mapping[str, InputSignal]) -> InputSignal | None:
        """None for what only the computer can bring about, such as a pause."""
        if event == "Tup":
            return InputSignal(By.TIME)
        if event in known or not (match := _NUMBERED.fullmatch(event)):
            return known.get(event)
        number = int(match[2])
        if match[1] == "GlobalTimer":
            return InputSignal(By.TIMER, number=number - 1, up=match[3] == "Start")
        if match[1] == "GlobalCounter":
            return InputSignal(By.COUNT, number=number - 1)
        if match[1] == "Condition":
            return self._condition(number - 1)
        for name, port in self._box.file.modules.items():
            if port == number:
                return InputSignal(By.BYTE, name, int(match[3]))
        return InputSignal(By.DEVICE, event=event)

    def _condition(self, index: int) -> InputSignal | None:
        condition = self._machine.conditions[index]
        place = self._hardware.condition_inputs.index(condition.channel)
        is_high = bool(self._hardware.pin_level(place, condition.value))
        if (timer := place - len(self._hardware.inputs)) >= 0:
            return InputSignal(By.TIMER_LEVEL, number=timer, up=is_high)
        for name, channel in self._box.inputs.items():
            if channel == condition.channel:
                return InputSignal(By.LEVEL, name, up=is_high)
        return None


def _input_edges(box: Box) -> dict[str, InputSignal]:
    """The edges of the box's ports and inputs, by the board's names for them."""
    edges = {}
    for name, channel in box.inputs.items():
        device, own = on_device(channel)
        events = [own + verb for verb in (("In", "Out") if "Port" in own else ("High", "Low"))]
        if device:
            numbers = {event: n for n, event in box.devices[device].events(TrialNeeds()).items()}
            events = [f"Serial{box.module_ports[device]}_{numbers[event]}" for event in events]
        edges[events[0]] = InputSignal(By.CROSSING, name, up=True)
        edges[events[1]] = InputSignal(By.CROSSING, name, up=False)
    return edges


def _threshold_cause(sensed: Sensed, marks: Mapping[str, Sequence[float]]) -> InputSignal:
    source, threshold = sensed
    if threshold.test in ("past", "beyond", "still"):
        by = By.STILLNESS if threshold.test == "still" else By.TURN
        return InputSignal(by, source, event=f"{source}.{threshold.name}")
    by = By.CROSSING if threshold.channel else By.LEVEL
    mark = marks[source].index(threshold.value)
    return InputSignal(by, source, mark, up=threshold.test in ("above", "faster"))
