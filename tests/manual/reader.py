"""Someone who types the manual's commands, in the lab that the manual speaks of.

The lab has two calibrated boxes and four mice, and it is Friday. Every board is simulated, and
no real port is listed or opened. The reader says yes to every question.
"""

import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import typer

from rig.boards import discovery
from rig.cli.lab import shared
from rig.lab import boxes, connection
from rig.lab.lab import Lab
from rig.lab.records import columns, weights
from rig.lab.welfare import top_ups
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve
from tests.lab import bench
from tests.lab.calibration.test_calibration import bpod_file
from tests.task.bench import rig_command

FRIDAY = datetime(2027, 3, 5, 9, tzinfo=UTC)
MICE = {
    "M12": {"cage": "7", "cohort": "A", "genotype": "wt"},
    "M13": {"cage": "7", "cohort": "B", "genotype": "KO"},
    "M14": {"cage": "8", "cohort": "aged", "genotype": "wt"},
    "M15": {"cage": "8", "cohort": "2", "genotype": "KO"},
}
FORGOTTEN = "M14"  # it had no water on Thursday
_OWN_FILES = {"my_task": "follow_light", "my_box": "box1"}


def lab_at(folder, time=FRIDAY):
    clock = bench.Clock()
    clock.time = time
    return Lab.at(folder, "AB", clock)


def stock(folder):
    """Make the lab. Its mice came on Thursday, and two of them have run today."""
    lab = lab_at(folder, FRIDAY.replace(day=4))
    lab.create()
    for box in ("box1", "box2"):
        boxes.save(lab, box, {"serial_number": f"SN-{box}"})
        bench.calibrate(lab, _board(lab, box))
    for name, own in MICE.items():
        bench.add_mouse(lab, name, "vi", sex="male", born=FRIDAY.date().replace(year=2026))
        columns.set_columns(lab, name, own, traced=False)
        weights.weigh(lab, name, 23.0)
    bench.run(lab, "M15", 60, to=_board(lab, "box1"))
    top_ups.give_many(lab, [name for name in MICE if name != FORGOTTEN])
    lab.clock.time = FRIDAY.replace(hour=6)
    for name, box in (("M12", "box1"), ("M13", "box2")):
        bench.run(lab, name, 60, to=_board(lab, box), weight_g=23.0)
    top_ups.give(lab, "M12", 100)
    top_ups.give(lab, "M13", 100)


def _board(lab, box):
    return bench.real_board(lab, serial=f"SN-{box}", box=box)


class Reader:
    def __init__(self, folder, capsys, monkeypatch):
        self.lab, self.capsys, self.monkeypatch = lab_at(folder), capsys, monkeypatch
        self.mouse = self.world = None
        at = Lab.at
        monkeypatch.setenv("RIG_LAB", str(folder))
        monkeypatch.setattr(Lab, "at", lambda path=None, by=None: at(path, by, self.lab.clock))
        monkeypatch.setattr(shared, "date", SimpleNamespace(today=self.lab.today))
        monkeypatch.setattr(discovery, "_listed", list)
        monkeypatch.setattr(connection, "address_of", _any_address)
        monkeypatch.setattr(connection, "to_address", self._connect)
        monkeypatch.setattr(shared, "at_terminal", lambda: True)
        monkeypatch.setattr(typer, "confirm", lambda *_, **__: True)
        monkeypatch.setattr(typer, "prompt", self._answer)

    def follow(self, command):
        """Type it, on the day that it speaks of. Returns the exit status, output and errors."""
        words = [self._own(word) for word in command.words]
        self.mouse = "dt" if words[0] == "run" else None
        if words[0] in ("run", "simulate") and "--seed" not in words:
            words += ["--seed", 1]
        if re.search("saturday|sunday", command.line) and self.lab.clock.time.weekday():
            self.lab.clock.pass_time(days=3)
        result = self.rig(*words)
        if words[:2] == ["bottle", "off"]:
            self.lab.clock.pass_time(days=1)
        return result

    def add_to_box(self, text):
        with (self.lab.folder.boxes / "box1.yaml").open("a", encoding="utf-8") as file:
            file.write(text)

    def rig(self, *words):
        self.lab.clock.pass_time(minutes=1)
        return rig_command(self.capsys, self.monkeypatch, *words)

    def _connect(self, box, address):
        def link():
            self.world = bench.world_of(self.lab, self.mouse, box=box.name)
            return VirtualLink(self.world)

        serial = address.serial_number or "SN"
        return bench.real_board(self.lab, serial=serial, box=box.name, link=link)

    def _answer(self, question, default=None, **_):
        """Weigh the cup or the mouse that is asked for, and else take what is offered."""
        if cup := re.match(r"Water from (\w+), g", question):
            return str(self.world.delivered_ul[cup[1]] / 1000)
        if re.match(r"M\d+, g", question):
            return "23.1"
        return "today" if "today or yesterday" in question else default

    def _own(self, word):
        """The reader's own file or folder, for a word that stands for one."""
        sessions = self.lab.folder.path / "sessions"
        if word in ("SESSION", "SESSION_FOLDER") or word.startswith("sessions/M12/"):
            return next((sessions / "M12").iterdir())
        if word in ("COHORT_FOLDER", "DATA"):
            return sessions
        if word in _OWN_FILES:
            return _OWN_FILES[word]
        if word.endswith("LiquidCalibration.mat"):
            table = [[ms, SimulatedValve().volume_ul(ms / 1000)] for ms in (15, 25, 40, 70)]
            return bpod_file(Path("LiquidCalibration.mat"), [table] * 3)
        if word == "weights.xlsx":
            return _weights_book(word)
        if word.startswith(("/", "~")):
            (path := Path.cwd() / word.lstrip("/~")).parent.mkdir(parents=True, exist_ok=True)
            return path
        return word


def _any_address(box, port):
    return SimpleNamespace(
        serial_number=box.file.serial_number, emulated=True, require_state_machine=lambda: None
    )


def _weights_book(path):
    book = openpyxl.Workbook()
    book.active.title = "March"
    for row in (("Mouse", "Date", "Weight"), ("M12", "2027-03-04", 23.1)):
        book.active.append(row)
    book.save(path)
    return path
