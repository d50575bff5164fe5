"""The CPU time of the everyday commands, in a lab of one mouse and in a large one.

`python -m benchmarks.commands`. The sessions are simulated. Not on Windows.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.lab import DAYS, MICE, add, big_lab, running_m7
from benchmarks.timing import command_cost
from rig.lab.lab import Lab

TARGETS_S = {  # {out} is a new path
    "status": 1,
    "subject list": 1,
    "subject show m7": 1,
    "subject note m7 lively": 1,
    "subject set m7": 1,
    "session list": 1,
    "weigh m7 23": 1,
    "top-up m7": 1,
    "limits": 1,
    "weekend list": 1,
    "people": 1,
    "box list": 1,
    "vet --out {out}.html": 5,
    "backup {out}": 5,
}


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        small, big = Lab.at(Path(scratch, "small")), big_lab(Path(scratch, "big"))
        add(small, "m7")
        for lab in (small, big):
            command_cost(*running_m7(lab, "--trials", 30))
        print(f"CPU seconds. The large lab has {MICE} mice and {MICE * DAYS:,} sessions.")
        figures.show_row("", ["one mouse", "large lab"])
        for number, (command, target_s) in enumerate(TARGETS_S.items()):
            times_s = []
            for lab in (small.folder.path, big.folder.path):
                words = [word.format(out=f"{lab}-{number}") for word in command.split()]
                times_s.append(command_cost(*words, "--lab", lab).cpu_s)
            name = f"rig {command.format(out='OUT')}"
            figures.show_row(name, times_s, times_s, at_most=target_s)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
