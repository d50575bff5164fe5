"""Connecting to a board in an unknown state and learning what it is (docs/wire-protocol.md §9).

The steps are generators, which yield what they wait for and are sent the bytes that came.
"""

import re
import struct
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from rig.boards.arduino import mega
from rig.boards.bpod.encode import library_commands
from rig.boards.bpod.stream import LinkError
from rig.boards.machine import Message
from rig.boards.profiles import BPOD, MEGA, NAMED_BOARDS, Hardware
from rig.errors import Remedy, RigError

FIRMWARE = (22, 23)
_MACHINE_TYPES = {build.machine_type for build in NAMED_BOARDS.values()}
_DISABLE_FLEX = b"Q\x04\x04\x04\x04"
_REPLY_S = 1.5
_MODULES_SETTLE_S = 0.01
_END_PACKET_BYTES = 19
_END_MARK = b"\x01\x01\xff"
# How a board with no trial left answers `XX6`: two end packets and `5`, among discovery bytes.
_IDLE_ANSWER = re.compile(rb"(\x01\x01\xff.{16}\xde?){2}5\Z", re.DOTALL)
_IDLE_ANSWER_BYTES = 2 * (_END_PACKET_BYTES + 1) + 1
_EVERYTHING = 1 << 30
_LETTERS = set("UXZFBWPV")


class Wait(NamedTuple):
    """What a step waits for: this many bytes, or as many as come within this time."""

    size: int
    seconds: float
    poll_s: float = 0.0  # on a link that is polled, there is no use in looking more often
    is_enough: Callable[[bytes], bool] | None = None  # may end the wait on fewer bytes


T = TypeVar("T")
Steps = Generator[Wait, bytes, T]
Send = Callable[[bytes], None]


class Exchange:
    """Runs steps, giving each the bytes that it waits for, or those that came in its time."""

    def __init__(self, steps: Steps[None], now: float) -> None:
        self._steps = steps
        self._replies = b""
        self._await(next(steps), now)

    def advance(self, replies: bytes, now: float, *, timed_out: bool = False) -> bool:
        """Go as far as these replies allow, and say whether the steps are over."""
        self._replies += replies
        while timed_out or self._has_enough():
            reply = self._replies[: self._wait.size]
            self._replies = self._replies[self._wait.size :]
            timed_out = False
            try:
                self._await(self._steps.send(reply), now)
            except StopIteration:
                return True
        return False

    def _has_enough(self) -> bool:
        wait, replies = self._wait, self._replies
        return len(replies) >= wait.size or bool(wait.is_enough and wait.is_enough(replies))

    def _await(self, wait: Wait, now: float) -> None:
        self._wait = wait
        self.deadline = now + wait.seconds


@dataclass(frozen=True)
class BoardSettings:
    """How a board is set up for a session."""

    enabled: Sequence[int]  # digital inputs in use; the rest could float
    latch: int  # the disabled input that ends trials
    sync: tuple[int, int] = (255, 0)  # output and mode for `K`
    messages: Sequence[Message] = ()
    # By module port, what switches that module off whatever was half sent to it.
    safe_bytes: Mapping[int, bytes] = field(default_factory=dict)
    commands: Sequence[bytes] = ()  # further set-up, each acknowledged


class ModuleAnswer(NamedTuple):
    """What a module says of itself when the board probes it."""

    name: str
    firmware: int
    hardware: int | None = None  # old firmware does not tell


@dataclass(frozen=True)
class Board:
    """A connected board."""

    hardware: Hardware
    settings: BoardSettings
    minor_version: int | None
    modules: dict[int, ModuleAnswer]  # by port
    high_inputs: tuple[int, ...]  # those already high, which give no event

    @property
    def maker(self) -> str:
        """Whose firmware it runs."""
        return self.hardware.maker

    @cached_property
    def latch_command(self) -> bytes:
        """The command that sets the latch, which lets a trial end."""
        latch = self.settings.latch
        return bytes([ord("V"), latch, self.hardware.pin_level(latch, 1)])


def greet(send: Send, attempt: int, modules_off: bytes) -> Steps[tuple[int, int]]:
    """Stop whatever the board is doing, and learn its firmware version and machine type.

    `modules_off` follows the stop at once, which may cut a trial with a module's valve open.
    """
    if attempt:
        yield Wait(_EVERYTHING, 1.2)  # a half-received description times out
    # Zeros complete a half-sent command. Whole USB packets of them keep the rest in one.
    zeros = 1024 * 4 ** min(attempt, 2)
    send(bytes(zeros) + b"XX" + modules_off + b"T\x01\x006")
    discard_s = 0.35 + zeros * 1e-4
    if attempt:
        yield Wait(_EVERYTHING, discard_s)
    elif firmware := (yield from _firmware_if_idle(send, discard_s)):
        return firmware
    send(b"X6")
    reply = yield Wait(_END_PACKET_BYTES + 1, 0.6)
    if not reply.endswith(b"5"):
        found = "its answer is not a Bpod's" if reply else "nothing answered"
        # Firmware that talks at another baud rate can only be told by the noise that it makes.
        raise LinkError(
            f"{found}; check that this is a state machine's port, or replug it",
            remedy=Remedy.FLASH_IF_MEGA,
        )
    send(b"F")
    version, machine_type = yield from _numbers("<HH")
    clean = len(reply) == _END_PACKET_BYTES + 1 and reply.startswith(_END_MARK)
    if version in FIRMWARE and machine_type in _MACHINE_TYPES:
        if clean:
            return version, machine_type
    elif attempt:  # only on a second look, and if it says so twice, since a reply may be damaged
        send(b"F")
        if (yield from _numbers("<HH")) == (version, machine_type):
            raise RigError(
                f"the board has firmware {version} (machine type {machine_type}), and Rig speaks "
                f"{' and '.join(map(str, FIRMWARE))}; load one of those with the vendor's updater"
            )
    raise LinkError("the board's handshake was not clean")


def _firmware_if_idle(send: Send, discard_s: float) -> Steps[tuple[int, int] | None]:
    """The short way, for a board whose answer to the greeting shows that it has stopped.

    On any other answer it discards what comes for `discard_s`, as the long way needs.
    """
    if not _shows_idle((yield Wait(_EVERYTHING, discard_s, is_enough=_shows_idle))):
        return None
    # These are taken after the handshake's freeze. The `X` ends a trial that started late, whose
    # bytes then spoil the reply.
    send(b"XF")
    reply = yield Wait(_END_PACKET_BYTES + 4, discard_s)
    if reply.startswith(_END_MARK) and len(reply) == _END_PACKET_BYTES + 4:
        version, machine_type = struct.unpack_from("<HH", reply, _END_PACKET_BYTES)
        if version in FIRMWARE and machine_type in _MACHINE_TYPES:
            return version, machine_type
    send(b"X")
    yield Wait(_EVERYTHING, discard_s)
    return None


def _shows_idle(heard: bytes) -> bool:
    return bool(_IDLE_ANSWER.search(heard[-_IDLE_ANSWER_BYTES:]))


def identify(send: Send, version: int, machine_type: int) -> Steps[tuple[Hardware, int | None]]:
    """Learn the hardware and the minor version of a board that has been greeted."""
    minor = None
    if version >= 23:
        send(b"f")
        (minor,) = yield from _numbers("<H")
    described = yield from _describe(send, version, machine_type)
    # Every code follows from these replies, so one damaged byte must not pass.
    send(b"F")
    version, machine_type = yield from _numbers("<HH")
    again = yield from _describe(send, version, machine_type)
    if again != described:
        raise LinkError("the board described itself in two ways")
    hardware, identity = described
    if identity.endswith(b"\0"):
        raise RigError(
            "the board's firmware was built to send event times only after each trial; "
            "load a standard build, which sends them live"
        )
    return replace(hardware, maker=MEGA if mega.is_mega(identity) else BPOD), minor


def set_up(
    send: Send, hardware: Hardware, minor: int | None, settings: BoardSettings
) -> Steps[Board]:
    """Ready an identified board for a session, and learn its modules and its inputs' levels."""
    ports = range(hardware.outputs.count("U"))
    for port in ports:
        send(bytes([ord("J"), port, 0]))  # another program may have left a relay on
    # A module that is waiting for an argument would take the probe for it, and open every valve.
    for _ in range(2 if settings.safe_bytes else 0):  # a sound can start just after its stop
        send(to_modules(settings.safe_bytes))
        yield Wait(_EVERYTHING, _MODULES_SETTLE_S)
    send(b"M")
    modules = {}
    for port in ports:
        if answer := (yield from _module_answer()):
            modules[port + 1] = answer
    for command in _setup_commands(hardware, settings):
        yield from confirmed(send, command)
    high = []
    for index in settings.enabled:
        # `T` with no bytes undoes what `I` leaves behind in the firmware.
        send(bytes([ord("I"), index]) + b"T\x01\x00")
        if (yield from _read(1)) != b"\0":
            high.append(index)
    return Board(hardware, settings, minor, modules, tuple(high))


def to_modules(messages: Mapping[int, bytes]) -> bytes:
    """The commands that send these bytes to the modules on these ports."""
    return b"".join(bytes([ord("T"), port, len(data)]) + data for port, data in messages.items())


def confirmed(send: Send, command: bytes) -> Steps[None]:
    """Send a command that the board must acknowledge."""
    send(command)
    if (yield from _read(1)) != b"\x01":
        raise LinkError(f"the board did not accept command '{chr(command[0])}'")


def _read(size: int) -> Steps[bytes]:
    data = yield Wait(size, _REPLY_S)
    if len(data) < size:
        raise LinkError("the board stopped answering while it was being set up")
    return data


def _numbers(layout: str) -> Steps[tuple[int, ...]]:
    return struct.unpack(layout, (yield from _read(struct.calcsize(layout))))


def _counted_text() -> Steps[str]:
    (size,) = yield from _read(1)
    return (yield from _read(size)).decode("latin-1")


def _describe(send: Send, version: int, machine_type: int) -> Steps[tuple[Hardware, bytes]]:
    """The board's hardware, and its reply to the question that tells a Mega from a Bpod."""
    send(b"H")
    max_states, cycle_us, serial_events = yield from _numbers("<HHB")
    (message_bytes,) = (yield from _read(1)) if version >= 23 else (3,)
    timers, counters, conditions = yield from _read(3)
    inputs = yield from _counted_text()
    outputs = yield from _counted_text()
    if not (cycle_us and "X" in inputs and "X" in outputs and set(inputs + outputs) <= _LETTERS):
        raise LinkError("the board's description of itself makes no sense")
    send(mega.IDENTIFY)
    reply = yield from _read(1)
    reply += yield from _read(mega.identity_length(reply) - 1)
    hardware = Hardware(
        version=version,
        machine_type=machine_type,
        max_states=max_states,
        serial_events=serial_events,
        message_bytes=message_bytes,
        timers=timers,
        counters=counters,
        conditions=conditions,
        inputs=inputs,
        outputs=outputs,
        cycle_us=cycle_us,
    )
    return hardware, reply


def _module_answer() -> Steps[ModuleAnswer | None]:
    if (yield from _read(1)) == b"\0":
        return None
    (firmware,) = yield from _numbers("<I")
    name = yield from _counted_text()
    hardware = None
    while (yield from _read(1)) == b"\x01":
        tag, value = yield from _read(2)
        if tag == ord("E"):
            for _ in range(value):
                yield from _counted_text()
        elif tag == ord("V"):
            hardware = value
    return ModuleAnswer(name, firmware, hardware) if name else None


def _setup_commands(hardware: Hardware, settings: BoardSettings) -> list[bytes]:
    return [
        b"%" + bytes([hardware.share] * hardware.serial_channels),
        b"E" + bytes(index in settings.enabled for index in range(len(hardware.inputs))),
        b"K" + bytes(settings.sync),
        *([_DISABLE_FLEX] if hardware.capabilities.has_flex_channels else []),
        *library_commands(settings.messages, hardware),
        *settings.commands,
    ]
