import random
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from rig.boards.profiles import NAMED_BOARDS
from rig.boards.wire_trace import KEPT_BYTES, Passage, TracedLink, packed
from rig.diagnosis.replay.explaining import explanation, first_difference
from rig.diagnosis.replay.replaying import replay
from rig.session.commands import DropCommand, PauseCommand, StopCommand
from rig.session.runner import run_session
from rig.sim.animals.catalogue import load_animal
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from rig.sim.simulate import prepare, with_animal
from rig.task.check import load_task
from tests.diagnosis.boards import REALISTIC, board, edited, entries_of, heard, tested
from tests.sim.whole_box import POKING_BOX, POKING_TASK


def traced(name, trials=3, protocol="vi", box=None, kept=KEPT_BYTES, plan=None, **more):
    task = load_task(protocol, box, {"stop.trials": str(trials)})
    simulation = with_animal(task, load_animal("tireless"), 1, board=name, **more)
    if plan:
        plan(simulation)
    link = TracedLink(simulation.link, kept)
    with TemporaryDirectory() as folder:
        run_session(simulation.setup, link, Path(folder), live=False, inbox=simulation.inbox)
    return entries_of(packed(link.snapshot()))


@cache
def short_trace(name):
    return traced(name)


def places_of(entries, *words):
    """Of the bytes of the board's messages that begin with these words, on a plain line."""
    at, places = 0, []
    for each in replay(entries)[0].utterances:
        if each.from_board:
            places += range(at, at + len(each.data)) if each.text.startswith(words) else ()
            at += len(each.data)
    return places


@pytest.mark.parametrize("name", NAMED_BOARDS)
def test_a_sound_board_agrees_whatever_its_delays_and_drift(name):
    timing = Timing(**REALISTIC | {"load": "6 ms", "usb_delay": "16 ms", "drift": "0.08 %"})
    faults = Faults(delay="20 ms", split=True, bounce=0.2, stall_every="20 s")
    (connection,) = replay(traced(name, 15, timing=timing, faults=faults))
    assert (connection.difference, connection.trials) == (None, 15)
    assert NAMED_BOARDS[connection.board] == NAMED_BOARDS[name]


@pytest.mark.parametrize("name", ["r0.5-v23", "r2plus-v23", "mega"])
def test_drops_pauses_stops_and_pulled_cables_are_no_differences(name):
    def plan(simulation):
        simulation.tell(4, DropCommand("left"))
        simulation.link.at(12, lambda: simulation.link.unplug(1))
        simulation.tell(25, PauseCommand())
        simulation.tell(40, StopCommand())

    connections = replay(traced(name, 100, plan=plan, faults=Faults()))
    assert [each.ending for each in connections] == [Passage.LOST, Passage.CLOSED]
    assert first_difference(connections) is None
    assert all(each.trials for each in connections)


def test_modules_and_flex_thresholds_are_no_differences(tmp_path):
    def pressing(senses):
        for _ in range(20):
            senses.touch("hole", 1)
            simulation.world.device.set_flex(1, 4000)
            yield 0.2, False
            senses.touch("hole", 0)
            simulation.world.device.set_flex(1, 0)
            yield 0.7, False

    (tmp_path / "box.yaml").write_text(POKING_BOX, encoding="utf-8")
    (tmp_path / "task.yaml").write_text(POKING_TASK, encoding="utf-8")
    task = load_task(tmp_path / "task.yaml", tmp_path / "box.yaml", {"stop.trials": "5"})
    simulation = prepare(task, pressing, 1)
    link = TracedLink(simulation.link)
    run_session(simulation.setup, link, tmp_path / "session", live=False)
    (connection,) = replay(entries_of(packed(link.snapshot())))
    assert (connection.difference, connection.trials) == (None, 5)
    said = " ".join(each.text for each in connection.utterances)
    assert "Flex1" in said and "Serial3_" in said


def test_a_build_with_other_counts_is_replayed_as_it_describes_itself():
    result, _ = tested(board(hardware=replace(NAMED_BOARDS["r2.5-v23"], timers=20)), 20)
    assert result.passed, result.points


@pytest.mark.parametrize("name", ["r0.5-v22", "r2.5-v23"])
def test_a_changed_byte_that_the_simulator_can_foresee_is_located_exactly(name):
    entries, draw = short_trace(name), random.Random(1)
    places = places_of(entries, "Tup", "soft code")
    assert len(places) > 40
    for place in draw.sample(places, 40):
        new = heard(entries)[place] ^ draw.randrange(1, 256)
        difference = first_difference(replay(edited(entries, place, bytes([new]))))
        assert (difference.place, difference.found) == (place, new)


def test_a_changed_byte_of_the_greeting_is_located_exactly():
    entries = short_trace("r2.0-v23")
    for known in (b"\x17\x00\x03\x00", b"UUUUUXZBBPPPP"):
        for place in (heard(entries).index(known), heard(entries).index(known) + 3):
            difference = first_difference(replay(edited(entries, place, b"V")))
            assert difference.place == place
            assert "the reply to the question of" in str(difference)


def test_a_changed_time_of_a_poke_is_among_the_doubts_once_a_timer_shows_it():
    entries = short_trace("r2.5-v23")
    place = places_of(entries, "Condition2 and Port2In")[4]
    difference = first_difference(
        replay(edited(entries, place, bytes([heard(entries)[place] ^ 1])))
    )
    assert any(place in doubt.places for doubt in difference.doubts)


def test_any_changed_or_dropped_byte_on_a_sealed_line_is_located():
    entries, draw = short_trace("mega"), random.Random(2)
    data = heard(entries)
    for place in draw.sample(range(data.index(b"\x7e"), len(data) - 30), 15):
        new = bytes([data[place] ^ draw.randrange(1, 256)])
        assert first_difference(replay(edited(entries, place, new))).place == place
    place = next(n for n in range(600, 700) if len({*data[n - 1 : n + 2], 0x7E}) == 4)
    difference = first_difference(replay(edited(entries, place, b"")))
    assert (difference.place, difference.looks_dropped) == (place, True)


def test_a_dropped_byte_is_explained():
    entries = short_trace("r2.5-v23")
    place = places_of(entries, "Tup")[2]
    text = "\n".join(explanation(replay(edited(entries, place, b""))))
    assert f"Byte {place} from the board" in text
    assert "Rig expects AD. What follows fits if a byte was lost there." in text
    assert "The last that passed" in text


def test_a_board_that_falls_silent_is_said_to():
    def plan(simulation):
        link, read = simulation.link, simulation.link.read
        link.read = lambda deadline: read(deadline) * (not 8 < link.now() < 13)

    first, *_, second = replay(traced("r2.5-v23", 6, plan=plan))
    assert "never came" in str(first.difference)
    assert second.difference is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["r0.5-v22", "r2.5-v23", "mega"])
def test_a_trace_that_has_lost_its_middle_is_taken_up_again(name):
    entries = traced(name, 450, kept=70_000)
    (connection,) = replay(entries)
    assert connection.has_gap and connection.difference is None
    assert connection.utterances[-1].time_s > entries[-1].time_s - 1
    assert 100 < connection.trials < 450
    place = heard(entries).rindex(b"\x01\x01\xff", 0, -400) + 2
    assert first_difference(replay(edited(entries, place, b"\0"))).place == place


@pytest.mark.slow
def test_no_damage_to_either_direction_makes_the_replay_fail():
    draw, found = random.Random(3), 0
    for name in ("r0.5-v22", "r2plus-v23", "mega") * 25:
        entries = list(short_trace(name))
        for _ in range(3):
            index = draw.randrange(len(entries))
            data = bytearray(entries[index].data)
            at = draw.randint(0, len(data))
            data[at : at + draw.randrange(3)] = draw.randbytes(draw.randrange(3))
            entries[index] = entries[index]._replace(data=bytes(data))
        found += "first differed" in list(explanation(replay(entries), whole=True))[-1]
    assert found > 40
