"""A box file: the names that protocols use, and where each is wired on a board."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rig import shipped
from rig.boards.bpod.handshake import BoardSettings
from rig.boards.machine import Message
from rig.boards.profiles import DEFAULT_BOARD, Hardware, board_named
from rig.errors import InputError
from rig.named_files import find_file
from rig.task.expressions.scope import check_name
from rig.task.expressions.values import Mistake
from rig.yamlfile import Document, FileProblems, Location, Section, Text, parse_yaml, read_yaml

BOXES = shipped.CONFIGS / "boxes"
_STEMS = {stem.lower(): stem for stem in ("BNC", "Wire", "Port", "PWM")}


def _channel(given: object) -> str:
    """`bnc 1` is `BNC1`."""
    match = re.fullmatch(r"([a-z]+)[ _]?([1-9][0-9]?)", str(given).strip().lower())
    if not match or match[1] not in _STEMS:
        raise ValueError(f"'{given}' is not a channel such as BNC1, Wire2, Port4 or PWM4")
    return _STEMS[match[1]] + match[2]


def _port_number(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, from 1")
    return re.sub(r"(?i)^(port|module|serial)[ _]?", "", given) if isinstance(given, str) else given


Channel = Annotated[str, BeforeValidator(_channel)]
Board = Annotated[Text, AfterValidator(str.lower)]
Number = Annotated[int, BeforeValidator(_port_number), Field(ge=1)]


class BoxFile(Section):
    """The keys of a box file, with each channel in the board's own spelling."""

    format: Literal[1]
    about: Text = ""
    serial_number: Text | None = None  # of the board, as `rig ports` shows it
    port: Text | None = None  # for a board that has no serial number
    board: Board = DEFAULT_BOARD  # what `rig check` and `rig simulate` assume
    ports: dict[str, Number] = {}  # each has a beam, a light and a valve
    inputs: dict[str, Channel] = {}  # other sensors: the channel of each
    outputs: dict[str, Channel] = {}  # other actuators: the channel of each
    modules: dict[str, Number] = {}  # the module port of each
    latch: Channel | None = None  # the spare input that ends trials; by default the last
    sync: Channel | None = None  # irregular pulses, for aligning another recorder
    state_line: Channel | None = None  # toggles at each change of state


@dataclass(frozen=True)
class Box:
    """A checked box file, which turns a protocol's names into a board's channels."""

    name: str
    document: Document  # the file as written, for pointing at lines
    file: BoxFile

    @property
    def sources(self) -> dict[str, str]:
        """What can raise an event, and what each is."""
        roles = ("port", "input", "module")
        return {name: role for role in roles for name in getattr(self.file, f"{role}s")}

    @property
    def inputs(self) -> dict[str, str]:
        """The board's input behind each port and input."""
        return {name: f"Port{n}" for name, n in self.file.ports.items()} | self.file.inputs

    @property
    def outputs(self) -> dict[str, str]:
        """The board's output behind `left.light`, `left.valve` and each named output."""
        return {
            f"{name}.{part}": f"{stem}{number}"
            for name, number in self.file.ports.items()
            for part, stem in (("light", "PWM"), ("valve", "Valve"))
        } | self.file.outputs

    def channels(self) -> Iterator[tuple[Location, str, str]]:
        """Each wire of the box: (where in the file, `input` or `output`, the board's name)."""
        file = self.file
        for name, number in file.ports.items():
            yield ("ports", name), "input", f"Port{number}"
            yield ("ports", name), "output", f"PWM{number}"
        yield from ((("inputs", name), "input", each) for name, each in file.inputs.items())
        yield from ((("outputs", name), "output", each) for name, each in file.outputs.items())
        yield from ((("modules", name), "output", f"Serial{n}") for name, n in file.modules.items())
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
            if channel not in names[side]
        }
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
        return BoardSettings(
            enabled=sorted(map(hardware.input_names.index, self.inputs.values())),
            latch=hardware.input_names.index(self.file.latch or spare[-1]),
            sync=(hardware.output_names.index(line), 1) if line else (255, 0),
            messages=[
                Message(n, zero_message(hardware), b"\0") for n in self.file.modules.values()
            ],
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
    path = find_file(str(name), [*folders, BOXES], "box")
    return _checked(path.stem, read_yaml(path))


def parse_box(name: str, text: str) -> Box:
    """Check a box file's text, such as the copy in a journal. Raises `FileProblems`."""
    return _checked(name, parse_yaml(text, f"{name}.yaml"))


def _checked(name: str, document: Document) -> Box:
    box = Box(name, document, document.validate(BoxFile))
    if problems := [document.problem(*mistake) for mistake in _mistakes(box)]:
        raise FileProblems(problems)
    return box


def _mistakes(box: Box) -> Iterator[tuple[Location, str]]:
    try:
        board_named(box.file.board)
    except InputError as error:
        yield ("board",), str(error)
    wired: dict[tuple[str, str], Location] = {}
    named: dict[str, Location] = {}
    for where, side, channel in box.channels():
        name = str(where[-1])
        if (first := wired.setdefault((side, channel), where)) != where:
            if where[0] != "ports" or side == "input":
                yield where, f"{side} {channel} is already used for '{first[-1]}'"
        elif len(where) == 2 and named.setdefault(name, where) != where:
            yield where, f"the name '{name}' is already used under '{named[name][0]}'"
        try:
            check_name(name)
        except Mistake as mistake:
            yield where, str(mistake)
