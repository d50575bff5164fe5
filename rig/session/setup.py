"""All that a session starts from, and its form as the journal's first record."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from rig import __version__
from rig.journal.file import FORMAT, Record
from rig.task.box import parse_box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol
from rig.task.task import Task
from rig.task.valves import Curve, Valves


def new_seed() -> int:
    return secrets.randbelow(10**9)


def local_time() -> datetime:
    return datetime.now().astimezone()


@dataclass(frozen=True)
class Setup:
    task: Task
    valves: Valves
    subject: str
    simulated: bool
    seed: int = field(default_factory=new_seed)
    # Apart from the seed, so that two animals run on one seed get different sync pulses.
    sync_seed: int = field(default_factory=new_seed)
    # Whatever else should be on record, such as the port, the stage or the virtual mouse.
    notes: Mapping[str, Any] = field(default_factory=dict)
    started: datetime = field(default_factory=local_time)
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def header(self) -> Record:
        task = self.task
        return {
            "type": "header",
            "t": 0.0,
            "format": FORMAT,
            "rig": __version__,
            "id": self.id,
            "started": self.started.isoformat(timespec="milliseconds"),
            "subject": self.subject,
            "simulated": self.simulated,
            "seed": self.seed,
            "sync_seed": self.sync_seed,
            "protocol": task.protocol.name,
            "about": task.about,
            "sources": task.protocol.sources,
            "columns": task.columns,
            **settings_of(task),
            "box": task.box.name,
            "box_text": task.box.document.text,
            "valves": asdict(self.valves),
            "notes": dict(self.notes),
        }

    @classmethod
    def from_header(cls, header: Record) -> "Setup":
        protocol = Protocol(header["protocol"], tuple(map(tuple, header["sources"])))
        box = parse_box(header["box"], header["box_text"])
        curves = {port: Curve(**curve) for port, curve in header["valves"]["curves"].items()}
        return cls(
            checked_task(protocol, box, header["overrides"]),
            Valves(curves, header["valves"]["fixed_time_s"]),
            header["subject"],
            header["simulated"],
            header["seed"],
            header["sync_seed"],
            header["notes"],
            datetime.fromisoformat(header["started"]),
            header["id"],
        )


def settings_of(task: Task) -> Record:
    """What an edit during the session can change."""
    stop = task.stop
    return {
        "overrides": dict(task.overrides),
        "parameters": {name: parameter.text for name, parameter in task.parameters.items()},
        "limits": {
            "idle_s": stop.idle_s,
            "trials": stop.trials,
            "duration_s": stop.duration_s,
            "water_ul": stop.water_ul,
        },
    }
