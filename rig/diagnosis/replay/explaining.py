"""A replayed trace in words, for `rig trace`."""

from collections.abc import Iterator, Sequence

from rig.boards.wire_trace import Passage
from rig.diagnosis.replay.findings import ReplayedConnection, UnexpectedByte, Utterance
from rig.units import counted

_LEAD_UP = 8  # lines before a difference or a break
_HEX_BYTES = 12
_MOST_DAMAGE_LISTED = 5
_ENDINGS = {
    Passage.LOST: "The port then failed, as it does when the USB cable comes out.",
    Passage.CLOSED: "Rig then closed the port.",
}


def first_difference(connections: Sequence[ReplayedConnection]) -> UnexpectedByte | None:
    """The earliest byte in a trace that was not what it should be."""
    found = [one for each in connections for one in (each.difference, *each.damaged_frames) if one]
    return min(found, key=lambda each: each.place, default=None)


def explanation(connections: Sequence[ReplayedConnection], *, whole: bool = False) -> Iterator[str]:
    """Lines that tell what passed, and where the board differed. `whole` lists every message."""
    for number, connection in enumerate(connections, 1):
        yield from _connection(number, connection, whole)
        yield ""
    if difference := first_difference(connections):
        yield f"The board first differed from the simulator at byte {difference.place:,}."
    elif any(each.board for each in connections):
        yield "In all that could be compared, the board answered as the simulator does."
    else:
        yield "No board said what it is in this trace, so nothing could be compared."


def _connection(number: int, connection: ReplayedConnection, whole: bool) -> Iterator[str]:
    difference = connection.difference
    yield f"Connection {number}, from {connection.began_s:.3f} s to {connection.ended_s:.3f} s"
    if connection.board:
        agreed = counted(connection.trials, "trial")
        yield f"  The board is most like the simulated {connection.board}, and agrees in {agreed}."
    else:
        yield "  The board did not say what it is."
    if connection.has_gap:
        yield "  The middle of this connection is no longer in the trace."
    shown = connection.utterances
    if not whole:
        if difference:
            shown = [each for each in shown if each.time_s <= difference.time_s]
        shown = shown[-_LEAD_UP:] if difference or connection.ending is Passage.LOST else []
    if shown:
        yield "  All that passed:" if whole else "  The last that passed:"
        yield from map(_line, shown)
    for damage in connection.damaged_frames[:_MOST_DAMAGE_LISTED]:
        yield f"  {damage}"
    if connection.damaged_frames:
        frames = counted(len(connection.damaged_frames), "frame")
        yield f"  The line damaged {frames} on the way. Rig asks for those again."
    if difference:
        yield f"  {difference}"
        yield from _doubts(difference)
    yield f"  {_ENDINGS.get(connection.ending or Passage.OPENED, 'The trace was saved then.')}"


def _doubts(difference: UnexpectedByte) -> Iterator[str]:
    if difference.doubts:
        yield "  No simulator can foresee these bytes, so the fault could also lie in them:"
    for places, meaning in difference.doubts:
        which = f"bytes {places[0]:,} to {places[-1]:,}" if places[1:] else f"byte {places[0]:,}"
        yield f"    {which}, {meaning}"


def _line(utterance: Utterance) -> str:
    time_s, from_board, text, data = utterance
    more = f" ... {len(data):,} bytes" if len(data) > _HEX_BYTES else ""
    who = "board" if from_board else "Rig"
    return f"  {time_s:11.4f} s  {who:5}  {text}  [{data[:_HEX_BYTES].hex(' ').upper()}{more}]"
