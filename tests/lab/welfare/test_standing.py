"""Concerns about animals, through the commands that a lab would type."""

import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rig.errors import InputError
from rig.journal.file import read_header
from rig.lab import running
from rig.lab.concerns import YES, Unsettled
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import columns, history, stages, subjects, weights
from rig.lab.resume import resume
from rig.lab.storage.database import DatabaseDamaged
from rig.lab.storage.fact_kinds import WeightTaken
from rig.lab.upkeep import repair
from rig.lab.welfare import standing, top_ups, water
from rig.session.commands import Inbox, StopCommand
from rig.sim.faults import Faults, FaultyLink
from rig.sim.virtual import VirtualLink
from tests.lab.bench import (
    MONDAY,
    add_mouse,
    concerns,
    real_board,
    rewrite,
    run,
    wait_for,
    world_of,
)


@pytest.fixture
def say(rig, lab, monkeypatch):
    """Type a command in the lab, by its made-up clock, and get all that it prints."""
    monkeypatch.setattr(Lab, "now", lambda self: lab.clock())
    monkeypatch.setenv("RIG_LAB", str(lab.folder.path))
    monkeypatch.setenv("RIG_USER", "CD")

    def call(line, *more, status=0):
        said = rig(*line.split(), *more, status=status)
        return said.out + said.err

    return call


def kinds(lab):
    return [(each.kind, each.level) for each in standing.welfare(lab).concerns]


def test_an_ordinary_week_shows_nothing(lab, say):
    for _ in range(7):
        assert say("welfare --json") == "[]\n"
        run(lab, trials=3, weight_g=22.5)
        say("top-up --all")
        say("water --due")
        lab.clock.pass_time(hours=23)


def test_a_short_day_leads_everything_until_it_is_acknowledged(lab, say, tmp_path):
    lab.clock.pass_time(days=1)
    (found,) = json.loads(say("welfare --json", status=1))
    assert (found["subject"], found["kind"], found["level"]) == ("m1", "short_of_water", "alarm")
    assert found["since"] == "2025-03-04T00:00:00-08:00"
    for line in ("water", "subject show m1", "status", "run --subject m1 --mouse dt --plan"):
        assert say(line).startswith("ALARM: m1 was short of water by 1.00 mL yesterday")
    say("subject add v1 --virtual")
    assert "ALARM" not in say("run --subject v1 --mouse dt --plan")
    assert say("doctor", status=1).startswith("FAIL    lab       welfare: m1 was short")
    say("vet --out", tmp_path / "vet.html")
    assert "Alarm: m1 was short" in (tmp_path / "vet.html").read_text(encoding="utf-8")
    assert "needs a reason" in say("acknowledge m1 --reason", " ", status=2)
    say("acknowledge m1 --reason well")
    say("welfare")
    assert (subjects.trace(lab, "m1")[-1].who, kinds(lab)) == ("CD", [])
    lab.clock.pass_time(days=1)
    assert "m1 was short of water by 1.00 mL yesterday, 2025-03-04\n" in say("welfare", status=1)


def test_a_second_weight_hides_no_breach(lab, say, tmp_path):
    assert "ALARM" in say("weigh m1 19.1")
    say("weigh m1 20.1")
    assert concerns(lab)["underweight"].level == "override"
    assert "19.1, 20.1" in say("subject show m1")
    say("top-up m1")
    assert "extra water" in say("water --due", status=1)
    say("vet --out", tmp_path / "vet.csv")
    (row,) = csv.DictReader((tmp_path / "vet.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["all_weights_g"], row["exceptions"]) == (
        "19.1; 20.1",
        "below 80 % of baseline at 19.1 g",
    )
    say("weigh m1 19.1 --undo")
    assert kinds(lab) == [("light", "warning")]


def test_a_breach_that_nobody_saw_to_is_still_a_warning_once_the_mouse_has_gained(lab):
    for grams in (19.9, 21.5):
        weights.weigh(lab, "m1", grams)
        top_ups.give(lab, "m1")
        lab.clock.pass_time(days=1)
    assert kinds(lab) == [("was_underweight", "warning")]


def test_a_corrected_baseline_applies_to_the_last_weight(lab):
    weights.weigh(lab, "m1", 22)
    top_ups.give(lab, "m1")
    lab.clock.pass_time(days=1)
    subjects.edit(lab, "m1", baseline_g=30.0)
    assert kinds(lab) == [("underweight", "alarm")] and "underweight" in concerns(lab)


def test_an_implant_that_is_entered_late_applies_to_the_last_weight(lab):
    weights.weigh(lab, "m1", 21.5)
    lab.clock.pass_time(days=1)
    subjects.edit(lab, "m1", implant_g=2.0)
    assert "78 % of baseline" in concerns(lab)["underweight"].text
    subjects.edit(lab, "m1", implant_g=0.0)
    assert "underweight" not in concerns(lab)


def test_a_top_up_repeats_the_alarms_of_the_animal_in_hand(lab, say):
    add_mouse(lab, "m2")
    weights.weigh(lab, "m1", 18)
    assert "ALARM" not in say("top-up m2")
    assert "ALARM: m1 weighed 18 g" in say("top-up m1")


def test_an_amount_may_have_a_space_and_an_hour_may_lack_its_minutes(lab, say):
    say("top-up m1 0.25 mL --at 8am")
    say("top-up --all 100 µL --at", "today 8:30 am")
    given = [(each.says.volume_ul, f"{each.at:%H:%M}") for each in water.day_of(lab, "m1").top_ups]
    assert given == [(250, "08:00"), (100, "08:30")]
    for unclear in ("8", "8.30am", "8:5am"):
        assert "no time of day" in say("top-up m1 0.1mL --at", unclear, status=2)


def test_a_lost_database_is_no_new_lab_even_before_the_first_session(lab, say):
    lab.folder.database.unlink()
    with pytest.raises(DatabaseDamaged, match="though the lab has subjects"):
        add_mouse(lab, "m2")
    assert "add it again" in say("rebuild")
    add_mouse(lab, "m1")


def test_a_rebuild_recovers_a_low_weight_that_was_the_days_second(lab):
    run(lab, trials=2, weight_g=21.0)
    run(lab, trials=2, weight_g=19.5, answers=replace(YES, override="vet agreed"))
    lab.folder.database.unlink()
    repair.rebuild(lab)
    assert [each.grams for each in weights.history(lab, "m1")] == [21.0, 19.5]


def test_a_falling_weight_and_a_missing_one_are_warnings(lab):
    seen = []
    for grams in (24, 22.5, None, None, None, None):
        if grams:
            weights.weigh(lab, "m1", grams)
        top_ups.give(lab, "m1")
        seen.append([kind for kind, _ in kinds(lab)])
        lab.clock.pass_time(days=1)
    assert seen == [[], *[["losing_weight"]] * 4, ["losing_weight", "not_weighed"]]


def test_working_while_marked_free_stands_until_the_bottle_is_dated(lab, say):
    say("bottle on m1")
    lab.clock.pass_time(days=2)
    run(lab, trials=3, weight_g=24)
    assert ("free_but_working", "alarm") in kinds(lab)
    say("bottle off m1 --at", "tuesday 5:00 pm")
    assert kinds(lab) == [] and water.day_of(lab, "m1").due_ul == 1000


def test_a_bottle_that_is_taken_back_at_once_waters_nobody(lab, say):
    say("bottle on m1")
    lab.clock.pass_time(minutes=1)
    say("bottle off m1")
    assert water.day_of(lab, "m1").due_ul == 1000


def test_a_bottle_cannot_come_off_on_a_sunday_that_is_still_to_come(lab, say):
    lab.clock.pass_time(days=4)
    say("bottle on m1")
    assert "went on later" in say("bottle off m1 --at", "sunday 17:00", status=2)
    assert subjects.status_on(lab, "m1", MONDAY.date() - timedelta(1)) is None


def test_a_top_up_asks_for_its_day_and_a_late_one_is_marked(lab, say):
    lab.clock.time = MONDAY.replace(day=4, hour=0, minute=10)
    assert "--date yesterday" in say("top-up m1 --yes", status=2)
    assert "entered late" in say("top-up m1 --date yesterday")
    assert "entered late, on 2025-03-04 at 00:10 by CD" in say("water --date yesterday")
    assert kinds(lab) == [] and water.day_of(lab, "m1").due_ul == 1000


def test_a_cage_gets_gel_and_a_second_entry_is_questioned(lab, say):
    for name, cage in (("m2", "7"), ("m3", "7"), ("m4", "8")):
        add_mouse(lab, name)
        columns.set_columns(lab, name, {"Cage": cage})
    assert "no subject has the cage '9'" in say("top-up --cage 9", status=2)
    say("top-up --cage 7 0.5g")
    assert "--confirm again" in say("top-up m3 m4 0.5g", status=2)
    assert [day.total_ul for day in water.ledger(lab)] == [0, 450, 450, 0]


def test_planned_water_counts_only_once_it_is_confirmed(lab, say, tmp_path):
    say("bottle on m1")
    lab.clock.pass_time(days=4)
    say("bottle off m1")
    say("weekend plan --all")
    say("weekend list --out", tmp_path / "list.html")
    assert "Sunday 2025-03-09" in (tmp_path / "list.html").read_text(encoding="utf-8")
    assert "in the future" in say("weekend confirm --all --date tomorrow", status=2)
    lab.clock.pass_time(days=3)
    assert say("welfare", status=1).count("planned water is not confirmed") == 2
    say("weekend confirm --all --date saturday")
    say("top-up m1 --date sunday")
    say("weekend confirm --all --date sunday", status=2)
    assert kinds(lab) == []


def test_the_need_suits_the_species_and_an_animals_own_limits(lab, say):
    say("subject add r1 --species rat --baseline 350")
    say("weigh r1 300")
    assert water.day_of(lab, "r1").due_ul == 12_000
    assert "no rule" in say("subject add g1 --species other", status=2)
    say("subject add g1 --species other --status free")
    say("bottle off g1", status=2)
    say("limits g1 m1 daily_minimum=3mL --until tomorrow --reason ill")
    say("bottle off g1")
    days = water.ledger(lab, lab.today(), lab.today() + timedelta(2), ["m1"])
    assert [day.need_ul for day in days] == [3000, 3000, 1000]
    lab.clock.pass_time(days=2)
    assert ("no_water_rule", "alarm") in kinds(lab)


def test_an_older_file_that_was_set_for_rats_keeps_its_higher_rule(lab):
    lab.folder.settings.write_text(
        "format: 1\nwater: {daily_minimum: 15 mL, most_top_up: 20 mL}\n", encoding="utf-8"
    )
    add_mouse(lab, "r1", species="rat", baseline_g=300.0)
    assert water.day_of(lab, "r1").due_ul == 15_000


def test_a_mouse_that_did_nothing_and_one_that_waits_in_its_box(lab, say):
    link, inbox = VirtualLink(world_of(lab, mouse=None)), Inbox()
    link.at(20, lambda: inbox.post(StopCommand()))
    running.start(lab, Request("m1", weight_g=24), YES, real_board(lab, link=link), inbox)
    assert kinds(lab) == [("quit_early", "warning")]
    lab.clock.pass_time(hours=2)
    assert kinds(lab)[-1] == ("left_in_box", "warning")
    say("taken-out m1")
    assert kinds(lab) == [("quit_early", "warning")]


@pytest.mark.parametrize("line", ["water --due", "welfare", "top-up --all", "status"])
def test_a_missing_lab_is_no_all_clear(rig, tmp_path, line):
    said = rig(*line.split(), "--lab", tmp_path / "gone", status=1 if line == "status" else 2)
    assert "there is no lab" in said.out + said.err and not (tmp_path / "gone").exists()


def test_a_locked_database_is_an_alarm_and_a_writer_holds_up_no_reader(lab, say, monkeypatch):
    monkeypatch.setattr("rig.lab.storage.database._READ_WAIT_S", 0.01)
    with closing(sqlite3.connect(lab.folder.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "m1" in say("water")
        other.execute("ROLLBACK")
        other.execute("BEGIN EXCLUSIVE")
        assert "locked" in say("status", status=1)


def test_a_clock_that_was_ahead_waters_no_day_to_come(lab, say):
    lab.clock.pass_time(days=3)
    top_ups.give(lab, "m1", day=lab.today())
    subjects.set_status(lab, "m1", "free")
    lab.clock.pass_time(days=-3, minutes=30)
    assert kinds(lab) == [("clock", "alarm")] and concerns(lab)["clock"].level == "confirm"
    subjects.set_status(lab, "m1", "restricted")
    assert subjects.status_on(lab, "m1", lab.today() + timedelta(4)) == "restricted"
    lab.clock.pass_time(days=4)
    assert ("misdated", "alarm") in kinds(lab)
    say("clock --was-ahead 3days --reason battery")
    days = water.ledger(lab, MONDAY.date(), lab.today())
    assert [day.top_up_ul for day in days] == [1000, 0, 0, 0, 0]
    assert ("misdated", "alarm") not in kinds(lab)


def test_a_clock_that_falls_behind_just_after_a_correction_is_noticed(lab, say):
    say("clock --keep --reason fine")
    lab.clock.pass_time(days=-400)
    assert ("clock", "alarm") in kinds(lab)
    weights.weigh(lab, "m1", 23.0)
    lab.clock.pass_time(days=400)
    assert ("misdated", "alarm") in kinds(lab)
    say("clock --reason battery --was-behind", "400 days")
    assert [each.day for each in weights.history(lab, "m1")] == [MONDAY.date()]


def test_midnight_after_the_clocks_change_is_the_new_midnight(lab):
    lab.clock.time = datetime(2025, 3, 30, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    _, tally = history.read(run(lab, trials=2).folder)
    first, second = tally.openings
    first.time_s, second.time_s = 22.4 * 3600, 22.6 * 3600
    started = datetime.fromisoformat("2025-03-30T00:30+01:00")
    assert [(e.days_on, e.earned_ul) for e in tally.by_day(lab, started)] == [(0, 2), (1, 2)]


def test_a_swap_while_one_still_runs_moves_sessions_and_leaves_weights(lab, say):
    add_mouse(lab, "m2")
    run(lab, "m1", trials=5, weight_g=23.0)
    link = VirtualLink(world_of(lab))

    def swap():
        wait_for(lambda: read_header(next(lab.folder.sessions.glob("m2/*"))))
        say("swap m1 m2 --reason cards")

    link.at(30, swap)
    result = run(lab, "m2", weight_g=24.0, to=replace(real_board(lab, link=link), live=True))
    assert (result.summary.subject, result.folder.parent.name) == ("m1", "m1")
    assert [(d.earned_ul, d.weight.grams) for d in water.ledger(lab)] == [(40, 23), (10, 24)]
    assert [stages.current(lab, n).stage for n in ("m1", "m2")] == ["follow_light", "free_water"]


def test_two_reassignments_in_turn_lose_no_promotion(lab):
    add_mouse(lab, "m2")
    one, other = run(lab, "m1").folder, run(lab, "m2").folder
    repair.reassign(lab, one, "m2", "swapped")
    repair.reassign(lab, other, "m1", "swapped")
    assert {stages.current(lab, name).stage for name in ("m1", "m2")} == {"follow_light"}


def test_a_cut_off_session_promotes_nobody_and_resuming_passes_the_gate(lab):
    rewrite(lab.folder.curriculum, "{trials: 20}", "{trials: 2}")
    link = FaultyLink(world_of(lab), Faults(), 1)
    link.at(15, lambda: link.unplug(1000))
    cut = run(lab, weight_g=21, to=real_board(lab, link=link))
    assert cut.summary.trials >= 2 and not cut.decision.moved
    weights.weigh(lab, "m1", 19.5)
    with pytest.raises(Unsettled, match="below the lab's limit"):
        resume(lab, cut.folder, answers=YES, to=real_board(lab))
    weights.strike_last(lab, "m1")
    assert resume(lab, cut.folder, to=real_board(lab)).decision.moved


def test_a_fact_is_never_changed_and_a_struck_one_stays_in_view(lab):
    weights.weigh(lab, "m1", 24)
    weights.strike_last(lab, "m1")
    assert [each.says.grams for each in lab.facts(WeightTaken, replaced=True)] == [24]
    for statement in ("UPDATE facts SET who = 'x'", "DELETE FROM facts"):
        with pytest.raises(sqlite3.IntegrityError), lab.writing() as db:
            db.execute(statement)


def test_init_asks_for_the_licences_limits_again_after_a_slip(rig, tmp_path, monkeypatch):
    answers = iter(["1", "1.2 mL", "0 uL", "85 %", "75 %", "1 day"])
    monkeypatch.setattr("rig.cli.lab.shared.at_terminal", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_: next(answers))
    assert "needs a unit" in rig("init", "--lab", tmp_path).out
    lab = Lab.at(tmp_path)
    assert (lab.settings().water.daily_minimum, lab.settings().weight.stop_below) == (1200, 0.75)
    with pytest.raises(InputError, match="there already"):
        lab.create({"stop_below": "70 %"})
