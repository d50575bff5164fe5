"""The twins' short cuts give just what running every tick, edge and frame gives."""

import random
import struct

import pytest

from rig.sim.modules.catalogue import twin_named
from tests.module_replay import by_time, run
from tests.sim.modules.module_recordings import RECORDINGS, name_of

TICKING = [each for each in RECORDINGS if each["profile"].startswith(("wave", "analog"))]


def joined(sent):
    return b"".join(data for _, data in sent)


@pytest.mark.parametrize("recording", [each for each in TICKING if each["exact"]], ids=name_of)
def test_a_twin_that_skips_ticks_still_matches_the_recording(recording):
    twin, until = twin_named(recording["profile"]), recording["until"]
    run(twin, recording["stimuli"], until)
    assert joined(twin.to_host).hex() == "".join(data for _, data in recording["to_host"])
    assert by_time(twin.to_line, until) == recording["to_line"]
    last_codes = {each[0]: each[4] + (each[2] - 1) * each[5] for each in recording.get("dac", [])}
    for channel, code in last_codes.items():
        if recording["name"] != "rate-and-range":
            assert twin.volts(channel) == -5 + 10 * (code % 65536) / 65536


def encoder_steps(draw, hardware):
    """(µs to wait, what to do then)"""
    yield 0, "from_host", b"W" + struct.pack("<h", draw.choice([0, 0, 90, 700])) + b"S\1"
    for _ in range(25):
        values = [draw.randint(-300, 300) // draw.choice([1, 20]) for _ in range(3)]
        still = [draw.randint(1, 300) for _ in range(3)]
        staged = struct.pack("<cB3B3h3I", b"t", 3, 1, 0, draw.randint(0, 1), *values, *still)
        turn = ("turn", draw.randint(-900, 900), draw.choice([7, 33.3, 100, 180.5, 900]))
        act = draw.choice(
            [turn] * 4
            + [("from_line", data) for data in (b"ZE", b"Z", b"E", b"#\7", b"*", b"*ZE")]
            + [("from_host", struct.pack("<cB3h", b"T", 3, *values)), ("from_host", b"P\xf0\x7f")]
            + [("from_host", staged + b"*E")] * 3 * (hardware == 2)
        )
        yield draw.randint(0, 30_000), *act


@pytest.mark.parametrize("hardware", [1, 2])
def test_a_turn_taken_in_bulk_gives_the_same_frames_and_events(hardware):
    fired = 0
    for seed in range(60):
        quick, slow = twins = [twin_named(f"encoder{hardware}-v6") for _ in range(2)]
        slow.stepwise = True
        now_us = 0
        for wait_us, method, *arguments in encoder_steps(random.Random(seed), hardware):
            now_us += wait_us
            promised_us, before = quick.due_us(), len(quick.to_line)
            for twin in twins:
                twin.run_to(now_us)
            assert all(time_us >= promised_us for time_us, _ in quick.to_line[before:])
            for twin in twins:
                getattr(twin, method)(*arguments)
        assert joined(quick.to_host) == joined(slow.to_host), seed
        assert quick.to_line == slow.to_line, seed
        assert (quick.edges, quick.position) == (slow.edges, slow.position)
        assert len(quick.to_host) <= len(slow.to_host)
        fired += len(quick.to_line)
    assert fired > 60


def test_a_long_turn_and_a_long_stream_are_a_few_pieces_of_work():
    wheel = twin_named("encoder2-v6")
    wheel.from_host(b"W\0\0;\0S\1")
    wheel.turn(30_000, 200)
    wheel.run_to(7_000_000)
    assert len(joined(wheel.to_host)) == 1 + 7 * 30_000
    assert len(wheel.to_host) < 20

    analog = twin_named("analogin2-v7")
    analog.from_host(b"\xd5O\xd5C" + bytes([1] * 4 + [0] * 12) + b"\xd5S\0\1")
    analog.run_to(60_000_001)
    assert analog.frames == 59_998
    assert len(analog.to_host) < 10
