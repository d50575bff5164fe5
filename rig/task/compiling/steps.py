"""What the compiler hands to a session: each state's meaning, and a trial's whole machine."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from rig.boards.bpod.encode import EncodedLayout
from rig.devices.needs import Actions
from rig.task.expressions.values import Expr, Run, TrialValues, constant
from rig.task.states import StatePlan
from rig.task.valves import Opening

NamedRuns = tuple[tuple[str, Run], ...]
ONE_CYCLE = constant(0.0, "s")


class Feeding(NamedTuple):
    """The pellets that one state gives."""

    feeder: str
    pellets: int
    pellet_g: float


class Step(Struct, frozen=True):
    """What it means to the session when the board enters one state."""

    name: str  # the author's, or one that Rig adds, such as `drop/left`
    during: str  # the author's state that events count towards
    outputs: dict[str, int]  # the levels of all that is on, by the box's names
    role: Literal["own", "handover", "drop", "paused"] = "own"
    entered: str = ""  # the event that its entry counts as, if an expression asks for that
    records: NamedRuns = ()  # the values saved on entry
    opening: Opening | None = None  # the valve that is open for as long as it lasts
    feeding: Feeding | None = None  # likewise for a feeder
    withheld: str = ""  # the port whose reward was too small to be given
    takes_requests: bool = False  # whether the board listens for a free drop here
    decided: bool = False  # nothing after it can change the outcome
    to_come_ul: float = 0.0  # the most water on any path after it
    to_come_pellets: int = 0  # and the most food
    actions: Mapping[str, Actions] = {}  # by device
    tells: tuple[tuple[str, NamedRuns], ...] = ()  # each program, and what it is told on entry
    acts_ahead: frozenset[str] = frozenset()  # the players on which a later state can play


class Variant(Struct, frozen=True):
    """All the trials that differ from one another only in their times."""

    layout: EncodedLayout  # the machine in the board's bytes
    steps: list[Step]  # by the board's number for each state
    drawn_times: list[tuple[int, Callable[[TrialValues], int]]]  # by place in `layout.times`
    most_ul: float  # the most water on any path, free drops apart
    most_pellets: int = 0
    device_events: Mapping[int, str] = {}  # names, by the board's codes


class Node(Struct):
    """A state of the board's machine while it is being built. Transitions lead to other keys."""

    step: Step
    time: Expr = ONE_CYCLE
    transitions: dict[str, str] = {}
    sends: dict[str, int] = {}  # the message for each module port
    plan: StatePlan | None = None  # whose timers and counter it works
    bytes_before: list[dict[str, int]] = []  # `sends` of earlier cycles
    stale: frozenset[str] = frozenset()  # events that mean nothing until it has been entered
