"""Where the firmware is safer than a Bpod. These run on the core with sanitizers."""

import random
from dataclasses import replace

import pytest
from msgspec import structs

from firmware.harness.host import HostCore
from firmware.tests.client import CYCLE_S, Client
from firmware.tests.machines import RELEASE, demanding_task, handed_over, largest, opening
from rig.boards.arduino import mega, sealed_line
from rig.boards.arduino.mega import HARDWARE
from rig.boards.bpod.encode import encode
from rig.boards.machine import BACK, EXIT, Condition, Counter, Machine, State, Timer
from rig.sim import Output

LIMIT = round(mega.VALVE_LIMIT_S / CYCLE_S)
REST = round(mega.VALVE_REST_S / CYCLE_S)
BIGGER = replace(HARDWARE, max_states=256)


def run_now(machine, hardware=HARDWARE):
    return encode(machine, hardware, run_asap=True)


def with_byte(command, at, byte):
    return command[:at] + bytes([byte]) + command[at + 1 :]


def with_body(body):
    return b"C\x01\x01" + len(body).to_bytes(2, "little") + body


def wet(**parts):
    state = State("open", 50, {"Tup": EXIT}, {"Valve1": 1})
    state = structs.replace(state, **parts.pop("state", {}))
    return run_now(Machine([state], **parts))


def crowded():
    machine = largest()
    first = structs.replace(machine.states[0], transitions=machine.states[1].transitions)
    return structs.replace(machine, states=[first, *machine.states[1:]])


GOOD = wet()
ONE_TRANSITION = wet(state={"transitions": {"Port1In": EXIT}})
ONE_CONDITION = wet(state={"transitions": {"Condition1": EXIT}}, conditions=[Condition("Port1", 1)])
BAD = {
    "no states": with_body(bytes(4)),
    "empty": with_body(b""),
    "65 states": run_now(Machine([State(f"s{n}") for n in range(65)]), BIGGER),
    "256 transitions": run_now(crowded()),
    "9 timers": with_byte(GOOD, 6, 9),
    "cut short": with_body(GOOD[5:-1]),
    "a byte over": with_body(GOOD[5:] + b"\0"),
    "commands after the end": with_body(GOOD[5:] + b"O\x08\x01" * 20_000),
    "target beyond exit": with_byte(GOOD, 9, 2),
    "event that is no input": with_byte(ONE_TRANSITION, 11, HARDWARE.first_timer_start),
    "transition beyond exit": with_byte(ONE_TRANSITION, 12, 2),
    "output that is not there": with_byte(GOOD, 12, len(HARDWARE.outputs)),
    "back with no flag": wet(state={"transitions": {"Tup": BACK}}, back_signal=False),
    "undefined timer": with_byte(GOOD, 19, 1),
    "undefined onset timer": wet(timers=[Timer(1, onset_triggers=[2])]),
    "undefined counter": with_byte(GOOD, 18, 1),
    "undefined condition": with_byte(ONE_CONDITION, 18, 1),
    "condition on a serial channel": wet(conditions=[Condition("SoftCode", 1)]),
    "condition level 2": wet(conditions=[Condition("Port1", 2)]),
    "timer channel that is not there": with_byte(wet(timers=[Timer(1)]), 18, 12),
    "counted event that is not there": with_byte(wet(counters=[Counter("Tup", 1)]), 18, 77),
}


@pytest.fixture
def core():
    with HostCore() as core:
        yield core


def test_the_board_describes_itself_as_the_host_expects(core):
    client = Client(core, sealed=False)
    assert mega.is_mega(client.ask(mega.IDENTIFY))
    assert client.ask(b"FGM") == bytes([HARDWARE.version, 0, HARDWARE.machine_type, 0, 1, 0])
    letters = [bytes([len(each)]) + each.encode() for each in (HARDWARE.inputs, HARDWARE.outputs)]
    counts = HARDWARE.serial_events, HARDWARE.timers, HARDWARE.counters, HARDWARE.conditions
    head = bytes([HARDWARE.max_states, 0, HARDWARE.cycle_us, 0, *counts])
    assert client.ask(b"H") == head + b"".join(letters)


def test_an_input_can_be_read_even_if_disabled(core):
    client = Client(core, sealed=False)
    core.set_input(4, 1)
    client.wait(1)
    assert client.ask(b"I\x04I\x05I\xff") == b"\x01\0\0"


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_description_is_refused_and_the_old_one_does_not_run_in_its_place(core, fault):
    client = Client(core)
    client.send(encode(opening(50), HARDWARE) + BAD[fault] + b"R")
    client.wait_for(lambda: client.line.delivered)
    assert client.counts == sealed_line.Counts(refused_descriptions=1)
    assert (client.refusals, client.trials, client.outputs) == (2, [], [])
    client.send(GOOD)
    client.wait(100)
    assert client.pulses("Valve1") == [50]


def test_the_largest_machine_that_the_host_allows_runs(core):
    used = sum(len(state.transitions) - 1 for state in largest().states)
    assert (len(largest().states), used) == (
        HARDWARE.max_states,
        HARDWARE.capabilities.max_transitions,
    )
    client = Client(core)
    client.send(run_now(largest()))
    client.wait(400)
    assert [value for _, value in client.changes("PWM1")] == [*range(1, 65), 0]


def test_a_refused_description_leaves_the_running_trial_alone(core):
    client = Client(core)
    client.send(run_now(handed_over([State("open", 500, {"Tup": "done"}, {"Valve2": 1})])))
    client.wait(10)
    client.send(BAD["cut short"] + RELEASE)
    client.wait(600)
    assert (client.pulses("Valve2"), len(client.trials), client.refusals) == ([500], 1, 1)


@pytest.mark.parametrize(
    "half", [b"O\x08", b"E\1\1", b"T\1\5ab", b"L\0\2\1\3a", GOOD[:3], GOOD[:-2]]
)
def test_half_a_command_times_out_while_the_trial_keeps_time(core, half):
    client = Client(core, sealed=False)
    client.send(run_now(opening(300, "Valve2")) + half)
    client.wait(5100)
    client.send(b"S\x07")
    client.wait(10)
    assert (client.pulses("Valve2"), client.pulses("Valve1")) == ([300], [])
    assert client.soft_codes == [7]


def test_a_description_that_arrives_after_the_trials_end_still_starts(core):
    client = Client(core, sealed=False)
    client.send(run_now(opening(20, "Valve2")) + GOOD[:10])
    client.wait(100)
    client.send(GOOD[10:])
    client.wait(100)
    assert (client.pulses("Valve2"), client.pulses("Valve1")) == ([20], [50])


def test_a_pause_or_a_second_start_does_not_stretch_an_opening(core):
    client = Client(core)
    client.send(GOOD + b"$\0R")
    client.wait(200)
    assert client.pulses("Valve1") == [50]


def flicker(closed_cycles):
    return Machine(
        [
            State("open", 10_000, {"Tup": "shut"}, {"Valve1": 1}),
            State("shut", closed_cycles, {"Tup": "open"}),
        ]
    )


@pytest.mark.parametrize(
    "command",
    [
        b"O\x08\x01",
        run_now(opening(2**32 - 1)),
        run_now(Machine([State("s", trigger_timers=[1])], [Timer(10**6, channel="Valve1")])),
        run_now(flicker(REST - 1)),
    ],
    ids=["override", "state", "timer", "flicker"],
)
def test_a_valve_is_cut_off_at_the_limit_and_works_again_after_a_rest(core, command):
    client = Client(core)
    client.send(command)
    client.wait(2 * LIMIT, step=1000)
    assert sum(client.pulses("Valve1")) == LIMIT
    assert client.counts.valve_cut_offs == 1
    client.connect()
    client.send(GOOD)
    client.wait(100)
    assert client.pulses("Valve1")[-1] == 50


def test_openings_with_rests_between_them_are_not_cut(core):
    client = Client(core)
    client.send(run_now(flicker(REST)))
    client.wait(5 * (10_000 + REST), step=1000)
    assert client.pulses("Valve1")[:5] == [10_000] * 5


def test_valves_are_dead_before_a_handshake_and_after_disconnecting(core):
    core.receive(bytes(sealed_line.UNSEALING_ZEROS) + b"O\x08\x01X")
    assert [item for item in core.run_until(20) if isinstance(item, Output)] == []
    client = Client(core, sealed=False)
    client.ask(b"O\x08\x01Z", 100)
    assert client.pulses("Valve1") == [1]


def test_a_board_that_was_reset_ignores_the_frames_of_its_old_session(core):
    for cut in range(20):
        core.receive(sealed_line.frame(9, b"66O\x02\x01O\x08\x01" + GOOD)[cut:])
        assert core.run_until(core.cycle + 40) == []


def test_a_plain_client_needs_only_the_handshake(core):
    core.receive(b"6")
    assert [item.data for item in core.run_until(3000)] == [b"5"]
    client = Client(core)
    client.send(b"Z")  # Rig leaves the board sealed
    core.run_until(core.cycle + 100)
    assert client.ask(b"6", 300).endswith(b"5")


def test_a_trial_that_outruns_the_line_is_slowed_and_nothing_it_acts_on_is_lost():
    racing = Machine([State("a", 1, {"Tup": "b"}, {"BNC1": 1}), State("b", 1, {"Tup": "a"})])
    with HostCore(drain=2) as core:
        client = Client(core)
        client.send(run_now(racing))
        client.wait(2000)
        client.send(b"S\x01X")
        assert client.counts.overruns > 1000
    (trial,) = client.trials
    assert abs(len(trial.events) + 1 - len(client.changes("BNC1"))) <= 1
    assert trial.end_us[0] - trial.start_us - 100 * trial.events[-1][0] < 1000


def test_the_session_clock_passes_32_bits_without_a_slip(core):
    client = Client(core, sealed=False)
    client.send(run_now(Machine([State("long", 43_000_000, {"Tup": EXIT})])))
    client.wait(43_000_010, step=10**7)
    (trial,) = client.trials
    assert trial.end_us[0] - trial.start_us == 4_300_000_000


def test_no_single_damaged_byte_of_a_description_ever_acts(core):
    client, rng = Client(core), random.Random(1)
    length = len(sealed_line.frame(0, GOOD))
    for at in range(length):
        for change in (b"", b"\0", b"O", rng.randbytes(1), rng.randbytes(2)):
            client.damage = lambda data, a=at, c=change: data[:a] + c + data[a + 1 :]
            client.send(GOOD)
            client.damage = bytes
            client.wait_for(lambda: client.line.delivered)
            client.wait(60 + REST, step=200)
    assert client.pulses("Valve1") == [50] * 5 * length
    assert len(client.outputs) == 2 * 5 * length
    assert client.counts.damaged_frames > 4 * (length - 2)


@pytest.mark.parametrize("seed", range(4))
def test_commands_cross_a_bad_line_in_order_and_exactly_once(core, seed):
    client, rng = Client(core), random.Random(seed)

    def damage(data):
        spoiled = bytes(byte if rng.random() > 0.002 else rng.randrange(256) for byte in data)
        return rng.choice([spoiled] * 8 + [b"", spoiled * 2, spoiled[: len(spoiled) // 2]])

    client.damage = damage
    description = encode(demanding_task(), HARDWARE)
    for n in range(300):  # frame numbers wrap on the way
        client.send(description * (n % 20 == 0) + bytes([*b"S", n % 256]))
        client.wait(rng.choice([0, 10, 200]), step=50)
    client.wait_for(lambda: client.line.delivered, most=300_000)
    assert client.counts.refused_descriptions == 0
    assert client.soft_codes == [n % 256 for n in range(300)]
    assert client.line.resends > 10


@pytest.mark.parametrize("cut", [0, 1, 60, 128, 129, 400])
def test_the_connect_sequence_recovers_a_sealed_board_whose_host_died(core, cut):
    client = Client(core)
    client.damage = lambda data: data[:cut]
    client.send(run_now(demanding_task()))
    client.damage = bytes
    client.connect(zeros=sealed_line.UNSEALING_ZEROS)
    client.send(GOOD)
    client.wait(100)
    assert (client.pulses("Valve1"), len(client.outputs)) == ([50], 2)
