"""A room of simulated boxes with their sessions running, and the truth about each."""

import multiprocessing
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from typing import NamedTuple

import numpy as np
import requests
import yaml

import rig
from rig import shipped
from rig.lab import boxes, detached
from rig.lab.concerns import YES
from rig.lab.planning import Request
from rig.lab.records import subjects
from rig.session.commands import StopCommand
from rig.session.control import tell
from rig.session.runner import is_running
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.peripherals.served import served_devices
from rig.sim.serve import Server
from rig.sim.world import World
from rig.task.box import load_box
from rig.yamlfile import read_yaml
from tests import truth
from tests.lab.watch.listening import serving
from tests.system_calls import new_port

DEVICES = {
    "speaker": {"hifi": {"module": 1, "rate": "48 kHz"}},
    "wheel": {"encoder": {"module": 2, "hardware": 2}},
}
CLICKS = {"clicks": {"left": "rate", "right": "100 Hz - rate"}, "duration": "1 s", "level": "20 %"}
EDGES_A_TURN = 4096
LONGEST_TURN_S = 1.5
PAGE_EVERY_S = 2


class Truth(NamedTuple):
    began: float  # when the board's clock did
    pins: list  # each change
    turns: list  # of the wheel, in counts


class TurningMouse:
    """A mouse that also turns a wheel as it moves, at 35 to 350 degrees a second."""

    def __init__(self, mouse, seed):
        self.mouse, self.draw = mouse, random.Random(seed)
        self.world, self.turns, self.resting = None, [], False

    def __call__(self, senses):
        free_cycle = 0
        for wait in self.mouse(senses):
            if self.world.begun and not self.resting and self.world.cycle > free_cycle:
                seconds = self.draw.uniform(0.3, LONGEST_TURN_S)
                lines = round(seconds * self.draw.uniform(100, 1000)) * self.draw.choice([-1, 1])
                senses.turn(lines * 4 / EDGES_A_TURN * 360, seconds)
                self.turns.append(lines * 4)
                free_cycle = self.world.cycle + (seconds + 0.1) * self.world.cycles_per_s
            yield wait


def serve_boards(count, box_file, pipe):
    """Sends the ports; when asked, lets the wheels come to rest and sends each box's `Truth`."""
    box, boards = load_box(box_file), []
    with ExitStack() as stack:
        for seed in range(count):
            mouse = TurningMouse(animal_of(load_animal("tireless"), seed), seed)
            mouse.resting = not box.devices
            mouse.world = world = World("r2.5-v23", box, mouse)
            port = new_port()
            devices = stack.enter_context(served_devices(world, box, port.name, new_port))
            pins, began = truth.watch(world), time.perf_counter()
            server = Server(world, port, None, list(devices.values()))
            threading.Thread(target=server.run, args=(lambda: False,), daemon=True).start()
            boards.append((port.name, began, pins, mouse))
        pipe.send([name for name, *_ in boards])
        pipe.recv()
        for *_, mouse in boards:
            mouse.resting = True
        time.sleep(LONGEST_TURN_S + 1)
        pipe.send([Truth(began, list(pins), mouse.turns) for _, began, pins, mouse in boards])
        pipe.recv()  # it serves until it is told that the sessions are over


def with_clicks(lab):
    """The file of a `vi` that plays new clicks in each trial.

    It does not zero the wheel, since a module that is zeroed as it turns can itself drop a count.
    """
    protocol = read_yaml(shipped.PROTOCOLS / "vi.yaml").data
    protocol["trial"]["rate"] = "uniform(10 Hz, 90 Hz)"
    protocol["sounds"] = {"clicks": CLICKS}
    protocol["states"]["choose"]["play"] = "clicks"
    file = lab.folder.path / "vi_clicks.yaml"
    file.write_text(yaml.safe_dump(protocol, sort_keys=False), encoding="utf-8")
    return str(file)


@contextmanager
def room(lab, count, equipped):
    """Yields each box's session folder, and a dict that gets each box's `Truth` at the end."""
    boxes.save(lab, "model", DEVICES if equipped else {})
    model = lab.folder.boxes / "model.yaml"
    protocol = with_clicks(lab) if equipped else None
    ours, theirs = multiprocessing.Pipe()
    boards = _process(serve_boards, count, model, theirs)
    theirs.close()  # so that a failure there is an error here, and no endless wait
    try:
        names, truths = [f"box{n + 1}" for n in range(count)], {}
        for name, port in zip(names, ours.recv(), strict=True):
            boxes.save(lab, name, {"port": port}, "model")
            subjects.add(lab, subjects.Subject(f"in {name}", virtual=True), "vi")
        model.unlink()

        def launch(name):
            request = Request(f"in {name}", name, protocol, valve_time_s=0.03)
            return detached.launch(lab, request, YES)

        with ThreadPoolExecutor(2) as pool:
            folders = dict(zip(names, pool.map(launch, names), strict=True))
        yield folders, truths
        ours.send("the truth")
        truths.update(zip(names, ours.recv(), strict=True))
        for folder in folders.values():  # each has all those edges by the time that it stops
            tell(folder, StopCommand())
        while any(map(is_running, folders.values())):
            time.sleep(0.1)
        ours.send("the end")
        boards.join(10)
    finally:
        detached.end_all(lab)
        boards.kill()


def browse(address):
    """Asks for one page after another, and ends with an error if one does not come."""
    for route in cycle(("", "water", "cohort")):
        requests.get(address + route, timeout=30).raise_for_status()
        time.sleep(PAGE_EVERY_S)


@contextmanager
def watched_from_a_phone(lab):
    """`rig serve`, with someone who reads its pages."""
    with serving(lab) as served:
        reader = _process(browse, served.address)
        try:
            yield
            assert reader.is_alive(), "a page of rig serve did not come"
        finally:
            reader.kill()


def _process(target, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    return process


def wrong_counts(folder, turns):
    """How many of the wheel's counts, each way, the session's trace lacks or has too many."""
    degrees = rig.load(folder).streams["wheel"].position_deg.to_numpy()
    steps = np.diff(np.round(degrees / 360 * EDGES_A_TURN), prepend=0)
    made = {way: sum(turn * way for turn in turns if turn * way > 0) for way in (-1, 1)}
    return sum(abs(counts - np.count_nonzero(steps == way)) for way, counts in made.items())
