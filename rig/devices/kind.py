"""A kind of device: its settings in the box file, and what follows from them without any I/O."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rig.boards.link import Wire
from rig.devices.needs import Actions, TrialNeeds
from rig.errors import InputError
from rig.yamlfile import Section, Text

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

# One that is copied from a label or a listing often brings spaces along.
SerialNumber = Annotated[Text, AfterValidator(str.strip)]


class DeviceKind(Section):
    """One device of a box. A kind's fields are its keys in the box file.

    The defaults suit a device that does nothing, so a kind overrides only what it has.
    """

    kind: ClassVar[str]  # its name in box files and in the registry
    title: ClassVar[str]  # as messages call it, such as "HiFi module"
    can: ClassVar[frozenset[str]] = frozenset()  # of: play, zero, tell, and a threshold's tests
    # How many arguments each command on its line has, so that none is split between cycles.
    argument_bytes: ClassVar[Mapping[int, int]] = {}

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        """A new driver, for one session. Import anything heavy here, and no sooner."""
        raise NotImplementedError

    @property
    def wire(self) -> Wire | None:
        """How the computer reaches it. None if its driver needs no link."""
        return None

    @property
    def channels(self) -> Sequence[str]:
        """Its inputs and outputs, named as a board's are: `Port1`, `Valve1`, `PWM1`."""
        return ()

    @property
    def analog_channels(self) -> Sequence[str]:
        """The names of its analog inputs, on which protocols can set thresholds."""
        return ()

    def box_problems(self, devices: "Mapping[str, DeviceKind]") -> Iterator[str]:
        """Each reason why it does not go with the box's other devices."""
        return iter(())

    def problems(self, needs: TrialNeeds) -> Iterator[str]:
        """Each reason why it cannot meet these needs. Asked by the check, and before each trial."""
        return iter(())

    def real_problems(self, needs: TrialNeeds) -> Iterator[InputError]:
        """Further reasons that hold only on a real board, such as a missing calibration."""
        return iter(())

    def located(self, box_path: Path, name: str) -> Self:
        """Itself, with whatever is kept beside its box's file for the device of this name."""
        return self

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        """What the board must send it as a state is entered.

        Each new result costs a new layout of the trial, so let few depend on the trial's number.
        """
        return b""

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        """The event that each byte from it means in this trial.

        That is a threshold's name, a channel's edge such as `Port1In`, or a word of its own.
        """
        return {}

    def host_events(self, needs: TrialNeeds) -> Sequence[str]:
        """The events that its driver raises instead, by `Host.raise_event`."""
        return ()

    def board_commands(self, needs: TrialNeeds) -> Sequence[bytes]:
        """Commands that set up the board itself for it, each of which is acknowledged."""
        return ()


def _module_port(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, from 1")
    if isinstance(given, str):
        return given.lower().removeprefix("module").removeprefix("serial").strip(" _")
    return given


class ModuleKind(DeviceKind):
    """A Bpod module, which has a line to the board and a USB cable to the computer."""

    line_name: ClassVar[str]  # what it answers to the board's probe
    firmware: ClassVar[Sequence[int]]  # the versions that its driver speaks
    safe_bytes: ClassVar[bytes]  # on the line, these switch it off whatever was half sent

    module: Annotated[int, BeforeValidator(_module_port), Field(ge=1)]  # the board's module port
    serial_number: SerialNumber | None = None  # of its USB port, as `rig ports` shows it
    port: Text | None = None  # for a module that has no serial number

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if self.serial_number and self.port:
            raise ValueError("give its serial_number or its port, not both")
        return self

    @property
    def wire(self) -> Wire:
        from rig.devices.wires import SerialWire

        return SerialWire(self.serial_number, self.port, is_greeted=True)
