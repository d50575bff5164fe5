"""A Monday with 24 mice on one computer, on which one thing or another is forgotten."""

from contextlib import contextmanager

import pytest
from PyQt5.QtCore import Qt

from rig.lab.demo import Demo
from rig.lab.welfare import groups, standing, top_ups, water
from tests.gui import full_lab
from tests.gui.full_lab import MICE, baseline_g, weight_g
from tests.gui.using import (
    cells,
    dialog,
    fill,
    opened,
    pick,
    press,
    reads,
    said,
    submit,
    until,
)
from tests.lab.bench import new_lab

CAGE_3 = MICE[8:12]
OTHERS = [name for name in MICE if name not in CAGE_3]
FRIDAY, SUNDAY, MONDAY = "2025-03-07", "2025-03-09", "2025-03-10"


@pytest.fixture
def lab(qapp, tmp_path):
    """On Friday morning, with every mouse weighed and watered."""
    lab = new_lab(tmp_path / "lab")
    lab.clock.pass_time(days=3)
    full_lab.stock(lab)
    top_ups.give_many(lab, MICE)
    lab.clock.pass_time(days=1)
    groups.weigh_many(lab, {name: weight_g(name) for name in MICE})
    top_ups.give_many(lab, MICE)
    return lab


@contextmanager
def monday(lab, bottles=MICE, off_on_sunday=()):
    lab.clock.pass_time(hours=8)
    groups.set_bottles(lab, bottles, on=True)
    lab.clock.pass_time(days=2)
    groups.set_bottles(lab, off_on_sunday, on=False)
    lab.clock.pass_time(hours=16)
    with opened(lab, Demo(lab)) as window:
        yield window


def due(lab):
    return [day.subject.id for day in water.not_watered(lab)]


def test_the_day_on_which_the_bottles_came_off_has_to_be_chosen(lab):
    with monday(lab) as window:
        press(window.room, "Bottles")
        press(dialog(window), "Record")
        reads(dialog(window), "Choose the day")
        submit(window, "Record", day=SUNDAY)
        reads(window.room, "24 due water")


def test_bottles_that_came_off_this_morning_are_given_as_why_nothing_is_due(lab):
    with monday(lab) as window:
        press(window.room, "Bottles")
        submit(window, "Record", day=MONDAY)
        reads(window.room, "0 due water   ·   24 had a bottle today")
        window.show_page(window.subjects)
        assert cells(window.subjects.table, "M101")[4] == "had bottle"


@pytest.mark.slow(wine=False)
def test_a_cage_whose_bottle_was_not_recorded_as_off_is_named_and_mended_at_once(lab):
    with monday(lab) as window:
        groups.set_bottles(lab, OTHERS, on=False, when=full_lab.days_ago(lab, 1).today())
        top_ups.give_many(lab, OTHERS)
        line = "Each of M109, M110, M111, M112 (cage C3) is still marked as having the bottle"
        reads(window.room.standing, f"▲ {line}")
        assert not window.close()
        reads(dialog(window), "having a bottle, and so due no water: M109, M110, M111, M112.")
        press(dialog(window), "Go back")
        lab.clock.pass_time(hours=3)
        reads(window.room.standing, f"✕ {line}")
        press(window.room.standing, "Bottle")
        submit(window, "Record", day=SUNDAY)
        until(lambda: not window.room.standing.isVisible())
        assert due(lab) == CAGE_3


def test_the_rooms_button_does_not_offer_to_give_all_a_bottle_while_a_few_have_one(lab):
    with monday(lab, off_on_sunday=OTHERS) as window:
        press(window.room, "Bottles")
        reads(dialog(window), "Marked as having one now: only M109, M110, M111, M112.")
        press(dialog(window, day=SUNDAY), "Record")
        reads(dialog(window), "Choose whether")
        assert due(lab) == OTHERS
        submit(window, "Record", way="off")
        assert due(lab) == MICE


@pytest.mark.parametrize("is_off", [True, False])
def test_a_cage_whose_bottle_was_not_recorded_as_on_is_mended_from_its_alarm(lab, is_off):
    with monday(lab, OTHERS, off_on_sunday=OTHERS) as window:
        reads(window.room.standing, "✕ Each of M109, M110, M111, M112 (cage C3) was short of water")
        press(window.room.standing, "Bottle")
        press(dialog(window, day=FRIDAY), "Record")
        until(lambda: "come off since" in said(dialog(window)))
        if is_off:
            submit(window, "Record", day=SUNDAY)
        else:
            submit(window, "It is still on")
        assert due(lab) == (MICE if is_off else OTHERS)
        kinds = [each.kind for each in standing.welfare(lab).concerns]
        assert kinds == ([] if is_off else ["bottle_left_on"] * 4)


def test_weight_that_was_regained_passes_and_a_slip_among_24_stands_out(lab):
    with monday(lab, off_on_sunday=MICE) as window:
        window.show_page(page := window.subjects)
        press(page, "Select all")
        press(page, "Weigh")
        form = dialog(window)
        assert "cage C3, ear mark R" in said(form)
        for name in MICE:
            fill(form.weights[name], f"{baseline_g(name) + (10 if name == 'M117' else 0.5):.1f}")
        press(form, "Record")
        until(lambda: form.concerns.shown)
        (doubt,) = form.concerns.shown
        assert "unlikely weight for M117" in doubt.fact


def test_a_mouse_that_was_not_weighed_is_named_until_it_is(lab):
    with monday(lab, off_on_sunday=MICE) as window:
        assert "not weighed" not in said(window.room)
        window.show_page(page := window.subjects)
        press(page, "Select all")
        press(page, "Weigh")
        for name in (each for each in MICE if each != "M110"):
            fill(dialog(window).weights[name], str(weight_g(name)))
        submit(window, "Record")
        reads(page, "Weighed 23 subjects, but not M110")
        window.show_page(window.room)
        reads(window.room, "not weighed: M110")
        assert not window.close()
        reads(dialog(window), "Not weighed today: M110.")
        press(dialog(window), "Weigh")
        fill(dialog(window).weights["M110"], str(weight_g("M110")))
        submit(window, "Record")
        until(lambda: "not weighed" not in said(window.room))


def test_those_that_got_no_top_up_are_left_out_and_stay_due(lab):
    with monday(lab, off_on_sunday=MICE) as window:
        press(window.room, "Top up all")
        form = dialog(window)
        assert cells(form.table, "M110")[1:3] == ["C3", "R"]
        assert cells(form.table, "M110")[-1] == "has not run today"
        press(form, "Leave out")
        reads(form, "Click the rows")
        pick(form.table, "M110")
        pick(form.table, "M120", Qt.ControlModifier)
        press(form, "Leave out")
        reads(form, "Top up 22 subjects")
        submit(window, "Record")
        assert due(lab) == ["M110", "M120"]


def test_a_round_of_top_ups_is_undone_at_once_and_earlier_days_stay(lab):
    with monday(lab, off_on_sunday=MICE) as window:
        top_ups.give_many(lab, OTHERS)
        window.show_page(page := window.subjects)
        press(page, "Select all")
        press(page, "Undo")
        submit(window, "Strike out")
        assert due(lab) == MICE
        press(page, "Undo")
        press(dialog(window), "Strike out")
        reads(dialog(window), "No top-up was entered today")
        friday = water.ledger(lab, full_lab.days_ago(lab, 3).today())
        assert [day.top_up_ul for day in friday] == [1000] * 24
