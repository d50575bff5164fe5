"""The parser and the tracker, on the vendor firmware's own bytes and on arbitrary ones."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.boards.bpod.encode import EncodedLayout
from rig.boards.bpod.stream import End, EventFrame, LinkError, SoftCode, Start, StreamParser
from rig.boards.bpod.tracker import Program, Tracker
from rig.boards.machine import EXIT, Machine, State
from rig.boards.profiles import BOARDS
from tests.recordings import RECORDINGS, machine_of

R2 = BOARDS["r2.5-v23"]
FOLLOWABLE = ("handover-", "vi-rewarded", "vi-broken-hold", "vi-queued-session")
RECORDED = [each for each in RECORDINGS if each["name"].startswith(FOLLOWABLE)]


def parser(**flags):
    made = StreamParser(R2.capabilities.events_per_cycle)
    vars(made).update(flags)
    return made


@pytest.mark.parametrize("recording", RECORDED, ids=lambda r: f"{r['name']}-{r['profile']}")
def test_states_worked_out_from_recorded_events_have_the_recorded_outputs(recording):
    hardware = BOARDS[recording["profile"]]
    layouts = [EncodedLayout(machine_of(each), hardware) for each in recording["machines"]]
    first_sent = next(c for c, kind, *data in recording["stimuli"] if str(data[0]).startswith("43"))
    stream = parser(start_expected=True)
    tracker = Tracker(hardware, range(hardware.serial_channels, len(hardware.inputs)))
    checked = 0
    for cycle, data in recording["to_host"]:
        for item in stream.items(bytes.fromhex(data)) if cycle >= first_sent else ():
            if type(item) is Start:
                layout = layouts.pop(0)
                tracker.start(Program(layout, layout.times))
                stream.start_expected = bool(layouts)
            elif type(item) is EventFrame:
                tracker.follow(item.codes, item.cycle)
                stream.exit_expected = tracker.exited
            if type(item) in (Start, EventFrame) and not tracker.exited:
                pins = {
                    hardware.output_names[i]: v for c, i, v in recording["outputs"] if c <= cycle
                }
                wanted = layout.machine.states[tracker.state].outputs
                assert {name for name, value in pins.items() if value} == set(wanted) - {"SoftCode"}
                checked += 1
    assert checked > 3
    assert not layouts


items = st.one_of(
    st.builds(SoftCode, st.integers(0, 255)),
    st.builds(EventFrame, st.binary(min_size=1, max_size=10), st.integers(0, 2**32 - 1)),
)


def as_bytes(item):
    if type(item) is SoftCode:
        return bytes([2, item.value])
    return bytes([1, len(item.codes)]) + item.codes + item.cycle.to_bytes(4, "little")


@given(st.integers(0, 2**48), st.lists(items, max_size=20), st.data())
def test_items_come_out_the_same_however_the_bytes_are_cut(clock_us, sent, data):
    stream = b"\x01" + clock_us.to_bytes(8, "little") + b"".join(map(as_bytes, sent))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=12)))
    reader = parser(start_expected=True)
    pieces = (stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True))
    assert [item for piece in pieces for item in reader.items(piece)] == [Start(clock_us), *sent]


nearly_right = st.lists(st.sampled_from([b"\x01", b"\x02", b"\xff", b"\0"]) | st.binary(max_size=4))


@given(nearly_right, st.booleans(), st.booleans())
def test_arbitrary_bytes_give_items_or_a_link_error_and_never_pile_up(pieces, stopping, started):
    machine = Machine([State("a", 5, {"Tup": "b", "Port1In": "b"}), State("b", 0, {"Tup": EXIT})])
    layout, tracker = EncodedLayout(machine, R2), Tracker(R2, [9])
    tracker.start(Program(layout, layout.times))
    reader = parser(start_expected=True, stopping=stopping)
    with contextlib.suppress(LinkError):
        for piece in [b"\x01" + bytes(8) * started, *pieces]:
            for item in reader.items(piece):
                if type(item) is EventFrame:
                    tracker.follow(item.codes, item.cycle)
            assert len(reader._rest) < 6 + R2.capabilities.events_per_cycle
    assert tracker.state in (0, 1, layout.exit)


END = b"\x01\x01\xff" + bytes(8) + (500).to_bytes(8, "little")


def test_start_time_that_looks_like_an_end_packet_is_told_by_the_ninth_byte():
    lookalike = b"\x01\x01\xff" + bytes(5)
    started = parser(start_expected=True, stopping=True).items(b"\x01" + lookalike + END)
    assert list(started) == [Start(0xFF0101), End(0, 500)]
    assert list(parser(start_expected=True, stopping=True).items(b"\x01" + END)) == [End(0, 500)]


def test_zero_byte_from_a_module_is_not_taken_for_the_end():
    data = b"\x01" + bytes(8) + b"\x01\x01\xff\x07\0\0\0"
    assert list(parser(start_expected=True).items(data))[1:] == [EventFrame(b"\xff", 7)]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([(["Port1In"], 3), (["Port1Out"], 3)], "out of order"),
        ([(["Port1In"], 3), (["Port1In"], 4)], "twice"),
        ([(["Port2In"], 3)], "cannot happen"),
        ([(["Condition1"], 3)], "cannot happen"),
        ([(["Tup"], 49)], "state timer"),
        ([(["Port1In"], 50)], "state timer"),
        ([(["Port1In"], 51)], "state timer"),
    ],
)
def test_what_a_board_cannot_have_sent_is_refused(frames, cause):
    layout, tracker = EncodedLayout(Machine([State("a", 50, {"Tup": EXIT})]), R2), Tracker(R2, [9])
    tracker.start(Program(layout, layout.times))
    with pytest.raises(LinkError, match=cause):
        for names, cycle in frames:
            tracker.follow(bytes(map(R2.event_codes.get, names)), cycle)
