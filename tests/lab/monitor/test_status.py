"""The monitor, through real journals and claims, and `rig status` on top of it."""

import json
import os
import time
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest

from rig.errors import Remedy
from rig.journal.file import JOURNAL
from rig.lab import boxes
from rig.lab.lab import Lab
from rig.lab.monitor import status
from rig.lab.records import claims
from rig.sim.simulate import prepare
from rig.task.check import load_task
from tests.lab.bench import spawn, wait_for
from tests.system_calls import (
    freeze,
    thaw,
)


def stays_in_the_left_port(senses):
    yield 1, False
    senses.touch("left", 1)
    yield 50, False


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """A journal in which the left beam is broken from its first second."""
    folder = tmp_path_factory.mktemp("source")
    task = load_task("vi", overrides={"stop.duration": "45 s"})
    prepare(task, stays_in_the_left_port, 1).run(folder)
    return (folder / JOURNAL).read_bytes().splitlines(keepends=True)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(status, "_SECOND_LOOK_S", 0.0)
    lab = Lab.at(tmp_path / "lab")
    lab.create()
    boxes.save(lab, "box1", {"port": "nowhere"}, "default")
    return lab


@contextmanager
def running(lab, lines, until_s, *, silent_s=0, claimed_s=600, kind="session", place="port"):
    """A claim on box1, whose journal has got this far and has been still for this long."""
    folder = lab.folder.path / "out"
    folder.mkdir()
    if until_s:
        journal = folder / JOURNAL
        journal.write_bytes(b"".join(each for each in lines if json.loads(each)["t"] < until_s))
        os.utime(journal, (time.time() - silent_s,) * 2)
    since = lab.now() - timedelta(seconds=claimed_s)
    claim = claims.Claim("id1", kind, "test", False, "box1", place, "vi", folder, since)
    with claims.holding(lab, claim):
        yield folder


@pytest.mark.parametrize(
    ("until_s", "how", "phase", "kinds"),
    [
        (10, {}, "running", []),
        (10, {"silent_s": 40}, "running", ["silent"]),
        (10, {"silent_s": -3600}, "running", ["silent"]),  # the clock was put back
        (10, {"silent_s": 40, "place": None}, "running", ["silent"]),  # in virtual time
        (10, {"silent_s": 40, "claimed_s": 1}, "running", []),  # just resumed
        (35, {}, "running", ["beam_stuck"]),
        (35, {"silent_s": 40}, "running", ["silent", "beam_stuck"]),
        (0, {"claimed_s": 10}, "starting", []),
        (0, {}, "starting", ["silent"]),
        (35, {"kind": "flush"}, "busy", []),
        (35, {"kind": "flush", "silent_s": 40}, "busy", ["silent"]),
        (0, {"kind": "reassignment"}, "busy", []),
        (999, {"silent_s": 40}, "finished", []),
    ],
)
def test_a_box_has_a_phase_and_alarms(home, lines, rig, until_s, how, phase, kinds):
    with running(home, lines, until_s, **how):
        words = ("status", "--lab", home.folder.path)
        text = rig(*words, status=int(bool(kinds))).out
        report = json.loads(rig(*words, "--json", status=int(bool(kinds))).out)
    assert report["boxes"][-1]["state"] == phase
    assert [each["kind"] for each in report["concerns"]] == kinds
    for each in report["concerns"]:
        assert (each["box"], each["level"]) == ("box1", "alarm")
        assert datetime.fromisoformat(each["since"]).tzinfo
        assert f"ALARM: {each['text']}" in text


def test_a_concern_says_when_it_began(home, lines):
    started = datetime.fromisoformat(json.loads(lines[0])["started"])
    poked_s = next(r["t"] for r in map(json.loads, lines) if r.get("event") == "left.in")
    with running(home, lines, 35):
        (stuck,) = status.look(home)[1]
    assert stuck.since == started + timedelta(seconds=poked_s)


def test_a_journal_that_grows_is_not_silent_whatever_its_time_says(home, lines, monkeypatch):
    def write_meanwhile(_):
        with (folder / JOURNAL).open("ab") as file:
            file.write(next(each for each in lines if json.loads(each)["t"] >= 10))
        os.utime(folder / JOURNAL, (0, 1e9))

    monkeypatch.setattr(status.time, "sleep", write_meanwhile)
    with running(home, lines, 10, silent_s=3600) as folder:
        assert status.look(home)[1] == []


def test_a_cut_off_session_is_an_alarm_until_it_is_dismissed(home, lines, rig):
    with running(home, lines, 10):
        pass
    (concern,) = status.look(home)[1]
    assert (concern.kind, concern.remedy) == ("cut_off", Remedy.RESUME)
    assert "(id id1)" in rig("status", "--lab", home.folder.path, status=1).out
    assert "Nothing is running" in rig("status", "--dismiss", "id1", "--lab", home.folder.path).out


def test_damaged_records_are_an_alarm_and_hide_no_session(home, lines, rig):
    with running(home, lines, 10):
        home.folder.database.write_bytes(b"not a database" * 100)
        out = rig("status", "--lab", home.folder.path, status=1).out
    assert "ALARM" in out and "is damaged" in out and "box1: test, vi" in out


@pytest.mark.slow
def test_a_suspended_session_is_an_alarm_until_it_goes_on(home, monkeypatch):
    def seen():
        found, concerns = status.look(home)
        return found[0].phase, [each.kind for each in concerns]

    monkeypatch.setattr(status, "SILENT_S", 1.0)
    how = ("--box", "box1", "--mouse", "tireless", "--speed", 5, "--lab", home.folder.path)
    with spawn("run", "vi", "--subject", "test", *how) as session:
        try:
            wait_for(lambda: seen() == ("running", []))
            freeze(session)
            wait_for(lambda: seen() == ("running", ["silent"]))
            thaw(session)
            wait_for(lambda: seen() == ("running", []))
        finally:
            session.kill()
