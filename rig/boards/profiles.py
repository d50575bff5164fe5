"""What a board has, and the names and codes that follow from it (docs/wire-protocol.md §2, §3)."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from rig.errors import InputError, suggest

SERIAL_LETTERS = "UXZ"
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
    maker: str = "Bpod"  # not in those replies; a Mega tells it when asked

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
            joint, first = "_" if letter == "U" else "", 0 if letter == "Z" else 1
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
        return {name: code for code, name in enumerate(self.event_names)}

    @cached_property
    def first_timer_start(self) -> int:
        return self.serial_events + 2 * (len(self.inputs) - self.serial_channels)

    @cached_property
    def first_timer_end(self) -> int:
        return self.first_timer_start + self.timers

    @cached_property
    def first_counter(self) -> int:
        return self.first_timer_end + self.timers

    @cached_property
    def first_condition(self) -> int:
        return self.first_counter + self.counters

    @cached_property
    def tup(self) -> int:
        return self.first_condition + self.conditions

    @property
    def can_queue(self) -> bool:
        """Whether the next trial can be sent while one runs."""
        return self.machine_type != 1

    @property
    def events_per_cycle(self) -> int:
        """More than this in one cycle overwrite a Bpod's memory, and cannot arise on a Mega."""
        if self.maker == MEGA:
            return 66
        return 100 if self.version >= 23 and self.machine_type >= 3 else 10

    @property
    def max_transitions(self) -> int | None:
        """In one trial, not counting those on a state's own timer."""
        return 255 if self.maker == MEGA else None

    @property
    def has_crystal(self) -> bool:
        """Most Megas keep time with a ceramic resonator, which can be 0.5 % out."""
        return self.maker != MEGA

    @property
    def mask_bytes(self) -> int:
        return 1 if self.timers <= 8 else 2 if self.timers <= 16 else 4

    def rising_code(self, index: int) -> int:
        """The event code of a digital input going to logical 1. The next code is its fall."""
        return self.serial_events + 2 * (index - self.serial_channels)

    def pin_level(self, index: int, logical: int) -> int:
        """The level that conditions and `V` use for an input's logical level."""
        inverted = index < len(self.inputs) and self.inputs[index] in "BW" and self.machine_type > 1
        return logical ^ inverted


_R05 = ("UUXBBWWWWPPPPPPPP", "UUXBBWWWWPPPPPPPPVVVVVVVV")
_R10 = ("UUUXBBWWPPPPPPPP", "UUUXBBWWWPPPPPPPPVVVVVVVV")
_R2_V22 = ("UUUUUXBBPPPP", "UUUUUXBBPPPPVVVV")
_R2_V23 = ("UUUUUXZBBPPPP", "UUUUUXZBBPPPPVVVV")
_R2PLUS = ("UUUXZFFFFBBPPPPP", "UUUXZFFFFBBPPPPPVVVVV")

# The standard builds, for the simulator and for checks made with no board at hand.
# The driver never reads this table.
BOARDS = {
    "r0.5-v22": Hardware(22, 1, 128, 30, 3, 5, 5, 5, *_R05),
    "r1.0-v22": Hardware(22, 2, 256, 60, 3, 5, 5, 5, *_R10),
    "r2.0-v22": Hardware(22, 3, 256, 90, 3, 16, 8, 16, *_R2_V22),
    "r0.5-v23": Hardware(23, 1, 128, 30, 3, 5, 5, 5, *_R05),
    "r1.0-v23": Hardware(23, 2, 256, 60, 3, 5, 5, 5, *_R10),
    "r2.0-v23": Hardware(23, 3, 256, 105, 5, 16, 8, 16, *_R2_V23),
    "r2.5-v23": Hardware(23, 3, 256, 105, 5, 16, 8, 16, *_R2_V23),
    "r2plus-v23": Hardware(23, 4, 256, 75, 5, 16, 8, 16, *_R2PLUS),
}
DEFAULT_BOARD = "r2.5-v23"
# All that a box file or `--board` can name.
NAMED_BOARDS = {
    **BOARDS,
    "mega": Hardware(22, 3, 64, 30, 3, 8, 8, 8, "UXBBWPPPP", "UXBBPPPPVVVV", maker=MEGA),
}


def board_named(name: str) -> Hardware:
    if name not in NAMED_BOARDS:
        raise InputError(f"unknown board '{name}'{suggest(name, NAMED_BOARDS)}")
    return NAMED_BOARDS[name]
