"""A technician's Monday in the windows of two computers that share 24 mice."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest

from rig.lab import detached
from rig.lab.demo import Demo
from rig.lab.lab import Lab
from rig.lab.watch import keeper
from rig.lab.welfare import groups, standing, top_ups, water
from tests.gui import full_lab
from tests.gui.full_lab import MICE, baseline_g, weight_g
from tests.gui.using import (
    add_box,
    dialog,
    dialogs,
    fill,
    opened,
    pick,
    press,
    reads,
    said,
    submit,
    tile,
    until,
)
from tests.sharing.conftest import colony, postgres  # noqa: F401

pytestmark = pytest.mark.slow(wine=False)


@pytest.fixture
def windows(qapp, colony, tmp_path, monkeypatch):  # noqa: F811
    """Three days after the bottles went on. Both labs have this host's name, as sessions do."""
    monkeypatch.setattr(keeper, "EVERY_S", 0.3)
    north, south = labs = [Lab.at(tmp_path / name, "Ada") for name in ("north", "south")]
    full_lab.days_ago(north, 4).create()
    full_lab.stock(north, days=4)
    top_ups.give_many(full_lab.days_ago(north, 4), MICE)
    friday = full_lab.days_ago(north, 3)
    groups.weigh_many(friday, {name: weight_g(name) for name in MICE})
    groups.set_bottles(replace(friday, clock=lambda: friday.now() + timedelta(0, 1)), MICE, on=True)
    south.create()
    add_box(south, "box9", serial_number="SIM-0001")
    with ExitStack() as stack:
        for lab in labs:
            colony.join(lab)
            stack.callback(detached.end_all, lab)
            stack.enter_context(keeper.Keeper(lab))
        yield [stack.enter_context(opened(lab, Demo(lab))) for lab in labs]


def start(window, box, name):
    press(tile(window, box), "Start")
    pick(dialog(window).mice, name)
    reads(dialog(window), f"{name}, ear mark")
    submit(window, "Start")
    tile(window, box, "Running")


def stop(window, box):
    press(tile(window, box), "Stop")
    submit(window, "Stop")
    tile(window, box, "Finished")


def look_up(window, name):
    window.show_page(window.subjects)
    pick(window.subjects.table, name)
    return window.subjects


def test_what_is_forgotten_at_one_computer_is_found_at_the_other(windows):
    north, south = windows
    lab = north.context.lab
    sunday = str(lab.today() - timedelta(1))

    north.show_page(page := north.subjects)
    for cage in ("C1", "C2", "C4", "C5", "C6"):
        fill(page.finder.group, f"cage: {cage}")
        press(page, "Bottles")
        submit(north, "Record", day=sunday)
    reads(south.room.standing, "Each of M109, M110, M111, M112 (cage C3) is still marked")
    press(south.room.standing, "Bottle")
    submit(south, "Record", day=sunday)
    until(lambda: len(north.context.survey.due) == 24)

    fill(page.finder.group, "")
    press(page, "Select all")
    press(page, "Weigh")
    for name in MICE[:-1]:
        fill(dialog(north).weights[name], str(baseline_g(name)))
    submit(north, "Record")
    reads(south.room, "not weighed: M124")

    north.show_page(north.room)
    start(north, "box1", "M101")
    start(south, "box9", "M113")
    reads(look_up(south, "M101"), f"It has been running in box1 on {lab.computer}/north since")
    south.show_page(south.room)
    stop(north, "box1")
    stop(south, "box9")
    reads(look_up(south, "M101"), f"in box1 on {lab.computer}.")
    south.show_page(south.sessions)
    (ran,) = until(lambda: [k for k, row in south.sessions.table.rows.items() if row[1] == "M101"])
    pick(south.sessions.table, ran)
    reads(south.sessions, f"This session ran on the computer {lab.computer}.")

    reads(north.room, "22 still to run today   ·   24 due water")
    press(north.room, "Top up all")
    pick(dialog(north).table, "M120")
    press(dialog(north), "Leave out")
    submit(north, "Record")
    reads(look_up(south, "M102"), "Ada gave it 1.00 mL at")

    until(lambda: south.context.survey.due == ["M120"])
    assert not south.close()
    reads(dialog(south), "Still due water today: M120.")
    press(dialog(south), "Weigh")
    fill(dialog(south).weights["M124"], str(baseline_g("M124")))
    submit(south, "Record")
    assert not south.close()
    press(dialog(south), "Top up")
    submit(south, "Record")
    for window in windows:
        until(lambda w=window: not (w.context.survey.due or w.context.survey.missed_at_weighing))
        assert standing.welfare(window.context.lab).alarms == []
        assert window.close()


def test_a_morning_without_the_server_on_which_water_is_entered_twice(windows, colony):  # noqa: F811
    north, south = windows
    lab = north.context.lab
    (cable,) = colony.cables.values()
    cable.cut()
    for window in windows:
        reads(window.colony, "Out of touch")
        press(window.room, "Bottles")
        submit(window, "Record", day=str(lab.today() - timedelta(1)))
        reads(window.room, "24 due water")

    press(north.room, "Start all")
    round_ = dialog(north)
    for seat, name in zip(round_.seats.values(), MICE[:4], strict=False):
        fill(seat.mouse, name)
        reads(seat, f"{name} may be running on another computer")
    assert said(round_).count("has been no exchange with the colony") == 1
    cable.mend()
    until(lambda: "colony" not in said(round_))
    press(round_, "Close")
    until(lambda: not dialogs(north))
    until(lambda: not south.context.survey.out_of_touch)

    cable.cut()
    for window in windows:
        until(lambda w=window: w.context.survey.out_of_touch)
    for window in windows:
        press(window.room, "Top up all")
        submit(window, "Record")
    cable.mend()
    reads(south.room.standing, "was topped up on computers that were apart")
    until(lambda: [day.top_up_ul for day in water.ledger(south.context.lab)] == [2000] * 24)
    south.show_page(south.subjects)
    press(south.subjects, "Select all")
    press(south.subjects, "Undo")
    submit(south, "Strike out")
    until(lambda: not north.context.survey.concerns and not south.context.survey.concerns)
    until(lambda: [day.top_up_ul for day in water.ledger(lab)] == [1000] * 24)
