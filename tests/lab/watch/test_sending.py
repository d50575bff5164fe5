"""Alerts on their way to a real listener, through restarts, kills and failing disks."""

import shutil
import socket
import subprocess
import threading
from urllib.request import urlopen

import psutil
import pytest

from rig.lab import boxes
from rig.lab.lab import Lab
from rig.lab.monitor.status import Monitor, look
from rig.lab.watch import keeper
from rig.lab.watch.companion import serving_meanwhile
from rig.lab.watch.keeper import Keeper
from rig.web.password import set_password
from tests.lab.bench import add_mouse, spawn, wait_for
from tests.lab.watch.listening import (
    SECRET,
    Listener,
    has_ended,
    kill,
    serving,
    underweight,
    until_all_is_sent,
    write_alerts,
)
from tests.sim.emulator import emulator


@pytest.fixture
def home(tmp_path, listener):
    """A lab on the real clock, with two mice."""
    lab = Lab.at(tmp_path / "lab")
    lab.create()
    add_mouse(lab, "m1")
    add_mouse(lab, "m2")
    write_alerts(lab, listener.url)
    return lab


def kinds(lab):
    return [each.kind for each in look(lab)[1]]


def has_the_secret(lab):
    files = (each for each in lab.folder.path.rglob("*") if each.is_file())
    return [
        each.name for each in files if each.stat().st_size and SECRET.encode() in each.read_bytes()
    ]


@pytest.mark.slow(wine=False)
def test_a_pulled_cable_is_one_alert_whatever_happens_to_the_watch(home, listener):
    with emulator("--socket") as (board, port):
        boxes.save(home, "box1", {"port": port}, "default")
        how = ("--subject", "test", "--box", "box1", "--valve-time", "30ms")
        with spawn("run", "vi", *how, "--lab", home.folder.path) as session:
            try:
                with serving(home) as first:
                    wait_for(lambda: look(home)[0][0].phase == "running")
                    kill(board)
                    (alert,) = wait_for(lambda: listener.got)
                    assert "box1 (test): the link to the board is lost" in alert["message"]
                    assert b"link to the board is lost" in urlopen(first.address).read()
                with serving(home):
                    underweight(home)  # what follows it shows that nothing came between
                    wait_for(lambda: listener.saying("m1 weighed"))
            finally:
                kill(session)
    assert len(listener.saying("box1 (test): the link to the board is lost")) == 1


@pytest.mark.slow(wine=False)
def test_a_kill_in_mid_send_repeats_nothing_and_one_before_it_drops_nothing(home, listener):
    underweight(home, "m1")
    listener.may_answer.clear()
    with serving(home):
        wait_for(lambda: listener.got)
    listener.refuses = True
    listener.may_answer.set()
    underweight(home, "m2")
    with serving(home) as second:
        wait_for(lambda: "alert_failed" in kinds(home))
        kill(second)
        log = second.stdout.read() + second.stderr.read()
    listener.refuses = False
    with serving(home):
        wait_for(lambda: listener.saying("m2 weighed"))
        until_all_is_sent(home)
        wait_for(lambda: "alert_failed" not in kinds(home))
    assert [each["message"][:2] for each in listener.got] == ["m1", "m2"]
    assert "m2 weighed" in log and SECRET not in log
    assert has_the_secret(home) == ["alerts.yaml"]


@pytest.mark.slow(wine=False)
def test_the_window_and_rig_serve_send_once_and_take_over_from_each_other(home, listener):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        write_alerts(home, listener.url, page=f"{{port: {taken.getsockname()[1]}}}")
        before = set(psutil.Process().children())
        with serving(home) as served, serving_meanwhile(home):
            wait_for(lambda: len(set(psutil.Process().children()) - before) == 2)
            underweight(home, "m1")
            wait_for(lambda: listener.got)
            kill(served)
            underweight(home, "m2")
            wait_for(lambda: listener.saying("m2 weighed"))
            until_all_is_sent(home)
    assert [each["message"][:2] for each in listener.got] == ["m1", "m2"]
    assert all(map(has_ended, set(psutil.Process().children()) - before))


@pytest.mark.slow
def test_of_two_watches_one_sends(home, listener, quick):
    underweight(home)
    with Keeper(home), Keeper(home) as second:
        wait_for(lambda: listener.got and second.view)
        until_all_is_sent(home)
    assert len(listener.got) == 1


@pytest.mark.slow(wine=False)
def test_a_failed_send_is_a_concern_and_is_retried_and_holds_no_other_up(home, listener, quick):
    with Listener() as failing:
        failing.refuses = True
        write_alerts(home, failing.url, listener.url)
        underweight(home)
        with Keeper(home):
            wait_for(lambda: listener.got and "alert_failed" in kinds(home))
            (failed,) = [each for each in look(home)[1] if each.kind == "alert_failed"]
            assert "destination 1 (json)" in failed.fact and SECRET not in failed.fact
            failing.refuses = False
            wait_for(lambda: failing.got and "alert_failed" not in kinds(home))
    assert len(failing.got) == len(listener.got) == 1


@pytest.mark.slow(wine=False)
def test_what_waited_for_a_mistyped_url_goes_to_the_mended_one(home, listener, quick):
    write_alerts(home, "telegraph://nowhere")
    underweight(home)
    with Keeper(home):
        wait_for(lambda: "alert_failed" in kinds(home))
        write_alerts(home, listener.url)
        wait_for(lambda: listener.saying("m1 weighed"))


@pytest.mark.slow(wine=False)
def test_a_lost_lab_folder_is_an_alert_and_stops_the_heartbeat(home, listener, quick):
    write_alerts(home, listener.url, heartbeat=listener.heartbeat, heartbeat_every="1 s")
    with Keeper(home) as watch:
        wait_for(lambda: listener.beats >= 2)
        wait_for(lambda: shutil.rmtree(home.folder.path, True) or not home.folder.database.exists())
        wait_for(lambda: listener.saying("there is no lab") or listener.saying("is missing"))
        beats, at = listener.beats, watch.view.at
        wait_for(lambda: (watch.view.at - at).total_seconds() > 2.5)
        assert listener.beats == beats
    assert not home.exists


@pytest.mark.slow(wine=False)
def test_a_disk_that_hangs_is_an_alert(home, listener, quick, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(keeper, "_STUCK_S", 1.0)
    with Keeper(home) as watch:
        watch.has_looked.wait()
        monkeypatch.setattr(Monitor, "look", lambda _: released.wait() and 1 / 0)
        wait_for(lambda: listener.saying("has not answered"))
        released.set()


def test_a_spoilt_file_is_told_to_the_destinations_that_it_had(home, listener, quick):
    with Keeper(home) as watch:
        watch.has_looked.wait()
        write_alerts(home, listener.url, remind_every=SECRET)
        (alert,) = wait_for(lambda: listener.saying("alerts.yaml cannot be used (line 5"))
    assert SECRET not in alert["message"]


def test_a_watch_that_never_had_a_sound_file_tells_every_shell(home, quick):
    home.folder.alerts.write_text("format: 1\ntoo: []\n", encoding="utf-8")
    with Keeper(home):
        (concern,) = wait_for(lambda: look(home)[1])
    assert concern.level == "alarm" and "no alerts are sent" in concern.fact


def test_alerts_that_nothing_would_send_are_a_concern(home):
    assert kinds(home) == ["unwatched"]
    home.folder.alerts.unlink()
    assert kinds(home) == []


@pytest.mark.slow(wine=False)
def test_a_command_sends_a_test(home, listener, rig):
    write_alerts(home, listener.url, heartbeat=listener.heartbeat)
    said = rig("test-alert", "--lab", home.folder.path).out
    assert said == "destination 1 (json): sent\nthe heartbeat: sent\n"
    assert (len(listener.saying("a test")), listener.beats) == (1, 1)
    listener.refuses = True
    said = rig("test-alert", "--lab", home.folder.path, status=1).out
    assert "FAILED" in said and SECRET not in said


def test_serve_refuses_no_lab_and_a_port_that_is_taken(home, tmp_path, rig):
    assert "there is no lab" in rig("serve", "--lab", tmp_path / "none", status=2).err
    assert not (tmp_path / "none").exists()
    home.folder.alerts.unlink()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = ("serve", "--port", taken.getsockname()[1], "--lab", home.folder.path)
        assert "is in use" in rig(*words, status=2).err


@pytest.mark.slow(wine=False)
def test_the_companion_of_the_window_ends_with_its_input(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        write_alerts(home, page=f"{{port: {taken.getsockname()[1]}}}")
        words = ("serve", "--companion", "--lab", home.folder.path)
        with spawn(*words, stdin=subprocess.PIPE) as companion:
            wait_for(lambda: "unwatched" not in kinds(home))
            assert companion.communicate(timeout=60) == ("", "")
    assert companion.returncode == 0


def test_a_backup_holds_neither_the_urls_nor_the_password(home, tmp_path, rig):
    set_password(home.folder, "a long password")
    for copy in ("alerts.yaml~", ".alerts.yaml.swp", "Alerts - Copy.yml"):
        shutil.copy(home.folder.alerts, home.folder.path / copy)
    rig("backup", tmp_path / "copy", "--lab", home.folder.path)
    copied = Lab.at(tmp_path / "copy")
    assert copied.exists and has_the_secret(copied) == [] and not copied.folder.watch.exists()
