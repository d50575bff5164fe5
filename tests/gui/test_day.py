"""A technician's day, from an empty lab, through the widgets alone."""

import json
import math

import pytest

from rig.lab.calibration import curves as calibration
from rig.lab.records import history, people, weights
from rig.lab.welfare import water
from rig.sim.world import SimulatedValve
from tests.gui.using import (
    cells,
    dialog,
    enter,
    fill,
    in_the_demo,
    pick,
    press,
    reads,
    said,
    submit,
    tile,
    until,
)
from tests.truth import records


def set_up_a_box(window):
    press(window.room, "Set up a box")
    submit(window, "Add", name="Box A", board="SIM-0002")
    until(lambda: cells(window.boxes.table, "Box A") == ["Box A", "SIM-0002", "none yet"])
    press(window.boxes.details, "Flush")
    flush = dialog(window)
    fill(flush.amount, "2")
    press(flush, "Flush")
    reads(flush, "Done: 6 s of open valve in all")
    press(flush, "Close")


def calibrate(window):
    press(window.boxes, "Calibrate")
    guide = dialog(window)
    press(guide, "center")
    for number in range(1, 6):
        reads(guide, f"Batch {number} of 5")
        press(guide, "Give the pulses")
        until(lambda: guide.batch)
        if number == 1:
            weight = guide.cups["left"].text()
            fill(guide.cups["left"], "")
            enter(guide.cups["left"])
            reads(guide, "Type the water from left, in grams")
            fill(guide.tares["left"], "1.5")
            fill(guide.cups["left"], weight)
            enter(guide.cups["left"])
            reads(guide, "cannot weigh less than its tare of 1.5 g")
            fill(guide.cups["left"], f"{float(weight) + 1.5:.4f}".replace(".", ","))
        press(guide, "Record the weights")
    reads(guide, "All batches are weighed")
    assert sum(len(t.x) for t in guide.chart.traces if t.stroke.style != "solid") == 10
    press(guide, "Save the curves")
    reads(guide, "The right valve covers")
    press(guide, "Close")
    until(lambda: cells(window.boxes.details.valves, "left")[2:3] == ["today, by Ada"])


def self_test(window):
    press(window.boxes, "Self-test")
    test = dialog(window)
    press(test, "Test the board")
    press(test, "Test the ports")
    for port in ("left", "center", "right"):
        reads(test, f"Was the {port} port lit")
        press(test, "Yes")
        press(test, "No" if port == "center" else "Yes")
    reads(test, "The report is in the lab folder")
    assert "1 check failed" in said(test)
    assert "Failed | center valve" in said(test)
    press(test, "Close")


def add_a_mouse(window):
    window.show_page(window.subjects)
    press(window.subjects, "Add")
    form = dialog(window, id="M7", baseline="250", stage="/vi")
    press(form, "Add")
    reads(form, "A baseline of 250 g is outside 5 to 90 g")
    submit(window, "Add", baseline="25,0")
    until(lambda: cells(window.subjects.table, "M7")[:3] == ["M7", "vi", "not yet"])


def start(window):
    window.show_page(window.room)
    press(tile(window, "Box A", "Free"), "Start")
    form = dialog(window)
    pick(form.mice, "M7")
    fill(form.weight, "22.5")
    press(form, "Start")
    press(tile(window, "Box A", "Running"), "Open")


def steer(window, view):
    until(lambda: int(view.figures.figures["Trials"]) >= 3)
    press(view, "Pause")
    # A pause that comes between two trials holds the next one back.
    until(
        lambda: view.chip.text() == "Paused" and view.state.text().endswith(("paused", "handover"))
    )
    press(view, "Free drop right")
    reads(view.log, "Free drop given at right")
    fill(view.controls.note, "<b>groomed</b> & slept")
    enter(view.controls.note)
    reads(view.log, "Note: <b>groomed</b> & slept (Ada)")
    press(view, "Parameters")
    form = dialog(window)
    until(lambda: form.form.fields)
    fill(form.form.fields["reward"], "30 uL")
    press(form, "Apply")
    reads(form, "must be at most 10 µL")
    fill(form.form.fields["reward"], "3 uL")
    submit(window, "Apply")
    reads(view, "Changed from trial")
    first = int(view.controls.answer.text().split()[-1])
    press(view, "Continue")
    series = window.context.snapshot(window.context.survey.places["Box A"]).series
    until(lambda: any(p and n >= first for n, p in zip(series.numbers, series.paid, strict=False)))
    press(view, "Stop")
    submit(window, "Stop")
    reads(view, "for its top-up")
    return first


@pytest.mark.slow
def test_a_whole_day_needs_nothing_but_the_window(qtbot):
    with in_the_demo(speed=5000) as window:
        people.add(window.context.lab, "Ada")
        lab, demo, view = window.context.lab, window.context.bench, window.room.view
        fill(window.user, "Ada")
        set_up_a_box(window)
        calibrate(window)
        self_test(window)
        add_a_mouse(window)
        fill(window.speed, "20")
        start(window)
        first_changed = steer(window, view)

        (session,) = history.sessions(lab)
        due_ul = math.ceil((1000 - session.water_ul) / 10) * 10
        press(view, f"Top up {water.millilitres(due_ul)}")
        submit(window, "Record")
        until(lambda: not view.box_buttons.top_up.isVisible())
        window.show_page(window.sessions)
        until(lambda: window.sessions.view.figures.figures.get("Trials") == str(session.trials))

        day = water.day_of(lab, "M7")
        assert (day.top_up_ul, day.due_ul, day.free_ul, day.watered_by) == (due_ul, 0, 2, ("Ada",))
        assert [(each.grams, each.who) for each in weights.history(lab, "M7")] == [(22.5, "Ada")]
        assert (session.end_reason, session.who, session.box) == ("stopped", "Ada", "Box A")
        (edit,) = records(session.folder, "edit")
        assert (edit["trial"], edit["changes"]) == (first_changed, {"reward": "3 uL"})
        rewards = [each for each in records(session.folder, "water") if not each["free"]]
        assert all(r["volume_ul"] == (3 if r["trial"] >= first_changed else 2) for r in rewards)
        assert [each["paused"] for each in records(session.folder, "pause")] == [True, False]

        curves = calibration.in_use(lab, demo.connect(lab, "Box A"))
        assert list(curves) == ["left", "right"]
        for time_s, volume_ul in curves["left"].points:
            assert volume_ul == pytest.approx(SimulatedValve().volume_ul(time_s), rel=0.01)
        used = records(session.folder, "header")[0]["valves"]["curves"]["left"]
        assert used["volumes_ul"] == curves["left"].curve.volumes_ul
        (report,) = lab.folder.upkeep.glob("doctor_*.json")
        findings = json.loads(report.read_text(encoding="utf-8"))["findings"]
        assert [each["check"] for each in findings if each["status"] == "fail"] == ["center valve"]
