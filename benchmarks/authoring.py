"""The protocol language's speed, on a simulated board: `python -m benchmarks.authoring`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import shipped
from rig.bpod.boards import DEFAULT_BOARD, board_named
from rig.sim.animals import load_animal
from rig.sim.simulate import true_valves, with_animal
from rig.task.check import load_task
from rig.task.compiler import Compiler
from rig.task.schedule import Schedule

NAMES = sorted(path.stem for path in shipped.PROTOCOLS.glob("*.yaml"))
PREPARED = 20_000
SIMULATED = 1500
REPEATS = 3
NO_LIMITS = {"stop.trials": str(SIMULATED), "stop.duration": "100 h", "stop.water": "1000 mL"}


def preparing_us(name):
    """For each trial, the time from its draw to its bytes. The first ones build their machines."""
    task = load_task(name)
    schedule = Schedule(task, 1)
    compiler = Compiler(task, board_named(DEFAULT_BOARD), true_valves(task.box))
    times = []
    for number in range(1, PREPARED + 1):
        start = time.perf_counter()
        frame = schedule.draw(number)
        _, program = compiler.compile(frame)
        program.layout.command(program.times, run_asap=True)
        times.append((time.perf_counter() - start) * 1e6)
        frame.values["choice"] = "left" if number % 3 else "right"
        schedule.settle(frame)
    return times


def trials_per_s(name):
    """Through the whole stack, journal and tables included, by CPU time."""
    task = load_task(name, overrides=NO_LIMITS)
    animal = load_animal(task.protocol.default("mouse", "dt"))
    tireless = animal.model_copy(update={"thirst": None, "patience": None})
    with tempfile.TemporaryDirectory() as folder:
        simulation, start = with_animal(task, tireless, 1), time.process_time()
        return simulation.run(Path(folder) / "session").trials / (time.process_time() - start)


def checking_s():
    """As whole processes, with compiled bytecode as an installed package has it."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "RIG_LAB": folder, "PYTHONPYCACHEPREFIX": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def once(name):
            command, start = [sys.executable, "-m", "rig", "check", name], time.perf_counter()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            return time.perf_counter() - start

        return max(min(once(name) for _ in range(REPEATS)) for name in NAMES)


def main():
    times = preparing_us("vi")
    at_most = [
        ("draw, compile and encode a VI trial, median, µs", statistics.median(times), 100),
        ("  99th percentile, µs", statistics.quantiles(times, n=100)[-1], 250),
        ("rig check, slowest shipped protocol, s", checking_s(), 0.5),
    ]
    rows = [(*row, "at most", row[1] <= row[2]) for row in at_most]
    for name in NAMES:
        rate = max(trials_per_s(name) for _ in range(REPEATS))
        rows.append((f"simulate {name}, trials/s", rate, 1000, "at least", rate >= 1000))
    for what, figure, target, how, met in rows:
        print(f"{what:50} {figure:9.4g}   {how} {target}{'' if met else '   MISSED'}")
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
