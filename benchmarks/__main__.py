"""Run the benchmarks, each in a process of its own. Exits with 1 if any misses a target or fails.

They need the `test` extra and a quiet machine. One that has options of its own takes them when it
is run as a module, as in `python -m benchmarks.boxes.wheel --hours 1`. The files in
benchmarks/data say how to install their peers.
"""

import argparse
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import MISSES_FILE

HERE = Path(__file__).parent
NOT_BENCHMARKS = {"__main__", "figures", "timing"}
PEERS = {  # by benchmark, its option for an interpreter, and what that must have
    "analysis": ("--peer-python", "the Allen Institute's package"),
    "cohorts": ("--nuts-python", "NumPyro"),
    "formats": ("--peers-python", "mat73 and pymatreader"),
}


def modules_in(folder, package):
    """Each benchmark's name and module. A folder with no __main__.py holds several."""
    for one in pkgutil.iter_modules([str(folder)]):
        module = f"{package}.{one.name}"
        if one.ispkg and not (folder / one.name / "__main__.py").exists():
            yield from modules_in(folder / one.name, module)
        elif one.name not in NOT_BENCHMARKS:
            yield one.name, module


def run(name, module, own_options):
    """Returns its exit status, and lines that say how it ended."""
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        file, began = Path(scratch, "misses"), time.perf_counter()
        command = [sys.executable, "-m", module, *own_options]
        status = subprocess.run(command, env=os.environ | {MISSES_FILE: str(file)}).returncode
        misses = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    verdict = f"MISSED {len(misses)}" if misses else "FAILED" if status else "every target met"
    took_s = time.perf_counter() - began
    return status, [f"{name}: {verdict}, in {took_s:.0f} s", *(f"    {line}" for line in misses)]


def main():
    modules = dict(modules_in(HERE, "benchmarks"))
    names = ", ".join(modules)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{names}; by default, all")
    for name, (flag, peer) in PEERS.items():
        parser.add_argument(flag, dest=name, metavar="PYTHON", help=f"for {name}: one with {peer}")
    options = vars(parser.parse_intermixed_args())
    if unknown := [name for name in options["names"] if name not in modules]:
        parser.error(f"no benchmark '{unknown[0]}'; there are {names}")
    own = {name: [flag, options[name]] for name, (flag, _) in PEERS.items() if options[name]}
    ends = [run(name, modules[name], own.get(name, ())) for name in options["names"] or modules]
    print("", *(line for _, lines in ends for line in lines), sep="\n")
    return int(any(status for status, _ in ends))


if __name__ == "__main__":
    sys.exit(main())
