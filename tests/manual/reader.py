"""Someone who types the manual's commands, in the lab that the manual speaks of.

The lab has two calibrated boxes and four mice, and it is Friday. Every board is simulated, and
no real port is listed or opened.
"""

import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import openpyxl

from rig.boards import discovery
from rig.lab import boxes, connection
from rig.lab.lab import Lab
from rig.lab.records import columns, weights
from rig.lab.welfare import top_ups
from tests.lab import bench
from tests.task.bench import rig_command

FRIDAY = datetime(2027, 3, 5, 9, tzinfo=UTC)
MICE = {
    "M12": {"cage": "7", "cohort": "A", "genotype": "wt"},
    "M13": {"cage": "7", "cohort": "B", "genotype": "KO"},
    "M14": {"cage": "8", "cohort": "aged", "genotype": "wt"},
    "M15": {"cage": "8", "cohort": "2", "genotype": "KO"},
}
FORGOTTEN = "M14"  # it has had no water since Wednesday's session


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


def _board(lab, box, mouse="dt"):
    serial = boxes.load(lab, box).file.serial_number or "SN"
    return bench.real_board(lab, bench.world_of(lab, mouse, box=box), serial, box)


class Reader:
    def __init__(self, folder, capsys, monkeypatch):
        self.lab, self.capsys, self.monkeypatch = lab_at(folder), capsys, monkeypatch
        self.mouse = None
        at = Lab.at
        monkeypatch.setenv("RIG_LAB", str(folder))
        monkeypatch.setattr(Lab, "at", lambda path=None, by=None: at(path, by, self.lab.clock))
        monkeypatch.setattr(discovery, "_listed", list)
        monkeypatch.setattr(connection, "address_of", _any_address)
        monkeypatch.setattr(
            connection, "to_address", lambda box, _: _board(self.lab, box.name, self.mouse)
        )

    def follow(self, command):
        """Type it, and say yes if Rig asks. Returns the exit status, output and errors."""
        words = [self._own(word) for word in command.words]
        self.mouse = "dt" if words[0] == "run" else None
        if re.search("saturday|sunday", command.line) and self.lab.clock.time.weekday():
            self.lab.clock.pass_time(days=3)
        status, out, err = self.rig(*words)
        if status == 2 and "--yes" in err:
            return self.rig(*words, "--yes")
        return status, out, err

    def rig(self, *words):
        self.lab.clock.pass_time(minutes=1)
        return rig_command(self.capsys, self.monkeypatch, *words)

    def _own(self, word):
        """The reader's own folder, for a word that stands for one."""
        sessions = self.lab.folder.path / "sessions"
        if word in ("SESSION", "SESSION_FOLDER") or word.startswith("sessions/M12/"):
            return next((sessions / "M12").iterdir())
        if word in ("COHORT_FOLDER", "DATA"):
            return sessions
        if word.startswith(("/", "~")):
            (path := Path.cwd() / word.lstrip("/~")).parent.mkdir(parents=True, exist_ok=True)
            return path
        return word


def _any_address(box, port):
    return SimpleNamespace(
        serial_number=box.file.serial_number, emulated=True, require_state_machine=lambda: None
    )


def write_weights(path):
    book = openpyxl.Workbook()
    book.active.title = "March"
    for row in (("Mouse", "Date", "Weight"), ("M12", "2027-03-04", 23.1)):
        book.active.append(row)
    book.save(path)
