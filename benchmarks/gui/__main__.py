"""The window with a full room: how soon a poke shows, how long it ever freezes, and what is lost.

    python -m benchmarks.gui [--boxes 16] [--seconds 60] [--only plain|equipped]

Each box is a simulated board on a port of its own, with a virtual mouse at a real one's pace, and
each session is the process that the window would start. A poke's delay runs from the moment that
the beam broke, by the board's clock, until the window has painted it and handed it to the display.
In the equipped room each box also has a HiFi with new clicks in each trial and a wheel that the
mouse turns, and `rig serve` runs and is asked for a page every two seconds.
With no display the window is drawn in memory; `xvfb-run -s "-screen 0 1920x1080x24"` gives it one.
"""

import argparse
import gc
import sys
import tempfile
import time
from bisect import bisect_left
from contextlib import closing, nullcontext
from pathlib import Path
from statistics import median

import numpy as np

import rig
from benchmarks.figures import Figures
from benchmarks.gui.room import room, watched_from_a_phone, wrong_counts
from rig.gui.application import make_application
from rig.lab import running
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import subjects
from rig.lab.room_boards import RoomBoards
from tests import truth

ROOMS = ("plain", "equipped")
REDRAWS = 60
TICK_MS = 4


def long_session(lab, trials):
    subjects.add(lab, subjects.Subject(f"of {trials}", virtual=True), "vi")
    limits = {"stop.trials": str(trials), "stop.water": "50 mL", "stop.duration": "24 h"}
    done = running.start(lab, Request(f"of {trials}", overrides=limits, mouse="tireless", seed=1))
    assert done.summary.trials == trials
    return done.folder


def redraws(figures, folders):
    from rig.gui.live.feed import read_past
    from rig.gui.live.plots import SessionPlots

    both = [SessionPlots() for _ in folders]
    for plots, folder in zip(both, folders, strict=True):
        plots.follow(read_past(folder))
        plots.resize(1000, 560)
    for whole, view in ((False, "the last trials"), (True, "the whole session")):
        costs = [[], []]
        for turn in range(2 * REDRAWS):  # in turn, so that both meet the same noise
            plots = both[turn % 2]
            plots.whole.setChecked(whole)
            began = time.thread_time()
            plots.redraw()
            plots.grab()
            costs[turn % 2].append((time.thread_time() - began) * 1000)
        early, late = map(median, costs)
        figures.show(f"redraw of {view} at trial 100", early, "ms of CPU")
        figures.show("  at trial 5,000, against that", late / early, "times", at_most=1.5)


def watched_window(context):
    """A window that notes when each box's pokes were painted, and each pause in its events."""
    from PyQt5.QtCore import QEvent, Qt, QTimer

    from rig.gui.window import Window

    class Watched(Window):
        painted, pauses_ms = {}, []  # by box, (the last poke's time, when it was on screen)

        def event(self, event):
            handled = super().event(event)
            if event.type() == QEvent.UpdateRequest:
                now = time.perf_counter()
                while fresh:
                    box, poke_s = fresh.pop(0)
                    self.painted.setdefault(box, []).append((poke_s, now))
            return handled

        def watch(self, ports, box):
            ports.setProperty("box", box)
            ports.installEventFilter(self)

        def eventFilter(self, ports, event):
            if event.type() == QEvent.Paint and any(port.beam for port in ports.ports):
                box = ports.property("box")
                fresh.append((box, context.snapshot(context.survey.places[box]).last_poke_s))
            return False

    def tick():
        window.pauses_ms.append((time.perf_counter() - last[0]) * 1000)
        last[0] = time.perf_counter()

    fresh, window, last = [], Watched(context), [time.perf_counter()]
    window.ticker = QTimer(window, timerType=Qt.PreciseTimer, timeout=tick)
    window.ticker.start(TICK_MS)
    return window


def wait(seconds):
    from PyQt5.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def use_every_page(window):
    """Each step is an event of its own, as a click is."""
    sessions, protocols = window.sessions, window.protocols

    def the_long_session():
        sessions.table.choose(next(k for k, r in sessions.table.rows.items() if r[1] == "of 5000"))

    pages = (window.subjects, window.boxes, window.upkeep, protocols)
    for step in (
        *(lambda page=page: window.show_page(page) for page in pages),
        lambda: protocols.tabs.setCurrentIndex(2),
        protocols.try_out.run.click,
        lambda: window.show_page(sessions),
        the_long_session,
        sessions.view.plots.whole.click,
        lambda: window.show_page(window.room),
    ):
        step()
        wait(0.5)
        while window.context.work.pending:
            wait(0.1)
    assert sessions.view.figures.figures["Trials"] == "5,000"


def look_at(lab, folders, seconds):
    """Returns what was painted, and for each phase its boxes, its span and its longest pause."""
    from rig.gui.context import Context

    with closing(Context(lab, RoomBoards())) as context:
        window, phases = watched_window(context), {}
        window.resize(1920, 1040)
        window.show()
        gc.freeze()
        while not all(each in context.watchers.snapshots for each in folders.values()):
            wait(0.1)
        for box in folders:
            window.watch(window.room.tiles[box].ports, box)
        window.watch(window.room.view.ports, "box1")
        wait(2)

        def phase(name, shown, action):
            window.pauses_ms.clear()
            began, cpu_s = time.perf_counter(), time.process_time()
            action()
            ended = time.perf_counter()
            cpu = (time.process_time() - cpu_s) / (ended - began)
            wait(1)  # for the last pokes to show
            phases[name] = (shown, began + 0.5, ended, max(window.pauses_ms), cpu)

        phase("the room", list(folders), lambda: wait(seconds))
        phase("one box", ["box1"], lambda: (window.room.open_box("box1"), wait(seconds)))
        phase("every other page", [], lambda: use_every_page(window))
        window.ticker.stop()
        window.leave()
    return window.painted, phases


def delays_ms(true, painted, first, last):
    """Of each poke on the board's pins between those times. One never painted takes for ever."""
    began, pins, _ = true
    zero = next(cycle for cycle, channel, _ in pins if channel.startswith("PWM"))
    shown = [zero + round(poke_s * 10_000) for poke_s, _ in painted]
    for cycle, edge in truth.true_edges(pins):
        if edge.endswith(".in") and first <= (broke := began + cycle / 10_000) <= last:
            place = bisect_left(shown, cycle)
            yield (painted[place][1] - broke) * 1000 if place < len(shown) else np.inf


def show_phases(figures, phases, painted, truths):
    for name, (shown, first, last, pause_ms, cpu) in phases.items():
        delays = [
            delay
            for box in shown
            for delay in delays_ms(truths[box], painted.get(box, []), first, last)
        ]
        print(f"{name}:" + f" {len(delays)} pokes" * bool(shown))
        if shown:
            middle, tail = np.percentile(delays or [np.inf], [50, 99], method="higher")
            figures.show("  poke to screen, median", middle, "ms")
            figures.show("  poke to screen, 99th percentile", tail, "ms", at_most=100)
        figures.show("  longest freeze", pause_ms, "ms", at_most=100)
        figures.show("  the window's CPU", cpu * 100, "% of a core")


def show_losses(figures, folders, truths, equipped):
    edges = lost = 0
    for box, (_, pins, _) in truths.items():
        real = truth.true_edges(pins)
        edges += len(real)
        lost += len(set(real) - set(truth.journalled_edges(folders[box], pins)))
    figures.show(f"edges lost, of {edges:,}", lost, at_most=0)
    if equipped:
        counts = sum(abs(turn) for one in truths.values() for turn in one.turns)
        wrong = sum(wrong_counts(folders[box], one.turns) for box, one in truths.items())
        figures.show("counts that the wheels made", counts, at_least=1)
        figures.show("  lost or wrong", wrong, at_most=0)
    breaks = sum(rig.load(folder).info["quality"]["reconnects"] for folder in folders.values())
    figures.show("breaks", breaks, at_most=0)


def measure(figures, lab, options, equipped):
    print("With sound, wheels and rig serve:" if equipped else "With ports alone:")
    past = [long_session(lab, trials) for trials in (100, 5000)]
    if not equipped:
        redraws(figures, past)
    with (
        room(lab, options.boxes, equipped) as (folders, truths),
        watched_from_a_phone(lab) if equipped else nullcontext(),
    ):
        painted, phases = look_at(lab, folders, options.seconds)
    show_phases(figures, phases, painted, truths)
    show_losses(figures, folders, truths, equipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--boxes", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60, help="for each of two views")
    parser.add_argument("--only", choices=ROOMS)
    options, figures = parser.parse_args(), Figures()
    application = make_application(or_offscreen=True)
    from rig.gui.base import theme

    theme.apply(application)
    print(f"{options.boxes} simulated boards; Qt's platform is {application.platformName()}")
    for kind in [options.only] if options.only else ROOMS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(figures, Lab.at(Path(scratch)), options, kind == "equipped")
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
