from functools import partial

import pytest

from rig.lab import boxes, connection
from rig.lab.records import claims
from rig.lab.room_boards import RoomBoards
from rig.lab.upkeep.acceptance import AcceptanceTest
from rig.sim.virtual import PacedLink
from tests.diagnosis.boards import board
from tests.gui.using import add_box, dialog, dialogs, opened, press, reads, said, until
from tests.lab.bench import new_lab


class OneBoard(RoomBoards):
    def __init__(self, link):
        self.link = link

    def boards(self):
        return []

    def connect(self, lab, box):
        return connection.to_simulation(boxes.load(lab, box), self.link, live=True)


@pytest.fixture
def lab(tmp_path):
    lab = new_lab(tmp_path / "lab")
    add_box(lab, "box1", serial_number="SN1")
    return lab


def open_dialog(window):
    window.show_page(window.boxes)
    press(window.boxes, "Acceptance")
    return dialog(window)


def test_the_window_names_a_cable_in_the_wrong_socket_and_then_passes(qapp, lab, monkeypatch):
    shorter = partial(AcceptanceTest, handovers=20)
    monkeypatch.setattr("rig.gui.boxes.acceptance.AcceptanceTest", shorter)
    with opened(lab, OneBoard(board())) as window:
        shown = open_dialog(window)
        shown.cable.setText("from output BNC1 to input BNC1")
        press(shown, "Start")
        reads(shown, "The board failed: edges.")
        assert "from output BNC1 to input BNC1 is missing" in said(shown)
        shown.cable.setText("from output BNC1 to input BNC2")
        press(shown, "Start")
        reads(shown, "The board passed. Not tested: pulled cable.")
        press(shown, "Close")
    assert len(list(lab.folder.upkeep.glob("acceptance_*.zip"))) == 2


def test_closing_the_dialog_stops_the_test_and_frees_the_box(qapp, lab):
    world = board().world
    with opened(lab, OneBoard(PacedLink(world))) as window:
        shown = open_dialog(window)
        press(shown, "Start")
        until(lambda: world.begun)
        assert [each.kind for each in claims.open_sessions(lab)] == ["board test"]
        press(shown, "Close")
        until(lambda: not (window.context.jobs or dialogs(window)))
        assert not world.device.greeted
    assert claims.open_sessions(lab) == []


@pytest.mark.slow
def test_the_room_shows_the_test_with_no_water_and_stop_all_ends_it(qapp, lab):
    world = board().world
    with opened(lab, OneBoard(PacedLink(world, speed=0.2))) as window:
        shown = open_dialog(window)
        press(shown, "Start")
        window.show_page(window.room)
        reads(window.room, "Board test")
        assert "Water" not in said(window.room)
        press(window.room, "Stop all")
        press(until(lambda: next((e for e in dialogs(window) if e is not shown), None)), "Stop")
        reads(shown, "stopped before its end")
        press(shown, "Close")
