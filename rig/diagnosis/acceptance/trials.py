"""The trials of the acceptance test. None has an output but the one that the user's cable is on."""

import re
from dataclasses import dataclass

from rig.boards.bpod.encode import EncodedLayout
from rig.boards.bpod.tracker import Program
from rig.boards.machine import EXIT, Condition, Machine, State
from rig.boards.profiles import Hardware
from rig.errors import InputError

PULSE_CYCLES = 10
REST_CYCLES = 300  # in which the host can send the next trial
# Entering these states changes the output, inside the trial: True is a rise.
EDGE_STATES = {1: True, 2: False, 4: True}
LARGE_STATES = 60  # as many as the smallest board takes, and more than most tasks have


@dataclass(frozen=True)
class Cable:
    """A cable from one of a board's outputs back to one of its inputs."""

    output: str
    input: str

    @classmethod
    def parse(cls, text: str) -> "Cable":
        """Read `BNC1:BNC2`, the output first. Only BNC and wire channels can be joined."""
        end = r"\s*(bnc|wire)\s*(\d)\s*"
        found = re.fullmatch(f"{end}[:,>=-]+{end}", text.lower())
        if not found:
            raise InputError(f"write a cable as OUTPUT:INPUT, such as BNC1:BNC1, and not '{text}'")
        stems = {"bnc": "BNC", "wire": "Wire"}
        return cls(stems[found[1]] + found[2], stems[found[3]] + found[4])

    def check_fits(self, hardware: Hardware) -> None:
        """Raise `InputError` if the board lacks either end."""
        if self.output not in hardware.output_names:
            raise InputError(f"the board has no output {self.output}")
        if self.input not in hardware.input_names:
            raise InputError(f"the board has no input {self.input}")

    def __str__(self) -> str:
        return f"output {self.output} to input {self.input}"


def latch_of(hardware: Hardware) -> int:
    """The input that ends trials: the last port, which no cable can be on."""
    return hardware.inputs.rindex("P")


def waiting_trial(hardware: Hardware, states: int = 1) -> Program:
    """A trial that waits for its handover. Further states are never entered, only loaded."""
    onward = {"Port1In": EXIT, "Port1Out": EXIT}
    spare = [State(f"spare{n}", 1, {**onward, "Tup": EXIT}) for n in range(1, states)]
    return _program(hardware, [State("handover", transitions={"Condition1": EXIT}), *spare])


def pulsing_trial(hardware: Hardware, cable: Cable | None) -> Program:
    """A trial with edges a millisecond from each of its ends, and one in the handover itself.

    The output is on in the last state, so it falls as the board turns to the next trial.
    """
    on = {cable.output: 1} if cable else {}
    states = [
        State("low", PULSE_CYCLES, {"Tup": "high"}),
        State("high", PULSE_CYCLES, {"Tup": "rest"}, on),
        State("rest", REST_CYCLES, {"Tup": "handover"}),
        State("handover", transitions={"Condition1": "last"}),
        State("last", PULSE_CYCLES, {"Tup": EXIT}, on),
    ]
    return _program(hardware, states)


def _program(hardware: Hardware, states: list[State]) -> Program:
    latch = latch_of(hardware)
    is_set = Condition(hardware.input_names[latch], hardware.pin_level(latch, 1))
    layout = EncodedLayout(Machine(states, conditions=[is_set]), hardware)
    return Program(layout, layout.times)
