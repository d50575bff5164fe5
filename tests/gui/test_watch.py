"""The window keeps the same watch as `rig serve`, for as long as it is open."""

import socket
import subprocess

import psutil
import pytest

from rig.lab.lab import Lab
from tests.lab.bench import add_mouse, spawn, wait_for
from tests.lab.watch.listening import Listener, has_ended, kill, underweight, write_alerts


@pytest.mark.slow(wine=False)
def test_an_open_window_sends_alerts_and_a_killed_one_leaves_nothing_behind():
    lab = Lab.at()
    add_mouse(lab)
    underweight(lab)
    with Listener() as listener, socket.create_server(("127.0.0.1", 0)) as taken:
        write_alerts(lab, listener.url, page=f"{{port: {taken.getsockname()[1]}}}")
        with spawn("gui", stdout=subprocess.DEVNULL) as window:
            try:
                wait_for(lambda: listener.saying("m1 weighed 18 g"))
                children = psutil.Process(window.pid).children(recursive=True)
            finally:
                kill(window)
        assert children
        wait_for(lambda: all(map(has_ended, children)))
