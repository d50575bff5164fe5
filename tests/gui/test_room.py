"""Starting, watching and stopping boxes, and what the room says when something is wrong."""

from contextlib import ExitStack, contextmanager

import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtTest import QTest

from rig.gui.live import feed
from rig.journal.file import JOURNAL
from rig.lab.lab import Lab
from rig.lab.monitor import status
from rig.lab.records import claims, history, subjects, weights
from rig.lab.room_boards import RoomBoards
from rig.sim.simulate import prepare
from rig.task.check import load_task
from tests.gui.using import (
    add_box,
    add_mouse,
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
    submit,
    tile,
    until,
)
from tests.truth import records


def trained(window, name, box, **more):
    lab = window.context.lab
    add_mouse(lab, name)
    past_session(lab, name, box, trials=5, **more)
    window.context.watchers.look_again()
    until(lambda: (animal := window.context.survey.animals.get(name)) and animal.standing.last)


@pytest.mark.slow
def test_the_start_form_marks_changes_and_a_light_mouse_needs_a_reason(qtbot):
    with in_the_demo("box1") as window:
        lab = window.context.lab
        trained(window, "M1", "box1", overrides={"hold_max": "0.6 s"})
        reads(tile(window, "box1"), "Next: M1, in vi")
        press(tile(window, "box1"), "Start")
        start = dialog(window)
        reads(form := start.form, "Water for a baited choice.")
        assert start.mice.key == "M1"
        assert (
            not start.draft.concerns.isVisible()
        )  # nothing is wrong with a mouse yet to be weighed
        assert form.fields["reward"].text() == "2 µL"
        assert "Water for a baited choice. From 0.5 µL to 10 µL." in " ".join(said(form).split())
        assert [m.text() for m in form.marks.values() if m.isVisible()] == ["last time 0.6 s"]

        fill(form.fields["reward"], "3")
        reads(start, "Cannot set reward to '3'")
        fill(form.fields["reward"], "3 uL")
        fill(start.weight, "19")
        reads(start, "below the lab's limit of 80 %")
        assert form.marks["reward"].text() == "last time 2 µL"
        press(start, "Go on anyway")
        fill(start.draft.concerns.reason, "the vet saw it")

        fill(start.weight, "18")  # the answers were to another weight
        enter(start.weight)
        reads(start, "18 g is an unlikely weight")
        until(lambda: not start.busy)
        assert not claims.open_sessions(lab)
        assert [each.grams for each in weights.history(lab, "M1")] == [23]

        press(start, "Go on anyway")
        fill(start.draft.concerns.reason, "the vet saw it")
        press(start, "Start")
        tile(window, "box1", "Running")
        (header,) = records(claims.open_sessions(lab)[0].folder, "header")
        assert header["overrides"] == {"reward": "3 uL"}
        assert any("reason: the vet saw it" in each.words for each in subjects.trace(lab, "M1"))


@pytest.mark.slow
def test_start_all_starts_those_that_may_and_stop_all_ends_them(qtbot):
    with in_the_demo("box1", "box2", "box3") as window:
        trained(window, "M1", "box1")
        trained(window, "M2", "box2")
        press(window.room, "Start all")
        seats = dialog(window).seats
        assert [each.mouse.text() for each in seats.values()] == ["M1", "M2", ""]
        fill(seats["box1"].weight, "23.1")
        press(dialog(window), "Start all")
        reads(seats["box1"], "Started")
        reads(seats["box2"], "Not started")
        assert "M2 has not been weighed today" in said(seats["box2"])
        fill(seats["box2"].weight, "22.9")
        submit(window, "Start all")
        assert tile(window, "box2", "Running").subject.text() == "M2"
        reads(window.room, "2 of 3 boxes running")
        press(window.room, "Stop all")
        submit(window, "Stop")
        for box in ("box1", "box2"):
            until(tile(window, box, "Finished").box_buttons.top_up.isVisible)
        ends = [each.end_reason for each in history.sessions(window.context.lab)]
        assert ends[:2] == ["stopped", "stopped"]


@pytest.mark.slow
def test_an_uncalibrated_valve_and_a_missing_board_are_refused_in_the_windows_words(qtbot):
    lab = Lab.at()
    add_box(lab, "box1", port=str(lab.folder.path / "no-such-port"))
    add_box(lab, "box2", serial_number="NOT-HERE")
    subjects.add(lab, subjects.Subject("M1", baseline_g=25))
    with opened(lab, RoomBoards()) as window:
        press(tile(window, "box1"), "Start")
        start = dialog(window)
        pick(start.mice, "M1")
        reads(start, "The left valve is not calibrated; calibrate it on the Boxes page")
        pick(start.mice, "test")
        fill(start.valve_time, "30 ms")
        press(start, "Start")
        reads(start, "Cannot open")
        assert "`rig" not in said(start)
        press(start, "Cancel")
        until(lambda: not dialogs(window))
        press(tile(window, "box2"), "Start")
        pick(dialog(window).mice, "M1")
        reads(dialog(window), "Board NOT-HERE is not plugged in")


def stays_in_the_left_port(senses):
    yield 1, False
    senses.touch("left", 1)
    yield 40, False
    senses.touch("left", 0)
    yield 1, False
    senses.touch("right", 1)
    yield 0.002, False
    senses.touch("right", 0)


@contextmanager
def replaying(lab, box, source):
    """Claim a box as a session does. Yields a function that writes the journal up to a record."""
    folder = lab.folder.unrecorded / box
    folder.mkdir(parents=True)
    lines = (source / JOURNAL).read_bytes().splitlines(keepends=True)
    left = list(zip(records(source), lines, strict=True))

    def write_until(is_last):
        count = next(n for n, (record, _) in enumerate(left, 1) if is_last(record))
        with (folder / JOURNAL).open("ab") as file:
            file.write(b"".join(left.pop(0)[1] for _ in range(count)))

    claim = claims.Claim(box, claims.SESSION, "test", False, box, box, "vi", folder, lab.now())
    with claims.holding(lab, claim):
        yield write_until


def scripted_session(folder):
    task = load_task("vi", overrides={"stop.duration": "45 s"})
    prepare(task, stays_in_the_left_port, 1).run(folder)
    return folder


@pytest.mark.slow
def test_a_stuck_beam_and_a_silent_session_alarm_on_every_page(qtbot, tmp_path, monkeypatch):
    lab = Lab.at()
    add_box(lab, "box1")
    source = scripted_session(tmp_path)
    with replaying(lab, "box1", source) as write_until, opened(lab, RoomBoards()) as window:
        write_until(lambda record: record["t"] > 10)
        box = tile(window, "box1", "Running")
        until(lambda: box.ports.ports[0].beam)
        assert [port.light for port in box.ports.ports] == [False, True, False]
        figures = box.figures.figures
        assert "0:09" <= figures["Last poke"] <= "0:15"
        assert "9:44" <= figures["Idle stop in"] <= "9:50"

        window.show_page(window.subjects)
        write_until(lambda record: record["t"] > 32)
        reads(window.alarms, "box1: the left beam is stuck")
        press(window.alarms, "Show")
        assert window.room.view.isVisible()
        assert "The left beam is stuck" in said(window.room.view)

        seen = set()
        monkeypatch.setattr(feed, "_GLIMPSE_S", 2.0)  # a busy computer may not paint in 0.15 s
        window.context.watchers.fed.connect(lambda: seen.add(window.room.view.ports.ports[2].beam))
        write_until(lambda record: record.get("event") == "right.out")
        until(lambda: seen == {True, False} and not window.alarms.isVisible())  # a poke of 2 ms
        QTest.keyClick(window.room.view, Qt.Key_Escape)
        monkeypatch.setattr(status, "SILENT_S", 0.2)
        reads(tile(window, "box1", "Alarm"), "has stopped reporting")


@pytest.mark.slow
def test_a_fault_is_an_alarm_until_it_is_dismissed(qtbot):
    with in_the_demo("box1") as window:
        (window.context.lab.folder.protocols / "failing.yaml").write_text(
            "format: 1\nextends: vi\nmeasure:\n  odd: 1 / (3 - trial)\n", encoding="utf-8"
        )
        press(tile(window, "box1"), "Start")
        start = dialog(window)
        pick(start.mice, "test")
        fill(start.protocol, "failing")
        press(start, "Start")
        reads(window.alarms, "box1: the session ended in a fault")
        press(tile(window, "box1", "Fault"), "Dismiss")
        submit(window, "Dismiss")
        tile(window, "box1", "Finished")
        assert not window.alarms.isVisible()


def test_broken_records_are_named_and_running_boxes_stay_in_view(qtbot, tmp_path):
    lab = Lab.at()
    add_box(lab, "box1")
    lab.folder.settings.write_text("format: 1\nwater: {daily_minimum: 1}\n", encoding="utf-8")
    source = scripted_session(tmp_path)
    with replaying(lab, "box1", source) as write_until, opened(lab, RoomBoards()) as window:
        write_until(lambda record: record["t"] > 1)
        reads(window, "lab.yaml:2:")
        tile(window, "box1", "Running")


def test_a_missing_file_of_the_lab_is_named_with_no_command(qtbot):
    add_mouse(lab := Lab.at(), "M1")
    lab.folder.settings.unlink()
    with opened(lab, RoomBoards()) as window:
        reads(window.problem.parentWidget(), "lab.yaml is missing; copy it back from your backup")


def test_a_dead_session_with_a_damaged_record_is_only_one_boxs_trouble(qtbot, tmp_path):
    lab = Lab.at()
    add_box(lab, "box1")
    with replaying(lab, "box1", scripted_session(tmp_path)) as write_until:
        write_until(lambda record: record["t"] > 1)
        with (lab.folder.unrecorded / "box1" / JOURNAL).open("ab") as file:
            file.write(b'{"type":"break","t":2,"reason":"x","unconfirmed_ul":0}\n')
    with opened(lab, RoomBoards()) as window:
        tile(window, "box1", "Cut off")
        assert not window.problem.isVisible()


def test_sixteen_running_boxes_fit_a_small_screen(qtbot, tmp_path):
    lab, source = Lab.at(), scripted_session(tmp_path)
    with ExitStack() as stack:
        for number in range(1, 17):
            add_box(lab, f"box{number}")
            stack.enter_context(replaying(lab, f"box{number}", source))(lambda r: r["t"] > 1)
        window = stack.enter_context(opened(lab, RoomBoards(), (1366, 700)))
        tiles = [tile(window, f"box{number}", "Running") for number in range(1, 17)]
        assert list(window.room.tiles.values()) == tiles  # box10 comes after box9
        until(lambda: all(each.visibleRegion().boundingRect() == each.rect() for each in tiles))
        assert (window.width(), window.height()) == (1366, 700)
