"""A session in the terminal: live progress, read from its journal, and the closing summary."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from rig.session.journal import JournalReader
from rig.session.summary import Summary

_REDRAW_S = 0.5
_LOG_EVERY_S = 30.0


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _water(summary: Summary) -> str:
    if summary.water_ul is None:
        return f"{summary.valve_time_s:.2f} s of open valve, volume unknown"
    return f"{summary.water_ul:.10g} uL"


def _status(summary: Summary) -> str:
    parts = [clock(summary.time_s), f"{summary.trials} trials", f"{summary.rewards} rewards"]
    parts += ["PAUSED"] * summary.paused + [alarm.upper() for alarm in summary.alarms()]
    return "  ".join([*parts, _water(summary), summary.state])


@contextmanager
def progress(folder: Path, *, live: bool) -> Iterator[None]:
    """A thread of its own writes, so a console that blocks cannot hold up the session."""
    on_terminal, done = sys.stderr.isatty(), threading.Event()

    def follow() -> None:
        reader, summary = JournalReader(folder), Summary()
        logged: tuple[float, list[str]] | None = None
        while not done.wait(_REDRAW_S):
            with suppress(OSError):
                for record in reader.new_records():
                    summary.add(record)
                due = (summary.time_s // _LOG_EVERY_S, summary.alarms())
                if on_terminal:
                    width = shutil.get_terminal_size().columns - 1
                    line = _status(summary) if summary.header else "connecting"
                    print(f"\r{line[:width]:{width}}", end="", file=sys.stderr, flush=True)
                elif summary.header and due != logged:
                    logged = due
                    print(_status(summary), file=sys.stderr, flush=True)
        if on_terminal:
            with suppress(OSError):
                print(
                    f"\r{' ' * (shutil.get_terminal_size().columns - 1)}\r", end="", file=sys.stderr
                )

    thread = threading.Thread(target=follow, daemon=True)
    if on_terminal or live:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join(1)


def conclude(summary: Summary, folder: Path) -> None:
    """Print how a session went. Exits with 1 after a fault."""
    info = summary.as_json()
    board = " on a simulated board" if info["simulated"] else ""
    print(f"{info['protocol']} with {info['subject']}{board}, seed {info['seed']}")
    drops = f", {summary.free_drops} free drops" if summary.free_drops else ""
    print(
        f"{summary.trials} trials in {clock(info['duration_s'])}, "
        f"{summary.rewards} rewards{drops}, {_water(summary)}"
    )
    if summary.unconfirmed_ul:
        print(f"Up to {summary.unconfirmed_ul:g} uL more may have been given during breaks")
    print(f"Ended ({info['end_reason']}): {info['end_message']}")
    print(f"Quality: {'; '.join(summary.quality.findings()) or 'nothing to report'}")
    print(folder)
    if info["end_reason"] == "fault":
        raise typer.Exit(1)
