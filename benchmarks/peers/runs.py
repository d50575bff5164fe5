"""Running one driver against one emulated board."""

import gc
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.peers.probe import Probe
from benchmarks.peers.vi import VALVE_S
from benchmarks.timing import CHECKOUT, EARLIER
from rig.sim.emulate import client_environment, has_second_port
from rig.sim.serve import Server, TerminalPort
from rig.sim.world import World
from rig.task.box import load_box

HERE = Path(__file__).parent
HOLD_S = {"fast": (0.02, 0.04), "tireless": (0.2, 0.4)}
_HUNG_AFTER_S = {"fast": 5, "tireless": 20}
_START_UP_S = 60
FREEZE_S = 1.0
TRIALS_PER_FREEZE = 5
_ECHO_SLEEP_S = 0.04  # about the fast mouse's time to choose
_ECHO = """
import os, select, sys
port = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
while True:
    os.write(port, bytes(200))
    select.select([port], [], [])
    os.read(port, 4096)
"""


class Driver(NamedTuple):
    name: str
    board: str
    script: str | None  # None for Rig
    saved: str  # its file of events, and how a poke looks in it
    poke: str
    checkout: Path = CHECKOUT
    urgent: bool = False  # whether it goes before the machine's other work

    def as_released(self, checkout):
        return self._replace(name=EARLIER, checkout=checkout)


_RIG = (None, "events.csv", r"\.(?:in|out)$")
RIG_22 = Driver("Rig", "r2.0-v22", *_RIG)
RIG_23 = Driver("Rig", "r2.0-v23", *_RIG)
PYBPOD = Driver("pybpod-api", "r2.0-v22", "with_pybpod.py", "session.csv", r"^EVENT;.*;Port\d")
BPOD_CORE = Driver("bpod-core", "r2.0-v23", "with_bpod_core.py", "session.csv", r",Port\d_")
DRIVERS = (RIG_22, PYBPOD, RIG_23, BPOD_CORE)


def session(driver, mouse, trials, *, frozen=False):
    """What the emulator saw of a session. The driver must save it in full, unless it is frozen."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seen = _serve(driver, mouse, trials, folder, frozen=frozen)
        if seen.hung:
            return seen
        text = (folder / "out" / driver.saved).read_text(encoding="utf-8")
        seen.edges_saved = len(re.findall(driver.poke, text, re.MULTILINE))
        if not frozen and (seen.trials, seen.edges_saved) != (trials, seen.edges_sent):
            raise SystemExit(
                f"{driver.name} ran {seen.trials} of {trials} trials, "
                f"and saved {seen.edges_saved} of the {seen.edges_sent} edges that it was sent"
            )
        return seen


def replug_times_s(driver, replugs):
    """From the port's return to a running trial. Every other time the board has lost its power."""
    put_emulator_first()
    world, draw, times_s = World(driver.board, load_box("default"), None), random.Random(1), []
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        for number in range(replugs + 1):
            with closing(TerminalPort(folder / "board")) as port:
                back_at, server = time.perf_counter(), Server(world, port)
                if not number:
                    stack.enter_context(_launched(driver, "fast", 1000, folder, port, None))
                if not _run_until_a_new_trial(server, world.device):
                    raise _failure(driver, folder)
                times_s.append(time.perf_counter() - back_at)
                server.run(lambda: False, 0.05)
            if number % 2:
                world.power_cycle()
            time.sleep(draw.uniform(0.1, 0.6))
    return times_s[1:]


def echo_times_ms(count, *, urgent):
    """The least that a reply can take: from a program that sleeps likewise, and does no work."""
    put_emulator_first()
    times_ms = []
    with ExitStack() as stack:
        port = stack.enter_context(closing(TerminalPort()))
        echo = stack.enter_context(subprocess.Popen([sys.executable, "-c", _ECHO, port.name]))
        stack.callback(echo.kill)
        if urgent:
            _put_before_other_work(echo)
        port.receive(_START_UP_S)
        for _ in range(count):
            time.sleep(_ECHO_SLEEP_S)
            began = time.perf_counter()
            port.send(bytes(9))
            if not port.receive(_HUNG_AFTER_S["fast"]):
                raise SystemExit("the bare echo did not answer")
            times_ms.append(1000 * (time.perf_counter() - began))
    return times_ms


def _put_before_other_work(process):
    os.sched_setscheduler(process.pid, os.SCHED_RR, os.sched_param(1))


def _run_until_a_new_trial(server, board):
    before = board.engine.trials
    server.run(lambda: board.engine.trials > before, _START_UP_S)
    return board.engine.trials > before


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
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(2))
        return True
    return False


def _command(driver, mouse, trials, out):
    low_s, high_s = HOLD_S[mouse]
    if driver.script:
        return [HERE / driver.script, out, "--trials", trials, "--hold", low_s, high_s]
    command = ["-m", "rig", "run", "vi", "--subject", "test", "--valve-time", f"{VALVE_S}s"]
    command += ["--set", f"hold_min={low_s}s", "--set", f"hold_max={high_s}s"]
    return [*command, "--seed", 1, "--trials", trials, "--out", out]


@contextmanager
def _launched(driver, mouse, trials, folder, port, second_port, *extra):
    (folder / "out").mkdir()
    command = [sys.executable, *_command(driver, mouse, trials, folder / "out"), *extra]
    command += [] if driver.script else ["--port", port.name]
    homes = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "RIG_LAB")
    environment = client_environment(port, second_port) | dict.fromkeys(homes, str(folder))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with (folder / "log").open("wb") as log:
        how = {"cwd": driver.checkout, "env": environment, "stdout": log, "stderr": log}
        with subprocess.Popen(list(map(str, command)), **how) as client:
            try:
                if driver.urgent:
                    _put_before_other_work(client)
                yield client
            finally:
                client.kill()


def _failure(driver, folder):
    output = (folder / "log").read_text(encoding="utf-8", errors="replace")
    return SystemExit(f"{driver.name} failed on {driver.board}:\n{output}")


class _Freezer:
    """Stops the driver's process once in every few trials, at any moment of a trial."""

    def __init__(self, probe, trials):
        self._probe, self._draw = probe, random.Random(1)
        self._after_trials = list(range(TRIALS_PER_FREEZE, trials, TRIALS_PER_FREEZE))
        self._freeze_at = self._thaw_at = None

    def step(self):
        now, probe = time.perf_counter(), self._probe
        if self._thaw_at:
            if now >= self._thaw_at:
                probe.client.resume()
                self._thaw_at = None
        elif self._freeze_at:
            if now >= self._freeze_at:
                probe.client.suspend()
                self._freeze_at, self._thaw_at = None, now + FREEZE_S
        elif self._after_trials and probe.seen.trials >= self._after_trials[0]:
            del self._after_trials[0]
            self._freeze_at = now + self._draw.uniform(0, 0.2)


def _serve(driver, mouse, trials, folder, *extra, frozen=False):
    put_emulator_first()
    probe = Probe(driver.board, mouse, trials)
    seen, port = probe.seen, probe.port
    freezer = _Freezer(probe, trials if frozen else 0)
    with ExitStack() as stack:
        stack.enter_context(closing(port))
        second = None
        if has_second_port(probe.hardware):
            second = stack.enter_context(closing(TerminalPort()))
        gc.disable()
        stack.callback(gc.enable)
        server, seen.launched_at = Server(probe, port, second), time.perf_counter()
        client = stack.enter_context(_launched(driver, mouse, trials, folder, port, second, *extra))
        probe.client = psutil.Process(client.pid)

        def over():
            probe.look_at_client()
            freezer.step()
            patience_s = _HUNG_AFTER_S[mouse] if seen.trials else _START_UP_S
            seen.hung = time.perf_counter() - probe.progress_at > patience_s
            return seen.hung or client.poll() is not None

        server.run(over)
        if client.returncode or (seen.hung and seen.trials < 2):
            raise _failure(driver, folder)
    return seen
