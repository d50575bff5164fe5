"""Taking a sealed Arduino's bytes out of their frames, so that they replay as a Bpod's do.

docs/arduino.md gives the frames. One that is sent again counts once. A damaged one is located by
its checksum, and is no difference of the board's, since the line asks for it again.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from rig.boards.arduino.reports import ESCAPE, FLAG, REWIND, ReportReader
from rig.boards.arduino.sealed_line import UNSEALING_ZEROS
from rig.boards.bpod.stream import DISCOVERY_BYTE, STATUS_BYTES, STATUS_OPCODE, LinkError
from rig.diagnosis.replay.findings import ReplayedConnection, UnexpectedByte
from rig.diagnosis.replay.stretches import ByteRun, Piece, TracePart

_SEAL = b"\xf1\0"
_CHECKSUM_BYTES = 4
_FRAMES = re.compile(b"[^%b]+" % FLAG)
_CODED_BYTES = re.compile(re.escape(ESCAPE) + b"?.", re.DOTALL)
# Mending a frame takes a search, so only so many, of no more than two frames' length, are tried.
_MOST_MENDED = 5
_LONGEST_MENDED = 200


def unsealed(raw: TracePart, into: ReplayedConnection, *, from_the_start: bool) -> TracePart:
    """The stretch as it would be on a plain line. Damaged frames are noted in `into`."""
    writes = [piece.data for piece in raw.sent.pieces]
    if not from_the_start and _SEAL not in writes:
        return raw
    first = 0 if from_the_start else writes.index(_SEAL)
    sealed_at = 0 if from_the_start else raw.sent.pieces[first].heard_before
    commands = list(_commands(raw.sent.pieces[first:]))
    set_up = 0
    if not from_the_start:
        set_up = next((n + 1 for n, e in enumerate(commands) if e.data == b"*"), len(commands))
    stretch = replace(raw, sent=ByteRun(), heard=ByteRun())
    for start, piece in zip(raw.heard.starts, raw.heard.pieces, strict=True):
        if start < sealed_at:
            stretch.heard.add(piece)

    # Until the reply to the last command of the set-up, status items are taken out here.
    last_asked_at = commands[set_up - 1].heard_before if set_up else -1
    is_setting_up, status_left = not from_the_start, 0
    frame_ends, sizes = [sealed_at], [len(stretch.heard.data)]
    for end, part, places in _reports(raw.heard, sealed_at, into, skip_first=from_the_start):
        kept = []
        for byte, place in zip(part, places, strict=True):
            if is_setting_up and not status_left and byte == STATUS_OPCODE:
                status_left = STATUS_BYTES
            if status_left:
                status_left -= 1
            else:
                kept.append((byte, place))
                is_setting_up = is_setting_up and end < last_asked_at
        _add_runs(stretch.heard, kept, raw.heard.piece_at(end).time_s)
        frame_ends.append(end + 1)
        sizes.append(len(stretch.heard.data))

    for piece in raw.sent.pieces[:first]:
        stretch.sent.add(piece)
    for number, piece in enumerate(commands):
        if number >= set_up or not piece.data.startswith(REWIND):
            heard_before = sizes[bisect_right(frame_ends, piece.heard_before) - 1]
            stretch.sent.add(piece._replace(heard_before=heard_before))
    return stretch


def after_statuses(data: bytes | bytearray, at: int) -> int:
    """Where the next item begins that is not a sealed board's report on its line."""
    while at < len(data) and data[at] == STATUS_OPCODE:
        at += STATUS_BYTES
    return at


def _commands(writes: list[Piece]) -> Iterator[Piece]:
    """The content of each of the host's frames, as it was first sent."""
    wanted = None
    for write in writes:
        if write.data.startswith(bytes(UNSEALING_ZEROS)):
            yield write
        elif write.data != _SEAL:
            for content in map(_without_cobs, filter(None, write.data.split(b"\0"))):
                if len(content) > 1 + _CHECKSUM_BYTES and wanted in (None, content[0]):
                    wanted = (content[0] + 1) % 256
                    yield write._replace(data=content[1:-_CHECKSUM_BYTES])


def _without_cobs(coded: bytes) -> bytes:
    blocks, at = [], 0
    while at < len(coded):
        blocks.append(coded[at + 1 : at + coded[at]])
        at += coded[at]
    return b"\0".join(blocks)


def _reports(
    heard: ByteRun, at: int, into: ReplayedConnection, *, skip_first: bool
) -> Iterator[tuple[int, bytes, list[int]]]:
    """Where each frame ends, what it adds to the board's stream, and those bytes' places."""
    reader, data = ReportReader(), bytes(heard.data)
    damaged_until = 0
    for found in _FRAMES.finditer(data, at):
        coded, (start, end) = found[0], found.span()
        is_cut = end == len(data) or (skip_first and not start)
        if is_cut or not coded.strip(bytes([DISCOVERY_BYTE])):
            continue
        if not _is_intact(coded):
            if start >= damaged_until:
                damage, damaged_until = _damage(heard, start, end, len(into.damaged_frames))
                into.damaged_frames.append(damage)
            continue
        try:
            part = b"".join(reader.read(coded + FLAG, 0.0))
        except LinkError:  # the board no longer held what was lost, and the connection broke
            return
        ends = [each.end() - 1 for each in _CODED_BYTES.finditer(coded)][:-_CHECKSUM_BYTES]
        first = heard.place_of(start)
        yield end, part, [first + each for each in ends[len(ends) - len(part) :]]


def _add_runs(heard: ByteRun, kept: list[tuple[int, int]], time_s: float) -> None:
    """Add bytes with their places, as a piece for each run of neighbours."""
    first = 0
    for index in range(1, len(kept) + 1):
        if index == len(kept) or kept[index][1] != kept[index - 1][1] + 1:
            run = bytes(byte for byte, _ in kept[first:index])
            heard.add(Piece(run, time_s, kept[first][1], len(heard.data)))
            first = index


def _is_intact(coded: bytes) -> bool:
    try:
        frames = filter(None, coded.split(FLAG))
        return all(any(ReportReader().read(each + FLAG, 0.0)) for each in frames)
    except LinkError:
        return False


def _damage(heard: ByteRun, start: int, end: int, earlier: int) -> tuple[UnexpectedByte, int]:
    """The byte of a frame that its checksum blames, and where the damage ends."""
    data = bytes(heard.data[start : start + _LONGEST_MENDED])
    size = end - start
    # A byte that became a flag has cut its frame in two.
    sizes = [size, data.find(FLAG, size + 1)] if earlier < _MOST_MENDED else []

    def blamed(index: int, expected: str, *, is_dropped: bool = False) -> UnexpectedByte:
        at = start + index
        time_s, meaning = heard.piece_at(at).time_s, "a frame that fails its checksum"
        return UnexpectedByte(
            heard.place_of(at), time_s, meaning, heard.data[at], expected, is_dropped
        )

    values = [bytes([value]) for value in range(256)]
    for is_dropped in (False, True):
        for each in (each for each in sizes if 0 < each <= len(data)):
            for index in range(each + is_dropped):
                head, tail = data[:index], data[index + (not is_dropped) : each]
                for value in values:
                    if _is_intact(head + value + tail):
                        expected = value.hex().upper()
                        return blamed(index, expected, is_dropped=is_dropped), start + each
    return blamed(0, "other bytes from here to the frame's end"), end
