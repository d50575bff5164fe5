"""Real `rig run` processes on a served port, killed, frozen and interrupted."""

import subprocess
import sys
from pathlib import Path

import pytest

import rig
from rig.errors import RigError
from rig.session import control
from rig.session.commands import DropCommand, StopCommand
from tests import campaigns
from tests import truth as pins
from tests.campaigns import QUICK_VI, count, process, served_board, wait_for
from tests.system_calls import ON_WINDOWS, close_console, freeze, press_ctrl_c, thaw


def test_killed_session_resumes_with_every_promise_kept(tmp_path):
    problems, _ = campaigns.killed_session(1, tmp_path, kills=2)
    assert problems == []
    info = rig.load(tmp_path).info
    assert (info["end_reason"], info["simulated"]) == ("stopped", True)
    assert len(pins.records(tmp_path, "resume")) == 2


def test_closing_the_console_ends_the_session_whole(tmp_path):
    with (
        served_board(1) as (port, world, truth),
        process("run", *QUICK_VI, "--port", port, "--out", tmp_path) as running,
    ):
        wait_for(lambda: count(tmp_path, "outcome"), running)
        close_console(running)
        running.wait(30)
        wait_for(lambda: not world.device.running)
    assert pins.left_on(truth) == []
    assert rig.load(tmp_path).info["end_reason"] == "stopped"


@pytest.mark.slow
def test_typed_text_is_never_taken_for_a_path(tmp_path):
    typed = ["~0.5", "mL", "*", "%OS%", "$$", "$PATH", "?"]
    with (
        served_board(1) as (port, _, _),
        process("run", *QUICK_VI, "--port", port, "--out", tmp_path) as running,
    ):
        wait_for(lambda: count(tmp_path, "start"), running)
        with process("tell", tmp_path, "note", *typed) as telling:
            assert telling.wait(60) == 0
        control.tell(tmp_path, StopCommand())
        assert running.wait(30) == 0
    assert pins.records(tmp_path, "note")[0]["text"] == " ".join(typed)


@pytest.mark.slow
def test_frozen_host_loses_no_edge_and_leaves_no_gap(tmp_path):
    on_the_pins, in_the_journal = campaigns.frozen_session(1, tmp_path, freezes=1)
    assert in_the_journal == on_the_pins
    trials = rig.load(tmp_path).trials
    assert trials.gap_ms.max() <= 0.2
    assert trials.waited_ms.max() > 500


@pytest.mark.slow
def test_second_process_is_refused_and_ctrl_c_stops_the_first_cleanly(tmp_path):
    with (
        served_board(1) as (port, world, truth),
        process("run", *QUICK_VI, "--port", port, "--out", tmp_path / "first") as first,
    ):
        wait_for(lambda: count(tmp_path / "first", "outcome"), first)
        with process("run", *QUICK_VI, "--port", port, "--out", tmp_path / "second") as second:
            assert second.wait(60) == 1
            assert "in use" in second.stdout.read() or port.startswith("socket:")  # it hangs up
        with process("tell", tmp_path / "first", "note", "all", "well") as telling:
            assert telling.wait(60) == 0
        press_ctrl_c(first)
        assert first.wait(30) == 0
        assert first.stdout.read().splitlines()[-1] == str(tmp_path / "first")
        assert not world.device.running
    assert pins.left_on(truth) == []
    assert not (tmp_path / "second").exists()
    session = rig.load(tmp_path / "first")
    assert (session.info["end_reason"], session.info["quality"]["reconnects"]) == ("stopped", 0)
    assert pins.records(session.path, "note")[0]["text"] == "all well"


def test_running_box_loads_no_heavy_library(tmp_path):
    with served_board(1) as (port, _, _):
        command = [sys.executable, "-X", "importtime", "-m", "rig", "run", *QUICK_VI]
        command += ["--port", port, "--trials", "1", "--out", str(tmp_path)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "serial" in imported
    assert not imported & {"PyQt5", "pandas", "scipy", "numba", "numpy", "matplotlib"}


@pytest.mark.slow
def test_command_to_a_frozen_session_gives_up_and_is_never_obeyed(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_ANSWER_S", 0.3)
    with (
        served_board(1) as (port, _, _),
        process("run", *QUICK_VI, "--port", port, "--out", tmp_path) as running,
    ):
        wait_for(lambda: count(tmp_path, "start"), running)
        freeze(running)
        with pytest.raises(RigError, match="does not answer"):
            control.tell(tmp_path, DropCommand())
        thaw(running)
        monkeypatch.undo()
        control.tell(tmp_path, StopCommand())
        assert running.wait(30) == 0
    assert count(tmp_path, "drop_asked") == 0


def test_session_runs_with_no_console_at_all(tmp_path):
    command = [*campaigns.RIG, "simulate", "vi", "--trials", "3", "--out", str(tmp_path)]
    if ON_WINDOWS:
        subprocess.run([Path(command[0]).with_name("pythonw.exe"), *command[1:]], check=True)
    else:
        subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *command], check=True)
    assert rig.load(tmp_path).info["trials"] == 3
