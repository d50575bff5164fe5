"""The window as a process: what outlives it, what it picks up again, and what it leaves."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from PyQt5.QtCore import QTimer
from PyQt5.QtGui import QColor, QImage
from PyQt5.QtWidgets import QApplication

from rig.gui.base import theme
from rig.gui.main import open_lab
from rig.gui.welcome import Welcome
from rig.gui.window import Window
from rig.lab import boxes, detached
from rig.lab.calibration import curves
from rig.lab.lab import Lab
from rig.lab.records import claims, history, people
from rig.lab.room_boards import RoomBoards
from rig.lab.welfare import water
from rig.session.runner import is_running
from tests import truth
from tests.gui.using import add_box, add_mouse, dialog, opened, press, reads, submit, tile, until
from tests.sim.emulator import RIG, emulator, read_truth, run, started
from tests.system_calls import ask_to_end, kill_with_its_group, silenced

_STARTS_A_SESSION = """
from rig.gui.application import make_application
application = make_application()
from rig.lab.room_boards import RoomBoards
from rig.lab.lab import Lab
from tests.gui.using import *
with opened(Lab.at(), RoomBoards()) as window:
    press(tile(window, "box1"), "Start")
    form = dialog(window)
    pick(form.mice, "M1")
    fill(form.weight, "23")
    press(form, "Start")
    figures = tile(window, "box1", "Running").figures
    until(lambda: int(figures.figures["Trials"]) >= 2)
    print(figures.figures["Trials"], flush=True)
    until(lambda: False)
"""


def writers(folder):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("RIG_LAB") == os.environ["RIG_LAB"] and any(
                Path(each.path) == folder / ".lock" for each in process.open_files()
            ):
                yield process


@contextmanager
def box_on_an_emulator(*words):
    lab = Lab.at()
    with emulator(*words) as (board, port):
        add_box(lab, "box1", port=port)
        add_mouse(lab, "M1")
        points = [curves.Point(0.01, 0.5), curves.Point(0.1, 9)]
        for valve in ("left", "right"):
            curves.keep(
                lab, RoomBoards().connect(lab, "box1"), valve, points, "made up", lab.today()
            )
        try:
            yield lab, board
        finally:
            detached.end_all(lab)
            for claim in claims.open_sessions(lab):
                for process in writers(claim.folder):
                    process.kill()


def trials(window):
    return int(window.room.tiles["box1"].figures.figures.get("Trials", 0))


@pytest.mark.slow
def test_killing_the_window_loses_nothing_and_a_new_one_takes_over(qtbot, tmp_path):
    with box_on_an_emulator("--truth", tmp_path / "truth.csv") as (lab, board):
        checkout = Path(__file__).parents[2]
        script = (sys.executable, "-c", _STARTS_A_SESSION)
        with started(*script, cwd=checkout, start_new_session=True) as first:
            seen = int(first.stdout.readline() or pytest.fail(first.stderr.read()))
            kill_with_its_group(first)
        (claim,) = claims.open_sessions(lab)
        until(lambda: len(truth.records(claim.folder, "outcome")) > seen + 2)

        with opened(lab, RoomBoards()) as window:
            assert tile(window, "box1", "Running").subject.text() == "M1"
            assert trials(window) > seen + 2
        assert is_running(claim.folder)  # closing it in the usual way stops nothing either
        with opened(lab, RoomBoards()) as window:
            press(tile(window, "box1", "Running"), "Stop")
            submit(window, "Stop")
            until(tile(window, "box1", "Finished").box_buttons.top_up.isVisible)
            (session,) = history.sessions(lab)
            assert trials(window) == session.trials
        ask_to_end(board)
        board.wait()
    pins = read_truth(tmp_path / "truth.csv")
    journalled, real = truth.journalled_edges(claim.folder, pins), truth.true_edges(pins)
    assert journalled == [each for each in real if each[0] <= journalled[-1][0]]
    assert len(real) - len(journalled) <= 2  # as the board was being stopped
    assert len(truth.openings(pins)) == session.rewards
    assert (session.end_reason, water.day_of(lab, "M1").earned_ul) == ("stopped", session.water_ul)


@pytest.mark.slow
def test_a_commands_session_is_picked_up_resumed_when_cut_off_and_watched_for_its_link(qtbot):
    with box_on_an_emulator() as (lab, board), opened(lab, RoomBoards()) as window:
        with started(*RIG, "run", "--subject", "M1", "--box", "box1", "--weight", "23") as host:
            tile(window, "box1", "Running")
            until(lambda: trials(window) >= 2)
            with silenced(board):
                host.kill()
                host.wait()
        reads(window.alarms, "box1: the session was cut off")
        before = trials(window)
        press(tile(window, "box1", "Cut off"), "Resume")
        submit(window, "Resume")
        tile(window, "box1", "Running")
        until(lambda: trials(window) > before and not window.alarms.isVisible())
        board.kill()
        reads(tile(window, "box1", "Alarm"), "The link to the board is lost")


def without_a_display(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_RUNTIME_DIR")
    (scratch := tmp_path / "scratch").mkdir()
    kept = {name: value for name, value in os.environ.items() if name not in hidden}
    return kept | {"TMPDIR": str(scratch)}, scratch


def using_folder(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get("TMPDIR") == str(folder))
    return found


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_the_demo_takes_its_picture_with_no_display_and_leaves_nothing(qapp, tmp_path):
    environment, scratch = without_a_display(tmp_path)
    refused = run(*RIG, "gui", "--demo", env=environment)
    assert (refused.returncode, "There is no display" in refused.stderr) == (1, True)

    done = run(*RIG, "gui", "--demo", "--screenshot", tmp_path / "room.png", env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert (using_folder(scratch), list(scratch.iterdir())) == ([], [])
    assert not list(Path(os.environ["RIG_LAB"]).iterdir())
    picture, tick = QImage(str(tmp_path / "room.png")), QColor(theme.BLUE).rgb()
    assert (picture.width(), picture.height()) == (1366, 768)
    for left, top in ((20, 160), (700, 160), (20, 500), (700, 500)):  # each tile has its trials
        across, down = range(left, left + 640, 2), range(top, top + 240, 4)
        assert any(picture.pixel(x, y) == tick for x in across for y in down)


@pytest.mark.slow
def test_a_demo_that_is_interrupted_on_a_real_screen_leaves_nothing(x_display, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    environment = x_display | {"TMPDIR": str(scratch)}
    with subprocess.Popen([*RIG, "gui", "--demo"], env=environment) as demo:
        try:
            until(lambda: list(scratch.glob("rig-demo-*/lab/sessions/*")))
            demo.terminate()
            assert demo.wait(60) == 0
        finally:
            demo.kill()
    assert (using_folder(scratch), list(scratch.glob("rig-*"))) == ([], [])


@pytest.mark.slow
def test_a_first_launch_offers_to_set_up_a_box_and_makes_no_lab_before_that(qapp):
    lab, offered = Lab.at(), []

    def top(kind):
        return next(w for w in QApplication.topLevelWidgets() if type(w) is kind and w.isVisible())

    def choose():
        offered.extend(b.text() for b in (top(Welcome).demo, top(Welcome).box))
        QTimer.singleShot(0, later.start)
        press(top(Welcome), "Set up a box")

    def add():
        window = top(Window)
        try:
            offered.append(lab.begun)
            press(dialog(window, name="Ada", stop_below="75"), "Set up the lab")
            reads(dialog(window), "more than the whole")
            press(dialog(window, stop_below="75 %"), "Set up the lab")
            until(lambda: "port" in dialog(window).fields)
            submit(window, "Add", board="", port="COM9")
        finally:
            window.leave()

    later = QTimer(singleShot=True, interval=50, timeout=add)
    QTimer.singleShot(0, choose)
    open_lab(qapp, lab)
    assert offered == ["Open the &demo", "Set up a &box", False]
    assert boxes.load(lab, "box1").file.port == "COM9"
    assert (lab.settings().weight.stop_below, people.everyone(lab)) == (0.75, ["Ada"])
