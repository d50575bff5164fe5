import threading
from dataclasses import replace

import pytest

from rig.boards.arduino import mega
from rig.boards.link import PortBusy
from rig.boards.profiles import NAMED_BOARDS
from rig.diagnosis.acceptance.trials import Cable
from rig.errors import InputError, advised
from rig.sim.faults import FaultyLink
from tests.diagnosis.boards import REALISTIC, DroppingLink, board, tested


def failures(result):
    return {each.name: each.text for each in result.points if each.verdict == "fail"}


@pytest.mark.parametrize("name", NAMED_BOARDS)
def test_every_simulated_board_passes_with_only_the_cable_switched(name):
    link, switched = board(name), set()
    link.world.on_change = lambda cycle, channel, value: switched.add(channel)
    result, points = tested(link, handovers=30)
    assert {each.verdict for each in result.points} == {"ok"}, result.points
    assert result.conclusion == "The board passed."
    assert (points["edges"].numbers["made"], points["edges"].numbers["lost"]) == (90, 0)
    assert switched == {"BNC1"}
    assert not (link.world.left_on() or link.world.device.running)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMED_BOARDS)
def test_every_board_that_takes_time_passes_the_whole_test(name):
    result, points = tested(board(name, **REALISTIC), handovers=1000)
    assert {each.verdict for each in result.points} == {"ok"}, result.points
    assert points["edges"].numbers["handovers"] == 1000
    assert points["clock"].numbers["drift_ppm"] == pytest.approx(50, abs=10)


def test_it_measures_what_the_board_was_given():
    link = board(load="2 ms", load_per_kb="4 ms", usb_delay="8 ms", drift="-0.05 %")
    result, points = tested(link, handovers=150)
    assert result.passed, result.points
    assert points["round trip"].numbers["median_ms"] == pytest.approx(16, abs=0.5)
    assert points["load time"].numbers["small_ms"] == pytest.approx(2.5, abs=0.2)
    assert points["load time"].numbers["large_ms"] > 6
    assert points["clock"].numbers["drift_ppm"] == pytest.approx(-500, abs=30)
    assert points["edges"].numbers["unseen_between_trials"] == 149


def test_without_a_cable_no_output_is_switched_and_the_result_says_what_was_left_out():
    link, switched = board(), []
    link.world.on_change = lambda *change: switched.append(change)
    result, _ = tested(link, cable=None, pull_cable=False)
    assert result.conclusion == "The board passed. Not tested: edges, pulled cable."
    assert switched == []


@pytest.mark.parametrize("name", ["r0.5-v22", "r2.5-v23", "mega"])
def test_dropped_bytes_are_named(name):
    link = board(name, link=DroppingLink)
    result, points = tested(link)
    assert not result.passed
    assert "bytes were dropped or damaged" in failures(result)["bytes"]
    assert "from the board, at" in points["bytes"].text
    assert not link.world.left_on()


@pytest.mark.parametrize(
    ("name", "drift", "words"),
    [
        ("r2.5-v23", "-0.3 %", "slow by 0.30%"),
        ("r1.0-v22", "-30 %", "slow by 30.00%"),
        ("mega", "-2 %", "slow by 2.00%"),
        ("r2.5-v23", "2 %", "fast by 2.00%"),
        ("r2.5-v23", "30 %", "fast by 30.0"),
    ],
)
def test_a_wrong_clock_is_named_and_nothing_else_is_blamed(name, drift, words):
    result, _ = tested(board(name, drift=drift, usb_delay="1 ms"))
    assert list(failures(result)) == ["clock"]
    assert words in failures(result)["clock"]


def test_a_megas_resonator_may_be_half_a_percent_out():
    assert tested(board("mega", drift="-0.5 %"))[0].passed


def test_a_wrong_firmware_is_named(monkeypatch):
    result, _ = tested(board("r2.0-v22", hardware=replace(NAMED_BOARDS["r2.0-v22"], version=21)))
    assert "the board has firmware 21" in failures(result)["firmware"]
    old = board("mega")
    monkeypatch.setattr(mega, "REVISION", mega.REVISION + 1)
    point = tested(old)[1]["firmware"]
    assert point.verdict == "fail" and "this Rig needs revision" in point.text
    assert "rig firmware flash" in advised(point.text, point.remedy)


def test_a_missing_bnc_cable_is_named():
    result, _ = tested(board(cabled=False))
    assert list(failures(result)) == ["edges"]
    assert "cable from output BNC1 to input BNC2 is missing" in failures(result)["edges"]


def test_a_loose_bnc_cable_loses_edges():
    link = board()
    link.at(2.0, link.world.cables.clear)
    link.at(2.2, lambda: link.world.cables.update(BNC1="BNC2"))
    result, points = tested(link)
    assert list(failures(result)) == ["edges"]
    assert 12 <= points["edges"].numbers["lost"] <= 21


@pytest.mark.parametrize("at_s", [0, 2])
def test_a_missing_usb_cable_is_named(at_s):
    link = board()
    link.at(at_s, lambda: link.unplug(1000)) if at_s else link.unplug(1000)
    assert list(failures(tested(link)[0])) == ["USB cable"]


@pytest.mark.parametrize(("away_s", "words"), [(0, "not pulled"), (1000, "did not come back")])
def test_a_cable_that_is_never_pulled_or_never_put_back_is_no_pass(away_s, words):
    result, _ = tested(board(), away_s=away_s)
    assert words in failures(result)["pulled cable"]


def test_a_port_with_nothing_behind_it_is_named():
    class Deaf(FaultyLink):
        def write(self, data): ...

        def read(self, deadline):
            super().read(deadline)
            return b""

    assert "nothing answered" in failures(tested(board(link=Deaf))[0])["board"]


def test_a_port_that_another_program_holds_is_refused_and_not_blamed():
    class Held(FaultyLink):
        def open(self):
            raise PortBusy("COM3 is in use by another program")

    with pytest.raises(InputError, match="COM3 is in use"):
        tested(board(link=Held))


def test_a_stopped_test_is_no_pass_and_leaves_the_board_off():
    link, stop = board(), threading.Event()
    link.at(2.0, stop.set)
    result, _ = tested(link, stop=stop)
    assert not result.passed
    assert "stopped before its end" in result.conclusion
    assert not (link.world.left_on() or link.world.device.running or link.world.device.greeted)


def test_cables_as_people_type_them():
    for text in ("BNC1:BNC2", " bnc 1 -> Bnc2", "bnc1,bnc2", "BNC1-BNC2"):
        assert Cable.parse(text) == Cable("BNC1", "BNC2")
    for text in ("", "BNC1", "Valve1:BNC1", "PWM1:Port1"):
        with pytest.raises(InputError, match="OUTPUT:INPUT"):
            Cable.parse(text)
    with pytest.raises(InputError, match="no output Wire1"):
        tested(board(), cable=Cable("Wire1", "BNC1"))
