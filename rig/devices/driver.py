"""A device's life in a session, and what the session offers it.

    greet, open ─► prepare ─► prepare ─► ... ─► go_safe ─► close
         ▲                                        │
         └─────────────── after a break ──────────┘

Each stage is a generator, which yields what it waits for while the session goes on reading the
board. One runs at a time, and to its end unless the link fails. `greet` and `open` come again only
if the device's own link was lost, and must assume nothing of its state.

A driver with a wire does no I/O and reads no clock. It raises `LinkError` for what reconnecting
may cure, which makes a break. Any other `RigError` ends the session as a fault.
"""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from rig.boards.bpod.handshake import ModuleAnswer, Wait
from rig.boards.bpod.stream import LinkError
from rig.devices.kind import DeviceKind
from rig.devices.needs import Actions, Told, TrialNeeds
from rig.devices.records import Column
from rig.record import Record

REPLY_S = 1.5
_EVERYTHING = 1 << 30

VIRTUAL_POLL_S = 0.5  # a simulated port never overflows


class Until(NamedTuple):
    """A wait for a condition to hold, or for this time to pass."""

    holds: Callable[[], bool]
    seconds: float = math.inf
    poll_s: float = 0.0  # besides whenever the board is heard, it need not be tested more often


T = TypeVar("T")
Kind = TypeVar("Kind", bound=DeviceKind)
Stage = Generator[Wait | Until, bytes, T]


class Stream(Protocol):
    """A file of rows that only grows, on one unbroken run of a device's clock."""

    def append(self, rows: bytes) -> None:
        """Add whole rows."""

    def pair(self, device_s: float, time_s: float) -> None:
        """Record that the device's clock read `device_s` at `time_s` on the session's time line."""


class Host(Protocol):
    """What a session offers one driver."""

    name: str  # the device's, in the box file
    virtual: bool  # in a simulated world, where no real program or sound card may be touched
    link_can_fail: bool  # false in a simulation with no faults, where watching it only costs time
    simulated: bool  # virtual, or beside an emulated board: no animal is there
    earlier: Sequence[Record]  # in a resumed session, the records so far with this `device`
    module: ModuleAnswer | None  # what a module told the board; known from `open` on

    @property
    def now(self) -> float:
        """The host's time in seconds, real or virtual."""

    @property
    def time_s(self) -> float:
        """The present on the session's time line, by the host's clock."""

    @property
    def board_is_quiet(self) -> bool:
        """Whether no state that acts on this device can come before the next trial is sent."""

    @property
    def is_superseded(self) -> bool:
        """Whether another stage waits behind this one. If so, this trial will never be sent."""

    def send(self, data: bytes) -> None:
        """Have these bytes written to the device in one piece."""

    def record(self, record: Record) -> None:
        """Add to the journal."""

    def stream(self, name: str, columns: Sequence[Column], rate_hz: float | None = None) -> Stream:
        """Begin a new file of a stream. Begin another whenever the device's clock starts again."""

    def file_for(self, name: str) -> str:
        """The path of a file, not yet there, that a program may write in the session's folder."""

    def raise_event(self, event: str) -> None:
        """Raise one of the kind's `host_events` in the running trial."""

    def peer(self, name: str) -> "DeviceDriver[DeviceKind] | None":
        """The driver of another device, if the session has opened it."""


class DeviceDriver(Generic[Kind]):
    """Runs one device through one session. A kind overrides only what it has."""

    poll_s = 0.1  # how often its link is read between stages; a stream needs less
    deadline = math.inf  # the host's time at which `tick` is due

    def __init__(self, settings: Kind, host: Host) -> None:
        self.settings = settings
        self.host = host

    # Its life.

    def greet(self) -> Stage[None]:
        """Check what is at the end of a new link, and get it out of anything half done.

        A module has had its `safe_bytes`, and the board probes it after this.
        """
        yield from ()

    def open(self) -> Stage[None]:
        """Switch off whatever it was left doing, and set it up."""
        yield from ()

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        """Put a trial's needs in place, without disturbing the one that runs.

        The trial may never be sent, and another may then be prepared under the same number.
        """
        yield from ()

    def go_safe(self) -> Stage[None]:
        """Switch off all that reaches the animal, after a stop or a break."""
        yield from ()

    def close(self) -> Stage[None]:
        """Finish in good order, once the board is off."""
        yield from ()

    def release(self) -> None:
        """Let go at once of whatever it holds. It is always called last, even after a failure."""

    # What it hears.

    def take(self, data: bytes) -> bytes:
        """Take in bytes from the device, and return those that are replies for a stage."""
        return data

    def tick(self) -> None:
        """Do what was due by `deadline`."""

    def board_connected(self) -> None:
        """The board has been set up, and its clock reset, at the start or after a break."""

    def trial_started(self, needs: TrialNeeds, time_s: float) -> None:
        """The trial that was prepared last has started."""

    def state_entered(self, actions: Actions, time_s: float) -> None:
        """A state that acts on this device was entered, and its line bytes are all sent."""

    def event(self, name: str, time_s: float) -> None:
        """The board has reported an event, of any source, by its name in the journal."""

    def tell(self, values: Told, time_s: float) -> None:
        """Pass on what a state that was entered at that time tells this device."""

    # For stages to use.

    def ask(self, command: bytes, size: int, seconds: float = REPLY_S) -> Stage[bytes]:
        """Send a command, and return its reply of this many bytes."""
        self.host.send(command)
        reply = yield Wait(size, seconds)
        if len(reply) < size:
            raise LinkError("it does not answer")
        return reply

    def confirm(
        self, command: bytes, expected: bytes = b"\1", seconds: float = REPLY_S
    ) -> Stage[None]:
        """Send a command that has one right reply."""
        if (yield from self.ask(command, len(expected), seconds)) != expected:
            raise LinkError(f"it does not answer as a {self.settings.title} does")

    def pause(self, seconds: float) -> Stage[bytes]:
        """Let time pass, and return the replies that came meanwhile."""
        return (yield Wait(_EVERYTHING, seconds))
