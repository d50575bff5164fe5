"""Run the benchmarks, each in a process of its own. Exits with 1 if any misses a target or fails.

They need the `test` extra and a quiet machine. One that has options of its own takes them as
`python -m benchmarks.NAME`. analysis.py and cohorts.py say how to install their peers.
"""

import argparse
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
NOT_BENCHMARKS = {"__main__", "figures", "timing"}
NAMES = [one.name for one in pkgutil.iter_modules([str(HERE)]) if one.name not in NOT_BENCHMARKS]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; or all")
    parser.add_argument("--peer-python", help="for analysis: an interpreter that has its peer")
    parser.add_argument("--peer-results", help="for analysis: keep and reuse the peer's timings")
    parser.add_argument("--nuts-python", help="for cohorts: an interpreter that has NumPyro")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"no benchmark '{unknown[0]}'; there are {', '.join(NAMES)}")
    peer = {"--peer-python": options.peer_python, "--peer-results": options.peer_results}
    own_options = {"analysis": [f"{flag}={value}" for flag, value in peer.items() if value]}
    own_options["cohorts"] = [f"--nuts-python={options.nuts_python or sys.executable}"]
    ends = []
    for name in options.names or NAMES:
        print(f"\n== {name}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *own_options.get(name, ())]
        began = time.perf_counter()
        ends.append((name, subprocess.run(command).returncode, time.perf_counter() - began))
    print()
    for name, status, took_s in ends:
        print(f"{name}: {'MISSED or failed' if status else 'every target met'}, in {took_s:.0f} s")
    return int(any(status for _, status, _ in ends))


if __name__ == "__main__":
    sys.exit(main())
