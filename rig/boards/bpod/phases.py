"""The driver's phases, and every legal move between them (docs/wire-protocol.md §9).

The driver starts DOWN. Once a link is open it is CONNECTING: it stops whatever the board was doing,
learns what it is and sets it up, one command and its reply at a time.

Then the board streams trials, and the driver holds at most two: one that runs and one that
follows. A first trial goes IDLE, STARTING, RUNNING. Its follower makes that QUEUED, and from then
on each trial goes round QUEUED, STARTING, RUNNING. A board that cannot queue goes the same way,
but its follower is held in the driver until the end packet comes.

Stopping takes three phases, because a trial that was already sent can start after the command that
ends the one before it. In STOPPING the driver has ended both, and waits for the echo of a soft code
to show that the board has read so far. In SETTLING it leaves a moment for a late trial to start. In
CONFIRMING it has ended that too, and waits for a second echo. Trials may start and end in all
three, and are reported as ever. An echo counts only while no trial runs. LEAVING sends the modules
their last messages and lets go of the board.

Besides the moves in the table, any phase goes to DOWN when the link is lost, and to CLOSED on an
abort. Neither can be refused.
"""

from enum import StrEnum, auto
from typing import Literal


class Phase(StrEnum):
    """Where the driver is in its dealings with a board."""

    DOWN = auto()
    CONNECTING = auto()
    IDLE = auto()  # no trial runs, and none is sent
    STARTING = auto()  # a trial is sent, and its start is awaited
    RUNNING = auto()  # a trial runs, with none to follow yet
    QUEUED = auto()  # a trial runs, and its follower is given
    STOPPING = auto()
    SETTLING = auto()
    CONFIRMING = auto()
    LEAVING = auto()
    CLOSED = auto()


# The session opens, queues and stops. The board starts, ends and echoes. "done" is the end of an
# exchange or of a wait.
Cause = Literal["open", "queue", "stop", "start", "end", "echo", "done"]

MOVES: dict[Phase, dict[Cause, Phase]] = {
    Phase.DOWN: {"open": Phase.CONNECTING},
    Phase.CONNECTING: {"done": Phase.IDLE},
    Phase.IDLE: {"queue": Phase.STARTING, "stop": Phase.STOPPING},
    Phase.STARTING: {"start": Phase.RUNNING, "stop": Phase.STOPPING},
    Phase.RUNNING: {"queue": Phase.QUEUED, "end": Phase.IDLE, "stop": Phase.STOPPING},
    Phase.QUEUED: {"end": Phase.STARTING, "stop": Phase.STOPPING},
    Phase.STOPPING: {"echo": Phase.SETTLING, "start": Phase.STOPPING, "end": Phase.STOPPING},
    Phase.SETTLING: {"done": Phase.CONFIRMING, "start": Phase.SETTLING, "end": Phase.SETTLING},
    Phase.CONFIRMING: {"echo": Phase.LEAVING, "start": Phase.CONFIRMING, "end": Phase.CONFIRMING},
    Phase.LEAVING: {"done": Phase.CLOSED},
    Phase.CLOSED: {},
}

# In these the board's bytes are a stream of items. In the rest they are replies to commands.
STREAMING = frozenset(MOVES) - {Phase.DOWN, Phase.CONNECTING, Phase.LEAVING, Phase.CLOSED}
