"""What holds for the simulated board whatever it is sent and however it is run."""

import random
import struct

import pytest

from rig.boards.profiles import BOARDS
from rig.sim import NEVER, Device, Output, ToHost, ToModule
from tests.recordings import RECORDINGS
from tests.sim.board.device_bench import play

CYCLES = 2500
DESCRIPTIONS = {
    profile: [
        bytes.fromhex(machine["hex"])
        for recording in RECORDINGS
        if recording["profile"] == profile
        for machine in recording.get("machines", ())
    ]
    for profile in BOARDS
}


def host_bytes(rng, profile):
    """Mostly commands that make sense, though seldom at that moment."""
    hardware = BOARDS[profile]
    description = bytearray(rng.choice(DESCRIPTIONS[profile]))
    description[1] = rng.randrange(2)
    for _ in range(rng.choice((0, 0, 1, 5))):
        description[rng.randrange(5, len(description))] = rng.choice((0, 1, 2, 7, 200, 255))
    small = [rng.randrange(len(hardware.outputs) + 2), rng.randrange(3)]
    return rng.choice(
        [
            *[description] * 4,
            *(b"R", b"R", b"X", b"$\0", b"$\1", b"$\1", b"M", b"*", b"Z", bytes(small[0])),
            *(letter + bytes(small) for letter in (b"O", b"V", b"K", b"U")),
            b"J" + bytes([rng.randrange(3), rng.randrange(2)]),
            b"~" + bytes(small[:1]),
            b"E" + bytes(rng.random() < 0.8 for _ in hardware.inputs),
            b"%" + rng.randbytes(hardware.serial_channels),
            b"6" if rng.random() < 0.2 else b"",
        ]
    )


def scenario(seed, profile):
    rng, hardware, stimuli = random.Random(seed), BOARDS[profile], []
    cycle = 0
    while (cycle := cycle + rng.choice((1, 1, 2, 10, 100))) < CYCLES:
        kind = rng.random()
        if kind < 0.4:
            data = host_bytes(rng, profile)
            if rng.random() < 0.15:  # the rest comes late
                cut = rng.randint(0, len(data))
                stimuli.append((cycle, "host", data[:cut].hex()))
                stimuli.append((cycle + 1, "input", len(hardware.inputs) - 1, rng.randrange(2)))
                cycle, data = cycle + rng.choice((1, 30, 200)), data[cut:]
            stimuli.append((cycle, "host", data.hex()))
        elif kind < 0.85:
            index = rng.randrange(hardware.serial_channels, len(hardware.inputs))
            stimuli.append((cycle, "input", index, rng.randrange(2)))
        elif kind < 0.95:
            data = bytes(rng.choices(b"\0\1\2\3AE#", k=rng.randrange(8)))
            stimuli.append((cycle, "module", rng.randint(1, 2), data.hex()))
        else:
            stimuli.append((cycle, "skip_us", rng.choice((2**31, 2**32 - 300, 2**32 - 20_000))))
    return stimuli


def every_cycle(device, until):
    items = []
    while device.cycle < until:
        device.receive(b"")  # makes the board run the next cycle in full
        items += device.run_until(device.cycle + 1)
    return items


def from_event_to_event(device, until):
    items = []
    while device.cycle < until:
        promised = device.next_cycle()
        assert promised > device.cycle
        new = device.run_until(min(promised, until))
        assert all(item.cycle == promised for item in new)
        items += new
    return items


@pytest.mark.parametrize("profile", BOARDS)
def test_result_does_not_depend_on_how_a_run_is_cut(profile):
    rng = random.Random(0)

    def in_random_pieces(device, until):
        cuts = [rng.randint(0, until) for _ in range(2)] + [max(until - 3, 0), until]
        return [item for cut in cuts for item in device.run_until(cut)]

    for seed in range(15):
        stimuli = scenario(seed, profile)
        expected = play(Device(profile), stimuli, CYCLES + 1200, every_cycle)
        assert expected
        for run in (Device.run_until, from_event_to_event, in_random_pieces):
            assert play(Device(profile), stimuli, CYCLES + 1200, run) == expected, seed


@pytest.mark.parametrize("profile", BOARDS)
def test_items_come_in_order_and_once_for_each_cycle(profile):
    def place(item):
        kind = (ToHost, Output, ToModule).index(type(item))
        return item.cycle, kind, item[1] if kind else 0

    for seed in range(100, 130):
        items = play(Device(profile), scenario(seed, profile), CYCLES + 1200)
        assert [place(item) for item in items] == sorted({place(item) for item in items})
        assert all(type(each.data) is bytes and each.data for each in items if place(each)[1] != 1)


@pytest.mark.parametrize("profile", BOARDS)
def test_board_survives_any_bytes_and_can_be_reconnected(profile):
    hardware = BOARDS[profile]
    for seed in range(12):
        rng, device = random.Random(seed), Device(profile)
        for _ in range(6):
            # Small numbers make a body that parses into a machine which does something.
            alphabet = rng.choice((range(256), b"\0\0\0\1\1\2\3\x09\x0d\xff"))
            body = bytes(rng.choices(alphabet, k=rng.randrange(300)))
            noise = bytes(rng.choices(b"%EK$OIV~TULJRXMQ\0\1\2\xff", k=30)) + rng.randbytes(20)
            device.receive(b"XC\1\1" + struct.pack("<H", len(body)) + body + b"R" + noise)
            device.set_input(len(hardware.inputs) - 1, rng.randrange(2))
            device.receive_module(1, b"A" + rng.randbytes(rng.randrange(12)))
            from_event_to_event(device, device.cycle + 200)
        device.receive(bytes(70_000) + b"XX6")
        device.run_until(device.cycle + 5000)
        device.receive(b"F")
        reply = device.run_until(device.cycle + 200_000)[-1]
        assert reply.data == struct.pack("<HH", hardware.version, hardware.machine_type), seed
        assert device.next_cycle() == NEVER


def test_unknown_bytes_take_as_long_as_commands_that_do_nothing():
    def replies(filler):
        rng, stimuli = random.Random(1), []
        for cycle in range(1, 9000, 25):
            data = filler * rng.choice((0, 1, 24, 25, 26, 60)) + rng.choice((b"", b"G", b"S\0"))
            stimuli.append((cycle, "host", (data + b"6" * (cycle == 101)).hex()))
        return play(Device("r2.5-v23"), stimuli, 20_000)

    assert replies(b"\0") == replies(b"T\1\0")
    assert len(replies(b"\0")) > 200


@pytest.mark.parametrize(("profile", "in_tick"), [("r1.0-v23", False), ("r2.5-v23", True)])
def test_session_clock_agrees_with_a_check_in_every_cycle(profile, in_tick):
    rng, device = random.Random(2), Device(profile)
    counter = previous = wraps = origin = 0
    for cycle in range(1, 8000):
        if rng.random() < 0.03:  # often to just short of a wrap
            near_wrap = (-counter - rng.randrange(900)) % 2**32
            jump = rng.choice((rng.randrange(2**33), near_wrap, 2**32 - 100))
            device.run_until(cycle - 1)
            device.skip_us(jump)
            counter += jump
        counter = (counter + 100) % 2**32
        if in_tick:
            wraps, previous = wraps + (counter < previous), counter
        if rng.random() < 0.1:
            device.run_until(cycle - 1)
            device.receive(command := b"*" if rng.random() < 0.1 else b"X")
            reply = device.run_until(cycle)[0].data
            if command == b"X":
                expected = (counter + wraps * (2**32 - 1) - origin) % 2**64
                assert reply[-8:] == struct.pack("<Q", expected), cycle
            elif in_tick:
                counter = previous = wraps = 0
            else:
                origin, wraps = counter, 0
        if not in_tick:
            wraps, previous = wraps + (counter < previous), counter
