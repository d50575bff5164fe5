"""The trial loop: it draws and sends trials, follows them, and decides when to stop.

It does no I/O and reads no clock. Give it bytes, commands and the time; send `writes`, keep
`records`, and call `step` by `deadline`.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from rig.boards.bpod.driver import Driver
from rig.boards.bpod.handshake import Board, BoardSettings
from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.boards.profiles import Hardware
from rig.errors import InputError, RigError, suggest
from rig.journal.file import Record
from rig.session.requests import MOST_WAITING_DROPS, Requests, most_drop_ul
from rig.session.rules import Ending, Rules, by_outcome
from rig.session.setup import Setup, settings_of
from rig.session.trial import Trial
from rig.task.check import checked_task
from rig.task.compiling.compiler import Compiler
from rig.task.expressions.values import ProtocolFault
from rig.task.trial_sequence import TrialSequence

RECONNECT_S = 30.0
FIRST_ATTEMPTS = 3
_GRACE_S = 3.0  # how long a stop waits for water that has been earned


@dataclass
class Past:
    """Where a session that was cut off had got to."""

    schedule: TrialSequence
    next_number: int = 1
    counted_ul: float = 0.0
    used_s: float = 0.0  # of its time limit
    elapsed_s: float = 0.0  # on its time line, by now
    last_end_s: float | None = None
    records: list[Record] = field(default_factory=list)  # that mark the break
    ending: Ending | None = None  # if its last trial was meant to end it


class Session:
    def __init__(self, setup: Setup, now: float, past: Past | None = None) -> None:
        self.records: list[Record] = []
        self.finished = False
        self.ending = past.ending if past else None
        self._setup, self._now = setup, now
        self._emit = self.records.append
        self._driver = Driver(self, now - past.elapsed_s if past else None)
        self.writes = self._driver.writes
        self._opening = past.records if past else [setup.header()]
        past = past or Past(TrialSequence(setup.task, setup.seed))
        self._schedule, self._next_number = past.schedule, past.next_number
        self._last_end_s = past.last_end_s
        self._rules = Rules(past.schedule.task.stop, past.used_s, past.counted_ul)
        self._requests = Requests()
        self._hardware: Hardware | None = None
        self._compiler: Compiler  # made once the board has said what it is
        self._running: Trial | None = None
        self._queued: Trial | None = None
        self._linked = self._released = self._stopping = False
        self._halt_by: float | None = None
        self._down_since: float | None = None
        self._first_attempts = 0
        self._connected_s = 0.0

    @property
    def deadline(self) -> float:
        if not self._linked or self._stopping:
            return self._driver.deadline
        own = self._rules.deadline if self._halt_by is None else self._halt_by
        return min(own, self._driver.deadline)

    def link_up(self, now: float) -> None:
        self._now = now
        self._driver.open(now)

    def step(self, data: bytes, now: float) -> None:
        """Take in what the board sent, and do what is due. Raises `LinkError`."""
        self._now = now
        if data:
            self._driver.feed(data, now)
        if now >= self.deadline:
            if self._linked and now >= self._rules.deadline:
                self.halt(self._rules.by_time(now))
            self._driver.tick(now)
        if self._linked and not self._stopping:
            self._act()

    def link_down(self, error: RigError, now: float) -> None:
        """Mark the break. Raises the error if the session never began and will not."""
        self._now = now
        self._driver.link_lost()
        if self._opening:
            self._first_attempts += 1
            final = isinstance(error, PortUnavailable) or not isinstance(error, LinkError)
            if final or self.ending or self._first_attempts == FIRST_ATTEMPTS:
                raise error
        elif self._linked:
            self._linked = self._released = self._stopping = False
            self._down_since = now
            self._mark_break(str(error))
        elif now >= min((self._down_since or now) + RECONNECT_S, self._halt_by or math.inf):
            # Until then even a session that is over waits, since the board must be switched off.
            if self.ending:
                left = "; the board could not be reached, and may still be running, so replug it"
                self.ending = Ending(self.ending.reason, self.ending.message + left)
            self.halt(Ending("fault", f"the board did not come back: {error}"))
            self.closed()

    def abort(self, error: BaseException) -> None:
        """Leave the board safe after a failure that nothing foresaw."""
        self._driver.abort()
        if not self._opening and not self.finished:
            self._mark_break(repr(error))
            self.ending = Ending("fault", f"Rig failed: {error!r}")
            self.closed()

    # What the experimenter can do. Each raises `InputError` if it cannot be done.

    def halt(self, ending: Ending) -> None:
        """Stop as soon as that cuts no reward. The first reason given is kept."""
        self.ending = self.ending or ending
        if self._halt_by is None:
            self._halt_by = self._now + _GRACE_S

    def pause(self, paused: bool) -> None:
        self._check_under_way()
        if paused != self._requests.paused:
            self._requests.paused = paused
            (self._rules.pause if paused else self._rules.unpause)(self._now)
            self._log("pause", paused=paused)

    def free_drop(self, port: str | None) -> None:
        self._check_under_way()
        ports, volume = list(self._compiler.wiring.drops), self._schedule.task.free_drop
        if not ports or not volume:
            raise InputError("this protocol has no free drop; give it a 'free_drop' volume")
        if port is not None and port not in ports:
            raise InputError(f"this protocol gives no water at '{port}'{suggest(port, ports)}")
        if self.ending:
            raise InputError(f"no free drop: the session is ending ({self.ending.message})")
        port = port or ports[0]
        drop_ul = self._drop_ul(port)
        if len(self._requests.drops) == MOST_WAITING_DROPS:
            raise InputError(f"{MOST_WAITING_DROPS} free drops are already waiting")
        if over := self._rules.by_water(self._promised_ul() + drop_ul):
            raise InputError(f"no free drop: {over.message}")
        self._requests.drops.append(port)
        self._log("drop_asked", port=port, counts_ul=drop_ul)

    def note(self, text: str) -> None:
        self._check_under_way()
        self._log("note", text=text)

    def edit(self, changes: Mapping[str, str]) -> int:
        """Change parameters. Returns the first trial that is affected."""
        self._check_under_way()
        assert self._hardware
        old, valves = self._schedule.task, self._setup.valves
        overrides = {**old.overrides, **changes}
        task = checked_task(old.protocol, old.box, overrides, self._hardware, valves)
        compiler = Compiler(task, self._hardware, valves, self._setup.sync_seed)
        if compiler.wiring.drops != self._compiler.wiring.drops:
            raise InputError("the ports that give water cannot change during a session")
        self._compiler, self._schedule.task, self._rules.limits = compiler, task, task.stop
        self._log("edit", changes=dict(changes), trial=self._next_number, **settings_of(task))
        return self._next_number

    # What the driver reports.

    def configure(self, hardware: Hardware) -> BoardSettings:
        if self._opening:
            task, setup = self._schedule.task, self._setup
            self._compiler = Compiler(task, hardware, setup.valves, setup.sync_seed)
            self._hardware, self._names = hardware, self._compiler.wiring.names_by_code()
            wiring = self._compiler.wiring
            self._heartbeat = hardware.event_codes[wiring.soft_event(wiring.heartbeat)]
        elif hardware != self._hardware:
            raise LinkError("another kind of board is on the port now")
        return self._compiler.wiring.settings

    def connected(self, board: Board) -> None:
        self.records += self._opening
        self._opening = []
        self._linked, self._down_since = True, None
        self._rules.start(self._now)
        hardware, wiring = board.hardware, self._compiler.wiring
        record = self._log(
            "connected",
            board={**asdict(hardware), "minor_version": board.minor_version, "maker": board.maker},
            modules={str(port): name for port, name in board.modules.items()},
            events=wiring.events,
            outputs=wiring.outputs,
            high=[self._names[hardware.rising_code(index)] for index in board.high_inputs],
        )
        self._connected_s = record["t"]

    def trial_started(self, time_s: float) -> None:
        assert self._queued and self._hardware
        self._running, self._queued = self._queued, None
        gap_s = 0.0 if self._last_end_s is None else time_s - self._last_end_s
        self._running.start(time_s, gap_s, self._hardware.cycle_us / 1e6)
        if not self._hardware.capabilities.queues_trials:
            self._requests.answered()  # an idle board drops soft codes
        elif self._requests.asked is not None and not self._stopping:
            self._requests.in_doubt = True
            self._driver.soft_code(self._compiler.wiring.heartbeat)

    def event(self, code: int, time_s: float) -> None:
        assert self._running
        if name := self._names[code]:
            self._running.event(name, time_s)
        elif code == self._requests.asked:
            self._requests.answered()
        elif code == self._heartbeat:
            if self._requests.in_doubt:
                self._requests.answered()
            self._emit({"type": "beat", "t": time_s})

    def state_entered(self, state: int, time_s: float, cause: int | None) -> None:
        trial = self._running
        assert trial and self._hardware
        step = trial.variant.steps[state]
        if step.opening:
            self._rules.counted_ul += step.opening.counts_ul
            if step.role == "drop" and self._requests.drops:
                self._requests.drops.popleft()
        try:
            trial.enter(state, time_s, None if cause is None else self._hardware.event_names[cause])
            if step.decided and not trial.decided:
                self._decide(trial, time_s)
        except ProtocolFault as fault:
            self.halt(Ending("fault", str(fault)))

    def trial_ended(self, time_s: float) -> None:
        assert self._running
        self._running.cut_water(time_s)
        self._finish_running(time_s)

    def clock_fault(self, message: str) -> None:
        self._log("clock_fault", message=message)

    def board_counts(self, counts: Mapping[str, int]) -> None:
        self._log("board_counts", counts=dict(counts))

    def closed(self) -> None:
        assert self.ending
        self.finished, self._linked = True, False
        record = self._log("end", reason=self.ending.reason, message=self.ending.message)
        if self._down_since is None and self._last_end_s is not None:
            record["t"] = max(self._last_end_s, self._connected_s)

    # The loop itself.

    def _act(self) -> None:
        running = self._running
        if self._halt_by is not None:
            owed = running and (running.step.opening or (running.decided and running.to_come_ul))
            if not owed or self._now >= self._halt_by:
                self._stop()
            return
        if not (self._queued or self._released or (running and not running.decided)):
            if running and not self.ending and self._requests.hold_back:
                running.held = True
            elif not self.ending and self._requests.paused and not self._can_pause_at_start():
                return  # after a break; the board stays idle, or it would run a whole trial
            elif not self._send_next() and running:
                self._released = True
                self._driver.release()
        if not (running or self._queued):
            self._stop()
        elif running:
            code = self._requests.to_ask(running.step, self._compiler.wiring)
            if code is not None:
                self._driver.soft_code(code)

    def _can_pause_at_start(self) -> bool:
        return next(iter(self._schedule.task.states.values())).interruptible

    def _send_next(self) -> bool:
        self.ending = self.ending or self._rules.by_count(self._schedule.decided)
        if self.ending:
            return False
        try:
            frame = self._schedule.draw(self._next_number)
            variant, program = self._compiler.compile(frame)
        except ProtocolFault as fault:
            self.ending = Ending("fault", str(fault))
            return False
        self.ending = self._rules.by_water(self._promised_ul() + variant.most_ul)
        if self.ending:
            return False
        self._driver.queue(program)
        self._queued = Trial(self._schedule.task, frame, variant, self._emit)
        self._log("sent", trial=frame.number, values=dict(frame.values))
        self._next_number += 1
        return True

    def _decide(self, trial: Trial, time_s: float) -> None:
        limits, engaged = self._rules.limits, True
        try:
            self._schedule.settle(trial.frame)
            engaged = bool(limits.engaged.run(trial.frame))
        finally:
            trial.decide(time_s, engaged)
        runaway = self._rules.trial_decided(time_s, self._now, engaged=engaged)
        self.ending = self.ending or runaway
        self.ending = self.ending or by_outcome(limits, trial.frame)

    def _finish_running(self, time_s: float) -> None:
        trial, self._running, self._last_end_s = self._running, None, time_s
        assert trial
        try:
            trial.finish(time_s)
        except ProtocolFault as fault:
            self.ending = None if self.ending and self.ending.reason != "fault" else self.ending
            self.halt(Ending("fault", str(fault)))

    def _stop(self) -> None:
        self._stopping = True
        ports = self._setup.task.box.file.modules
        messages = self._rules.limits.messages.items()
        self._driver.stop({ports[name]: bytes(b.value for b in data) for name, data in messages})

    def _promised_ul(self) -> float:
        running = self._running.to_come_ul if self._running else 0.0
        drops_ul = sum(map(self._drop_ul, self._requests.drops)) if self._requests.drops else 0.0
        return running + (self._queued.to_come_ul if self._queued else 0) + drops_ul

    def _drop_ul(self, port: str) -> float:
        sent = [trial.task for trial in (self._running, self._queued) if trial]
        return most_drop_ul(port, [self._schedule.task, *sent], self._setup.valves)

    def _mark_break(self, reason: str) -> None:
        """What the board did since it was last heard is unknown, so assume the most water."""
        requests, timeline = self._requests, self._driver.timeline
        unseen_ul = sum(trial.unseen_ul for trial in (self._running, self._queued) if trial)
        if requests.drops and (requests.asked is not None or self._running):
            unseen_ul += self._drop_ul(requests.drops.popleft())
        if self._running and timeline:
            self._finish_running(timeline.latest_s)
        self._queued = None
        requests.answered()
        self._rules.counted_ul += unseen_ul
        self._schedule.forget()
        unseen_ul = round(unseen_ul, 6)
        self._log("break", reason=reason, unconfirmed_ul=unseen_ul, next_trial=self._next_number)

    def _check_under_way(self) -> None:
        if self._opening or self.finished:
            raise InputError(f"the session has {'ended' if self.finished else 'not begun yet'}")

    def _log(self, kind: str, **fields: object) -> Record:
        timeline = self._driver.timeline
        record = {"type": kind, "t": timeline.seconds(self._now) if timeline else 0.0, **fields}
        self._emit(record)
        return record
