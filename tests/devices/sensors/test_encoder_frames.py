"""Reading the encoder's frames, however they are cut up."""

import random
import struct

import pytest

from rig.boards.bpod.stream import LinkError
from rig.devices.sensors.encoder import ZERO_MARK
from rig.devices.sensors.encoder_frames import ROW, FrameReader


def position(counts, time_us):
    return struct.pack("<chI", b"P", (counts + 32768) % 65536 - 32768, time_us % 2**32)


def mark(code, time_us):
    return struct.pack("<2sBI", b"E\0", code, time_us % 2**32)


@pytest.mark.parametrize("seed", range(20))
def test_counts_times_and_replies_survive_wraps_zeroings_and_any_cuts(seed):
    draw = random.Random(seed)
    data, expected, replies = b"", [], b""
    time_us = turned = zeroed_at = 0
    for _ in range(300):
        time_us += draw.choice([100, 5000, 10**9])
        if draw.random() < 0.1:
            data += mark(ZERO_MARK, time_us) + position(0, time_us + 8)
            zeroed_at = turned
            expected.append((time_us + 8, turned))
        elif draw.random() < 0.1:
            replies += (reply := draw.choice([b"\x01", b"\xd9"]))
            data += mark(1, time_us) + reply
        elif draw.random() < 0.2:
            step, apart_us = draw.choice([-300, -1, 2]), draw.choice([100, 10**7])
            for _ in range(150):
                turned, time_us = turned + step, time_us + apart_us
                data += position(turned - zeroed_at, time_us)
                expected.append((time_us, turned))
        else:
            turned += draw.choice([-1, 1, 3, 20_000])
            data += position(turned - zeroed_at, time_us)
            expected.append((time_us, turned))
    reader = FrameReader(lambda *_: None)
    cuts = sorted(draw.sample(range(len(data)), 200))
    parts = [reader.read(data[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [row[:2] for rows, _ in parts for row in ROW.iter_unpack(rows)] == expected
    assert b"".join(each for _, each in parts) == replies


def test_a_turn_through_zero_that_was_held_back_behind_a_mark_is_kept():
    reader = FrameReader(lambda *_: None)
    frames = [position(-1, 10), mark(ZERO_MARK, 1000), position(0, 920)]
    reader.read(b"".join([*frames, position(1, 980), position(0, 1008), position(1, 1140)]))
    assert (reader.turned, reader.zeroed_at) == (2, 1)


def test_a_lost_byte_is_refused():
    with pytest.raises(LinkError, match="lost"):
        FrameReader(lambda *_: None).read((position(5, 500) * 3)[1:])
