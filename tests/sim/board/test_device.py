"""The simulated board's interface, and its jumping from event to event."""

import tracemalloc
from dataclasses import replace

import pytest

from rig.boards.machine import EXIT, Condition, Counter, Message, State, Timer
from rig.boards.profiles import BOARDS
from rig.errors import InputError
from rig.sim import NEVER, Device, ToHost
from tests.sim.board.device_bench import Bench

DAY_CYCLES = 24 * 36_000_000


def test_unknown_profile_gets_a_suggestion():
    with pytest.raises(InputError, match=r"r2\.5-v23"):
        Device("r2.5v23")


def test_stimulus_for_a_missing_channel_is_refused():
    device = Device("r1.0-v22")
    for index in (-1, 3, 16):
        with pytest.raises(InputError, match=f"no digital input with index {index}"):
            device.set_input(index, 1)
    for module in (0, 4):
        with pytest.raises(InputError, match=f"no module port {module}"):
            device.receive_module(module, b"\1")


def test_running_to_a_past_cycle_does_nothing():
    device = Device("r2.5-v23")
    device.run_until(50)
    device.receive(b"G")
    assert device.run_until(50) == device.run_until(-3) == []
    assert (device.cycle, device.next_cycle()) == (50, 51)
    assert device.run_until(51) == [ToHost(cycle=51, data=b"\1")]


def test_running_for_ever_is_refused():
    with pytest.raises(InputError, match="NEVER"):
        Bench().device.run_until(NEVER)


@pytest.mark.parametrize("profile", ["r0.5-v22", "r2.5-v23"])
def test_only_cycles_with_work_are_announced(profile):
    bench = Bench(profile)
    assert bench.device.next_cycle() == NEVER
    bench.start(
        State("a", 500, {"Tup": "b", "Condition1": EXIT}, trigger_timers=[1]),
        State("b"),
        timers=[Timer(duration=1500, delay=200)],
        counters=[Counter("Port1In", 3)],
        conditions=[Condition("Port2", 1)],
    )
    start, times = bench.device.cycle, []
    while bench.device.next_cycle() != NEVER:
        times.append(bench.device.next_cycle() - start)
        bench.device.run_until(bench.device.next_cycle())
    assert times == [200, 500, 1700]


def test_zero_bytes_are_passed_in_one_jump():
    bench = Bench()
    start = bench.device.cycle
    bench.send(bytes(1_000_000) + b"G", 1)
    assert bench.device.next_cycle() == start + 1_000_001
    assert bench.run(1_000_000) == b"\1"


@pytest.mark.parametrize("profile", ["r1.0-v22", "r2.5-v23"])
def test_idle_month_loses_a_microsecond_at_each_wrap(profile):
    bench = Bench(profile)
    before_us = bench.stop()[2]
    bench.run(30 * DAY_CYCLES - 1)
    assert bench.stop()[2] - before_us == 30 * DAY_CYCLES * 100 - 603


def test_trial_time_and_tick_count_wrap_at_32_bits():
    bench = Bench()
    bench.start(State("a"))
    bench.run(2**32 + 6)
    bench.set("Port1", 1)
    assert bench.run(1) == bench.frame(7, "Port1In")
    assert bench.stop()[:2] == (7, 8)


def test_another_build_has_its_own_counts_codes_and_masks():
    hardware = replace(BOARDS["r2.0-v23"], timers=32, counters=2, conditions=3)
    bench = Bench("r2.0-v23", hardware)
    assert bench.device.hardware is hardware
    assert bench.send(b"H")[6:9] == bytes([32, 2, 3])
    bench.start(State("a", 9, {"Tup": EXIT}, trigger_timers=[32]), timers=[Timer(5)] * 32)
    assert bench.run(9).startswith(bench.frame(1, 148) + bench.frame(5, 180) + bench.frame(9, 186))


@pytest.mark.parametrize("counts", [{"timers": 33}, {"conditions": 98}])
def test_build_that_the_wire_cannot_describe_is_refused(counts):
    with pytest.raises(InputError, match="at most"):
        Device("r2.0-v23", replace(BOARDS["r2.0-v23"], **counts))


def test_trials_of_one_structure_keep_their_own_times_and_messages():
    bench = Bench()
    for cycles, sent in [(5, b"a"), (9, b"b"), (7, b"cde"), (6, b"fgh"), (5, b"a")]:
        state = State("a", cycles, {"Tup": EXIT}, {"Serial1": 3})
        bench.start(state, messages=[Message(1, 3, sent)])
        assert bench.to_modules() == [(1, sent)]
        assert bench.run(20).startswith(bench.frame(cycles, "Tup"))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_structures():
    bench = Bench()

    def held_after(numbers):
        for n in numbers:
            bench.send(bench.describe(State("a", outputs={"PWM1": n % 256, "PWM2": n // 256})))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, second = held_after(range(400)), held_after(range(400, 1200))
    finally:
        tracemalloc.stop()
    assert second < 1.5 * first
