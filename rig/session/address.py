"""Which board a session runs on."""

from msgspec import Struct

from rig.boards import discovery
from rig.boards.link import SerialLink, is_emulated
from rig.task.box import Box


class Address(Struct, frozen=True):
    """Where to find a board."""

    port: str
    serial_number: str | None  # by which the board is found again if its port changes

    @property
    def emulated(self) -> bool:
        """Whether a program, and so no board, is at the other end."""
        return is_emulated(self.port)

    def require_state_machine(self) -> None:
        """Raise `PortUnavailable` if a module may be here. For a board that no box file names."""
        if not self.emulated:
            discovery.require_state_machine(self.port)

    def link(self) -> SerialLink:
        """An unopened link, which looks for the board anew at each opening."""
        return SerialLink(self._locate, discovery.may_be_arduino)

    def _locate(self) -> str:
        if self.serial_number and discovery.serial_number_of(self.port) != self.serial_number:
            return discovery.port_of(self.serial_number)
        return self.port


def address_of(box: Box, port: str | None = None) -> Address:
    """The port that is given, else the board that the box file names, else the only one."""
    if not port and box.file.serial_number:
        return Address(discovery.port_of(box.file.serial_number), box.file.serial_number)
    port = port or box.file.port or discovery.only_board().port
    return Address(port, None if is_emulated(port) else discovery.serial_number_of(port))
