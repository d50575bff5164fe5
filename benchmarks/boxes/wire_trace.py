"""What the wire trace costs a session, and how well a replay locates a changed byte.

The cost is that of a live session on an emulator's port, at a virtual mouse's own pace. Two such
sessions differ by more than the trace costs, so the trace's calls are timed within one.
"""

import argparse
import random
import sys
import time
from collections import Counter
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figures
from rig.boards.link import SerialLink
from rig.boards.wire_trace import KEPT_BYTES, TracedLink, packed, read_trace
from rig.diagnosis.replay.explaining import first_difference
from rig.diagnosis.replay.replaying import replay
from rig.journal.records import EndRecord, StartRecord
from rig.session.runner import run_session
from rig.session.sinks.traces import TraceSaver
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from tests.diagnosis.boards import edited, heard
from tests.sim.emulator import emulator

PREEMPTED_S = 0.00025  # a call that takes longer has waited for the processor


class Playback:
    """A link that only gives back what it is handed, for filling a trace."""

    virtual = False
    data = b""
    now = staticmethod(time.perf_counter)

    def write(self, data): ...

    def read(self, deadline):
        return self.data


def simulation(board="r2.5-v23", **settings):
    task = load_task("vi", None, {f"stop.{name}": value for name, value in settings.items()})
    return with_animal(task, load_animal("dt"), 1, board=board)


def traced(board, trials):
    made = simulation(board, trials=str(trials))
    link = TracedLink(made.link)
    with TemporaryDirectory() as folder:
        run_session(made.setup, link, Path(folder), live=False)
    return link


def entries_of(link):
    return read_trace(BytesIO(packed(link.snapshot())), "the trace")


def live_cost(seconds):
    """A live session's CPU seconds, and the part of them that is spent in the trace.

    That is each traced read and write, less the port's own, and each look at the records. The
    timing's own cost counts against the trace. Both run from the first trial to the end.
    """
    spent, inner, marks = [0.0], [0.0], {}

    def of_the_port(method):
        def call(*args):
            began = time.perf_counter()
            result = method(*args)
            inner[0] = time.perf_counter() - began
            return result

        return call

    def of_the_trace(method):
        def call(*args):
            inner[0] = 0.0
            began = time.perf_counter()
            result = method(*args)
            spent[0] += min(time.perf_counter() - began - inner[0], PREEMPTED_S)
            return result

        return call

    def marking(saver, records):
        timed_add(saver, records)
        for kind in {StartRecord, EndRecord}.intersection(map(type, records)).difference(marks):
            marks[kind] = (time.process_time(), spent[0])

    timed_add, TraceSaver.add = of_the_trace(TraceSaver.add), marking
    for name in ("read", "write"):
        # Twice, so that the inner one takes the cold start of the timing code after each wait.
        setattr(SerialLink, name, of_the_port(of_the_port(getattr(SerialLink, name))))
        setattr(TracedLink, name, of_the_trace(getattr(TracedLink, name)))
    made = simulation(duration=f"{seconds} s")
    with emulator("--mouse", "dt") as (_, port), TemporaryDirectory() as folder:
        run_session(made.setup, SerialLink(lambda: port), Path(folder))
    (cpu_0, spent_0), (cpu_1, spent_1) = marks[StartRecord], marks[EndRecord]
    return cpu_1 - cpu_0, spent_1 - spent_0


def cost(figures, seconds):
    whole_s, trace_s = live_cost(seconds)
    figures.show(f"CPU of a live session of {seconds} s", 1000 * whole_s, "ms")
    figures.show("  more for the trace", 100 * trace_s / (whole_s - trace_s), "%", at_most=5)


def full_trace(figures):
    link = traced("r2.5-v23", 300)
    entries = entries_of(link)
    per_hour = sum(map(len, link.snapshot())) / entries[-1].time_s * 3600
    figures.show("hours of a mouse that a trace holds", KEPT_BYTES / per_hour, at_least=2)
    began = time.process_time()
    replay(entries)
    figures.show("replay", 300 / (time.process_time() - began), "trials per CPU second")
    playback = Playback()
    full = TracedLink(playback)
    for entry in entries * (2 + KEPT_BYTES // sum(map(len, link.snapshot()))):
        playback.data = entry.data
        full.read(0)
    began = time.thread_time()
    full.snapshot()
    took_ms = 1000 * (time.thread_time() - began)
    figures.show("control loop's part in saving a full trace", took_ms, "ms", at_most=1)


def locating(figures, board, changes):
    entries, draw, tally = entries_of(traced(board, 4)), random.Random(1), Counter()
    data = heard(entries)
    for place in draw.choices(range(len(data)), k=changes):
        new = bytes([data[place] ^ draw.randrange(1, 256)])
        found = first_difference(replay(edited(entries, place, new)))
        if not found:
            tally["unnoticed"] += 1
        elif found.place == place:
            tally["exactly"] += 1
        elif any(place in doubt.places for doubt in found.doubts):
            tally["among the doubts"] += 1
        else:
            tally["elsewhere"] += 1
    for how in ("exactly", "among the doubts", "elsewhere", "unnoticed"):
        figures.show(f"{board}, a changed byte, {how}", 100 * tally[how] / changes, "%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="of the live session")
    parser.add_argument("--changes", type=int, default=400, help="for each board")
    options = parser.parse_args()
    figures = Figures()
    full_trace(figures)
    for board in ("r2.5-v23", "mega"):
        locating(figures, board, options.changes)
    cost(figures, options.seconds)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
