"""The rotary encoder module as a box file and the compiler see it (docs/modules.md §3).

The module holds eight thresholds. Hardware 2 stages the next trial's, which that trial then pushes.
Hardware 1 cannot, so one that varies has two places there, and trials take turns with them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from rig.devices.kind import DeviceKind, ModuleKind
from rig.devices.needs import Actions, Threshold, TrialNeeds
from rig.yamlfile import Text

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

PLACES = 8
MOST_COUNTS = 32767
ZERO_MARK = 4  # this bit of a mark's code says that the next byte zeroes the position
LONGEST_STILL_S = 3600.0
_ALL_PLACES = 255  # a board cannot send this byte


class ThresholdSlot(NamedTuple):
    """One of the module's thresholds, as a trial uses it."""

    index: int  # type: ignore[assignment]  # from 0; hides tuple.index
    name: str  # of its event
    counts: int
    still_s: float | None  # None for a position


class Encoder(ModuleKind):
    """A wheel on a rotary encoder module."""

    kind: ClassVar[str] = "encoder"
    title: ClassVar[str] = "rotary encoder module"
    can: ClassVar[frozenset[str]] = frozenset(
        ["zero", "past", "beyond", "still", "faster", "slower"]
    )
    line_name: ClassVar[str] = "RotaryEncoder"
    firmware: ClassVar[Sequence[int]] = (5, 6)
    safe_bytes: ClassVar[bytes] = b"\0"
    argument_bytes: ClassVar[Mapping[int, int]] = {
        **dict.fromkeys(b";#", 1),
        **dict.fromkeys(b"\0*ZE", 0),
    }

    hardware: Literal[1, 2] = 2
    lines: Annotated[int, Field(ge=1, le=100_000)] = 1024  # of the encoder's disc
    reversed: bool = False  # whether the other way round counts as positive
    forward: Text | None = None  # the program that is told the position as it changes

    @property
    def count_deg(self) -> float:
        """The angle of one count upwards."""
        counts_a_turn = self.lines * (4 if self.hardware == 2 else 1)
        return (-360 if self.reversed else 360) / counts_a_turn

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sensors.encoder_driver import EncoderDriver

        return EncoderDriver(self, host)

    def is_timed_by_host(self, threshold: Threshold) -> bool:
        """Whether the module has no such test, so that the computer watches the trace for it."""
        return threshold.test in ("faster", "slower") or (
            threshold.test == "still" and self.hardware == 1
        )

    def places(self, needs: TrialNeeds) -> list[ThresholdSlot]:
        """Where the module holds each of this trial's thresholds."""
        places = []
        first_free = 0
        for threshold in needs.thresholds:
            banks = self._banks(threshold)
            still_s = threshold.time_s if threshold.test == "still" else None
            for counts in self._limits(threshold):
                index = first_free + needs.bank % banks
                places.append(ThresholdSlot(index, threshold.name, counts, still_s))
                first_free += banks
        return places

    def box_problems(self, devices: Mapping[str, DeviceKind]) -> Iterator[str]:
        if self.forward and not (self.forward in devices and "tell" in devices[self.forward].can):
            yield f"it forwards to '{self.forward}', which is not one of the box's programs"

    def problems(self, needs: TrialNeeds) -> Iterator[str]:
        used = sum(self._banks(each) * len(self._limits(each)) for each in needs.thresholds)
        if used > PLACES:
            doubled = ", and one that varies takes twice as many" if self.hardware == 1 else ""
            yield (
                f"the protocol needs {used} thresholds, and the module holds {PLACES}; "
                f"'beyond' takes two{doubled}"
            )
        step_deg = abs(self.count_deg)
        for each in needs.thresholds:
            counts = abs(round(each.value / step_deg))
            if each.test != "past" and each.value <= 0:
                yield f"{each.name} needs a limit above 0, not {each.value:g}"
            elif each.test in ("faster", "slower"):
                continue
            elif not 1 <= counts <= MOST_COUNTS:
                hint = "; for a longer run, use several states that each zero the wheel"
                yield (
                    f"{each.name} is {each.value:g} deg, and this wheel's thresholds are from "
                    f"{step_deg:.3g} to {MOST_COUNTS * step_deg:.0f} deg, either way"
                    + (hint if counts and each.test == "past" else "")
                )
            elif each.test == "still" and not 0.001 <= each.time_s <= LONGEST_STILL_S:
                yield f"{each.name} needs a time from 1 ms to 1 h, not {each.time_s:g} s"

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        """In groups of three bytes or so, which any board sends in one cycle each."""
        places = self.places(needs)
        begin = b""
        if actions.begins_trial and places:  # nothing of the last trial's stays armed
            begin = b";\0*" if self.hardware == 2 else b";\0\0"
        code = mark_code(actions, needs)
        mark = b"#" + bytes([code]) if code else b""
        mask = sum(1 << place.index for place in places if place.name in actions.watch)
        arm = b"\0E" if mask == _ALL_PLACES else b";" + bytes([mask & _ALL_PLACES])
        if actions.zero:
            return begin + mark + b"Z" + (arm if actions.watch else b"")
        return begin + (arm if mask else b"") + mark

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        return {place.index + 1: place.name for place in self.places(needs)}

    def host_events(self, needs: TrialNeeds) -> Sequence[str]:
        return [each.name for each in needs.thresholds if self.is_timed_by_host(each)]

    def _banks(self, threshold: Threshold) -> int:
        return 2 if threshold.each_trial and self.hardware == 1 else 1

    def _limits(self, threshold: Threshold) -> tuple[int, ...]:
        """The positions, in counts, that the module must watch for one threshold."""
        if self.is_timed_by_host(threshold):
            return ()
        counts = round(threshold.value / self.count_deg)
        if threshold.test == "beyond":
            return (abs(counts), -abs(counts))
        return (abs(counts) if threshold.test == "still" else counts,)


def mark_code(actions: Actions, needs: TrialNeeds) -> int:
    """The code with which a state marks the stream, or 0 if it makes no mark."""
    return (1 + needs.bank if actions.begins_trial else 0) | (ZERO_MARK if actions.zero else 0)


def mark_leads(actions: Actions) -> bool:
    """Whether that mark goes a cycle before its state, because the arming must follow it."""
    return actions.zero and bool(actions.watch)
