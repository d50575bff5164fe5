"""Joining a colony, leaving it, and forgetting a computer that has gone."""

from contextlib import suppress

from rig.errors import InputError, Remedy, RigError, suggest
from rig.lab.lab import Lab
from rig.lab.records.colony_state import ColonyState, colony_state, member_id
from rig.lab.sharing.address import ServerAddress
from rig.lab.sharing.exchange import Exchanged, exchange, one_at_a_time
from rig.lab.storage import colony_tables


def join(lab: Lab, address: ServerAddress) -> Exchanged:
    """Link a lab to a database, making either's tables if need be, and exchange everything.

    Nothing changes here unless the server answers. Joining again is harmless: it takes a new
    address or password, and compares all the facts of both sides.
    """
    from rig.lab.sharing.server import connect

    with connect(address) as server:
        server.set_up()
        server.greet()
    lab.create()
    with one_at_a_time(lab):
        address.keep(lab.folder)
        with lab.writing() as db:
            colony_tables.start_over(db, str(address))
    return exchange(lab, wait_s=lab.wait_s)


def joined(lab: Lab) -> ColonyState:
    """How the lab stands with its colony. Raises `InputError` if it has none."""
    lab.require()
    if not (state := colony_state(lab)):
        fact = f"the lab in {lab.folder.path} has joined no colony"
        raise InputError(fact, remedy=Remedy.JOIN_COLONY)
    return state


def leave(lab: Lab) -> int:
    """Stop sharing, and keep all the records. Returns how many facts the colony never got."""
    joined(lab)
    exchange(lab)
    unsent = joined(lab).unsent
    with one_at_a_time(lab):
        with suppress(RigError):
            _forget(lab, member_id(lab))
        lab.folder.colony_url.unlink(missing_ok=True)
        lab.folder.colony_view.unlink(missing_ok=True)
        with lab.writing() as db:
            db.execute("DELETE FROM colony_link")
            db.execute("DELETE FROM held")
    return unsent


def forget(lab: Lab, name: str) -> None:
    """Take a computer off the colony's list, with any session that it was last heard to run.

    Its facts stay, and it is listed again if it ever exchanges.
    """
    others = joined(lab).others
    found = [each for each in others if name.casefold() in (each.name.casefold(), each.id)]
    if not found:
        raise InputError(f"unknown computer '{name}'{suggest(name, [e.name for e in others])}")
    for each in found:
        _forget(lab, each.id)


def _forget(lab: Lab, member: str) -> None:
    address = ServerAddress.of(lab.folder)
    from rig.lab.sharing.server import connect

    with connect(address) as server:
        server.forget(member)
