"""The compiled firmware on an emulated Mega, with every time counted in the chip's own clocks."""

import random
from itertools import pairwise

import pytest

from firmware.harness import IMAGE
from firmware.harness.emulator import BOOTLOADER, BYTE_CLOCKS, CLOCKS_PER_CYCLE, CLOCKS_PER_US, Mega
from firmware.tests.client import CYCLE_S, Client
from firmware.tests.machines import RELEASE, demanding_task, handed_over, largest, opening
from rig.boards.arduino import mega, sealed_line
from rig.boards.arduino.mega import HARDWARE
from rig.boards.bpod.encode import encode, library_commands
from rig.boards.machine import Machine, Message, State, Timer
from rig.sim import ToHost

PORT1 = HARDWARE.input_names.index("Port1")


@pytest.fixture
def board():
    with Mega() as board:
        yield board


@pytest.fixture
def client(board):
    return Client(board)


def run_now(machine):
    return encode(machine, HARDWARE, run_asap=True)


def clocks_of(board, name):
    return [change.clock for change in board.changes if change.name == name]


def edge_at_a_random_phase(client, rng, index, level, then_wait):
    client.wait_clocks(rng.randrange(1, CLOCKS_PER_CYCLE))
    client.board.set_input(index, level)
    client.wait(then_wait)


def keep_the_line_busy(client):
    """Descriptions that are never started, arriving at the full baud rate."""
    if client.line.delivered:
        client.send(encode(largest(), HARDWARE))


def test_the_serial_lines_run_at_their_stated_rates(board, client):
    assert board.byte_clocks() == BYTE_CLOCKS == pytest.approx(10 * 16e6 / mega.BAUD, rel=0.025)
    assert board.byte_clocks(1) == pytest.approx(10 * 16e6 / 115_200, rel=0.025)


def test_the_cycle_is_100_us(board, client):
    ticks = board.measures.ticks
    client.wait(5000)
    assert abs(board.measures.ticks - ticks - 5000) <= 1


def test_each_input_and_output_is_on_its_own_pin(board, client):
    inputs = [name for name in HARDWARE.input_names[2:] if name != "Wire1"]
    outputs = HARDWARE.output_names[2:]
    states = [
        State(name, 20, {"Tup": after}, {name: 255})
        for name, after in pairwise([*outputs, "listen"])
    ]
    client.send(run_now(Machine([*states, State("listen")])))
    client.wait(500)
    assert [each.name for each in board.changes if each.value] == list(outputs)
    for name in inputs:
        board.set_input(HARDWARE.input_names.index(name), 1)
        client.wait(20)
    heard = [event for _, event in client.trials[0].events if event != "Tup"]
    assert heard == [name + ("In" if name.startswith("Port") else "High") for name in inputs]


@pytest.mark.parametrize("duty", [1, 64, 200, 254])
def test_a_dimmed_light_is_on_for_its_share_of_the_time(board, client, duty):
    client.send(bytes([*b"O", HARDWARE.output_names.index("PWM1"), duty]))
    client.wait(50)
    high, since = board.measures.first_light_high, board.clock
    client.wait(500)
    share = (board.measures.first_light_high - high) / (board.clock - since)
    assert share == pytest.approx(duty / 255, abs=0.006)


def test_module_messages_go_out_and_module_bytes_become_events(board):
    (library,) = library_commands([Message(1, 7, b"\x02\x00\xff")], HARDWARE)
    states = [State("wait", 0, {"Serial1_3": "answer"}), State("answer", outputs={"Serial1": 7})]
    client = Client(board, sealed=False)
    assert client.ask(library) == b"\x01"
    client.send(run_now(Machine(states)))
    client.wait(50)
    board.receive_module(1, bytes(range(1, 16)))
    client.wait(150)
    assert [name for _, name in client.trials[0].events] == [f"Serial1_{n + 1}" for n in range(15)]
    assert client.to_module == b"\x02\x00\xff"


def test_input_reaches_output_within_200_us_even_during_an_upload(board, client, figures):
    follow = Machine(
        [
            State("out", transitions={"Port1In": "in"}, outputs={"PWM1": 100}),
            State("in", transitions={"Port1Out": "out"}, outputs={"Valve1": 1, "PWM2": 255}),
        ]
    )
    client.send(run_now(follow))
    client.wait(100)
    rng = random.Random(1)
    for n in range(1000):
        keep_the_line_busy(client)
        edge_at_a_random_phase(client, rng, PORT1, 1 - n % 2, 10)
    edges = clocks_of(board, "Port1")
    for output in ("Valve1", "PWM2"):
        pairs = zip(edges, clocks_of(board, output), strict=True)
        delays_us = [(after - edge) / CLOCKS_PER_US for edge, after in pairs]
        assert min(delays_us) > 0 and max(delays_us) <= 200
        figures(f"edge to {output}, µs", mean=sum(delays_us) / 1000, most=max(delays_us))
    assert client.counts == sealed_line.Counts()


def test_a_demanding_task_loses_no_edge_no_byte_and_no_time(board, client, figures):
    rng = random.Random(2)
    task = run_now(demanding_task())
    client.send(task)
    client.wait_for(lambda: client.trials)
    for _ in range(60):
        started = len(client.trials)
        client.send(task + RELEASE)
        while len(client.trials) == started:
            port = PORT1 + rng.randrange(4)
            edge_at_a_random_phase(client, rng, port, 1, rng.randrange(2, 60))
            edge_at_a_random_phase(client, rng, port, 0, rng.randrange(2, 60))
    counts = client.counts

    made = [
        change.name + ("In" if change.value else "Out")
        for change in board.changes
        if change.name.startswith("Port")
    ]
    heard = [name for trial in client.trials for _, name in trial.events if name.startswith("Port")]
    assert heard == made and len(made) > 1000
    assert {after.start_us - trial.end_us[0] for trial, after in pairwise(client.trials)} == {100}
    # An edge, a timer and a transition that starts a timer, all in one cycle, can run just over.
    assert counts == sealed_line.Counts(overruns=counts.overruns)
    assert counts.overruns <= board.measures.ticks / 20_000
    assert board.measures.longest_tick < 1.15 * CLOCKS_PER_CYCLE
    assert client.line.resends == 0
    figures(
        "demanding task",
        ticks=board.measures.ticks,
        overruns=counts.overruns,
        longest_tick_clocks=board.measures.longest_tick,
    )


def test_an_edge_in_any_cycle_around_a_handover_is_reported(board, client):
    brief = run_now(handed_over([State("run", 200, {"Tup": "done"}, {"BNC1": 1})]))
    client.send(brief)
    rng = random.Random(3)
    for n in range(100):
        client.wait_for(lambda n=n: len(client.trials) > n)
        client.send(brief + RELEASE)
        end = clocks_of(board, "BNC1")[2 * n] + 201 * CLOCKS_PER_CYCLE
        client.wait_clocks(end + rng.randrange(-4000, 4000) - board.clock)
        board.set_input(PORT1, 1 - n % 2)
    client.wait(100)
    heard = [(time, name) for each in client.trials for time, name in each.events if "Port" in name]
    assert [name for _, name in heard] == ["Port1In", "Port1Out"] * 50
    assert {200, 201, 1, 2} <= {time for time, _ in heard}


def test_valve_times_hold_to_a_cycle_under_a_chattering_beam(board, client):
    rng = random.Random(4)
    asked = [1, 2, 43, 430, 1001]
    for cycles in asked:
        client.send(run_now(opening(cycles)))
        for n in range(cycles + 150):
            board.set_input(PORT1, n % 2)
            client.wait_clocks(rng.randrange(800, 2400))
        client.wait(200)
    clocks = clocks_of(board, "Valve1")
    for cycles, opened, closed in zip(asked, clocks[::2], clocks[1::2], strict=True):
        assert abs(closed - opened - cycles * CLOCKS_PER_CYCLE) < CLOCKS_PER_CYCLE
    assert client.counts.overruns > 0


def test_the_worst_machine_overruns_without_losing_time_memory_or_bytes(board, client, figures):
    everything = list(range(1, 9))
    timers = [Timer(3, channel="PWM1", onset_triggers=[n % 8 + 1]) for n in everything]
    burst = State("burst", 100, {"Tup": "again"}, trigger_timers=[1], cancel_timers=everything)
    limit = State("again", 100, {"Tup": "burst"})
    client.send(run_now(Machine([burst, limit], timers)))
    for _ in range(100):
        keep_the_line_busy(client)
        client.wait(50)
    client.send(b"X")
    client.wait_for(lambda: client.trials[0].end_us)
    assert client.counts.overruns >= 20 and client.counts.lost_bytes == 0
    assert board.measures.longest_tick > CLOCKS_PER_CYCLE
    assert [time for time, name in client.trials[0].events if name == "Tup"][:40] == [
        100 * n for n in range(1, 41)
    ]
    starts = [change.clock for change in board.changes if change.name == "PWM1" and change.value]
    assert abs(starts[20] - starts[0] - 4000 * CLOCKS_PER_CYCLE) < CLOCKS_PER_CYCLE
    # The chip holds two bytes while a third arrives; this allows for none of that.
    assert 0 < board.measures.longest_masked < BYTE_CLOCKS
    assert board.free_ram() >= 1024
    figures("worst machine", masked_clocks=board.measures.longest_masked, free_ram=board.free_ram())


def test_the_line_carries_1250_events_a_second(board, client):
    client.send(run_now(Machine([State("listen")])))
    client.wait(200)
    for n in range(1250):
        board.set_input(PORT1, 1 - n % 2)
        client.wait(8, step=8)
    assert client.counts == sealed_line.Counts()
    assert len(client.trials[0].events) == 1250


def test_bytes_that_come_faster_than_they_can_be_used_are_counted_and_sent_again(client):
    client.send(b"".join(bytes([*b"S", n % 256]) for n in range(2000)))
    client.wait_for(lambda: client.line.delivered)
    assert client.counts.lost_bytes > 0
    assert client.soft_codes == [n % 256 for n in range(2000)]


def test_stopping_ends_a_queued_trial_before_it_opens_a_valve(board):
    client = Client(board, sealed=False)
    client.ask(run_now(demanding_task()), 500)
    client.ask(run_now(opening(100, "Valve3")), 100)
    client.ask(b"XX", 200)
    assert clocks_of(board, "Valve3") == []


def test_a_valve_left_open_is_shut_at_the_limit(board, client):
    client.send(b"O\x08\x01")
    client.wait(26_000, step=1000)
    opened, closed = clocks_of(board, "Valve1")
    assert (closed - opened) / 16e6 == pytest.approx(mega.VALVE_LIMIT_S, abs=CYCLE_S)
    assert client.counts.valve_cut_offs == 1


@pytest.mark.parametrize(
    ("with_interrupts", "images", "counted"),
    [
        (True, [IMAGE], 1),
        (False, [IMAGE], 1),
        (True, [IMAGE, BOOTLOADER], 1),
        (False, [IMAGE, BOOTLOADER], 0),  # the bootloader wipes the only evidence
    ],
)
def test_the_watchdog_shuts_the_valves_after_a_hang(with_interrupts, images, counted):
    with Mega(images) as board:
        board.run_until(round(mega.BOOTLOADER_S / CYCLE_S))
        client = Client(board)
        client.send(run_now(opening(10_000)))
        client.wait(100)
        hung = board.clock
        board.hang(with_interrupts=with_interrupts)
        assert client.ask(b"", 25_000).startswith(b"\xde")
        _, closed = clocks_of(board, "Valve1")
        assert len(board.resets) == 1
        assert 0 < (closed - hung) / 16e6 < 0.02
        client.connect()
        assert client.counts == sealed_line.Counts(watchdog_resets=counted)


def test_outputs_stay_off_through_a_reset_and_the_bootloader(figures):
    with Mega((IMAGE, BOOTLOADER)) as board:
        items = board.run_until(round(mega.BOOTLOADER_S / CYCLE_S))
        assert {(type(item), item.data) for item in items} == {(ToHost, b"\xde")}
        figures("first byte after a reset", seconds=items[0].cycle * CYCLE_S)
        client = Client(board)
        client.send(run_now(Machine([State("on", 0, {}, dict.fromkeys(["Valve1", "PWM1"], 9))])))
        client.wait(100)
        board.reset()
        client.ask(b"", round(mega.BOOTLOADER_S / CYCLE_S))
        client.connect()
        assert [change.value for change in board.changes] == [1, 9, 0, 0]
        assert client.counts == sealed_line.Counts()
