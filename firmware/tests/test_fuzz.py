"""Whatever the host sends, the sanitizers stay quiet, no valve floods and the board comes back."""

import random

import pytest

from firmware.harness.host import HostCore
from firmware.tests.client import CYCLE_S, Client
from firmware.tests.machines import DIGITAL, opening, random_machine
from rig.boards.arduino import mega, sealed_line
from rig.boards.bpod.encode import encode

OPCODES = b"6FHGM%EK*$OIV~STUL>JRXZ\xf0\xf2"


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 10])):
        at = rng.randrange(5, len(data))
        data[at] = rng.choice([rng.randrange(256), rng.randrange(16), data[at] ^ 1, 254, 255])
    return bytes(data)


def nonsense(rng):
    kind = rng.random()
    if kind < 0.4:
        return mutated(rng, encode(random_machine(rng), mega.HARDWARE, run_asap=kind < 0.35))
    if kind < 0.9:
        arguments = rng.choices(
            [0, 1, 2, 3, 8, 11, 12, 255, rng.randrange(256)], k=rng.randrange(9)
        )
        return bytes([rng.choice(OPCODES), *arguments])
    return rng.randbytes(rng.randrange(300))


@pytest.mark.parametrize("seed", range(30))
def test_the_parser_survives_nonsense(seed):
    rng = random.Random(seed)
    sealed = seed % 3 == 0
    with HostCore(drain=rng.choice([2, 256])) as core:
        client = Client(core, sealed=sealed)
        frames = 0
        for _ in range(250):
            data = nonsense(rng)
            if sealed and rng.random() < 0.8:  # nonsense that passes the checksum
                pieces = [data[at : at + 120] for at in range(0, len(data), 120)]
                data = b"".join(
                    sealed_line.frame(frames + n, piece) for n, piece in enumerate(pieces)
                )
                frames += len(pieces)
            core.set_input(rng.choice(DIGITAL), rng.randrange(2))
            core.receive_module(1, rng.randbytes(rng.choice([1, 1, 40])))
            client.ask(data, rng.choice([1, 20, 100]))
            if rng.random() < 0.1:  # out of whatever it is in the middle of, to reach further
                client.ask(bytes(40) + b"X", 5200)
                client.ask(b"X6\xf1" if sealed else bytes(40) + b"X6", 200)
                frames = 0

        client.ask(bytes(40) + b"X", 12_000)
        client.connect(zeros=2000)
        longest = max(max(client.pulses(f"Valve{n + 1}"), default=0) for n in range(4))
        assert longest * CYCLE_S <= mega.VALVE_LIMIT_S
        client.send(encode(opening(50), mega.HARDWARE, run_asap=True))
        client.wait(100)
        assert client.pulses("Valve1")[-1] == 50
