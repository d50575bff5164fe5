"""Commands that fit, compare and report on recorded choices."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from rig.cli.analysis import foragers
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
    working,
)
from rig.cli.options import Lab as LabOption
from rig.units import counted

if TYPE_CHECKING:
    from rig.analysis.cohorts.fits import CohortFit
    from rig.analysis.fits.fitting import Fit
    from rig.formats.tables.choices import Choices

app = typer.Typer()
app.add_typer(foragers.app)

Paths = Annotated[
    list[Path],
    Argument(
        help="Subjects, sessions, plain tables, Bpod, PyBpod or NWB files, or folders of them."
    ),
]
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
def fit(
    data: Paths,
    model: Model = "dt",
    by: Annotated[
        Texts,
        Option(
            metavar="COLUMN",
            help="Fit each subject, each session, or each value of a column of the data or the "
            "colony, such as genotype; repeat for more.",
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
    choices = _read(data, column, code, choice_map, protocol, lab, by)
    found: fitting.Fit | CohortFit
    with working(jobs, scheduler) as workers:
        if by:
            settings |= {"hierarchical": hierarchical, "colony": _colony(lab, by)}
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
def compare(
    data: Paths,
    model: Models = None,
    folds: Annotated[int, Option(help="Folds of cross-validation.")] = 5,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    lab: LabOption = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank models by held-out likelihood and AUC, and by protected exceedance probability."""
    from rig.analysis.fits import comparison

    choices = _read(data, column, code, choice_map, protocol, lab)
    with working(jobs, scheduler) as workers:
        found = comparison.compare(choices, model or (), folds, workers)
    if as_json:
        return print_json(asdict(found))
    print_heading(found.method(), found)
    print_table(found.rows())
    return print_notes(found.notes)


@app.command()
def regress(
    data: Paths,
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
    lab: LabOption = None,
    as_json: Json = False,
) -> None:
    """Regress each choice on the rewards and choices before it."""
    from rig.analysis import options, regression

    choices = _read(data, column, code, choice_map, protocol, lab)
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
def describe(
    data: Paths,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    lab: LabOption = None,
    as_json: Json = False,
) -> None:
    """Tabulate sessions, matching, block switches, reaction times and the psychometric curve."""
    from rig.analysis import behaviour

    choices = _read(data, column, code, choice_map, protocol, lab)
    tables = {name: table.to_dict("records") for name, table in behaviour.describe(choices).items()}
    if as_json:
        return print_json(tables | {"simulated": choices.simulated, "notes": choices.notes})
    print_heading(counted(len(choices.sessions), "session"), choices)
    for name, rows in tables.items():
        print(f"\n{name.replace('_', ' ').capitalize()}", end="")
        print_table(rows)
    return print_notes(choices.notes)


@app.command()
def report(
    data: Paths,
    out: Out = None,
    replace: Replace = False,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    lab: LabOption = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write one HTML page on a session, a mouse or a cohort."""
    from rig.analysis.reports import page, reporting

    path = page.path_for(out, "report", replace)
    choices = _read(data, column, code, choice_map, protocol, lab)
    with working(jobs, scheduler) as workers:
        reporting.report(choices, path, replace=replace, workers=workers)
    print(f"Wrote {path}")


@app.command()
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
    lab: LabOption = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Make the figures of López-Yépez et al. 2021 again, beside the published values."""
    from rig.analysis import paper
    from rig.analysis.reports import page

    path = page.path_for(out, "reproduce", replace)
    choices = _read(data, column, code, choice_map, protocol, lab) if data else None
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
    print(f"Wrote {path}")


def _read(
    data: list[Path],
    columns: Texts,
    codes: Texts,
    choice_map: str | None,
    protocol: str | None,
    lab: Path | None,
    by: Texts = None,
) -> "Choices":
    from rig.analysis import options
    from rig.formats.tables.choices import read_choices

    if not all(path.exists() for path in data):
        from rig.lab.lab import Lab
        from rig.lab.records.history import with_subjects_expanded

        data = with_subjects_expanded(Lab.at(lab), data)
    return read_choices(data, options.layout(columns, codes, choice_map, by), protocol)


def _colony(folder: Path | None, by: list[str]) -> dict[str, dict[str, str]]:
    """Each subject's columns in the lab's records, if there is a lab and `by` may need them."""
    if set(by) <= {"subject", "session"}:
        return {}
    from rig.lab.lab import Lab
    from rig.lab.records.columns import with_details

    lab = Lab.at(folder)
    return with_details(lab) if lab.exists else {}
