"""Each lab command is killed at each of its writes and repeated, and must leave the same lab."""

import hashlib
import io
import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from rig.cli import main
from rig.journal.remarks import read_remarks
from rig.journal.tables import read_summary
from rig.lab import boxes
from rig.lab.lab import Lab
from rig.lab.records import history, people, stages, subjects, weights
from rig.lab.storage import facts
from rig.lab.welfare import groups, standing, top_ups, water
from tests.lab.bench import MONDAY, add_mouse, calibrate, new_lab, real_board, run
from tests.released.unpack import unpack_lab

pytestmark = [
    pytest.mark.slow(wine=False),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

NOW = MONDAY + timedelta(days=1, hours=6)
KILLED = 77
CAN_FORK = hasattr(os, "fork")
# Without fork each kill costs a new Python, so only these are tried, at every fourth write.
SAMPLE = ["top-up", "reassign"]
COMMANDS = {
    "init": "init --limit stop_below=75%",
    "add": "subject add m9 --baseline 24",
    "edit": "subject edit m1 --baseline 26 --status free",
    "move": "subject move m1 vi --reason trained",
    "import": "subject import mice.csv",
    "set": "subject set m2 reward=3uL --reason thirsty",
    "hold": "subject hold m2 --reason slow",
    "label": "subject label m1 cage=7",
    "note": "subject note m1 lively",
    "note-session": "session note m1 noisy",
    "exclude": "session exclude m1 --reason noisy",
    "weigh": "weigh m1 22.5",
    "weigh-import": "weigh --import weights.csv",
    "weigh-undo": "weigh m1 --undo",
    "top-up": "top-up m1 0.3mL --yes",
    "top-up-all": "top-up --all --date today",
    "top-up-undo": "top-up m1 --undo",
    "bottle": "bottle on --all --at 14:00",
    "plan": "weekend plan --all",
    "confirm": "weekend confirm --all --date today",
    "cancel": "weekend cancel --all --from today",
    "acknowledge": "acknowledge --all --kind short_of_water --reason seen",
    "limits": "limits m1 daily_minimum=2mL --until friday --reason ill",
    "taken-out": "taken-out m1",
    "people": "people --add CD",
    "clock": "clock --keep --reason fine",
    "swap": "swap m1 m2 --with-weights --reason cards",
    "reassign": "reassign SESSION m2 --reason cards",
    "rebuild": "rebuild",
    "migrate": "welfare",
    "box": "box add box1 --serial 123",
    "clear": "subject set m2 --clear reward",
    "release": "subject release m2",
    "include": "session include m1 --reason fine",
    "bottle-off": "bottle off --all --at 14:30",
    "limits-end": "limits m1 --end",
    "people-remove": "people --remove CD",
    "backup": "backup copy",
    "backup-again": "backup --verify",
    "calibrate-weigh": "calibrate weigh left=0.5 center=0.5 right=0.5",
    "calibrate-save": "calibrate save --yes",
    "calibrate-discard": "calibrate save --discard",
}
_BATCHES = [
    line
    for ms in (10, 30, 110)
    for line in (
        f"calibrate pulse {ms}ms --pulses 1 --valve left",
        f"calibrate weigh left={ms / 10_000}",
    )
]
# What has to have been done before a command has anything to do.
BEFORE = {
    "clear": [COMMANDS["set"]],
    "release": [COMMANDS["hold"]],
    "include": [COMMANDS["exclude"]],
    "bottle-off": [COMMANDS["bottle"]],
    "limits-end": [COMMANDS["limits"]],
    "people-remove": [COMMANDS["people"]],
    "backup-again": [COMMANDS["backup"], COMMANDS["weigh"]],
    "calibrate-weigh": ["calibrate pulse 40ms --pulses 2"],
    "calibrate-save": _BATCHES,
    "calibrate-discard": _BATCHES,
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    lab = new_lab(tmp_path_factory.mktemp("original") / "lab")
    calibrate(lab)
    for name in ("m1", "m2"):
        add_mouse(lab, name)
        weights.weigh(lab, name, 24)
    top_ups.give(lab, "m1", 100)
    top_ups.give(lab, "m1", 200)
    lab.clock.pass_time(days=1)
    run(lab, "m1", weight_g=23.0)
    run(lab, "m2", trials=3, weight_g=23.5)
    top_ups.plan(lab, ["m2"], lab.today(), lab.today())
    home = lab.folder.path.parent
    (home / "mice.csv").write_text("id,baseline\nk1,21\nk2,22\n", encoding="utf-8")
    sheet = "id,date,weight\nm1,2025-03-01,24.2\nm2,2025-03-01,24.4\n"
    (home / "weights.csv").write_text(sheet, encoding="utf-8")
    return home


def die_at_write(number):
    """End this process, with no clean-up, before its write to a file, the database or the user."""
    writes = itertools.count()

    def about_to_write():
        if next(writes) == number:
            os._exit(KILLED)

    def audit(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (opens or event in ("os.rename", "os.remove")) and ".pyc" not in str(arguments[0]):
            about_to_write()

    def connect(*arguments, **options):
        db, begun = plain_connect(*arguments, **options), []

        def trace(statement):
            if statement.startswith("BEGIN"):
                begun[:] = [statement]
            elif begun == ["BEGIN IMMEDIATE"] and statement.startswith(
                ("INSERT", "COMMIT", "DROP")
            ):
                about_to_write()

        db.set_trace_callback(trace)
        return db

    class Output(io.StringIO):
        def write(self, text):
            if not self.tell():
                about_to_write()
            return super().write(text)

    plain_connect, plain_fsync = sqlite3.connect, os.fsync
    sqlite3.connect = connect
    os.fsync = lambda descriptor: (about_to_write(), plain_fsync(descriptor))
    sys.stdout = Output()
    sys.addaudithook(audit)


def command(monkeypatch, home, words, killed_at=None):
    """The exit status. Only a command that is to be killed needs a process of its own."""
    monkeypatch.chdir(home)
    monkeypatch.setattr(sys, "argv", ["rig", *words, "--lab", str(home / "lab")])
    if killed_at is None:
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code
    if not CAN_FORK:
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
        return subprocess.call([sys.executable, __file__, str(killed_at), *sys.argv[1:]])
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        die_at_write(killed_at)
        main()
    finally:
        os._exit(0)


def backed_up(copy):
    """The files that a backup vouches for, and the weights in its database."""
    if not copy.exists():
        return None
    sums = [line.split(maxsplit=1) for line in (copy / "SHA256SUMS").read_text().splitlines()]
    for digest, name in sums:
        assert hashlib.sha256((copy / name).read_bytes()).hexdigest() == digest
    return sorted(name for _, name in sums), weights.history(Lab.at(copy), "m1")


def state(home):
    """All that a person could learn of the lab."""
    lab = Lab.at(home / "lab")
    days = water.ledger(lab, MONDAY.date() - timedelta(3), NOW.date() + timedelta(7))
    with lab.reading() as db:
        kinds = sorted((row.kind, row.subject) for _, row in facts.after(db))
        curves = [tuple(row) for row in db.execute("SELECT valve, curve FROM calibrations")]
        weighed = [tuple(row) for row in db.execute("SELECT grams, calibration FROM weighings")]
    sessions = history.sessions(lab)
    return {
        "facts": kinds,
        "settings": lab.settings(),
        "subjects": subjects.everyone(lab),
        "days": [(d.status, d.total_ul, d.due_ul, d.planned_ul, d.weights) for d in days],
        "stages": [stages.decisions(lab, each.id) for each in subjects.everyone(lab)],
        "sessions": [(e.id, e.subject, e.stage, e.folder.relative_to(home)) for e in sessions],
        "journals": [len(read_summary(each.folder).reassigned) for each in sessions],
        "tables": [path.read_bytes() for path in sorted(home.rglob("session.json"))],
        "calibration": (curves, weighed),
        "boxes": boxes.names(lab),
        "remarks": [read_remarks(each.folder) for each in sessions],
        "backup": backed_up(home / "copy"),
        "concerns": standing.welfare(lab).concerns,
        "more": (people.everyone(lab), [each.says for each in groups.own_limits(lab)]),
    }


@pytest.mark.parametrize("name", COMMANDS if CAN_FORK else SAMPLE)
def test_a_command_that_is_killed_at_any_write_can_be_repeated(
    name, original, tmp_path, monkeypatch
):
    monkeypatch.setattr(Lab, "now", lambda self: NOW)
    home, (session,) = tmp_path / "home", original.glob("lab/sessions/m1/*")
    words = COMMANDS[name].replace("SESSION", str(session.relative_to(original))).split()

    lab = Lab.at(home / "lab")
    monkeypatch.setattr("rig.cli.lab.calibrate._open", lambda *_: (lab, real_board(lab)))
    shutil.copytree(original, home)
    for line in BEFORE.get(name, ()):
        assert command(monkeypatch, home, line.split()) == 0
    prepared = shutil.copytree(home, tmp_path / "prepared")

    def start_afresh():
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(home)
        shutil.copytree(prepared, home)
        if name in ("init", "migrate"):
            shutil.rmtree(home / "lab")
        if name == "migrate":
            shutil.rmtree(unpack_lab(home).folder.running)
        if name == "rebuild":
            (home / "lab" / "lab.sqlite").unlink()

    start_afresh()
    before = None if name in ("init", "migrate", "rebuild") else state(home)
    status = command(monkeypatch, home, words)
    unbroken = state(home)
    assert unbroken != before and status == (name == "migrate")
    # The migration is one transaction of a hundred like rows.
    step = 11 if name == "migrate" else 1
    for write in itertools.count(step=step if CAN_FORK else 4):
        start_afresh()
        if command(monkeypatch, home, words, killed_at=write) != KILLED:
            break
        # A calibration that got through says that no batch is left to save.
        assert command(monkeypatch, home, words) == status or name == "calibrate-save", write
        assert state(home) == unbroken, write
    assert write > 0


if __name__ == "__main__":
    Lab.now = lambda self: NOW
    die_at_write(int(sys.argv.pop(1)))
    main()
    os._exit(0)
