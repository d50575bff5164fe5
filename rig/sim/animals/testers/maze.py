"""Routes through a trial: every situation that an animal can get into, and the moves between them.

The maze knows no times, so many trials share one. Where a race decides what comes next, it allows
either outcome. The animal looks again after each move, which puts such guesses right.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from rig.sim.animals.testers.chart import By, FloorPlan, InputSignal, Room

IDLE, PENDING, ON = range(3)  # the phases of a timer
_MOST_HELD = 2  # sensors that it works at once

# What moves cost. Only their order matters.
_WAITING = 1
_ACTING = 10
_COUNTING = 20
_HOLDING_BACK = 40  # waiting where it could act, while it is after a reward
_HELD_AT_THE_END = 30  # for each sensor, as the next trial may not want it held
_TWO_PORTS = 100


class Act(Enum):
    """The kinds of move."""

    WAIT = auto()
    WORK = auto()  # move a dial by one zone, away from its rest
    RELEASE = auto()  # or towards it
    SIGNAL = auto()  # turn a wheel to an angle, or have a module speak


class Situation(NamedTuple):
    """All that the next move depends on."""

    room: int
    zones: tuple[int, ...]  # of the plan's dials
    phases: tuple[int, ...]  # of its timers


class Door(NamedTuple):
    """One exit of one room."""

    room: int
    place: int  # among its exits


class Move(NamedTuple):
    """Something to do, and one thing that can come of it."""

    act: Act
    cause: InputSignal  # that it brings about, or waits for
    doors: tuple[Door, ...]  # that it passes through
    leads_to: Situation
    cost: int


class Goal(NamedTuple):
    """To pass through any of some doors. With none, it is to end the trial."""

    doors: frozenset[Door] = frozenset()
    is_eager: bool = True  # whether it would rather act than let time run out


class Maze:
    """The situations of one floor plan, as far as they have been met."""

    def __init__(self, plan: FloorPlan) -> None:
        self.plan = plan
        self._moves: dict[Situation, list[Move]] = {}
        self._leading_to: dict[Situation, list[tuple[Situation, Move]]] = defaultdict(list)
        self._distances: dict[Goal, dict[Situation, float]] = {}
        self._doors_ahead: dict[Situation, list[Door]] = {}
        self._dials = {dial.name: place for place, dial in enumerate(plan.dials)}
        self._timers = {timer.number: place for place, timer in enumerate(plan.timers)}
        self._invites = [Act.WORK in map(self.act_for, _causes(room)) for room in plan.rooms]

    def moves(self, here: Situation) -> list[Move]:
        """All that can be done in a situation."""
        if here not in self._moves:
            self._distances.clear()
            unmapped = [here]
            while unmapped:
                situation = unmapped.pop()
                if situation not in self._moves:
                    moves = self._moves[situation] = list(self._work_out(situation))
                    for move in moves:
                        self._leading_to[move.leads_to].append((situation, move))
                        unmapped.append(move.leads_to)
        return self._moves[here]

    def doors_ahead(self, here: Situation) -> list[Door]:
        """The doors that some route from a situation passes through."""
        if here not in self._doors_ahead:
            seen, unvisited, doors = {here}, [here], set[Door]()
            while unvisited:
                for move in self.moves(unvisited.pop()):
                    doors.update(move.doors)
                    if move.leads_to not in seen:
                        seen.add(move.leads_to)
                        unvisited.append(move.leads_to)
            self._doors_ahead[here] = sorted(doors)
        return self._doors_ahead[here]

    def target(self, door: Door) -> int:
        """The room that a door leads to."""
        return self.plan.rooms[door.room].exits[door.place].target

    def cause(self, door: Door) -> InputSignal:
        """What opens a door."""
        return self.plan.rooms[door.room].exits[door.place].cause

    def act_for(self, cause: InputSignal) -> Act:
        """Whether a cause takes an effort, as a poke does, or letting go, or only waiting."""
        if cause.by is By.COUNT and (counted := self.plan.counted[cause.number]):
            return Act.WAIT if self.act_for(counted) is Act.WAIT else Act.WORK
        if cause.by in (By.CROSSING, By.LEVEL):
            is_above_rest = cause.number >= self.plan.dials[self._dials[cause.source]].rest
            return Act.WORK if cause.up == is_above_rest else Act.RELEASE
        return Act.WORK if cause.by in (By.TURN, By.BYTE) else Act.WAIT

    def holds(self, here: Situation, dial: str) -> bool:
        """Whether a dial is away from its rest."""
        return dial in self._held(here)

    def loses(self, door: Door, goal: Goal) -> bool:
        """Whether a goal is out of reach beyond a door."""
        room = self.target(door)
        return all(situation.room != room for situation in self._distances_to(goal))

    def cost(self, here: Situation, move: Move, goal: Goal) -> float:
        """The cost of the best route to a goal that begins with this move; infinite if none."""
        own = self._own_cost(here, move, goal)
        if not goal.doors.isdisjoint(move.doors):
            return own
        return own + self._distances_to(goal).get(move.leads_to, math.inf)

    def best_moves(self, here: Situation, goal: Goal) -> list[Move]:
        """The moves that begin a best route. Nothing is done before it is needed."""
        moves = self.moves(here)
        least = self._distances_to(goal).get(here)
        best = [move for move in moves if self.cost(here, move, goal) == least]
        return [move for move in best if move.act is Act.WAIT] or best

    def distance(self, here: Situation, goal: Goal) -> float:
        """The cost of the best route to a goal; infinite if there is none."""
        self.moves(here)
        return self._distances_to(goal).get(here, math.inf)

    def _own_cost(self, here: Situation, move: Move, goal: Goal) -> int:
        holds_back = goal.is_eager and move.act is Act.WAIT and self._invites[here.room]
        return move.cost + _HOLDING_BACK * holds_back

    def _distances_to(self, goal: Goal) -> dict[Situation, float]:
        if goal in self._distances:
            return self._distances[goal]
        frontier: list[tuple[float, Situation]] = []
        for here, moves in self._moves.items():
            if not goal.doors and self.plan.rooms[here.room].is_last:
                frontier.append((_HELD_AT_THE_END * len(self._held(here)), here))
            for move in moves if goal.doors else ():
                if not goal.doors.isdisjoint(move.doors):
                    frontier.append((self._own_cost(here, move, goal), here))
        heapq.heapify(frontier)
        distances = self._distances[goal] = {}
        while frontier:
            distance, here = heapq.heappop(frontier)
            if here not in distances:
                distances[here] = distance
                for before, move in self._leading_to.get(here, ()):
                    if before not in distances:
                        further = distance + self._own_cost(before, move, goal)
                        heapq.heappush(frontier, (further, before))
        return distances

    # What can happen in a situation.

    def _work_out(self, here: Situation) -> Iterator[Move]:
        room = self.plan.rooms[here.room]
        if room.is_last:
            return
        if door := self._open_by_level(here):
            yield Move(Act.WAIT, self.cause(door), (door,), self._through(door, here), _WAITING)
            return
        yield from self._waits(here, room)
        if not room.is_brief:
            yield from self._steps(here, room)
            for cause in _causes(room):
                for deed in self._counted(cause):
                    if deed.by in (By.TURN, By.BYTE):
                        yield from self._outcomes(Act.SIGNAL, deed, here, _ACTING)

    def _counted(self, cause: InputSignal) -> Iterator[InputSignal]:
        """The cause itself, and for a full counter also what that counts."""
        yield cause
        if cause.by is By.COUNT and (counted := self.plan.counted[cause.number]):
            yield counted

    def _waits(self, here: Situation, room: Room) -> Iterator[Move]:
        for cause in _causes(room):
            dial = self._dials.get(cause.source)
            is_at_rest = dial is None or here.zones[dial] == self.plan.dials[dial].rest
            is_still = cause.by is By.STILLNESS and is_at_rest
            starts_here = cause.by is By.TIMER and cause.up and cause.number in room.starts
            if cause.by in (By.TIME, By.DEVICE) or is_still or starts_here:
                yield from self._outcomes(Act.WAIT, cause, here, _WAITING)
        for place, timer in enumerate(() if room.is_brief else self.plan.timers):
            phase = here.phases[place]
            cause = InputSignal(By.TIMER, number=timer.number, up=phase == PENDING)
            onward = {IDLE: (), PENDING: (ON,), ON: (IDLE, PENDING) if timer.repeats else (IDLE,)}
            for after in onward[phase]:
                changed = here._replace(phases=_with(here.phases, place, after))
                yield from self._outcomes(Act.WAIT, cause, changed, _WAITING)

    def _steps(self, here: Situation, room: Room) -> Iterator[Move]:
        held = self._held(here)
        ports = [name for name in held if self.plan.dials[self._dials[name]].is_port]
        minded = {cause.source for cause in _causes(room) if self.act_for(cause) is Act.RELEASE}
        for place, dial in enumerate(self.plan.dials):
            zone = here.zones[place]
            for after in (zone - 1, zone + 1):
                if not 0 <= after < dial.zones:
                    continue
                cost = _ACTING
                if zone == dial.rest and len(held) >= _MOST_HELD:
                    continue
                if zone == dial.rest and dial.is_port and ports:
                    if not minded.issuperset(ports):  # it has one nose, unless it must have two
                        continue
                    cost = _TWO_PORTS
                is_away = abs(after - dial.rest) > abs(zone - dial.rest)
                cause = InputSignal(By.CROSSING, dial.name, min(zone, after), up=after > zone)
                moved = here._replace(zones=_with(here.zones, place, after))
                yield from self._outcomes(Act.WORK if is_away else Act.RELEASE, cause, moved, cost)

    def _outcomes(self, act: Act, cause: InputSignal, now: Situation, cost: int) -> Iterator[Move]:
        """What comes of an event, and what would if it were the one that fills a counter."""
        door = self._open_by_level(now) or self._door(now.room, cause)
        doors, after = ((door,), self._through(door, now)) if door else ((), now)
        yield Move(act, cause, doors, after, cost)
        started = self.plan.rooms[after.room].starts if doors else ()
        for number, counted in enumerate(self.plan.counted):
            # A counter of several events counts a timer that each of them starts.
            is_started = counted and counted.by is By.TIMER and counted.number in started
            if (counted == cause or is_started) and (
                door := self._door(after.room, InputSignal(By.COUNT, "", number))
            ):
                full = self._through(door, after)
                yield Move(act, cause, (*doors, door), full, cost + _COUNTING)

    def _door(self, room: int, cause: InputSignal) -> Door | None:
        for place, each in enumerate(self.plan.rooms[room].exits):
            if each.cause == cause:
                return Door(room, place)
        return None

    def _open_by_level(self, now: Situation) -> Door | None:
        for place, (cause, _) in enumerate(self.plan.rooms[now.room].exits):
            if cause.by is By.LEVEL:
                is_high = now.zones[self._dials[cause.source]] > cause.number
            elif cause.by is By.TIMER_LEVEL:
                is_high = now.phases[self._timers[cause.number]] == ON
            else:
                break
            if is_high == cause.up:
                return Door(now.room, place)
        return None

    def _through(self, door: Door, now: Situation) -> Situation:
        target = self.target(door)
        room, phases = self.plan.rooms[target], now.phases
        for place, timer in enumerate(self.plan.timers):
            if timer.number in room.starts:
                phases = _with(phases, place, PENDING if timer.is_delayed else ON)
            elif timer.number in room.cancels:
                phases = _with(phases, place, IDLE)
        return Situation(target, now.zones, phases)

    def _held(self, here: Situation) -> list[str]:
        pairs = zip(self.plan.dials, here.zones, strict=True)
        return [dial.name for dial, zone in pairs if zone != dial.rest]


@lru_cache(maxsize=256)
def maze_of(plan: FloorPlan) -> Maze:
    """The maze of a floor plan, with all that earlier trials found out about it."""
    return Maze(plan)


def _causes(room: Room) -> list[InputSignal]:
    return [each.cause for each in room.exits]


def _with(numbers: tuple[int, ...], place: int, number: int) -> tuple[int, ...]:
    return (*numbers[:place], number, *numbers[place + 1 :])
