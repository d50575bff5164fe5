"""A day on a wheel, in virtual time, with clocks 100 ppm apart: `python -m benchmarks.boxes.wheel`.

The animal rests, rocks and runs. Each trial waits for stillness, zeroes the wheel, and has its own
thresholds. Every row of the trace is held against the edge on the encoder's pins that caused it.
"""

import argparse
import random
import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np
import psutil

import rig
from benchmarks.figures import Figures
from rig.sim.simulate import prepare
from rig.task.check import load_task

EDGES_A_TURN = 4096
BOX = "format: 1\nports: {spout: 1}\nwheel: {encoder: {module: 1, hardware: HARDWARE}}\n"
PROTOCOL = """
format: 1
trial:
  goal: uniform(20 deg, 60 deg)
states:
  quiet: {on: {"wheel.still(0.4 deg, 1 s)": choose}}
  choose: {zero: wheel, on: {wheel.past(goal): chosen, wheel.past(-goal): chosen}}
  chosen: {record: {turned: true}, after: {1 s: end}}
stop: {duration: HOURS h, idle: 2 h}
"""


class Runner:
    """Turns the wheel by whole lines of its disc, and keeps each turn."""

    def __init__(self):
        self.world = None
        self.turns = array("d")  # the start, the edges and the length of each
        self.resident_mb = {}  # by the hour

    def __call__(self, senses):
        draw = random.Random(1)
        first_cycle = self.world.cycle + 1  # it first acts in the cycle before the first trial
        yield 0.01, False
        while True:
            now_s = (self.world.cycle - first_cycle) / 1e4
            if int(now_s // 3600) not in self.resident_mb:
                self.resident_mb[int(now_s // 3600)] = psutil.Process().memory_info().rss / 1e6
            lines = draw.choice([-1, 1]) * draw.choices([8, 300, 12_000], [30, 69, 1])[0]
            seconds = abs(lines) / draw.uniform(200, 2400)
            senses.turn(lines * 4 / EDGES_A_TURN * 360, seconds)
            self.turns.extend([now_s, lines * 4, seconds])
            # A rest of 40 minutes is over half of the time in which the module's clock wraps.
            yield seconds + draw.choices([0.3, 5, 2400], [400, 600, 0.2])[0], False

    def edges(self, until_s):
        """The time of each edge, and the count after it."""
        turns = np.reshape(self.turns, (-1, 3))
        times_s = np.concatenate([t + np.arange(abs(n)) * span / abs(n) for t, n, span in turns])
        counts = np.repeat(np.sign(turns[:, 1]), np.abs(turns[:, 1]).astype(int)).cumsum()
        return times_s[times_s < until_s], counts[times_s < until_s]


def counted_by_hardware_1(times_s, counts):
    """It counts where A moves with B high, but for the first time after turning back upwards."""
    upwards = np.diff(counts, prepend=0) > 0
    chosen = counts % 4 == np.where(upwards, 2, 1)
    times_s, upwards = times_s[chosen], upwards[chosen]
    skipped = upwards & ~np.concatenate([[True], upwards[:-1]])
    return times_s[~skipped], np.where(upwards[~skipped], 1, -1).cumsum(), skipped.sum()


def day(figures, hardware, hours, folder):
    (folder / "box.yaml").write_text(BOX.replace("HARDWARE", str(hardware)), "utf-8")
    (folder / "task.yaml").write_text(PROTOCOL.replace("HOURS", str(hours)), "utf-8")
    runner = Runner()
    simulation = prepare(load_task(folder / "task.yaml", folder / "box.yaml"), runner, seed=1)
    runner.world = simulation.world
    began = time.process_time()
    simulation.run(folder / "session")
    took_s = time.process_time() - began
    session = rig.load(folder / "session")
    end_s = session.info["duration_s"] - 0.001
    trace = session.streams.between("wheel", end_s=end_s)
    moved = trace[trace.position_deg.diff().fillna(0) != 0]
    times_s, counts = runner.edges(end_s)
    if hardware == 1:
        times_s, counts, skipped = counted_by_hardware_1(times_s, counts)
        figures.show("hardware 1, counts that the module itself skips at reversals", skipped)
    traced = (moved.position_deg / simulation.setup.task.box.devices["wheel"].count_deg).round()
    same = min(len(counts), len(traced))
    wrong = (traced[:same] != counts[:same]).sum() + abs(len(counts) - len(traced))

    name = f"hardware {hardware}"
    figures.show(f"{name}, hours", session.info["duration_s"] / 3600, at_least=hours - 0.01)
    figures.show(f"{name}, trials", len(session.trials))
    figures.show(f"{name}, clocks apart", simulation.world.devices["wheel"].twin.ppm, "ppm")
    figures.show(f"{name}, counts wrong or lost, of {len(counts):,}", wrong, at_most=0)
    error_ms = np.abs(moved.time_s[:same] - times_s[:same]).max() * 1000
    figures.show(f"{name}, furthest from the pins", error_ms, "ms", at_most=0.2)
    later_mb = list(runner.resident_mb.values())[1:] or [0]
    figures.show(
        f"{name}, growth after the first hour", max(later_mb) - later_mb[0], "MB", at_most=5
    )
    figures.show(f"{name}, CPU with the twin's", took_s, "s")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.boxes.wheel", description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--hardware", type=int, nargs="*", choices=[1, 2], default=[1, 2])
    options = parser.parse_args()
    figures = Figures()
    for hardware in options.hardware:
        with tempfile.TemporaryDirectory() as folder:
            day(figures, hardware, options.hours, Path(folder))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
