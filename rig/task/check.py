"""Everything that can be found wrong with a protocol before an animal is in the box."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rig.boards.profiles import Hardware, board_named
from rig.errors import InputError
from rig.task.box import Box, load_box
from rig.task.checks import devices, valve_times
from rig.task.checks.capacity import misfits
from rig.task.compiling.compiler import Compiler
from rig.task.equipment.needs import sample_needs
from rig.task.expressions.values import ProtocolFault
from rig.task.loading import read_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.task import Task
from rig.task.trial_sequence import TrialSequence
from rig.task.valves import Valves
from rig.task.wiring import Wiring
from rig.yamlfile import FileProblems, Location

ANY_VALVES = Valves(fixed_time_s=0.03)
_REHEARSALS = 8


def checked_task(
    protocol: Protocol,
    box: Box,
    overrides: Mapping[str, str] | None = None,
    hardware: Hardware | None = None,
    valves: Valves = ANY_VALVES,
) -> Task:
    """Read a protocol for a box and run every check, so that the task is fit for a session.

    Raises `FileProblems` with all that is wrong, on this board too if one is given.
    """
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
    _rehearse(task, hardware, valves)
    return task


def _rehearse(task: Task, hardware: Hardware | None, valves: Valves) -> None:
    """Draw some first trials. They have no past to go by, which is easily forgotten."""
    try:
        unmet: dict[Location, str] = {}
        for device, needs in sample_needs(task):
            unmet = dict(devices.unmet_needs(task, device, needs)) | unmet
        if unmet:
            raise FileProblems(task.document.problem(*each) for each in unmet.items())
        compiler = Compiler(task, hardware, valves) if hardware else None
        for seed in range(_REHEARSALS):
            frame = TrialSequence(task, seed).draw(1)
            task.shape_within_reach(frame)
            if compiler:
                compiler.compile(frame)
            elif too_long := list(valve_times.in_trial(task, frame)):
                raise FileProblems(task.document.problem(*each) for each in too_long)
    except ProtocolFault as fault:
        message = f"{fault.problem.message}, in the first trial"
        raise FileProblems([fault.problem._replace(message=message)]) from None


def box_for(protocol: Protocol, box: str | Path | None, folders: Sequence[Path] = ()) -> Box:
    """The box that is named, or else the protocol's own."""
    try:
        return load_box(box or protocol.default("box", "default"), folders)
    except InputError as error:
        if box or isinstance(error, FileProblems):
            raise
        raise FileProblems([protocol.document().problem(("defaults", "box"), str(error))]) from None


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
    its_box = box_for(found, box, box_folders)
    hardware = None if board is None else board_named(board or its_box.file.board)
    return checked_task(found, its_box, overrides, hardware)
