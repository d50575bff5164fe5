"""The lab's records at scale, and calibration's accuracy: `python -m benchmarks.lab`.

Every board here is simulated.
"""

import itertools
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.figures import Figures
from benchmarks.timing import command_s, rig_command, seconds
from rig.lab import boxes, running
from rig.lab.calibration import curves, measuring
from rig.lab.concerns import YES
from rig.lab.connection import to_simulation
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import subjects
from rig.lab.storage import facts
from rig.lab.welfare import top_ups, vet, water
from rig.lab.welfare.overview import overview
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.simulate import with_animal
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve, World
from rig.task.check import load_task

MICE, DAYS = 500, 100
REPEATS = 5
CALIBRATED_BOXES = 20
HEALTHY_SESSIONS = 60


def add(lab, name):
    subjects.add(lab, subjects.Subject(name, baseline_g=25.0, virtual=True), "vi")


def big_lab(path):
    """The facts of one real day of one mouse, copied for every mouse and day up to yesterday."""
    now = datetime.now().astimezone().replace(hour=10) - timedelta(DAYS + 1)
    lab = Lab.at(path, clock=lambda: now)
    with lab.writing():
        for n in range(MICE):
            add(lab, f"m{n}")
    with lab.reading() as db:
        before = max(number for number, _ in facts.after(db))
    request = Request("m0", overrides={"stop.trials": "30"}, weight_g=23.0, mouse="dt")
    session = running.start(lab, request, YES).summary.header.id
    top_ups.give(lab, "m0")

    def copies(rows, first_tick):
        ticks = itertools.count(first_tick)
        for day, n in itertools.product(range(1, DAYS + 1), range(MICE)):
            moment = now + timedelta(day)
            when = {"entered": moment.isoformat(), "at": moment.isoformat()}
            for row in rows:
                yield row._replace(
                    id=secrets.token_hex(16),
                    tick=next(ticks),
                    subject=f"m{n}",
                    says=row.says.replace(f'"{session}"', f'"{n}-{day}"'),
                    topic=row.topic.replace(session, f"{n}-{day}"),
                    last_day=str(moment.date()),
                    contest=row.contest.replace(row.last_day, str(moment.date())),
                    **when,
                )

    with lab.writing() as db:
        db.execute("PRAGMA cache_size = -200000")
        rows = [row for _, row in facts.after(db, before)]
        facts.take_in(db, copies(rows, facts.next_tick(db, now)))
    return Lab.at(path)


def whole_command(*words, runs=3):
    """The least CPU time and time by the clock of a few runs, and the most memory in MB."""
    found = []
    for _ in range(runs):
        began, most, cpu_s = time.perf_counter(), 0, 0.0
        with psutil.Popen(rig_command(*words), stdout=subprocess.DEVNULL) as process:
            with suppress(psutil.Error):
                while process.status() != psutil.STATUS_ZOMBIE:
                    most = max(most, process.memory_info().rss)
                    cpu_s = sum(process.cpu_times()[:2])
                    time.sleep(0.005)
            assert process.wait() == 0
        found.append((cpu_s, time.perf_counter() - began, most / 1e6))
    cpus_s, walls_s, memories_mb = zip(*found, strict=True)
    return min(cpus_s), min(walls_s), max(memories_mb)


def daily_commands(figures, big):
    for command in ("welfare", "water"):
        cpu_s, wall_s, memory_mb = whole_command(command, "--lab", big.folder.path)
        name = f"rig {command} with {MICE} mice and {MICE * DAYS:,} sessions"
        figures.show(name, wall_s, "s", at_most=1)
        figures.show("  its CPU time", cpu_s, "s")
        figures.show("  its memory", memory_mb, "MB", at_most=100)


def running_m7(lab, *more):
    words = ["run", "--subject", "m7", "--mouse", "dt", "--weight", "23", "--yes", *more]
    return [*words, "--lab", lab.folder.path]


def resident_mb(lab):
    command, most = rig_command(*running_m7(lab, "--trials", 100, "--speed", 50)), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return most / 1e6


def cost_of_records(lab, scratch):
    """CPU time of a whole session through the lab, over that of the same one without."""
    animal, folders = load_animal("tireless"), (scratch / str(n) for n in range(REPEATS))
    request = Request("m7", overrides={"stop.trials": "600"}, seed=1, mouse="tireless")

    def bare():
        with_animal(load_task("vi", None, request.overrides), animal, 1).run(next(folders))

    recorded_s = seconds(running.start, lab, request, YES, repeats=REPEATS)
    return recorded_s / seconds(bare, repeats=REPEATS)


def calibration_errors(lab):
    """Of a 2 µL reward, on valves that differ, weighed with 5 mg and 1 % of noise."""
    box, draw = boxes.load(lab, "default"), random.Random(1)
    for _ in range(CALIBRATED_BOXES):
        world = World(box.file.board, box, None)
        for port in world.valves:
            flow, dead_s = draw.uniform(60, 160), draw.uniform(0.003, 0.01)
            world.valves[port] = SimulatedValve(flow, dead_s, draw.uniform(0.005, 0.02))
        to = to_simulation(box, VirtualLink(world), calibrated=False)
        for open_time_s in measuring.OPEN_TIMES_S:
            world.delivered_ul = dict.fromkeys(world.valves, 0.0)
            measuring.batch(lab, to, open_time_s).run()
            true_g = {port: volume_ul / 1000 for port, volume_ul in world.delivered_ul.items()}
            noisy = {
                p: g + draw.gauss(0, 0.005) + draw.gauss(0, g / 100) for p, g in true_g.items()
            }
            measuring.weigh(lab, to, {port: round(max(g, 0), 3) for port, g in noisy.items()})
        measuring.save(lab, to, YES)
        valves = curves.valves_of(lab, to)
        for port, valve in world.valves.items():
            yield abs(valve.volume_ul(valves.for_volume(port, 2).open_time_s) / 2 - 1) * 100


def dry_warnings(lab, name, dry_port):
    """The share of whole sessions that end with a warning of a dry valve."""
    add(lab, name)
    box, animal, warned = boxes.load(lab, "default"), load_animal("dt"), 0
    sessions = 3 if dry_port else HEALTHY_SESSIONS
    for seed in range(sessions):
        world = World(box.file.board, box, animal_of(animal, seed))
        if dry_port:
            world.valves[dry_port] = SimulatedValve(flow_ul_per_s=0)
        to = to_simulation(box, VirtualLink(world))
        result = running.start(lab, Request(name, seed=seed), YES, to)
        warned += any("dry" in each for each in result.warnings)
    return 100 * warned / sessions


def at_scale(figures, scratch):
    small, big = Lab.at(scratch / "small"), big_lab(scratch / "big")
    daily_commands(figures, big)
    add(small, "m7")
    small_s, big_s = (command_s(*running_m7(lab, "--trials", 1)) for lab in (small, big))
    figures.show("a one-trial rig run in an empty lab", small_s, "s")
    name = f"  more with {MICE} mice and {MICE * DAYS:,} sessions"
    figures.show(name, big_s - small_s, "s", at_most=1)
    figures.show("a running box's memory there", resident_mb(big), "MB", at_most=60)
    ratio = cost_of_records(big, scratch)
    figures.show("a 600-trial session with records, against without", ratio, "times", at_most=1.5)
    today = big.today()
    for name, action, target_s in (
        ("today's water list", water.ledger, 0.5),
        ("the list of subjects", overview, 0.5),
        ("four weeks of the vet's lines", lambda b: vet.lines(b, today - timedelta(28), today), 2),
    ):
        took_s = seconds(action, big, repeats=REPEATS, clock=time.perf_counter)
        figures.show(name, took_s, "s", at_most=target_s)


def accuracy(figures, scratch):
    errors = list(calibration_errors(Lab.at(scratch / "valves")))
    figures.show(f"error of 2 µL over {len(errors)} valves, median", statistics.median(errors), "%")
    figures.show("  worst", max(errors), "%", at_most=5)
    lab = Lab.at(scratch / "dry")
    figures.show("sound sessions called dry", dry_warnings(lab, "sound", None), "%", at_most=2)
    unnoticed = 100 - dry_warnings(lab, "dry", "left")
    figures.show("sessions with a dry valve not called so", unnoticed, "%", at_most=0)


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        at_scale(figures, Path(scratch))
        accuracy(figures, Path(scratch))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
