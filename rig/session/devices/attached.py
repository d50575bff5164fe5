"""One device in a session: its link, its driver, and how far it has got.

    AWAY ─► LINKED ─► GREETING ─► GREETED ─► OPENING ─► READY ─► CLOSED

A device is AWAY until its link opens, and again after any `LinkError`. It is greeted only after a
connection to the board that began once it was LINKED, because that connection sends a module its
safe bytes, and a module that waits for the rest of a command on the line is deaf on USB. One that
missed the board's probe, as a busy one does, stays GREETED while the board connects again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from rig.boards.bpod.handshake import ModuleAnswer
from rig.boards.bpod.stream import DISCOVERY_BYTE, LinkError
from rig.boards.link import DeviceLink
from rig.devices.driver import DeviceDriver, Stage, Stream
from rig.devices.kind import DeviceKind, ModuleKind
from rig.devices.needs import TrialNeeds
from rig.devices.records import (
    ClockPairRecord,
    Column,
    DeviceConnectedRecord,
    DeviceLostRecord,
    StreamRecord,
)
from rig.errors import InputError, RigError
from rig.record import Record
from rig.session.devices.stages import Stages

if TYPE_CHECKING:
    from rig.session.devices.group import Devices

_REOPEN_S = 0.25
_PROBES = 3  # a poke or a sound's card read can spoil one


class DevicePhase(Enum):
    """How far a device has got."""

    AWAY = auto()
    LINKED = auto()
    GREETING = auto()
    GREETED = auto()
    OPENING = auto()
    READY = auto()
    CLOSED = auto()


class Attached:
    """Takes one driver through its life, and is its `Host`."""

    def __init__(
        self, name: str, settings: DeviceKind, link: DeviceLink | None, group: "Devices"
    ) -> None:
        self.name = name
        self.settings = settings
        self.virtual = group.virtual
        self.link_can_fail = group.links_can_fail
        self.simulated = group.simulated
        self.earlier: Sequence[Record] = [
            each for each in group.earlier if getattr(each, "device", None) == name
        ]
        self.module: ModuleAnswer | None = None
        self.standing = DevicePhase.AWAY
        self.deadline = -math.inf  # when `step` is due
        self.error: RigError | None = None  # why it last failed, until it is ready again
        self.failures = 0
        self.breaks = 0  # that it has caused since a trial was last decided
        self.stages = Stages()
        self.awaits_board = False  # it needs a connection to the board that has yet to begin
        self._link = link
        self._group = group
        self._send_error: LinkError | None = None
        self._unasked = b""  # the first bytes that came before it was greeted
        self._probes = 0
        self._heard_s = 0.0
        self._has_served = bool(self.earlier)
        self.driver: DeviceDriver[Any] = settings.driver(self)

    def __str__(self) -> str:
        return f"the {self.settings.title} '{self.name}'"

    # What the group calls.

    def step(self, now: float) -> None:
        """Read the link, and do what is due."""
        if self.standing is DevicePhase.AWAY:
            if now >= self.deadline:
                self.guarded(self._open_link)
        elif self.standing is not DevicePhase.CLOSED:
            self.guarded(self._serve, now)

    def guarded(self, call: Callable[..., object], *arguments: object) -> None:
        """Call the driver, and keep its failure from cutting into what the session is doing."""
        try:
            call(*arguments)
        except RigError as error:
            self.fail(error)
        if self.driver.deadline < self.deadline and self.standing is DevicePhase.READY:
            self.deadline = self.driver.deadline

    def begin(self, stage: Stage[None]) -> None:
        """Run a stage, after any that is under way."""
        self.stages.waiting.append(stage)
        self.deadline = -math.inf

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        """The stage that readies it for a trial, unless the trial asks too much."""
        if problem := next(iter(self.settings.problems(needs)), None):
            raise InputError(f"{problem} (trial {needs.number})")
        yield from self.driver.prepare(needs)

    def board_answered(self, modules: Mapping[int, ModuleAnswer]) -> None:
        """Go on, now that the board has made its modules safe and probed them."""
        if self.awaits_board or self.standing not in (DevicePhase.LINKED, DevicePhase.GREETED):
            return
        if isinstance(self.settings, ModuleKind):
            self.module = modules.get(self.settings.module)
            self._probes += 1
        self.begin(self._connect())

    def fail(self, error: RigError) -> None:
        """Report a failure. One of the link, or in connecting, lets go of the device."""
        was_ready = self.standing is DevicePhase.READY
        if self._may_be_a_late_reply(error):
            error = LinkError(error.fact, remedy=error.remedy)
        self.error = error
        self.failures += 1
        if isinstance(error, LinkError) or not was_ready:
            self.let_go(DevicePhase.AWAY)
            self.deadline = self.now + _REOPEN_S
            if was_ready:
                self.record(DeviceLostRecord(self.time_s, self.name, error.fact, self._heard_s))
        self._group.failed(self, error, was_ready)

    def let_go(self, standing: DevicePhase) -> None:
        """Give up all stages, and close the link."""
        self.standing = standing
        self.deadline = math.inf
        self.awaits_board = False
        self.stages.drop()
        if self._link:
            self._link.close()

    # What the driver is offered; see `Host`.

    @property
    def now(self) -> float:
        return self._group.clock.now()

    @property
    def time_s(self) -> float:
        return self._group.clock.time_s

    @property
    def board_is_quiet(self) -> bool:
        return self._group.session.is_done_with(self.name)

    @property
    def is_superseded(self) -> bool:
        return len(self.stages.waiting) > 1

    def send(self, data: bytes) -> None:
        if self._link and self.standing not in (DevicePhase.AWAY, DevicePhase.CLOSED):
            try:
                self._link.write(data)
            except LinkError as error:  # the caller may be another device's driver
                self._send_error = error
                self.deadline = -math.inf

    def record(self, record: Record) -> None:
        self._group.record(record)

    def stream(self, name: str, columns: Sequence[Column], rate_hz: float | None = None) -> Stream:
        file = self._group.streams.new_file(self.name, name)
        self.record(StreamRecord(self.time_s, self.name, name, file, tuple(columns), rate_hz))
        return _StreamFile(file, self._group)

    def file_for(self, name: str) -> str:
        return str(self._group.streams.unused_path(name))

    def raise_event(self, event: str) -> None:
        self._group.session.raise_event(self.name, event)

    def peer(self, name: str) -> DeviceDriver[DeviceKind] | None:
        other = self._group.by_name.get(name)
        return other.driver if other and other.standing is DevicePhase.READY else None

    # Its link.

    def _may_be_a_late_reply(self, refusal: RigError) -> bool:
        """A module that has served this session is refused only for what it says twice running."""
        is_connecting = self.standing in (DevicePhase.GREETING, DevicePhase.OPENING)
        is_repeated = self.error is not None and self.error.fact == refusal.fact
        if isinstance(refusal, LinkError) or not isinstance(self.settings, ModuleKind):
            return False
        return is_connecting and self._has_served and not is_repeated

    def _open_link(self) -> None:
        if self._link:
            self._link.open()
        self.standing = DevicePhase.LINKED
        self.awaits_board = True
        self.deadline = self.now + self.driver.poll_s
        self._send_error = None
        self._unasked = b""
        self._probes = 0

    def _serve(self, now: float) -> None:
        if self._send_error:
            raise self._send_error
        driver = self.driver
        data = self._link.read() if self._link else b""
        if self.standing is DevicePhase.LINKED:
            self._unasked = (self._unasked + data)[:64]
            data = b""
        self._heard_s = self.time_s
        self.deadline = now  # stands if a stage fails, so that the next one starts
        self.stages.advance(driver.take(data) if data else b"", now)
        if now >= driver.deadline and self.standing is DevicePhase.READY:
            driver.tick()
        next_poll = (now // driver.poll_s + 1) * driver.poll_s  # so that devices share a wake-up
        self.deadline = min(next_poll, self.stages.deadline(now))
        if self._send_error:
            raise self._send_error

    def _connect(self) -> Stage[None]:
        settings = self.settings
        is_module = isinstance(settings, ModuleKind)
        if self.standing is DevicePhase.LINKED:
            if is_module and len(self._unasked) > 1 and set(self._unasked) == {DISCOVERY_BYTE}:
                raise InputError("its serial_number is that of a state machine")
            self._check_module()
            self.standing = DevicePhase.GREETING
            yield from self.driver.greet()
            self.standing = DevicePhase.GREETED
        if isinstance(settings, ModuleKind) and not self.module:
            if self._probes >= _PROBES:
                raise LinkError(
                    f"the board finds nothing on module port {settings.module}; check that cable"
                )
            self.awaits_board = True
            return
        self._check_module()
        self.standing = DevicePhase.OPENING
        yield from self.driver.open()
        self.standing = DevicePhase.READY
        self.error = None
        self._has_served = True
        firmware = self.module.firmware if self.module else None
        self.record(DeviceConnectedRecord(self.time_s, self.name, settings.kind, firmware))

    def _check_module(self) -> None:
        settings, answer = self.settings, self.module
        if not (answer and isinstance(settings, ModuleKind)):
            return
        if answer.name != settings.line_name:
            raise InputError(
                f"module port {settings.module} has a '{answer.name}', and not a "
                f"'{settings.line_name}'; check the box file and the cables"
            )
        if answer.firmware not in settings.firmware:
            known = ", ".join(map(str, settings.firmware))
            raise InputError(
                f"it has firmware {answer.firmware}, and Rig speaks {known}; "
                "load one of those with the vendor's updater"
            )


@dataclass(frozen=True)
class _StreamFile:
    """A driver's `Stream`."""

    file: str
    group: "Devices"

    def append(self, rows: bytes) -> None:
        self.group.streams.append(self.file, rows)

    def pair(self, device_s: float, time_s: float) -> None:
        self.group.record(ClockPairRecord(time_s, self.file, device_s))
