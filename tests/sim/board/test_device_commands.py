"""Rules for commands, freezes and descriptions that no recording pins down.

Sections are those of docs/wire-protocol.md.
"""

import struct

import pytest

from rig.boards.machine import EXIT, State
from rig.boards.profiles import BOARDS
from rig.sim import NEVER, Device, Output, ToHost
from tests.sim.board.device_bench import Bench

WRAP_US = 2**32
BOARDS_THAT_QUEUE = [
    name for name, hardware in BOARDS.items() if hardware.capabilities.queues_trials
]

# §3


@pytest.mark.parametrize("profile", BOARDS)
def test_only_type_3_valves_wait_for_the_handshake(profile):
    device = Device(profile)
    valve = device.hardware.output_names.index("Valve1")
    device.receive(bytes([ord("O"), valve, 1]) + b"6")
    opened = 1002 if device.hardware.machine_type == 3 else 1
    assert [i for i in device.run_until(2000) if type(i) is Output] == [(opened, valve, 1)]


@pytest.mark.parametrize("profile", BOARDS)
def test_value_above_1_opens_a_valve_only_on_types_3_and_4(profile):
    bench = Bench(profile)
    bench.send(bytes([ord("O"), bench.output("Valve2"), 2]))
    assert bench.changes() == [("Valve2", 1)] * (bench.hardware.machine_type >= 3)


# §4


def test_reading_an_input_ignores_its_latch_and_its_neighbours():
    bench = Bench()
    bench.start(State("a"))
    bench.set("Port2", 1)
    bench.send(bytes([ord("V"), bench.input("Port1"), 1]))
    assert bench.send(b"I%cI%c" % (bench.input("Port1"), bench.input("Port2"))) == b"\0\1"


def test_flex_types_are_stored_on_type_4_and_unknown_elsewhere():
    assert Bench("r2plus-v23").send(b"Q\0\1\2\3q") == b"\1\0\1\2\3"
    assert Bench("r2.5-v23").send(b"qQGGGG") == b"\1" * 4


def test_disabled_flex_channel_gives_no_events():
    bench = Bench("r2plus-v23")
    bench.start(State("a"))
    bench.set("Flex1", 1)
    assert bench.send(b"I%c" % bench.input("Flex1")) == b"\0"


def test_missing_module_gets_nothing_and_its_payload_is_taken_as_commands():
    bench = Bench("r1.0-v22")
    assert (
        bench.send(b"T\0\1G" + b"T\4\1G" + b"U\0\1" + b"U\4\1" + b"T\3\1G" + b"T\1\1G") == b"\1\1"
    )
    assert bench.to_modules() == [(3, b"G"), (1, b"G")]


def test_library_command_waits_for_its_last_byte():
    bench = Bench()
    assert [bench.send(bytes([byte])) for byte in b"L\1\2\7\1a\xff\2bc"] == [b""] * 9 + [b"\1"]
    bench.send(b"U\2\7U\2\xffU\1\7")
    assert bench.to_modules() == [(2, b"a"), (2, b"bc"), (1, b"\7")]


@pytest.mark.parametrize(
    ("profile", "answer", "record", "left"),
    [
        ("r1.0-v22", b"A\1\0\0\0\1n\0rest", b"\1\1\0\0\0\1n\0", b"rest"),
        ("r1.0-v23", b"A\1\0\0\0\1n\0rest", b"\1\1\0\0\0\1n\0", b""),
        ("r1.0-v22", b"A\1\0\0\0\0\1V\0\7", b"\1\1\0\0\0\0\1V\0", b"\7"),
        ("r1.0-v23", b"A\1\0\0\0\0\1?\0\7", b"\1\1\0\0\0\0\1?\0", b""),
        ("r1.0-v23", b"A\1\0\0\0", b"\1\1\0\0\0\0\0", b""),
        ("r1.0-v23", b"A\1\0\0", b"\0", b""),
        ("r1.0-v23", b"B\1\0\0\0\1n\0", b"\0", b""),
    ],
)
def test_probe_reports_what_a_module_answered(profile, answer, record, left):
    bench = Bench(profile)
    bench.send(b"M")
    bench.device.receive_module(3, answer)
    assert bench.run(200) == b"\0\0" + record
    assert bench.send(b"J\2\1") == left


def test_relay_command_drops_stale_bytes():
    bench = Bench()
    for module, data in [(1, b"ab"), (2, b"kept"), (3, b"c")]:
        bench.device.receive_module(module, data)
    assert bench.send(b"J\0\1J\1\1J\2\1") == b"kept"


def test_relay_rests_in_a_trial_and_resumes_in_the_cycle_of_its_end():
    bench = Bench()
    bench.send(b"J\1\1")
    bench.start(State("a", 2, {"Tup": EXIT}))
    bench.device.receive_module(2, b"\x70\x71\x72")
    assert bench.run(1) == b""
    assert bench.run(1)[7 + 19 :] == b"\x72"


def test_relay_waits_for_a_body_and_one_cycle_more():
    bench = Bench("r2.5-v23")
    description = bench.describe(State("a"))
    bench.send(b"J\1\1" + description[:8])
    bench.device.receive_module(2, b"abc")
    assert bench.run(50) + bench.send(description[8:], 1) == b""
    assert bench.run(1) == b"abc"


# §7.1: freezes


def test_freeze_does_not_count_towards_the_probes_ticks():
    device = Device("r1.0-v22")
    device.receive(b"M6")
    assert device.run_until(2000)[-1] == ToHost(1102, b"\0\0\0")


def test_discovery_byte_that_fell_due_in_a_freeze_comes_in_the_next_tick():
    device = Device("r2.0-v23")
    device.receive(b"S")
    assert device.run_until(2999) == []
    device.receive(b"\7")
    assert device.run_until(4010) == [(3000, b"\2\7"), (3001, b"\xde"), (4010, b"\xde")]


def test_pulse_within_a_freeze_is_lost():
    bench = Bench()
    bench.start(State("a"))
    bench.send(b"S", 5)
    for name, level in [("Port1", 1), ("Port2", 1), ("Port1", 0)]:
        bench.set(name, level)
        assert bench.run(100) == b""
    assert bench.send(b"\7") == b"\2\7" + bench.frame(1, "Port2In")


# §7.8


@pytest.mark.parametrize("profile", BOARDS)
def test_wrap_during_a_handshake_makes_times_long_unless_the_counter_restarts(profile):
    device = Device(profile)
    device.skip_us(WRAP_US - 50_000)
    device.run_until(10)
    device.receive(b"6\0X")
    session_us = struct.unpack("<Q", device.run_until(2000)[-1].data[-8:])[0]
    restarts = device.hardware.version == 23 and device.hardware.machine_type >= 3
    assert session_us == 200 + (0 if restarts else WRAP_US - 1)


@pytest.mark.parametrize("profile", ["r2.0-v22", "r2.0-v23"])
def test_whole_turn_of_the_counter_within_a_freeze_goes_unnoticed(profile):
    bench = Bench(profile)
    before_us = bench.stop()[2]
    bench.send(b"S", 50_000_000)
    bench.send(b"\0", 9)
    assert bench.stop()[2] - before_us == 50_000_010 * 100 - WRAP_US


@pytest.mark.parametrize(("profile", "counted"), [("r2.0-v22", 0), ("r2.0-v23", 1)])
def test_incomplete_body_holds_up_the_background_wrap_check(profile, counted):
    bench = Bench(profile)
    before_us, start = bench.stop()[2], bench.device.cycle
    bench.start(State("a"))
    description = bench.describe(State("a"))
    bench.send(description[:8])
    for piece in (b"", description[8:], b"", b""):  # one turn in the wait, and one after it
        bench.device.skip_us(WRAP_US // 2)
        bench.send(piece)
    elapsed_us = bench.stop()[2] - before_us
    assert elapsed_us == (bench.device.cycle - start) * 100 + (1 + counted) * (WRAP_US - 1)


# §8


@pytest.mark.parametrize("profile", BOARDS_THAT_QUEUE)
def test_body_times_out_10000_cycles_after_its_last_byte(profile):
    bench = Bench(profile)
    description = bench.describe(State("a"), run_asap=True)
    assert bench.send(description[:6], 10_000) + bench.send(description[6:7], 10_000) == b""
    assert bench.run(1) == b"\1"


def test_header_alone_times_out():
    bench = Bench()
    assert bench.send(b"C\1\1\x20\0", 10_000) == b""
    assert bench.run(1) == b"\1"


@pytest.mark.parametrize("profile", ["r0.5-v22", "r0.5-v23"])
def test_type_1_waits_for_ever_for_a_body(profile):
    bench = Bench(profile)
    description = bench.describe(State("a"), run_asap=True)
    assert bench.send(description[:8], 100_000) == b""
    assert bench.device.next_cycle() == NEVER
    assert bench.send(description[8:], 1) == b"\1"


@pytest.mark.parametrize("profile", BOARDS)
def test_body_sent_when_idle_freezes_all_but_the_newest_boards(profile):
    bench = Bench(profile)
    description = bench.describe(State("a"))
    before = bench.stop()[1]
    bench.send(description[:8], 500)
    bench.send(description[8:], 1)
    assert bench.stop()[1] - before == (502 if profile in ("r2.5-v23", "r2plus-v23") else 2)


def test_overlong_body_is_taken_as_commands_and_never_acknowledged_as_received():
    bench = Bench()
    assert bench.send(b"C\0\1" + struct.pack("<H", 49_999) + b"G" * 49_999 + b"S\7") == b"\2\7"
    assert bench.send(b"C\0\1" + struct.pack("<H", 50_000) + b"S\7R", 3) == b"\2\7\0"


def test_loading_goes_by_structure_and_finds_old_bytes_beyond_a_short_body():
    bench = Bench()
    bench.send(bench.describe(State("a", 7, {"Tup": EXIT})))
    bench.send(b"C\1\1\0\0", 2)
    assert bench.run(7).startswith(bench.frame(7, "Tup"))


def test_start_with_no_description_runs_a_state_that_is_never_left():
    device = Device("r1.0-v22")
    device.receive(b"R")
    assert device.run_until(2) == [ToHost(2, struct.pack("<Q", 200))]
    device.set_input(4, 1)
    assert device.run_until(100) == [ToHost(3, b"\1\1\x3c\1\0\0\0")]


def test_stop_at_power_on_starts_nothing():
    device = Device("r2.5-v23")
    device.receive(b"X")
    assert device.run_until(100) == [ToHost(1, b"\1\1\xff" + struct.pack("<IIQ", 0, 0, 100))]


def test_version_22_reads_no_extras():
    bench = Bench("r2.0-v22")
    body = bench.describe(State("a", outputs={"Serial1": 3}))[5:] + b"\1L\0\1\3\1z\0"
    bench.send(b"C\1\1" + struct.pack("<H", len(body)) + body)
    assert bench.to_modules() == [(1, b"\3")]
