"""What has changed since a subject last ran: its box, protocol, parameters and logic."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rig.errors import RigError
from rig.journal.file import read_header
from rig.lab.records import history
from rig.lab.records.history import PastSession
from rig.task.reading.protocol import Protocol
from rig.task.reading.versions import LogicChange, logic_changes, version_of
from rig.task.task import Task


class Difference(NamedTuple):
    """One thing that is not as it was."""

    name: str  # `protocol`, `version`, `box` or a parameter
    was: str
    now: str


def changes(past: list[PastSession], task: Task) -> tuple[list[Difference], list[LogicChange]]:
    """How a task differs from the last of these sessions, which are newest first."""
    differences = list(_differences(past[0], task)) if past else []
    version, logic = _new_version(past, task.protocol)
    return [*differences, *filter(None, [version])], logic


def _differences(last: PastSession, task: Task) -> Iterator[Difference]:
    was = {"protocol": last.protocol, "box": last.box}
    now = {"protocol": task.protocol.name, "box": task.box.name}
    values = {name: parameter.text for name, parameter in task.parameters.items()}
    for before, after in ((was, now), (last.parameters, values)):
        for name, value in after.items():
            leader = task.parameters[name].follows if after is values else None
            if leader and before.get(name) == before.get(leader):
                continue  # it changed only because its leader did
            if before.get(name, value) != value:
                yield Difference(name, before[name], value)


def _new_version(
    past: list[PastSession], protocol: Protocol
) -> tuple[Difference | None, list[LogicChange]]:
    """Whether, and where, the protocol's logic has changed since the subject last ran it."""
    last = next((each for each in past if each.protocol == protocol.name), None)
    was, now = last and history.version_of(last), version_of(protocol)
    if not last or not was or was == now:
        return None, []
    places = []
    with suppress(RigError, OSError):  # without its journal, only the versions are known
        if header := read_header(last.folder):
            places = logic_changes(Protocol(header.protocol, header.sources), protocol)
    return Difference("version", was, now), places
