"""Driving a board for the acceptance test, with the driver that sessions use."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from rig.boards.bpod.driver import Driver, heartbeat_code
from rig.boards.bpod.handshake import Board, BoardSettings
from rig.boards.bpod.phases import Phase
from rig.boards.bpod.stream import LinkError
from rig.boards.bpod.tracker import Program
from rig.boards.link import Link, PortBusy
from rig.boards.profiles import Hardware
from rig.diagnosis.acceptance.trials import Cable, latch_of
from rig.errors import InputError, RigError

PATIENCE_S = 5.0  # for anything that a working board does at once
_CONNECT_S = 15.0
_ATTEMPTS = 3
_LOOK_S = 0.1  # how soon a stop is noticed


class PortFailed(LinkError):
    """The port itself cannot be opened or has gone. The message may name paths and programs."""


class Interrupted(Exception):
    """Someone has stopped the test."""


@dataclass
class SeenTrial:
    """A trial as the board reported it. Times are the board's, in seconds."""

    connection: int  # the board's clock starts afresh with each
    start_s: float
    heard_s: float  # when the start was read, by the computer's clock
    gap_s: float | None  # since the last trial's end, if this one was sent before that
    entries: list[tuple[int, float]] = field(default_factory=list)  # state and time
    edges: list[tuple[bool, float]] = field(default_factory=list)  # on the cable; True is a rise
    end_s: float | None = None


class BoardUnderTest:
    """A board on a link. Its methods block, and raise `LinkError` when the link breaks."""

    board: Board  # once connected

    def __init__(
        self,
        link: Link,
        cable: Cable | None,
        safe_bytes: Mapping[int, bytes],
        stop: threading.Event,
    ) -> None:
        self.link = link
        self.trials: list[SeenTrial] = []
        self.clock_faults: list[str] = []
        self.counts = Counter[str]()  # of what went wrong on a sealed line
        self.opened_s = 0.0  # when the port last opened
        self._cable = cable
        self._safe_bytes = safe_bytes
        self._stop = stop
        self._driver = Driver(self)
        self._driver.guard_modules(safe_bytes)
        self._queued: Program | None = None
        self._last_end_s: float | None = None
        self._connections = self._answers = 0
        self._heard_s = 0.0

    @property
    def is_connected(self) -> bool:
        """Whether the board can take trials."""
        return self._driver.phase not in (Phase.DOWN, Phase.CONNECTING, Phase.CLOSED)

    def connect(self, on_break: Callable[[LinkError], object]) -> None:
        """Open the port and greet the board. `on_break` is told of each try that failed."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            self.drop_link()
            try:
                self.link.open()
            except InputError:
                raise
            except RigError as error:
                if isinstance(error, PortBusy) and not self._connections:
                    raise InputError(error.fact) from None  # no verdict on the board
                raise PortFailed(error.fact) from None
            self.opened_s = self.link.now()
            self._driver.open(self.opened_s)
            try:
                self.wait_for(lambda: self.is_connected, _CONNECT_S)
                return
            except LinkError as error:
                if not attempts_left or isinstance(error, PortFailed):
                    raise
                on_break(error)

    def drop_link(self) -> None:
        """Close the port without a word to the board, as a crash would."""
        self._driver.link_lost()
        self._queued = self._last_end_s = None
        self.link.close()

    def let_go(self) -> None:
        """Leave the board stopped with its outputs off, as far as it can be reached."""
        with suppress(RigError):
            if self.is_connected:
                self._driver.stop({})
                self._run(lambda: self._driver.phase is Phase.CLOSED, PATIENCE_S, stoppable=False)
        if self._driver.phase not in (Phase.CLOSED, Phase.DOWN):
            self._driver.abort()
            with suppress(RigError):
                self._flush()
        self.link.close()

    def start(self, program: Program) -> None:
        """Hand over to this trial, and wait until it runs."""
        self._queued = program
        self._driver.queue(program)
        self.wait_for(lambda: self._queued is None)

    def round_trip_s(self) -> float:
        """How long the running trial takes to report a soft code."""
        asked_s, answers = self.link.now(), self._answers
        self._driver.soft_code(heartbeat_code(self.board.hardware))
        self.wait_for(lambda: self._answers > answers)
        return self._heard_s - asked_s

    def wait_for(self, condition: Callable[[], bool], seconds: float = PATIENCE_S) -> None:
        """Keep the link going until this holds. Raises `LinkError` if that takes too long."""
        if not self._run(condition, seconds):
            raise LinkError("the board did not do what it was told, so a command was lost")

    def idle(self, seconds: float) -> None:
        """Keep the link going for this long."""
        self._run(lambda: False, seconds)

    def check_stop(self) -> None:
        """Raise `Interrupted` if the test is to stop."""
        if self._stop.is_set():
            raise Interrupted

    def _run(self, condition: Callable[[], bool], seconds: float, stoppable: bool = True) -> bool:
        link, driver = self.link, self._driver
        until_s = link.now() + seconds
        self._flush()
        while not condition():
            if stoppable:
                self.check_stop()
            if link.now() >= until_s:
                return False
            try:
                data = link.read(min(driver.deadline, until_s, link.now() + _LOOK_S))
            except LinkError as error:
                raise PortFailed(error.fact) from None
            self._heard_s = now = link.now()
            if data:
                driver.feed(data, now)
            if now >= driver.deadline:
                driver.tick(now)
            self._flush()
        return True

    def _flush(self) -> None:
        try:
            while self._driver.writes:
                self.link.write(self._driver.writes.pop(0))
        except LinkError as error:
            raise PortFailed(error.fact) from None

    # What the driver reports; see its `Listener`.

    def configure(self, hardware: Hardware) -> BoardSettings:
        """Watch only the cable's input."""
        enabled = []
        if self._cable:
            self._cable.check_fits(hardware)
            enabled.append(hardware.input_names.index(self._cable.input))
        return BoardSettings(enabled, latch_of(hardware), safe_bytes=self._safe_bytes)

    def connected(self, board: Board) -> None:
        """The board's clock has just been reset."""
        self.board = board
        self._connections += 1

    def trial_started(self, time_s: float) -> None:
        """Begin to follow the trial that was sent."""
        assert self._queued
        gap_s = None if self._last_end_s is None else time_s - self._last_end_s
        self.trials.append(SeenTrial(self._connections, time_s, self._heard_s, gap_s))
        self._queued = None

    def event(self, code: int, time_s: float) -> None:
        """Note an edge on the cable, or the answer to a soft code."""
        names = self.board.hardware.event_names
        name = names[code] if code < len(names) else ""
        if name.startswith("SoftCode"):
            self._answers += 1
        elif self._cable and name.startswith(self._cable.input):
            self.trials[-1].edges.append((name.endswith("High"), time_s))

    def state_entered(self, state: int, time_s: float, cause: int | None) -> None:
        """Note when the outputs changed."""
        self.trials[-1].entries.append((state, time_s))

    def trial_ended(self, time_s: float) -> None:
        """Close the running trial, unless a stop cut it short."""
        if self._driver.phase in (Phase.STARTING, Phase.IDLE):
            self.trials[-1].end_s = self._last_end_s = time_s

    def clock_fault(self, message: str) -> None:
        """Keep what the time line has against the board's clock."""
        self.clock_faults.append(message)

    def board_counts(self, counts: Mapping[str, int]) -> None:
        """Add up the faults of a sealed line."""
        self.counts.update(counts)

    def closed(self) -> None:
        """Nothing is left to do."""
