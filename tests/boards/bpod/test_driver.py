"""What the driver sends, held against the hazards of docs/wire-protocol.md §10."""

from dataclasses import replace

import pytest

from rig.boards.bpod.encode import encode
from rig.boards.machine import EXIT, Machine, State
from rig.boards.profiles import BOARDS
from rig.errors import RigError
from rig.sim.board.device import Device
from rig.sim.faults import Faults
from rig.yamlfile import FileProblems
from tests import truth as pins
from tests.session.running import ALWAYS_BAITED, Run

FEW = {"stop.trials": "4"}


def spy(run):
    """Each write that the driver makes, and whether a trial was running then."""
    writes, write = [], run.link.write

    def noting(data):
        writes.append((data, run.world.device.running))
        write(data)

    run.link.write = noting
    return writes


@pytest.mark.parametrize("board", BOARDS)
def test_driver_sends_nothing_hazardous(board, tmp_path):
    run = Run(tmp_path, "pole_localization", "rat", board=board, settings=FEW)
    writes = spy(run)
    run.tell(3, "drop", port=None).tell(9, "pause").tell(30, "continue").go()
    hardware = BOARDS[board]
    latch = run.simulation.setup.task.box.settings(hardware).latch
    assert not {data[:1] for data, _ in writes} & {b"O", b"$", b"R", b"U"}
    for data, running in writes:
        if running:
            assert data[:1] in (b"C", b"V", b"~", b"X")
        if data[:1] == b"C":
            assert data[2] == 1, "the back flag is always set"
            after = data[5 + int.from_bytes(data[3:5], "little") :].lstrip(b"\0")
            assert after == (
                bytes([ord("V"), latch, hardware.pin_level(latch, 1)]) if running else b"R"
            )
            assert hardware.capabilities.queues_trials or not running
        if data[:1] == b"E":
            assert sum(data[1:]) == 4
            assert not data[1 + latch]
    assert sum(data[:1] == b"C" for data, _ in writes) == 4


def test_latch_command_is_never_split_across_usb_packets(tmp_path):
    ends = set()
    for extra in range(32):  # each state moves the description's end within a packet
        chain = "".join(f"  s{n}: {{after: {{10 ms: s{n + 1}}}}}\n" for n in range(extra))
        protocol = tmp_path / f"{extra}.yaml"
        protocol.write_text(f"format: 1\nstates:\n{chain}  s{extra}: {{after: {{0.1 s: end}}}}\n")
        run = Run(tmp_path / str(extra), protocol, None, settings={"stop.trials": "2"})
        writes = spy(run)
        run.go()
        queued = next(data for data, running in writes if running and data[:1] == b"C")
        assert (len(queued) - 3) // 64 == (len(queued) - 1) // 64
        ends.add((5 + int.from_bytes(queued[3:5], "little")) % 64)
    assert ends & {62, 63}, "no description ended where padding is needed"


def flooding(hardware, *, run_asap):
    return encode(
        Machine([State("open", 10**7, {"Tup": EXIT}, {"Valve1": 1})]), hardware, run_asap=run_asap
    )


LEFT_BEHIND = {
    "a running trial": lambda hw: flooding(hw, run_asap=True),
    "a queued trial": lambda hw: flooding(hw, run_asap=True) * (1 + hw.capabilities.queues_trials),
    "half a description": lambda hw: flooding(hw, run_asap=True)[:14],
    "a long description begun": lambda hw: b"C\x01\x01\x00\x0c",
    "half a command": lambda hw: b"T\x01",
    "a valve held open": lambda hw: bytes([ord("O"), hw.output_names.index("Valve1"), 1]),
    "a paused trial": lambda hw: flooding(hw, run_asap=True) + b"\0\0$\0",
    "a sync line on a light": lambda hw: bytes([ord("K"), hw.output_names.index("PWM2"), 1]),
    "a module relay": lambda hw: b"J\0\x01",
    "uneven shares": lambda hw: b"%" + bytes(hw.serial_channels),
}


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("mess", LEFT_BEHIND)
def test_session_starts_whatever_another_program_left_behind(board, mess, tmp_path):
    run = Run(tmp_path, board=board, settings=FEW)
    run.world.device.receive(b"6" + LEFT_BEHIND[mess](BOARDS[board]))
    run.link.sleep(0.2)
    run.world.surroundings.water_ul.clear()
    run.go()
    assert (run.info["end_reason"], run.info["quality"]["reconnects"]) == ("trials", 0)
    assert pins.left_on(run.truth) == []


@pytest.mark.parametrize(
    "board", [name for name in BOARDS if BOARDS[name].capabilities.queues_trials]
)
def test_description_that_is_late_or_split_at_the_trials_end_never_stalls(board, tmp_path):
    faults, settings = Faults(delay="60 ms", split=True), {"stop.trials": "150", **ALWAYS_BAITED}
    run = Run(tmp_path, animal="fast", board=board, faults=faults, settings=settings).go()
    assert 0 < run.info["quality"]["waits"] < 150
    assert set(run.trials.gap_ms[1:]) == {0.1}
    assert (
        pins.journalled_edges(tmp_path, run.truth) == pins.true_edges(run.truth)[: len(run.events)]
    )


def with_build(run, board, **changes):
    run.world.device = Device(board, replace(BOARDS[board], **changes))
    return run


def test_limits_and_codes_come_from_the_boards_own_replies(tmp_path):
    run = Run(tmp_path, settings=FEW)
    with_build(run, "r2.5-v23", timers=20, counters=2, conditions=7, serial_events=70).go()
    assert pins.journalled_edges(tmp_path, run.truth) == pins.true_edges(run.truth)
    assert (run.info["trials"], run.info["board"]["timers"]) == (4, 20)


def test_protocol_too_large_for_the_board_found_is_refused_before_any_trial(tmp_path):
    run = with_build(Run(tmp_path / "out"), "r2.5-v23", conditions=2)
    with pytest.raises(FileProblems, match=r"vi\.yaml:\d+: .*4 conditions.*the board has 2"):
        run.go()
    run.link.sleep(0.1)
    assert run.truth == []
    assert not run.world.device.greeted


def test_unsupported_firmware_is_named(tmp_path):
    with pytest.raises(RigError, match=r"firmware 20 .*speaks 22 and 23"):
        with_build(Run(tmp_path, board="r1.0-v22"), "r1.0-v22", version=20).go()


def test_port_where_nothing_answers_is_given_up_in_seconds(tmp_path):
    run = Run(tmp_path)
    run.link.write = lambda data: None
    run.world.device.receive(b"6")
    with pytest.raises(RigError, match="nothing answered"):
        run.go()
    assert run.link.now() < 15


def test_modules_that_introduce_themselves_are_on_record(tmp_path):
    run = Run(tmp_path, settings=FEW)
    answer = b"A\x05\0\0\0\x05Motor\x01#\x0a\x01E\x02\x02up\x04down\x01V\x02\0"
    write = run.link.write

    def answering(data):
        write(data)
        if data == b"M":
            run.link.at(run.link.now() + 0.005, lambda: run.world.device.receive_module(2, answer))

    run.link.write = answering
    assert run.go().records("connected")[0]["modules"] == {"2": "Motor"}
    assert run.info["trials"] == 4


def test_zero_byte_from_a_module_does_not_break_the_session(tmp_path):
    run = Run(tmp_path, settings=FEW)
    run.at(1, lambda: run.world.device.receive_module(1, b"\0\x03")).go()
    assert run.info["quality"]["reconnects"] == 0
    assert "Serial1_3" in list(run.events.event)


@pytest.mark.parametrize("board", BOARDS)
def test_idle_board_is_greeted_with_one_handshake(board, tmp_path):
    run = Run(tmp_path, board=board, settings=FEW)
    writes = spy(run)
    run.go()
    assert [data.lstrip(b"\0") for data, _ in writes[:2]] == [b"XXT\x01\x006", b"XF"]
    assert run.world.first_trial_cycle / run.world.cycles_per_s < 0.25


def test_board_with_a_trial_queued_is_greeted_the_long_way(tmp_path):
    run = Run(tmp_path, board="r2.5-v23", settings=FEW)
    for _ in range(2):
        run.world.device.receive(flooding(BOARDS["r2.5-v23"], run_asap=True))
        run.link.sleep(0.01)
    writes = spy(run)
    assert run.go().info["end_reason"] == "trials"
    assert writes[1] == (b"X6", False)


def test_trial_that_starts_just_after_an_idle_answer_is_ended_before_the_set_up(tmp_path):
    run = Run(tmp_path, board="r2.5-v23", settings=FEW)
    write = run.link.write

    def late(data):
        write(data + flooding(BOARDS["r2.5-v23"], run_asap=True) * (data == b"XF"))

    run.link.write = late
    writes = spy(run)
    assert run.go().info["end_reason"] == "trials"
    assert not next(running for data, running in writes if data == b"M")
    assert pins.left_on(run.truth) == []


@pytest.mark.parametrize("outage_s", [0.51, 0.6, 0.77])
def test_recording_goes_on_soon_after_a_replug(outage_s, tmp_path):
    run = Run(tmp_path, faults=Faults(), settings={"stop.trials": "8"})
    run.at(5, lambda: run.link.unplug(outage_s)).go()
    first_after = run.trials[run.trials.after_break == 1].iloc[0]
    assert 5 + outage_s < first_after.start_s < 5 + outage_s + 0.3
