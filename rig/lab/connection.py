"""The one seam between the lab and a board: a serial port, an emulator's port or a virtual link."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rig.boards.link import Link, device_of
from rig.errors import InputError
from rig.journal.header import AddressNote, Notes
from rig.lab import boxes
from rig.lab.lab import Lab
from rig.session.address import Address, address_of
from rig.task.box import Box
from rig.task.valves import Valves

if TYPE_CHECKING:
    from rig.sim.virtual import VirtualLink

# A simulated board has no serial number, so its box's name stands in. No USB serial number has a
# space or a colon, so no real board can be taken for it.
_SIMULATED = "simulated: {}"


@dataclass(frozen=True)
class Connection:
    box: Box
    link: Callable[[], Link]
    board: str | None  # what its calibrations are tied to
    place: str | None  # what only one job at a time can use
    simulated: bool
    live: bool  # it runs by a real clock, and takes commands from other processes
    notes: Notes = field(default_factory=Notes)  # for the journal
    known_valves: Valves | None = None  # a simulation's own, for valves not calibrated in the lab


def to_board(
    lab: Lab, box: str | None = None, port: str | None = None, wiring: str = "default"
) -> Connection:
    """With no box named, it is the lab's box that has this board, or else `wiring`."""
    found = boxes.load(lab, box or wiring)
    address = address_of(found, port)
    if not box and address.serial_number:
        found = boxes.with_board(lab, address.serial_number) or found
    named = found.file.serial_number
    if named and not address.emulated and address.serial_number != named:
        has = f"board {address.serial_number}" if address.serial_number else "no known board"
        raise InputError(f"{found.name} has board {named}, but {address.port} has {has}")
    if not named:
        address.require_state_machine()
    return to_address(found, address)


def to_address(box: Box, address: Address, *, simulated: bool = False) -> Connection:
    simulated = simulated or address.emulated
    board = _SIMULATED.format(box.name) if simulated else address.serial_number
    is_path = sys.platform == "win32" or address.port[:1] == "/" or os.path.lexists(address.port)
    place = address.serial_number or (device_of(address.port) if is_path else address.port)
    return Connection(
        box,
        address.link,
        board,
        place,
        simulated,
        True,
        Notes(address=AddressNote(address.port, address.serial_number)),
    )


def to_simulation(
    box: Box,
    link: "VirtualLink | Callable[[], VirtualLink]",
    *,
    live: bool = False,
    calibrated: bool = True,
    notes: Notes | None = None,
) -> Connection:
    """`live` suits a `PacedLink`. Unless `calibrated`, its valves need calibrating as real ones."""
    from rig.sim.simulate import true_valves

    board = _SIMULATED.format(box.name)
    make = link if callable(link) else lambda: link
    valves = true_valves(box) if calibrated else None
    return Connection(
        box, make, board, board if live else None, True, live, notes or Notes(), valves
    )
