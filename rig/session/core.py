"""The trial loop: it draws and sends trials, follows them, and decides when to stop.

It does no I/O and reads no clock. Give it bytes, commands and the time; send `writes`, keep
`records`, and call `step` by `deadline`. Read `phases.py` first. A box with devices runs
`devices/session.py`, which extends this.
"""

import math
from collections.abc import Mapping

from rig.boards.bpod.driver import Driver
from rig.boards.bpod.handshake import Board, BoardSettings
from rig.boards.bpod.stream import LinkError
from rig.boards.bpod.tracker import Program
from rig.boards.link import PortUnavailable
from rig.boards.profiles import Hardware
from rig.errors import InputError, RigError
from rig.journal import records
from rig.session import commands
from rig.session.phases import Cause, SessionPhase, phase_after
from rig.session.requests import Requests, most_drop_ul
from rig.session.rules import Ending, Rules, by_outcome
from rig.session.setup import Progress, Setup
from rig.session.sinks.onlooker import TrialFollower
from rig.session.source import TrialSource
from rig.session.trial import SentTrials, Trial
from rig.task.expressions.values import ProtocolFault

RECONNECT_S = 30.0
FIRST_ATTEMPTS = 3
GRACE_S = 3.0  # how long a stop waits for water that has been earned
_STOPPING_BOARD = (SessionPhase.SWITCHING_OFF, SessionPhase.INTERRUPTING)
_DONE_WITH_BOARD = (SessionPhase.CLOSING, SessionPhase.ENDED)


class Session:
    """One animal's session on one board, from the first connection to the end record."""

    def __init__(self, setup: Setup, now: float, resumed: Progress | None = None) -> None:
        progress = resumed or Progress.at_start(setup)
        self.phase = SessionPhase.CONNECTING
        self.ending = progress.ending  # once it is set, no more trials are sent
        self.records: list[records.Record] = []
        self.follower: TrialFollower | None = None
        self._setup = setup
        self._now = now
        self._opening = progress.opening
        self._source = TrialSource(setup, progress)
        self._sent = SentTrials(progress.last_end_s)
        self._rules = Rules(progress.sequence.task.stop, progress.used_s, progress.counted_ul)
        self._rules.counted_pellets = progress.counted_pellets
        self._requests = Requests()
        self._driver = Driver(self, now - resumed.elapsed_s if resumed else None)
        self.writes = self._driver.writes
        self._attempts_left = FIRST_ATTEMPTS
        self._connected_s = 0.0  # the last connection, on the session's time line
        self._halt_by = math.inf  # when a halt stops waiting, for water or for the board
        self._reconnect_by = math.inf
        self._end_s = 0.0  # when the board was switched off, or given up

    # What the loop calls.

    @property
    def finished(self) -> bool:
        """Whether the end is on record, and nothing is left to do."""
        return self.phase is SessionPhase.ENDED

    @property
    def needs_board(self) -> bool:
        """Whether the link to the board is still of use."""
        return self.phase not in _DONE_WITH_BOARD

    @property
    def deadline(self) -> float:
        """When `step` is due even if the board sends nothing."""
        if self.phase is SessionPhase.RUNNING:
            by_rules, by_driver = self._rules.deadline, self._driver.deadline
            return by_rules if by_rules < by_driver else by_driver  # a third of the time of `min`
        if self.phase is SessionPhase.HALTING:
            return min(self._halt_by, self._driver.deadline)
        return self._driver.deadline

    def computer_may_sleep(self) -> None:
        """Have it on record, once the session begins, that sleep could not be prevented."""
        self._opening = [*self._opening, records.MaySleepRecord(self._opening[-1].t)]

    def link_up(self, now: float) -> None:
        """Greet the board on a link that has just been opened."""
        self._now = now
        self._driver.open(now)

    def step(self, data: bytes, now: float) -> None:
        """Take in what the board sent, and do what is due. Raises `LinkError`."""
        self._now = now
        if data:
            self._driver.feed(data, now)
        if now >= self.deadline:
            if self.phase is SessionPhase.RUNNING and now >= self._rules.deadline:
                self.halt(self._rules.by_time(now))
            self._driver.tick(now)
        if self.phase is SessionPhase.RUNNING:
            self._keep_board_busy()
        elif self.phase is SessionPhase.HALTING and (
            now >= self._halt_by or not self._sent.owes_water
        ):
            self._switch_off(Cause.WATER_SETTLED)

    def link_down(self, error: RigError, now: float) -> None:
        """Mark the break. Raises the error if the session never began and will not."""
        self._now = now
        self._driver.link_lost()
        if self.phase is SessionPhase.CONNECTING:
            self._attempts_left -= 1
            may_pass = isinstance(error, LinkError) and not isinstance(error, PortUnavailable)
            if self.ending or not may_pass or not self._attempts_left:
                raise error
        elif self.phase is SessionPhase.RECONNECTING:
            if now >= min(self._reconnect_by, self._halt_by):
                self._give_up(error)
        elif self.needs_board:
            self._move(Cause.LINK_FAILED)
            self._reconnect_by = now + RECONNECT_S
            self._mark_break(error.fact)

    def halt(self, ending: Ending) -> None:
        """Stop as soon as that cuts no reward. The first reason given is kept."""
        self.ending = self.ending or ending
        self._halt_by = min(self._halt_by, self._now + GRACE_S)
        if self.phase is SessionPhase.RUNNING:
            self._move(Cause.HALT_ASKED)

    def abort(self, error: BaseException) -> None:
        """Leave the board safe after a failure that nothing foresaw."""
        self._driver.abort()
        if self.phase not in (SessionPhase.CONNECTING, SessionPhase.ENDED):
            self._mark_break(repr(error))
            self.ending = Ending("fault", f"Rig failed: {error!r}")
            self._note_end_time()
            self._end(Cause.RIG_FAILED)

    def release(self) -> None:
        """Let go of all but the board, however the session ended."""

    def obey(self, command: commands.Command) -> str:
        """Carry out a command and say what will happen, or raise `InputError` and do nothing."""
        if isinstance(command, commands.StopCommand):
            asked = f"by {command.by}" if command.by else "on request"
            self.halt(Ending("stopped", command.why or f"it was stopped {asked}"))
            return "stopping"
        if self.phase in (SessionPhase.CONNECTING, SessionPhase.ENDED):
            raise InputError(f"the session has {'ended' if self.finished else 'not begun yet'}")
        match command:
            case commands.PauseCommand():
                self._set_paused(True, command.by)
                return "pausing"
            case commands.ContinueCommand():
                self._set_paused(False, command.by)
                return "continuing"
            case commands.DropCommand():
                self._ask_for_drop(command)
                return "a free drop will be given when the board is waiting for the animal"
            case commands.NoteCommand():
                self.records.append(records.NoteRecord(self._time_s, command.text, command.by))
                return "noted"
            case commands.SetCommand():
                return self._edit(command)
            case commands.NextBlockCommand():
                record = self._source.next_block(self._time_s, command)
                self.records.append(record)
                return f"a new block starts with trial {record.trial}"

    # What the driver reports; see its `Listener`.

    def configure(self, hardware: Hardware) -> BoardSettings:
        """Say how the board is to be set up, now that it has said what it is."""
        if self.phase is SessionPhase.CONNECTING:
            self._source.use_board(hardware)
        else:
            self._source.check_same_board(hardware)
        return self._source.compiler.wiring.settings

    def connected(self, board: Board) -> None:
        """Begin, or go on after a break."""
        if self.phase is SessionPhase.CONNECTING:
            self.records += self._opening
            self._rules.start(self._now)
        self._move(Cause.BOARD_ANSWERED)
        if self._halt_by < math.inf:
            self._move(Cause.HALT_ASKED)
        self._connected_s = self._time_s
        self.records.append(self._source.connection_record(self._connected_s, board))

    def trial_started(self, time_s: float) -> None:
        """Follow the queued trial, and find out whether a request fell between the two."""
        hardware = self._source.hardware
        self._sent.start_next(time_s, hardware.cycle_us / 1e6)
        self._source.sequence.draw_ahead(self._source.next_number)
        if not hardware.capabilities.queues_trials:
            self._requests.answered()  # an idle board drops soft codes
        elif self._requests.asked is not None and self.phase not in _STOPPING_BOARD:
            self._requests.in_doubt = True
            self._driver.soft_code(self._source.compiler.wiring.heartbeat)

    def event(self, code: int, time_s: float) -> None:
        """Record an event, or take it as the board's answer to a request or a heartbeat."""
        assert self._sent.running
        if name := self._source.event_names[code]:
            self._named_event(name, time_s)
        elif code == self._requests.asked:
            self._requests.answered()
        elif code == self._source.heartbeat_event:
            if self._requests.in_doubt:
                self._requests.answered()
            self.records.append(records.BeatRecord(time_s))

    def state_entered(self, state: int, time_s: float, cause: int | None) -> None:
        """Count a state's water, record it, and decide the trial if nothing else can be."""
        trial = self._sent.running
        assert trial
        step = trial.variant.steps[state]
        if step.opening:
            self._rules.counted_ul += step.opening.counts_ul
            if step.role == "drop" and self._requests.drops:
                self._requests.drops.popleft()
        if step.feeding:
            self._rules.counted_pellets += step.feeding.pellets
        cause_name = None if cause is None else self._source.hardware.event_names[cause]
        try:
            trial.enter(state, time_s, cause_name)
            if self.follower:
                self.follower.state_entered(trial, self._source.compiler.wiring, state, cause)
            if step.decided and not trial.decided:
                self._decide(trial, time_s)
        except ProtocolFault as fault:
            self.halt(Ending("fault", str(fault)))

    def trial_ended(self, time_s: float) -> None:
        """Close the running trial, which a stop may have cut short."""
        assert self._sent.running
        self._sent.running.cut_water(time_s)
        self._finish_running(time_s)

    def clock_fault(self, message: str) -> None:
        """Record that the clocks disagreed."""
        self.records.append(records.ClockFaultRecord(self._time_s, message))

    def board_counts(self, counts: Mapping[str, int]) -> None:
        """Record the faults that the firmware has counted."""
        self.records.append(records.BoardCountsRecord(self._time_s, dict(counts)))

    def closed(self) -> None:
        """End the session, now that the board is off."""
        self._close(Cause.BOARD_IS_OFF)

    # Trials.

    def _named_event(self, name: str, time_s: float) -> None:
        assert self._sent.running
        self._sent.running.event(name, time_s)
        if chatter := self._rules.by_event(name, time_s):
            self.halt(chatter)

    def _keep_board_busy(self) -> None:
        sent = self._sent
        running = sent.running
        if sent.may_send_next:
            if running and self._requests.hold_back and not self.ending:
                running.held = True
            elif self._requests.paused and not self.ending and not self._source.can_start_paused:
                return  # after a break; the board stays idle, or it would run a whole trial
            else:
                self._send_next()
                if running and not sent.queued:
                    sent.released = True
                    self._driver.release()
        if running:
            code = self._requests.to_ask(running.step, self._source.compiler.wiring)
            if code is not None:
                self._driver.soft_code(code)
        elif not sent.queued:
            self._switch_off(Cause.TRIALS_RAN_OUT)

    def _send_next(self) -> None:
        """Send a trial, or else set the reason why there are no more."""
        source = self._source
        sequence = source.sequence
        self.ending = self.ending or self._rules.by_count(sequence.decided)
        if self.ending:
            return
        try:
            frame = sequence.draw(source.next_number)
            variant, program = source.compiler.compile(frame)
            needs = source.compiler.needs(frame)
        except ProtocolFault as fault:
            self.ending = Ending("fault", str(fault))
            return
        pellets = self._sent.to_come_pellets + variant.most_pellets
        self.ending = self._rules.by_water(self._promised_ul() + variant.most_ul)
        self.ending = self.ending or self._rules.by_food(pellets)
        if self.ending:
            return
        trial = self._sent.queued = Trial(sequence.task, frame, variant, needs, self.records.append)
        source.next_number += 1
        time_s = self._time_s
        if sequence.took_effect:
            self.records.append(
                records.TookEffectRecord(time_s, frame.number, sequence.took_effect)
            )
        self.records.append(records.SentRecord(time_s, frame.number, dict(frame.values)))
        self._hand_over(trial, program)

    def _hand_over(self, trial: Trial, program: Program) -> None:
        self._driver.queue(program)

    def _decide(self, trial: Trial, time_s: float) -> None:
        limits = self._rules.limits
        sequence = self._source.sequence
        engaged = True
        carried = sequence.carried
        try:
            sequence.settle(trial.frame, time_s)
            engaged = bool(limits.engaged.run(trial.frame))
        finally:
            trial.decide(time_s, engaged)
        if sequence.carried != carried:
            self.records.append(records.CarryRecord(time_s, trial.number, sequence.carried))
        runaway = self._rules.trial_decided(time_s, self._now, engaged=engaged)
        self.ending = self.ending or runaway
        self.ending = self.ending or by_outcome(limits, trial.frame)

    def _finish_running(self, time_s: float) -> None:
        try:
            self._sent.finish_running(time_s)
        except ProtocolFault as fault:
            self._fail(str(fault))

    def _fail(self, message: str) -> None:
        if self.ending and self.ending.reason != "fault":
            self.ending = None  # a good end must not hide a failure
        self.halt(Ending("fault", message))

    # Commands.

    def _set_paused(self, paused: bool, by: str | None) -> None:
        if paused == self._requests.paused:
            return
        self._requests.paused = paused
        if paused:
            self._rules.pause(self._now)
        else:
            self._rules.unpause(self._now)
        self.records.append(records.PauseRecord(self._time_s, paused, by))

    def _ask_for_drop(self, command: commands.DropCommand) -> None:
        port = self._source.drop_port(command.port)
        if self.ending:
            raise InputError(f"no free drop: the session is ending ({self.ending.message})")
        drop_ul = self._drop_ul(port)
        if over := self._rules.by_water(self._promised_ul() + drop_ul):
            raise InputError(f"no free drop: {over.message}")
        self._requests.add_drop(port)
        self.records.append(records.DropAskedRecord(self._time_s, port, drop_ul, command.by))

    def _edit(self, command: commands.SetCommand) -> str:
        record, answer = self._source.edit(self._time_s, command)
        self._rules.change_limits(self._source.sequence.task.stop)
        self.records.append(record)
        return answer

    # Water that is not yet given, or not known to be.

    def _promised_ul(self) -> float:
        drops = self._requests.drops
        return self._sent.to_come_ul + (sum(map(self._drop_ul, drops)) if drops else 0)

    def _drop_ul(self, port: str) -> float:
        tasks = [self._source.sequence.task, *(trial.task for trial in self._sent.trials)]
        return most_drop_ul(port, tasks, self._setup.valves)

    def _mark_break(self, reason: str) -> None:
        """What the board did since it was last heard is unknown, so assume the most water."""
        requests = self._requests
        unseen_ul = sum(trial.unseen_ul for trial in self._sent.trials)
        pellets = sum(trial.variant.most_pellets for trial in self._sent.trials)
        if requests.drops and (requests.asked is not None or self._sent.running):
            unseen_ul += self._drop_ul(requests.drops.popleft())
        if self._sent.running and self._driver.timeline:
            self._finish_running(self._driver.timeline.latest_s)
        self._sent.forget()
        self._source.sequence.forget()
        requests.answered()
        self._rules.counted_ul += unseen_ul
        self._rules.counted_pellets += pellets
        next_trial = self._source.next_number
        self.records.append(
            records.BreakRecord(self._time_s, reason, round(unseen_ul, 6), next_trial, pellets)
        )

    # Ending.

    def _switch_off(self, cause: Cause) -> None:
        self._move(cause)
        ports = self._setup.task.box.file.modules
        messages = self._rules.limits.messages.items()
        self._driver.stop({ports[name]: bytes(b.value for b in data) for name, data in messages})

    def _give_up(self, error: RigError) -> None:
        if self.ending:
            warning = "; the board could not be reached, and may still be running, so replug it"
            self.ending = Ending(self.ending.reason, self.ending.message + warning)
        else:
            self.ending = Ending("fault", f"the board did not come back: {error.fact}")
        self._close(Cause.BOARD_STAYED_AWAY)

    def _close(self, cause: Cause) -> None:
        self._note_end_time()
        self._move(cause)
        self._close_devices()

    def _close_devices(self) -> None:
        self._end(Cause.DEVICES_ARE_OFF)

    def _note_end_time(self) -> None:
        if self.phase is SessionPhase.RECONNECTING or self._sent.last_end_s is None:
            self._end_s = self._time_s
        else:
            self._end_s = max(self._sent.last_end_s, self._connected_s)

    def _end(self, cause: Cause) -> None:
        assert self.ending
        self._move(cause)
        if self.follower:
            self.records += self.follower.last_words(self._end_s)
        self.records.append(records.EndRecord(self._end_s, self.ending.reason, self.ending.message))

    def _move(self, cause: Cause) -> None:
        self.phase = phase_after(self.phase, cause)

    @property
    def _time_s(self) -> float:
        """The present, on the session's time line."""
        timeline = self._driver.timeline
        return timeline.seconds(self._now) if timeline else 0.0
