"""Where a session's trials come from: its task as last edited, drawn and compiled for its board."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from rig.boards.bpod.handshake import Board
from rig.boards.bpod.stream import LinkError
from rig.boards.profiles import Hardware
from rig.errors import InputError, suggest
from rig.journal.records import BoardAccount, ConnectedRecord, EditRecord, NextBlockRecord
from rig.session.commands import NextBlockCommand, SetCommand
from rig.session.setup import Progress, Setup, limits_of, parameters_of
from rig.task.check import checked_task
from rig.task.compiling.compiler import Compiler
from rig.task.trial_sequence import TrialSequence

if TYPE_CHECKING:
    from rig.devices.needs import TrialNeeds


class TrialSource:
    """The trials that are still to be sent. All but `sequence` waits for `use_board`."""

    def __init__(self, setup: Setup, progress: Progress) -> None:
        self.sequence = progress.sequence
        self.next_number = progress.next_number
        self._setup = setup

    def use_board(self, hardware: Hardware) -> None:
        """Compile for this board from now on; raises `InputError` if the task does not fit it."""
        setup = self._setup
        self.hardware = hardware
        self.compiler = Compiler(self.sequence.task, hardware, setup.valves, setup.sync_seed)
        wiring = self.compiler.wiring
        self.event_names = wiring.names_by_code()  # Rig's own, or None for the host's signals
        self.heartbeat_event = hardware.event_codes[wiring.soft_event(wiring.heartbeat)]

    def first_needs(self) -> "dict[str, TrialNeeds]":
        """What the session's first trial needs of each device, by which the board is set up."""
        task = self.sequence.task
        return self.compiler.needs(TrialSequence(task, self._setup.seed).draw(1))

    def check_same_board(self, hardware: Hardware) -> None:
        """Raise `LinkError` unless the trials suit the board that is there after a break."""
        if hardware != self.hardware:
            raise LinkError("another kind of board is on the port now")

    def connection_record(self, time_s: float, board: Board) -> ConnectedRecord:
        """The record of what the board is, and of how the task's names are wired to it."""
        hardware = board.hardware
        wiring = self.compiler.wiring
        account = BoardAccount(**asdict(hardware), minor_version=board.minor_version)
        rising = (self.event_names[hardware.rising_code(index)] for index in board.high_inputs)
        return ConnectedRecord(
            t=time_s,
            board=account,
            modules={str(port): answer.name for port, answer in board.modules.items()},
            events=wiring.events,
            outputs=wiring.outputs,
            high=[name for name in rising if name],
        )

    @property
    def can_start_paused(self) -> bool:
        """Whether a trial that is sent during a pause can be held in its first state."""
        return next(iter(self.sequence.task.states.values())).interruptible

    def drop_port(self, asked: str | None) -> str:
        """The port for a free drop; raises `InputError` if the task can give none there."""
        ports = list(self.compiler.wiring.drops)
        if not ports or not self.sequence.task.free_drop:
            raise InputError("this protocol has no free drop; give it a 'free_drop' volume")
        if asked is not None and asked not in ports:
            raise InputError(f"this protocol gives no water at '{asked}'{suggest(asked, ports)}")
        return asked or ports[0]

    def next_block(self, time_s: float, command: NextBlockCommand) -> NextBlockRecord:
        """End the running block; raises `InputError` if the protocol has none of that name."""
        name = self.sequence.next_block(command.blocks)
        return NextBlockRecord(time_s, name, self.next_number, command.by)

    def edit(self, time_s: float, command: SetCommand) -> tuple[EditRecord, str]:
        """Change parameters, and return the record and the answer that say from when.

        Raises `InputError`, with nothing changed, if the task would not pass its checks.
        """
        old = self.sequence.task
        valves = self._setup.valves
        overrides = {**old.overrides, **command.changes}
        task = checked_task(old.protocol, old.box, overrides, self.hardware, valves)
        for name in sorted(task.subject_reads - old.subject_reads):
            raise InputError(f"the session did not start with subject.{name}; give a plain value")
        compiler = Compiler(task, self.hardware, valves, self._setup.sync_seed, self.compiler)
        if compiler.wiring.drops != self.compiler.wiring.drops:
            raise InputError("the ports that give water cannot change during a session")
        self.compiler = compiler
        deferred = self.sequence.edit(task, command.changes)
        record = EditRecord(
            t=time_s,
            changes=dict(command.changes),
            trial=self.next_number,
            overrides=dict(task.overrides),
            parameters=parameters_of(task),
            limits=limits_of(task),
            deferred=tuple(deferred),
            by=command.by,
        )
        at_once = ", ".join(name for name in command.changes if name not in deferred)
        if not deferred:
            return record, f"changed from trial {self.next_number}"
        parts = [f"{at_once} from trial {self.next_number}"] if at_once else []
        parts += [f"{name} {when}" for name, when in deferred.items()]
        return record, f"changed {'; '.join(parts)}"
