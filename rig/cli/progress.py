"""A session in the terminal: live progress, read from its journal, and the closing summary."""

import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from rig.journal.summary import Summary
from rig.lab.records.dry_box_signs import Follower
from rig.text import one_line
from rig.units import counted

if TYPE_CHECKING:
    from rig.lab.board_jobs import Job
    from rig.lab.concerns import Concern

T = TypeVar("T")

_FIRST_LOOK_S = 0.1  # so that loading the reader does not hold up the board's greeting
_REDRAW_S = 1.0
_LOG_EVERY_S = 30.0


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _water(summary: Summary) -> str:
    if summary.water_ul is None:
        return f"{summary.water.valve_time_s:.2f} s of open valve, volume unknown"
    return f"{summary.water_ul:.10g} uL"


def _status(summary: Summary, concerns: Sequence["Concern"]) -> str:
    parts = [
        clock(summary.time_s),
        counted(summary.trials, "trial"),
        counted(summary.rewards, "reward"),
    ]
    if summary.header and summary.header.gives_food:
        parts.append(counted(summary.food.pellets, "pellet"))
    parts += ["PAUSED"] * summary.paused + [each.fact.upper() for each in concerns]
    return "  ".join([*parts, _water(summary), summary.state])


def _redraw(line: str) -> None:
    line = one_line(line)
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{line[:width]:{width}}", end="" if line else "\r", file=sys.__stderr__, flush=True)


@contextmanager
def progress(folder: Path, *, live: bool) -> Iterator[None]:
    """A thread of its own writes, so a console that blocks cannot hold up the session."""
    on_terminal, done = sys.stderr.isatty(), threading.Event()

    def follow() -> None:
        if done.wait(_FIRST_LOOK_S):
            return
        from rig.lab.monitor.vitals import VitalsReader

        reader = VitalsReader(folder)
        summary = reader.summary
        logged: tuple[float, int] | None = None
        while not done.wait(_REDRAW_S):
            with suppress(OSError):
                reader.catch_up()
                concerns = reader.vitals().concerns
                due = (summary.time_s // _LOG_EVERY_S, len(concerns))
                if on_terminal:
                    _redraw(_status(summary, concerns) if summary.header else "connecting")
                elif summary.header and due != logged:
                    logged = due
                    print(_status(summary, concerns), file=sys.stderr, flush=True)
        if on_terminal:
            with suppress(OSError):
                _redraw("")

    thread = threading.Thread(target=follow, daemon=True)
    if on_terminal or live:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join(1)


def run_jobs(work: Sequence[tuple["Job", Callable[[], T]]]) -> list[T]:
    """Call the functions that run these jobs, all at once, with a countdown. Ctrl-C stops all."""
    from concurrent.futures import ThreadPoolExecutor, wait

    from rig.system.stopping import on_any_stop

    jobs = [(job, Follower(job.folder)) for job, _ in work]

    def stop(*_: object) -> None:
        for job, _follower in jobs:
            job.stop()

    logged = None
    what = "The feeder is" if any(job.setup.task.gives_food for job, _ in jobs) else "Water is"
    with on_any_stop(stop), ThreadPoolExecutor(max(len(work), 1)) as pool:
        futures = [pool.submit(run) for _, run in work]
        try:
            while wait(futures, _REDRAW_S).not_done:
                for _, follower in jobs:
                    follower.catch_up()
                left_s = max(job.left_s(follower.summary) for job, follower in jobs)
                line = f"{what} running: {clock(left_s)} left. Ctrl-C stops it."
                if sys.stderr.isatty():
                    _redraw(line)
                elif logged != (logged := left_s // _LOG_EVERY_S):
                    print(line, file=sys.stderr, flush=True)
        finally:
            stop()  # if the console fails, nobody is told that water runs
    if sys.stderr.isatty():
        _redraw("")
    return [future.result() for future in futures]


def conclude(summary: Summary, folder: Path, more: Sequence[str] = ()) -> None:
    """Print how a session went. Exits with 1 after a fault."""
    header, end = summary.header, summary.ending
    assert header
    board = " on a simulated board" if header.simulated else ""
    print(f"{header.protocol} with {header.subject}{board}, seed {header.seed}")
    drops = (
        f", {counted(summary.water.free_drops, 'free drop')}" if summary.water.free_drops else ""
    )
    print(
        f"{counted(summary.trials, 'trial')} in {clock(end.t)}, "
        f"{counted(summary.rewards, 'reward')}{drops}, {_water(summary)}"
    )
    if header.gives_food:
        food = summary.food
        unseen = f", and up to {food.unconfirmed_pellets} more during breaks"
        given = f"{counted(food.pellets, 'pellet')}, {food.weight_g:.3g} g of food"
        print(given + unseen * bool(food.unconfirmed_pellets))
    if summary.water.unconfirmed_ul:
        print(f"Up to {summary.water.unconfirmed_ul:g} uL more may have been given during breaks")
    print(f"Ended ({end.reason}): {end.message}")
    print(f"Quality: {'; '.join(summary.findings()) or 'nothing to report'}")
    print(*summary.animal_lines(), *more, folder, sep="\n")
    if end.reason == "fault":
        raise typer.Exit(1)
