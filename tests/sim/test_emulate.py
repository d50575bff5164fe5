"""`rig emulate` on its own, and with `rig run` in another process."""

import csv
import json
import os
import signal
import socket
import time
from contextlib import closing
from dataclasses import replace

import pytest
import serial
from typer.testing import CliRunner

from rig.boards.profiles import BOARDS
from rig.cli import app
from rig.errors import InputError
from rig.sim import NEVER
from rig.sim.serve import Server, TerminalPort
from rig.sim.world import World
from rig.task.box import load_box
from tests import truth as pins
from tests.campaigns import count, wait_for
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

RUN_VI = [*RIG, "run", "vi", "--subject", "test", "--valve-time", "30ms"]
RUN_VI += ["--set", "hold_min=20ms", "--set", "hold_max=40ms"]


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def emulate_here(*words):
    return CliRunner().invoke(app, ["emulate", *map(str, words)], catch_exceptions=False)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [pytest.param("link", marks=posix_only), "socket"])
def test_a_session_agrees_with_the_truth_edge_for_edge(tmp_path, kind):
    how = ["--link", tmp_path / "bpod"] if kind == "link" else ["--socket"]
    out = tmp_path / "session"
    with emulator(*how, "--truth", tmp_path / "truth.csv") as (_, port):
        assert port == str(how[1]) if kind == "link" else port.startswith("socket://127.0.0.1:")
        result = run(*RUN_VI, "--port", port, "--trials", 10, "--seed", 2, "--out", out)
    assert result.returncode == 0, result.stderr
    truth, trials = read_truth(tmp_path / "truth.csv"), table(out / "trials.csv")
    zero = next(cycle for cycle, channel, _ in truth if channel == "PWM2")

    def cycle(seconds):
        return zero + round(float(seconds) * 10_000)

    end = cycle(trials[-1]["end_s"])
    recorded = [(cycle(row["time_s"]), row["event"]) for row in table(out / "events.csv")]
    assert len(trials) == 10 and len(recorded) >= 40
    assert recorded == [edge for edge in pins.true_edges(truth) if edge[0] <= end]
    paid = [(trial["choice"], 300) for trial in trials if trial["rewarded"] == "1"]
    assert paid and [opening[1:] for opening in pins.openings(truth)] == paid
    assert not pins.left_on(truth)
    assert json.loads((out / "session.json").read_bytes())["simulated"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [pytest.param([], marks=posix_only), ["--socket"]], ids=str)
def test_the_board_keeps_to_one_client_and_outlives_it(tmp_path, how):
    out = tmp_path / "session"
    with emulator(*how) as (_, port):
        with started(*RUN_VI, "--port", port, "--out", out) as first:
            wait_for(lambda: count(out, "outcome"), first)
            with pytest.raises(serial.SerialException):
                serial.serial_for_url(port, timeout=PATIENCE_S, exclusive=True).read(1)
            done = count(out, "outcome")
            wait_for(lambda: count(out, "outcome") >= done + 2, first)
            assert not count(out, "break")
        done = count(out, "outcome")
        with started(*RIG, "resume", out) as second:
            wait_for(lambda: count(out, "outcome") >= done + 2, second)
    assert count(out, "break") == 1


@pytest.mark.slow
@posix_only
def test_discovery_reaches_a_listener_and_never_precedes_a_handshake():
    with emulator("--board", "r2.0-v22") as (_, port):
        with serial.serial_for_url(port, timeout=PATIENCE_S) as listener:
            assert listener.read(2) == b"\xde\xde"
        # On a real board, one of these would open the port just before a discovery byte.
        for pause_s in (0, 0.02, 0.04, 0.06, 0.08):
            time.sleep(pause_s)
            with serial.serial_for_url(port, timeout=PATIENCE_S) as client:
                time.sleep(0.025)
                client.write(b"6Z")
                assert client.read(2) == b"51"


@pytest.mark.slow
@posix_only
def test_a_slow_reader_loses_nothing_and_the_next_client_inherits_nothing():
    echoes = 40_000  # far more than a pseudo-terminal holds
    quick = replace(BOARDS["r2.5-v23"], cycle_us=1)  # a board takes one command a cycle
    world = World("r2.5-v23", load_box("default"), None, quick)
    with closing(TerminalPort()) as port:
        server = Server(world, port)

        def let_pile_up():
            world.device.receive(b"6" + b"S\x07" * echoes)
            server.run(lambda: world.next_cycle() == NEVER)

        def read(client, size):
            data = bytearray()
            server.run(lambda: data.extend(client.read(size)) or len(data) >= size, PATIENCE_S)
            return data

        with serial.Serial(port.name, timeout=0) as slow:
            let_pile_up()
            assert read(slow, 1 + 2 * echoes) == b"5" + b"\x02\x07" * echoes
            let_pile_up()
        with serial.Serial(port.name, timeout=0) as following:
            following.write(b"F")
            assert read(following, 4) == b"\x17\x00\x03\x00"


def test_a_second_caller_on_the_socket_is_told_of():
    with emulator("--socket") as (process, port):
        address = ("127.0.0.1", int(port.rpartition(":")[2]))
        with socket.create_connection(address), socket.create_connection(address) as second:
            assert second.recv(1) == b""
        assert any("Refused a second client" in line for line in process.stderr)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_it_cleanly(tmp_path, name):
    with emulator("--link", tmp_path / "bpod") as (process, _):
        process.send_signal(getattr(signal, name))
        assert process.wait(PATIENCE_S) == 0
    assert not list(tmp_path.iterdir())


@posix_only
def test_a_link_is_taken_over_only_from_a_dead_emulator(tmp_path):
    link = tmp_path / "bpod"
    with emulator("--link", link):
        device = link.readlink()
        with pytest.raises(InputError, match="another emulator"):
            emulate_here("--link", link, "--seconds", 0)
        assert link.readlink() == device
    # By now another program has the number of the killed emulator's terminal.
    ends = os.openpty()
    link.unlink()
    link.symlink_to(os.ttyname(ends[1]))
    assert emulate_here("--link", link, "--seconds", 0).exit_code == 0
    assert not list(tmp_path.iterdir())
    for end in ends:
        os.close(end)


@posix_only
def test_a_link_never_replaces_what_is_the_users(tmp_path):
    ends = os.openpty()
    (tmp_path / "notes").write_bytes(b"mine")
    (tmp_path / "unplugged").symlink_to(tmp_path / "nowhere")
    (tmp_path / "terminal").symlink_to(os.ttyname(ends[1]))
    before = {path: (path.lstat().st_ino, path.lstat().st_mtime_ns) for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(InputError, match="already exists"):
            emulate_here("--link", path, "--seconds", 0)
    assert {
        path: (path.lstat().st_ino, path.lstat().st_mtime_ns) for path in tmp_path.iterdir()
    } == before
    for end in ends:
        os.close(end)


def test_it_stops_after_the_seconds_given(tmp_path):
    began = time.monotonic()
    result = emulate_here("--seconds", 0.3, "--truth", tmp_path / "truth.csv", "--seed", 5)
    assert time.monotonic() - began >= 0.3
    assert result.exit_code == 0 and "r2.5-v23" in result.stdout and "seed 5" in result.stderr
    assert read_truth(tmp_path / "truth.csv") == []  # no animal goes in before a first trial


def test_a_truth_file_is_never_overwritten(tmp_path):
    (tmp_path / "truth.csv").write_bytes(b"yesterday")
    result = run(*EMULATE, "--truth", tmp_path / "truth.csv")
    assert result.returncode == 2 and "already exists" in result.stderr
    assert (tmp_path / "truth.csv").read_bytes() == b"yesterday"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--link bpod --socket", "not both"),
        pytest.param("--link missing/bpod", "no folder missing", marks=posix_only),
        pytest.param("--link .", "it is a folder", marks=posix_only),
        ("--truth missing/truth.csv", "cannot write"),
        ("--board r2.5-v32", "did you mean 'r2.5-v23'"),
        ("-- my_task.py", "try `-- python my_task.py`"),
        ("-- python -I my_task.py", "with -I, Python could reach a real board"),
        ("-- env python3.11 -X utf8 -uE my_task.py", "with -uE"),
    ],
)
def test_bad_usage_names_its_cause_and_leaves_nothing(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        emulate_here("--truth", "truth.csv", *words.split())
    assert not list(tmp_path.iterdir())
