"""One trial's state machine in the board's own names, with times in cycles.

Timers, counters, conditions and modules are numbered from 1, by position.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

EXIT = ">exit"
BACK = ">back"


class State(Struct, frozen=True):
    """One step of a trial: what it switches on, and which events lead where."""

    name: str
    timer: int = 0
    transitions: Mapping[str, str] = {}  # event: state, EXIT or BACK
    outputs: Mapping[str, int] = {}
    trigger_timers: Sequence[int] = ()
    cancel_timers: Sequence[int] = ()
    reset_counter: int = 0


class Timer(Struct, frozen=True):
    """A global timer, which runs across states and can drive an output."""

    duration: int
    delay: int = 0
    channel: str | None = None
    on_value: int = 255
    off_value: int = 255
    loop: int = 0  # 0 once, 1 for ever, 2 to 255 that many runs
    loop_interval: int = 0
    send_events: bool = True
    onset_triggers: Sequence[int] = ()


class Counter(Struct, frozen=True):
    """A global counter, which gives an event once another has come so many times."""

    event: str | None
    threshold: int


class Condition(Struct, frozen=True):
    """A level of an input or a timer, which gives an event in states that listen for it."""

    channel: str
    value: int  # a pin level


class Message(Struct, frozen=True):
    """Bytes stored on the board, which a state sends to a module by their index."""

    module: int
    index: int
    data: bytes


class Machine(Struct, frozen=True):
    """All that the board needs to run one trial. It begins in the first state."""

    states: Sequence[State]
    timers: Sequence[Timer] = ()
    counters: Sequence[Counter] = ()
    conditions: Sequence[Condition] = ()
    messages: Sequence[Message] = ()
    back_signal: bool = True
    uses_flex: bool = False  # whether the thresholds of analog Flex channels may be armed
