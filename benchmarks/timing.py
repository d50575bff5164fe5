"""Timing calls and whole processes, on a quiet machine or a busy one."""

import gc
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

EARLIER = "a73c7a2"  # the first release, which some targets are set against
CHECKOUT = Path(__file__).parent.parent


def seconds(action, *arguments, repeats=1, clock=time.process_time):
    """CPU time, unless given another clock. Noise only adds, so it is the least of the repeats."""
    times_s = []
    for _ in range(repeats):
        gc.collect()
        began = clock()
        action(*arguments)
        times_s.append(clock() - began)
    return min(times_s)


def rig_command(*arguments):
    return [sys.executable, "-m", "rig", *map(str, arguments)]


def command_s(*arguments, repeats=7):
    """The median time by the clock of `rig` as a whole process, in a new lab unless one is named.

    The first run leaves compiled bytecode, as an installed package has it.
    """
    with tempfile.TemporaryDirectory() as lab:
        environment = os.environ | {"RIG_LAB": lab}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def run():
            done = subprocess.run(rig_command(*arguments), env=environment, capture_output=True)
            if done.returncode:
                sys.exit(f"rig {arguments[0]} failed: {done.stderr.decode(errors='replace')}")

        return statistics.median(seconds(run, clock=time.perf_counter) for _ in range(repeats))


class Cost(NamedTuple):
    cpu_s: float
    system_s: float  # the operating system's part of that
    clock_s: float
    output: bytes


def command_cost(*arguments, statuses=(0,)):
    """One run of `rig` as a whole process. Windows does not count a child's CPU time."""
    before, began = os.times(), time.perf_counter()
    done = subprocess.run(rig_command(*arguments), capture_output=True, stdin=subprocess.DEVNULL)
    clock_s, after = time.perf_counter() - began, os.times()
    if done.returncode not in statuses:
        sys.exit(f"rig {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
    system_s = after.children_system - before.children_system
    user_s = after.children_user - before.children_user
    return Cost(user_s + system_s, system_s, clock_s, done.stdout)


def add_earlier_option(parser):
    parser.add_argument("--earlier", type=Path, help=f"a checkout of {EARLIER}; else git makes one")


@contextmanager
def earlier_checkout(given=None):
    """A folder with the first release. `python -m rig` runs that one when it is started there."""
    if given:
        if not (given / "rig" / "__main__.py").is_file():
            sys.exit(f"{given} is not a checkout of Rig")
        yield given.absolute()
        return
    archive = subprocess.run(["git", "archive", EARLIER], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        sys.exit(f"git has no commit {EARLIER} here; fetch it, or name a checkout with --earlier")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        yield Path(folder)


@contextmanager
def busy_cores():
    spin = [sys.executable, "-c", "while True: pass"]
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.callback(stack.enter_context(subprocess.Popen(spin)).kill)
        yield
