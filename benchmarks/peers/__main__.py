"""The VI task with Rig, pybpod-api and bpod-core: `python -m benchmarks.peers [--quick]`.

Each runs in its own process against the same emulated board and mouse on a pseudo-terminal, so
there is no USB delay, and each saves every trial. docs/emulator.md says what each figure means.
"""

import argparse
import math
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from benchmarks.peers import runs
from benchmarks.peers.runs import BPOD_CORE, DRIVERS, PYBPOD, RIG_22, RIG_23

# Trials: quiet, with every core busy, at a real mouse's pace, and encoded.
FULL, QUICK = (400, 150, 24, 2000), (60, 30, 6, 300)
_SPINNING_TRIALS = 4  # enough for pybpod-api, which takes a whole core at any pace


@dataclass
class Row:
    label: str
    values: dict  # by driver
    most: float | None = None  # Rig's target
    why: str = ""
    digits: int = 2

    @property
    def missed(self):
        values = (self.values[rig] for rig in (RIG_22, RIG_23))
        return self.most is not None and not all(value <= self.most for value in values)

    def __str__(self):
        cells = "".join(f"{self.values[driver]:12.{self.digits}f}" for driver in DRIVERS)
        if self.most is not None:
            cells += f"   at most {self.most:.{self.digits}f}{self.why}{'  MISSED' * self.missed}"
        return f"  {self.label:40}{cells}"


def percentile(values, share):
    """By nearest rank, so it is a value that was measured."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def each(results, figure):
    return {driver: figure(result) for driver, result in results.items()}


def session_rows(seen, *, quiet):
    def spread(name, share):
        return each(seen, lambda s: percentile(getattr(s, name), share))

    yield Row("trials", each(seen, lambda s: s.trials), digits=0)
    yield Row("hung", each(seen, lambda s: s.hung), 0, digits=0)
    yield Row("edges", each(seen, lambda s: s.edges), digits=0)
    yield Row("edges lost", each(seen, lambda s: s.edges - s.edges_sent), 0, digits=0)
    yield Row("gap between trials, median, ms", spread("gaps_ms", 0.5), digits=1)
    yield Row("  99th percentile", spread("gaps_ms", 0.99), digits=1)
    yield Row("  longest", spread("gaps_ms", 1), 0.2, digits=1)
    yield Row("waits for the host", each(seen, lambda s: sum(map(bool, s.waits_ms))), digits=0)
    yield Row("  99th percentile, ms", spread("waits_ms", 0.99), 0 if quiet else None, digits=1)
    for label, share in (("decision to next write, median, ms", 0.5), ("  99th percentile", 0.99)):
        values = spread("replies_ms", share)
        most = min(values[PYBPOD], values[BPOD_CORE]) / 2 if quiet else None
        yield Row(label, values, most, ", half the better peer's", digits=3)


def growth_mb(seen):
    """For 1,000 trials, from the slope after the first quarter, in which caches fill."""
    sizes_mb = seen.resident_mb[len(seen.resident_mb) // 4 :]
    return 1000 * statistics.linear_regression(range(len(sizes_mb)), sizes_mb).slope


def cpu_percent(seen):
    """From the second trial's start to the last one's, so without starting up or closing."""
    (began, first_s), (ended, last_s) = seen.cpu_s[1], seen.cpu_s[-1]
    return 100 * (last_s - first_s) / (ended - began)


def cost_rows(quiet, paced, encoding_s, *, quick):
    cpu = each(paced, cpu_percent)
    label = "CPU at a real mouse's pace, % of a core"
    yield Row(label, cpu, cpu[BPOD_CORE] / 2, ", half of bpod-core's")
    yield Row("resident memory, MB", each(quiet, lambda s: max(s.resident_mb)), 60, digits=1)
    # In a few dozen trials, one page more is a steep slope.
    yield Row("  growth in 1,000 trials", each(quiet, growth_mb), None if quick else 1)
    for label, share in (
        ("build and encode a trial, median, µs", 0.5),
        ("  99th percentile", 0.99),
    ):
        times_us = {d: 1e6 * percentile(times_s, share) for d, times_s in encoding_s.items()}
        yield Row(label, times_us, digits=0)
    importing = each(quiet, lambda s: 1000 * (s.opened_at - s.launched_at))
    yield Row("import: launch to open port, ms", importing, digits=0)
    connecting = each(quiet, lambda s: 1000 * (s.cpu_s[0][0] - s.opened_at))
    yield Row("connect: open port to first trial, ms", connecting, digits=0)


def at_a_real_pace(trials):
    """Those that mostly sleep run side by side, each with an emulator of its own."""
    sleepers = (RIG_22, RIG_23, BPOD_CORE)
    with ProcessPoolExecutor(len(sleepers)) as pool:
        seen = pool.map(runs.session, sleepers, ["tireless"] * 3, [trials] * 3)
        seen = dict(zip(sleepers, seen, strict=True))
    return seen | {PYBPOD: runs.session(PYBPOD, "tireless", _SPINNING_TRIALS)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a rough run of under two minutes")
    quick = parser.parse_args().quick
    if sys.platform == "win32":
        raise SystemExit("this benchmark needs pseudo-terminals")
    quiet_trials, busy_trials, paced_trials, encoded_trials = QUICK if quick else FULL
    rows = []

    def show(title, new_rows):
        new_rows = list(new_rows)
        rows.extend(new_rows)
        print(f"\n{title}", *new_rows, sep="\n", flush=True)

    first = "has real-time priority" if runs.put_emulator_first() else "shares the cores"
    print(f"The VI task on a simulated board. The emulator {first}.\n")
    print(" " * 42 + "".join(f"{driver.name:>12}" for driver in DRIVERS) + "   Rig's target")
    print(" " * 42 + "".join(f"{driver.board:>12}" for driver in DRIVERS), flush=True)
    # First, since it also brings each driver's files into the disk cache.
    encoding_s = {driver: runs.encoding_times_s(driver, encoded_trials) for driver in DRIVERS}
    quiet = {driver: runs.session(driver, "fast", quiet_trials) for driver in DRIVERS}
    show("Quiet machine, fast mouse", session_rows(quiet, quiet=True))
    with runs.busy_cores():
        busy = {driver: runs.session(driver, "fast", busy_trials) for driver in DRIVERS}
    show("Every core busy, fast mouse", session_rows(busy, quiet=False))
    show("Costs", cost_rows(quiet, at_a_real_pace(paced_trials), encoding_s, quick=quick))
    return int(any(row.missed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
