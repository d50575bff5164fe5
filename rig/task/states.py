"""A protocol's states, timers and counters, with every expression in them checked."""

from msgspec import Struct

from rig.task.devices.cues import Cues
from rig.task.expressions.events import EventRef
from rig.task.expressions.values import (
    Expr,
)
from rig.yamlfile import Location

MAX_PELLETS = 20  # in one reward
ENDLESS_PULSES = 0  # what `pulses: forever` is read as


class Switch(Struct, frozen=True):
    """A light or an output that a state, a timer or `always` sets to a level."""

    name: Expr  # gives the name of a port or an output
    part: str  # `.light` after a port's name, or nothing after an output's
    level: Expr  # 0 to 1

    def is_same(self, other: "Switch") -> bool:
        """Whether both are written for the same light or output, whatever their levels."""
        return (self.name.text, self.part) == (other.name.text, other.part)


class Way(Struct, frozen=True):
    """A way out of a state. With no event, it is taken when the state's time is up."""

    where: Location  # its entry under `on`, `after` or `then`
    text: str  # the event or the time, as written
    target: Expr  # gives the next state's name, or `end`
    branches: list[tuple[str, str]]  # each state that it can lead to, and on what condition
    event: EventRef | None = None
    least_s: float = 0.0  # the shortest stay before a way with no event is taken
    most_s: float | None = 0.0  # None after a volume of water, whose time is the valve's affair
    is_graced: bool = False  # an exit that counts only once it has lasted; see `detours`


class Reward(Struct, frozen=True):
    """The water that a state gives, from its `water` entry."""

    port: Expr  # gives the port's name
    amount: Expr  # in µL, or in seconds if `by_time`; at 0 the valve stays shut
    by_time: bool  # whether the author gave an open time in place of a volume
    condition: Expr  # the water is given only in trials where this holds


class BitCode(Struct, frozen=True):
    """The number that a state sends as pulses, from its `code` entry."""

    switch: Switch  # on during each pulse
    value: Expr
    bits: int
    pulse_s: float  # for a 0


class StatePlan(Struct, frozen=True):
    """One of the author's states, before a trial's values are put into its expressions."""

    name: str
    switches: list[Switch]  # set for as long as the state lasts
    ways: list[Way]  # those under `on` first
    delay: Expr | None  # with no delay and no reward, the state's time is one cycle
    reward: Reward | None
    food: Reward | None  # its port is a feeder, and its amount a number of pellets
    cues: Cues  # for devices, on entry
    records: dict[str, Expr]  # values saved on entry, by name
    messages: dict[str, list[Expr]]  # the bytes that each module is sent on entry
    start: list[str]  # timers started on entry
    cancel: list[str]  # timers cancelled on entry
    reset: str | None  # the counter set to zero on entry
    interruptible: bool  # whether a free drop or a pause may happen here
    grace: Expr | None = None  # how long an exit must last
    code: BitCode | None = None
    part_of: str = ""  # the author's state, if Rig has added this one to it

    @property
    def owner(self) -> str:
        """The name of the author's state that this is, or is a part of."""
        return self.part_of or self.name

    @property
    def payment(self) -> Reward | None:
        """Its water or its food, for the rules that hold for both."""
        return self.reward or self.food

    @property
    def payment_key(self) -> str:
        """The key that its payment is written under."""
        return "food" if self.food else "water"

    @property
    def where(self) -> Location:
        """The state's place in the protocol, for reporting a mistake at its line."""
        return ("states", self.owner)


class TimerPlan(Struct, frozen=True):
    """A timer or pulse train that runs across states, before a trial's values are put in."""

    duration: Expr  # of each pulse
    delay: Expr  # from being started to the first pulse
    interval: Expr  # from the end of one pulse to the start of the next
    pulses: Expr  # how many, or `ENDLESS_PULSES`
    switch: Switch | None  # what is on during each pulse

    @property
    def is_plain(self) -> bool:
        """Whether it is on from being started until it is done."""
        return self.pulses.span == (1, 1) and self.delay.span == (0, 0)


class CounterPlan(Struct, frozen=True):
    """A count of one event across states, which raises `NAME.reached` when it is full."""

    event: EventRef
    count: Expr  # how many events it takes
    several: tuple[EventRef, ...] = ()  # if it counts several, those that `event` stands for
