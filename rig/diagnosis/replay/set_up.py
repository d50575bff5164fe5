"""Replaying the greeting and the set-up, in which each command has its reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rig.boards.profiles import NAMED_BOARDS, Hardware
from rig.boards.wire_trace import Passage
from rig.diagnosis.replay.findings import (
    ReplayedConnection,
    UnexpectedByte,
    Utterance,
    first_unlike,
)
from rig.diagnosis.replay.stretches import Piece, TracePart
from rig.errors import InputError
from rig.sim.board.device import Device
from rig.sim.board.outputs import ToHost
from rig.sim.board.reader import Reader

_REPLY_CYCLES = 2000  # longer than a handshake's freeze
_PATIENCE_S = 0.5  # a reply that has not come by then is missing
END_MARK = b"\x01\x01\xff"
_END_TIMES_BYTES = 16
_IDENTIFYING = b"FfH\xf0"
_PURPOSES = {
    b"\0": "the command to stop whatever is running",
    b"X": "the command to stop whatever is running",
    b"X6": "the handshake",
    b"XF": "the question of the firmware's version",
    b"F": "the question of the firmware's version",
    b"f": "the question of the minor version",
    b"H": "the question of what the board has",
    b"\xf0": "the question of whose firmware it is",
    b"J": "the command to switch a module's relay off",
    b"T": "the bytes that make the modules safe",
    b"M": "the question of which modules are plugged in",
    b"%": "the sharing of event codes among the modules",
    b"E": "the choice of inputs to watch",
    b"K": "the choice of a state line",
    b"Q": "the choice of Flex channels",
    b"L": "the messages for a module",
    b"I": "the question of an input's level",
    b"*": "the command to reset the clock",
}


@dataclass
class KnownBoard:
    """A board as its greeting and set-up show it."""

    profile: str
    hardware: Hardware
    enabled: bytes = b""  # a flag for each input
    high_inputs: set[int] = field(default_factory=set)
    uses_flex: bool = False


class SetUpEnd(NamedTuple):
    """Where a stretch's trials begin."""

    board: KnownBoard
    sent_at: int
    heard_at: int
    clock_reset_s: float


def replay_set_up(stretch: TracePart, into: ReplayedConnection) -> SetUpEnd | None:
    """Hold each reply against the simulator's. Returns None if no trial can follow."""
    exchanges = list(_exchanges(stretch))
    board = _likeliest_board(exchanges)
    device = Device(board.profile, board.hardware)
    if any(command.data == b"F" and reply for command, reply in exchanges):
        into.board = board.profile
    for index, (command, reply) in enumerate(exchanges):
        by_letter = _PURPOSES.get(command.data[:1], "a setting for a device")
        purpose = _PURPOSES.get(command.data, by_letter)
        into.utterances.append(Utterance(command.time_s, False, purpose, command.data))
        expected = _allowing_for_the_box(command.data, reply, _answer(device, command.data), board)
        if reply:
            heard_s = stretch.heard.piece_at(command.heard_before).time_s
            text = "its reply" if index else "what was left over from before"
            into.utterances.append(Utterance(heard_s, True, text, reply))
        if index and reply != expected:
            into.difference = _difference(stretch, command, reply, expected, purpose)
            return None
        if command.data == b"*":
            sent_at = stretch.sent.starts[index] + 1
            return SetUpEnd(board, sent_at, command.heard_before + 1, command.time_s)
        _note_setting(board, command.data, reply)
    return None


def _exchanges(stretch: TracePart) -> Iterator[tuple[Piece, bytes]]:
    """The host awaits each reply, so a reply is all that came before the next command."""
    pieces, heard = stretch.sent.pieces, stretch.heard.data
    for index, piece in enumerate(pieces):
        end = pieces[index + 1].heard_before if index + 1 < len(pieces) else len(heard)
        if piece.data == b"*":  # the last, and trials follow its one byte
            yield piece, bytes(heard[piece.heard_before : end][:1])
            return
        yield piece, bytes(heard[piece.heard_before : end])


def _answer(device: Device, command: bytes) -> bytes:
    device.receive(command)
    items = device.run_until(device.cycle + len(command) + _REPLY_CYCLES)
    return b"".join(item.data for item in items if type(item) is ToHost)


def _likeliest_board(exchanges: list[tuple[Piece, bytes]]) -> KnownBoard:
    asked = [(each.data, reply) for each, reply in exchanges if each.data[0] in _IDENTIFYING]

    def unlikeness(profile: str) -> int:
        device = Device(profile)
        _answer(device, bytes(64) + b"6")
        pairs = [(reply, _answer(device, command)) for command, reply in asked]
        return sum(a != b for found, own in pairs for a, b in zip(found, own, strict=False))

    profile = min(reversed(NAMED_BOARDS), key=unlikeness)
    hardware = NAMED_BOARDS[profile]
    described = [reply for command, reply in asked if command == b"H"]
    if len(described) == 2 and described[0] == described[1]:
        hardware = _own_build(profile, described[0])
    return KnownBoard(profile, hardware)


def _own_build(profile: str, reply: bytes) -> Hardware:
    """A board that says the same twice is believed: builds differ in their timers and the like."""
    standard, reader = NAMED_BOARDS[profile], Reader(reply)
    max_states, cycle_us = reader.integers(2, 2)
    build = replace(
        standard,
        max_states=max_states,
        cycle_us=cycle_us or standard.cycle_us,
        serial_events=reader.byte(),
        message_bytes=reader.byte() if standard.version >= 23 else standard.message_bytes,
        timers=reader.byte(),
        counters=reader.byte(),
        conditions=reader.byte(),
        inputs=reader.counted().decode("latin-1"),
        outputs=reader.counted().decode("latin-1"),
    )
    try:
        _answer(Device(profile, build), b"H")
    except (InputError, ValueError):  # no board can be built so
        return standard
    return build


def _allowing_for_the_box(command: bytes, reply: bytes, own: bytes, board: KnownBoard) -> bytes:
    """The simulator's reply, with the board's word taken for what differs between boxes."""
    if command in (b"X6", b"XF"):
        times = reply[len(END_MARK) :].ljust(_END_TIMES_BYTES, b"\0")[:_END_TIMES_BYTES]
        return END_MARK + times + own[len(END_MARK) + _END_TIMES_BYTES :]
    is_as_good = (
        (command == b"f" and len(reply) == len(own))
        or (command[:1] == b"I" and reply == b"\x01")
        or (command == b"M" and _lists_modules(reply, board.hardware.outputs.count("U")))
    )
    return reply if is_as_good else own


def _lists_modules(reply: bytes, ports: int) -> bool:
    reader = Reader(reply)
    for _ in range(ports):
        if reader.byte():
            reader.take(4)
            reader.counted()
            while reader.byte() == 1:
                tag, count = reader.take(2)
                for _ in range(count if tag == ord("E") else 0):
                    reader.counted()
    return reader.at == len(reply)


def _note_setting(board: KnownBoard, command: bytes, reply: bytes) -> None:
    if command[:1] == b"E":
        board.enabled = command[1:]
    elif command[:1] == b"I" and reply == b"\x01":
        board.high_inputs.add(command[1])
    elif command[:1] == b"Q":
        board.uses_flex = set(command[1:]) != {4}


def _difference(
    stretch: TracePart, command: Piece, reply: bytes, expected: bytes, purpose: str
) -> UnexpectedByte | None:
    index = first_unlike(reply, expected)
    if index is None:
        index = min(len(reply), len(expected))
    at, has_come = command.heard_before + index, index < len(reply)
    was_awaited = stretch.ended_s - command.time_s >= _PATIENCE_S
    if not has_come and not (was_awaited and stretch.ending is Passage.CLOSED):
        return None  # the trace ends here, or the cable was pulled
    return UnexpectedByte(
        place=stretch.heard.place_of(at) if stretch.heard.pieces else stretch.first_place,
        time_s=stretch.heard.piece_at(at).time_s if has_come else stretch.ended_s,
        meaning=f"the reply to {purpose}",
        found=reply[index] if has_come else None,
        expected=f"{expected[index]:02X}" if index < len(expected) else "nothing more",
        looks_dropped=has_come and reply[index:] == expected[index + 1 :],
    )
