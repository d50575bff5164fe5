"""A lab with a made-up clock, and simulated boards that can pass for real ones."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from rig.lab import boxes, running
from rig.lab.calibration import curves
from rig.lab.calibration.curves import Point
from rig.lab.concerns import YES
from rig.lab.connection import to_simulation
from rig.lab.lab import Lab
from rig.lab.planning import Request, plan
from rig.lab.records import subjects
from rig.lab.records.subjects import Subject
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve, World

MONDAY = datetime(2025, 3, 3, 9, tzinfo=timezone(timedelta(hours=-8)))


class Clock:
    def __init__(self):
        self.time = MONDAY

    def __call__(self):
        return self.time

    def pass_time(self, **span):
        self.time += timedelta(**span)


def new_lab(path):
    lab = Lab.at(path, "AB", Clock())
    lab.create()
    return lab


def add_mouse(lab, name="m1", stage=None, **details):
    return subjects.add(lab, Subject(name, **{"baseline_g": 25.0, **details}), stage)


def world_of(lab, mouse="dt", seed=1, box="default", board="r2.5-v23"):
    wiring = boxes.load(lab, box)
    return World(board, wiring, mouse and animal_of(load_animal(mouse), seed))


def real_board(lab, world=None, serial="SN1", box="default", link=None):
    """What a board on USB would be to the lab."""
    link = link or VirtualLink(world or world_of(lab, box=box))
    simulated = to_simulation(boxes.load(lab, box), link, calibrated=False)
    return replace(simulated, board=serial, place=serial, simulated=False)


def calibrate(lab, to=None):
    to, curve = to or real_board(lab), SimulatedValve().true_curve()
    points = [*map(Point, curve.open_times_s, curve.volumes_ul)][:29]
    for port in to.box.file.ports:
        curves.keep(lab, to, port, points, "weighed", lab.today())


def run(lab, name="m1", trials=None, world=None, answers=YES, to=None, **request):
    """A session on a real board; the clock moves on by an hour."""
    if trials:
        request["overrides"] = {**request.get("overrides", {}), "stop.trials": str(trials)}
    request = Request(name, **{"seed": 1, **request})
    result = running.start(lab, request, answers, to or real_board(lab, world))
    lab.clock.pass_time(hours=1)
    return result


def concerns(lab, name="m1", to=None, **request):
    found = plan(lab, Request(name, **request), to or real_board(lab)).concerns
    return {each.key: each for each in found}


def rewrite(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def clone(lab, path):
    shutil.copytree(lab.folder.path, path)
    return Lab.at(path, "AB", lab.clock)


def spawn(*words, **options):
    """`rig` with no terminal."""
    command = [sys.executable, "-m", "rig", *map(str, words)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    return subprocess.Popen(command, encoding="utf-8", env=environment, **{**streams, **options})


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.03)
    return found
