"""The whole stack in virtual time: board, mouse, driver, session, journal and tables."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import rig
from benchmarks.figures import Figures
from benchmarks.timing import CHECKOUT, EARLIER, add_earlier_option, command_s, earlier_checkout
from rig import shipped
from rig.boards.profiles import BOARDS
from rig.named_files import yaml_files
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task

UNLIMITED = {"stop.water": "1000 mL", "stop.duration": "700 h"}
# Run in a checkout, whose own benchmark it uses. The first session only warms the process up.
_RATE_IN_A_CHECKOUT = """
import pathlib, sys
from benchmarks.stack import prepared, trials_per_s
for trials in (50, 4000):
    rate = trials_per_s(prepared("vi", trials), pathlib.Path(sys.argv[1], str(trials)))
print(rate)
"""


def prepared(protocol, trials, board=None, seed=1):
    task = load_task(protocol, overrides={"stop.trials": str(trials), **UNLIMITED})
    animal = load_animal(task.protocol.default("mouse", "dt"))
    tireless = animal.model_copy(update={"thirst": None, "patience": None})
    return with_animal(task, tireless, seed, board=board)


def trials_per_s(simulation, folder):
    began = time.process_time()
    return simulation.run(folder).trials / (time.process_time() - began)


def best_rate(scratch, *arguments):
    return max(
        trials_per_s(prepared(*arguments), Path(tempfile.mkdtemp(dir=scratch))) for _ in range(3)
    )


def foraging(figures, folder):
    rate = trials_per_s(prepared("vi", 50_000), folder)
    figures.show("vi, 50,000 trials", rate, "trials/s", at_least=2000)
    session = rig.load(folder)
    trials = session.trials
    figures.show(
        "  faster than real time", session.info["duration_s"] * rate / len(trials), "times"
    )
    switched, paid = (trials.choice != trials.choice.shift())[1:], trials.rewarded.shift()[1:]
    figures.show("  reward per trial", trials.rewarded.mean(), near=(0.4045, 0.01))
    figures.show("  switches after a reward", switched[paid == 1].mean(), near=(0.411, 0.03))
    figures.show("  switches after none", switched[paid == 0].mean(), near=(0.563, 0.03))


def beside_the_release(figures, scratch, earlier, turns=7):
    def rate_in(checkout):
        command = [sys.executable, "-c", _RATE_IN_A_CHECKOUT, tempfile.mkdtemp(dir=scratch)]
        return float(subprocess.check_output(command, cwd=checkout))

    rates = [(rate_in(CHECKOUT), rate_in(earlier)) for _ in range(turns)]
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    figures.show(f"vi, 4,000 trials, median of {turns}", ours, "trials/s")
    figures.show(f"  {EARLIER}, in turn with it", theirs, "trials/s")
    ratio = statistics.median(new / old for new, old in rates)
    figures.show("  median ratio", ratio, "times", at_least=1.3)


def default_sessions(figures, scratch, count=400):
    task, mouse = load_task("vi"), load_animal("dt")
    ends = [with_animal(task, mouse, n).run(scratch / f"dt{n}").as_json() for n in range(count)]
    trials, minutes = [end["trials"] for end in ends], [end["duration_s"] / 60 for end in ends]
    figures.show(
        f"default mouse, mean of {count} sessions",
        statistics.mean(trials),
        "trials",
        near=(610, 60),
    )
    figures.show("  standard deviation", statistics.stdev(trials), "trials")
    figures.show("  mean length, idle time included", statistics.mean(minutes), "min", near=(39, 4))
    figures.show("  standard deviation", statistics.stdev(minutes), "min")


def day_long(figures, folder):
    task = load_task("vi", overrides={**UNLIMITED, "stop.duration": "24 h"})
    simulation, resident = with_animal(task, load_animal("tireless"), 1), []
    for hour in (2, 23.9):
        simulation.link.at(hour * 3600, lambda: resident.append(psutil.Process().memory_info().rss))
    summary = simulation.run(folder)
    growth = (resident[1] - resident[0]) / 1e6
    figures.show(f"24 hours, {summary.trials:,} trials: memory growth", growth, "MB", at_most=1)
    figures.show("  faults in the quality summary", len(summary.quality.findings()), at_most=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_earlier_option(parser)
    options, figures = parser.parse_args(), Figures()
    print("All on a simulated board; rates are by CPU time, on one core.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        day_long(figures, scratch / "day")  # first, while no freed memory can hide growth
        foraging(figures, scratch / "long")
        with earlier_checkout(options.earlier) as earlier:
            beside_the_release(figures, scratch, earlier)
        for protocol in yaml_files([shipped.PROTOCOLS]):
            figures.show(
                f"{protocol}, 2,000 trials",
                best_rate(scratch, protocol, 2000),
                "trials/s",
                at_least=1000,
            )
        slowest = min((best_rate(scratch, "vi", 2000, board), board) for board in BOARDS)
        figures.show(
            f"vi on the slowest board, {slowest[1]}", slowest[0], "trials/s", at_least=2000
        )
        default_sessions(figures, scratch)
        figures.show("rig --help", command_s("--help"), "s", at_most=0.2)
        figures.show(
            "rig simulate vi --trials 10",
            command_s("simulate", "vi", "--trials", "10"),
            "s",
        )
        figures.show("rig simulate vi", command_s("simulate", "vi"), "s", at_most=1)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
