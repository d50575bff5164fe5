"""Checking and simulating each task of the library: `python -m benchmarks.library [NAME…]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.timing import command_s, seconds
from rig import shipped
from rig.named_files import yaml_files
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task

TRIALS = 300


def times_life(name, trials):
    """Seconds of the expert's session for each second of CPU time, tables and all."""
    limits = {"stop.trials": str(trials), "stop.duration": "24 h", "stop.water": "100 mL"}
    simulation = with_animal(load_task(name, None, limits), load_animal("expert"), seed=1)
    with tempfile.TemporaryDirectory() as folder:
        took_s = seconds(simulation.run, Path(folder))
    return simulation.link.now() / took_s


def main():
    figures = Figures()
    print("On a simulated board. Simulations are by CPU time, and checks by the clock.")
    for name in sys.argv[1:] or yaml_files([shipped.LIBRARY]):
        times_life(name, trials=2)  # imports what its devices need
        figures.show(f"{name}, simulated", times_life(name, TRIALS), "× life", at_least=1000)
        figures.show("  rig check", command_s("check", name, repeats=3), "s", at_most=0.5)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
