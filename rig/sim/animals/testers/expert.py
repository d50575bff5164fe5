"""The expert: it takes each trial's way to a reward, with a set share of slips."""

from enum import Enum, auto
from typing import Literal

from pydantic import Field

from rig.sim.animals.testers.chart import By, Chart, InputSignal
from rig.sim.animals.testers.maze import Act, Door, Goal, Maze, Move, Situation
from rig.sim.animals.testers.player import TrialPlayer
from rig.sim.surroundings import Surroundings
from rig.yamlfile import Ratio, Seconds, Section, Text


class TesterFile(Section):
    """The keys that the files of both test animals have."""

    format: Literal[1]
    extends: Text | None = None
    about: Text = ""
    reaction_time: Seconds = Field(gt=0)  # before each move, unless the state leaves less
    drink_time: Seconds = Field(gt=0)


class ExpertFile(TesterFile):
    """The keys of an expert's file."""

    species: Literal["expert"]
    accuracy: Ratio = Field(le=1)  # the share of trials in which it means to answer rightly
    early_exits: Ratio = Field(le=1)  # the share of trials in which it first breaks a hold


class Slip(Enum):
    """The ways of going wrong on purpose."""

    EARLY_EXIT = auto()  # letting go during a hold
    WRONG_ANSWER = auto()  # or failing that, one of the next two
    OMISSION = auto()
    FALSE_START = auto()  # acting where it should wait


# What each slip takes the place of, and what is done instead.
_SLIPS = {
    Slip.EARLY_EXIT: ((Act.WAIT,), Act.RELEASE),
    Slip.WRONG_ANSWER: ((Act.WORK,), Act.WORK),
    Slip.OMISSION: ((Act.WORK, Act.RELEASE), Act.WAIT),
    Slip.FALSE_START: ((Act.WAIT,), Act.WORK),
}


class Forager(TrialPlayer):
    """Heads for the best that a trial offers, after any slips that it has in mind."""

    def __init__(self, file: TesterFile, senses: Surroundings, seed: int) -> None:
        super().__init__(senses, seed, file.reaction_time, file.drink_time)
        self.slips: list[Slip] = []

    def next_goal(self, chart: Chart, maze: Maze, here: Situation) -> Goal:
        """The next slip, or else the best prize that is left, or else the trial's end."""
        goal = self._best_goal(chart, maze, here)
        while self.slips:
            if doors := self._slip_doors(self.slips.pop(0), maze, here, goal):
                return Goal(frozenset([self.random.choice(doors)]))
        return goal

    def _best_goal(self, chart: Chart, maze: Maze, here: Situation) -> Goal:
        doors = {
            door: target
            for door in maze.doors_ahead(here)
            if (target := maze.target(door)) not in self.visited and door not in self.abandoned
        }
        is_served = not self.visited.isdisjoint([*chart.prizes, *chart.hopes])
        if worths := [chart.prizes[room] for room in doors.values() if room in chart.prizes]:
            rooms = {room for room, worth in chart.prizes.items() if worth == max(worths)}
        else:
            rooms = set() if is_served else set(chart.hopes)
        wanted = frozenset(door for door, target in doors.items() if target in rooms)
        has_aims = bool(chart.prizes or chart.hopes)
        return Goal(wanted, is_eager=bool(wanted) or not has_aims)

    def _slip_doors(self, slip: Slip, maze: Maze, here: Situation, goal: Goal) -> list[Door]:
        """The doors by which to leave the route to a goal in this way."""
        route = list(self.route(maze, here, goal))
        # Having reached its goal, it may still have to wait, as after a no-go cue.
        if goal.doors and route:
            after = list(self.route(maze, route[-1][1].leads_to, Goal(is_eager=False)))
        else:
            after = []
        kinds = [slip, Slip.OMISSION, Slip.FALSE_START] if slip is Slip.WRONG_ANSWER else [slip]
        for kind in kinds:
            found = [_slips(kind, maze, *step) for step in route]
            if kind is Slip.FALSE_START:
                found += [_slips(kind, maze, *step) for step in after[:1]]
            if found := list(filter(None, found)):
                return found[-1] if kind is Slip.FALSE_START else _likeliest(found, maze, goal)
        return []


def _slips(kind: Slip, maze: Maze, here: Situation, planned: Move) -> list[Door]:
    """The doors that are a slip of this kind, in place of a planned move."""
    instead_of, slipping = _SLIPS[kind]
    if not planned.doors or maze.act_for(maze.cause(planned.doors[0])) not in instead_of:
        return []
    intended = (maze.target(planned.doors[0]), planned.leads_to.room)
    return [
        _past_any_grace(door, maze) if kind is Slip.EARLY_EXIT else door
        for door in maze.doors_ahead(here)
        if door.room == here.room
        and maze.act_for(maze.cause(door)) is slipping
        and maze.target(door) not in intended
        and (kind is not Slip.EARLY_EXIT or maze.holds(here, maze.cause(door).source))
    ]


def _past_any_grace(door: Door, maze: Maze) -> Door:
    """An exit that is forgiven for a while is early only once that while is over."""
    room = maze.target(door)
    causes = [cause for cause, _ in maze.plan.rooms[room].exits]
    can_return = any(cause.source == maze.cause(door).source for cause in causes)
    if can_return and InputSignal(By.TIME) in causes:
        return Door(room, causes.index(InputSignal(By.TIME)))
    return door


def _likeliest(chances: list[list[Door]], maze: Maze, goal: Goal) -> list[Door]:
    """The latest slips that lose the goal, or failing those the latest of all."""
    for doors in reversed(chances):
        if losing := [door for door in doors if maze.loses(door, goal)]:
            return losing
    return chances[-1]


class Expert(Forager):
    """Draws its slips anew for each trial."""

    def __init__(self, file: ExpertFile, senses: Surroundings, seed: int) -> None:
        super().__init__(file, senses, seed)
        self._file = file

    def begin_trial(self) -> None:
        """Draw whether it leaves a hold early, and whether it answers wrongly."""
        leaves_early = self.random.random() < self._file.early_exits
        errs = self.random.random() >= self._file.accuracy
        self.slips = [Slip.EARLY_EXIT] * leaves_early + [Slip.WRONG_ANSWER] * errs
