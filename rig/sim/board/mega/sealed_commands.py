"""The command port of a simulated Mega: its identity, and its end of the sealed line.

docs/arduino.md gives the protocol. Behind the seal, commands are taken as a simulated Bpod takes
them, and bytes take no time on the wire. firmware/harness runs the real firmware.
"""

import struct
from typing import Literal

from rig.boards.arduino import mega
from rig.boards.arduino.reports import checksum
from rig.boards.arduino.sealed_line import MAX_PAYLOAD, UNSEALING_ZEROS
from rig.boards.bpod.stream import STATUS_OPCODE
from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.commands import DISCOVERY, Command, Commands
from rig.sim.board.engine import Engine
from rig.sim.board.loader import Loader
from rig.sim.board.mega.sealed_reports import ReportWriter

_UNSEAL = bytes(UNSEALING_ZEROS)
_END_OF_BURST_CYCLES = 5
_CHECKSUM_BYTES = 4
_STATUS = struct.Struct("<BB?4xH6x")  # of the six counts, only damaged frames arise here
_MOST_COUNTED = 0xFFFF


class SealedCommands(Commands):
    """A command port that, once sealed, executes only intact frames, each once and in order."""

    # Less the time that sealing takes, so that connecting lasts as long as on a plain line. Time
    # limits round by the link's clock, so a seed's tables would otherwise move by a cycle.
    _probe_ticks = Commands._probe_ticks - (1 + _END_OF_BURST_CYCLES)

    def __init__(self, hardware: Hardware, engine: Engine, loader: Loader) -> None:
        super().__init__(hardware, engine, loader)
        # It wakes locked, so that the frames of a session that it was reset under cannot act.
        self._mode: Literal["locked", "plain", "sealed"] = "locked"
        self._unread = b""  # half a frame, or zeros that may yet unseal the line
        self._next_frame = 0
        self._resend_wanted = False
        self._damaged_frames = 0
        self._status_cycle = NEVER
        self._reports = ReportWriter()

    def _known(self) -> dict[str, Command]:
        identity = mega.IDENTITY + bytes([mega.REVISION])
        return super()._known() | {
            "\xf0": (0, lambda _: identity),
            "\xf1": (0, self._seal),
            "\xf2": (2, lambda position: self._reports.rewind(int.from_bytes(position, "little"))),
        }

    def receive(self, data: bytes, cycle: int) -> None:
        """Take bytes from the host, through the seal if there is one."""
        if data == b"6" and not self.greeted and not self._unread.strip(b"\0"):
            self._unseal()  # a plain client's handshake, since no frame comes on its own
        if self._mode == "plain":
            self._unread = b""
            self.inbox += data
            return
        framed, unsealing, plain = (self._unread + data).partition(_UNSEAL)
        *frames, half = (framed + unsealing[:1]).split(b"\0")
        if self._mode == "sealed":
            for coded in filter(None, frames):
                self._take_frame(coded)
                self._status_cycle = cycle + _END_OF_BURST_CYCLES
        self._unread = half or framed[len(framed.rstrip(b"\0")) :]
        if unsealing:
            self._unseal()
            self.inbox += unsealing + plain

    def tick(self, cycle: int) -> None:
        """Send the status that is due, but never between an acknowledgement and its start time."""
        if cycle >= self._status_cycle and not self._engine.start_time_owed:
            self._status_cycle = NEVER
            damaged = min(self._damaged_frames, _MOST_COUNTED)
            status = _STATUS.pack(STATUS_OPCODE, self._next_frame, self._resend_wanted, damaged)
            self._engine.outputs.to_host += status
        super().tick(cycle)

    def due(self, cycle: int) -> int:
        """The first cycle after this one with a command to take or a status to send."""
        return min(super().due(cycle), max(self._status_cycle, cycle + 1))

    def _announce(self) -> None:
        if self._mode == "sealed":
            self._reports.unframed = DISCOVERY
        else:
            super()._announce()

    def _unseal(self) -> None:
        self._mode = "plain"
        self._status_cycle = NEVER
        self._engine.outputs.framing = None

    def _seal(self, _: bytes) -> None:
        if self._mode == "sealed":
            return
        self._mode = "sealed"
        self._reports = ReportWriter()
        self._engine.outputs.framing = self._reports.write
        self._next_frame = self._damaged_frames = 0
        self._resend_wanted = False
        self._status_cycle = self._cycle + _END_OF_BURST_CYCLES
        behind = bytes(self.inbox)
        self.inbox.clear()
        self.receive(behind, self._cycle)

    def _take_frame(self, coded: bytes) -> None:
        content = _intact_content(coded)
        if not content:
            self._damaged_frames += 1
            self._resend_wanted = True
        elif content[0] == self._next_frame:
            self._next_frame = (self._next_frame + 1) % 256
            self._resend_wanted = False
            self.inbox += content[1:]
        elif (content[0] - self._next_frame) % 256 < 128:  # ahead, so one has gone missing
            self._resend_wanted = True


def _intact_content(coded: bytes) -> bytes:
    """A COBS-coded frame's number and commands, or nothing if it is damaged."""
    blocks = []
    at = 0
    while at < len(coded):
        blocks.append(coded[at + 1 : at + coded[at]])
        at += coded[at]
    decoded = b"\0".join(blocks)
    content, check = decoded[:-_CHECKSUM_BYTES], decoded[-_CHECKSUM_BYTES:]
    well_formed = at == len(coded) and len(content) <= 1 + MAX_PAYLOAD
    return content if well_formed and check == checksum(content) else b""
