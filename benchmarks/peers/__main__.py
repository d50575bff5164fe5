"""The VI task with Rig, pybpod-api and bpod-core: `python -m benchmarks.peers [--quick]`.

Each runs in its own process against the same emulated board and mouse on a pseudo-terminal, so
there is no USB delay, and each saves every trial. docs/emulator.md says what each figure means.
"""

import argparse
import math
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.figures import Figures
from benchmarks.peers import runs, waits
from benchmarks.peers.runs import BPOD_CORE, DRIVERS, PYBPOD, RIG_22, RIG_23
from benchmarks.timing import busy_cores

# Trials: quiet, with every core busy, at a real mouse's pace, and encoded.
FULL, QUICK = (400, 150, 24, 2000), (60, 30, 6, 300)
_SPINNING_TRIALS = 4  # enough for pybpod-api, which takes a whole core at any pace


def row(figures, label, values, at_most=None, why=""):
    """`values` are by driver, and the target is Rig's."""
    cells, rigs = [values[driver] for driver in DRIVERS], [values[RIG_22], values[RIG_23]]
    figures.show_row(f"  {label}", cells, rigs, at_most=at_most, why=why)


def percentile(values, share):
    """By nearest rank, so it is a value that was measured."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def each(results, figure):
    return {driver: figure(result) for driver, result in results.items()}


def session_rows(figures, seen, *, quiet):
    def spread(name, share):
        return each(seen, lambda s: percentile(getattr(s, name), share))

    row(figures, "trials", each(seen, lambda s: s.trials))
    row(figures, "hung", each(seen, lambda s: s.hung), 0)
    row(figures, "edges", each(seen, lambda s: s.edges))
    row(figures, "edges lost", each(seen, lambda s: s.edges - s.edges_sent), 0)
    row(figures, "gap between trials, median, ms", spread("gaps_ms", 0.5))
    row(figures, "  99th percentile", spread("gaps_ms", 0.99))
    row(figures, "  longest", spread("gaps_ms", 1), 0.2)
    row(figures, "waits for the host", each(seen, lambda s: sum(map(bool, s.waits_ms))))
    row(figures, "  99th percentile, ms", spread("waits_ms", 0.99), 0 if quiet else None)
    row(figures, "decision to next write, median, ms", spread("replies_ms", 0.5))
    row(figures, "  99th percentile", spread("replies_ms", 0.99))


def growth_mb(seen):
    """For 1,000 trials, from the slope after the first quarter, in which caches fill."""
    sizes_mb = seen.resident_mb[len(seen.resident_mb) // 4 :]
    return 1000 * statistics.linear_regression(range(len(sizes_mb)), sizes_mb).slope


def cpu_percent(seen):
    """From the second trial's start to the last one's, so without starting up or closing."""
    (began, first_s), (ended, last_s) = seen.cpu_s[1], seen.cpu_s[-1]
    return 100 * (last_s - first_s) / (ended - began)


def cost_rows(figures, quiet, paced, encoding_s, *, quick):
    cpu = each(paced, cpu_percent)
    label = "CPU at a real mouse's pace, % of a core"
    row(figures, label, cpu, cpu[BPOD_CORE] / 2, "half of bpod-core's")
    row(figures, "resident memory, MB", each(quiet, lambda s: max(s.resident_mb)), 60)
    # In a few dozen trials, one page more is a steep slope.
    row(figures, "  growth in 1,000 trials", each(quiet, growth_mb), None if quick else 1)
    for label, share in (
        ("build and encode a trial, median, µs", 0.5),
        ("  99th percentile", 0.99),
    ):
        times_us = {d: 1e6 * percentile(times_s, share) for d, times_s in encoding_s.items()}
        row(figures, label, times_us)


def frozen_rows(figures, freezes):
    trials = runs.TRIALS_PER_FREEZE * (freezes + 1)
    seen = {driver: runs.session(driver, "fast", trials, frozen=True) for driver in DRIVERS}
    print(
        f"\n{freezes} freezes of {runs.FREEZE_S:g} s; the board is Rig's simulator of the firmware"
    )
    row(figures, "hung", each(seen, lambda s: s.hung), 0)
    row(figures, "edges", each(seen, lambda s: s.edges))
    missing = each(seen, lambda s: math.nan if s.hung else s.edges - s.edges_saved)
    row(figures, "edges missing from its file", missing, 0)
    row(figures, "longest gap between trials, ms", each(seen, lambda s: max(s.gaps_ms)), 0.2)


def at_a_real_pace(trials):
    """Those that mostly sleep run side by side, each with an emulator of its own."""
    sleepers = (RIG_22, RIG_23, BPOD_CORE)
    with ProcessPoolExecutor(len(sleepers)) as pool:
        seen = pool.map(runs.session, sleepers, ["tireless"] * 3, [trials] * 3)
        seen = dict(zip(sleepers, seen, strict=True))
    return seen | {PYBPOD: runs.session(PYBPOD, "tireless", _SPINNING_TRIALS)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a rough run of about five minutes")
    waits.add_options(parser)
    options = parser.parse_args()
    quick = options.quick
    if sys.platform == "win32":
        raise SystemExit("this benchmark needs pseudo-terminals")
    quiet_trials, busy_trials, paced_trials, encoded_trials = QUICK if quick else FULL
    figures = Figures()
    first = "has real-time priority" if runs.put_emulator_first() else "shares the cores"
    print(f"The VI task on a simulated board. The emulator {first}.\n")
    figures.show_row("", [driver.name for driver in DRIVERS])
    figures.show_row("", [driver.board for driver in DRIVERS])
    # First, since it also brings each driver's files into the disk cache.
    encoding_s = {driver: runs.encoding_times_s(driver, encoded_trials) for driver in DRIVERS}
    quiet = {driver: runs.session(driver, "fast", quiet_trials) for driver in DRIVERS}
    print("\nQuiet machine, fast mouse")
    session_rows(figures, quiet, quiet=True)
    with busy_cores():
        busy = {driver: runs.session(driver, "fast", busy_trials) for driver in DRIVERS}
    print("\nEvery core busy, fast mouse")
    session_rows(figures, busy, quiet=False)
    frozen_rows(figures, freezes=3 if quick else 15)
    print("\nCosts")
    cost_rows(figures, quiet, at_a_real_pace(paced_trials), encoding_s, quick=quick)
    waits.show(figures, options, turns=2 if quick else 7)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
