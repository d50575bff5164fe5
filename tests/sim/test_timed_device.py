"""A simulated board that takes time to load, to cross USB, and to write to a deaf host."""

from itertools import pairwise

import pytest

from rig.boards.bpod.encode import encode
from rig.boards.machine import EXIT, Machine, State
from rig.sim import Device, Output, ToHost
from rig.sim.board.timing import Timing
from rig.sim.timed_device import TimedDevice


def greeted(profile="r2.5-v23", **timing):
    board = TimedDevice(profile, None, Timing(**timing))
    board.receive(b"6")
    board.run_until(2000)
    return board


def start(board, states):
    command = encode(Machine(states), board.hardware, run_asap=True)
    board.receive(command)
    return len(command) - 5


def run(board, cycles):
    return board.run_until(board.cycle + cycles)


def changes(items):
    return [item.cycle for item in items if isinstance(item, Output)]


def heard(items):
    return b"".join(item.data for item in items if isinstance(item, ToHost))


def lit(cycles, spare_states=0):
    spare = [State(f"s{n}") for n in range(spare_states)]
    return [State("lit", cycles, {"Tup": EXIT}, {"PWM1": 255}), *spare]


@pytest.mark.parametrize("profile", ["r1.0-v22", "r2.0-v22", "r2.5-v23"])
@pytest.mark.parametrize("spare_states", [0, 60])
def test_the_gap_between_trials_grows_with_the_description(profile, spare_states):
    board = greeted(profile, load="0.2 ms", load_per_kb="10 ms")
    start(board, lit(500))
    items = run(board, 100)
    size = start(board, lit(100, spare_states))
    on, off, on_again, off_again = changes(items + run(board, 1000))
    assert (off - on, off_again - on_again) == (500, 100)
    assert on_again - off == 1 + round(2 + size / 10)


def test_an_edge_during_a_load_is_lost_and_the_next_is_not():
    board = greeted(load="5 ms")
    port, codes = board.hardware.input_names.index("Port1"), board.hardware.event_codes
    board.receive(b"E" + bytes([1] * len(board.hardware.inputs)))
    start(board, lit(500))
    run(board, 20)
    assert board.loading
    board.set_input(port, 1)
    assert len(heard(run(board, 100))) == 9  # the acknowledgement and the start time
    board.set_input(port, 0)
    assert heard(run(board, 5))[:3] == bytes([1, 1, codes["Port1Out"]])


def test_usb_delays_each_way_and_gathers_bytes_into_packets():
    board = greeted(usb_delay="4 ms")
    board.receive(b"HHH")
    packets = run(board, 200)
    ideal = Device("r2.5-v23")
    ideal.receive(b"HHH")
    assert heard(packets) == heard(ideal.run_until(10))
    assert (packets[0].cycle, len(packets[0].data), len(packets)) == (2001 + 2 * 40, 64, 2)


def dripping(profile):
    """A board that sends an event every 10 ms, each time that its valve opens or shuts."""
    board = greeted(profile)
    shut = State("shut", 100, {"Tup": "open"})
    start(board, [State("open", 100, {"Tup": "shut"}, {"Valve1": 1}), shut])
    run(board, 50)
    board.set_host_reading(False)
    return board


def test_a_due_stops_with_its_valve_open_until_the_host_reads_and_drops_nothing():
    board = dripping("r1.0-v22")
    assert [item.value for item in run(board, 1_000_000)] == [0, 1]
    board.set_host_reading(True)
    items = run(board, 150)
    assert changes(items) == [board.cycle - 149, board.cycle - 49]
    data = heard(items)
    times = [int.from_bytes(data[at + 3 : at + 7], "little") for at in range(0, len(data), 7)]
    assert (times, board.dropped_bytes) == ([100, 200, 300, 400], 0)


@pytest.mark.parametrize(("profile", "wait"), [("r2.0-v22", 700), ("r2.5-v23", 1200), ("mega", 0)])
def test_other_boards_wait_once_at_most_and_then_drop_bytes(profile, wait):
    board = dripping(profile)
    cycles = changes(run(board, 10_000))
    lengths = sorted(after - before for before, after in pairwise(cycles))
    assert lengths[-2:] == [100, 100 + wait]
    assert board.dropped_bytes > 7 * 70
