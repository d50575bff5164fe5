"""The Bpod driver: it connects, joins trials by the handover, and stops (wire-protocol.md §9).

It does no I/O and reads no clock. Give it bytes and the time; send each of `writes` in one
write; call `tick` by `deadline`. After a `LinkError`, open the link again and call `open`.
phases.py tells how it goes from connecting to letting go.
"""

import math
from collections.abc import Mapping
from typing import Protocol

from rig.boards.arduino.sealed_line import SealedLine
from rig.boards.bpod import handshake
from rig.boards.bpod.handshake import Board, BoardSettings, Exchange, Steps, Wait
from rig.boards.bpod.line import PlainLine
from rig.boards.bpod.phases import MOVES, STREAMING, Cause, Phase
from rig.boards.bpod.stream import (
    End,
    EventFrame,
    LinkError,
    SoftCode,
    Start,
    StreamParser,
)
from rig.boards.bpod.timeline import Timeline
from rig.boards.bpod.tracker import Program, Tracker
from rig.boards.profiles import Hardware

ECHO = 250  # no state or timer may send this soft code
USB_PACKET = 64

_QUIET_S = 2.0  # before a heartbeat is sent
_HEARTBEAT_S = 0.5
# Silence is counted in unanswered heartbeats, not seconds, so a frozen host blames no board.
_HEARTBEATS = 3
_SETTLE_S = 0.01


class Listener(Protocol):
    """What the driver reports to. Times are in seconds on the session's time line."""

    def configure(self, hardware: Hardware) -> BoardSettings:
        """Say how to set up the board that has been found."""

    def connected(self, board: Board) -> None:
        """The board is set up, and can take a trial."""

    def trial_started(self, time_s: float) -> None:
        """The trial that was queued last has started."""

    def event(self, code: int, time_s: float) -> None:
        """The board has reported an event."""

    def state_entered(self, state: int, time_s: float, cause: int | None) -> None:
        """The trial has entered a state, by that event unless it is the first."""

    def trial_ended(self, time_s: float) -> None:
        """The running trial has exited, or has been stopped."""

    def clock_fault(self, message: str) -> None:
        """The board's clock has misbehaved. The time line carries on."""

    def board_counts(self, counts: Mapping[str, int]) -> None:
        """The board has counted so many more faults of its own, by kind."""

    def closed(self) -> None:
        """The board is stopped and let go."""


def heartbeat_code(hardware: Hardware) -> int:
    """The soft code, from 0, that the driver keeps for itself: the last."""
    return hardware.share - 1


class Driver:
    """Runs a session's trials on one board, over any number of links in turn.

    `host_zero` is the host's time at the time line's 0; by default the first trial starts at 0.
    """

    # Known from when the board is connected.
    _board: Board
    _tracker: Tracker
    _timeline: Timeline

    def __init__(self, listener: Listener, host_zero: float | None = None) -> None:
        self.writes: list[bytes] = []
        self.timeline: Timeline | None = None
        self._listener = listener
        self._host_zero = host_zero
        self._failed_attempts = 0
        self._now = 0.0
        self._modules_off = b""  # the commands that make the box's modules safe
        self._plain = PlainLine(self.writes)
        self._sealed: SealedLine | None = None  # it keeps its counts from one link to the next
        self.link_lost()

    @property
    def deadline(self) -> float:
        """When to call `tick`, if no bytes come first."""
        line = self._line.deadline
        return line if line < self._deadline else self._deadline

    def link_lost(self) -> None:
        """Forget all that was under way."""
        self.phase = Phase.DOWN
        self.writes.clear()
        self._line: PlainLine | SealedLine = self._plain
        self._deadline = math.inf
        self._exchange: Exchange | None = None  # while CONNECTING or LEAVING
        self._next: Program | None = None  # given, and not yet started
        self._start: int | None = None  # the running trial's first cycle on the time line
        # The events, time and cause of a state's entry, until its soft code proves it.
        self._unconfirmed: tuple[bytes, float, int | None] | None = None
        self._farewell: list[bytes] = []
        self._heartbeats = 0  # unanswered

    def guard_modules(self, safe_bytes: Mapping[int, bytes]) -> None:
        """Send these bytes to the modules on these ports whenever the board is stopped."""
        self._modules_off = handshake.to_modules(safe_bytes)

    def open(self, now: float) -> None:
        """Begin to connect, on a link that has just been opened."""
        self._now = now
        self._move("open")
        self._begin(self._connect())

    def queue(self, program: Program) -> None:
        """Send the trial that follows the running one, or the first. Once for each trial."""
        self._move("queue")
        self._next = program
        if self._start is None:
            self._start_from_idle(program)
        elif self._board.hardware.capabilities.queues_trials:
            self._plain.parser.start_expected = True
            description = program.layout.command(program.times, run_asap=True)
            # A command split across two USB packets freezes the board with its outputs on.
            latch = self._board.latch_command
            room = -len(description) % USB_PACKET
            padding = bytes(room if room < len(latch) else 0)
            self._send(description + padding + latch)
        else:
            self.release()

    def release(self) -> None:
        """Let the running trial end when it reaches its last state."""
        self._send(self._board.latch_command)

    def soft_code(self, code: int) -> None:
        """Raise a soft code event, from 0, in the running trial."""
        assert 0 <= code < self._board.hardware.share
        self._send(bytes([ord("~"), code]))

    def stop(self, messages: dict[int, bytes]) -> None:
        """End all trials now, send these bytes to modules, and let go of the board."""
        self._move("stop")
        # Modules are made safe at once, and again when no late trial can undo that.
        self._farewell = [self._modules_off, handshake.to_modules(messages)]
        self._plain.parser.stopping = True
        self._send(b"XX" + self._modules_off + b"S" + bytes([ECHO]))

    def abort(self) -> None:
        """Switch everything off and let go of the board, without waiting to hear from it."""
        self.link_lost()
        self.phase = Phase.CLOSED
        words = b"XX" + self._modules_off + b"Z"
        self.writes.append(self._sealed.last_words(words) if self._sealed else words)

    def feed(self, data: bytes, now: float) -> None:
        """Take in bytes from the board. Raises `LinkError` if they make no sense."""
        self._now = now
        if self.phase not in STREAMING:
            self._resume(self._line.replies(data, now))
            return
        for item in self._line.items(data, now):
            if self._exchange:  # the last echo was among these bytes, and the stream is over
                continue
            self._heartbeats = 0
            self._deadline = now + _QUIET_S
            if type(item) is SoftCode:
                self._on_soft_code(item.value)
            elif self._unconfirmed:
                raise LinkError("the board is not in the state that its events lead to")
            elif type(item) is EventFrame:
                self._on_frame(item)
            elif type(item) is Start:
                self._on_start(item)
            elif type(item) is End and self._start is not None:  # an idle board answers `X` too
                self._on_end(item)

    def tick(self, now: float) -> None:
        """Do what is due. Raises `LinkError` if the board has stopped answering."""
        self._now = now
        self._line.tick(now)
        if now < self._deadline:
            return
        if self.phase not in STREAMING:
            self._resume(b"", timed_out=True)
        elif self.phase is Phase.SETTLING:
            self._move("done")
            self._send(b"XS" + bytes([ECHO]))
            self._deadline = now + _QUIET_S
        elif self.phase is Phase.IDLE:
            self._deadline = now + _QUIET_S  # an idle board answers no heartbeat
        elif self._heartbeats == _HEARTBEATS:
            raise LinkError("the board has fallen silent")
        else:
            self._heartbeats += 1
            self.soft_code(heartbeat_code(self._board.hardware))
            self._deadline = now + _HEARTBEAT_S

    def _move(self, cause: Cause) -> None:
        phase = MOVES[self.phase].get(cause)
        if phase is None:
            raise RuntimeError(f"the driver cannot take '{cause}' while it is {self.phase}")
        self.phase = phase

    def _send(self, command: bytes) -> None:
        self._line.send(command, self._now)

    # Exchanges outside trials, where each command has its reply.

    def _begin(self, steps: Steps[None]) -> None:
        self._exchange = Exchange(steps, self._now)
        self._deadline = self._exchange.deadline

    def _resume(self, replies: bytes, *, timed_out: bool = False) -> None:
        if not self._exchange:
            return
        if self._exchange.advance(replies, self._now, timed_out=timed_out):
            self._exchange = None
        else:
            self._deadline = self._exchange.deadline

    def _connect(self) -> Steps[None]:
        attempt = self._failed_attempts
        self._failed_attempts += 1
        # A board that lacks one of these ports takes its bytes for commands. So until the board
        # is known they go only with the first attempt, and a second can say what is wrong.
        modules_off = self._modules_off if self.timeline or not attempt else b""
        firmware = yield from handshake.greet(self._send, attempt, modules_off)
        if self.timeline:
            self._failed_attempts = 0  # it listens, so a damaged reply calls for no longer greeting
        hardware, minor = yield from handshake.identify(self._send, *firmware)
        settings = self._listener.configure(hardware)
        can = hardware.capabilities
        self._plain.parser = StreamParser(can.events_per_cycle, sealed=can.seals_line)
        if can.seals_line:
            self._sealed = self._sealed or SealedLine(self._plain, self._listener.board_counts)
            self._sealed.restart()
            self._line = self._sealed
        self._board = yield from handshake.set_up(self._send, hardware, minor, settings)
        asked_at = self._now
        yield from handshake.confirmed(self._send, b"*")
        self._failed_attempts = 0
        if not self.timeline:
            on_fault = self._listener.clock_fault
            self._timeline = Timeline(hardware.cycle_us, on_fault, self._host_zero, can.has_crystal)
            self.timeline = self._timeline
        self._timeline.clock_was_reset(asked_at)
        self._tracker = Tracker(hardware, settings.enabled)
        self._move("done")
        self._deadline = self._now + _QUIET_S
        self._listener.connected(self._board)

    def _disconnect(self) -> Steps[None]:
        for command in filter(None, [*self._farewell, b"Z"]):
            self._send(command)
        yield Wait(1, _QUIET_S)
        self._move("done")
        self._deadline = math.inf
        self._line = self._plain
        self._listener.closed()

    # The trial stream.

    def _start_from_idle(self, program: Program) -> None:
        # With `R` behind it and no run-ASAP flag, half a description can never run.
        self._plain.parser.start_expected = True
        self._send(program.layout.command(program.times, run_asap=False) + b"R")

    def _on_start(self, start: Start) -> None:
        assert self._next is not None
        self._move("start")
        self._tracker.start(self._next)
        self._next = None
        self._start = self._timeline.trial_start(start.clock_us, self._now)
        time_s = self._timeline.latest_s
        self._listener.trial_started(time_s)
        self._once_confirmed(b"", time_s, None)

    def _on_frame(self, frame: EventFrame) -> None:
        assert self._start is not None
        cause = self._tracker.follow(frame.codes, frame.cycle)
        self._timeline.event(self._start + frame.cycle, self._now)
        time_s = self._timeline.latest_s
        if cause is None or self._tracker.exited:
            self._plain.parser.exit_expected = cause is not None
            for code in frame.codes:
                self._listener.event(code, time_s)
        else:
            self._once_confirmed(frame.codes, time_s, cause)

    def _once_confirmed(self, codes: bytes, time_s: float, cause: int | None) -> None:
        """A state that sends a soft code is reported when that comes, as proof of the entry."""
        if self._tracker.layout.soft_codes[self._tracker.state]:
            self._unconfirmed = (codes, time_s, cause)
        else:
            self._report_entry(codes, time_s, cause)

    def _report_entry(self, codes: bytes, time_s: float, cause: int | None) -> None:
        for code in codes:
            self._listener.event(code, time_s)
        self._listener.state_entered(self._tracker.state, time_s, cause)

    def _on_soft_code(self, value: int) -> None:
        running = self._start is not None
        if self._unconfirmed and value == self._tracker.layout.soft_codes[self._tracker.state]:
            entry, self._unconfirmed = self._unconfirmed, None
            self._report_entry(*entry)
        elif value == ECHO and not running and "echo" in MOVES[self.phase]:
            self._on_echo()
        elif not (running and value in self._tracker.layout.timer_soft_codes):
            raise LinkError(f"the board sent soft code {value}, which no state sends here")

    def _on_echo(self) -> None:
        self._move("echo")
        if self.phase is Phase.SETTLING:
            self._deadline = self._now + _SETTLE_S
        else:
            self._begin(self._disconnect())

    def _on_end(self, end: End) -> None:
        assert self._start is not None
        last = self._tracker.cycle
        if end.cycle < last or (self._tracker.exited and end.cycle != last):
            raise LinkError("the trial's end disagrees with its events")
        self._move("end")
        self._timeline.trial_end(self._start + end.cycle, end.clock_us, self._now)
        self._start = None
        held_back = not self._board.hardware.capabilities.queues_trials
        if self._next and held_back and self.phase is Phase.STARTING:
            self._start_from_idle(self._next)
        self._listener.trial_ended(self._timeline.latest_s)
