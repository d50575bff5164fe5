"""Commands that fit, compare, simulate and report on choices."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from rig.analysis.parallel import Workers
    from rig.formats.choices import Choices

app = typer.Typer()

Texts = list[str] | None
Paths = Annotated[
    list[Path],
    Argument(help="Session folders, plain tables, Bpod, PyBpod or NWB files, or folders of them."),
]
Columns = Annotated[
    Texts,
    Option(
        "--column",
        metavar="ROLE=HEADER",
        help="A table's own name for choice, rewarded, subject, session, trial, stimulus, "
        "reaction_s, p_left or p_right. A+B and A-B combine two columns.",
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
Model = Annotated[str, Option(help="A name from `rig models`.")]
Models = Annotated[Texts, Option("--model", help="A name from `rig models`; repeat for more.")]
Settings = Annotated[Texts, Option("--set", metavar="NAME=VALUE", help="A model's parameter.")]
Pairs = Annotated[
    Texts, Option("--pair", metavar="LEFT:RIGHT", help="Set probabilities; repeat for more.")
]
BlockLength = Annotated[str, Option(metavar="N|LOW-HIGH", help="Trials in a block.")]
Blocks = Annotated[int, Option(help="Blocks in a session.")]
InTurn = Annotated[bool, Option("--in-turn", help="Take the pairs in turn, not at random.")]
Unbaited = Annotated[bool, Option("--unbaited", help="An uncollected reward does not wait.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Jobs = Annotated[int | None, Option(help="Processes to use. [default: one for each core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")]
Out = Annotated[Path | None, Option(help="The HTML file to write. [default: a new one here]")]
Replace = Annotated[bool, Option("--replace", help="Overwrite the file named by --out.")]


@app.command()
def models() -> None:
    """List the choice models and their default parameters."""
    from rig.analysis.text import text_table
    from rig.models import all_models

    rows = [
        {
            "model": model.name,
            "equations": model.mark,
            "about": model.about,
            "defaults": " ".join(f"{name}={value:g}" for name, value in model.values().items()),
        }
        for model in all_models().values()
    ]
    print(text_table(rows))


@app.command()
def fit(
    data: Paths,
    model: Model = "dt",
    fix: Annotated[Texts, Option(metavar="NAME=VALUE", help="Hold a parameter.")] = None,
    free: Annotated[Texts, Option(metavar="NAME", help="Fit one that is held, as rho is.")] = None,
    method: Annotated[str, Option(help="scoring, or the paper's random-search.")] = "scoring",
    bootstrap: Annotated[int, Option(help="Resamples for 95 % intervals.")] = 0,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    seed: Seed = 0,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit one choice model to all the data given, by maximum likelihood."""
    from rig.analysis import fitting, options, text

    fixed, choices = options.numbers(fix, "--fix"), _read(data, column, code, choice_map, protocol)
    with _workers(jobs, scheduler) as workers:
        found = fitting.fit(
            choices,
            model,
            fixed=fixed,
            free=free or (),
            method=method,
            bootstrap=bootstrap,
            seed=seed,
            workers=workers,
        )
    if as_json:
        return _print_json(found.as_dict())
    sessions = text.counted(found.sessions, "session")
    _heading(f"Model {found.model}: {found.trials:,} trials in {sessions}", found)
    _print_table(found.rows())
    print(
        f"\nLog-likelihood {found.log_likelihood:.2f}, BIC {found.bic:.1f}, likelihood per trial "
        f"{found.likelihood_per_trial:.4f} (chance is 0.5)"
    )
    if found.lag_weights:
        _print_table(
            {"trials back": name} | {lag: round(w, 3) + 0.0 for lag, w in enumerate(weights, 1)}
            for name, weights in found.lag_weights.items()
        )
    return _print_notes(found.notes)


@app.command()
def compare(
    data: Paths,
    model: Models = None,
    folds: Annotated[int, Option(help="Folds of cross-validation.")] = 5,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank models by held-out likelihood and AUC, and by protected exceedance probability."""
    from rig.analysis import comparison

    choices = _read(data, column, code, choice_map, protocol)
    with _workers(jobs, scheduler) as workers:
        found = comparison.compare(choices, model or (), folds, workers)
    if as_json:
        return _print_json(asdict(found))
    _heading(found.method(), found)
    _print_table(found.rows())
    return _print_notes(found.notes)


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
    as_json: Json = False,
) -> None:
    """Regress each choice on the rewards and choices before it."""
    from rig.analysis import options, regression

    choices = _read(data, column, code, choice_map, protocol)
    with _workers(1, None) as workers:
        found = regression.regress(
            choices,
            lags,
            extended=extended,
            penalty=options.penalty(penalty),
            l1_ratio=l1_ratio,
            progress=workers.progress,
        )
    if as_json:
        return _print_json(asdict(found))
    title = f"{found.trials:,} trials, penalty {found.penalty:.3g}, intercept {found.intercept:.3f}"
    _heading(title, found)
    _print_table(found.rows())
    return _print_notes(found.notes)


@app.command()
def describe(
    data: Paths,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    as_json: Json = False,
) -> None:
    """Tabulate sessions, matching, block switches, reaction times and the psychometric curve."""
    from rig.analysis import behaviour, text

    choices = _read(data, column, code, choice_map, protocol)
    tables = {name: table.to_dict("records") for name, table in behaviour.describe(choices).items()}
    if as_json:
        return _print_json(tables | {"simulated": choices.simulated, "notes": choices.notes})
    _heading(text.counted(len(choices.sessions), "session"), choices)
    for name, rows in tables.items():
        print(f"\n{name.replace('_', ' ').capitalize()}", end="")
        _print_table(rows)
    return _print_notes(choices.notes)


@app.command()
def agents(
    model: Models = None,
    sessions: Annotated[int, Option(help="Sessions for each model.")] = 1000,
    settings: Settings = None,
    pair: Pairs = None,
    block_length: BlockLength = "50-150",
    blocks: Blocks = 9,
    in_turn: InTurn = False,
    unbaited: Unbaited = False,
    seed: Seed = 0,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run batch foragers on the mouse task, or on a schedule of your own."""
    from rig.analysis import harvest, options

    task = options.task(pair, block_length, blocks, in_turn, not unbaited)
    names, parameters = model or harvest.USUAL_FORAGERS, options.numbers(settings, "--set")
    with _workers(jobs, scheduler) as workers:
        found = harvest.agents(names, parameters, task, sessions, seed, workers)
    if as_json:
        return _print_json({name: asdict(one) for name, one in found.items()})
    print(f"Simulated: means over {sessions:,} sessions, the same for every model")
    return _print_table({"model": name} | one.row() for name, one in found.items())


@app.command()
def tune(
    model: Models = None,
    method: Annotated[str, Option(help="cross-entropy, or paper.")] = "cross-entropy",
    effort: Annotated[float, Option(help="Scales the number of sets tried.")] = 1.0,
    pair: Pairs = None,
    block_length: BlockLength = "50-150",
    blocks: Blocks = 9,
    in_turn: InTurn = False,
    unbaited: Unbaited = False,
    seed: Seed = 0,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the parameters that give a model the least regret on a schedule."""
    from functools import partial

    from rig.analysis import harvest, options

    task, names = options.task(pair, block_length, blocks, in_turn, not unbaited), model or ["dt"]
    work = partial(harvest.tune, task=task, method=method, effort=effort, seed=seed)
    with _workers(jobs, scheduler) as workers:
        found = dict(zip(names, workers.map(work, names, "tuning"), strict=True))
    if as_json:
        return _print_json({name: asdict(one) for name, one in found.items()})
    print("Simulated: the best parameters found, scored on fresh sessions")
    return _print_table(
        {"model": name}
        | one.row()
        | {"parameters": " ".join(f"{key}={value:.3g}" for key, value in one.parameters.items())}
        for name, one in found.items()
    )


@app.command()
def recover(
    model: Model = "dt",
    settings: Settings = None,
    trials: Annotated[int, Option(help="Trials in each simulated session.")] = 1000,
    repeats: Annotated[int, Option(help="Sessions to simulate and fit.")] = 200,
    seed: Seed = 0,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """See how well a number of trials pins down a model's parameters."""
    from rig.analysis import options, recovery

    true = options.numbers(settings, "--set")
    with _workers(jobs, scheduler) as workers:
        found = recovery.recover(
            model, true, trials=trials, repeats=repeats, seed=seed, workers=workers
        )
    if as_json:
        return _print_json({row.pop("parameter"): row for row in found.rows()})
    print(f"Simulated: {repeats:,} fits of {trials:,} trials each")
    return _print_table(found.rows())


@app.command()
def report(
    data: Paths,
    out: Out = None,
    replace: Replace = False,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write one HTML page on a session, a mouse or a cohort."""
    from rig.analysis import reporting

    path, choices = (
        _page_path(out, "report", replace),
        _read(data, column, code, choice_map, protocol),
    )
    with _workers(jobs, scheduler) as workers:
        reporting.report(choices, path, replace=replace, workers=workers)
    print(f"Wrote {path}")


@app.command()
def reproduce(
    data: Annotated[
        list[Path] | None,
        Argument(help="Sessions for Figures 2 and 3. [default: virtual]"),
    ] = None,
    figure: Annotated[Texts, Option(help="1, 2, 3, 4, S1, S4 or S6. [default: all]")] = None,
    scale: Annotated[float, Option(help="Multiplies the numbers of simulated sessions.")] = 1.0,
    out: Out = None,
    replace: Replace = False,
    column: Columns = None,
    code: Codes = None,
    choice_map: Map = None,
    protocol: Protocol = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Make the figures of López-Yépez et al. 2021 again, beside the published values."""
    from rig.analysis import paper

    path = _page_path(out, "reproduce", replace)
    choices = _read(data, column, code, choice_map, protocol) if data else None
    with _workers(jobs, scheduler, alone_s=0.0) as workers:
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
        _print_table(finding.row() for finding in findings)
        print()
    print(f"Wrote {path}")


def _read(
    data: list[Path], columns: Texts, codes: Texts, choice_map: str | None, protocol: str | None
) -> "Choices":
    from rig.analysis import options
    from rig.formats.choices import Layout, read_choices

    layout = options.layout(columns, codes)
    return read_choices(data, Layout(layout.columns, layout.codes, choice_map), protocol)


def _page_path(out: Path | None, stem: str, replace: bool) -> Path:
    """Checked now, so that minutes of work are not lost to a file that cannot be written."""
    from rig.errors import InputError

    if out is None:
        names = (
            Path(f"{stem}-{number}.html" if number > 1 else f"{stem}.html") for number in count(1)
        )
        return next(path for path in names if replace or not path.exists())
    if out.is_dir():
        raise InputError(f"{out} is a folder; name a file, such as {out / stem}.html")
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no folder {out.parent}")
    if out.exists() and not replace:
        raise InputError(f"{out} already exists; add --replace to overwrite it")
    return out


@contextmanager
def _workers(jobs: int | None, scheduler: str | None, alone_s: float = 2.0) -> Iterator["Workers"]:
    """Workers that show a progress bar on stderr, if that is a terminal."""
    from rig.analysis.parallel import Workers

    if not sys.stderr.isatty():
        yield Workers(jobs, scheduler, alone_s=alone_s)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("working", total=None)

        def show(label: str, done: int, total: int | None) -> None:
            if not done:
                bars.reset(bar, total=total, description=label)
            bars.update(bar, completed=done)

        yield Workers(jobs, scheduler, show, alone_s)


def _heading(line: str, result: Any) -> None:
    print(("Simulated data. " if result.simulated else "") + line)


def _print_table(rows: Iterable[Mapping[Any, object]]) -> None:
    from rig.analysis.text import text_table

    print(f"\n{text_table(list(rows))}")


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"\n{note}")


def _print_json(result: object) -> None:
    import orjson

    # orjson writes NaN as null and takes numpy's numbers; json then escapes for any terminal.
    plain = orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
    print(json.dumps(plain, indent=2))
