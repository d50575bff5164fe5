"""The valve driver module: eight valves, with no timer and no events."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from rig.boards.bpod.stream import LinkError
from rig.devices.driver import DeviceDriver, Host, Stage
from rig.devices.kind import ModuleKind
from rig.devices.needs import Actions, TrialNeeds

VALVES = 8
SET_VALVES = b"B"  # the one command that does not depend on what went before
_SHUT_ALL = SET_VALVES + b"\0"
_HANDSHAKE = b"\xff"
_GREETING = b"\xfe"
_GREETING_BYTES = 5
_SETTLE_S = 0.02


def mask_of(levels: Mapping[str, int], stem: str, count: int) -> bytes:
    """The byte with a bit for each of these channels that is on, from bit 0."""
    return bytes([sum(bool(levels.get(f"{stem}{n + 1}")) << n for n in range(count))])


def handshake(driver: DeviceDriver[Any]) -> Stage[None]:
    """Greet either of the two modules that hold valves, which answer alike."""
    yield from driver.pause(_SETTLE_S)  # for what another program left unread
    if not (yield from driver.ask(_HANDSHAKE, _GREETING_BYTES)).startswith(_GREETING):
        raise LinkError(f"it does not answer as a {driver.settings.title} does")


class ValveDriver(ModuleKind):
    """A valve driver module."""

    kind: ClassVar[str] = "valve_driver"
    title: ClassVar[str] = "valve driver"
    line_name: ClassVar[str] = "ValveModule"
    firmware: ClassVar[Sequence[int]] = (1, 2)
    # The digit completes a half-sent `O` or `C`, for which a zero is out of range.
    safe_bytes: ClassVar[bytes] = b"1" + _SHUT_ALL
    argument_bytes: ClassVar[Mapping[int, int]] = dict.fromkeys(SET_VALVES, 1)

    def driver(self, host: Host) -> "ValveDriverDriver":
        return ValveDriverDriver(self, host)

    @property
    def channels(self) -> Sequence[str]:
        return [f"Valve{number}" for number in range(1, VALVES + 1)]

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        if actions.levels is None:
            return b""
        return SET_VALVES + mask_of(actions.levels, "Valve", VALVES)


class ValveDriverDriver(DeviceDriver[ValveDriver]):
    """Checks the module, and shuts its valves over USB, which works when the board is away."""

    def greet(self) -> Stage[None]:
        # A half-sent `B` on USB would take the handshake as "open all eight". The line's safe
        # bytes will not do here, since if they were cut short their digit would open a valve.
        self.host.send(b"\0" + _SHUT_ALL)
        yield from handshake(self)
        # Only a port array answers `S`. What firmware 1 makes of it is undefined, so it is undone.
        yield from self.ask(b"S" + _SHUT_ALL, 1)
        if (yield from self.pause(_SETTLE_S)):
            raise LinkError("it answers as a port array does")

    def open(self) -> Stage[None]:
        yield from self.go_safe()

    def go_safe(self) -> Stage[None]:
        yield from self.confirm(_SHUT_ALL)
