"""The core against the Python simulator, which the vendor's recordings hold to the real thing."""

import random

import pytest

from firmware.harness.host import HostCore
from firmware.tests.machines import DIGITAL, random_machine
from rig.boards.arduino import mega, sealed_line
from rig.boards.bpod.encode import encode, library_commands
from rig.boards.machine import Message
from rig.sim import Device, ToHost


def random_command(rng):
    output, digital = rng.randrange(2, 12), rng.choice(DIGITAL)
    return rng.choice(
        [
            [*b"~", rng.choice([0, 1, 14])],
            [*b"~", rng.choice([0, 1, 14])],
            [*b"V", digital, rng.randrange(2)],
            [*b"O", output, rng.choice([0, 0, 1, 200])],
            [*b"S", rng.randrange(256)],
            [*b"U", 1, rng.randrange(4)],
            [*b"T", 1, 2, *rng.randbytes(2)],
            [*rng.choice([b"F", b"G", b"H", b"*"])],
        ]
    )


def setting_up(rng):
    messages = [Message(1, n, rng.randbytes(rng.randint(1, 3))) for n in (0, 2, 255)]
    return [
        b"*",
        b"%\x0f\x0f",
        b"E" + bytes(rng.random() < 0.85 for _ in mega.HARDWARE.inputs),
        bytes([*b"K", rng.choice([255, 255, 2, 3, 5]), rng.randrange(3)]),
        *library_commands(messages, mega.HARDWARE),
        b">" if rng.random() < 0.2 else b"G",
        encode(random_machine(rng), mega.HARDWARE, run_asap=True),
    ]


class Pair:
    """Both boards, given the same and compared after every step."""

    def __init__(self, core):
        self.core, self.simulator = core, Device("r2.0-v22", mega.HARDWARE)
        self.compared = 0
        # A Bpod freezes for 100 ms at a handshake, and the Mega does not.
        for board in (self.core, self.simulator):
            board.receive(bytes(sealed_line.UNSEALING_ZEROS) + b"6")
            board.run_until(1100)

    def give(self, stimulus, *arguments):
        for board in (self.core, self.simulator):
            getattr(board, stimulus)(*arguments)

    def run(self, cycles):
        until = self.simulator.cycle + cycles
        expected = self.simulator.run_until(until)
        assert self.core.run_until(until) == expected
        self.compared += len(expected)


def poke_about(pair, rng, steps):
    for _ in range(steps):
        for _ in range(rng.choice([0, 1, 1, 1, 3])):
            pair.give("set_input", rng.choice(DIGITAL), rng.randrange(2))
        if rng.random() < 0.15:
            pair.give("receive_module", 1, bytes(rng.choices([1, 2, 15, 16], k=rng.randint(1, 3))))
        if rng.random() < 0.3:
            pair.give("receive", bytes(random_command(rng)))
        pair.run(rng.choice([1, 1, 2, 10, 60]))


def send_trial(pair, rng):
    """Start one now, or queue one."""
    machine = random_machine(rng)
    if rng.random() < 0.3:
        pair.give("receive", b"XX" + encode(machine, mega.HARDWARE) + b"R")
        pair.run(4)
    elif pair.simulator.next_cycle() > pair.simulator.cycle + 1:
        # Otherwise the trial might end in the cycle of the `C`, which stalls a Bpod.
        pair.give("receive", encode(machine, mega.HARDWARE, run_asap=True))
        pair.run(1)


@pytest.mark.parametrize("seed", range(150))
def test_random_machines_give_the_same_bytes_and_outputs_in_the_same_cycles(seed):
    rng = random.Random(seed)
    with HostCore() as core:
        pair = Pair(core)
        for command in setting_up(rng):
            pair.give("receive", command)
            pair.run(1)
        for _ in range(12):
            send_trial(pair, rng)
            poke_about(pair, rng, 30)
            if rng.random() < 0.5:
                pair.give("receive", b"X")
                pair.run(1)
    assert pair.compared > 100


@pytest.fixture
def core():
    with HostCore() as board:
        yield board


def test_the_simulated_mega_answers_on_a_sealed_line_as_the_firmware_does(core):
    frame = sealed_line.frame
    simulator = Device("mega")
    for data in (
        frame(3, b"G"),  # still locked
        bytes(sealed_line.UNSEALING_ZEROS) + b"6",
        mega.IDENTIFY + b"FH",
        b"\xf1\0",
        b"\xf1\0",  # again, as when the first answer is lost
        frame(0, b"G"),
        frame(0, b"G"),
        frame(2, b"G"),
        frame(1, b"G").replace(b"G", b"F"),
        frame(1, b"G"),
        frame(2, b"S\x7e"),  # each byte that must be escaped
        frame(3, b"S\x7d"),
        frame(4, b"S\xde"),
        frame(5, b"\xf2\x10\0"),  # more than a frame's worth again
        frame(6, b"\xf2\0\x40"),  # and what was never sent
        frame(7, b"Z"),
        bytes(sealed_line.UNSEALING_ZEROS) + b"G",
    ):
        answers = []
        for board in (core, simulator):
            board.receive(data)
            items = board.run_until(board.cycle + 1200)
            sent = b"".join(item.data for item in items if isinstance(item, ToHost))
            answers.append(sent.lstrip(b"\xde"))
        assert answers[0] == answers[1], data
