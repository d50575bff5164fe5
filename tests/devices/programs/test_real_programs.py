"""A real ffmpeg and a real OSC listener, with `rig run` on an emulated board."""

import json
import socket
import sys
import time
from contextlib import closing

import psutil
import pytest

import rig
from rig.devices.programs import keeper
from tests import needs
from tests.campaigns import count
from tests.devices.sensors.boxes import PORTS
from tests.sim.emulator import PATIENCE_S, RIG, emulator, run, started
from tests.system_calls import new_port
from tests.truth import records

# An .mp4 file opens only if its recorder was stopped in good order.
FFMPEG = "ffmpeg -re -f lavfi -i testsrc=size=64x48:rate=20 -c:v mpeg4 {file}"
STOP = "signal.SIGBREAK" if sys.platform == "win32" else "signal.SIGINT"
SHOW = """
format: 1
trial:
  contrast: choice([1, 0.25])
  side: choice([left, right])
states:
  show: {tell: {screen: {contrast: contrast, side: side, phase: 3}}, after: {0.2 s: end}}
"""


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    give_up_at = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


def run_command(folder, port, udp_port, command=FFMPEG):
    screen = f"{{osc: {udp_port}, whole: [phase], addresses: {{phase: /p}}}}"
    video = json.dumps({"command": command, "file": "top.mp4"})
    box = f"{PORTS}programs: {{screen: {screen}}}\nrecorders: {{video: {video}}}\n"
    (folder / "box.yaml").write_text(box, "utf-8")
    (folder / "show.yaml").write_text(SHOW, "utf-8")
    words = [*RIG, "run", folder / "show.yaml", "--box", folder / "box.yaml", "--port", port]
    return [*words, "--subject", "test", "--valve-time", "30ms", "--out", folder / "a b; $(c)"]


def seconds_of(video):
    show = ["-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]
    return float(run(needs.program("ffprobe", "ffmpeg"), *show, video, check=True).stdout)


def notes(folder):
    return {note["what"]: note for note in records(folder, "device_note")}


@pytest.mark.slow
def test_a_listener_hears_each_value_and_the_video_covers_every_trial(tmp_path):
    needs.program("ffmpeg", "ffmpeg")
    udp_port = free_udp_port()
    listen = [needs.program("oscdump", "liblo-tools"), "-L", udp_port]
    with started(*listen) as listener, emulator() as (_, port):
        done = run(*run_command(tmp_path, port, udp_port), "--trials", 6)
        assert done.returncode == 0, done.stderr
        heard = [listener.stdout.readline().split()[1:] for _ in range(18)]
    session = rig.load(tmp_path / "a b; $(c)")
    assert heard == [
        message
        for trial in session.trials.itertuples()
        for message in (
            ["/contrast", "f", f"{trial.contrast:f}"],
            ["/side", "s", f'"{trial.side}"'],
            ["/p", "i", "3"],
        )
    ]
    assert len(session.messages) == 18 and session.messages.late_ms.min() >= 0
    said = notes(session.path)
    assert set(said) == {"started", "stopped"} and said["stopped"]["details"] == {"cleanly": True}
    assert (
        seconds_of(session.path / said["started"]["details"]["file"]) > session.trials.end_s.max()
    )


@pytest.mark.slow(wine=False)
def test_a_killed_session_s_recorder_stops_in_good_order_and_a_resume_starts_another(tmp_path):
    needs.program("ffmpeg", "ffmpeg")
    folder = tmp_path / "a b; $(c)"
    journal = folder / "journal.jsonl"
    with emulator() as (_, port):
        with started(*run_command(tmp_path, port, free_udp_port()), "--trials", 20) as host:
            wait_for(lambda: journal.exists() and b"not_listening" in journal.read_bytes())
            helpers = psutil.Process(host.pid).children(recursive=True)
            assert "ffmpeg" in [each.name() for each in helpers]
        wait_for(lambda: not any(map(is_alive, helpers)))
        assert seconds_of(folder / "top.mp4") > 0
        done = run(*RIG, "resume", folder)
        assert done.returncode == 0, done.stderr
    assert seconds_of(folder / "top.2.mp4") > 0 and len(rig.load(folder).trials) == 20


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_recorder_that_cannot_start_stops_the_session_from_beginning(tmp_path):
    with emulator() as (_, port):
        done = run(*run_command(tmp_path, port, free_udp_port(), "no-such-camera {file}"))
    assert done.returncode and "'video'" in done.stderr
    assert "cannot run no-such-camera" in " ".join(done.stderr.split())
    assert not (tmp_path / "a b; $(c)" / "journal.jsonl").exists()


@pytest.mark.parametrize(
    ("key", "behaviour", "status"),
    [
        ("q", "assert input() == 'q'", 0),
        ("", f"signal.signal({STOP}, signal.SIG_IGN); print(flush=True); time.sleep(60)", 137),
    ],
)
def test_a_recorder_gets_its_key_and_one_that_will_not_stop_is_killed(key, behaviour, status):
    recorder = [sys.executable, "-S", "-c", f"import signal, time; {behaviour}"]
    patience_s = 30 if key else 0.2
    with started(sys.executable, keeper.__file__, patience_s, key, *recorder, stdin=-1) as kept:
        key or kept.stdout.readline()
        assert kept.communicate(timeout=PATIENCE_S)[1] == ""
        assert kept.returncode == status


@pytest.mark.slow(wine=False)
def test_any_program_can_record_and_is_asked_to_stop_when_the_host_is_killed(tmp_path):
    program = "import sys; file = open(sys.argv[1], 'w'); file.write(input()); file.close()"
    command = [sys.executable, "-S", "-c", program, "{file}"]
    log = {"command": command, "file": "last.txt", "stop_key": "q"}
    folder = tmp_path / "a b; $(c)"
    with emulator() as (_, port):
        words = run_command(tmp_path, port, free_udp_port())
        box = (tmp_path / "box.yaml").read_text("utf-8").partition("recorders")[0]
        (tmp_path / "box.yaml").write_text(f"{box}recorders: {json.dumps({'log': log})}", "utf-8")
        with started(*words, "--trials", 1000):
            wait_for(lambda: count(folder, "outcome"))
        last = folder / "last.txt"
        wait_for(lambda: last.exists() and last.read_text("utf-8") == "q")


@pytest.mark.slow
def test_a_serial_device_on_a_real_port_gets_its_lines(tmp_path):
    heard = bytearray()
    with closing(new_port()) as device, emulator() as (_, port):
        command = run_command(tmp_path, port, 1)
        box = f"{PORTS}programs: {{screen: {{port: '{device.name}', wake_up: 0 s}}}}\n"
        (tmp_path / "box.yaml").write_text(box, "utf-8")
        with started(*command, "--trials", 1) as host:
            wait_for(lambda: heard.extend(device.receive(0) or b"") or b"\n" in heard)
            assert host.wait(PATIENCE_S) == 0, host.stderr.read()
    (trial,) = rig.load(tmp_path / "a b; $(c)").trials.itertuples()
    assert heard.decode() == f"contrast={trial.contrast:g} side={trial.side} phase=3\n"
