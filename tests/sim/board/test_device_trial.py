"""Rules of a running trial that no recording pins down (docs/wire-protocol.md §7.2 to §7.7)."""

import pytest

from rig.boards.machine import BACK, EXIT, Condition, Counter, Message, State, Timer
from rig.sim import NEVER, Device
from tests.sim.board.device_bench import Bench


def enabling(bench, *names):
    return b"E" + bytes(name in names for name in bench.hardware.input_names)


def watching(bench, name, level):
    """Start a trial that exits on one condition, and say whether it is met at once."""
    bench.start(State("a", 0, {"Condition1": EXIT}), conditions=[Condition(name, level)])
    return bench.run(1).startswith(bench.frame(1, "Condition1"))


def test_disabled_input_reads_0_at_a_start_whatever_its_level():
    bench = Bench()
    bench.send(enabling(bench))
    bench.set("Port1", 1)
    assert watching(bench, "Port1", 0)


def test_input_enabled_in_a_trial_reports_its_level():
    bench = Bench()
    bench.send(enabling(bench))
    bench.set("Port1", 1)
    bench.start(State("a"))
    assert bench.send(enabling(bench, "Port1")) == b"\1" + bench.frame(1, "Port1In")


def test_serial_channel_keeps_its_latched_level_into_the_next_trial():
    bench = Bench()
    bench.send(b"V\0\1")
    assert not watching(bench, "Serial1", 1)
    assert bench.send(b"V\0\1").startswith(bench.frame(2, "Condition1"))
    assert watching(bench, "Serial1", 1)


def test_latch_cannot_reach_a_timers_condition_input():
    bench = Bench()
    assert not watching(bench, "GlobalTimer1", 1)
    assert bench.send(bytes([ord("V"), len(bench.hardware.inputs), 1])) == b""


def test_condition_on_a_level_above_1_is_never_met():
    bench = Bench()
    bench.set("Port1", 1)
    assert not watching(bench, "Port1", 2)


def test_soft_code_at_time_0_surfaces_at_time_1():
    bench = Bench()
    bench.send(bench.describe(State("a")) + b"R~\0", 3)
    assert bench.run(1) == bench.frame(1, "SoftCode1")


def test_start_forgets_a_stored_soft_code():
    bench = Bench()
    bench.send(bench.describe(State("a")) + b"R~\0", 3)
    assert len(bench.send(b"XR")) == 19 + 8


@pytest.mark.parametrize(("profile", "codes"), [("r2.0-v22", [75 + 254 - 256]), ("r2.0-v23", [])])
def test_soft_code_255_is_none_and_254_overflows_on_version_22(profile, codes):
    bench = Bench(profile)
    bench.start(State("a"))
    assert bench.send(b"~\xff~\xfe") == b"".join(bench.frame(2, code) for code in codes)


@pytest.mark.parametrize(("profile", "heard"), [("r1.0-v22", True), ("r1.0-v23", False)])
def test_module_1_has_a_share_at_power_on_only_on_version_22(profile, heard):
    device = Device(profile)
    device.receive(b"R")
    device.run_until(2)
    device.receive_module(1, b"\1")
    assert device.run_until(9) == [(3, b"\1\1\0\1\0\0\0")] * heard


def test_type_1_leaves_module_bytes_waiting():
    bench = Bench("r0.5-v23")
    bench.start(State("a"))
    bench.device.receive_module(2, b"\1")
    assert bench.run(1) == b""
    assert bench.device.next_cycle() == NEVER
    assert bench.send(b"XJ\1\1")[19:] == b"\1"


def test_restart_resets_counters():
    bench = Bench()
    bench.start(State("a"), counters=[Counter("SoftCode1", 2)])
    bench.send(b"~\0R")
    assert bench.send(b"~\0") == bench.frame(8, "SoftCode1")


def test_trial_end_resets_counters_as_a_revived_trial_shows():
    bench = Bench()
    bench.start(State("a"), counters=[Counter("SoftCode1", 2)])
    bench.send(b"~\0X~\0")
    assert bench.send(b"$\1~\0") == bench.frame(3, "SoftCode1")


def test_revived_trial_exits_again():
    bench = Bench()
    bench.start(State("a", 5, {"Tup": EXIT}))
    bench.run(50)
    assert bench.send(b"$\1").startswith(bench.frame(6, "Tup") + b"\1\1\xff")


def test_resuming_a_running_trial_changes_nothing():
    bench = Bench()
    bench.start(State("a", 50, {"Tup": EXIT}))
    assert bench.run(30) + bench.send(b"$\1", 19) == b""
    assert bench.run(1).startswith(bench.frame(50, "Tup"))


def test_pause_before_the_first_state_delays_the_start_time():
    bench = Bench()
    assert bench.send(bench.describe(State("a", 5, {"Tup": EXIT})) + b"R$\0", 100) == b"\1"
    assert bench.send(b"$\1", 6)[8:].startswith(bench.frame(5, "Tup"))


def test_machine_loaded_in_a_pause_takes_over_at_the_same_state_and_time():
    bench = Bench()
    bench.start(State("a", 500, {"Tup": EXIT}, trigger_timers=[1]), timers=[Timer(5, delay=10)])
    bench.send(b"$\0" + bench.describe(State("a", 20, {"Tup": EXIT})))
    bench.send(b"$\1", 1)
    assert bench.device.next_cycle() == bench.device.cycle + 19
    assert bench.run(19).startswith(bench.frame(20, "Tup"))


def test_back_without_its_flag_leads_to_a_dark_state_that_is_never_left():
    bench = Bench()
    bench.start(State("a", 5, {"Tup": BACK}, {"Valve1": 1}), back_signal=False)
    assert bench.run(100) == bench.frame(5, "Tup")
    assert bench.changes() == [("Valve1", 0)]


@pytest.mark.parametrize(("profile", "reported"), [("r2.0-v22", 10), ("r2.0-v23", 16)])
def test_too_many_events_in_a_cycle_are_cut_short(profile, reported):
    bench = Bench(profile)
    state = State("a", 0, {"GlobalTimer11_Start": EXIT}, trigger_timers=range(1, 17))
    bench.start(state, timers=[Timer(50)] * 16)
    frame = bench.frame(1, *(f"GlobalTimer{n + 1}_Start" for n in range(reported)))
    sent = bench.run(1)
    assert sent.startswith(frame)
    assert len(sent) - len(frame) == (19 if reported > 10 else 0)


def test_timer_sends_no_message_for_254_or_255_but_does_for_0():
    bench = Bench()
    timers = [Timer(5, 1, "Serial1", 254, 0), Timer(5, 1, "Serial2", 253, 255)]
    bench.start(State("a", trigger_timers=[1, 2]), timers=timers)
    bench.run(10)
    assert bench.to_modules() == [(2, b"\xfd"), (1, b"\0")]


def test_wide_values_beyond_a_byte_do_no_harm():
    bench = Bench("r2plus-v23")
    outputs = {"PWM1": 300, "BNC1": 256, "Serial1": 256, "SoftCode": 258, "Flex1": 9}
    timers = [Timer(5, channel="SoftCode", on_value=259)]
    assert bench.start(State("a", 0, {}, outputs, [1]), timers=timers)[9:] == b"\2\3\2\2"
    assert (bench.changes(), bench.to_modules()) == ([("BNC1", 1), ("PWM1", 255)], [])


def test_transition_with_an_index_beyond_its_table_does_nothing():
    bench = Bench()
    state = State("a", 0, {"GlobalTimer16_Start": EXIT}, trigger_timers=[1])
    description = bench.describe(state, timers=[Timer(5)], run_asap=True)
    # Timer index 16 would have the code of the first timer's end.
    assert description.count(b"\1\x0f\1") == 1
    bench.send(description.replace(b"\1\x0f\1", b"\1\x10\1"), 3)
    assert bench.run(10) == bench.frame(5, "GlobalTimer1_End")


def test_counter_of_255_is_unused():
    bench = Bench()
    description = bench.describe(State("a"), counters=[Counter(None, 0)], run_asap=True)
    assert len(bench.send(description.replace(b"\xfe", b"\xff"))) == 9


def test_description_without_messages_leaves_the_libraries_alone():
    bench = Bench()
    bench.send(bench.describe(State("a"), messages=[Message(1, 3, b"z")]))
    bench.start(State("b", outputs={"Serial1": 3}))
    assert bench.to_modules() == [(1, b"z")]


def sync_times(bench, choice, *states):
    """The trial times at which BNC1 changes, in 2,500 cycles of a trial and after its `X`."""
    bench.send(b"K" + bytes(choice) + bench.describe(*states or [State("a")]))
    start = bench.device.cycle + 2
    bench.send(b"R" + bytes(2500) + b"X", 2600)
    line = bench.output("BNC1")
    return [(item[0] - start, item[2]) for item in bench.items if item[1] == line]


@pytest.mark.parametrize(
    ("profile", "mode", "changes"),
    [
        ("r2.0-v23", 2, [(0, 1), (1000, 0), (2000, 1), (2500, 0)]),
        ("r2.0-v22", 2, [(0, 1), (2500, 0)]),
        ("r2.0-v23", 3, [(0, 1), (2500, 0)]),
        ("r0.5-v23", 1, []),
    ],
)
def test_sync_line_follows_its_mode(profile, mode, changes):
    bench = Bench(profile)
    states = State("a", 1000, {"Tup": "b"}), State("b")
    assert sync_times(bench, (bench.output("BNC1"), mode), *states) == changes


def test_sync_bit_rests_while_no_line_is_chosen():
    bench = Bench()
    assert sync_times(bench, (255, 1), State("a", 5, {"Tup": "b"}), State("b")) == []
    bench.send(b"X")
    assert sync_times(bench, (bench.output("BNC1"), 0)) == [(0, 1), (2500, 0)]


def test_valve_cannot_be_the_sync_line():
    bench = Bench()
    bench.send(bytes([ord("K"), bench.output("Valve1"), 0]))
    bench.start(State("a"))
    assert bench.changes() == []


def test_former_sync_line_keeps_its_level_until_a_state_writes_it():
    bench = Bench()
    bench.send(bytes([ord("K"), bench.output("PWM1"), 0]))
    bench.start(State("a", 50, {"Tup": "b"}), State("b"))
    bench.send(b"K\xff\0", 49)
    assert bench.changes() == []
    bench.run(1)
    assert bench.changes() == [("PWM1", 0)]


def test_condition_on_an_input_that_does_not_exist_is_never_met():
    bench = Bench()
    state, last = State("a", 0, {"Condition1": EXIT}), len(bench.hardware.condition_inputs) - 1
    description = bench.describe(state, conditions=[Condition("GlobalTimer16", 0)], run_asap=True)
    assert bench.send(description)[9:].startswith(bench.frame(1, "Condition1"))
    assert len(bench.send(description.replace(bytes([last, 0]), bytes([last + 1, 0])))) == 9


def test_queued_description_is_loaded_only_once():
    bench = Bench()
    bench.start(State("a"))
    bench.send(bench.describe(State("a"), messages=[Message(1, 3, b"z")]) + b"XU\1\3>XU\1\3")
    assert bench.to_modules() == [(1, b"z"), (1, b"\3")]
