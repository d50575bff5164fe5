"""CPU time of the simulated board alone: `python -m benchmarks.boxes.device`."""

import random
import sys

from benchmarks.figures import Figures
from benchmarks.timing import seconds
from rig.boards.bpod.encode import EncodedLayout
from rig.boards.machine import EXIT, Condition, Machine, State
from rig.boards.profiles import BOARDS
from rig.sim import Device, ToHost

BOARD = "r2.5-v23"
TRIALS = 2000
REPEATS = 7
HOUR_CYCLES = 36_000_000
TRIAL_CYCLES = 20_000


def foraging_trial(left_baited, right_baited):
    """Twelve states, shaped like a VI trial that ends in the handover."""

    def side(name, port, baited):
        drop = f"{name}_water" if baited else f"{name}_leave"
        return [
            State(name, 0, {"Tup": drop}),
            State(f"{name}_water", 300, {"Tup": f"{name}_leave"}, {f"Valve{port}": 1}),
            State(f"{name}_leave", 50_000, {f"Port{port}Out": "handover", "Tup": "handover"}),
        ]

    centre, sides = {"PWM2": 255}, {"PWM1": 255, "PWM3": 255}
    states = [
        State("wait", 0, {"Condition2": "hold", "SoftCode1": "drop", "SoftCode2": "pause"}, centre),
        State("hold", 3000, {"Port2Out": "wait", "Tup": "choose"}, centre),
        State("choose", 0, {"Port1In": "left", "Port3In": "right"}, sides),
        *side("left", 1, left_baited),
        *side("right", 3, right_baited),
        State("drop", 300, {"Tup": "wait"}, {"Valve2": 1}),
        State("pause", 0, {"SoftCode3": "wait"}),
        State("handover", 0, {"Condition1": EXIT}),
    ]
    return Machine(states, conditions=[Condition("Port4", 1), Condition("Port2", 1)])


def foraging_session(hardware):
    """A session's stimuli as (cycle, input index or None for the host, level or bytes)."""
    rng = random.Random(1)
    layouts = [EncodedLayout(foraging_trial(a, b), hardware) for a in (0, 1) for b in (0, 1)]
    left, centre, right, latch = (hardware.input_names.index(f"Port{n}") for n in (1, 2, 3, 4))

    def description():
        layout = rng.choice(layouts)
        times = (0, rng.randrange(2000, 4000), *layout.times[2:])
        return layout.command(times, run_asap=True)

    enabled = bytes(index in (left, centre, right) for index in range(len(hardware.inputs)))
    stimuli = [(1, None, b"6E" + enabled + description())]
    for start in range(2000, TRIALS * TRIAL_CYCLES, TRIAL_CYCLES):
        side = rng.choice((left, right))
        edges = [(1000, centre, 1), (2000, centre, 0), (4000, centre, 1), (9000, centre, 0)]
        edges += [(11_000, side, 1), (11_010, None, description() + bytes([ord("V"), latch, 1]))]
        edges += [(16_000, side, 0)]
        stimuli += [(start + offset, index, value) for offset, index, value in edges]
    return stimuli


def play(stimuli, take):
    """Drive a new board as the virtual-time loop does, and hand `take` each list of items."""
    device = Device(BOARD)
    for cycle, index, value in stimuli:
        while device.cycle < cycle - 1:
            take(device.run_until(min(device.next_cycle(), cycle - 1)))
        if index is None:
            device.receive(value)
        else:
            device.set_input(index, value)
    take(device.run_until(device.cycle + 10))


def foraging_us():
    stimuli, items = foraging_session(BOARDS[BOARD]), []
    play(stimuli, items.extend)
    ended = sum(type(item) is ToHost and item.data[7:10] == b"\x01\x01\xff" for item in items)
    if ended != TRIALS:
        raise SystemExit(f"{ended} trials ended, not {TRIALS}")
    items.clear()
    return seconds(play, stimuli, len) / TRIALS * 1e6


def quiet_us(data, cycles):
    """To get through those bytes and that many cycles and then read the clock, on a new board."""
    rounds = 200
    devices = [Device("r1.0-v22") for _ in range(rounds)]

    def run():
        for device in devices:
            device.receive(b"6" + data)
            device.run_until(cycles)
            device.receive(b"X")
            if not device.run_until(cycles + 1):
                raise SystemExit("the board did not answer")

    return seconds(run) / rounds * 1e6


def main():
    figures = Figures()
    for name, measure, target_us in (
        ("a VI trial, with its handover", foraging_us, 100),
        ("24 idle hours", lambda: quiet_us(b"", 24 * HOUR_CYCLES), 100),
        ("50,000 zero bytes", lambda: quiet_us(bytes(50_000), 60_000), 1000),
    ):
        best_us = min(measure() for _ in range(REPEATS))
        figures.show(f"simulated board, {name}", best_us, "µs of CPU", at_most=target_us)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
