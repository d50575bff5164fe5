"""All the devices of a session, as the session sees them.

Links are polled and never waited on, so the board's link is the only thing that the loop waits for,
on every system and in virtual time. A stream then costs a few reads a second, however fast it is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Protocol

from rig.boards.bpod.handshake import Board, BoardSettings
from rig.boards.bpod.stream import LinkError
from rig.boards.link import Link, PortUnavailable
from rig.devices.kind import ModuleKind
from rig.devices.needs import TrialNeeds
from rig.devices.streams import StreamFiles
from rig.errors import InputError, RigError
from rig.record import Record
from rig.session.devices.attached import Attached, DevicePhase
from rig.session.devices.clock import BoardFollower
from rig.session.setup import Setup
from rig.session.trial import Trial

FIRST_ATTEMPTS = 3
MOST_BREAKS_IN_A_ROW = 5  # with no trial decided between them
_CLOSING_S = 30.0


class Owner(Protocol):
    """What the devices need of their session."""

    records: list[Record]

    @property
    def time_s(self) -> float:
        """The present, roughly, on the session's time line."""

    def is_done_with(self, device: str) -> bool:
        """Whether no state that acts on this device can come before the next trial is sent."""

    def raise_event(self, device: str, event: str) -> None:
        """Raise a device's event in the running trial, if there is one."""


class Devices:
    """Opens a box's devices, prepares each trial on them, and leaves them safe."""

    def __init__(
        self,
        session: Owner,
        setup: Setup,
        link: Link,
        streams: StreamFiles,
        earlier: Sequence[Record],
    ) -> None:
        self.session = session
        self.earlier = earlier  # the devices' records from before a resume
        self.simulated = setup.simulated
        self.virtual = link.virtual
        self.links_can_fail: bool = getattr(link, "can_fail", True)
        self.streams = streams
        self.clock = BoardFollower(link.now, lambda: self.session.time_s)
        self.lost: str | None = None  # why trials must break off; the session clears it
        self.fault: RigError | None = None  # why the session cannot go on
        self._warnings: list[tuple[Attached, str]] = []  # of what may have been left on
        self._in_box = setup.task.box.devices
        self._early: list[Record] | None = []  # those made before the journal's header
        self._closed_by = math.inf
        self.by_name: dict[str, Attached] = {}
        for name, settings in self._in_box.items():
            if setup.notes.is_upkeep and name not in setup.task.devices_used:
                continue
            wire = settings.wire
            device_link = link.device_link(name, wire) if wire else None
            self.by_name[name] = Attached(name, settings, device_link, self)
        self._all = list(self.by_name.values())

    # Time.

    @property
    def deadline(self) -> float:
        """When `step` is due."""
        return min([self._closed_by, *[device.deadline for device in self._all]])

    def step(self, now: float) -> None:
        """Serve each device that is due, or is waiting for something that may have happened."""
        for device in self._all:
            if now >= device.deadline or device.stages.waiting:
                device.step(now)
        if not self.fault and (trouble := self.streams.trouble()):
            self.fault = RigError(trouble)
        if self._closed_by < math.inf:
            self._finish_closing(now)

    # Connecting.

    @property
    def safe_bytes(self) -> dict[int, bytes]:
        """What switches off each module of the box, open or not, by its port."""
        modules = (kind for kind in self._in_box.values() if isinstance(kind, ModuleKind))
        return {kind.module: kind.safe_bytes for kind in modules}

    def set_up(self, settings: BoardSettings, needs: Mapping[str, TrialNeeds]) -> BoardSettings:
        """The board's settings, with what the devices need of it."""
        commands = [
            command
            for name, kind in self._in_box.items()
            for command in kind.board_commands(needs[name])
        ]
        return replace(settings, safe_bytes=self.safe_bytes, commands=commands)

    @property
    def await_board(self) -> bool:
        """Whether one of them needs the board to connect again, and that would disturb no other."""
        return any(device.awaits_board for device in self._all) and not self.busy

    def board_connecting(self, now: float) -> None:
        """Open the links that can be opened, as a connection to the board begins."""
        self.step(now)
        for device in self._all:
            device.awaits_board = False

    def board_answered(self, board: Board) -> None:
        """Greet and open those that waited for the board."""
        self.clock.restart(has_crystal=board.hardware.capabilities.has_crystal)
        for device in self._all:
            device.board_answered(board.modules)

    @property
    def busy(self) -> bool:
        """Whether any is in the middle of a stage."""
        return any(device.stages.waiting for device in self._all)

    @property
    def ready(self) -> bool:
        """Whether all are open, and have done all that they were asked."""
        return not self.busy and all(device.standing is DevicePhase.READY for device in self._all)

    def absence(self, verb: str) -> str:
        """Which are not open, and why, as in "the HiFi module 'speaker' VERB: ..."."""
        return "; ".join(
            f"{device} {verb}: {device.error.fact if device.error else 'it is slow to answer'}"
            for device in self._all
            if device.standing is not DevicePhase.READY or device.stages.waiting
        )

    def refusal(self) -> RigError:
        """Why the session cannot begin, with every device that is at fault."""
        if not self.fault:
            return RigError("it was stopped before its devices were ready")
        facts = "; ".join(f"{device}: {device.error.fact}" for device in self._all if device.error)
        return type(self.fault)(facts or self.fault.fact, remedy=self.fault.remedy)

    def trials_begin(self) -> None:
        """The board and all devices are ready, and the journal has its header."""
        self.session.records += self._early or ()
        self._early = None
        for device in self._open():
            device.guarded(device.driver.board_connected)

    # Trials.

    def prepare(self, needs: Mapping[str, TrialNeeds], now: float) -> None:
        """Begin to put a trial's needs in place. It may be sent once all are `ready`."""
        for device in self._open():
            device.begin(device.prepare(needs[device.name]))
        self.step(now)

    def trial_started(self, trial: Trial, time_s: float, now: float) -> None:
        """Tell each that the trial which it prepared has started."""
        self.clock.heard(time_s, now)
        for device in self._open():
            device.guarded(device.driver.trial_started, trial.needs[device.name], time_s)

    def event(self, name: str | None, time_s: float, now: float) -> None:
        """Tell each of an event. One with no name still shows the board's time."""
        self.clock.heard(time_s, now)
        for device in self._open() if name else ():
            device.guarded(device.driver.event, name, time_s)

    def state_entered(self, trial: Trial, time_s: float) -> None:
        """Pass on what the state tells and does. Raises `ProtocolFault`."""
        for name, expressions in trial.step.tells:
            if device := self._if_open(name):
                values = {key: run(trial.frame) for key, run in expressions}
                device.guarded(device.driver.tell, values, time_s)
        for name, actions in trial.step.actions.items():
            if device := self._if_open(name):
                device.guarded(device.driver.state_entered, actions, time_s)
                if device.standing is DevicePhase.READY:
                    device.deadline = -math.inf  # if it has gone, the trial must not go on

    def trial_decided(self) -> None:
        """Forgive past failures, since the box works."""
        for device in self._open():
            device.breaks = 0

    # Breaks, and the end.

    @property
    def lack_channels(self) -> bool:
        """Whether one that has valves or ports is not open."""
        return any(d.settings.channels and d.standing is not DevicePhase.READY for d in self._all)

    def drop_stages(self) -> None:
        """Give up whatever is under way, because Rig has failed."""
        for device in self._all:
            device.stages.drop()

    def go_safe(self) -> None:
        """Switch off each that can be reached."""
        for device in self._open():
            device.begin(device.driver.go_safe())

    def close(self, now: float) -> None:
        """Begin to switch off and close them all."""
        for device in self._all:
            if device.standing is not DevicePhase.READY:
                self._warnings.append((device, "could not be reached at the end"))
        self.go_safe()
        for device in self._open():
            device.begin(device.driver.close())
        self._closed_by = now + _CLOSING_S
        self.step(now)

    @property
    def closed(self) -> bool:
        """Whether nothing is left to do for any."""
        return all(device.standing is DevicePhase.CLOSED for device in self._all)

    def release(self) -> None:
        """Let go of all devices and files at once, however the session ended."""
        with ExitStack() as stack:  # which goes on through a failure
            if self._early is not None:
                stack.callback(self.streams.discard)
            stack.callback(self.streams.close)
            for device in self._all:
                stack.callback(device.let_go, DevicePhase.CLOSED)
                stack.callback(device.driver.release)

    def warnings(self, unless_in: str) -> list[str]:
        """What went wrong in closing, but for devices that this message already names."""
        return [f"{each} {what}" for each, what in self._warnings if str(each) not in unless_in]

    # What a device calls.

    def record(self, record: Record) -> None:
        """Add to the journal, behind its header."""
        (self.session.records if self._early is None else self._early).append(record)

    def failed(self, device: Attached, error: RigError, was_ready: bool) -> None:
        """Decide what a device's failure means for the session."""
        said = f"{device}: {error.fact}"
        if self._closed_by < math.inf:
            self._warnings.append((device, f"failed as it was switched off: {error.fact}"))
        elif not isinstance(error, LinkError):
            kind = InputError if isinstance(error, InputError) else RigError
            self.fault = self.fault or kind(said, remedy=error.remedy)
        elif self._early is not None:
            if isinstance(error, PortUnavailable) or device.failures >= FIRST_ATTEMPTS:
                self.fault = self.fault or RigError(said, remedy=error.remedy)
        elif was_ready:
            self.lost = self.lost or said
            device.breaks += 1
            if device.breaks >= MOST_BREAKS_IN_A_ROW:
                self.fault = self.fault or RigError(f"{device} keeps failing: {error.fact}")

    def _open(self) -> Iterator[Attached]:
        return (device for device in self._all if device.standing is DevicePhase.READY)

    def _if_open(self, name: str) -> Attached | None:
        device = self.by_name.get(name)
        return device if device and device.standing is DevicePhase.READY else None

    def _finish_closing(self, now: float) -> None:
        for device in self._all:
            if device.stages.waiting and now >= self._closed_by:
                self._warnings.append((device, "did not finish switching off"))
            elif device.stages.waiting:
                continue
            if device.standing is not DevicePhase.CLOSED:
                device.let_go(DevicePhase.CLOSED)
