"""`rig cohort` in a large lab: `python -m benchmarks.colony`. The sessions are simulated."""

import os
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from benchmarks.figures import Figures
from benchmarks.timing import rig_command
from rig.lab import running
from rig.lab.concerns import YES
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import columns, history, subjects
from rig.lab.storage.fact_kinds import StageDecided, WeightTaken

MICE, DAYS, COLUMNS = 500, 100, 12
REPEATS = 5


def big_lab(path):
    """One real session and its decision, on record with a weight for every mouse and day."""
    now = datetime.now().astimezone() - timedelta(DAYS)
    lab = Lab.at(path, clock=lambda: now)
    names = [f"m{n}" for n in range(MICE)]
    with lab.writing():
        for n, name in enumerate(names):
            subjects.add(lab, subjects.Subject(name, baseline_g=25.0, virtual=True), "vi")
            own = {"cage": f"C{n // 4}", **{f"column {k}": f"value {n}" for k in range(1, COLUMNS)}}
            columns.set_columns(lab, name, own, traced=False)
    first = running.start(lab, Request("m0", mouse="dt", seed=1), YES)
    booked = history.booking(lab, first.summary.header.id).says
    decided = lab.facts(StageDecided, "m0", by_entry=True)[-1].says
    with lab.writing():
        for day in range(DAYS):
            now += timedelta(1)
            for name in names:
                session = f"{name}-{day}"
                lab.record(name, WeightTaken(23.0 + day % 3 / 10))
                lab.record(name, msgspec.structs.replace(booked, session=session))
                lab.record(name, msgspec.structs.replace(decided, session=session))


def cost(path, *words):
    """The CPU seconds and the most resident megabytes of one command. It needs Linux."""
    with subprocess.Popen(rig_command(*words, "--lab", path), stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "lab"
        big_lab(path)
        for words in (["cohort"], ["cohort", "--json"], ["cohort", "--group", "cage"]):
            cpu_s, megabytes = min(cost(path, *words) for _ in range(REPEATS))
            name = f"rig {' '.join(words)}, {MICE} mice and {MICE * DAYS:,} sessions"
            figures.show(f"{name}, CPU", cpu_s, "s", at_most=1)
            figures.show(f"{name}, memory", megabytes, "MB", at_most=100)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
