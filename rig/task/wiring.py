"""A task's names on one board: which event code is which, and the soft codes that Rig keeps."""

from dataclasses import replace

from rig.boards.bpod.driver import heartbeat_code
from rig.boards.profiles import Hardware
from rig.devices.needs import TrialNeeds
from rig.task.equipment.message_library import MessageLibrary
from rig.task.equipment.needs import event_name, outline_of
from rig.task.expressions.events import EVENTS
from rig.task.reading.box_parts import on_device
from rig.task.task import Task

SYNC_EVENT = "sync.start"
FRAME_EVENT = "camera.frame"
SYNC, CAMERA = "/sync", "/camera"  # Rig's own timers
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

    def __init__(
        self, task: Task, hardware: Hardware, loaded: MessageLibrary | None = None
    ) -> None:
        """`loaded` is what the board holds from before an edit.

        Raises `FileProblems` if the box does not fit the board.
        """
        box = self._box = task.box
        self.hardware = hardware
        settings = box.settings(hardware)
        self.library = MessageLibrary(task, hardware)
        if loaded:
            self.library.take_over(loaded)
        self.settings = replace(settings, messages=[*settings.messages, *self.library.messages])
        self.outputs = box.outputs
        self.timers = {name: n for n, name in enumerate([*task.timers, *own_timers(task)], 1)}
        self.counters = {name: n for n, name in enumerate(task.counters, 1)}
        # The board's name for each thing that raises events.
        self.channels = {
            **box.inputs,
            **{name: f"Serial{n}" for name, n in box.file.modules.items()},
            **{name: f"GlobalTimer{self.timers[name]}" for name in task.timers},
            **{name: f"GlobalCounter{n}" for name, n in self.counters.items()},
        }
        roles = box.sources | dict.fromkeys(task.timers, "timer")
        roles |= dict.fromkeys(self.counters, "counter")
        self.events = {
            f"{name}.{verb}": self._board_event(channel + _board_verb(channel, verb))
            for name, channel in self.channels.items()
            for verb in EVENTS[roles[name]]
        }
        for timer, event in ((SYNC, SYNC_EVENT), (CAMERA, FRAME_EVENT)):
            if timer in self.timers:
                self.events[event] = f"GlobalTimer{self.timers[timer]}_Start"
        self.events = {ours: e for ours, e in self.events.items() if e in hardware.event_codes}

        raised_by_host = [
            (device, event)
            for device, kind in box.devices.items()
            for event in kind.host_events(outline_of(task, device))
        ]
        self.device_codes = {each: code for code, each in enumerate(raised_by_host)}
        # Soft codes count from 0 here, and are handed out from the top.
        self.heartbeat = heartbeat_code(hardware)
        self.pause, self.resume = self.heartbeat - 1, self.heartbeat - 2
        self.drops = dict(zip(task.drop_ports, range(self.resume - 1, -1, -1), strict=False))

    def _board_event(self, event: str) -> str:
        """An edge on a device reaches the board as a byte on that device's line."""
        device, own = on_device(event)
        if not device:
            return event
        raised = self._box.devices[device].events(TrialNeeds()).items()
        return next((self._line_event(device, n) for n, name in raised if name == own), "")

    def _line_event(self, device: str, number: int) -> str:
        """A module's events are bytes. Any other device is the board's own Flex I/O."""
        if device in self._box.module_ports:
            return f"Serial{self._box.module_ports[device]}_{number}"
        first = self.hardware.event_codes.get("Flex1High")
        return "" if first is None else self.hardware.event_names[first + number - 1]

    def device_events(self, device: str, needs: TrialNeeds) -> dict[str, str]:
        """The protocol's name for each of the board's events that a device causes in a trial."""
        kind = self._box.devices[device]
        found = {self._line_event(device, n): own for n, own in kind.events(needs).items()}
        for own in kind.host_events(needs):
            found[self.soft_event(self.device_codes[device, own])] = own
        named = set(self.events.values())
        return {
            event: event_name(device, own)
            for event, own in found.items()
            if event in self.hardware.event_codes and event not in named
        }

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


def own_timers(task: Task) -> list[str]:
    """The timers that Rig adds: for sync pulses, a camera, and each dispenser that takes pulses."""
    file = task.box.file
    steppers = [f"{port}.pump" for port, pump in file.pumps.items() if pump.step]
    pulsed = [*steppers, *(f"{name}.feeder" for name in file.feeders)]
    return [
        *([SYNC] if file.sync else []),
        *([CAMERA] if file.camera else []),
        *(name for name in pulsed if name in task.outputs_used),
    ]


def _board_verb(channel: str, verb: str) -> str:
    if on_device(channel)[1].startswith("Port"):  # a port's beam line can serve as a plain input
        verb = {"rise": "in", "fall": "out"}.get(verb, verb)
    return _BOARD_VERBS.get(verb, f"_{verb}")
