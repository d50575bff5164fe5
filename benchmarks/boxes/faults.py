"""The full fault campaigns, of which the tests run a few: about five minutes. Not on Windows."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import rig
from benchmarks.figures import Figures
from benchmarks.timing import busy_cores
from tests import campaigns

SESSIONS = 1000
KILLED_SESSIONS, KILLS_EACH = 10, 5
FROZEN_SESSIONS, FREEZES_EACH = 3, 5


def report(seed, problems):
    for problem in problems:
        print(f"  seed {seed}: {problem}")
    return len(problems)


def faulty(figures):
    broken, injected = 0, Counter()
    for seed in range(SESSIONS):
        with tempfile.TemporaryDirectory() as folder:
            problems, faults, summary = campaigns.faulty_session(seed, Path(folder))
        broken += report(seed, problems)
        injected.update([fault for _, fault in faults], reconnect=summary.quality.reconnects)
    figures.show(
        f"{SESSIONS:,} faulty sessions in virtual time: broken promises", broken, at_most=0
    )
    print("  " + ", ".join(f"{fault} {count:,}" for fault, count in injected.items()))


def killed(figures, scratch):
    broken, lost_s = 0, []
    for seed in range(KILLED_SESSIONS):
        problems, losses = campaigns.killed_session(seed, scratch / f"killed{seed}", KILLS_EACH)
        broken += report(seed, problems)
        lost_s += [loss for loss in losses if loss is not None]
    figures.show(f"{KILLED_SESSIONS * KILLS_EACH} real kills: broken promises", broken, at_most=0)
    figures.show(f"  most records lost, of {len(lost_s)} measured", max(lost_s), "s", at_most=0.1)


def frozen(figures, scratch):
    edges = wrong = gap_ms = 0
    with busy_cores():
        for seed in range(FROZEN_SESSIONS):
            folder = scratch / f"frozen{seed}"
            on_the_pins, journalled = campaigns.frozen_session(seed, folder, FREEZES_EACH)
            edges += len(on_the_pins)
            wrong += len(set(on_the_pins) ^ set(journalled))
            gap_ms = max(gap_ms, rig.load(folder).info["quality"]["longest_gap_ms"])
    name = f"{FROZEN_SESSIONS * FREEZES_EACH} freezes of 2 s with every core busy"
    figures.show(f"{name}: edges missing or mistimed, of {edges:,}", wrong, at_most=0)
    figures.show("  longest gap", gap_ms, "ms", at_most=0.2)


def main():
    figures = Figures()
    print("All on a simulated board.")
    faulty(figures)
    with tempfile.TemporaryDirectory() as scratch:
        killed(figures, Path(scratch))
        frozen(figures, Path(scratch))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
