"""The boards that Rig knows: what each has and can do, and the names and codes that follow.

To add a board, add a row to `PROFILES`, and one to `TRAITS` in rig/sim/board/traits.py so that it
can be simulated. Other code asks for a capability by name, never for a make or a machine type.
Sections are those of docs/wire-protocol.md; §2 and §3 give the names and codes.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from rig.errors import InputError, suggest

SERIAL_LETTERS = "UXZ"
BPOD = "Bpod"
MEGA = "Arduino Mega"  # with Rig's own firmware (docs/arduino.md)
_INPUT_STEMS = {"U": "Serial", "F": "Flex", "B": "BNC", "W": "Wire", "P": "Port"}
_OUTPUT_STEMS = {**_INPUT_STEMS, "P": "PWM", "V": "Valve"}
_UNNUMBERED = {"X": "SoftCode", "Z": "APP_SoftCode"}


def _numbered(letters: str, stems: dict[str, str]) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    names = []
    for letter in letters:
        seen[letter] += 1
        names.append(_UNNUMBERED.get(letter) or f"{stems.get(letter, letter)}{seen[letter]}")
    return tuple(names)


class Capabilities(Struct, frozen=True, kw_only=True):
    """What a kind of board can do, beyond what it says of itself. The defaults are an r2's."""

    model: str = "Bpod r2"  # as exports name it
    queues_trials: bool = True  # the next trial can be sent while one runs
    has_state_line: bool = True  # an output can toggle at each change of state (§7.6)
    reports_module_bytes: bool = True  # as events (§7.3)
    drives_modules: bool = True  # its module ports run at the rate that Bpod modules need
    module_messages: int = 256  # places in each module's library
    events_per_cycle: int = 10  # more overwrite a Bpod's memory, and cannot arise on a Mega
    max_transitions: int | None = None  # in one trial, not counting those on a state's own timer
    inverts_ttl_inputs: bool = True  # a high BNC or wire input is a low pin
    has_flex_channels: bool = False  # which also make output values two bytes wide
    has_crystal: bool = True  # a ceramic resonator can be 0.5 % out
    seals_line: bool = False  # commands travel in checked frames (docs/arduino.md)


@dataclass(frozen=True)
class Hardware:
    """A board as it describes itself in its replies to `F` and `H`."""

    version: int
    machine_type: int
    max_states: int
    serial_events: int
    message_bytes: int
    timers: int
    counters: int
    conditions: int
    inputs: str
    outputs: str
    cycle_us: int = 100
    maker: str = BPOD  # not in those replies; a Mega tells it when asked

    @cached_property
    def capabilities(self) -> Capabilities:
        """What this board can do: as the profile of its make and type, by the nearest firmware."""
        kin = [
            profile
            for profile in PROFILES.values()
            if profile.build.maker == self.maker and profile.build.machine_type == self.machine_type
        ]
        return min(kin, key=lambda profile: abs(profile.build.version - self.version)).capabilities

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """`Port1`, `BNC1`, ..., by input index."""
        return _numbered(self.inputs, _INPUT_STEMS)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """`Serial1`, `PWM1`, `Valve1`, ..., by output index."""
        return _numbered(self.outputs, _OUTPUT_STEMS)

    @cached_property
    def condition_inputs(self) -> tuple[str, ...]:
        """What a condition can watch: the inputs, then the global timers."""
        return self.input_names + tuple(f"GlobalTimer{n + 1}" for n in range(self.timers))

    @cached_property
    def serial_channels(self) -> int:
        """How many inputs are serial channels. They come first."""
        return sum(letter in SERIAL_LETTERS for letter in self.inputs)

    @cached_property
    def share(self) -> int:
        """The event codes of each serial channel, when they are shared equally."""
        return self.serial_events // self.serial_channels

    @cached_property
    def event_names(self) -> tuple[str, ...]:
        """Every event by code, given equal shares."""
        names: list[str] = []
        channels = list(zip(self.inputs, self.input_names, strict=True))
        for letter, name in channels[: self.serial_channels]:
            joint = "_" if letter == "U" else ""
            first = 0 if letter == "Z" else 1
            names += [f"{name}{joint}{first + n}" for n in range(self.share)]
        names += [f"Unallocated{code}" for code in range(len(names), self.serial_events)]
        for letter, name in channels[self.serial_channels :]:
            names += [name + edge for edge in (("In", "Out") if letter == "P" else ("High", "Low"))]
        for pattern, count in (
            ("GlobalTimer{}_Start", self.timers),
            ("GlobalTimer{}_End", self.timers),
            ("GlobalCounter{}_End", self.counters),
            ("Condition{}", self.conditions),
        ):
            names += [pattern.format(n + 1) for n in range(count)]
        return (*names, "Tup")

    @cached_property
    def event_codes(self) -> dict[str, int]:
        """Every event's code, by name."""
        return {name: code for code, name in enumerate(self.event_names)}

    @cached_property
    def first_timer_start(self) -> int:
        """The code of `GlobalTimer1_Start`, which follows those of the inputs."""
        return self.serial_events + 2 * (len(self.inputs) - self.serial_channels)

    @cached_property
    def first_timer_end(self) -> int:
        """The code of `GlobalTimer1_End`."""
        return self.first_timer_start + self.timers

    @cached_property
    def first_counter(self) -> int:
        """The code of `GlobalCounter1_End`."""
        return self.first_timer_end + self.timers

    @cached_property
    def first_condition(self) -> int:
        """The code of `Condition1`."""
        return self.first_counter + self.counters

    @cached_property
    def tup(self) -> int:
        """The code of a state's own timer running out, which is the last."""
        return self.first_condition + self.conditions

    @property
    def mask_bytes(self) -> int:
        """How many bytes a set of global timers takes on the wire."""
        return 1 if self.timers <= 8 else 2 if self.timers <= 16 else 4

    def rising_code(self, index: int) -> int:
        """The event code of a digital input going to logical 1. The next code is its fall."""
        return self.serial_events + 2 * (index - self.serial_channels)

    def pin_level(self, index: int, logical: int) -> int:
        """The level that conditions and `V` use for an input's logical level."""
        is_ttl = index < len(self.inputs) and self.inputs[index] in "BW"
        return logical ^ (is_ttl and self.capabilities.inverts_ttl_inputs)


class Profile(NamedTuple):
    """A board that Rig knows."""

    build: Hardware  # the standard one; a connected board's own replies stand in its place
    capabilities: Capabilities


_R05 = Hardware(
    version=22,
    machine_type=1,
    max_states=128,
    serial_events=30,
    message_bytes=3,
    timers=5,
    counters=5,
    conditions=5,
    inputs="UUXBBWWWWPPPPPPPP",
    outputs="UUXBBWWWWPPPPPPPPVVVVVVVV",
)
_R1 = replace(_R05, machine_type=2, max_states=256, serial_events=60)
_R1 = replace(_R1, inputs="UUUXBBWWPPPPPPPP", outputs="UUUXBBWWWPPPPPPPPVVVVVVVV")
_R2 = replace(_R1, machine_type=3, serial_events=90, timers=16, counters=8, conditions=16)
_R2 = replace(_R2, inputs="UUUUUXBBPPPP", outputs="UUUUUXBBPPPPVVVV")
_R2_V23 = replace(_R2, version=23, serial_events=105, message_bytes=5)
_R2_V23 = replace(_R2_V23, inputs="UUUUUXZBBPPPP", outputs="UUUUUXZBBPPPPVVVV")
_R2PLUS = replace(_R2_V23, machine_type=4, serial_events=75)
_R2PLUS = replace(_R2PLUS, inputs="UUUXZFFFFBBPPPPP", outputs="UUUXZFFFFBBPPPPPVVVVV")
_MEGA = replace(_R2, maker=MEGA, max_states=64, serial_events=30, timers=8, conditions=8)
_MEGA = replace(_MEGA, inputs="UXBBWPPPP", outputs="UXBBPPPPVVVV")

_R1_CAN = Capabilities(model="Bpod r0.7-1.0")
_R2PLUS_CAN = Capabilities(model="Bpod r2+", events_per_cycle=100, has_flex_channels=True)
_R05_CAN = Capabilities(
    model="Bpod r0.5",
    queues_trials=False,
    has_state_line=False,
    reports_module_bytes=False,
    drives_modules=False,
    module_messages=128,
    inverts_ttl_inputs=False,
)
_MEGA_CAN = Capabilities(
    model=MEGA,
    events_per_cycle=66,
    drives_modules=False,
    max_transitions=255,
    has_crystal=False,
    seals_line=True,
)

# All that a box file or `--board` can name.
PROFILES = {
    "r0.5-v22": Profile(_R05, _R05_CAN),
    "r1.0-v22": Profile(_R1, _R1_CAN),
    "r2.0-v22": Profile(_R2, Capabilities()),
    "r0.5-v23": Profile(replace(_R05, version=23), _R05_CAN),
    "r1.0-v23": Profile(replace(_R1, version=23), _R1_CAN),
    "r2.0-v23": Profile(_R2_V23, Capabilities(events_per_cycle=100)),
    "r2.5-v23": Profile(_R2_V23, Capabilities(events_per_cycle=100)),
    "r2plus-v23": Profile(_R2PLUS, _R2PLUS_CAN),
    "mega": Profile(_MEGA, _MEGA_CAN),
}
DEFAULT_BOARD = "r2.5-v23"
NAMED_BOARDS = {name: profile.build for name, profile in PROFILES.items()}
BOARDS = {name: build for name, build in NAMED_BOARDS.items() if build.maker == BPOD}


def board_named(name: str) -> Hardware:
    """The standard build of a board, by the name that a user gave."""
    if name not in NAMED_BOARDS:
        raise InputError(f"unknown board '{name}'{suggest(name, NAMED_BOARDS)}")
    return NAMED_BOARDS[name]
