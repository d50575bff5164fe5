"""Writes lab.tar.xz and readings.json.xz. It needs commit a73c7a2 of Rig; see README.md."""

import json
import lzma
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path

from rig.gui.game.play import Play
from rig.gui.game.settings import find_game, load_game
from rig.session.tables import write_tables

import rig
from firmware.harness.host import HostCore
from rig.lab import (
    boxes,
    calibration,
    claims,
    history,
    measuring,
    repair,
    running,
    stages,
    subjects,
    vet,
    water,
    weights,
)
from rig.lab.concerns import YES
from rig.lab.connection import Connection, to_simulation
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.resume import resume
from rig.session.commands import obey
from rig.session.loop import Inbox
from rig.sim import ToHost
from rig.sim.animals import animal_of, animal_record, load_animal
from rig.sim.faults import Faults, FaultyLink
from rig.sim.world import SimulatedValve, World

FIRST_DAY, LAST_DAY = date(2026, 3, 2), date(2026, 3, 7)
SERIAL_NUMBER = "10000010"
TABLES = ("trials", "events", "states")


def on(lab, day, clock="10:00:00", user="AB"):
    """The lab at a moment in March 2026."""
    moment = datetime.fromisoformat(f"2026-03-{day:02}T{clock}+01:00")
    return replace(lab, user=user, clock=lambda: moment)


class Bench:
    """One box for one session, on which commands and faults can be timed."""

    def __init__(self, lab, box, seed=1, board="r2.5-v23", mouse="dt", faults=None):
        self.lab, self.seed, self.inbox = lab, seed, Inbox()
        wiring, animal = boxes.load(lab, box), load_animal(mouse)
        self.world = World(board, wiring, animal_of(animal, seed))
        self.link = FaultyLink(self.world, faults or Faults(), seed)
        if serial := wiring.file.serial_number:  # recorded as a real board is
            address = {"port": "COM3", "serial_number": serial}
            notes = {"address": address}
            self.to = Connection(wiring, lambda: self.link, serial, serial, False, False, notes)
        else:
            notes = {"board": board, "animal": animal_record(animal), "speed": None}
            self.to = to_simulation(wiring, self.link, notes=notes)

    def tell(self, time_s, do, **details):
        command = {"do": do, "by": "CD", **details}
        self.link.at(time_s, lambda: self.inbox.append(lambda session: obey(session, command)))

    def run(self, subject, trials, settings=None, **details):
        overrides = {"stop.trials": str(trials), **(settings or {})}
        request = Request(subject, overrides=overrides, seed=self.seed, **details)
        answers = replace(YES, override="the vet agreed")
        return running.start(self.lab, request, answers, self.to, self.inbox).folder

    def run_until_killed(self, time_s, subject, trials, **details):
        def die():
            time.sleep(1.5)  # the journal's thread catches up with virtual time
            os.kill(os.getpid(), signal.SIGKILL)

        self.to = replace(self.to, live=True)
        self.link.at(time_s, die)
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=self.run, args=(subject, trials), kwargs=details)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        return max((self.lab.folder.sessions / subject).iterdir())


class Firmware(HostCore):
    """The Arduino firmware in a simulated box. Only it counts faults, for `board_counts`."""

    running = greeted = False

    def __init__(self):
        super().__init__()
        self._cycle = 0

    def next_cycle(self):
        return self._cycle + 20

    def run_until(self, cycle):
        self._cycle = cycle
        if cycle < self.cycle + 20:  # the pipe is slow, so it runs 2 ms at a time
            return []
        items = super().run_until(cycle)
        outputs = [item for item in items if not isinstance(item, ToHost)]
        sent = b"".join(item.data for item in items if isinstance(item, ToHost))
        if outputs:  # the animal goes in at the first sign of a trial
            self.running = self.greeted = True
        return [*outputs, ToHost(cycle, sent)]


def weigh_batch(lab, make_batch, amount):
    bench = Bench(lab, "box1")
    make_batch(lab, bench.to, amount, pulses=10).run()
    grams = {port: round(ul / 1000, 4) for port, ul in bench.world.delivered_ul.items()}
    measuring.weigh(lab, bench.to, grams)
    return bench.to


def set_up(lab):
    lab.create()
    boxes.save(lab, "box1", {"serial_number": SERIAL_NUMBER})
    boxes.save(lab, "box2", {})
    for minute, open_time_s in enumerate((0.015, 0.04, 0.12)):
        to = weigh_batch(on(lab, 2, f"08:0{minute}:00"), measuring.batch, open_time_s)
    measuring.save(lab, to, YES)
    weigh_batch(on(lab, 2, "08:30:00"), measuring.spot_check, 2.0)
    born = date(2025, 11, 20)
    subjects.add(lab, subjects.Subject("M1", "mouse", "f", born, "C57BL/6J", 22.0))
    subjects.add(lab, subjects.Subject("Mü 2", "mouse", "m", None, "", 26.5, 1.5), "vi")
    subjects.add(lab, subjects.Subject("R3", "rat", baseline_g=310.0), status="free")
    subjects.add(lab, subjects.Subject("V4", virtual=True), "vi")
    subjects.add(lab, subjects.Subject("V5", virtual=True), "vi")


def training(lab):
    """Stages, weights and top-ups, with the corrections that people make."""
    Bench(on(lab, 2), "box1", 1).run("M1", 20, weight_g=21.6)
    water.give(on(lab, 2, "17:00:00"), "M1")
    weights.weigh(on(lab, 2), "Mü 2", 27.4)
    water.give(on(lab, 2, "17:05:00", "CD"), "Mü 2", 600.0)
    water.give(on(lab, 2, "17:06:00", "CD"), "Mü 2", 900.0)
    water.strike_last(on(lab, 2, "17:07:00", "CD"), "Mü 2")

    weights.weigh(on(lab, 3, "09:00:00"), "M1", 12.1, answers=YES)
    weights.strike_last(on(lab, 3, "09:01:00"), "M1")
    Bench(on(lab, 3), "box1", 2, "r0.5-v22").run("M1", 12, weight_g=21.1)
    stages.move(on(lab, 3, "11:00:00"), "M1", "vi", "it follows the light")
    subjects.edit(on(lab, 3, "11:30:00"), "Mü 2", baseline_g=26.0, strain="DAT-Cre")
    water.give(on(lab, 4, "08:00:00"), "M1", 950.0, date(2026, 3, 3))
    weights.weigh(on(lab, 4, "08:05:00"), "R3", 305.0, date(2026, 3, 3))
    subjects.set_status(on(lab, 5), "R3", "retired")


def eventful_sessions(lab):
    busy = Bench(on(lab, 4), "box1", 3)
    busy.tell(8, "note", text="Grooming; µ, “quotes” and a\nnew line")
    busy.tell(12, "drop", port="left")
    busy.tell(20, "set", changes={"reward": "3 uL"})
    busy.tell(30, "pause")
    busy.tell(50, "continue")
    busy.link.at(65, lambda: busy.link.unplug(2))
    busy.link.at(85, lambda: busy.world.device.skip_us(500_000_000))
    busy.tell(120, "stop")
    busy.run("M1", 200, weight_g=20.6)

    wrong = Bench(on(lab, 4, "14:00:00"), "box1", 4).run("M1", 10, weight_g=22.4)
    repair.reassign(on(lab, 4, "15:00:00", "CD"), wrong, "Mü 2", "the wrong cage")

    uncalibrated = Bench(on(lab, 5), "box1", 5)
    uncalibrated.run("Mü 2", 12, weight_g=21.9, valve_time_s=0.03)  # under the weight limit

    dry = Bench(on(lab, 5, "11:00:00"), "box1", 6)
    dry.world.valves = dict.fromkeys(dry.world.valves, SimulatedValve(flow_ul_per_s=0))
    dry.run("M1", 40, {"pairs": "[[0.9, 0.9]]"}, weight_g=20.3)

    noisy = Bench(on(lab, 4, "23:59:30"), "box2", 7, "mega")  # it runs past midnight
    with Firmware() as firmware:
        noisy.world.device = firmware
        noisy.link.at(10, lambda: firmware.receive(b"\0noise on the cable\0"))
        noisy.run("V4", 20)

    lost = Bench(on(lab, 5, "12:00:00"), "box2", 8)
    lost.link.at(25, lambda: lost.link.unplug(1000))
    lost.run("V4", 20)


def sessions_of_nobody(lab):
    pole = Bench(on(lab, 5, "13:00:00"), "pole_arena", 9, mouse="rat")
    pole.run("test", 5, protocol="pole_localization")
    Bench(on(lab, 5, "13:30:00"), "ttl", 10).run("test", 4, protocol="pavlovian")

    # The stop is on its way as a valve opens, so the journal takes some water back.
    cut = Bench(on(lab, 5, "14:00:00"), "box1", 11, faults=Faults(delay="20 ms"))

    def stop_at_a_poke(cycle, channel, value):
        if value and channel in ("Port1", "Port3") and cut.link.now() > 10:
            cut.tell(cut.link.now(), "stop")

    cut.world.on_change = stop_at_a_poke
    cut.run("test", 20, {"pairs": "[[1, 1]]", "reward": "8 uL"}, protocol="vi")

    game = Play(load_game(find_game(lab.folder), lab.folder, {}), lab.folder, "player-1", 12)
    game.start()
    time.sleep(2)
    for side in ("left", "right", "left"):
        for key, held_s in (("center", 1.5), (side, 0.2)):
            game.key(key, True)
            time.sleep(held_s)
            game.key(key, False)
            time.sleep(0.3)
    game.finish()


def killed_sessions(lab):
    folder = Bench(on(lab, 6), "box2", 13).run_until_killed(30, "V4", 20)
    resume(on(lab, 6, "10:05:00"), folder)
    Bench(on(lab, 6, "11:00:00"), "box1", 14).run_until_killed(30, "M1", 20, weight_g=20.4)
    claims.open_sessions(on(lab, 6, "11:05:00"))
    # Nothing looks at the lab after this one, so it is not yet in the database.
    Bench(on(lab, 6, "12:00:00"), "box2", 15).run_until_killed(40, "V5", 25)


def make_portable(home):
    """Take out what belongs to the computer that made it."""
    places = {str(home): "/lab", str(Path(rig.__file__).parents[1]): "/rig"}
    for path in [each for each in home.rglob("*") if each.is_file()]:
        if path.name.startswith(".control"):  # the address of a process that is gone
            path.unlink()
        elif path.suffix != ".sqlite":
            data = path.read_bytes()
            for place, neutral in places.items():
                data = data.replace(place.encode(), neutral.encode())
            path.write_bytes(data)
    with closing(sqlite3.connect(home / "lab.sqlite")) as db:
        db.execute("VACUUM")


def read_session(folder):
    session = rig.load(folder)
    write_tables(folder)
    files = {name: (folder / f"{name}.csv").read_text(encoding="utf-8") for name in TABLES}
    return {"summary": session.info, **files, "water": session.water.to_csv(index=False)}


def read_subject(lab, subject):
    name = subject.id
    with lab.reading() as db:
        top_ups = [dict(r) for r in db.execute("SELECT * FROM top_ups WHERE subject = ?", [name])]
    days = water.ledger(lab, FIRST_DAY, LAST_DAY, [name])
    return {
        "details": asdict(subject),
        "weights": [asdict(each) for each in weights.history(lab, name)],
        "top_ups": top_ups,
        "water": [
            {**asdict(day), "subject": name, "total_ul": day.total_ul, "due_ul": day.due_ul}
            for day in days
        ],
        "decisions": [asdict(each) for each in stages.decisions(lab, name)],
        "trace": [asdict(each) for each in subjects.trace(lab, name)],
        "sessions": [
            {**asdict(each), "folder": lab.folder.stored(each.folder)}
            for each in history.sessions(lab, name)
        ],
    }


def read_lab(home):
    lab = on(Lab.at(home), 7)
    claims.open_sessions(lab)
    vet.write(lab, home.parent / "vet.csv", FIRST_DAY, LAST_DAY, ())
    journals = sorted(home.rglob("journal.jsonl"))
    return {
        "subjects": {each.id: read_subject(lab, each) for each in subjects.everyone(lab)},
        "calibrations": [
            asdict(each)
            for valve in (1, 2, 3)
            for each in calibration.history(lab, SERIAL_NUMBER, valve)
        ],
        "vet_sheet": (home.parent / "vet.csv").read_text(encoding="utf-8-sig"),
        "sessions": {lab.folder.stored(p.parent): read_session(p.parent) for p in journals},
    }


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=1772791200, deep=False)


def main(out):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve() / "lab"
        lab = on(Lab.at(home), 2, "08:20:00")
        for step in (set_up, training, eventful_sessions, sessions_of_nobody, killed_sessions):
            step(lab)
        make_portable(home)
        with tarfile.open(out / "lab.tar.xz", "w:xz") as archive:
            archive.add(home, "lab", filter=without_owner)
        readings = read_lab(shutil.copytree(home, home.with_name("copy")))
    text = json.dumps(readings, indent=1, default=str)
    (out / "readings.json.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
