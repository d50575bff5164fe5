"""A box file: the names that protocols use, and where each is wired on a board or a device."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator

from rig import shipped
from rig.boards.board_ids import from_typed
from rig.boards.bpod.handshake import BoardSettings
from rig.boards.machine import Message
from rig.boards.profiles import DEFAULT_BOARD, Hardware, board_named
from rig.devices.needs import TrialNeeds
from rig.errors import InputError, suggest
from rig.named_files import find_file
from rig.task.expressions.scope import check_name
from rig.task.expressions.values import Mistake
from rig.task.reading import box_parts
from rig.task.reading.box_parts import Channel, Number, Pin, Place, channel_at, on_device
from rig.yamlfile import Document, FileProblems, Location, Section, Text, parse_yaml, read_yaml

if TYPE_CHECKING:
    from rig.devices.kind import DeviceKind

BOXES = shipped.CONFIGS / "boxes"
BOX_FOLDERS = (BOXES, BOXES / "library")
_VALVES_PER_MODULE = 100  # in the numbers under which calibrations are kept
_PUMPS_FROM = 1000

BoardId = Annotated[Text, AfterValidator(from_typed)]
Board = Annotated[Text, AfterValidator(str.lower)]
Settings = dict[str, Any]  # checked by the kind of device that they are for


class BoxFile(Section):
    """The keys of a box file, with each channel in the board's own spelling."""

    format: Literal[1]
    about: Text = ""
    serial_number: BoardId | None = None  # of the board, as `rig ports` shows it
    port: Text | None = None  # for a board that has no serial number
    board: Board = DEFAULT_BOARD  # what `rig check` and `rig simulate` assume
    ports: dict[str, Place] = {}  # each has a beam, a light and a valve
    inputs: dict[str, Channel] = {}  # other sensors: the channel of each
    outputs: dict[str, box_parts.NamedOutput] = {}  # other actuators, and valves that give no water
    modules: dict[str, Number] = {}  # the module port of each that is sent plain bytes
    pumps: dict[str, box_parts.Pump] = {}  # by the port whose water each gives
    feeders: dict[str, box_parts.Feeder] = {}
    camera: box_parts.Camera | None = None
    devices: dict[str, Settings] = {}  # name: {kind: its settings}
    speaker: Settings | None = None  # short for the device of that name
    wheel: Settings | None = None  # likewise
    programs: dict[str, Settings] = {}  # short for devices of the kind `program`
    recorders: dict[str, Settings] = {}  # and of the kind `recorder`
    latch: Pin | None = None  # the spare input that ends trials; by default the last
    sync: Pin | None = None  # irregular pulses, for aligning another recorder
    state_line: Pin | None = None  # toggles at each change of state


@dataclass(frozen=True)
class Box:
    """A checked box file, which turns a protocol's names into a board's channels."""

    name: str
    document: Document  # the file as written, for pointing at lines
    file: BoxFile
    devices: Mapping[str, "DeviceKind"] = field(default_factory=dict)  # the settings, by name
    device_places: Mapping[str, Location] = field(default_factory=dict)  # in the file

    @property
    def sources(self) -> dict[str, str]:
        """What can raise an event, and what each is."""
        roles = ("port", "input", "module")
        return (
            {name: role for role in roles for name in getattr(self.file, f"{role}s")}
            | dict.fromkeys(self.device_events, "device")
            | {name: "wheel" for name, kind in self.devices.items() if "zero" in kind.can}
            | dict.fromkeys(self.analog_channels, "channel")
        )

    @cached_property
    def device_events(self) -> dict[str, tuple[str, ...]]:
        """The events that devices raise under their own names, such as `speaker.playing`."""
        needs = TrialNeeds()
        found = {
            name: (*kind.events(needs).values(), *kind.host_events(needs))
            for name, kind in self.devices.items()
            if not kind.channels
        }
        return {name: words for name, words in found.items() if words}

    @cached_property
    def analog_channels(self) -> dict[str, str]:
        """The device that reads each named analog channel."""
        return {each: name for name, kind in self.devices.items() for each in kind.analog_channels}

    @cached_property
    def module_ports(self) -> dict[str, int]:
        """The board's module port for each device that has a line to it."""
        ports = {name: getattr(kind, "module", 0) for name, kind in self.devices.items()}
        return {name: port for name, port in ports.items() if port}

    @property
    def inputs(self) -> dict[str, str]:
        """The channel behind each port and input. See `on_device` for one on a device."""
        beams = {name: channel_at(place, "Port") for name, place in self.file.ports.items()}
        return beams | self.file.inputs

    @cached_property
    def outputs(self) -> dict[str, str]:
        """The channel behind `left.light`, `left.valve`, `tray.pump` and each named output."""
        file = self.file
        parts = {}
        for name, place in file.ports.items():
            parts[f"{name}.light"] = channel_at(place, "PWM")
            if name in file.pumps:
                parts[f"{name}.pump"] = file.pumps[name].channel
            elif name in self.water_ports:
                parts[f"{name}.valve"] = channel_at(place, "Valve")
        parts |= {f"{name}.feeder": feeder.output for name, feeder in file.feeders.items()}
        return parts | {name: output.channel for name, output in file.outputs.items()}

    @cached_property
    def water_ports(self) -> dict[str, int]:
        """The ports that can give water, each with the number that its calibration is kept under.

        That is the valve's number on the board. A port array's valves and pumps have numbers
        apart, so that neither inherits the curve of another dispenser.
        """
        plain = {output.channel for output in self.file.outputs.values()}
        numbers = {}
        for name, place in self.file.ports.items():
            device, port = on_device(str(place))
            number = _VALVES_PER_MODULE * self.module_ports.get(device, 0) + int(port)
            if name in self.file.pumps:
                numbers[name] = _PUMPS_FROM + number
            elif channel_at(place, "Valve") not in plain:
                numbers[name] = number
        return numbers

    def channels(self) -> Iterator[tuple[Location, str, str]]:
        """Each wire of the box: (where in the file, `input` or `output`, the channel)."""
        file = self.file
        for name, place in file.ports.items():
            yield ("ports", name), "input", channel_at(place, "Port")
            yield ("ports", name), "output", channel_at(place, "PWM")
        yield from ((("inputs", name), "input", each) for name, each in file.inputs.items())
        yield from ((("outputs", n), "output", each.channel) for n, each in file.outputs.items())
        yield from ((("modules", name), "output", f"Serial{n}") for name, n in file.modules.items())
        for name, port in self.module_ports.items():
            yield self.device_places[name], "output", f"Serial{port}"
        yield from ((("pumps", name), "output", each.channel) for name, each in file.pumps.items())
        yield from ((("feeders", n), "output", each.output) for n, each in file.feeders.items())
        if file.camera:
            yield ("camera",), "output", file.camera.output
        for key, side in (("latch", "input"), ("sync", "output"), ("state_line", "output")):
            if channel := getattr(file, key):
                yield (key,), side, channel

    def settings(self, hardware: Hardware) -> BoardSettings:
        """How to set up a board for this box; raises `FileProblems` if it does not fit."""
        names = {"input": hardware.input_names, "output": hardware.output_names}
        hint = f"; it has {hardware.inputs.count('P')} ports"
        if "board" not in self.file.model_fields_set and hardware == board_named(self.file.board):
            hint = f"; {self.file.board} is assumed unless 'board' names another"
        problems = {
            where: self.document.problem(where, f"the board has no {side} {channel}{hint}")
            for where, side, channel in reversed(list(self.channels()))
            if channel not in names[side] and not on_device(channel)[0]
        }
        if not hardware.capabilities.drives_modules:
            message = "this board's module ports are too slow for Bpod modules"
            places = (self.device_places[name] for name in self.module_ports)
            problems |= {where: self.document.problem(where, message) for where in places}
        for name, kind in self.devices.items():
            if kind.kind == "flex" and not hardware.capabilities.has_flex_channels:
                where = self.device_places[name]
                message = "the board has no Flex I/O; a state machine 2+ is 'board: r2plus-v23'"
                problems[where] = self.document.problem(where, message)
        spare = [
            name
            for letter, name in zip(hardware.inputs, hardware.input_names, strict=True)
            if letter in "BWP" and name not in self.inputs.values()
        ]
        if not spare:
            message = "every input of the board is in use, and Rig needs one spare to end trials"
            problems["latch",] = self.document.problem(("ports",), message)
        line = self.file.state_line
        if line and not hardware.capabilities.has_state_line:
            message = "this board has no state line; 'sync' works on every board"
            problems["state_line",] = self.document.problem(("state_line",), message)
        if problems:
            raise FileProblems(problems.values())
        own_inputs = (each for each in self.inputs.values() if not on_device(each)[0])
        module_ports = [*self.file.modules.values(), *self.module_ports.values()]
        return BoardSettings(
            enabled=sorted(map(hardware.input_names.index, own_inputs)),
            latch=hardware.input_names.index(self.file.latch or spare[-1]),
            sync=(hardware.output_names.index(line), 1) if line else (255, 0),
            messages=[Message(port, zero_message(hardware), b"\0") for port in module_ports],
        )


def zero_message(hardware: Hardware) -> int:
    """The number of the library message that stands for byte 0 on this board.

    A state sends byte n as message n. It cannot send message 0, so the last holds byte 0.
    """
    return hardware.capabilities.module_messages - 1


def load_box(name: str | Path, folders: Sequence[Path] = ()) -> Box:
    """Find a box file by path or name, and check it. Raises `FileProblems` for its mistakes.

    `folders` are searched before the shipped boxes.
    """
    path = find_file(str(name), [*folders, *BOX_FOLDERS], "box")
    box = _checked(path.stem, read_yaml(path))
    return replace(box, devices={n: kind.located(path, n) for n, kind in box.devices.items()})


def parse_box(name: str, text: str) -> Box:
    """Check a box file's text, such as the copy in a journal. Raises `FileProblems`."""
    return _checked(name, parse_yaml(text, f"{name}.yaml"))


def _checked(name: str, document: Document) -> Box:
    file = document.validate(BoxFile)
    box = Box(name, document, file, *_read_devices(file, document))
    if problems := document.problems or [document.problem(*each) for each in _mistakes(box)]:
        raise FileProblems(problems)
    return box


def _device_entries(file: BoxFile) -> Iterator[tuple[Location, Settings]]:
    """Each device's place in the file, which ends with its name, and its `{kind: settings}`."""
    yield from ((("devices", name), entry) for name, entry in file.devices.items())
    for key in ("speaker", "wheel"):
        if (entry := getattr(file, key)) is not None:
            yield (key,), entry
    for kind in ("program", "recorder"):
        for name, settings in getattr(file, f"{kind}s").items():
            yield (f"{kind}s", name), {kind: settings}


def _read_devices(
    file: BoxFile, document: Document
) -> tuple[dict[str, "DeviceKind"], dict[str, Location]]:
    """The settings and the place of each device. Mistakes go into the document's problems."""
    devices = {}
    places: dict[str, Location] = {}
    for where, entry in _device_entries(file):
        from rig.devices.registry import kind_named

        name = str(where[-1])
        try:
            if places.setdefault(name, where) != where:
                raise InputError(f"the name '{name}' is already used under '{places[name][0]}'")
            if len(entry) != 1:
                raise InputError("name one kind, with its settings inside: {hifi: {module: 1}}")
            ((kind, given),) = entry.items()
            settings = document.section(kind_named(kind), given or {}, (*where, kind))
        except InputError as error:
            document.problems.append(document.problem(where, str(error)))
            continue
        if settings:
            devices[name] = settings
    return devices, places


def _mistakes(box: Box) -> Iterator[tuple[Location, str]]:
    try:
        board_named(box.file.board)
    except InputError as error:
        yield ("board",), str(error)
    wired: dict[tuple[str, str], Location] = {}
    for where, side, channel in box.channels():
        first = wired.setdefault((side, channel), where)
        is_second_report = where[0] == "ports" and side == "output"
        if first != where and not is_second_report:
            yield where, f"{side} {channel} is already used for '{first[-1]}'"
        elif not is_second_report and (missing := _missing_on_device(box, side, channel)):
            yield where, missing
    yield from _name_mistakes(box)
    owners = {box.file.serial_number: "the board"}
    for name, kind in box.devices.items():  # one's greeting can open another's valves
        number = getattr(kind, "serial_number", None)
        if number and (owner := owners.setdefault(number, f"'{name}'")) != f"'{name}'":
            yield box.device_places[name], f"{number} is already the serial_number of {owner}"
    for name, kind in box.devices.items():
        yield from ((box.device_places[name], text) for text in kind.box_problems(box.devices))
    for port in box.file.pumps.keys() - box.file.ports.keys():
        hint = suggest(port, box.file.ports) or f"; add '{port}' to 'ports'"
        yield ("pumps", port), f"a pump has the name of the port where its water comes out{hint}"
    for name, needed, what in (("speaker", "play", "plays sounds"), ("wheel", "zero", "turns")):
        if getattr(box.file, name) and needed not in box.devices[name].can:
            yield (name,), f"a {box.devices[name].title} is not a device that {what}"


def _missing_on_device(box: Box, side: str, channel: str) -> str:
    device, own = on_device(channel)
    if not device:
        return ""
    if device not in box.devices:
        hint = suggest(device, box.devices) or "; name it under 'devices'"
        return f"unknown device '{device}'{hint}"
    kind = box.devices[device]
    if own not in kind.channels or own.startswith("Port") != (side == "input"):
        return f"the {kind.title} '{device}' has no {side} {own}"
    return ""


def _name_mistakes(box: Box) -> Iterator[tuple[Location, str]]:
    sections = ("ports", "inputs", "outputs", "modules", "feeders")
    names: list[tuple[str, Location]] = [
        (name, (section, name)) for section in sections for name in getattr(box.file, section)
    ]
    names += box.device_places.items()
    for device, kind in box.devices.items():
        names += ((name, (*box.device_places[device], kind.kind)) for name in kind.analog_channels)
    named: dict[str, Location] = {}
    for name, where in names:
        first = named.setdefault(name, where)
        feeds_a_port = (first[0], where[0]) == ("ports", "feeders")
        if first != where and not feeds_a_port:
            yield where, f"the name '{name}' is already used under '{first[0]}'"
        try:
            check_name(name)
        except Mistake as mistake:
            yield where, str(mistake)
