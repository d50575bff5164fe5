"""Letting one computer of the colony do a job that all of them see, such as sending an alert."""

import hashlib
from contextlib import suppress
from typing import Literal

from rig.errors import RigError
from rig.lab.lab import Lab
from rig.lab.records.colony_state import member_id
from rig.lab.sharing.address import ServerAddress
from rig.lab.sharing.exchange import has_joined

Turn = Literal[
    "yours",
    "busy",  # another computer has it; ask again, since its lease may lapse
    "done",
    "unknown",  # the server cannot be asked
]


def claim(lab: Lab, key: str, lease_s: float = 60.0) -> Turn:
    """Ask for the job with this key. In a lab that shares nothing, every job is this computer's."""
    try:
        if not has_joined(lab):
            return "yours"
        address = ServerAddress.of(lab.folder)
        from rig.lab.sharing.server import connect

        with connect(address) as server:
            holder, done = server.claim(_digest(key), member_id(lab), lease_s)
    except (RigError, OSError):
        return "unknown"
    if done:
        return "done"
    return "yours" if holder == member_id(lab) else "busy"


def finish(lab: Lab, key: str) -> None:
    """Say that the job is done. If the server cannot be told, another computer may repeat it."""
    with suppress(RigError, OSError):
        address = ServerAddress.of(lab.folder)
        from rig.lab.sharing.server import connect

        with connect(address) as server:
            server.finish(_digest(key), member_id(lab))


def _digest(key: str) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()
