"""The commands that run sessions, as whole processes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import rig
from tests.campaigns import RIG, count, process, wait_for
from tests.system_calls import press_ctrl_c


def rig_command(*arguments, **environment):
    command = [*RIG, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_version_is_the_one_in_journals():
    assert rig_command("--version").stdout.strip() == rig.__version__


def test_simulate_ends_with_a_summary_and_the_folders_path():
    done = rig_command(
        "simulate",
        "vi",
        "--seed",
        3,
        "--trials",
        30,
        "--set",
        "reward=3ul",
        PYTHONIOENCODING="ascii",
    )
    folder = Path(done.stdout.splitlines()[-1])
    info = json.loads((folder / "session.json").read_text(encoding="utf-8"))
    assert done.returncode == 0
    assert folder.is_relative_to(os.environ["RIG_LAB"])
    assert (info["simulated"], info["trials"], info["water_ul"]) == (True, 30, 3 * info["rewards"])
    assert "simulated board" in done.stdout
    assert "30 trials" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "folow_light"], "did you mean 'follow_light'"),
        (["simulate", "vi", "--board", "r2.5"], "did you mean 'r2.5-v23'"),
        (["simulate", "vi", "--mouse", "tirless"], "did you mean 'tireless'"),
        (["simulate", "vi", "--set", "reward"], "NAME=VALUE"),
        (["simulate", "vi", "--set", "hold_max=0,4s"], "comma"),
        (["simulate", "vi", "--mouse", "rat"], "needs a box with"),
        (["run", "vi", "--subject", "test", "--port", "x", "--valve-time", "30"], "needs a unit"),
        (["run", "vi", "--subject", "test", "--port", "x", "--valve-time", "30s"], "1 ms to 2 s"),
        (["resume", "nowhere"], "not a session's folder"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(arguments, message):
    done = rig_command(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.slow
def test_simulation_can_be_killed_resumed_and_interrupted(tmp_path):
    endless = ["--mouse", "tireless", "--set", "stop.water=1000mL", "--set", "stop.duration=600h"]
    with process("simulate", "vi", *endless, "--out", tmp_path) as running:
        wait_for(lambda: count(tmp_path, "outcome"), running)
    assert rig_command("tables", tmp_path).returncode == 0
    before = json.loads((tmp_path / "session.json").read_text(encoding="utf-8"))
    with process("resume", tmp_path) as running:
        wait_for(lambda: count(tmp_path, "resume"), running)
        press_ctrl_c(running)
        assert running.wait(120) == 0
    after = rig.load(tmp_path).info
    assert (before["finished"], after["end_reason"]) == (False, "stopped")
    assert after["trials"] > before["trials"] > 0
