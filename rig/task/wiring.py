"""A task's names on one board: which event code is which, and the soft codes that Rig keeps."""

from rig.boards.bpod.driver import heartbeat_code
from rig.boards.profiles import Hardware
from rig.task.expressions.scope import EVENTS
from rig.task.task import Task

SYNC_EVENT = "sync.start"
_BOARD_VERBS = {
    "in": "In",
    "out": "Out",
    "rise": "High",
    "fall": "Low",
    "start": "_Start",
    "end": "_End",
    "reached": "_End",
}


class Wiring:
    """Translates a task's names into one board's channels, events and soft codes."""

    def __init__(self, task: Task, hardware: Hardware) -> None:
        """Raises `FileProblems` if the box does not fit the board."""
        box = task.box
        self.hardware = hardware
        self.settings = box.settings(hardware)
        self.outputs = box.outputs
        self.timers = {name: n for n, name in enumerate(task.timers, 1)}
        self.counters = {name: n for n, name in enumerate(task.counters, 1)}
        # The board's name for each thing that raises events.
        self.channels = {
            **box.inputs,
            **{name: f"Serial{n}" for name, n in box.file.modules.items()},
            **{name: f"GlobalTimer{n}" for name, n in self.timers.items()},
            **{name: f"GlobalCounter{n}" for name, n in self.counters.items()},
        }
        roles = box.sources | dict.fromkeys(self.timers, "timer")
        roles |= dict.fromkeys(self.counters, "counter")
        self.events = {
            f"{name}.{verb}": channel + _board_verb(channel, verb)
            for name, channel in self.channels.items()
            for verb in EVENTS[roles[name]]
        }
        if box.file.sync:
            self.events[SYNC_EVENT] = f"GlobalTimer{len(self.timers) + 1}_Start"
        self.events = {ours: e for ours, e in self.events.items() if e in hardware.event_codes}

        # Soft codes count from 0 here, and are handed out from the top.
        self.heartbeat = heartbeat_code(hardware)
        self.pause, self.resume = self.heartbeat - 1, self.heartbeat - 2
        self.drops = dict(zip(task.drop_ports, range(self.resume - 1, -1, -1), strict=False))

    def names_by_code(self) -> list[str | None]:
        """The name that each event has in the tables. The board's own bookkeeping has none."""
        hardware = self.hardware
        ours = {board: name for name, board in self.events.items()}
        # A module that the box file does not name can still speak.
        ours = {name: name for name in hardware.event_names if name.startswith("Serial")} | ours
        return [ours.get(name) for name in hardware.event_names] + [None] * (255 - hardware.tup)

    def soft_event(self, code: int) -> str:
        """The board's name for the event that a soft code raises. Names count from 1."""
        return f"SoftCode{code + 1}"


def _board_verb(channel: str, verb: str) -> str:
    if channel.startswith("Port"):  # a port's beam line can serve as a plain input
        verb = {"rise": "in", "fall": "out"}.get(verb, verb)
    return _BOARD_VERBS.get(verb, f"_{verb}")
