"""Devices' commands as messages in the board's library.

A state sends one message to each module in one cycle, so neither an event nor a stop can come
between its bytes. With firmware 23 each trial brings the messages that it uses. It must bring them
all, since bringing any empties every library. Firmware 22 takes messages only while no trial runs,
so all that the task could send are worked out beforehand, and stored as the board is set up.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product

from rig.boards.bpod.encode import MAX_MESSAGE_BYTES
from rig.boards.machine import Message
from rig.boards.profiles import Hardware
from rig.devices.needs import Actions, TrialNeeds
from rig.errors import InputError
from rig.task.box import zero_message
from rig.task.equipment.actions import actions_of, pin_level
from rig.task.equipment.needs import outline_of
from rig.task.reading.box_parts import on_device
from rig.task.states import StatePlan, Switch
from rig.task.task import Task

PHASES = 32  # a device's bytes may depend on the trial's number, with a period that divides this
_MOST_COMBINATIONS = 512


class MessageLibrary:
    """The numbered messages that a board holds for each of a task's devices."""

    def __init__(self, task: Task, hardware: Hardware) -> None:
        self.trials_bring_messages = hardware.version >= 23
        self.most_cycles: dict[str, int] = {}  # that a state's messages take; "" for Rig's own
        self.overflowing: set[str] = set()  # the devices whose messages do not all fit
        self._box = task.box
        self._longest = min(hardware.message_bytes, MAX_MESSAGE_BYTES)
        self._places = zero_message(hardware) - 1
        self._stored = {device: self._foresee(task, device) for device in task.box.module_ports}

    @property
    def messages(self) -> list[Message]:
        """All that is to be stored on the board."""
        return [
            Message(self._box.module_ports[device], number, data)
            for device, stored in self._stored.items()
            for data, number in stored.items()
        ]

    def take_over(self, loaded: "MessageLibrary") -> None:
        """Go on with what the board already holds, after an edit. Raises `InputError`."""
        for device, stored in self._stored.items():
            if not stored.keys() <= loaded._stored[device].keys():
                raise InputError(
                    f"this needs new commands for '{device}', which firmware 22 cannot take "
                    "during a session"
                )
        self._stored = loaded._stored

    def number_of(self, device: str, data: bytes, brought: list[Message]) -> int:
        """The message that holds these bytes, stored or else added to those that a trial brings."""
        if data in self._stored[device]:
            return self._stored[device][data]
        port = self._box.module_ports[device]
        own = {each.data: each.index for each in brought if each.module == port}
        number = own.get(data, len(own) + 1)
        if not self.trials_bring_messages or number > self._places:
            raise InputError(f"it has no room for another command for '{device}'")
        if data not in own:
            brought.append(Message(port, number, data))
        return number

    def split(self, device: str, actions: Actions, needs: TrialNeeds) -> list[bytes]:
        """What a device is sent in each cycle, up to a state's entry.

        Commands stay whole if a message can hold them. Zeroing never comes last, so that an event
        from before it has arrived by the time the state listens.
        """
        kind = self._box.devices[device]
        line = kind.line_bytes(actions, needs)
        cycles: list[bytes] = []
        while line:
            size = 1 + kind.argument_bytes.get(line[0], len(line))
            command, line = line[:size], line[size:]
            if cycles and len(cycles[-1] + command) <= self._longest:
                command = cycles.pop() + command
            cycles += (
                command[n : n + self._longest] for n in range(0, len(command), self._longest)
            )
        if actions.zero and actions.watch and len(cycles) == 1:
            cycles.append(b"")
        return cycles

    def _foresee(self, task: Task, device: str) -> dict[bytes, int]:
        outline = outline_of(task, device)
        phases = [replace(outline, number=number) for number in range(PHASES)]
        found: dict[bytes, None] = {}
        split_before: dict[str, int] = {}
        for name, actions in _possible_actions(task, device):
            if (key := repr(actions)) not in split_before:
                lines = [self.split(device, actions, needs) for needs in phases]
                found |= {data: None for cycles in lines for data in cycles if data}
                split_before[key] = max(map(len, lines))
            self.most_cycles[name] = max(self.most_cycles.get(name, 1), split_before[key])
        if self.trials_bring_messages:
            return {}
        if len(found) > self._places:
            self.overflowing.add(device)
        return {data: number for number, data in enumerate(islice(found, self._places), 1)}


def _possible_actions(task: Task, device: str) -> Iterator[tuple[str, Actions]]:
    """All that each state could ask of a device, whatever is drawn. Rig's own are named ""."""
    first = next(iter(task.states), "")
    for state in (None, *task.states.values()):
        name = state.name if state else ""
        named = (word for play in state.cues.plays for word in play.kind.words) if state else ()
        plays = [[], *([sound] for sound in sorted(named))]
        beginnings = {False, bool(state) and name == first}
        choices = product(_possible_levels(task, device, state), plays, beginnings)
        for levels, sounds, begins in islice(choices, _MOST_COMBINATIONS):
            if actions := actions_of(task, state, levels, sounds, begins_trial=begins).get(device):
                yield name, actions


def _possible_levels(task: Task, device: str, state: StatePlan | None) -> Iterator[dict[str, int]]:
    outputs = {n: each for n, each in task.box.outputs.items() if on_device(each)[0] == device}
    paid = task.drop_ports
    if state:
        paid = sorted(state.reward.port.kind.words) if state.reward else []
    valves = [{}, *({f"{port}.valve": 1} for port in paid if f"{port}.valve" in outputs)]
    switches = [*task.always, *(state.switches if state else ())]
    options = [_settings_of(switch, outputs) for switch in switches]
    for parts in islice(product(*options, valves), _MOST_COMBINATIONS):
        yield {name: level for part in parts for name, level in part.items()}


def _settings_of(switch: Switch, outputs: Mapping[str, str]) -> list[dict[str, int]]:
    """What one switch can do to these outputs. A parameter may yet be edited to on or off."""
    level = switch.level
    levels = [level.value] if level.constant else []
    if not level.constant or level.text.isidentifier():
        levels += [0, 1]
    settings: list[dict[str, int]] = []
    for word, share in product(sorted(switch.name.kind.words), levels):
        name = word + switch.part
        setting = {name: pin_level(outputs[name], share)} if name in outputs else {}
        if setting not in settings:
            settings.append(setting)
    return settings or [{}]
