"""`rig serve`: how soon a pulled cable is heard of, what idling costs, and the page's speed.

Every board here is simulated.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil
import requests

from benchmarks.figures import Figures
from benchmarks.lab import DAYS, MICE, big_lab
from rig.lab import boxes
from rig.lab.lab import Lab
from rig.lab.monitor.status import look
from tests.lab.bench import add_mouse, spawn, wait_for
from tests.lab.watch.listening import Listener, kill, serving, until_all_is_sent, write_alerts
from tests.sim.emulator import emulator

PULLS = 3
SETTLE_S = 10  # for the check of the URLs
IDLE_S = 60  # the records are read again once a minute


def pulled_cable_s(lab, listener, box):
    with emulator("--socket") as (board, port):
        boxes.save(lab, box, {"port": port}, "default")
        how = ("--subject", "test", "--box", box, "--valve-time", "30ms")
        with spawn("run", "vi", *how, "--lab", lab.folder.path) as session:
            try:
                wait_for(lambda: any(e.place.box == box and e.vitals.trials for e in look(lab)[0]))
                kill(board)
                pulled = time.monotonic()
                wait_for(lambda: listener.saying(f"{box} (test): the link to the board is lost"))
                return time.monotonic() - pulled
            finally:
                kill(session)


def cpu_s(served):
    """With that of the couriers that have ended."""
    return sum(psutil.Process(served.pid).cpu_times()[:4])


def idling(figures, served, name, at_most):
    time.sleep(SETTLE_S)
    before_s = cpu_s(served)
    time.sleep(IDLE_S)
    share = (cpu_s(served) - before_s) / IDLE_S
    figures.show(f"idle, {name}", share * 100, "% of a core", at_most=at_most)
    memory_mb = psutil.Process(served.pid).memory_info().rss / 1e6
    figures.show("  its memory", memory_mb, "MB", at_most=150)


def pages(figures, served):
    def each_s(route, times):
        before_s = cpu_s(served)
        for _ in range(times):
            requests.get(served.address + route, timeout=60).raise_for_status()
        return (cpu_s(served) - before_s) / times

    for route in ("", "water", "cohort", "mouse?id=m7"):
        figures.show(f"  CPU time of /{route}, at first", each_s(route, 1), "s", at_most=1)
        figures.show("    and then", each_s(route, 10), "s", at_most=0.1)


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch, Listener() as listener:
        small = Lab.at(Path(scratch) / "small")
        for number in range(24):
            add_mouse(small, f"m{number}")
        write_alerts(small, listener.url)
        with serving(small) as served:
            until_all_is_sent(small)
            idling(figures, served, "with 24 mice", at_most=1)
            worst_s = max(pulled_cable_s(small, listener, f"box{n}") for n in range(PULLS))
            figures.show(f"a pulled cable to its alert, worst of {PULLS}", worst_s, "s", at_most=10)
        big = big_lab(Path(scratch) / "big")
        write_alerts(big, listener.url)
        with serving(big) as served:
            until_all_is_sent(big)
            idling(figures, served, f"with {MICE} mice and {MICE * DAYS:,} sessions", at_most=3)
            pages(figures, served)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
