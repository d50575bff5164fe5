"""Both ways of waiting on a port: by `select`, and by a thread, as on Windows."""

import math
import random
import threading
import time
from contextlib import closing

import pytest

import rig
from rig.boards import link as link_module
from rig.boards.bpod.stream import LinkError
from rig.boards.link import SerialLink
from tests import truth as pins
from tests.campaigns import QUICK_VI, served_board
from tests.system_calls import ON_WINDOWS, new_port


@pytest.fixture(params=[True] if ON_WINDOWS else [False, True], ids=lambda on: f"threaded={on}")
def ends(request, monkeypatch):
    monkeypatch.setattr(SerialLink, "threaded", request.param)
    far = new_port()
    with closing(SerialLink(lambda: far.name)) as near:
        near.open()
        far.receive(1)
        yield near, far


def test_every_byte_comes_in_order(ends):
    near, far = ends
    draw = random.Random(1)
    with closing(far):
        for _ in range(50):
            sent, got = draw.randbytes(draw.randint(1, 300)), b""
            far.send(sent)
            while len(got) < len(sent):
                got += near.read(math.inf)
            assert got == sent


def test_a_read_ends_at_its_deadline_or_when_woken(ends, monkeypatch):
    near, far = ends
    monkeypatch.setattr(link_module, "_LONGEST_WAIT_S", 3600)
    with closing(far):
        assert near.read(time.perf_counter() + 0.01) == b""
        threading.Timer(0.05, near.wake).start()
        assert near.read(math.inf) == b""


def test_an_unplugged_port_is_a_link_error_and_stays_one(ends):
    near, far = ends
    far.close()
    for _ in range(2):
        with pytest.raises(LinkError, match="lost"):
            for _ in range(10):
                near.read(math.inf)


@pytest.mark.slow
def test_a_session_that_is_read_by_a_thread_loses_no_edge(tmp_path, monkeypatch):
    from rig.cli import app

    monkeypatch.setattr(SerialLink, "threaded", True)
    with served_board(1) as (port, _, truth):
        words = ["run", *QUICK_VI, "--port", port, "--trials", "4", "--out", str(tmp_path)]
        app(words, standalone_mode=False, windows_expand_args=False)
    assert rig.load(tmp_path).info["trials"] == 4
    journalled = pins.journalled_edges(tmp_path, truth)
    assert len(journalled) > 8
    assert journalled == pins.true_edges(truth)[: len(journalled)]
