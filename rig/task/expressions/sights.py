"""What an expression may use, which depends on when it is worked out."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Stage = Literal["parameter", "session", "trial", "record", "measure"]
# Why a value of each stage cannot be used before it.
TOO_SOON = {
    "parameter": "is a parameter, and one parameter cannot depend on another",
    "session": "is drawn as the session starts, and only parameters can be used here",
    "trial": "changes from trial to trial, and this is worked out only once",
    "record": "is recorded during the trial, and this is worked out before it; use values from "
    "'trial', or previous({name}, DEFAULT) for the last trial's",
    "measure": "is measured after the next trial has been sent; to use it here, record it",
}


class Sight(Struct, frozen=True):
    """What can be seen from one place in a protocol."""

    stages: tuple[Stage, ...]  # whose values are known by then
    among: Stage | None = None  # the stage being worked out, of which only earlier entries are
    draws: bool = False  # whether it may draw at random
    history: bool = True  # whether it may look at earlier trials
    events: bool = False  # whether it may look at this trial's events
    owner: str = ""  # history is kept apart for each owner, which can clear it
    deferred: bool = False  # whether it is worked out only for history, once a trial is decided


FIXED = Sight(("parameter",), history=False)
STARTING = Sight(("parameter", "session"), among="session", draws=True, history=False)
SENDING = Sight(("parameter", "session", "trial"))
DRAWING = replace(SENDING, among="trial", draws=True)
DECIDED = Sight((*SENDING.stages, "record"))
MOVING_ON = replace(DECIDED, draws=True)  # a schedule's step, once a trial is decided
RECORDING = replace(DECIDED, events=True)
MEASURING = Sight((*DECIDED.stages, "measure"), among="measure", events=True)
