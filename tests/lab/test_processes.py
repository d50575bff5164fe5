"""Sessions as processes: claims, kills, resumes and detached starts."""

import json
from contextlib import contextmanager

import pytest

from rig.errors import InputError, RigError
from rig.lab import boxes, detached, running, virtual_box
from rig.lab.concerns import YES, Unsettled
from rig.lab.lab import Lab
from rig.lab.planning import Request, plan
from rig.lab.records import claims, history, subjects
from rig.lab.records.dry_box_signs import Follower
from rig.lab.resume import resume
from rig.lab.upkeep import flush
from rig.lab.welfare import top_ups, water
from rig.session.commands import StopCommand
from rig.session.control import tell
from rig.sim.faults import Faults, FaultyLink
from rig.sim.virtual import VirtualLink
from tests.lab.bench import add_mouse, real_board, run, spawn, wait_for, world_of
from tests.sim.emulator import emulator
from tests.system_calls import (
    press_ctrl_c,
)


@pytest.fixture
def live(tmp_path):
    """A lab on the real clock, with two virtual mice and two boxes."""
    lab = Lab.at(tmp_path / "lab")
    for n in (1, 2):
        subjects.add(lab, subjects.Subject(f"v{n}", virtual=True))
        boxes.save(lab, f"box{n}", {})
    return lab


@contextmanager
def started(*words):
    with spawn(*words) as process:
        try:
            yield process
        finally:
            process.kill()


def rewards(folder):
    follower = Follower(folder)
    follower.catch_up()
    return follower.summary.rewards


def refusals(lab, subject, box):
    found = plan(lab, Request(subject, box, mouse="dt", speed=1)).concerns
    return [each.key for each in found if each.level == "refuse"]


def earned_ul(lab, name):
    first = history.sessions(lab, name)[-1].started.date()
    return sum(day.earned_ul for day in water.ledger(lab, first, lab.today(), [name]))


@pytest.mark.slow
def test_a_killed_session_blocks_nothing_and_its_water_is_counted_once(live, tmp_path):
    out, where = tmp_path / "out", ("--lab", live.folder.path, "--box", "box1")
    with started("run", "--subject", "v1", "--mouse", "dt", "--speed", 4, "--out", out, *where):
        wait_for(lambda: rewards(out) >= 2)
        (claim,) = claims.open_sessions(live)
        assert (claim.state, claim.subject, claim.folder) == ("running", "v1", out)
        assert refusals(live, "v1", "box2") == ["running"]
        assert refusals(live, "v2", "box1") == ["board"]
        assert refusals(live, "v2", "box2") == []
        with pytest.raises(InputError, match="top-up is not known yet"):
            top_ups.give(live, "v1")
    assert refusals(live, "v1", "box1") == []
    assert history.sessions(live) == []  # looking writes nothing
    claims.book_dead_sessions(live)
    (past,) = history.sessions(live)
    day = water.day_of(live, "v1", past.started.date())
    assert not past.finished and earned_ul(live, "v1") == 2 * rewards(out)
    assert day.unconfirmed_ul >= 4 and day.total_ul == day.earned_ul
    assert json.loads((out / "session.json").read_bytes())["end_reason"] == "fault"
    assert [each.state for each in claims.open_sessions(live)] == ["cut off"]

    assert detached.launch_resume(live, out) == out
    virtual_box.set_speed(live, 200)
    wait_for(lambda: not claims.open_sessions(live))
    (past,) = history.sessions(live)
    assert (past.trials, past.finished) == (20, True)
    assert earned_ul(live, "v1") == 2 * rewards(out)


@pytest.mark.slow
def test_a_detached_session_takes_commands_and_reports_what_stops_it(live):
    request = Request("v1", "box1", mouse="dt", speed=5)
    folder = detached.launch(live, request)
    try:
        with pytest.raises(Unsettled, match="v1 is already running in box1"):
            detached.launch(live, request, YES)
        tell(folder, StopCommand())
        wait_for(lambda: not claims.open_sessions(live))
    finally:
        detached.end_all(live)
    assert history.sessions(live)[0].end_reason == "stopped"
    with pytest.raises(RigError, match="cannot open"):
        detached.launch(live, Request("test", None, "vi", port="no-such-port", valve_time_s=0.03))
    assert claims.open_sessions(live) == []


@pytest.mark.slow
def test_a_session_is_told_and_resumed_by_its_subject_or_box(live, rig, tmp_path):
    out, where = tmp_path / "out", ("--lab", live.folder.path)
    how = ("--box", "box1", "--mouse", "dt", "--speed", 4, "--out", out)
    with started("run", "--subject", "v1", *how, *where):
        wait_for(lambda: rewards(out) >= 1)
        assert rig("tell", "V1", "pause", *where).out == "pausing\n"
        assert rig("tell", "box1", "continue", *where).out == "continuing\n"
        assert "(running: v1 in box1)" in rig("tell", "v2", "stop", *where, status=2).err
        assert "(cut off: none)" in rig("resume", "v1", *where, status=2).err
    assert "rig resume SUBJECT" in rig("status", *where, status=1).out
    with started("resume", "v1", *where):
        wait_for(lambda: [each.state for each in claims.open_sessions(live)] == ["running"])
        assert claims.session_named(live, "box1", "running") == out


def test_of_two_starts_that_were_both_allowed_only_one_runs(lab):
    second = running.prepare(lab, Request("m1"), YES, real_board(lab))
    link, refused = VirtualLink(world_of(lab)), []

    def meanwhile():
        for attempt in (second.run, flush.by_time(lab, real_board(lab), 1).run):
            with pytest.raises(Unsettled) as error:
                attempt()
            refused.append(str(error.value))

    link.at(3, meanwhile)
    run(lab, to=real_board(lab, link=link))
    assert "already running" in refused[0] and "in use by m1's session" in refused[1]
    assert len(history.sessions(lab)) == 1


def lose_the_board(lab, **request):
    link = FaultyLink(world_of(lab), Faults(), 1)
    link.at(10, lambda: link.unplug(1000))
    return run(lab, to=real_board(lab, link=link), **request)


def test_a_session_resumed_after_midnight_by_the_labs_clock_waters_both_days(lab):
    lab.clock.pass_time(hours=14, minutes=30)
    cut = lose_the_board(lab)
    assert "did not come back" in claims.open_sessions(lab)[0].message
    with pytest.raises(Unsettled, match="has not been weighed today"):
        resume(lab, cut.folder, to=real_board(lab))
    assert resume(lab, cut.folder, answers=YES, to=real_board(lab)).decision.moved
    first, second = water.ledger(lab, history.sessions(lab)[0].started.date(), lab.today())
    assert first.earned_ul == cut.summary.water_ul and second.earned_ul > 20
    assert claims.open_sessions(lab) == []


def test_a_cut_off_session_is_offered_until_dismissed_superseded_or_stale(lab):
    add_mouse(lab, "m2")
    for leave in (
        lambda: claims.dismiss(lab, claims.open_sessions(lab)[0].id),
        lambda: run(lab, trials=1),
        lambda: lab.clock.pass_time(hours=12),
    ):
        lose_the_board(lab)
        run(lab, "m2", 1)
        assert len(claims.open_sessions(lab)) == 1
        leave()
        assert claims.open_sessions(lab) == []


def test_a_database_that_fails_at_the_end_loses_nothing(lab):
    link, sound = VirtualLink(world_of(lab)), []

    def damage():
        sound.append(lab.folder.database.read_bytes())
        lab.folder.database.write_bytes(b"nonsense" * 999)

    link.at(3, damage)
    result = run(lab, to=real_board(lab, link=link))
    assert not result.recorded and "not yet in the lab's records" in result.warnings[0]
    assert claims.book_dead_sessions(lab)[0].state == "unrecorded"
    lab.folder.database.write_bytes(sound[0])
    assert claims.book_dead_sessions(lab) == [] and water.day_of(lab, "m1").earned_ul == 40


def test_a_running_box_loads_nothing_heavy(live, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    words = ("--subject", "v1", "--mouse", "dt", "--speed", 500, "--weight", 24)
    process = spawn("run", *words, "--lab", live.folder.path)
    loaded = {line.split("|")[-1].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0 and "sqlite3" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "matplotlib", "PyQt5"}


@pytest.mark.slow
def test_on_an_emulators_port_test_needs_no_lab_and_ctrl_c_ends_a_flush(tmp_path):
    truth, lab = tmp_path / "truth.csv", tmp_path / "lab"

    def valve_levels():
        return [line[-1] for line in truth.read_text(encoding="utf-8").split() if "Valve" in line]

    with emulator("--truth", truth) as (_, port):
        words = ("vi", "--subject", "test", "--port", port, "--trials", 1, "--lab", lab)
        with started("run", *words, "--valve-time", "30ms", "--out", tmp_path / "out") as session:
            assert session.wait() == 0 and not lab.exists()
        before = len(valve_levels())
        with started("flush", "--port", port, "--time", "10min", "--lab", lab) as flushing:
            assert "0:33:00 left" in flushing.stderr.readline()
            wait_for(lambda: len(valve_levels()) > before)
            press_ctrl_c(flushing)
            assert "it was stopped" in flushing.communicate()[0]
        assert valve_levels()[-1] == "0" and len(valve_levels()) - before <= 6
