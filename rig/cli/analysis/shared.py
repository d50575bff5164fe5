"""What the analysis commands share: options, workers and output."""

import atexit
import gc
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from rig.analysis.parallel import Workers

Texts = list[str] | None
_MODEL_HELP = "A name from `rig models` or a FILE.py, with any options, as in dt+bias+lapse"
Model = Annotated[str, Option(help=f"{_MODEL_HELP}.")]
Models = Annotated[Texts, Option("--model", help=f"{_MODEL_HELP}; repeat for more.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Jobs = Annotated[int | None, Option(help="Processes to use. [default: one for each core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")]


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For a command that loads the scientific libraries, whose many objects are never garbage.

    Looking through them again and again, and once more at exit, takes a quarter of a short run.
    """
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def working(jobs: int | None, scheduler: str | None, alone_s: float = 2.0) -> Iterator["Workers"]:
    """Workers that show a progress bar on stderr, if that is a terminal."""
    from rig.analysis.parallel import Workers

    if not sys.stderr.isatty():
        yield Workers(jobs, scheduler, alone_s=alone_s)
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=sys.__stderr__)
    with Progress(console=console, transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("working", total=None)

        def show(label: str, done: int, total: int | None) -> None:
            if not done:
                bars.reset(bar, total=total, description=label)
            bars.update(bar, completed=done)

        yield Workers(jobs, scheduler, show, alone_s)


def print_heading(line: str, result: Any) -> None:
    print(("Simulated data. " if result.simulated else "") + line)


def print_table(rows: Iterable[Mapping[Any, object]]) -> None:
    from rig.text import text_table

    print(f"\n{text_table(list(rows))}")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"\n{note}")


def print_json(result: object) -> None:
    import json

    import orjson

    # orjson writes NaN as null and takes numpy's numbers; json then escapes for any terminal.
    plain = orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
    print(json.dumps(plain, indent=2))
