"""What a technician meets after a weekend, and in a lab with a second computer."""

from contextlib import contextmanager

import pytest

from rig.lab.demo import Demo
from rig.lab.records.colony_state import member_id
from rig.lab.storage import colony_tables
from rig.lab.storage.colony_view import ColonyView, Computer, Occupied, write_view
from rig.lab.welfare import groups, top_ups
from tests.gui.using import (
    add_box,
    add_mouse,
    dialog,
    fill,
    opened,
    past_session,
    pick,
    press,
    reads,
    said,
    submit,
    tile,
    until,
)
from tests.lab.bench import new_lab
from tests.lab.colony.test_carried import CURRICULUM, GROWING


@pytest.fixture
def lab(qapp, tmp_path):
    lab = new_lab(tmp_path / "lab")
    add_box(lab, "box1", serial_number="SIM-0001")
    for name in ("m1", "m2", "m3"):
        add_mouse(lab, name)
    return lab


@contextmanager
def window_on(lab):
    with opened(lab, Demo(lab)) as window:
        yield window


def hear_of_the_colony(lab, **heard):
    with lab.writing() as db:
        colony_tables.start_over(db, "colony at server")
    write_view(lab.folder, ColonyView(member=member_id(lab), exchanged=lab.now(), **heard))


def test_the_room_counts_bottles_and_their_dialog_names_those_without(lab):
    groups.set_bottles(lab, ["m1", "m2"], on=True)
    with window_on(lab) as window:
        reads(window.room, "2 with a bottle")
        press(window.room, "Bottles")
        assert "Not marked as having one now: m3." in said(dialog(window))
        submit(window, "Record")
        until(lambda: "with a bottle" not in said(window.room))


def test_the_history_says_on_which_day_a_bottle_came_off(lab):
    groups.set_bottles(lab, ["m1"], on=True)
    lab.clock.pass_time(days=3)
    with window_on(lab) as window:
        window.show_page(window.subjects)
        pick(window.subjects.table, "m1")
        press(window.subjects, "Bottles")
        submit(window, "Record", day="2025-03-05", time="17:00")
        reads(window.subjects, "water restricted from 2025-03-05 17:00")


@pytest.mark.slow
def test_the_evening_deadline_is_an_alarm_that_a_top_up_ends(lab):
    lab.folder.alerts.write_text("format: 1\nwater_deadline: 5 pm\n", encoding="utf-8")
    top_ups.give(lab, "m2")
    with window_on(lab) as window:
        assert "still due water after" not in said(window)
        lab.clock.pass_time(hours=8)
        reads(window.room, "2 animals are still due water after 17:00: m1 (1.00 mL), m3")
        window.show_page(window.subjects)
        reads(window.alarms, "An alarm stands for m1, m3")
        window.show_page(window.room)
        press(window.room.standing, "Top up")
        submit(window, "Record")
        until(lambda: "still due water after" not in said(window))


def test_the_room_counts_a_mouse_that_runs_on_another_computer(lab):
    running = (Occupied("m1", "box9", "id1", lab.now()),)
    hear_of_the_colony(lab, others=(Computer("b", "upstairs", 0.0, running),))
    with window_on(lab) as window:
        reads(window.room, "1 running on another computer")


def test_being_out_of_touch_is_said_before_a_top_up_and_before_leaving(lab):
    hear_of_the_colony(lab, error="the server is away")
    with window_on(lab) as window:
        press(window.room, "Top up all")
        reads(dialog(window), "out of touch with the colony")
        submit(window, "Record")
        reads(window.room, "0 due water")
        assert not window.close()
        reads(dialog(window), "The other computers lack")


@pytest.mark.slow(wine=False)
def test_a_carried_value_is_marked_until_another_is_typed(lab):
    lab.folder.protocols.mkdir(exist_ok=True)
    (lab.folder.protocols / "growing.yaml").write_text(GROWING, encoding="utf-8")
    lab.folder.curriculum.write_text(CURRICULUM, encoding="utf-8")
    add_mouse(lab, "m4", "one")
    past_session(lab, "m4", "box1", trials=3, days_ago=0)
    lab.clock.pass_time(days=1)
    with window_on(lab) as window:
        press(tile(window, "box1"), "Start")
        pick(dialog(window).mice, "m4")
        reads(dialog(window), "first_level = 4, carried from the session of")
        form = dialog(window).form
        assert (form.fields["first_level"].text(), form.changes()) == ("4", {})
        assert form.marks["first_level"].text() == "carried"
        fill(form.fields["first_level"], "7")
        until(lambda: form.marks["first_level"].text() != "carried")
