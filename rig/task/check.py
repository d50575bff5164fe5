"""Everything that can be found wrong with a protocol before an animal is in the box."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rig.bpod.boards import Hardware, board_named
from rig.task.box import Box, load_box
from rig.task.fit import misfits
from rig.task.protocol import Protocol, load_protocol
from rig.task.task import Task, read_task
from rig.task.valves import Valves
from rig.task.wiring import Wiring
from rig.yamlfile import FileProblems

ANY_VALVES = Valves(fixed_time_s=0.03)


def checked_task(
    protocol: Protocol,
    box: Box,
    overrides: Mapping[str, str] | None = None,
    hardware: Hardware | None = None,
    valves: Valves = ANY_VALVES,
) -> Task:
    """Raises `FileProblems` with all that is wrong, on this board too if one is given."""
    task = read_task(protocol, box, overrides)
    problems = list(task.document.problems)
    if hardware:
        try:
            wiring = Wiring(task, hardware)
            problems += (task.document.problem(*each) for each in misfits(task, wiring, valves))
        except FileProblems as error:
            problems += error.problems
    if problems:
        raise FileProblems(problems)
    return task


def load_task(
    protocol: str | Path,
    box: str | Path | None = None,
    overrides: Mapping[str, str] | None = None,
    protocol_folders: Sequence[Path] = (),
    box_folders: Sequence[Path] = (),
    *,
    board: str | None = None,
) -> Task:
    """Find a protocol and a box by name or path, and check them.

    With a `board` they are checked against that too; an empty one means the box's own.
    """
    found = load_protocol(protocol, protocol_folders)
    wiring = load_box(box or found.default("box", "default"), box_folders)
    hardware = None if board is None else board_named(board or wiring.file.board)
    return checked_task(found, wiring, overrides, hardware)
