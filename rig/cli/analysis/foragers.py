"""Commands that simulate choice models, and so need no data."""

from dataclasses import asdict
from textwrap import shorten
from typing import Annotated

import typer
from typer import Option

from rig.cli.analysis.shared import (
    Jobs,
    Json,
    Model,
    Models,
    Scheduler,
    Seed,
    Texts,
    print_json,
    print_table,
    seldom_collecting,
    working,
)

app = typer.Typer()

Settings = Annotated[Texts, Option("--set", metavar="NAME=VALUE", help="A model's parameter.")]
Pairs = Annotated[
    Texts, Option("--pair", metavar="LEFT:RIGHT", help="Set probabilities; repeat for more.")
]
BlockLength = Annotated[str, Option(metavar="N|LOW-HIGH", help="Trials in a block.")]
Blocks = Annotated[int, Option(help="Blocks in a session.")]
InTurn = Annotated[bool, Option("--in-turn", help="Take the pairs in turn, not at random.")]
Unbaited = Annotated[bool, Option("--unbaited", help="An uncollected reward does not wait.")]


@app.command()
def models() -> None:
    """List the choice models and their default parameters."""
    from rig.models import all_models
    from rig.models.extensions import EXTENSIONS
    from rig.text import text_table

    rows = [
        {
            "model": model.name,
            "equations": model.mark,
            "about": model.about,
            "defaults": shorten(
                " ".join(f"{name}={value:g}" for name, value in model.values().items()), 75
            ),
        }
        for model in all_models().values()
    ]
    print(text_table(rows))
    print_table(
        {"option, as in dt+bias": name, "about": one.about} for name, one in EXTENSIONS.items()
    )


@app.command()
@seldom_collecting()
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
    with working(jobs, scheduler) as workers:
        found = harvest.agents(names, parameters, task, sessions, seed, workers)
    if as_json:
        return print_json({name: asdict(one) for name, one in found.items()})
    print(f"Simulated: means over {sessions:,} sessions, the same for every model")
    return print_table({"model": name} | one.row() for name, one in found.items())


@app.command()
@seldom_collecting()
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
    with working(jobs, scheduler) as workers:
        found = dict(zip(names, workers.map(work, names, "tuning"), strict=True))
    if as_json:
        return print_json({name: asdict(one) for name, one in found.items()})
    print("Simulated: the best parameters found, scored on fresh sessions")
    return print_table(
        {"model": name}
        | one.row()
        | {"parameters": " ".join(f"{key}={value:.3g}" for key, value in one.parameters.items())}
        for name, one in found.items()
    )


@app.command()
@seldom_collecting()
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
    from rig.analysis import options
    from rig.analysis.fits import recovery

    true = options.numbers(settings, "--set")
    with working(jobs, scheduler) as workers:
        found = recovery.recover(
            model, true, trials=trials, repeats=repeats, seed=seed, workers=workers
        )
    if as_json:
        return print_json({row.pop("parameter"): row for row in found.rows()})
    print(f"Simulated: {repeats:,} fits of {trials:,} trials each")
    return print_table(found.rows())
