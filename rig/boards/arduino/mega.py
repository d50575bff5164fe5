"""Rig's Arduino Mega firmware as the host meets it: its USB port, its identity and its limits."""

from rig.boards.profiles import NAMED_BOARDS
from rig.errors import Remedy, RigError

HARDWARE = NAMED_BOARDS["mega"]
REVISION = 2
VALVE_LIMIT_S = 2.5
VALVE_REST_S = 0.01  # openings with less than this between them count as one

BAUD = 115_200  # revision 1 talked at 250,000, which not every computer can set
BOOTLOADER_S = 2.0  # opening the port resets the board, and a byte sent sooner stalls its start
USB_IDS = frozenset(
    [(0x2341, product) for product in (0x0010, 0x0042, 0x0210, 0x0242)]
    + [(0x2A03, product) for product in (0x0010, 0x0042)]
)
# The CH340 on most copies of the Mega is in much else too, so it is no proof of one.
CLONE_USB_IDS = frozenset([(0x1A86, 0x7523)])

IDENTIFY = b"\xf0G"
IDENTITY = b"RIG"
_IDENTITY_BYTES = len(IDENTITY) + 1


def identity_length(reply: bytes) -> int:
    """How long the whole reply to `IDENTIFY` is, given at least its first byte."""
    return _IDENTITY_BYTES + 1 if reply[:1] == IDENTITY[:1] else 1


def is_mega(reply: bytes) -> bool:
    """Whether the whole reply to `IDENTIFY` is from this firmware. Its last byte answers `G`."""
    if not reply.startswith(IDENTITY):
        return False
    if (revision := reply[len(IDENTITY)]) != REVISION:
        raise RigError(
            f"the Arduino has revision {revision} of Rig's firmware, and this Rig needs revision "
            f"{REVISION}",
            remedy=Remedy.FLASH,
        )
    return True
