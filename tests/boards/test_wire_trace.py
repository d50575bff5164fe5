import gzip
import random
import tracemalloc
from io import BytesIO

import pytest

from rig.boards.bpod.stream import LinkError
from rig.boards.wire_trace import Passage, TracedLink, packed, read_trace
from rig.errors import InputError


class EchoLink:
    """It answers each write with the same bytes, a second later."""

    virtual = True
    time_s, waiting, is_broken = 100.0, b"", False

    def open(self): ...
    def close(self): ...

    def now(self):
        return self.time_s

    def write(self, data):
        self.waiting += data

    def read(self, deadline):
        if self.is_broken:
            raise LinkError("/home/ana/port is gone")
        self.time_s += 1
        data, self.waiting = self.waiting, b""
        return data


def entries_of(link):
    return read_trace(BytesIO(packed(link.snapshot())), "the trace")


def test_a_trace_has_each_write_and_read_with_its_time_and_no_words():
    link = TracedLink(echo := EchoLink())
    link.open()
    link.write(b"6F")
    assert (link.read(0), link.read(0)) == (b"6F", b"")
    echo.is_broken = True
    with pytest.raises(LinkError):
        link.read(0)
    link.close()
    link.close()
    assert entries_of(link) == [
        (Passage.OPENED, 0, b""),
        (Passage.SENT, 0, b"6F"),
        (Passage.HEARD, 1, b"6F"),
        (Passage.LOST, 2, b""),
        (Passage.CLOSED, 2, b""),
    ]


def test_a_full_trace_keeps_the_greeting_and_the_latest_bytes_in_bounded_memory():
    link, draw = TracedLink(EchoLink(), kept_bytes=200_000), random.Random(1)
    tracemalloc.start()
    for greeting in (b"first", b"second"):
        link.open()
        link.write(greeting)
        for _ in range(3000):
            link.read(0)
            link.write(last := draw.randbytes(draw.randrange(1, 400)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    entries = entries_of(link)
    assert peak < 200_000 + 4 * 66_000
    assert [each.data for each in entries[:2]] == [b"", b"second"]
    assert [each.passage for each in entries].count(Passage.DROPPED) == 1
    assert entries[-1].data == last
    assert sum(len(each.data) for each in entries) > 200_000


def test_a_file_that_is_damaged_or_from_a_later_rig_is_refused_with_the_cause():
    link = TracedLink(EchoLink())
    link.open()
    link.write(bytes(range(200)))
    good = packed(link.snapshot())
    plain = gzip.decompress(good)
    for content, cause in (
        (b"", "not a wire trace"),
        (b"time,port\n", "not a wire trace"),
        (good[:-20], "damaged"),
        (good[:50] + bytes([good[50] ^ 1]) + good[51:], "damaged"),
        (gzip.compress(plain[:-1]), "damaged"),
        (gzip.compress(plain[:8] + b"\x02" + plain[9:]), "format 2, and this Rig reads 1"),
    ):
        with pytest.raises(InputError, match=cause):
            read_trace(BytesIO(content), "it")
