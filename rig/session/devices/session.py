"""The session of a box that has devices: what they add to each step of `core.Session`."""

import math
from contextlib import suppress

from rig.boards.bpod.handshake import Board, BoardSettings
from rig.boards.bpod.phases import Phase
from rig.boards.bpod.tracker import Program
from rig.boards.link import Link
from rig.boards.profiles import Hardware
from rig.devices.streams import StreamFiles
from rig.errors import RigError
from rig.session.core import GRACE_S, RECONNECT_S, Session
from rig.session.devices.group import Devices
from rig.session.phases import Cause, SessionPhase
from rig.session.rules import Ending
from rig.session.setup import Progress, Setup
from rig.session.trial import Trial
from rig.task.expressions.values import ProtocolFault

_CONNECTING = (SessionPhase.CONNECTING, SessionPhase.RECONNECTING)


class SessionWithDevices(Session):
    """A session that sends no trial before its devices are ready for it."""

    def __init__(
        self, setup: Setup, link: Link, streams: StreamFiles, resumed: Progress | None = None
    ) -> None:
        super().__init__(setup, link.now(), resumed)
        self.devices = Devices(self, setup, link, streams, resumed.of_devices if resumed else ())
        self._driver.guard_modules(self.devices.safe_bytes)
        self._board: Board | None = None  # connected, and waiting for the devices
        self._preparing: Program | None = None  # the queued trial's, until it can be sent
        self._interrupt_by = math.inf  # when a lost device's break stops waiting for earned water

    # What the loop calls.

    @property
    def deadline(self) -> float:
        return min(super().deadline, self.devices.deadline)

    def link_up(self, now: float) -> None:
        self._board = None
        super().link_up(now)
        self.devices.board_connecting(now)

    def step(self, data: bytes, now: float) -> None:
        super().step(data, now)
        devices = self.devices
        devices.step(now)
        if self.phase is SessionPhase.RUNNING:
            self._run_on()
        elif self.phase is SessionPhase.HALTING and devices.fault:
            self._fail(devices.fault.fact)
        elif self.phase in _CONNECTING:
            self._connect_on()
        elif self.phase is SessionPhase.CLOSING and devices.closed:
            self._end(Cause.DEVICES_ARE_OFF)

    def link_down(self, error: RigError, now: float) -> None:
        self._board = None
        super().link_down(error, now)

    def abort(self, error: BaseException) -> None:
        self.devices.drop_stages()
        with suppress(Exception):  # which may be the same failure again
            self.devices.go_safe()
            self.devices.step(self._now)  # sends what begins each, and waits for nothing
        super().abort(error)

    def release(self) -> None:
        self.devices.release()

    # What the board's driver reports.

    def configure(self, hardware: Hardware) -> BoardSettings:
        settings = super().configure(hardware)
        return self.devices.set_up(settings, self._source.first_needs())

    def connected(self, board: Board) -> None:
        self._board = board
        self.devices.board_answered(board)

    def trial_started(self, time_s: float) -> None:
        super().trial_started(time_s)
        assert self._sent.running
        self.devices.trial_started(self._sent.running, time_s, self._now)

    def event(self, code: int, time_s: float) -> None:
        trial = self._sent.running
        assert trial
        if name := trial.variant.device_events.get(code):
            self._named_event(name, time_s)
        else:
            super().event(code, time_s)
        self.devices.event(name or self._source.event_names[code], time_s, self._now)

    def state_entered(self, state: int, time_s: float, cause: int | None) -> None:
        super().state_entered(state, time_s, cause)
        assert self._sent.running
        try:
            self.devices.state_entered(self._sent.running, time_s)
        except ProtocolFault as fault:
            self._fail(str(fault))

    def closed(self) -> None:
        if self.phase is not SessionPhase.INTERRUPTING:
            super().closed()
            return
        self._move(Cause.BOARD_IS_OFF)
        self._reconnect_by = self._now + RECONNECT_S
        self._sent.forget()  # it never started, so it gave no water
        self._mark_break(self.devices.lost or "a device was lost")

    # What the devices ask; see their `Owner`.

    @property
    def time_s(self) -> float:
        return self._time_s

    def is_done_with(self, device: str) -> bool:
        trial = self._sent.running
        if not trial or trial.step.role == "handover":
            return True
        only_plays = "play" in self._setup.task.box.devices[device].can
        return only_plays and trial.step.role == "own" and device not in trial.step.acts_ahead

    def raise_event(self, device: str, event: str) -> None:
        if self._sent.running and self.phase in (SessionPhase.RUNNING, SessionPhase.HALTING):
            self._driver.soft_code(self._source.compiler.wiring.device_codes[device, event])

    # Trials.

    def _hand_over(self, trial: Trial, program: Program) -> None:
        self._preparing = program
        self.devices.prepare(trial.needs, self._now)

    def _decide(self, trial: Trial, time_s: float) -> None:
        self.devices.trial_decided()
        super()._decide(trial, time_s)

    def _run_on(self) -> None:
        devices = self.devices
        if devices.fault:
            self._fail(devices.fault.fact)
            super().step(b"", self._now)
        elif devices.lost:
            self._interrupt()
        elif self._preparing and devices.ready:
            self._driver.queue(self._preparing)
            self._preparing = None

    # Connecting, breaks and the end.

    def _interrupt(self) -> None:
        """Stop the board, but first let it pay what is earned, unless valves are what was lost."""
        self._interrupt_by = min(self._interrupt_by, self._now + GRACE_S)
        may_wait = self._now < self._interrupt_by and not self.devices.lack_channels
        if not (may_wait and self._sent.owes_water):
            self._move(Cause.DEVICE_LOST)
            self._driver.stop({})

    def _connect_on(self) -> None:
        devices, now = self.devices, self._now
        devices.lost = None  # the break is already on record
        if self._driver.phase is Phase.CLOSED:
            self._connect_board_again()
        elif not self._board:
            return
        elif devices.ready and not devices.fault:
            board, self._board = self._board, None
            super().connected(board)
            devices.trials_begin()
            self.step(b"", now)
        elif now >= min(self._reconnect_by, self._halt_by) or (devices.fault and not devices.busy):
            self._give_up_on_devices()
        elif devices.await_board:
            self._connect_board_again()

    def _connect_board_again(self) -> None:
        self._driver.link_lost()
        self.link_up(self._now)

    def _give_up_on_devices(self) -> None:
        devices = self.devices
        if self.phase is SessionPhase.CONNECTING:
            raise devices.refusal()
        if devices.fault:
            self._fail(devices.fault.fact)
        self.halt(Ending("fault", devices.absence("did not come back")))
        self._board = None
        self._connected_s = self._time_s
        self._switch_off(Cause.DEVICE_STAYED_AWAY)

    def _mark_break(self, reason: str) -> None:
        if self._preparing:  # the board never had it
            self._preparing = self._sent.queued = None
        self._interrupt_by = math.inf
        super()._mark_break(reason)
        self.devices.go_safe()

    def _close_devices(self) -> None:
        self._reconnect_by = math.inf
        self.devices.close(self._now)

    def _end(self, cause: Cause) -> None:
        self.devices.streams.close()
        if trouble := self.devices.streams.trouble():
            self._fail(trouble)
        assert self.ending
        reason, message = self.ending
        warnings = self.devices.warnings(unless_in=message)
        self.ending = Ending(reason, "; ".join([message, *warnings]))
        super()._end(cause)
