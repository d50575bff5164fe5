"""A throwaway lab of simulated boxes and virtual mice, each with a short past of its own."""

import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from random import Random

from rig.boards.discovery import READY, Found
from rig.lab import boxes, detached, running, virtual_box
from rig.lab.calibration import curves
from rig.lab.calibration.measuring import OPEN_TIMES_S
from rig.lab.colony import own_settings, remarks
from rig.lab.concerns import YES, Answers
from rig.lab.connection import Connection, to_simulation
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import columns, people, subjects
from rig.lab.records.dry_box_signs import Follower
from rig.lab.room_boards import RoomBoards
from rig.lab.storage.folder import TEST
from rig.lab.welfare import top_ups, water
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.animals.mouse import MouseFile, Skills
from rig.sim.virtual import PacedLink, VirtualLink
from rig.sim.world import Behaviour, SimulatedValve, Surroundings, World
from rig.task.reading.protocol import load_protocol

BOXES = ("box1", "box2", "box3", "box4")
_USER = "demo"
_PAST_TRIALS = 220  # the most in an earlier session, so that the demo opens quickly
_HEAD_START_S = 2.0
_FORGOTTEN = "M106"  # it had no top-up yesterday, so that there is a concern to deal with
_EAR_MARKS = ("L", "R", "LR", "LL")
# Lenient, since the demo's sessions are few and short.
_READY_RULE = """
    move_on:
      to: ready
      each:
        trials: {at_least: 150, sessions: 3}
        rich_side: {above: 52 %, sessions: 2}
"""


@dataclass(frozen=True)
class _Resident:
    id: str
    sex: str
    baseline_g: float
    box: str
    days: int  # of training before today
    head_start: float | None = None  # the speed at which today's session begins; None if it waits


_RESIDENTS = (
    _Resident("M101", "female", 21.4, "box1", 7, 150),
    _Resident("M102", "male", 26.8, "box2", 2, 90),
    _Resident("M103", "male", 25.1, "box3", 6, 110),
    _Resident("M104", "female", 20.6, "box4", 0, 8),
    _Resident("M105", "female", 22.3, "box4", 3),
    _Resident("M106", "male", 27.5, "box2", 1),
)


class Demo(RoomBoards):
    """`demo_lab` makes one. Its sessions are processes of their own, as real ones are."""

    simulated = True

    def __init__(self, lab: Lab) -> None:
        self.lab, self.speed = lab, 1.0
        self.closing = threading.Event()  # set it to cut `populate` and `open_room` short
        self._links: dict[str, PacedLink] = {}  # of each box's last job

    def set_speed(self, speed: float) -> None:
        virtual_box.set_speed(self.lab, speed)
        self.speed = speed
        for link in list(self._links.values()):
            link.speed = speed

    def boards(self) -> list[Found]:
        serial_numbers = [_serial_number(n) for n in range(2 * len(BOXES))]  # half are spare
        return [Found("none", each, "Simulated Bpod r2.5", READY) for each in serial_numbers]

    def connect(self, lab: Lab, box: str) -> Connection:
        wiring = boxes.load(lab, box)

        def link() -> PacedLink:
            self._links[box] = PacedLink(World(wiring.file.board, wiring, _finger), self.speed)
            return self._links[box]

        return to_simulation(wiring, link, live=True)

    def on_record(self, lab: Lab, box: str) -> Connection:
        return self.connect(lab, box)

    def completed(self, lab: Lab, request: Request) -> Request:
        mouse = "dt"
        if request.protocol:
            mouse = load_protocol(request.protocol, [lab.folder.protocols]).default("mouse", mouse)
        if mouse == "dt" and request.subject != TEST and self._mouse_file(request.subject).exists():
            mouse = request.subject
        return replace(request, mouse=mouse, speed=self.speed)

    def launch(self, lab: Lab, request: Request, answers: Answers) -> Path:
        folder = super().launch(lab, request, answers)
        self.set_speed(self.speed)  # it may have changed while the process started
        return folder

    def resume(self, lab: Lab, folder: Path, answers: Answers) -> Path:
        folder = super().resume(lab, folder, answers)
        self.set_speed(self.speed)
        return folder

    def scale(self, box: str) -> dict[str, float]:
        given_ul = self._links[box].world.delivered_ul if box in self._links else {}
        return {port: round(volume_ul / 1000, 4) for port, volume_ul in given_ul.items()}

    def populate(self) -> None:
        """Add the boxes and the mice, and run the mice's earlier days."""
        for number, name in enumerate(BOXES):
            entries = {"about": "A simulated box.", "serial_number": _serial_number(number)}
            boxes.save(self.lab, name, entries)
            self.calibrate(name, days_ago=5 + 10 * number)
        self.lab.folder.mice.mkdir()
        self.add_ready_rule()
        for number, resident in enumerate(_RESIDENTS):
            self._train(resident)
            own = {
                "cage": "F1" if resident.sex == "female" else "M1",
                "ear mark": _EAR_MARKS[sum(e.sex == resident.sex for e in _RESIDENTS[:number])],
                "genotype": "Cre+" if number % 2 else "wt",
                "cohort": "A" if resident.days > 2 else "B",
            }
            columns.set_columns(self.lab, resident.id, own, traced=False)
        people.add(self.lab, _USER)
        own_settings.change(self.lab, "M105", {"stop.trials": "300"}, "it tires late in a session")
        own_settings.hold(self.lab, "M102", "to start the task with its cohort")
        remarks.note_subject(self.lab, "M101", "A small bald patch behind the left ear")

    def add_ready_rule(self) -> None:
        """Let the curriculum's last stage end in "ready"."""
        path = self.lab.folder.curriculum
        text = path.read_text(encoding="utf-8").rstrip()
        path.write_text(text + _READY_RULE, encoding="utf-8")

    def open_room(self) -> list[Path]:
        """Start a session in each box. They begin fast, so that there is something to see."""

        def start(resident: _Resident) -> Path:
            request = Request(resident.id, resident.box, weight_g=_weight_g(resident, 0))
            request = self.completed(self.lab, replace(request, seed=_seed(resident, 0)))
            request = replace(request, speed=resident.head_start)
            return detached.launch(self.lab, request, YES)

        if self.closing.is_set():
            return []
        with ThreadPoolExecutor(len(BOXES)) as pool:
            folders = list(pool.map(start, [each for each in _RESIDENTS if each.head_start]))
        first, until = Follower(folders[0]), time.monotonic() + 5 * _HEAD_START_S
        wanted_s = _HEAD_START_S * (_RESIDENTS[0].head_start or 0)
        while first.summary.time_s < wanted_s and time.monotonic() < until:
            if self.closing.wait(0.05):
                break
            first.catch_up()
        self.set_speed(self.speed)
        return folders

    def calibrate(self, box: str, days_ago: int) -> None:
        """Put curves on record as someone would have weighed them, with a little error."""
        to, valve = self.connect(self.lab, box), SimulatedValve()
        day, noise = self.lab.today() - timedelta(days_ago), Random(box)
        with self.lab.writing():
            for port in to.box.water_ports:
                points = [
                    curves.Point(time_s, round(valve.volume_ul(time_s) * error, 3))
                    for time_s, error in ((each, noise.gauss(1, 0.02)) for each in OPEN_TIMES_S)
                ]
                curves.keep(self._on_day(days_ago), to, port, points, "weighed", day)

    def _train(self, resident: _Resident) -> None:
        name, naive = resident.id, load_animal("naive")
        assert isinstance(naive, MouseFile)
        skills = Skills.at_birth(naive.learning, _seed(resident, resident.days))
        subject = subjects.Subject(
            name, sex=resident.sex, strain="C57BL/6J", baseline_g=resident.baseline_g, virtual=True
        )
        subjects.add(self._on_day(resident.days), subject)
        box = boxes.load(self.lab, resident.box)
        for days_ago in range(resident.days, 0, -1):
            if self.closing.is_set():
                return
            then, seed = self._on_day(days_ago), _seed(resident, days_ago)
            link = VirtualLink(World(box.file.board, box, animal_of(naive, seed, skills)))
            limit = {"stop.trials": str(_PAST_TRIALS)} if days_ago < resident.days else {}
            weight_g = _weight_g(resident, days_ago)
            request = Request(name, overrides=limit, weight_g=weight_g, seed=seed)
            running.start(then, request, YES, to_simulation(box, link))
            if water.day_of(then, name).due_ul and name != _FORGOTTEN:
                top_ups.give(then, name)
        # A process of its own cannot be handed the skills, so the mouse's file mimics them.
        stray = 0.04 + 0.6 * (1 - skills.follow)
        self._mouse_file(name).write_text(
            f"format: 1\nextends: dt\nstray_pokes: {stray:.2f}\nthirst_spread: 0.1\n",
            encoding="utf-8",
        )

    def _on_day(self, days_ago: int) -> Lab:
        return replace(self.lab, user=_USER, clock=lambda: self.lab.now() - timedelta(days_ago))

    def _mouse_file(self, subject: str) -> Path:
        return self.lab.folder.mice / f"{subject}.yaml"


@contextmanager
def demo_lab() -> Iterator[Demo]:
    """An empty one. At the end its sessions are stopped and its folder is removed."""
    with tempfile.TemporaryDirectory(prefix="rig-demo-", ignore_cleanup_errors=True) as folder:
        lab = Lab.at(Path(folder) / "lab", _USER)
        lab.create()
        try:
            yield Demo(lab)
        finally:
            detached.end_all(lab)


def _serial_number(number: int) -> str:
    return f"SIM-{number + 1:04}"


def _seed(resident: _Resident, days_ago: int) -> int:
    return Random(f"{resident.id} {days_ago}").randrange(10**6)


def _weight_g(resident: _Resident, days_ago: int) -> float:
    """It falls over the first days of restriction, and then holds."""
    share = 0.885 + 0.03 * 0.55 ** (resident.days - days_ago)
    return round(resident.baseline_g * share + Random(_seed(resident, days_ago)).gauss(0, 0.08), 1)


def _finger(senses: Surroundings) -> Behaviour:
    """Stands in for the person at a self-test, who pokes the port that is lit."""
    while True:
        yield 60, True
        for port in sorted(senses.lit):
            yield 1.5, False
            senses.touch(port, 1)
            yield 0.5, False
            senses.touch(port, 0)
            yield 0.1, False
