"""What both test animals do: look at the trial, take the next move towards a goal, look again."""

import math
import random
from collections.abc import Generator, Iterator

from rig.sim.animals.testers.chart import By, Chart
from rig.sim.animals.testers.limbs import Limbs
from rig.sim.animals.testers.maze import (
    IDLE,
    ON,
    PENDING,
    Act,
    Door,
    Goal,
    Maze,
    Move,
    Situation,
    maze_of,
)
from rig.sim.surroundings import Behaviour, Surroundings, Wait

_LOOK_EVERY_S = 1.0
_ANSWER_S = 0.3  # by when a state has heard a move, even a change of speed
_QUICKEST_LICK_S = 0.035  # any quicker, and a beam would seem to chatter
_LICK_S = 0.07  # half of one lick's cycle
_MOVES_IN_A_BOUT = 200
_BREATHER_S = 0.3
_SPARE_S = 20.0  # beyond a trial's own times, before it gives up a goal
_DETOUR_FOR_WATER = 60  # in the maze's costs: enough to go in and come out again
_LONGEST_ROUTE = 200


class TrialPlayer:
    """Plays trial after trial. A subclass says where to go."""

    explores = False  # whether it is judged by what it reached, and not by what it earned

    def __init__(self, senses: Surroundings, seed: int, reaction_s: float, drink_s: float) -> None:
        self.senses = senses
        self.random = random.Random(f"animal/{seed}")
        self.visited: set[int] = set()  # the rooms of this trial so far
        self.abandoned: set[Door] = set()  # in this trial
        self.backstage = senses.backstage()
        self._view = self.backstage.view(with_coverage=self.explores)
        self._limbs = Limbs(senses, self.backstage, self.random)
        self._reaction_s = reaction_s
        self._drink_s = drink_s
        self._goal: Goal | None = None
        self._give_up_s = math.inf
        self._moves_in_bout = 0

    # For subclasses.

    def begin_trial(self) -> None:
        """Make up its mind about a new trial."""

    def next_goal(self, chart: Chart, maze: Maze, here: Situation) -> Goal:
        """Where to go, now that the last goal is reached or lost."""
        raise NotImplementedError

    def note_passage(self, chart: Chart, room: int, target: int) -> None:
        """The trial went from one room to another."""

    def delay_s(self, chart: Chart, maze: Maze, here: Situation, move: Move, goal: Goal) -> float:
        """How long to put off a move on purpose."""
        return 0.0

    def route(self, maze: Maze, here: Situation, goal: Goal) -> Iterator[tuple[Situation, Move]]:
        """One of the best routes to a goal."""
        for _ in range(_LONGEST_ROUTE):
            if not (moves := maze.best_moves(here, goal)):
                return
            move = self.random.choice(moves)
            yield here, move
            if not goal.doors.isdisjoint(move.doors):
                return
            here = move.leads_to

    # Playing.

    def behave(self) -> Behaviour:
        """Play for as long as the session lasts."""
        view, trials = self._view, 0
        while True:
            self._limbs.carry_on()
            if not (chart := view.chart):
                yield from self._wait(_LOOK_EVERY_S)
                continue
            if trials != view.trials:
                trials, self._goal = view.trials, None
                self.visited = {0}
                self.abandoned = set()
                maze = maze_of(chart.plan)
                self.begin_trial()
            self._catch_up(chart, maze)
            if chart.plan.rooms[view.room].is_last:
                yield from self._idle(chart)
            else:
                yield from self._take_a_move(chart, maze)

    def _catch_up(self, chart: Chart, maze: Maze) -> None:
        for its_chart, room, target in self._view.passed:
            self.note_passage(its_chart, room, target)
            if its_chart is not chart:
                continue
            self.visited.add(target)
            doors = self._goal.doors if self._goal else ()
            is_reached = any(door.room == room and maze.target(door) == target for door in doors)
            # As around a free drop or a pause, which the computer brings about.
            is_off_chart = all(each.target != target for each in chart.plan.rooms[room].exits)
            if is_reached or is_off_chart:
                self._goal = None
        self._view.passed.clear()

    def _situation(self, chart: Chart) -> Situation:
        phases: tuple[int, ...] = ()
        if chart.plan.timers:
            runs = self.backstage.timers()
            found = (runs.get(timer.number) for timer in chart.plan.timers)
            phases = tuple([(ON if run.is_on else PENDING) if run else IDLE for run in found])
        return Situation(self._view.room, self._limbs.zones(chart), phases)

    def _take_a_move(self, chart: Chart, maze: Maze) -> Behaviour:
        here, now_s = self._situation(chart), self.senses.now_s()
        is_overdue = now_s > self._give_up_s
        if self._goal and is_overdue:
            self.abandoned |= self._goal.doors
        is_lost = bool(self._goal and is_overdue and not self._goal.doors)
        moves = maze.best_moves(here, self._goal) if self._goal and not is_overdue else []
        if not (moves and self._goal):
            self._goal = self.next_goal(chart, maze, here)
            moves = maze.best_moves(here, self._goal)
            self._give_up_s = now_s + _SPARE_S + 2 * chart.longest_s + sum(chart.counts)
        if is_lost or not moves:  # the maze is wrong about something, so try anything
            moves = [move for move in maze.moves(here) if move.act is not Act.WAIT] or moves
        move = self.random.choice(moves) if len(moves) > 1 else next(iter(moves), None)
        if move and move.act is not Act.WAIT:
            yield from self._make(move, chart, maze, here, self._goal)
        else:
            yield from self._pass_time(chart, maze, here, self._goal)

    def _make(self, move: Move, chart: Chart, maze: Maze, here: Situation, goal: Goal) -> Behaviour:
        """Make a move in time, unless the trial moves on first."""
        left_s = self._time_left_s(chart)
        pause_s = min(self._pause_s(move, chart, left_s), left_s / 3)
        pause_s = max(pause_s, self.delay_s(chart, maze, here, move, goal))
        if not (yield from self._wait(pause_s)) or self._situation(chart) != here:
            return
        takes_s = 0.0
        if move.act is Act.SIGNAL:
            within_s = max(self._time_left_s(chart) / 2, 1e-3)
            takes_s = self._limbs.signal(move.cause, chart, chart.plan.rooms[here.room], within_s)
        else:
            self._limbs.cross(move.cause, chart)
        is_sure = move.doors and maze.cause(move.doors[0]).by is not By.COUNT
        yield from self._wait(takes_s + (_ANSWER_S if is_sure else 0.002), keeps_running=False)

    def _pause_s(self, move: Move, chart: Chart, left_s: float) -> float:
        source = move.cause.source
        causes = [each.cause for each in chart.plan.rooms[self._view.room].exits]
        filled = [cause.number for cause in causes if cause.by is By.COUNT]
        for number, counted in enumerate(chart.plan.counted):
            if counted and (counted.source == source or number in filled):
                self._moves_in_bout += 1
                if self._moves_in_bout % _MOVES_IN_A_BOUT == 0:
                    return _BREATHER_S
                to_go = max(chart.counts[number] - self.backstage.count(number), 1)
                in_time_s = max(left_s / (2 * to_go + 2), _QUICKEST_LICK_S)
                return min(max(self._about(_LICK_S), _QUICKEST_LICK_S), in_time_s)
        return self._about(self._drink_s if self._is_wet(source) else self._reaction_s)

    def _pass_time(self, chart: Chart, maze: Maze, here: Situation, goal: Goal) -> Behaviour:
        """Wait for the trial, and meanwhile let go or drink where that costs it nothing."""
        senses, limbs = self.senses, self._limbs
        if chart.plan.rooms[here.room].is_brief:
            yield from self._wait(_ANSWER_S)
            return
        distance = maze.distance(here, goal)
        for move in maze.moves(here) if limbs.levels or senses.water_ul or senses.pellets else ():
            if move.act is Act.RELEASE:
                is_free = not move.doors and maze.distance(move.leads_to, goal) <= distance
            else:
                is_thirsty = move.act is Act.WORK and self._is_wet(move.cause.source)
                is_harmless = not (move.doors and (goal.doors or goal.is_eager))
                is_near = maze.distance(move.leads_to, goal) <= distance + _DETOUR_FOR_WATER
                is_free = is_thirsty and is_harmless and is_near and not limbs.levels
            if is_free:
                is_drinking = move.act is Act.RELEASE and self._is_wet(move.cause.source)
                pause_s = self._about(self._drink_s if is_drinking else self._reaction_s)
                if (yield from self._wait(pause_s)) and self._situation(chart) == here:
                    limbs.cross(move.cause, chart)
                    yield from self._wait(_ANSWER_S if move.doors else 0.002)
                return
        if not goal.doors and (yield from self._see_to_unheard_ports(chart)):
            return
        timers = self.backstage.timers() if chart.plan.timers else {}
        due_s = [timers[each.number].due_s for each in chart.plan.timers if each.number in timers]
        yield from self._wait(min([_LOOK_EVERY_S, *(each + 0.001 for each in due_s)]))

    def _see_to_unheard_ports(self, chart: Chart) -> Generator[Wait, None, bool]:
        """Drink at a port that no state listens to, and leave it. Returns whether there was one."""
        limbs, heard = self._limbs, [dial.name for dial in chart.plan.dials]
        for name in [*limbs.levels] or filter(self._is_wet, self.senses.ports):
            if name not in heard:
                is_in = name in limbs.levels
                if (yield from self._wait(self._about(self._reaction_s))):
                    limbs.set(name, not is_in)
                return True
        return False

    def _idle(self, chart: Chart) -> Behaviour:
        """Between trials, and in a pause, it lets go of everything."""
        if not self._limbs.levels:
            yield from self._wait(_LOOK_EVERY_S)
        elif (yield from self._wait(self._about(self._reaction_s))):
            self._limbs.set(min(self._limbs.levels), 0)
        self._give_up_s = self.senses.now_s() + _SPARE_S + 2 * chart.longest_s

    def _wait(self, seconds: float, *, keeps_running: bool = True) -> Generator[Wait, None, bool]:
        """Wait, but no longer than the state lasts. Returns whether it still does."""
        view, senses = self._view, self.senses
        entries, until_s = view.entries, senses.now_s() + seconds
        while True:
            yield min(seconds, _LOOK_EVERY_S), True
            seconds = until_s - senses.now_s()
            if view.entries != entries or seconds < 1e-4:
                return view.entries == entries
            if keeps_running:
                self._limbs.carry_on()

    def _time_left_s(self, chart: Chart) -> float:
        """Until the state is left, if the animal does nothing."""
        view, left_s = self._view, math.inf
        for cause, _ in chart.plan.rooms[view.room].exits:
            if cause.by is By.TIME:
                ends_s = view.entered_s + chart.times_s[view.room]
                left_s = min(left_s, ends_s - self.senses.now_s())
            elif cause.by is By.STILLNESS:
                left_s = min(left_s, chart.thresholds[cause.event].time_s)
            elif cause.by in (By.TIMER, By.TIMER_LEVEL):
                run = self.backstage.timers().get(cause.number)
                left_s = min(left_s, run.due_s) if run else left_s
        return max(left_s, 0.0)

    def _is_wet(self, port: str) -> bool:
        return port in self.senses.water_ul or port in self.senses.pellets

    def _about(self, seconds: float) -> float:
        return seconds * self.random.uniform(0.5, 1.5)
