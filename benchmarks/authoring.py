"""The protocol language's speed, on a simulated board: `python -m benchmarks.authoring`."""

import statistics
import sys
import time

from benchmarks.figures import Figures
from benchmarks.timing import command_s
from rig import shipped
from rig.boards.profiles import DEFAULT_BOARD, board_named
from rig.named_files import yaml_files
from rig.sim.simulate import true_valves
from rig.task.check import load_task
from rig.task.compiling.compiler import Compiler
from rig.task.trial_sequence import TrialSequence

PREPARED = 20_000


def preparing_us(name):
    """For each trial, the time from its draw to its bytes. The first ones build their machines."""
    task = load_task(name)
    schedule = TrialSequence(task, 1)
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


def main():
    figures, times = Figures(), preparing_us("vi")
    median, tail = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    figures.show("draw, compile and encode a VI trial, median", median, "µs", at_most=100)
    figures.show("  99th percentile", tail, "µs", at_most=250)
    names = yaml_files([shipped.PROTOCOLS])
    took_s, name = max((command_s("check", name, repeats=3), name) for name in names)
    figures.show(f"rig check of the slowest shipped protocol, {name}", took_s, "s", at_most=0.5)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
