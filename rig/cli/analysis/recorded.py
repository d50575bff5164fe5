"""Commands that fit, compare and report on recorded choices."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from rig.cli.analysis.selecting import First, Last, Paths, PoolVersions, Selection, Where
from rig.cli.analysis.shared import (
    Jobs,
    Json,
    Model,
    Models,
    Scheduler,
    Seed,
    Texts,
    print_heading,
    print_json,
    print_notes,
    print_table,
    seldom_collecting,
    working,
)
from rig.cli.options import Lab as LabOption
from rig.units import counted

if TYPE_CHECKING:
    from rig.analysis.cohorts.fits import CohortFit
    from rig.analysis.fits.fitting import Fit

app = typer.Typer()

Columns = Annotated[
    Texts,
    Option(
        "--column",
        metavar="ROLE=HEADER",
        help="A table's own name for choice, rewarded, subject, session, trial, stimulus, "
        "reaction_s, reward_size, p_left or p_right. A+B and A-B combine two columns.",
    ),
]
Codes = Annotated[
    Texts,
    Option(
        "--code",
        metavar="MEANING=VALUE",
        help="A table's own value for left, right, none, rewarded or unrewarded.",
    ),
]
Map = Annotated[
    str | None,
    Option(
        "--map",
        metavar="FILE",
        help="Says what means left, right and rewarded in Bpod, PyBpod or NWB files. "
        "[default: a shipped map that fits]",
    ),
]
Protocol = Annotated[str | None, Option(help="Use only the sessions that ran this protocol.")]
Out = Annotated[Path | None, Option(help="The HTML file to write. [default: a new one here]")]
Replace = Annotated[bool, Option("--replace", help="Overwrite the file named by --out.")]


@app.command()
@seldom_collecting()
def fit(
    data: Paths = None,
    model: Model = "dt",
    by: Annotated[
        Texts,
        Option(
            metavar="COLUMN",
            help="Fit each subject, session or version, or each value of a column of the data "
            "or the colony, such as genotype; repeat for more.",
        ),
    ] = None,
    hierarchical: Annotated[
        bool,
        Option("--hierarchical", help="Shrink each subject towards its group, and compare groups."),
    ] = False,
    fix: Annotated[Texts, Option(metavar="NAME=VALUE", help="Hold a parameter.")] = None,
    free: Annotated[Texts, Option(metavar="NAME", help="Fit one that is held, as rho is.")] = None,
    method: Annotated[str, Option(help="scoring, or the paper's random-search.")] = "scoring",
    bootstrap: Annotated[int, Option(help="Resamples for 95 % intervals.")] = 0,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    seed: Seed = 0,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a choice model to all the data given, or to each subject, session or group."""
    from rig.analysis import options
    from rig.analysis.cohorts.fits import fit_by
    from rig.analysis.fits import fitting

    by = by or (["subject"] if hierarchical else [])
    settings: dict[str, Any] = {
        "fixed": options.numbers(fix, "--fix"),
        "free": free or (),
        "method": method,
        "bootstrap": bootstrap,
        "seed": seed,
    }
    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices = selection.read(by)
    found: fitting.Fit | CohortFit
    with working(jobs, scheduler) as workers:
        if by:
            settings |= {"hierarchical": hierarchical, "colony": selection.colony(by)}
            found = fit_by(choices, by, model, workers=workers, **settings)
        else:
            found = fitting.fit(choices, model, workers=workers, **settings)
    if as_json:
        print_json(found.as_dict())
    elif isinstance(found, fitting.Fit):
        _print_fit(found)
    else:
        _print_fits(found)


def _print_fit(found: "Fit") -> None:
    sessions = counted(found.sessions, "session")
    print_heading(f"Model {found.model}: {found.trials:,} trials in {sessions}", found)
    print_table(found.rows())
    print(
        f"\nLog-likelihood {found.log_likelihood:.2f}, BIC {found.bic:.1f}, likelihood per trial "
        f"{found.likelihood_per_trial:.4f} (chance is 0.5)"
    )
    if found.lag_weights:
        print_table(
            {"trials back": name} | {lag: round(w, 3) + 0.0 for lag, w in enumerate(weights, 1)}
            for name, weights in found.lag_weights.items()
        )
    print_notes(found.notes)


def _print_fits(found: "CohortFit") -> None:
    how = "a hierarchical fit" if found.hierarchy else "separate fits"
    print_heading(f"Model {found.model}: {how} by {' and '.join(found.by)}", found)
    for rows in (found.rows(), found.group_rows(), found.difference_rows()):
        if rows:
            print_table(rows)
    print_notes(found.notes)


@app.command()
@seldom_collecting()
def compare(
    data: Paths = None,
    model: Models = None,
    folds: Annotated[int, Option(help="Folds of cross-validation.")] = 5,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank models by held-out likelihood and AUC, and by protected exceedance probability."""
    from rig.analysis.fits import comparison

    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices = selection.read()
    with working(jobs, scheduler) as workers:
        found = comparison.compare(choices, model or (), folds, workers)
    if as_json:
        return print_json(asdict(found))
    print_heading(found.method(), found)
    print_table(found.rows())
    return print_notes(found.notes)


@app.command()
@seldom_collecting()
def regress(
    data: Paths = None,
    lags: Annotated[int | None, Option(help="Trials back. [default: 10; extended, 30]")] = None,
    extended: Annotated[bool, Option("--extended", help="Six regressors for each lag.")] = False,
    penalty: Annotated[
        str | None, Option(metavar="cv|NUMBER", help="Elastic net. [default: 0; extended, cv]")
    ] = None,
    l1_ratio: Annotated[float, Option(help="1 is the lasso and 0 is ridge.")] = 1.0,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    as_json: Json = False,
) -> None:
    """Regress each choice on the rewards and choices before it."""
    from rig.analysis import options, regression

    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices = selection.read()
    with working(1, None) as workers:
        found = regression.regress(
            choices,
            lags,
            extended=extended,
            penalty=options.penalty(penalty),
            l1_ratio=l1_ratio,
            progress=workers.progress,
        )
    if as_json:
        return print_json(asdict(found))
    title = f"{found.trials:,} trials, penalty {found.penalty:.3g}, intercept {found.intercept:.3f}"
    print_heading(title, found)
    print_table(found.rows())
    return print_notes(found.notes)


@app.command()
@seldom_collecting()
def describe(
    data: Paths = None,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    as_json: Json = False,
) -> None:
    """Tabulate sessions, matching, block switches, reaction times and the psychometric curve."""
    from rig.analysis import behaviour

    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices = selection.read()
    tables = {name: table.to_dict("records") for name, table in behaviour.describe(choices).items()}
    notes = behaviour.notes_on(choices)
    if as_json:
        return print_json(tables | {"simulated": choices.simulated, "notes": notes})
    print_heading(counted(len(choices.sessions), "session"), choices)
    for name, rows in tables.items():
        print(f"\n{name.replace('_', ' ').capitalize()}", end="")
        print_table(rows)
    return print_notes(notes)


@app.command()
@seldom_collecting()
def report(
    data: Paths = None,
    out: Out = None,
    replace: Replace = False,
    group: Annotated[
        Texts,
        Option(
            "--group",
            "--by",
            metavar="COLUMN",
            help="Compare the values of a column of the colony or the data, such as genotype.",
        ),
    ] = None,
    model: Annotated[str | None, Option(help="Fit this in place of the task's usual one.")] = None,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write one HTML page on a session, a mouse or a cohort, with its figures and numbers."""
    from rig.analysis.reports import page, reporting
    from rig.lab.colony.report_data import animal_records

    path = page.path_for(out, "report", replace)
    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices, (first_day, last_day) = selection.gather(group), selection.days
    with working(jobs, scheduler) as workers:
        folder = reporting.report(
            choices,
            path,
            groups=group or (),
            first=first_day,
            last=last_day,
            protocol=protocol,
            model=model,
            records=animal_records(selection.lab, choices, last_day),
            replace=replace,
            workers=workers,
        )
    print(f"Wrote {path}", flush=True)
    print(f"Its figures, numbers and methods are in {folder}", file=sys.stderr)


@app.command()
@seldom_collecting()
def reproduce(
    data: Annotated[
        list[Path] | None,
        Argument(help="Sessions for the figures of animals and people. [default: virtual]"),
    ] = None,
    figure: Annotated[Texts, Option(help="1 to 4, S1 to S7, or D1. [default: all]")] = None,
    scale: Annotated[float, Option(help="Multiplies the numbers of simulated sessions.")] = 1.0,
    out: Out = None,
    replace: Replace = False,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    where: Where = None,
    first: First = None,
    last: Last = None,
    pool_versions: PoolVersions = False,
    lab: LabOption = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Make the figures of López-Yépez et al. 2021 again, beside the published values."""
    from rig.analysis import behaviour, paper
    from rig.analysis.reports import page

    path = page.path_for(out, "reproduce", replace)
    selection = Selection(
        data, column, code, choice_map, protocol, lab, where, first, last, pool_versions
    )
    choices = selection.read() if data or where or first or last else None
    with working(jobs, scheduler, alone_s=0.0) as workers:
        found = paper.reproduce(
            path,
            choices,
            figures=figure or (),
            scale=scale,
            seed=seed,
            replace=replace,
            workers=workers,
        )
    for name, findings in found.items():
        print(f"Figure {name}: {paper.FIGURES[name][0]}", end="")
        print_table(finding.row() for finding in findings)
        print()
    for note in behaviour.notes_on(choices) if choices is not None else ():
        print(note, end="\n\n")
    print(f"Wrote {path}")
