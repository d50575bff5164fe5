"""Sleep, log-offs, kills and COM ports, as a rig's computer meets them."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import psutil
import pytest

import rig
from rig.cli import app
from rig.lab.monitor.vitals import VitalsReader
from rig.session import runner
from rig.system import awake
from tests import campaigns
from tests import truth as pins
from tests.campaigns import QUICK_VI, count, process, served_board, wait_for
from tests.system_calls import ON_WINDOWS, com_port

windows_only = pytest.mark.skipif(not ON_WINDOWS, reason="needs Windows; CI runs it under Wine")


@pytest.mark.parametrize("agrees", [True, False])
def test_a_computer_that_may_sleep_is_a_concern_while_a_real_board_runs(
    tmp_path, monkeypatch, agrees
):
    run = runner._run
    monkeypatch.setattr(awake, "kept_awake", lambda: nullcontext(agrees))
    monkeypatch.setattr(
        runner, "_run", lambda setup, *rest: run(replace(setup, simulated=False), *rest)
    )
    with served_board(1) as (port, _, _):
        words = ["run", *QUICK_VI, "--port", port, "--trials", "1", "--out", str(tmp_path)]
        app(words, standalone_mode=False)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    reader = VitalsReader(tmp_path)
    reader.catch_up()
    assert bool(reader.vitals().concern("may_sleep")) == (not agrees)


@windows_only
def test_windows_agrees_to_stay_awake():
    with awake.kept_awake() as agreed:
        assert agreed


@windows_only
def test_logging_off_ends_the_session_whole(tmp_path):
    import win32con
    import win32gui
    import win32process

    from rig.system.windows_endings import WINDOW_CLASS

    with (
        served_board(1) as (port, _, truth),
        process("run", *QUICK_VI, "--port", port, "--out", tmp_path) as running,
    ):
        wait_for(lambda: count(tmp_path, "outcome"), running)
        windows = []
        win32gui.EnumWindows(lambda window, _: windows.append(window) or True, None)
        for window in windows:
            is_its_own = win32process.GetWindowThreadProcessId(window)[1] == running.pid
            if is_its_own and win32gui.GetClassName(window) == WINDOW_CLASS:
                win32gui.SendMessage(window, win32con.WM_ENDSESSION, True, 0)
        running.wait(30)
    assert pins.left_on(truth) == []
    assert "logging off" in pins.records(tmp_path, "end")[0]["message"]


@windows_only
def test_a_session_runs_through_a_com_port(tmp_path):
    words = ["--port", com_port(), "--trials", "5", "--out", tmp_path]
    with process("run", *QUICK_VI, *words) as running:
        assert running.wait(120) == 0, running.stdout.read()
    info = rig.load(tmp_path).info
    assert (info["trials"], info["quality"]["reconnects"]) == (5, 0)


@windows_only
def test_a_killed_emulator_takes_its_command_with_it():
    script = "import os, time; print('pid', os.getpid(), flush=True); time.sleep(300)"
    command = [*campaigns.RIG, "emulate", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        line = next(line for line in emulator.stdout if line.startswith("pid"))
        child = psutil.Process(int(line.split()[1]))
        emulator.kill()
        child.wait(30)
