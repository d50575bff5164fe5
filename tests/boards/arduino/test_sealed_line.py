"""The host's end of the Mega's sealed line. firmware/tests runs it against the firmware."""

import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.boards.arduino import mega, sealed_line
from rig.boards.arduino.sealed_line import Counts, FrameSender, MegaStatus
from rig.boards.bpod.stream import STATUS_BYTES, LinkError, SoftCode, StatusItem, StreamParser
from rig.boards.bpod.timeline import Timeline
from rig.errors import RigError
from rig.sim import Device, ToHost


def status(next_frame, *, resend=False, **counts):
    return MegaStatus(next_frame, resend, Counts(**counts))


@pytest.fixture
def line():
    line = FrameSender()
    line.send(b"", 0)
    line.hear(status(0), 0)
    return line


@pytest.mark.parametrize("profile", ["r0.5-v22", "r2.0-v22", "r2plus-v23"])
def test_a_bpod_answers_the_identity_question_as_a_plain_g(profile):
    board = Device(profile)
    board.receive(mega.IDENTIFY)
    reply = b"".join(item.data for item in board.run_until(50) if isinstance(item, ToHost))
    assert len(reply) == mega.identity_length(reply) == 1
    assert not mega.is_mega(reply)


def test_another_revision_of_the_firmware_is_told_how_to_update():
    assert mega.identity_length(b"R") == 5
    assert mega.is_mega(b"RIG" + bytes([mega.REVISION, 1]))
    with pytest.raises(RigError, match="rig firmware flash"):
        mega.is_mega(b"RIG\xee\x01")


def test_a_frame_is_as_the_manual_shows():
    assert sealed_line.frame(0, b"X").hex(" ") == "00 01 06 58 39 cb 69 24 00"


@settings(derandomize=True)
@given(st.integers(0, 1000), st.binary(max_size=sealed_line.MAX_PAYLOAD))
def test_a_frame_has_zeros_only_at_its_ends(number, payload):
    frame = sealed_line.frame(number, payload)
    assert len(frame) == len(payload) + 8
    assert [at for at, byte in enumerate(frame) if not byte] == [0, len(frame) - 1]


def test_a_status_is_read():
    item = struct.pack("<BBB6H", 3, 9, 1, 1, 2, 3, 4, 5, 600)
    assert len(item) == STATUS_BYTES
    assert sealed_line.parse_status(item) == MegaStatus(9, True, Counts(1, 2, 3, 4, 5, 600))


def test_no_frame_is_written_until_the_board_says_it_is_sealed():
    line = FrameSender()
    request = line.send(b"X", 0)
    assert line.send(b"R", 0) == b""
    assert line.poll(line.deadline) == request == b"\xf1\0"
    assert line.hear(status(0), 0.2) == sealed_line.frame(0, b"X") + sealed_line.frame(1, b"R")


def test_only_unconfirmed_frames_are_sent_again(line):
    line.send(b"A", 1)
    rest = line.send(b"B", 1) + line.send(b"C", 1)
    assert line.hear(status(1, resend=True), 1.01) == rest
    assert line.poll(1.02) == b""
    assert line.poll(line.deadline) == rest
    assert line.hear(status(3), 1.2) == b""
    assert (line.delivered, line.deadline, line.resends) == (True, math.inf, 2)


def test_a_long_write_is_given_its_time_on_the_wire(line):
    written = line.send(bytes(5000), 1)
    assert line.deadline == pytest.approx(
        1 + len(written) * 10 / mega.BAUD + sealed_line.RESEND_AFTER_S
    )


def test_steady_new_writes_do_not_put_off_a_resend(line):
    first = line.send(b"A", 1)
    line.send(b"B", 1.09)
    assert line.poll(1.11).startswith(first)


def test_frame_numbers_in_flight_never_wrap(line):
    written = b"".join(line.send(b"G", 1) for _ in range(300))
    assert written == b"".join(sealed_line.frame(n, b"G") for n in range(64))
    assert line.hear(status(2), 1) == sealed_line.frame(64, b"G") + sealed_line.frame(65, b"G")


def test_a_line_that_carries_nothing_fails_within_seconds(line):
    line.send(b"X", 0)
    with pytest.raises(LinkError, match="USB cable"):
        for _ in range(100):
            line.poll(line.deadline)
    assert 1 < line.deadline < 3


def test_a_confirmation_of_what_was_never_sent_is_refused(line):
    with pytest.raises(LinkError):
        line.hear(status(1), 0)


def test_counts_add_up_over_reconnections_and_leave_out_earlier_sessions():
    line = FrameSender()
    line.hear(status(0, watchdog_resets=4), 0)
    line.hear(status(0, overruns=5, watchdog_resets=4), 1)
    line.restart()
    line.hear(status(0, overruns=2, watchdog_resets=5), 2)
    line.restart()
    line.hear(status(0), 3)  # after a power cut
    assert line.counts == Counts(overruns=7, watchdog_resets=1)
    assert line.take_increases() == {"overruns": 7, "watchdog_resets": 1}
    assert line.take_increases() == {}


@pytest.mark.parametrize("cut", range(STATUS_BYTES + 2))
def test_a_status_item_may_straddle_the_change_from_replies_to_trials(cut):
    item = b"\x03\x01\x02" + b"\x03" * (STATUS_BYTES - 3)
    parser, data = StreamParser(66, sealed=True), b"\x01" + item + b"\x02\x07"
    replies, statuses = parser.replies(data[: max(cut, 1)])
    assert replies == b"\x01"
    assert [*statuses, *parser.items(data[max(cut, 1) :])] == [StatusItem(item), SoftCode(7)]


def test_a_refused_trial_is_named_as_such():
    parser = StreamParser(66, sealed=True)
    parser.start_expected = True
    with pytest.raises(LinkError, match="refused the trial"):
        list(parser.items(b"\0"))


@pytest.mark.parametrize("rate", [0.995, 1.005])
def test_an_hour_on_a_resonator_is_no_fault_and_the_hosts_moments_stay_in_place(rate):
    faults = []
    timeline = Timeline(100, faults.append, has_crystal=False)
    timeline.clock_was_reset(0.0)
    for second in range(0, 3600, 2):
        cycle = timeline.trial_start(second * 10**6 + 100, second / rate + 0.002)
        timeline.trial_end(cycle + 19_999, (second + 2) * 10**6, (second + 2) / rate + 0.002)
    assert faults == []
    assert timeline.seconds(3601 / rate) == pytest.approx(3601, abs=0.02)
