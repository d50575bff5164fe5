import csv
from dataclasses import replace
from datetime import timedelta

import pytest

from rig.errors import InputError
from rig.journal.file import JournalReader
from rig.journal.summary import Summary
from rig.lab import boxes, running
from rig.lab.concerns import NO_ANSWERS, YES, Answers, Unsettled
from rig.lab.connection import to_simulation
from rig.lab.monitor.vitals import VitalsReader
from rig.lab.planning import Request
from rig.lab.records import history, stages, subjects, weights
from rig.lab.records.dry_box_signs import Watch
from rig.lab.welfare import top_ups, vet, water
from rig.session.commands import DropCommand, Inbox
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.animals.script import Poke, scripted
from rig.sim.faults import Faults, FaultyLink
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve, World
from tests import truth as pins
from tests.lab.bench import MONDAY, add_mouse, concerns, real_board, rewrite, run, world_of


def test_the_ledger_agrees_with_the_valves_and_parts_earned_free_and_top_up(lab):
    world, inbox = world_of(lab), Inbox()
    link = VirtualLink(world)
    link.at(5, lambda: inbox.post(DropCommand()))
    running.start(lab, Request("m1", seed=1), YES, real_board(lab, link=link), inbox)
    day = water.day_of(lab, "m1")
    assert (day.earned_ul, day.free_ul, day.due_ul) == (40, 2, 960)
    assert day.total_ul == pytest.approx(sum(world.delivered_ul.values()), rel=0.01)
    assert top_ups.give(replace(lab, user="CD"), "m1") == 960
    day = water.day_of(lab, "m1")
    assert (day.total_ul, day.due_ul, day.watered_by) == (1002, 0, ("CD",))


def test_a_session_across_local_midnight_is_split_between_its_days(lab):
    lab.clock.time = MONDAY.replace(hour=23, minute=59, second=40)
    records = pins.records(run(lab).folder)
    before_ul = 2 * sum(r["type"] == "water" and r["t"] < 20 for r in records)
    assert 0 < before_ul < 40
    days = water.ledger(lab, MONDAY.date(), lab.today())
    assert [day.earned_ul for day in days] == [before_ul, 40 - before_ul]


@pytest.mark.parametrize(
    ("old", "new", "due_ul"),
    [
        ("minimum: 1 mL", "minimum: 0.6 mL", 600),
        ("per_gram: 0 uL", "per_gram: 60 uL", 1320),
        ("target_weight: null", "target_weight: 96 %", 2000),
        ("target_weight: null", "target_weight: 90 %", 1000),
    ],
)
def test_the_top_up_follows_the_labs_rule_net_of_the_implant(lab, old, new, due_ul):
    subjects.edit(lab, "m1", implant_g=2.0)
    assert weights.weigh(lab, "m1", 24).percent == 88
    rewrite(lab.folder.settings, old, new)
    assert water.day_of(lab, "m1").due_ul == due_ul


def test_mice_that_did_not_run_are_listed_until_watered_unless_they_have_a_bottle(lab):
    for name in ("m10", "m2", "m3"):
        add_mouse(lab, name)
    subjects.set_status(lab, "m3", "free")
    top_ups.give(lab, "m1", 1000)
    top_ups.give(lab, "m2", 400)
    assert [(d.subject.id, d.due_ul) for d in water.not_watered(lab)] == [
        ("m2", 600),
        ("m10", 1000),
    ]
    subjects.set_status(lab, "m10", "retired")
    lab.clock.pass_time(days=5)
    assert [day.subject.id for day in water.not_watered(lab)] == ["m1", "m2"]
    assert concerns(lab, "m10")["retired"].level == "refuse"
    assert concerns(lab, "m3")["free-water"].level == "confirm"


def test_a_huge_top_up_needs_confirming_and_can_be_struck_out(lab):
    with pytest.raises(Unsettled, match=r"10.00 mL"):
        top_ups.give(lab, "m1", 10_000)
    top_ups.give(lab, "m1", 10_000, answers=YES)
    top_ups.strike_last(lab, "m1")
    assert water.day_of(lab, "m1").due_ul == 1000
    assert "10.00 mL" in subjects.trace(lab, "m1")[-1].words


def test_an_unlikely_weight_needs_confirming_and_can_be_struck_out(lab):
    weights.weigh(lab, "m1", 24)
    with pytest.raises(Unsettled, match="75 % more than 24 g"):
        weights.weigh(lab, "m1", 42)
    with pytest.raises(InputError, match="outside 5 to 90 g"):
        weights.weigh(lab, "m1", 240, answers=YES)
    weights.weigh(lab, "m1", 42, answers=Answers({"weight"}))
    weights.strike_last(lab, "m1")
    assert water.day_of(lab, "m1").weight.grams == 24


def test_an_underweight_mouse_runs_only_with_a_recorded_override(lab):
    assert "underweight" not in concerns(lab, weight_g=20.0)
    with pytest.raises(Unsettled, match=r"79.9 % of baseline"):
        run(lab, weight_g=19.99)
    assert history.sessions(lab) == [] and water.day_of(lab, "m1").weight.grams == 19.99
    lab.clock.pass_time(days=1)
    with pytest.raises(Unsettled, match=r"79.9 % of baseline"):  # not weighing is no way round
        run(lab)
    result = run(lab, trials=1, weight_g=19.9, answers=Answers(override="the vet agrees"))
    assert "the vet agrees" in result.summary.header.notes.lab.answered[0]
    (line,) = vet.lines(lab, lab.today(), lab.today())
    assert line.exceptions[0] == "below 80 % of baseline"
    assert line.exceptions[-1].endswith("reason: the vet agrees (AB)")


def test_a_second_session_in_a_day_needs_confirming(lab):
    run(lab, trials=1, weight_g=24, answers=NO_ANSWERS)
    with pytest.raises(Unsettled, match="has had a session today") as asked:
        run(lab, answers=NO_ANSWERS)
    assert not asked.value.refused
    run(lab, trials=1, answers=Answers({"repeat"}))
    lab.clock.pass_time(days=1)
    assert list(concerns(lab)) == ["unweighed"]


def test_a_simulated_session_never_counts_for_a_real_mouse(lab):
    result = running.start(lab, Request("m1", mouse="dt", weight_g=24.0))
    assert result.summary.water_ul == 40 and not result.recorded
    assert result.folder.is_relative_to(lab.folder.path / "simulated")
    day = water.day_of(lab, "m1")
    assert (day.total_ul, day.weight, history.sessions(lab)) == (0, None, [])
    assert stages.current(lab, "m1").stage == "free_water"


def test_a_virtual_mouse_counts_simulated_sessions_only_and_stays_off_the_vets_sheet(lab):
    add_mouse(lab, "v1", virtual=True)
    with pytest.raises(Unsettled, match="virtual subject, and this is a real board"):
        run(lab, "v1")
    to = to_simulation(real_board(lab).box, VirtualLink(world_of(lab)))
    assert run(lab, "v1", to=to).decision.moved
    assert water.day_of(lab, "v1").earned_ul == 40
    assert [line.day.subject.id for line in vet.lines(lab, lab.today(), lab.today())] == ["m1"]


def test_test_enters_no_record(lab):
    before = lab.folder.database.read_bytes()
    result = run(lab, "test", 3, protocol="free_water")
    assert result.folder.is_relative_to(lab.folder.unrecorded)
    assert lab.folder.database.read_bytes() == before


def test_water_of_unknown_volume_counts_as_nothing(lab):
    run(lab, valve_time_s=0.03)
    day = water.day_of(lab, "m1")
    assert (day.total_ul, day.unmeasured, day.due_ul) == (0, 20, 1000)


def test_water_lost_in_a_break_is_listed_and_counts_as_nothing(lab):
    link = FaultyLink(world_of(lab), Faults(), 1)
    link.at(10, lambda: link.unplug(1))
    summary = run(lab, to=real_board(lab, link=link)).summary
    day = water.day_of(lab, "m1")
    assert day.unconfirmed_ul == summary.water.unconfirmed_ul > 0
    assert day.total_ul == summary.water_ul


def test_the_vets_sheet_has_every_day_with_who_did_what(lab, tmp_path):
    run(lab, weight_g=23.0)
    top_ups.give(replace(lab, user="CD"), "m1")
    lab.clock.pass_time(days=2)
    vet.write(lab, tmp_path / "vet.csv", MONDAY.date() - timedelta(9), MONDAY.date() + timedelta(9))
    _, *rows = csv.reader((tmp_path / "vet.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [",".join(row[:14]) for row in rows] == [
        "m1,2025-03-03,restricted,23.0,92.0,AB,0.04,0.0,0.96,1.0,1.0,CD,,",
        "m1,2025-03-04,restricted,,,,0.0,0.0,0.0,0.0,1.0,,not weighed; 1.00 mL short,",
        "m1,2025-03-05,restricted,,,,0.0,0.0,0.0,0.0,1.0,,not weighed yet; 1.00 mL still due,",
    ]


def first_warning(folder):
    """The summary as it stood when a watcher of the running session would first be warned."""
    summary, watch = Summary(), Watch()
    summary.on_opening = watch.add_opening
    for record in JournalReader(folder).new_records():
        summary.add(record)
        watch.add(record)
        if watch.warnings(summary):
            return summary
    return None


def test_a_valve_that_runs_dry_is_named_while_it_runs_and_its_water_does_not_count(lab):
    stages.move(lab, "m1", "vi", "trained")
    world = world_of(lab)
    link = VirtualLink(world)
    link.at(150, lambda: world.valves.update(left=SimulatedValve(flow_ul_per_s=0)))
    result = run(lab, trials=250, to=real_board(lab, link=link))
    (warning,) = result.warnings
    assert warning.startswith("the left valve may be dry")
    warned = first_warning(result.folder)
    assert warned.time_s > 150 and warned.trials < 200
    day = water.day_of(lab, "m1")
    assert day.total_ul == pytest.approx(sum(world.delivered_ul.values()), abs=4.5)
    assert day.doubtful_ul > 20
    reader = VitalsReader(result.folder)
    reader.catch_up()
    assert [(each.level, each.fact) for each in reader.vitals().concerns] == [("warning", warning)]
    assert warning in concerns(lab)["last-time"].text


def test_a_mouse_that_quits_early_is_reported_before_the_idle_stop(lab):
    stages.move(lab, "m1", "vi", "trained")
    for seed in range(3):
        assert first_warning(run(lab, trials=90, world=world_of(lab, seed=seed)).folder) is None
    sated = load_animal("dt").model_copy(update={"thirst": 8.0, "thirst_spread": 0})
    result = run(lab, world=World("r2.5-v23", real_board(lab).box, animal_of(sated, 1)))
    assert "usually does 90" in result.warnings[0]
    assert first_warning(result.folder).idle_left_s > 400


@pytest.mark.parametrize(("licks", "warned"), [(8, False), (1, True)])
def test_a_bout_of_brief_licks_is_one_stay(lab, licks, warned):
    times_s = [3 * n + 0.14 * lick for n in range(1, 9) for lick in range(licks)]
    pokes = [Poke.model_validate({"at": f"{t} s", "port": "left", "for": "30 ms"}) for t in times_s]
    world = World("r2.5-v23", real_board(lab).box, scripted(pokes))
    assert bool(run(lab, trials=8, world=world).warnings) == warned


@pytest.mark.parametrize(("broken_s", "clear_s"), [(0.05, 0.05), (0.1, 0.1), (0.002, 0.3)])
def test_a_wire_that_flaps_as_slowly_as_licking_waters_and_promotes_nobody(lab, broken_s, clear_s):
    def loose_wire(box):
        while True:
            yield clear_s, False
            box.touch("left", 1)
            yield broken_s, False
            box.touch("left", 0)

    result = run(lab, world=World("r2.5-v23", boxes.load(lab, "default"), loose_wire))
    assert result.summary.trials == 20
    assert "20 of 20 drops of water do not count: the left beam chattered" in result.warnings
    assert water.day_of(lab, "m1").total_ul == 0
    assert result.decision.stage == "free_water"
