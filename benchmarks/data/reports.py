"""`rig report` as a whole command, on one session and on cohorts. All the data are simulated."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.figures import Figures
from benchmarks.timing import command_cost
from rig import analysis

DAYS = 10
COHORTS = ((24, 2, 20), (40, 3, 40))  # mice, blocks in a session, and the target in CPU seconds


def cohort_table(path, mice, blocks):
    """Writes a table of foraging mice of two genotypes, and returns its number of trials."""
    task = analysis.ForagingTask(blocks=blocks)
    table = pd.concat(
        analysis.simulate(task=task, sessions=DAYS, seed=number, subject=f"m{number}")
        .table()
        .assign(genotype=("WT", "KO")[number % 2])
        for number in range(mice)
    )
    table.to_csv(path, index=False)
    return len(table)


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as name:
        session, table = Path(name, "session"), Path(name, "cohort.csv")
        lab = ("--lab", Path(name, "lab"))

        def report_s(*words):
            page = ("--out", Path(name, "report.html"), "--replace")
            return command_cost("report", *words, *page, *lab, "--jobs", 1).cpu_s

        command_cost("simulate", "vi", "--seed", 1, "--trials", 220, "--out", session, *lab)
        report_s(session)  # compiles the models
        figures.show("rig report of one session", report_s(session), "s of CPU", at_most=5)
        for mice, blocks, target_s in COHORTS:
            what = f"  of {mice} mice in two groups, {cohort_table(table, mice, blocks):,} trials"
            figures.show(what, report_s(table, "--group", "genotype"), "s of CPU", at_most=target_s)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
