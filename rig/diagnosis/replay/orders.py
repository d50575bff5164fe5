"""What the host sent while trials ran, cut into commands (docs/wire-protocol.md §4)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from rig.boards.arduino.reports import REWIND
from rig.diagnosis.replay.findings import Utterance
from rig.diagnosis.replay.stretches import ByteRun, Piece

HEADER_BYTES = 5  # of a description
_ARGUMENTS = {ord("V"): 2, ord("~"): 1, ord("S"): 1, REWIND[0]: 2}
_WORDS = {
    ord("R"): "the command to start it",
    ord("V"): "the latch, which lets the running trial end",
    ord("X"): "the command to stop",
    ord("S"): "a request for an echo",
    ord("T"): "bytes for a module",
    ord("Z"): "goodbye",
    REWIND[0]: "a request to send damaged bytes again",
}


class Orders:
    """The host's commands. Moments are given as how many bytes the board had sent by then."""

    def __init__(self, sent: ByteRun, at: int) -> None:
        self.descriptions: list[Piece] = []
        self.utterances: list[Utterance] = []
        self.latch = b""  # the input and its pin level
        self._moments: defaultdict[bytes, list[int]] = defaultdict(list)
        for piece in _commands(sent, at):
            command = piece.data
            self.utterances.append(Utterance(piece.time_s, False, _in_words(command), command))
            if command[0] == ord("C"):
                self.descriptions.append(piece)
                continue
            self._moments[command[:1]].append(piece.heard_before)
            if command[0] == ord("~"):
                self._moments[command].append(piece.heard_before)
            elif command[0] == ord("V"):
                self.latch = command[1:]

    def count(self, command: bytes, first: int, last: int) -> int:
        """How often this command, or any that has this letter, was sent between two moments."""
        moments = self._moments[command]
        return bisect_left(moments, last + 1) - bisect_left(moments, first)


def first_description(sent: ByteRun) -> int:
    """Where the first whole description begins, among bytes that begin anywhere."""
    for start, piece in zip(sent.starts, sent.pieces, strict=True):
        if piece.data.startswith((b"C\x00\x01", b"C\x01\x01")):
            return start
    return len(sent.data)


def _commands(sent: ByteRun, at: int) -> Iterator[Piece]:
    data = sent.data
    while at < len(data):
        letter = data[at]
        size = 1 + _ARGUMENTS.get(letter, 0)
        if letter == ord("C"):
            size = HEADER_BYTES + int.from_bytes(data[at + 3 : at + HEADER_BYTES], "little")
        elif letter == ord("T"):
            size = 3 + sum(data[at + 2 : at + 3])
        if letter and at + size <= len(data):  # zeros are padding
            yield sent.piece_at(at)._replace(data=bytes(data[at : at + size]))
        at += size


def _in_words(command: bytes) -> str:
    if command[0] == ord("C") and len(command) > HEADER_BYTES:
        when = ", to follow the running one" if command[1] else ""
        return f"a trial of {command[HEADER_BYTES]} states{when}"
    if command[0] == ord("~"):
        return f"SoftCode{command[1] + 1}"
    return _WORDS.get(command[0], "a command that Rig does not send during trials")
