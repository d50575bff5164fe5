"""All that a session starts from, whether it is new or resumed."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from rig import __version__
from rig.journal.header import Limits, Notes
from rig.journal.records import FORMAT, HeaderRecord, Record
from rig.session.rules import Ending
from rig.task.box import parse_box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol
from rig.task.reading.versions import version_of
from rig.task.task import Task
from rig.task.trial_sequence import TrialSequence
from rig.task.valves import Valves


def new_seed() -> int:
    """A seed that is short enough to type."""
    return secrets.randbelow(10**9)


def local_time() -> datetime:
    """Now, with the offset from UTC."""
    return datetime.now().astimezone()


@dataclass(frozen=True)
class Setup:
    """What is to be run, for whom, and with which valves and seeds."""

    task: Task
    valves: Valves
    subject: str
    simulated: bool
    seed: int = field(default_factory=new_seed)
    # Apart from the seed, so that two animals run on one seed get different sync pulses.
    sync_seed: int = field(default_factory=new_seed)
    # Whatever else should be on record, such as the port, the stage or the virtual mouse.
    notes: Notes = field(default_factory=Notes)
    started: datetime = field(default_factory=local_time)
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def header(self) -> HeaderRecord:
        """The journal's first record, from which `from_header` makes this again."""
        task = self.task
        return HeaderRecord(
            t=0.0,
            format=FORMAT,
            rig=__version__,
            id=self.id,
            started=self.started.isoformat(timespec="milliseconds"),
            subject=self.subject,
            simulated=self.simulated,
            seed=self.seed,
            sync_seed=self.sync_seed,
            protocol=task.protocol.name,
            protocol_version=version_of(task.protocol),
            about=task.about,
            sources=_sources_of(task),
            columns=task.columns,
            overrides=dict(task.overrides),
            parameters=parameters_of(task),
            limits=limits_of(task),
            box=task.box.name,
            box_text=task.box.document.text,
            valves=self.valves,
            notes=self.notes,
            gives_food=task.gives_food,
            session_values=tuple(task.session_values),
        )

    @classmethod
    def from_header(cls, header: HeaderRecord) -> "Setup":
        """The setup that a journal began with."""
        protocol = Protocol(
            header.protocol, header.sources, missing_is_false=not header.protocol_version
        )
        box = parse_box(header.box, header.box_text)
        return cls(
            checked_task(protocol, box, header.overrides),
            header.valves,
            header.subject,
            header.simulated,
            header.seed,
            header.sync_seed,
            header.notes,
            datetime.fromisoformat(header.started),
            header.id,
        )


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a session has got as a process takes it up: nowhere, unless it is resumed."""

    sequence: TrialSequence
    opening: list[Record]  # to write once the board answers: the header, or the marks of a break
    next_number: int = 1
    counted_ul: float = 0.0  # against its cap
    counted_pellets: int = 0
    used_s: float = 0.0  # of its time limit
    elapsed_s: float = 0.0  # on its time line, by now
    last_end_s: float | None = None  # when the board was last heard
    ending: Ending | None = None  # if its last trial was meant to end it
    of_devices: Sequence[Record] = ()  # the records so far that name a device

    @classmethod
    def at_start(cls, setup: Setup) -> "Progress":
        """That of a new session."""
        return cls(sequence=TrialSequence(setup.task, setup.seed), opening=[setup.header()])


def _sources_of(task: Task) -> tuple[tuple[str, str], ...]:
    """Sound files lie beside their protocol, and a session may be resumed from another folder."""
    if not any(sound.has_file for sound in task.sounds.values()):
        return task.protocol.sources
    return tuple((str(Path(file).absolute()), text) for file, text in task.protocol.sources)


def parameters_of(task: Task) -> dict[str, str]:
    """Every parameter as the journal has it: as text, with its unit."""
    return {name: parameter.text for name, parameter in task.parameters.items()}


def limits_of(task: Task) -> Limits:
    """The stop limits as the journal has them."""
    stop = task.stop
    return Limits(
        idle_s=stop.idle_s, trials=stop.trials, duration_s=stop.duration_s, water_ul=stop.water_ul
    )
