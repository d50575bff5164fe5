"""The commands, through a day. The serial port is replaced by a board in virtual time."""

import io
import json

import pytest

from rig.lab import connection
from rig.lab.calibration import curves
from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve
from tests.lab.bench import MONDAY, calibrate, real_board, world_of


@pytest.fixture
def home(monkeypatch):
    """The lab that commands find, at a fixed time, whose every box has a mouse and a board."""
    lab = Lab.at(None, "AB", lambda: MONDAY)

    def to_board(lab, box, port, wiring="default"):
        name = box or wiring
        return real_board(lab, link=VirtualLink(world_of(lab, box=name)), serial=name, box=name)

    monkeypatch.setattr(connection, "to_board", to_board)
    monkeypatch.setattr(Lab, "now", lambda self: MONDAY)
    return lab


@pytest.fixture
def typing(monkeypatch):
    def type_in(*lines):
        monkeypatch.setattr("rig.cli.lab.shared.at_terminal", lambda: True)
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))

    return type_in


def grams(open_time_s, pulses):
    return f"{SimulatedValve().volume_ul(open_time_s) * pulses / 1000:.4f}"


def test_a_day_from_nothing_with_no_terminal(rig, home, tmp_path):
    box = ("--box", "box1")
    rig("init")
    rig("box", "add", "box1", "--serial", "box1")
    assert "left 1, center 2, right 3" in rig("box", "list").out
    rig("subject", "add", "m1", "--baseline", "25,0", "--born", "5 Dec 2024", "--sex", "f")
    assert "not calibrated" in rig("run", "--subject", "m1", *box, status=2).err
    assert "rig calibrate pulse" in rig("calibrate", *box, status=2).err
    ports = ("left", "center", "right")
    for ms in (15, 30, 60):
        rig("calibrate", "pulse", f"{ms}ms", "--pulses", 10, *box)
        rig("calibrate", "weigh", *(f"{port}={grams(ms / 1000, 10)}" for port in ports), *box)
    assert "right valve is calibrated from 0.42" in rig("calibrate", "save", *box).out
    rig("calibrate", "check", "--valve", "left", "--pulses", 10, *box)
    assert "FAILED" in rig("calibrate", "weigh", "left=0.2", *box, status=1).out
    assert "passed" in rig("calibrate", "weigh", "left=0,02", *box).out
    assert "2 µL in place of 2" in rig("calibrate", "show", *box).out
    assert "box1: 15 s of open valve" in rig("flush", "--all").out

    assert "--confirm unweighed" in rig("run", "--subject", "m1", *box, status=2).err
    out = rig("run", "--subject", "m1", "--weight", "22.5", "--by", "CD", *box).out
    assert "Moves on from free_water to follow_light" in out and "top-up due: 0.96 mL" in out
    assert "Confirm (repeat)" in rig("run", "--subject", "m1", "--plan", *box).out
    assert "m1" in rig("water", "--due", status=1).out
    rig("top-up", "m1")
    rig("water", "--due")
    assert "follow_light" in rig("subject", "list").out
    rig("subject", "move", "m1", "vi", "--reason", "trained before")
    assert "trained before" in rig("subject", "show", "m1").out
    rig("vet", "--out", tmp_path / "vet.csv")
    assert "22.5,90.0,CD,0.04" in (tmp_path / "vet.csv").read_text(encoding="utf-8")

    assert "1 session" in rig("describe", "M1").out

    rig("subject", "add", "m2")
    assert "m2 has no sessions" in rig("fit", "m2", status=2).err
    rig("reassign", out.splitlines()[-1], "m2", "--reason", "wrong cage")
    assert "on record: 1" in rig("rebuild").out
    assert "Nothing is running" in rig("status").out
    assert "0 failed" in rig("backup", tmp_path / "copy").out
    assert "all is copied" in rig("doctor").out


def test_guided_calibration_asks_again_after_a_slip_and_goes_on_after_a_break(rig, home, typing):
    words = ["calibrate", "--valve", "left", "--pulses", 10]
    words += [word for ms in (20, 40, 80) for word in ("--open-time", f"{ms}ms")]
    typing("", "o.1", grams(0.02, 10))
    assert "'o.1' is not a number" in rig(*words, status=1).out
    typing("y", "", grams(0.04, 10), "", grams(0.08, 10))
    rig(*words)
    (saved,) = curves.history(home, "default", 1)
    assert saved.curve.open_times_s == [0.02, 0.04, 0.08]


def test_at_a_terminal_questions_are_asked_and_a_no_runs_nothing(rig, home, typing):
    rig("subject", "add", "m1", "--baseline", 25)
    calibrate(home, real_board(home, serial="default"))
    typing("")
    rig("run", "--subject", "m1", "--weight", 19, status=2)
    assert not any(home.folder.sessions.iterdir())
    typing("the vet saw it")
    rig("run", "--subject", "m1", "--trials", 1)
    assert subjects.trace(home, "m1")[-1].words.endswith("reason: the vet saw it")


def test_at_a_terminal_a_missing_weight_is_typed_in_and_asked_again_after_a_slip(rig, home, typing):
    rig("subject", "add", "m1", "--baseline", 25)
    calibrate(home, real_board(home, serial="default"))
    typing("", "n")
    assert "Go on?" in rig("run", "--subject", "m1", status=2).out
    typing("heavy", "2.4", "23,5")
    out = rig("run", "--subject", "m1", "--trials", 1).out
    assert "not a number" in out and "outside" in out
    assert [each.grams for each in weights.history(home, "m1")] == [23.5]


def test_weighing_goes_down_the_list(rig, home, typing):
    for name in ("m1", "m2", "m3"):
        rig("subject", "add", name, "--baseline", 25)
    typing("42", "n", "24,2", "", "20.5")
    assert "WARNING: m3 weighed 20.5 g, 82 % of baseline" in rig("weigh").out
    found = [[w.grams for w in weights.history(home, name)] for name in ("m1", "m2", "m3")]
    assert found == [[24.2], [], [20.5]]


def test_the_guided_doctor_takes_its_answers_from_flags(rig, home, tmp_path):
    answers = ("--answer", "left.light=yes", "--answer", "left.valve=no")
    rig("doctor", "--guided", *answers, "--out", tmp_path / "report.json", status=1)
    findings = json.loads((tmp_path / "report.json").read_bytes())["findings"]
    found = {each["check"]: each["status"] for each in findings}
    checks = ("left beam", "left light", "left valve", "right light")
    assert [found[check] for check in checks] == ["ok", "ok", "fail", "skipped"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --subject test", "name a protocol"),
        ("run vi --subject ../x", "unknown subject"),
        ("run vi --subject test --speed 2", "give --mouse too"),
        ("run vi --subject test --mouse dt --speed 0", "above 0"),
        ("weigh", "rig weigh ID GRAMS"),
        ("weigh m1 heavy", "not a number"),
        ("weigh m1 24 --date 2031-01-01", "in the future"),
        ("top-up m1 1", "needs a unit"),
        ("top-up m1 --undo", "no top-up on record"),
        ("subject edit m1 --status away", "unknown status"),
        ("subject add m2 --stage five", "no stage 'five'"),
        ("vet --out sheet.pdf", ".csv or an .html"),
        ("water --date 01/02/2025", "ambiguous"),
        ("flush --time 1s --volume 1mL", "not both"),
        ("calibrate pulse 5s", "1 ms to 1 s"),
        ("calibrate save", "no weighed batch"),
        ("doctor --guided --answer left.lamp=yes", "did you mean"),
        ("resume nowhere", "not a session's folder"),
    ],
)
def test_bad_input_is_explained(rig, home, words, said):
    rig("subject", "add", "m1")
    assert said in rig(*words.split(), status=2).err
