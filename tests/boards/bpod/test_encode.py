"""The encoder, against the descriptions in the recordings and the limits of each board."""

import pytest

from rig.boards.bpod.encode import DoesNotFit, EncodedLayout, encode, library_commands
from rig.boards.machine import EXIT, Condition, Counter, Machine, Message, State, Timer
from rig.boards.profiles import BOARDS
from tests.recordings import RECORDINGS, machine_of


def states(count):
    return [State(f"s{n}") for n in range(count)]


def one_state(**fields):
    return Machine([State("a", **fields)])


def having(**parts):
    return Machine(states(1), **parts)


@pytest.mark.parametrize("board", BOARDS)
def test_every_recorded_description_is_reproduced(board):
    described = [
        (recording["name"], readable)
        for recording in RECORDINGS
        if recording["profile"] == board
        for readable in recording.get("machines", ())
    ]
    assert described
    for name, readable in described:
        command = encode(machine_of(readable), BOARDS[board], run_asap=readable["run_asap"])
        assert command.hex() == readable["hex"], name


def test_example_in_the_reference_is_reproduced():
    machine = Machine([State("a", 50, {"Tup": EXIT}, {"PWM1": 10})], back_signal=False)
    assert encode(machine, BOARDS["r2.0-v23"]) == bytes.fromhex(
        "43 00 00 17 00 01 00 00 00 01 00 01 09 0A 00 00 00 00 00 00 00 00 00 32 00 00 00 00"
    )


def test_layout_with_new_times_equals_a_fresh_encoding():
    def machine(state, duration, delay, interval, threshold):
        timer = Timer(duration, delay, loop_interval=interval)
        return Machine([State("a", state)], [timer], [Counter("Port1In", threshold)])

    hardware, times = BOARDS["r2.5-v23"], (6, 7, 8, 9, 2**32 - 1)
    command = EncodedLayout(machine(1, 2, 3, 4, 5), hardware).command(times, run_asap=True)
    assert command == encode(machine(*times), hardware, run_asap=True)


def test_self_targets_and_zero_outputs_are_left_out():
    wordy = one_state(transitions={"Port1In": "a", "Tup": "a"}, outputs={"PWM1": 0})
    assert encode(wordy, BOARDS["r1.0-v22"]) == encode(one_state(), BOARDS["r1.0-v22"])


@pytest.mark.parametrize(
    ("board", "back_signal", "most"),
    [("r0.5-v22", True, 128), ("r2.0-v23", True, 254), ("r2.0-v23", False, 255)],
)
def test_states_are_limited_by_the_board_and_the_back_flag(board, back_signal, most):
    assert encode(Machine(states(most), back_signal=back_signal), BOARDS[board])[5] == most
    with pytest.raises(DoesNotFit, match=f"{most + 1} states, and the board has {most}"):
        encode(Machine(states(most + 1), back_signal=back_signal), BOARDS[board])


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (Machine([]), "at least one state"),
        (Machine(states(1) * 2), "its own name"),
        (having(timers=[Timer(1)] * 6), "6 timers, and the board has 5"),
        (having(counters=[Counter(None, 1)] * 6), "6 counters, and the board has 5"),
        (having(conditions=[Condition("Port1", 1)] * 6), "6 conditions, and the board has 5"),
        (one_state(transitions={"port1in": EXIT}), "no event 'port1in'; did you mean 'Port1In'"),
        (one_state(transitions={"Tup": "b"}), "no state 'b'"),
        (one_state(outputs={"Valve9": 1}), "no output 'Valve9'"),
        (having(timers=[Timer(1, channel="Laser")]), "no output 'Laser'"),
        (having(counters=[Counter("Lick", 1)]), "no event 'Lick'"),
        (having(conditions=[Condition("Port9", 1)]), "no input 'Port9'"),
        (one_state(outputs={"PWM1": 256}), "out of the board's range"),
        (one_state(outputs={"PWM1": -1}), "out of the board's range"),
        (one_state(trigger_timers=[0]), "out of the board's range"),
        (one_state(outputs={"PWM1": 0.5}), "out of the board's range"),
        (one_state(cancel_timers=[9]), "timer 9, which is not defined"),
        (one_state(reset_counter=1), "counter 1, which is not defined"),
        (one_state(transitions={"Condition2": EXIT}), "condition 2, which is not defined"),
        (having(timers=[Timer(1, loop=256)]), "out of the board's range"),
        (one_state(timer=-1), "a time is outside"),
        (one_state(timer=2**32), "a time is outside"),
        (having(messages=[Message(1, 1, b"a")]), "firmware 22"),
    ],
)
def test_machine_that_does_not_fit_is_refused_with_the_cause(machine, message):
    with pytest.raises(DoesNotFit, match=message):
        encode(machine, BOARDS["r1.0-v22"])


def test_body_of_50000_bytes_or_more_is_refused():
    hardware = BOARDS["r2.0-v23"]
    states = [State(f"s{n}", 0, dict.fromkeys(hardware.event_names, EXIT)) for n in range(150)]
    with pytest.raises(DoesNotFit, match="a board reads 49999"):
        encode(Machine(states, conditions=[Condition("Port1", 1)] * 16), hardware)


def test_messages_go_in_one_command_for_each_module():
    messages = [Message(2, 9, b"x"), Message(1, 7, b"ab"), Message(2, 3, b"y")]
    commands = library_commands(messages, BOARDS["r1.0-v22"])
    assert commands == [b"L\0\1\7\2ab", b"L\1\2\x09\1x\3\1y"]


@pytest.mark.parametrize(
    ("board", "message", "cause"),
    [
        ("r1.0-v23", Message(0, 1, b"a"), "no module port 0"),
        ("r1.0-v23", Message(4, 1, b"a"), "no module port 4"),
        ("r1.0-v23", Message(1, 1, b""), "1 to 3 bytes"),
        ("r1.0-v23", Message(1, 1, b"abcd"), "1 to 3 bytes"),
        ("r2.5-v23", Message(1, 1, b"abcde"), "1 to 4 bytes"),
        ("r0.5-v23", Message(1, 128, b"a"), "127 messages"),
    ],
)
def test_message_that_would_overwrite_memory_is_refused(board, message, cause):
    with pytest.raises(DoesNotFit, match=cause):
        library_commands([message], BOARDS[board])
