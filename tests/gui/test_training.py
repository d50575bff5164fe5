"""One mouse's own settings and mishaps, who is ready, and the files that the window makes."""

import csv

import pytest

import rig
from rig import shipped
from rig.gui.live.feed import read_past
from rig.gui.live.gauges import figures_of
from rig.lab.colony import own_settings
from rig.lab.lab import Lab
from rig.lab.records import claims, history, stages, subjects, weights
from rig.lab.welfare import groups
from tests.gui.using import (
    add_box,
    add_mouse,
    cells,
    dialog,
    dialogs,
    fill,
    in_the_demo,
    past_session,
    pick,
    press,
    reads,
    said,
    submit,
    tile,
    until,
)
from tests.truth import records


def seen(window):
    """Wait until the window shows what was put in the records behind its back."""
    context = window.context
    sessions = {each.subject: each.id for each in history.sessions(context.lab)[::-1]}

    def is_seen(name):
        animal = context.survey.animals.get(name)
        return animal and getattr(animal.standing.last, "id", None) == sessions.get(name)

    context.watchers.look_again()
    until(lambda: all(is_seen(each.id) for each in subjects.everyone(context.lab)))


@pytest.fixture
def window(qtbot):
    with in_the_demo("box1", "box2") as window:
        for name in ("M1", "M2"):
            add_mouse(window.context.lab, name)
        seen(window)
        yield window


def start_form(window, name, box="box1", weight=""):
    press(tile(window, box), "Start")
    form = dialog(window)
    pick(form.mice, name)
    fill(form.weight, weight)
    until(lambda: form.form.fields)
    return form


def test_a_low_weight_that_was_typed_outlasts_cancel(window):
    form = start_form(window, "M1", weight="19.1")
    press(form, "Cancel")
    until(lambda: len(dialogs(window)) == 2)
    submit(window, "Keep")
    assert [each.grams for each in weights.history(window.context.lab, "M1")] == [19.1]
    reads(window.room.standing, "✕ M1 weighed 19.1 g")


@pytest.mark.parametrize("leaving", ["for another row", "by closing"])
def test_a_weight_typed_on_subjects_is_not_lost_by_leaving_it(window, leaving):
    window.show_page(page := window.subjects)
    pick(page.table, "M1")
    fill(page.weight, "22.1")
    if leaving == "by closing":
        window.close()
    else:
        pick(page.table, "M2")
    reads(dialog(window), "You typed 22.1 g for M1")
    submit(window, "Keep")
    assert [each.grams for each in weights.history(window.context.lab, "M1")] == [22.1]


@pytest.mark.slow
def test_a_mouse_that_is_marked_as_having_a_bottle_is_asked_about(window):
    lab = window.context.lab
    groups.set_bottles(lab, ["M1"], on=True)
    until(lambda: window.context.survey.animals["M1"].standing.status == subjects.FREE)
    form = start_form(window, "M1", weight="23")
    press(form, "Start")
    until(lambda: not form.busy)
    assert "bottle" in said(form.draft.concerns)
    assert not claims.open_sessions(lab)
    press(form, "Its bottle is off")
    press(dialog(window), "Record")
    until(lambda: "bottle" not in said(form.draft.concerns))
    assert subjects.status_on(lab, "M1", lab.today()) == subjects.RESTRICTED


def test_a_setting_is_kept_marked_and_cleared_and_a_mouse_is_held(window):
    lab = window.context.lab
    form = start_form(window, "M1")
    fill(form.form.fields["reward_left"], "3 uL")
    press(form, "Keep for this mouse")
    press(dialog(window, reason="it avoids the left"), "Keep")
    reads(form, "M1 has its own reward_left = 3 uL")
    assert form.form.marks["reward_left"].text() == "its own"
    submit(window, "Cancel")

    window.show_page(page := window.subjects)
    reads(page, "Its own reward_left is 3 uL")
    press(page, "Own settings")
    submit(window, "Save", **{"own reward_left": "", "reason": "it has evened out"})
    assert own_settings.settings_of(lab, "M1") == {}
    press(page, "Hold")
    submit(window, "Hold", reason="until surgery")
    assert stages.hold_on(lab, "M1")
    press(page, "Release")
    submit(window, "Release", reason="it has healed")
    assert not stages.hold_on(lab, "M1")
    press(page, "Note")
    submit(window, "Add", text="a bald patch")
    reads(page.record, "Note: a bald patch")


def test_start_says_what_changed_in_the_protocol(window):
    lab = window.context.lab
    past_session(lab, "M1", "box1", trials=5)
    seen(window)
    text = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")
    lab.folder.protocols.mkdir(exist_ok=True)
    edited = text.replace("after: {5 s: end}", "after: {7 s: end}")
    (lab.folder.protocols / "vi.yaml").write_text(edited, encoding="utf-8")
    form = start_form(window, "M1")
    reads(form, "The protocol has changed since it last ran it")
    assert "7 s" in form.logic.text()


@pytest.mark.slow(wine=False)
def test_running_mice_are_swapped_steered_and_then_wait_for_their_top_ups(window):
    lab, view = window.context.lab, window.room.view
    for name, box, weight in (("M1", "box1", "23"), ("M2", "box2", "22.5")):
        start_form(window, name, box, weight)
        submit(window, "Start")
    until(lambda: "Block 1" in "".join(tile(window, "box1", "Running").figures.figures))
    tile(window, "box2", "Running")
    press(tile(window, "box1"), "Open")
    window.context.set_user("")  # as at midnight
    press(view, "Free drop left")
    reads(view, "Say who you are")
    fill(dialog(window).name, "Ada")
    submit(window, "Add")
    press(view, "Free drop left")
    reads(view.log, "Free drop given at left")
    press(view, "Next block")
    submit(window, "Next block")
    press(view, "Swap")
    submit(window, "Swap", other="M2", reason="the ear marks say so")
    reads(view, "M2 in box1")
    press(view, "Parameters")
    form = dialog(window)
    until(lambda: form.form.fields)
    fill(form.form.fields["reward"], "3 uL")
    press(form, "Keep for this mouse")
    fill(form.reason, "it is small")
    submit(window, "Apply")
    assert list(own_settings.settings_of(lab, "M2")) == ["reward"]
    press(view, "← Room")
    until(lambda: "Block 2" in "".join(tile(window, "box1").figures.figures))

    press(window.room, "Stop all")
    submit(window, "Stop")
    reads(finished := tile(window, "box1", "Finished"), "M2 has waited 0 min for its top-up")
    assert not finished.box_buttons.start.isVisible()
    assert "no rule for leaving" not in said(finished)
    tile(window, "box2", "Finished")
    ran = until(lambda: len(found := history.sessions(lab)) == 2 and found)
    assert {each.subject: each.box for each in ran} == {"M2": "box1", "M1": "box2"}
    assert [weights.history(lab, name)[-1].grams for name in ("M1", "M2")] == [23, 22.5]
    first = next(each for each in ran if each.box == "box1")
    assert records(first.folder, "edit")[-1]["changes"] == {"reward": "3 uL"}
    press(finished, "Top up")
    submit(window, "Record")
    until(finished.box_buttons.start.isVisible)


@pytest.mark.slow(wine=False)
def test_a_mouse_that_did_nothing_is_a_concern_after_stop(window):
    lab = window.context.lab
    lab.folder.mice.mkdir(exist_ok=True)
    asleep = "format: 1\nextends: dt\ntravel_time: 500 s\n"
    (lab.folder.mice / "M1.yaml").write_text(asleep, encoding="utf-8")
    start_form(window, "M1", weight="23")
    submit(window, "Start")
    press(tile(window, "box1", "Running"), "Stop")
    submit(window, "Stop")
    reads(window.room.standing, "M1 quit after 0 trials in box1")


def test_a_past_session_gets_a_note_is_excluded_and_is_exported(window, tmp_path):
    lab = window.context.lab
    past_session(lab, "M1", "box1", trials=12)
    seen(window)
    window.show_page(page := window.sessions)
    press(page, "Note")
    submit(window, "Add", text="drilling next door")
    reads(page, "Note by demo: drilling next door")
    press(page, "Export")
    submit(window, "Save", file=str(tmp_path / "one.mat"))
    assert (tmp_path / "one.mat").read_bytes().startswith(b"MATLAB")
    press(page, "Export")
    press(dialog(window, file=str(tmp_path / "one.mat")), "Save")
    reads(dialog(window), "is there already")
    submit(window, "Cancel")

    press(page, "Exclude")
    submit(window, "Exclude", text="the door was open")
    reads(page.table, "excluded")
    assert set(history.excluded(lab)) == set(page.table.rows)
    press(page, "Include")
    submit(window, "Include", text="that was box 3")
    assert not history.excluded(lab)


def test_who_is_ready_agrees_with_the_rule_and_is_exported(window, tmp_path):
    lab, path = window.context.lab, window.context.lab.folder.curriculum
    rule = "\n    move_on: {to: ready, each: {trials: {at_least: 20, sessions: 2}}}\n"
    path.write_text(path.read_text(encoding="utf-8").rstrip() + rule, encoding="utf-8")
    for name, trials in (("M1", 12), ("M2", 25)):
        for days_ago in (2, 1):
            past_session(lab, name, "box1", trials, days_ago)
    seen(window)
    window.show_page(page := window.readiness)
    reads(page, "1 of 2 ready")
    assert list(page.table.rows) == ["M2", "M1"]
    assert cells(page.table, "M1")[3] == "12  12"
    assert "at least 20 needed in each" in cells(page.table, "M1")[-1]
    press(page, "Export")
    submit(window, "Save", file=str(tmp_path / "cohort.csv"))
    with (tmp_path / "cohort.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(each["subject"], each["ready"]) for each in csv.DictReader(file)]
    assert rows == [("M2", "True"), ("M1", "False")]


@pytest.mark.slow(wine=False)
def test_a_report_is_made_and_opened(window, tmp_path, pages_opened):
    past_session(window.context.lab, "M1", "box1", trials=40)
    seen(window)
    window.show_page(window.readiness)
    press(window.readiness, "Report")
    press(dialog(window, file=str(tmp_path / "report.html")), "Save")
    assert "M1" in until(lambda: pages_opened, 300)[0].read_text(encoding="utf-8")


def test_following_the_rich_side_is_not_shown_as_a_side_bias():
    add_mouse(lab := Lab.at(), "M1")
    add_box(lab, "box1")
    one_block = {"pairs": "[[0.05, 0.6]]"}
    folder = past_session(lab, "M1", "box1", trials=80, overrides=one_block)
    snapshot = read_past(folder)
    assert rig.load(folder).trials["choice"].eq("right").mean() > 0.7
    assert figures_of(snapshot, live=False)["Side bias"] == "–"
