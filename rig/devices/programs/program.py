"""A program or a serial device that states tell things, one way."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from rig.boards.link import Wire
from rig.devices.kind import DeviceKind, SerialNumber
from rig.yamlfile import Seconds, Text

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

THIS_COMPUTER = "127.0.0.1"
_OSC_KEYS = frozenset(["addresses", "whole"])
_SERIAL_KEYS = frozenset(["baud", "lines", "line_end", "wake_up"])


def _host_and_port(given: object) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([\w.-]{1,253}):)?([0-9]{1,5})", str(given).strip(), re.ASCII)
    if not match or not 1 <= int(match[2]) <= 65535:
        raise ValueError(f"'{given}' is not a UDP port such as 7110, or 192.168.1.20:7110")
    return match[1] or THIS_COMPUTER, int(match[2])


def _osc_address(given: str) -> str:
    if not re.fullmatch(r"(?:/[\w.+-]+)+", given, re.ASCII):
        raise ValueError(f"'{given}' is not an OSC address such as /stimulus/contrast")
    return given


def _one_line(given: str) -> str:
    if not given.isprintable():
        raise ValueError("it must be one line of text; line_end says how lines end")
    return given


def _lower(given: object) -> object:
    return given.lower() if isinstance(given, str) else given


Destination = Annotated[
    tuple[str, int],
    BeforeValidator(_host_and_port),
    WithJsonSchema({"type": ["integer", "string"]}),
]


class OutsideProgram(DeviceKind):
    """Where messages go: by OSC to a UDP port, or as lines of text to a serial port."""

    kind: ClassVar[str] = "program"
    title: ClassVar[str] = "program"
    can: ClassVar[frozenset[str]] = frozenset(["tell"])

    osc: Destination | None = None
    addresses: dict[str, Annotated[str, AfterValidator(_osc_address)]] = {}  # in place of /NAME
    whole: list[str] = []  # the numbers that go as int32, and not as float32

    serial_number: SerialNumber | None = None
    port: Text | None = None
    baud: Annotated[int, Field(ge=300, le=12_000_000)] = 115_200
    # A line of its own for a value, which stands in place of {}.
    lines: dict[str, Annotated[Text, AfterValidator(_one_line)]] = {}
    line_end: Annotated[Literal["lf", "crlf", "cr"], BeforeValidator(_lower)] = "lf"
    wake_up: Annotated[Seconds, Field(le=10)] = 2.0  # opening its port restarts an Arduino

    @model_validator(mode="after")
    def _reached_one_way(self) -> Self:
        if sum(map(bool, (self.osc, self.serial_number, self.port))) != 1:
            raise ValueError("give one of osc, serial_number and port")
        if stray := sorted(self.model_fields_set & (_SERIAL_KEYS if self.osc else _OSC_KEYS)):
            raise ValueError(f"'{stray[0]}' is only for {'a serial device' if self.osc else 'OSC'}")
        return self

    @property
    def wire(self) -> Wire:
        from rig.devices.programs.osc import UdpWire
        from rig.devices.wires import SerialWire

        if self.osc:
            return UdpWire(*self.osc)
        return SerialWire(self.serial_number, self.port, self.baud)

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.programs.program_driver import ProgramDriver

        return ProgramDriver(self, host)
