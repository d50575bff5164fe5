"""The host's reading of a sealed Mega's frames. firmware/tests runs it against the firmware."""

import math

import pytest

from rig.boards.arduino import mega, reports
from rig.boards.arduino.reports import ReportReader
from rig.boards.bpod.stream import LinkError
from rig.errors import RigError
from rig.sim.board.mega.sealed_reports import report_frame
from rig.sim.faults import Faults
from tests import truth as pins
from tests.session.running import Run

AWKWARD = b"\x7e\x7d\xde\xde\0\x5e"


def read(reader, data, now=0.0):
    return b"".join(reader.read(data, now))


@pytest.fixture
def reader():
    reader = ReportReader()
    assert read(reader, report_frame(0, b"abc")) == b"abc"
    return reader


def test_a_frame_is_as_the_manual_shows():
    assert report_frame(15, b"\x02\x7e").hex(" ") == "7e 0f 00 02 7d 5e f3 f1 ac fc 7e"


def test_frames_are_read_however_they_are_cut(reader):
    data = report_frame(3, AWKWARD) + b"\xde" + report_frame(9, b"z")
    assert b"".join(read(reader, bytes([byte])) for byte in data) == AWKWARD + b"z"
    assert (reader.mishaps, reader.deadline) == (0, math.inf)


def test_no_damaged_byte_gets_through_and_each_is_asked_for_again():
    whole = report_frame(3, AWKWARD)
    for at in range(1, len(whole)):
        for wrong in [b"", *(bytes([byte]) for byte in range(256) if byte != whole[at])]:
            reader = ReportReader()
            read(reader, report_frame(0, b"abc"))
            got = read(reader, whole[:at] + wrong + whole[at + 1 :])
            if not got:
                assert reader.request(reports.HALF_FRAME_S) == b"\xf2\x03\0"
            assert got + read(reader, whole) == AWKWARD


def test_a_missing_frame_is_asked_for_once_and_again_only_after_a_while(reader):
    assert read(reader, report_frame(5, b"f"), 1) == b""
    assert reader.request(1) == b"\xf2\x03\0"
    assert read(reader, report_frame(6, b"g"), 1.01) == reader.request(1.01) == b""
    assert reader.request(reader.deadline) == b"\xf2\x03\0"
    assert read(reader, report_frame(1, b"bcdefg") * 2, 1.2) == b"defg"
    assert (reader.mishaps, reader.deadline) == (1, math.inf)


@pytest.mark.parametrize("position", [3 + reports.HELD_BYTES, 40_000])
def test_a_loss_that_the_board_cannot_make_good_is_a_break(reader, position):
    with pytest.raises(LinkError, match="were lost"):
        read(reader, report_frame(position, b"x"))


def test_a_restart_is_named_after_the_boards_last_words_are_read(reader):
    assert read(reader, report_frame(3, b"1") + b"\xde\xde") == b"1"
    with pytest.raises(LinkError, match="restarted"):
        read(reader, b"\xde")


def test_a_session_on_a_line_that_damages_the_boards_bytes_loses_nothing(tmp_path):
    faults = Faults(corrupt="0.3 %", split=True, delay="2 ms")
    run = Run(tmp_path, board="mega", faults=faults, settings={"stop.trials": "100"}).go()
    quality = run.summary.quality
    assert quality.reconnects == 0 and quality.board["damaged_reports"] > 20
    seen = pins.journalled_edges(tmp_path, run.truth)
    assert len(seen) > 400 and seen == pins.true_edges(run.truth)[: len(seen)]


def test_firmware_at_another_baud_rate_is_told_to_be_flashed_again(tmp_path):
    run = Run(tmp_path, board="mega")
    hear = run.link.read
    run.link.write = lambda data: None  # framing errors, which the board drops
    run.link.read = lambda deadline: hear(deadline).replace(b"\xde", b"\xff")
    with pytest.raises(RigError, match=r"rig firmware flash.*again if an earlier Rig"):
        run.go()


def test_an_earlier_revision_that_can_be_heard_is_told_to_be_flashed_again(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(mega, "REVISION", 1)
        run = Run(tmp_path, board="mega")
    with pytest.raises(RigError, match=r"has revision 1 .* `rig firmware flash`"):
        run.go()
