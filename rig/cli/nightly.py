"""The nightly run of virtual cohorts."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options

app = typer.Typer()

_MOST_MICE = 3  # listed under one failure; the reports have more


@app.command()
def nightly(
    config: Annotated[
        str | None,
        typer.Argument(
            help="A file, or `training`, `boards` or `library`. [default: the shipped one]"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the reports. [default: nightly in the lab folder]"),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Processes to use. [default: one for each core]")
    ] = None,
    seed: options.Seed = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run just this cohort or mouse; repeat for more."),
    ] = None,
    keep_sessions: Annotated[
        bool, typer.Option("--keep-sessions", help="Keep each mouse's lab folder, in DIR/labs.")
    ] = False,
    lab: options.Lab = None,
) -> None:
    """Take cohorts of virtual mice through the curriculum, and check what is expected of them.

    An interrupted run continues when the same command is given again.
    """
    from rig.analysis.parallel import Workers
    from rig.lab.storage.folder import LabFolder
    from rig.nightly.night import run_night
    from rig.nightly.store import JUNIT, REPORT
    from rig.text import text_table

    def say(message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def count(_: str, done: int, total: int | None) -> None:
        if total and done * 10 // total != (done - 1) * 10 // total:  # a log gets eleven lines
            say(f"{done:,} of {total:,} mice")

    # A scheduler of jobs ends one with this, and the workers must then end too.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        night = run_night(
            config,
            LabFolder.find(lab),
            out,
            Workers(jobs, scheduler, count),
            seed=seed,
            only=only or (),
            keep_sessions=keep_sessions,
            say=say,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    print(text_table(night.table()))
    for cohort, verdict in night.verdicts:
        if verdict.failures:
            print(f"\nFAILED {cohort.name}: {verdict.expectation}")
            print(night.explain(cohort, verdict, _MOST_MICE))
    print(f"\n{night.headline}", night.folder / REPORT, night.folder / JUNIT, sep="\n")
    raise typer.Exit(0 if night.passed else 1)
