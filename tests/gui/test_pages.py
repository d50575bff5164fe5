"""The pages beside the room, and what holds for all of them."""

import re

import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QTabBar,
    QTableView,
)

from rig.errors import AS_COMMANDS, InputError, Remedy
from rig.gui.base.words import IN_THE_WINDOW, told
from rig.journal.file import JOURNAL
from rig.journal.tables import read_summary
from rig.lab import boxes, detached
from rig.lab.concerns import YES, Concern, Unsettled
from rig.lab.demo import demo_lab
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import claims, history, stages, subjects, weights
from rig.lab.upkeep import backup
from rig.lab.welfare import top_ups, water
from rig.session.commands import StopCommand
from rig.session.control import tell
from tests.gui.using import (
    add_box,
    add_mouse,
    cells,
    dialog,
    dialogs,
    enter,
    fill,
    in_the_demo,
    opened,
    past_session,
    pick,
    press,
    reads,
    said,
    settled,
    submit,
    tile,
    until,
)


@pytest.fixture
def window(qtbot):
    with in_the_demo("box1", speed=5000) as window:
        lab = window.context.lab
        for name in ("M1", "M2", "M3"):
            add_mouse(lab, name)
        past_session(lab, "M1", "box1")
        window.context.watchers.look_again()
        until(lambda: (m := window.context.survey.animals.get("M1")) and m.standing.last)
        yield window


def test_a_round_of_weighing_needs_only_the_keyboard(window):
    page, lab = window.subjects, window.context.lab
    window.show_page(page)
    for name, typed in (("M1", "22,8"), ("M2", "20.9 g")):
        until(lambda name=name: page.table.key == name)
        fill(page.weight, typed)
        enter(page.weight)
    reads(page, "M2 weighed 20.9 g, 83.6 % of baseline")
    fill(page.weight, "52")
    enter(page.weight)
    reads(page, "52 g is an unlikely weight for M3")
    assert not weights.history(lab, "M3")
    press(page, "Go on anyway")
    enter(page.weight)
    until(lambda: cells(page.table, "M3")[2] == "52 g, 208 %")
    press(page, "Undo")
    submit(window, "Strike out")
    until(lambda: cells(page.table, "M3")[2] == "not yet")
    pick(page.table, "M1")
    until(lambda: list(page.record.weights.traces[0].y) == [92, 91.2])
    assert page.record.learning.traces[0].y == [history.sessions(lab)[0].means["rewarded"]]


@pytest.mark.slow
def test_a_subject_is_moved_topped_up_and_retired_on_record(window):
    page, lab = window.subjects, window.context.lab
    window.show_page(page)
    pick(page.table, "M2")
    press(page, "Move stage")
    press(dialog(window, stage="follow_light"), "Move")
    reads(dialog(window), "needs a reason")
    submit(window, "Move", reason="<i>lost</i> the task")
    reads(page, "Moved by hand from vi to follow_light: <i>lost</i> the task")
    assert stages.current(lab, "M2").stage == "follow_light"
    for typed in ("0,100", "0.2", "300 uL", ".4ml"):
        press(page, "Top up")
        submit(window, "Record", volume=typed)
    assert water.day_of(lab, "M2").top_up_ul == 1000
    press(page, "Top up")
    press(dialog(window, volume="250"), "Record")
    reads(dialog(window), "more than the lab's most of 3.50 mL")
    press(dialog(window), "Cancel")
    press(page, "Edit")
    submit(window, "Save", status=subjects.RETIRED)
    until(lambda: list(page.table.rows) == ["M1", "M3"])
    press(page, "Show retired")
    assert cells(page.table, "M2")[4] == "retired"


@pytest.mark.slow
def test_spreadsheets_come_in_and_go_out(window, tmp_path):
    page, sheet = window.subjects, tmp_path / "mice.csv"
    sheet.write_text("ID;Baseline\nK9;24,5\n", encoding="utf-8")
    window.show_page(page)
    press(page, "Import")
    press(dialog(window, file=str(tmp_path / "none.csv")), "Import")
    until(lambda: "none.csv" in said(dialog(window).concerns))
    submit(window, "Import", file=f'"{sheet}"')
    until(lambda: "K9" in page.table.rows)
    press(page, "Vet sheet")
    submit(window, "Save", file=str(tmp_path / "vet.csv"))
    assert "K9" in (tmp_path / "vet.csv").read_text(encoding="utf-8")


@pytest.mark.slow
def test_wiring_is_checked_and_a_failed_spot_check_shows(window):
    page, lab = window.boxes, window.context.lab
    window.show_page(page)
    reads(page, "SIM-0001 | box1 | Simulated Bpod r2.5, ready")
    press(page, "Wiring")
    press(dialog(window, **{"ports left": "3"}), "Save")
    reads(dialog(window), "Port3 is already used")
    submit(window, "Save", **{"ports left": "4"})
    assert boxes.load(lab, "box1").file.ports == {"left": 4, "center": 2, "right": 3}
    assert boxes.load(lab, "box1").file.serial_number == "SIM-0001"

    window.context.bench.calibrate("box1", days_ago=40)
    until(lambda: cells(page.table, "box1")[2] == "check due")
    press(page, "Spot check")
    check = dialog(window)
    press(check, "Give")
    until(lambda: check.batch)
    weight = check.cups["left"].text()
    fill(check.cups["left"], "0.2")
    press(check, "Record")
    reads(check, "left: 1 µL in place of 2 µL (-50.0 %), FAILED")
    until(lambda: cells(page.table, "box1")[2] == "failed its check")
    fill(check.cups["left"], weight)
    press(check, "Record")
    until(lambda: cells(page.table, "box1")[2] == "in date")


@pytest.mark.slow
@pytest.mark.parametrize("closed", ["dialog", "window"])
def test_closing_stops_a_flush(qtbot, closed):
    with demo_lab() as demo:
        add_box(demo.lab, "box1")
        with opened(demo.lab, demo) as window:
            window.show_page(window.boxes)
            press(window.boxes, "Flush all")
            flush = dialog(window)
            fill(flush.measure, "min")
            press(flush, "Flush")
            reads(flush, "Water is running: 16:")
            assert tile(window, "box1", "Flushing").notice.text().startswith("Water is running")
            folder = claims.open_sessions(demo.lab)[0].folder
            if closed == "dialog":
                QTest.keyClick(flush, Qt.Key_Escape)
                until(lambda: not claims.open_sessions(demo.lab))
        assert read_summary(folder).end.reason == "stopped"


@pytest.mark.slow
def test_a_past_session_is_reassigned_and_a_lost_one_is_named(window):
    page, lab = window.sessions, window.context.lab
    window.show_page(page)
    reads(page, "M1 in box1")
    assert page.view.figures.figures["Trials"] == "30"
    press(page, "Wrong mouse")
    submit(window, "Move it", subject="M3", reason="cages were swapped")
    reads(page, "M3 in box1")
    (session,) = history.sessions(lab)
    assert session.subject == "M3"
    lost = past_session(lab, "M2", "box1", trials=3, days_ago=2)
    (lost / JOURNAL).unlink()
    pick(page.table, history.sessions(lab, "M2")[0].id)
    reads(page, "it has no journal.jsonl")
    assert not page.view.figures.figures


def test_a_protocol_is_drawn_checked_and_tried(window):
    page, folder = window.protocols, window.context.lab.folder.protocols
    (folder / "mine.yaml").write_text(
        "format: 1\nextends: vi\nstates:\n  choose: {on: {left.in: chose_lft}}\n", encoding="utf-8"
    )
    window.show_page(page)
    reads(page, "mine.yaml:4:")
    assert "did you mean 'chose_left'" in said(page)
    (folder / "mine.yaml").write_text("format: 1\nextends: vi\nabout: <h1>x", encoding="utf-8")
    press(page, "Check again")
    reads(page, "No problem found in its 7 states")
    assert page.diagram.renderer.elementExists("state-hold_still")
    page.tabs.setCurrentIndex(2)
    fill(page.try_out.mouse, "tireless")
    fill(page.try_out.trials, "many")
    press(page, "Run")
    reads(page, "Cannot set stop.trials to 'many'")
    fill(page.try_out.trials, "12")
    press(page, "Run")
    until(lambda: page.try_out.figures.figures.get("Trials") == "12")
    fill(page.try_out.mouse, "explorer")
    press(page, "Run")
    reads(page, "States never entered: none. Transitions never taken: none.")
    assert len(history.sessions(window.context.lab)) == 1
    pick(page.table, "go_no_go")
    fill(page.box, "box1")
    until(lambda: "'tone'" in page.verdict.text())


@pytest.mark.slow
def test_a_session_that_ends_is_backed_up_and_a_failure_shows(window, tmp_path):
    page, lab, disk = window.upkeep, window.context.lab, tmp_path / "disk"
    (lab.folder.path / "nightly").mkdir()
    (lab.folder.path / "nightly" / "junit.xml").write_bytes(b'<testsuites tests="9" failures="2"/>')
    window.show_page(page)
    reads(page, "Failed | nightly | 2 of 9 checks failed, today")
    assert "There has been none" in said(page)
    press(page, "Back up")
    submit(window, "Back up", folder=str(disk))
    reads(page, "OK | backup")

    def run(name):
        request = Request(name, "box1", overrides={"stop.trials": "900"}, mouse="tireless", speed=1)
        folder = detached.launch(lab, request, YES)
        until(lambda: window.context.survey.places["box1"].running)
        tell(folder, StopCommand())
        return folder

    folder = run("M2")
    until(lambda: list(disk.rglob(f"{folder.name}/trials.csv")))
    settled(window)
    disk.rename(tmp_path / "unplugged")
    window.show_page(window.room)
    run("M3")
    reads(window, "The last backup failed")


def test_a_top_up_just_before_closing_is_backed_up(window, tmp_path):
    lab = window.context.lab
    backup.backup(lab, tmp_path / "disk")
    top_ups.give(lab, "M2", 700)
    window.leave()
    until(lambda: water.day_of(Lab.at(tmp_path / "disk"), "M2").top_up_ul == 700)


def reached_by_tab(top):
    top.activateWindow()
    until(lambda: QApplication.activeWindow() is top)
    reached = set()
    for _ in range(45):
        QTest.keyClick(QApplication.focusWidget() or top, Qt.Key_Tab)
        reached.add(QApplication.focusWidget())
    return reached


def check_usable(top):
    controls = top.findChildren((QAbstractButton, QLineEdit, QComboBox, QTableView, QTabBar))
    usable = {each for each in controls if each.isVisible() and each.isEnabled()}
    assert usable
    assert usable <= reached_by_tab(top)
    buttons = [each for each in usable if isinstance(each, QAbstractButton)]
    keys = [key.lower() for each in buttons for key in re.findall(r"&(\w)", each.text())]
    assert len(keys) == len(set(keys))
    for each in usable:
        assert each.accessibleName() or isinstance(each, QAbstractButton | QTabBar)
    assert all(each.width() >= each.sizeHint().width() for each in buttons)
    assert all(each.textFormat() == Qt.PlainText for each in top.findChildren(QLabel))


@pytest.mark.slow
def test_every_control_is_reached_by_keyboard_and_all_text_is_plain(window):
    window.resize(window.minimumSize())
    window.activateWindow()
    opens = {
        window.room: ["Start…", "Start all", "Bottles", "Top up all"],
        window.subjects: [
            "Add",
            "Import",
            "Vet",
            "Edit",
            "Move",
            "Top up",
            "Undo",
            "Weigh",
            "Weekend",
            "Limits",
            "Hold",
            "Own settings",
            "Note",
        ],
        window.readiness: ["Report", "Export"],
        window.boxes: ["Add", "Flush…", "Calibrate", "Self-test", "Acceptance", "Wiring", "Import"],
        window.sessions: ["Open a folder", "Wrong mouse", "Note", "Exclude", "Swap", "Export"],
        window.protocols: [],
        window.upkeep: ["Back up"],
    }
    for number, (page, buttons) in enumerate(opens.items()):
        window.activateWindow()
        until(lambda: QApplication.activeWindow() is window)
        QTest.keyClick(window, Qt.Key_1 + number, Qt.ControlModifier)
        assert page.isVisible()
        settled(window)
        check_usable(window)
        for text in buttons:
            press(page, text)
            shown = dialog(window)
            settled(window)
            check_usable(shown)
            QTest.keyClick(shown, Qt.Key_Escape)
            until(lambda: not dialogs(window))


def test_each_shell_has_its_own_words_for_every_remedy():
    assert set(IN_THE_WINDOW) == set(AS_COMMANDS) == set(Remedy)
    assert [each for each in IN_THE_WINDOW.values() if "`" in each or "--" in each] == []


def test_the_window_words_a_remedy_and_leaves_what_was_typed_alone():
    typed = "unknown subject 'run `rig calibrate`'"
    error = InputError(typed, remedy=Remedy.ADD_SUBJECT)
    assert str(error) == f"{typed}; `rig subject add` adds one"
    assert told(error) == f"{typed}; add it on the Subjects page"
    assert told(Unsettled([Concern.from_error("refuse", "", error)] * 2)).count("Subjects") == 2
