"""`rig emulate -- COMMAND`: other people's drivers, unmodified, and how a command is run."""

import json
import os
import select
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests import truth as pins
from tests.campaigns import wait_for
from tests.sim.emulator import (
    EMULATE,
    PATIENCE_S,
    RIG,
    emulator,
    posix_only,
    read_truth,
    run,
    started,
)

CLIENTS = Path(__file__).with_name("clients")
PYBPOD = [sys.executable, CLIENTS / "pybpod_task.py"]
BPOD_CORE = [sys.executable, CLIENTS / "bpod_core_task.py"]
PYTHON = [sys.executable, "-c"]
BOTH_KINDS = [pytest.param([], marks=posix_only), ["--socket"]]

TIDIES_UP = """
import os, time, serial
try:
    print("ready", flush=True)
    time.sleep(100)
except KeyboardInterrupt:
    time.sleep(0.3)
    board = serial.Serial(os.environ["RIG_PORT"], timeout=60)
    board.write(b"6")
    print("tidied", board.read_until(b"5")[-1:])
"""


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """bpod-core keeps files in the user's folders."""
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_port():
    """A terminal that stands for real hardware. The test fails if anything is written to it."""
    far_end, port = os.openpty()
    yield os.ttyname(port)
    assert not select.select([far_end], [], [], 0)[0]
    os.close(far_end)
    os.close(port)


def assert_trials_were_real(result, trials):
    """Each trial that the client reports ends in the choice that the truth file shows paid."""
    assert result.returncode == 0, result.stderr
    reported = json.loads(result.stdout.splitlines()[-1])
    choices = list(map(choice, reported))
    truth = read_truth(Path("truth.csv"))
    assert len(choices) == trials
    assert [opening[1:] for opening in pins.openings(truth)] == [(side, 200) for side in choices]
    assert not pins.left_on(truth)


def choice(events):
    """The first side that was poked after the centre."""
    ports = [pins.PORTS[name[4]] for name in events if name.endswith(("In", "High"))]
    return next(port for port in ports[ports.index("center") :] if port != "center")


@pytest.mark.slow
@pytest.mark.parametrize("how", BOTH_KINDS, ids=str)
def test_a_pybpod_script_runs_with_the_port_that_it_names(how):
    result = run(*EMULATE, *how, "--truth", "truth.csv", "--", *PYBPOD, 4, 255, "COM300")
    assert_trials_were_real(result, 4)
    assert "r2.0-v22" in result.stderr and "stands in for COM300" in result.stderr


@pytest.mark.slow
@posix_only
def test_a_labs_settings_are_kept_except_for_the_port(tmp_path, real_port):
    script = shutil.copy(PYBPOD[1], tmp_path)
    settings = f"PYBPOD_SERIAL_PORT = {real_port!r}\nPYBPOD_SESSION_PATH = '.'\n"
    Path("user_settings.py").write_text(f"{settings}PYBPOD_SESSION = 'mine'\n", encoding="utf-8")
    result = run(*EMULATE, "--truth", "truth.csv", "--", sys.executable, script, 2, 255)
    assert_trials_were_real(result, 2)
    saved = Path("mine.csv").read_text(encoding="utf-8")
    assert saved.count("END-TRIAL") == 2 and real_port + "\n" not in saved


@pytest.mark.slow
def test_the_mouse_finds_its_way_through_a_task_that_lights_nothing():
    result = run(*EMULATE, "--truth", "truth.csv", "--", *PYBPOD, 1, 0)
    assert_trials_were_real(result, 1)
    assert "PWM" not in Path("truth.csv").read_text(encoding="utf-8")


@pytest.mark.slow
@posix_only
def test_pybpod_connects_by_a_link_time_after_time(tmp_path):
    with emulator("--board", "r1.0-v22", "--link", tmp_path / "bpod") as (_, port):
        for _ in range(2):
            result = run(*PYBPOD, 1, 255, port)
            assert result.returncode == 0, result.stderr
            assert "Port2In" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("how", BOTH_KINDS, ids=str)
def test_a_bpod_core_script_runs_with_the_port_that_it_names(how):
    options = [*how, "--board", "r2.0-v23", "--truth", "truth.csv"]
    assert_trials_were_real(run(*EMULATE, *options, "--", *BPOD_CORE, 4, "COM300"), 4)


@pytest.mark.slow
def test_a_bpod_core_script_is_told_which_board_it_needs():
    result = run(*EMULATE, "--", *BPOD_CORE, 1)
    assert result.returncode == 1 and "--board r2.0-v23" in result.stderr


@pytest.mark.slow
def test_rig_finds_the_emulated_board_by_itself():
    session = ["run", "vi", "--subject", "test", "--valve-time", "30ms", "--trials", 1]
    result = run(*EMULATE, "--board", "r2.5-v23", "--", *RIG, *session)
    assert result.returncode == 0, result.stderr
    assert "on a simulated board" in result.stdout and "1 trial in" in result.stdout


@posix_only
def test_a_script_cannot_open_other_hardware(real_port):
    script = "import serial, sys; serial.Serial(sys.argv[1]).write(b'pump on')"
    result = run(*EMULATE, "--", *PYTHON, script, real_port)
    assert result.returncode == 1
    assert f"{real_port} may be real hardware" in result.stderr


@pytest.mark.slow
def test_a_scripts_own_options_path_and_start_up_file_are_kept(tmp_path):
    Path("sitecustomize.py").write_text("print('own start')", encoding="utf-8")
    script = "import sys; print(*sys.argv[1:])"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = run(*EMULATE, "--", *PYTHON, script, "-I", "--seed", env=environment)
    assert result.returncode == 0
    assert result.stdout.splitlines() == ["own start", "own start", "-I --seed"]  # Rig's, then its
    assert "never spoke to the simulated board" in result.stderr


def test_a_command_that_fails_fails_the_run():
    result = run(*EMULATE, "--", *PYTHON, "raise SystemExit(3)")
    assert result.returncode == 1 and "ended with status 3" in result.stderr


@pytest.mark.slow
@posix_only
def test_when_time_is_up_a_script_is_interrupted_as_by_ctrl_c():
    script = "import time\ntry: time.sleep(100)\nfinally: print('saved')"
    result = run(*EMULATE, "--seconds", 1, "--", *PYTHON, script)
    assert (result.returncode, result.stdout) == (0, "saved\n")


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("send", "name"), [("killpg", "SIGINT"), ("kill", "SIGTERM")])
def test_a_stopped_command_keeps_the_board_while_it_tidies_up(send, name):
    with started(*EMULATE, "--", *PYTHON, TIDIES_UP, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        getattr(os, send)(process.pid, getattr(signal, name))
        assert process.communicate(timeout=PATIENCE_S)[0] == "tidied b'5'\n"
        assert process.returncode == 0


@posix_only
def test_a_command_that_will_not_stop_is_killed():
    script = "import os, signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
    script += "print(os.getpid(), flush=True); time.sleep(100)"
    with started(*EMULATE, "--", *PYTHON, script) as process:
        client = int(process.stdout.readline())
        wait_for(lambda: process.terminate() or process.poll() is not None)  # each ends a wait
        assert "so it is killed" in process.stderr.read()
    with pytest.raises(ProcessLookupError):
        os.kill(client, 0)


@pytest.mark.slow
def test_it_tells_why_an_animal_seems_to_do_nothing():
    Path("box.yaml").write_text("format: 1\nports: {a: 1, b: 2}\n", encoding="utf-8")
    Path("mouse.yaml").write_text("format: 1\nextends: fast\nthirst: 0.1 uL\n", encoding="utf-8")
    options = ["--box", "box.yaml", "--mouse", "mouse.yaml"]
    with started(*EMULATE, *options, "--", *PYBPOD, 100, 255) as process:
        assert any("cannot sense PWM3" in line for line in process.stderr)
        assert any("has had enough" in line for line in process.stderr)
        process.terminate()
        process.communicate(timeout=PATIENCE_S)
