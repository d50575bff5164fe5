"""One trial's state machine in the board's own names, with times in cycles.

Timers, counters, conditions and modules are numbered from 1, by position.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

EXIT = ">exit"
BACK = ">back"


@dataclass(frozen=True)
class State:
    name: str
    timer: int = 0
    transitions: Mapping[str, str] = field(default_factory=dict)  # event: state, EXIT or BACK
    outputs: Mapping[str, int] = field(default_factory=dict)
    trigger_timers: Sequence[int] = ()
    cancel_timers: Sequence[int] = ()
    reset_counter: int = 0


@dataclass(frozen=True)
class Timer:
    duration: int
    delay: int = 0
    channel: str | None = None
    on_value: int = 255
    off_value: int = 255
    loop: int = 0  # 0 once, 1 for ever, 2 to 255 that many runs
    loop_interval: int = 0
    send_events: bool = True
    onset_triggers: Sequence[int] = ()


@dataclass(frozen=True)
class Counter:
    event: str | None
    threshold: int


@dataclass(frozen=True)
class Condition:
    channel: str
    value: int  # a pin level


@dataclass(frozen=True)
class Message:
    module: int
    index: int
    data: bytes


@dataclass(frozen=True)
class Machine:
    states: Sequence[State]
    timers: Sequence[Timer] = ()
    counters: Sequence[Counter] = ()
    conditions: Sequence[Condition] = ()
    messages: Sequence[Message] = ()
    back_signal: bool = True
