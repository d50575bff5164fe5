"""Running one driver against one emulated board."""

import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.peers.probe import Probe
from benchmarks.peers.vi import VALVE_S
from rig.sim.emulate import client_environment, has_second_port
from rig.sim.serve import Server, TerminalPort

HERE = Path(__file__).parent
HOLD_S = {"fast": (0.02, 0.04), "tireless": (0.2, 0.4)}
_HUNG_AFTER_S = {"fast": 5, "tireless": 20}
_START_UP_S = 60


class Driver(NamedTuple):
    name: str
    board: str
    script: str | None  # None for Rig
    saved: str  # its file of events, and how a poke looks in it
    poke: str


_RIG = (None, "events.csv", r"\.(?:in|out)$")
RIG_22 = Driver("Rig", "r2.0-v22", *_RIG)
RIG_23 = Driver("Rig", "r2.0-v23", *_RIG)
PYBPOD = Driver("pybpod-api", "r2.0-v22", "with_pybpod.py", "session.csv", r"^EVENT;.*;Port\d")
BPOD_CORE = Driver("bpod-core", "r2.0-v23", "with_bpod_core.py", "session.csv", r",Port\d_")
DRIVERS = (RIG_22, PYBPOD, RIG_23, BPOD_CORE)


def session(driver, mouse, trials):
    """What the emulator saw of a session, which the driver must have saved in full."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seen = _serve(driver, mouse, trials, folder)
        if not seen.hung:
            text = (folder / "out" / driver.saved).read_text(encoding="utf-8")
            saved = len(re.findall(driver.poke, text, re.MULTILINE))
            if (seen.trials, saved) != (trials, seen.edges_sent):
                raise SystemExit(
                    f"{driver.name} ran {seen.trials} of {trials} trials, "
                    f"and saved {saved} of the {seen.edges_sent} edges that it was sent"
                )
        return seen


def encoding_times_s(driver, trials):
    if not driver.script:
        command = [sys.executable, HERE / "encode_with_rig.py", driver.board, str(trials)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    with tempfile.TemporaryDirectory() as scratch:
        _serve(driver, "tireless", trials, Path(scratch), "--only-encode")
        return json.loads(Path(scratch, "log").read_bytes().splitlines()[-1])


def put_emulator_first():
    """A real board does not wait for a busy computer. Returns whether the system allowed it."""
    with suppress(AttributeError, PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
        return True
    return False


def _command(driver, mouse, trials, out):
    low_s, high_s = HOLD_S[mouse]
    if driver.script:
        return [HERE / driver.script, out, "--trials", trials, "--hold", low_s, high_s]
    command = ["-m", "rig", "run", "vi", "--subject", "test", "--valve-time", f"{VALVE_S}s"]
    command += ["--set", f"hold_min={low_s}s", "--set", f"hold_max={high_s}s"]
    return [*command, "--seed", 1, "--trials", trials, "--out", out]


def _serve(driver, mouse, trials, folder, *extra):
    put_emulator_first()
    probe = Probe(driver.board, mouse, trials)
    seen, port = probe.seen, probe.port
    (folder / "out").mkdir()
    command = [sys.executable, *_command(driver, mouse, trials, folder / "out"), *extra]
    command += [] if driver.script else ["--port", port.name]
    with ExitStack() as stack:
        stack.enter_context(closing(port))
        second = None
        if has_second_port(probe.hardware):
            second = stack.enter_context(closing(TerminalPort()))
        homes = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "RIG_LAB")
        environment = client_environment(port, second) | dict.fromkeys(homes, str(folder))
        log = stack.enter_context((folder / "log").open("wb"))
        gc.disable()
        stack.callback(gc.enable)
        server, seen.launched_at = Server(probe, port, second), time.perf_counter()
        client = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        stack.callback(stack.enter_context(client).kill)
        probe.client = psutil.Process(client.pid)

        def over():
            probe.look_at_client()
            patience_s = _HUNG_AFTER_S[mouse] if seen.trials else _START_UP_S
            seen.hung = time.perf_counter() - probe.progress_at > patience_s
            return seen.hung or client.poll() is not None

        server.run(over)
        if client.returncode or (seen.hung and seen.trials < 2):
            output = (folder / "log").read_text(encoding="utf-8", errors="replace")
            raise SystemExit(f"{driver.name} failed on {driver.board}:\n{output}")
    return seen
