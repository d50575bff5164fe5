"""Continuing a cut-off session on the board, real or simulated, that it ran on."""

from pathlib import Path

from rig.bpod.link import Link
from rig.errors import InputError
from rig.session.address import Address, address_of
from rig.session.journal import read_header, require_journal
from rig.session.runner import resume_session
from rig.session.setup import Setup
from rig.session.summary import Summary
from rig.sim.simulate import link_to_resume


def resume(folder: Path, port: str | None = None) -> Summary:
    require_journal(folder)
    live = "address" in read_header(folder).get("notes", {})
    if port and not live:
        raise InputError(f"{folder} ran in virtual time, so it takes no --port")
    link_for = (lambda setup: _same_board(setup, port)) if live else link_to_resume
    return resume_session(folder, link_for, live=live)


def _same_board(setup: Setup, port: str | None) -> Link:
    before = Address(**setup.notes["address"])
    now = address_of(setup.task.box, port) if port else before
    if port and now.emulated != setup.simulated:
        raise InputError("a session cannot move between a real board and a simulated one")
    if setup.valves.curves and now.serial_number != before.serial_number:
        raise InputError(
            f"the session's calibration is for board {before.serial_number}, "
            f"and {port} has board {now.serial_number}"
        )
    return now.link()
