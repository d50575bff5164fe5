import json

import pytest

from rig.errors import InputError
from rig.lab.upkeep import doctor, flush
from rig.sim.animals.script import Poke, scripted
from rig.sim.faults import Faults, FaultyLink
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from tests.lab.bench import real_board, rewrite, run, world_of


def valve_log(world):
    changes = []
    world.on_change = lambda cycle, channel, value: changes.append((cycle, channel, value))
    return changes


def open_times_s(changes, channel):
    cycles = [cycle for cycle, name, _ in changes if name == channel]
    return [(end - start) / 10_000 for start, end in zip(cycles[::2], cycles[1::2], strict=True)]


@pytest.mark.parametrize("board", ["r0.5-v22", "r2.5-v23"])
def test_a_flush_by_time_opens_each_valve_that_long_a_second_at_most(empty, board):
    changes = valve_log(world := world_of(empty, None, board=board))
    job = flush.by_time(empty, real_board(empty, world), 40.5, ["left", "right"])
    summary = job.run()
    for channel, total_s in (("Valve1", 40.5), ("Valve2", 0), ("Valve3", 40.5)):
        assert sum(open_times_s(changes, channel)) == pytest.approx(total_s, abs=0.01)
    assert max(open_times_s(changes, "Valve1")) <= 1
    assert summary.time_s == pytest.approx(job.duration_s, rel=0.01)


@pytest.mark.parametrize("volume_ul", [5, 3000])
def test_a_flush_by_volume_gives_that_much(lab, volume_ul):
    world = world_of(lab, None)
    flush.by_volume(lab, real_board(lab, world), volume_ul).run()
    assert list(world.delivered_ul.values()) == pytest.approx([volume_ul] * 3, rel=0.01)


def test_a_flush_is_bounded_and_needs_a_curve_for_a_volume(empty):
    to = real_board(empty)
    for attempt, why in [
        (lambda: flush.by_volume(empty, to, 100), "flush it by time"),
        (lambda: flush.by_time(empty, to, 4000), "1 ms to 1 h"),
        (lambda: flush.by_time(empty, to, 1, ["centre"]), "did you mean 'center'"),
    ]:
        with pytest.raises(InputError, match=why):
            attempt()


@pytest.mark.parametrize("death_s", [2.0, 2.75, 3.3])
def test_a_dead_computer_ends_a_flush_within_two_openings(empty, death_s):
    changes = valve_log(world := world_of(empty, None))
    link = FaultyLink(world, Faults(), 1)
    job = flush.by_time(empty, real_board(empty, link=link), 600)
    link.at(death_s, lambda: link.stall(100))
    link.at(death_s + 99, job.stop)
    job.run()
    after = [(cycle / 10_000 - death_s, value) for cycle, _, value in changes]
    last_s, level = max(each for each in after if each[0] < 99)
    assert level == 0 and last_s < 2.3


def statuses(findings):
    return {each.check: each.status for each in findings}


def test_a_sound_box_passes_with_no_water_and_the_report_has_the_numbers(lab):
    world = world_of(lab, None)
    findings = doctor.check_box(lab, real_board(lab, world))
    assert set(statuses(findings).values()) == {"ok"} and len(findings) == 7
    assert not any(world.delivered_ul.values())
    report = json.loads(doctor.write_report(lab, findings).read_bytes())
    board, gap, *_ = report["findings"]
    assert board["numbers"]["board"]["version"] == 23 and gap["numbers"]["each_ms"] == [0.1] * 20


def test_the_round_trip_is_that_of_the_link(lab):
    link = FaultyLink(world_of(lab, None), Faults(delay="30 ms"), 1)
    _, gap, trip, *_ = doctor.check_box(lab, real_board(lab, link=link))
    assert (gap.status, trip.status) == ("ok", "warn") and 20 < trip.numbers["median_ms"] < 45


def test_a_blocked_beam_a_missing_curve_and_a_missing_board_are_found(lab):
    world = world_of(lab, None)
    world.touch("right", 1)
    findings = doctor.check_box(lab, real_board(lab, world, "SN2"))
    assert findings[3].text == "broken throughout: right"
    assert statuses(findings)["left calibration"] == "warn"
    link = FaultyLink(world, Faults(), 1)
    link.unplug(1000)
    assert statuses(doctor.check_box(lab, real_board(lab, link=link)))["board"] == "fail"


@pytest.mark.parametrize(
    ("port", "hold", "said"),
    [
        ("left", "0.5 s", "broken and cleared"),
        ("left", "99 s", "did not clear"),
        ("right", "0.5 s", "one came at right; are the cables swapped?"),
        (None, "", "no poke was seen"),
    ],
)
def test_a_guided_port_is_lit_judged_and_given_drops(lab, port, hold, said):
    pokes = [Poke.model_validate({"at": "2 s", "port": port, "for": hold})] if port else []
    world = World("r2.5-v23", real_board(lab).box, scripted(pokes))
    changes = valve_log(world)
    finding = doctor.port_test(lab, real_board(lab, link=VirtualLink(world)), "left").run()
    assert said in finding.text and (finding.status == "ok") == ("cleared" in said)
    assert {name for _, name, _ in changes if not name.startswith("Port")} == {"PWM1", "Valve1"}
    assert len(open_times_s(changes, "Valve1")) == doctor.DROPS


def test_the_lab_check_finds_a_broken_file_and_what_is_not_backed_up(lab):
    folder = run(lab, trials=1).folder
    rewrite(lab.folder.curriculum, "80 %,", "180 %,")
    found = {each.check: each for each in doctor.check_lab(lab)}
    assert found["curriculum.yaml"].status == "fail"
    assert found["backup"].status == "warn" and folder.name in found["backup"].text
