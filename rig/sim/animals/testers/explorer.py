"""The explorer: it goes through every door that it has not yet been through.

Some states come only after a history, such as a run of errors or a criterion that was met. So when
a trial has nothing new, it plays in runs of one kind of behaviour, which grow from round to round.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Literal

from rig.sim.animals.testers.chart import By, Chart, InputSignal, Worth
from rig.sim.animals.testers.expert import Forager, Slip, TesterFile
from rig.sim.animals.testers.maze import Act, Door, Goal, Maze, Move, Situation
from rig.sim.surroundings import Surroundings

_QUICK_TRIES = 4  # at a door, after which it waits twice as many trials before each further one
_MOST_DOORS_IN_A_TRIAL = 12
_SHARE_OF_IDLE_LIMIT = 0.4  # that it goes without a reward, lest the session stop
_AT_RANDOM = None
# Each run's slips, and its length in the first round.
_ROUND: tuple[tuple[list[Slip] | None, int], ...] = (
    ([], 6),
    ([Slip.WRONG_ANSWER], 6),
    ([Slip.OMISSION], 4),
    ([Slip.EARLY_EXIT], 4),
    ([Slip.FALSE_START], 2),
    ([], 60),
    (_AT_RANDOM, 8),
)

Passage = tuple[str, InputSignal, str]  # a door, as it is known from trial to trial


class ExplorerFile(TesterFile):
    """The keys of an explorer's file."""

    species: Literal["explorer"]


class Explorer(Forager):
    """Heads for what is new, and otherwise plays its runs."""

    explores = True

    def __init__(self, file: ExplorerFile, senses: Surroundings, seed: int) -> None:
        super().__init__(file, senses, seed)
        self._taken: set[Passage] = set()
        self._entered: set[str] = set()
        self._tries = Counter[Passage]()
        self._rested_until: dict[Passage, int] = {}  # by the number of the trial
        self._runs = _runs()
        self._trial = 0
        self._doors_tried = 0  # in this trial
        self._wanders = False
        self._served_s = (
            senses.now_s()
        )  # when it last had a reward, or did all that it could for one
        self._aim: Passage | None = None

    def begin_trial(self) -> None:
        """Take up the next trial of its runs."""
        self._trial += 1
        self._doors_tried = 0
        slips = next(self._runs)
        self._wanders = slips is _AT_RANDOM
        self.slips = list(slips or ())

    def note_passage(self, chart: Chart, room: int, target: int) -> None:
        """Tick off the door that it came through: the one that it meant, or the only one."""
        names = chart.names
        self._entered.add(names[target])
        if target in chart.hopes or chart.prizes.get(target, Worth()).amount:
            self._served_s = self.senses.now_s()
        exits = chart.plan.rooms[room].exits
        possible = [(names[room], cause, names[to]) for cause, to in exits if to == target]
        if len(possible) == 1:
            self._taken.update(possible)
        elif self._aim in possible:
            self._taken.add(self._aim)

    def next_goal(self, chart: Chart, maze: Maze, here: Situation) -> Goal:
        """A door that is new, or else what its present run calls for."""
        self._aim = None
        if self.senses.now_s() - self._served_s > _SHARE_OF_IDLE_LIMIT * chart.idle_s:
            self.slips.clear()
            return super().next_goal(chart, maze, here)
        doors = {
            door: _passage(chart, door)
            for door in maze.doors_ahead(here)
            if door not in self.abandoned and self._doors_tried < _MOST_DOORS_IN_A_TRIAL
        }
        wanted = [door for door, passage in doors.items() if self._is_due(passage)]
        if wanted:
            door = min(wanted, key=lambda door: self._rank(door, doors[door], maze, here))
            tries = self._tries[doors[door]] = self._tries[doors[door]] + 1
            if tries >= _QUICK_TRIES:
                self._rested_until[doors[door]] = self._trial + 2 ** (tries - _QUICK_TRIES + 1)
        elif doors and self._wanders:
            door = self.random.choice(list(doors))
        else:
            return super().next_goal(chart, maze, here)
        self._doors_tried += 1
        self._aim = doors[door]
        return Goal(frozenset([door]))

    def delay_s(self, chart: Chart, maze: Maze, here: Situation, move: Move, goal: Goal) -> float:
        """To meet a timer's end in a state that is short, it enters that state just in time."""
        if not self._aim or self._aim[1].by not in (By.TIMER, By.TIMER_LEVEL):
            return 0.0
        (door,), run = goal.doors, self.backstage.timers().get(self._aim[1].number)
        if not run or not move.doors or self._tries[self._aim] < 2:
            return 0.0
        before_s = 0.0  # the time in the states on the way
        for situation, step in self.route(maze, move.leads_to, goal):
            if step.act is not Act.WAIT:
                return 0.0
            if step.cause.by is By.TIME:
                before_s += chart.times_s[situation.room]
        margin_s = min(chart.times_s[door.room] or 0.1, 0.1) * self.random.uniform(0.2, 0.8)
        return run.due_s - before_s - margin_s

    def _is_due(self, passage: Passage) -> bool:
        return passage not in self._taken and self._rested_until.get(passage, 0) <= self._trial

    def _rank(self, door: Door, passage: Passage, maze: Maze, here: Situation) -> tuple[float, ...]:
        """Doors that have not failed come first, then those to new states, and then the nearest."""
        distance = maze.distance(here, Goal(frozenset([door])))
        return self._tries[passage], passage[2] in self._entered, distance


def _passage(chart: Chart, door: Door) -> Passage:
    cause, target = chart.plan.rooms[door.room].exits[door.place]
    return chart.names[door.room], cause, chart.names[target]


def _runs() -> Iterator[list[Slip] | None]:
    """The slips of each trial in turn."""
    for number in count():
        for slips, length in _ROUND:
            yield from (slips for _ in range(length << number))
