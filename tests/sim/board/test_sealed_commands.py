"""The simulated Mega: it says what it is, and a session on it takes the sealed line."""

import random

import pytest

from rig.boards.arduino import mega
from rig.boards.arduino.reports import ReportReader
from rig.boards.arduino.sealed_line import Counts, MegaStatus, frame, parse_status
from rig.boards.bpod.stream import STATUS_BYTES
from rig.sim import Device, ToHost
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import Run

TRIALS = {"stop.trials": "40"}


def ask(board, data, cycles=100):
    board.receive(data)
    items = board.run_until(board.cycle + cycles)
    return b"".join(item.data for item in items if isinstance(item, ToHost))


def unframed(data):
    return b"".join(ReportReader().read(data, 0))


def status_in(data):
    return parse_status(unframed(data))


@pytest.fixture
def sealed():
    board = Device("mega")
    assert ask(board, b"6", 1100) == b"5"
    assert status_in(ask(board, b"\xf1\0")) == MegaStatus(0, False, Counts())
    return board


def test_it_gives_the_firmwares_identity():
    assert mega.is_mega(ask(Device("mega"), bytes(32) + mega.IDENTIFY))


def test_frames_that_reach_a_board_just_reset_do_nothing():
    assert ask(Device("mega"), frame(7, b"S\x016G") + frame(8, b"F")) == b""


def test_a_frame_is_executed_once_however_it_is_cut(sealed):
    answer = b"".join(ask(sealed, bytes([byte])) for byte in frame(0, b"S\0"))
    assert unframed(answer)[:-STATUS_BYTES] == b"\x02\0"
    assert status_in(ask(sealed, frame(0, b"S\0"))) == MegaStatus(1, False, Counts())


def test_a_damaged_or_early_frame_is_not_executed_and_is_asked_for_again(sealed):
    assert status_in(ask(sealed, frame(1, b"G"))) == MegaStatus(0, True, Counts())
    damaged = frame(0, b"G").replace(b"G", b"F")
    assert status_in(ask(sealed, damaged)) == MegaStatus(0, True, Counts(damaged_frames=1))


def test_only_32_zeros_in_a_row_unseal_it(sealed):
    assert ask(sealed, bytes(30) + b"G") == b""  # 31, with the one that ends the seal
    ask(sealed, bytes(20))
    assert ask(sealed, bytes(12) + b"G") == b"\x01"


def test_a_session_records_a_mega_and_damaged_commands_change_no_choice(tmp_path):
    clean = Run(tmp_path / "clean", board="mega", settings=TRIALS).go()
    assert clean.info["board"]["maker"] == "Arduino Mega"
    assert not any(clean.info["quality"]["board"].values())

    run = Run(tmp_path / "damaged", board="mega", settings=TRIALS)
    write, draw, damaged = run.link.write, random.Random(1), []

    def damaging(data):
        if run.world.begun and draw.random() < 0.2:
            damaged.append(data)
            data = data[:3] + bytes([data[3] % 255 + 1]) + data[4:]
        write(data)

    run.link.write = damaging
    run.go()
    assert run.info["quality"]["reconnects"] == 0
    assert run.info["quality"]["board"]["damaged_frames"] == len(damaged) > 0
    assert list(run.trials.choice) == list(clean.trials.choice)


@pytest.mark.parametrize("seed", range(4))
def test_a_session_seals_the_line_again_after_resets_and_unpluggings(seed, tmp_path):
    faults = Faults(delay="20 ms", split=True, reset_every="30 s", unplug_every="30 s")
    run = Run(tmp_path, seed=seed, board="mega", faults=faults, settings=TRIALS).go()
    assert run.info["end_reason"] == "trials"
    assert run.info["quality"]["reconnects"] > 0
    assert pins.left_on(run.truth) == []
