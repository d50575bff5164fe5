"""The game, played by key presses in its real window."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PyQt5.QtCore import QEvent, Qt
from PyQt5.QtGui import QImage, QKeyEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication, QLabel, QPushButton, QWidget
from typer.testing import CliRunner

import rig
from rig import shipped
from rig.cli import app
from rig.errors import InputError, RigError
from rig.formats.subject import SubjectDetails
from rig.game.play import Play
from rig.game.settings import load_game
from rig.gui.game import drawing
from rig.gui.game.window import GameWindow
from rig.lab.lab import Lab
from rig.lab.records import export_details, history, subjects
from rig.lab.storage.folder import LabFolder
from rig.lab.upkeep import repair
from rig.session.commands import ContinueCommand, PauseCommand
from rig.session.control import tell
from tests import needs

SHIPPED = shipped.CONFIGS / "game.yaml"
ARROWS = {"left": Qt.Key_Left, "right": Qt.Key_Right}
QUICK = {
    "gate_delays": "[0.05 s]",
    "gate_spread": "0 s",
    "walk_time": "0.02 s",
    "outcome_time": "0.1 s",
    "block_length": "[2, 2]",
}
LEFT_PAYS = {"pairs": "[[1, 0]]"}
PATIENCE_MS = 20_000


class Player:
    """Keys go to the window, as a keyboard's do, and Qt gives them to whatever has the focus."""

    def __init__(self, qtbot, file=SHIPPED, out=None, size=(1366, 768), **settings):
        self.qtbot, self.lab = qtbot, LabFolder.find()
        self.play = Play(load_game(file, self.lab, QUICK | settings), self.lab, "p1", 1, out)
        self.window = GameWindow(self.play)
        self.orchard = self.window.orchard
        qtbot.addWidget(self.window)
        self.window.open(windowed=True)
        self.window.resize(*size)
        self.until(self.window.isActiveWindow)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def until_on(self, name):
        self.until(lambda: self.window.currentWidget() is getattr(self.window, name))

    def down(self, key, modifier=Qt.NoModifier):
        QTest.keyPress(self.window.windowHandle(), key, modifier)

    def up(self, key):
        QTest.keyRelease(self.window.windowHandle(), key)

    def tap(self, *keys):
        for key in keys:
            self.down(key)
            self.up(key)

    def send(self, kind, key, *, marked):
        event = QKeyEvent(kind, key, Qt.NoModifier, "", marked)
        QApplication.sendEvent(self.window.windowHandle(), event)

    def repeat(self, key):
        """In each of the ways in which systems repeat a held key."""
        self.send(QEvent.KeyRelease, key, marked=True)
        self.send(QEvent.KeyPress, key, marked=True)
        self.send(QEvent.KeyPress, key, marked=False)

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def start(self):
        self.tap(Qt.Key_Return)
        self.until(lambda: self.orchard.lit)
        return self

    def open_gate(self):
        self.until(lambda: self.orchard.lit == {"center"})
        self.down(Qt.Key_Space)
        self.until(lambda: "left" in self.orchard.lit)
        self.up(Qt.Key_Space)

    def choose(self, *sides):
        for side in sides:
            self.open_gate()
            self.tap(ARROWS[side])
            self.until(lambda: "left" not in self.orchard.lit)
        return self

    def leave(self):
        self.window.close()
        self.play.finish()
        return rig.load(self.play.folder)

    def answers(self):
        return json.loads((self.play.folder / "answers.json").read_bytes())

    def words(self):
        return " ".join(each.text() for each in self.window.currentWidget().findChildren(QLabel))

    def pixels(self):
        image = self.window.grab().toImage().convertToFormat(QImage.Format_RGBA8888)
        data = np.frombuffer(image.bits().asstring(image.sizeInBytes()), np.uint8)
        return data.reshape(image.height(), image.width(), 4)[..., :3].astype(int)


@pytest.fixture
def player(qtbot):
    return partial(Player, qtbot)


@pytest.fixture
def at_questions(player):
    person = player(**{"stop.trials": "1"}).start().choose("left")
    person.until_on("questionnaire")
    return person


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.slow
def test_a_whole_game_loads_and_fits_like_a_mouses_session(player):
    person = player()
    assert "SPACE BAR" in person.words()
    sides = ["left", "right", "right", "left", "left", "left"] * 2
    person.start().choose(*sides[:-1])
    assert not person.play.completed
    person.choose(sides[-1]).until_on("notice")
    person.tap(Qt.Key_Space, Qt.Key_Left)  # a player in the rhythm of the game dismisses nothing
    assert "played enough" in person.words()
    person.tap(Qt.Key_Return)
    person.choose("right", "left", "right").tap(Qt.Key_Escape)
    person.until_on("questionnaire")
    person.type("34")
    person.tap(Qt.Key_Return, Qt.Key_Right, Qt.Key_Space, Qt.Key_Tab, Qt.Key_Tab)
    person.type('=I "swapped"')
    person.tap(Qt.Key_Tab, Qt.Key_Return)
    assert "Thank you" in person.words()
    person.tap(Qt.Key_Return)
    assert not person.window.isVisible()

    session = person.leave()
    trials, saved = session.trials, person.answers()
    assert list(trials.choice) == [*sides, "right", "left", "right"]
    assert list(trials.block) == [n // 2 + 1 for n in range(15)]
    assert set(zip(trials.p_left, trials.p_right, strict=True)) == {(0.1, 0.4), (0.4, 0.1)}
    baited = trials.baited_left.where(trials.choice == "left", trials.baited_right)
    assert list(trials.rewarded) == list(baited)
    assert person.orchard.apples == trials.rewarded.sum() > 0
    assert (trials.reaction_s > 0).all()
    assert saved["answers"] == {
        "age": 34,
        "gender": "Man",
        "attention": None,
        "strategy": '=I "swapped"',
    }
    assert (saved["completed"], saved["submitted"]) == (True, True)
    assert saved["session"] == session.info["id"]
    fit = json.loads(command("fit", person.lab.path / "people", "--model", "fq", "--json"))
    assert (fit["trials"], fit["simulated"]) == (15, False)


def test_a_person_is_neither_a_virtual_mouse_nor_an_animal_of_the_same_name(player):
    lab = Lab(LabFolder.find())
    subjects.add(lab, subjects.Subject("p1", baseline_g=25))
    session = player(**LEFT_PAYS).start().choose("left").leave()
    info = session.info
    assert (info["simulated"], info["notes"]["human"], info["water_ul"]) == (False, True, None)
    assert session.path.parent == lab.folder.path / "people" / "p1"
    assert export_details.on_record(lab, session) == SubjectDetails(species="human")
    subjects.add(lab, subjects.Subject("m2", baseline_g=25))
    with pytest.raises(InputError, match="a person played"):
        repair.reassign(lab, session.path, "m2", "a slip")
    repair.rebuild(lab, [session.path])
    assert history.sessions(lab) == []


@pytest.mark.slow
def test_the_gate_opens_only_after_an_unbroken_hold(player):
    person = player(gate_delays="[0.6 s]").start()
    person.tap(Qt.Key_Space, Qt.Key_Left, Qt.Key_Right)
    person.qtbot.wait(700)
    assert not person.orchard.gate_open
    session = person.choose("right").leave()
    first = session.states[session.states.trial == 1]
    assert list(first.state[:6]) == [*["wait", "hold_still"] * 2, "walk", "choose"]
    assert list(session.trials.choice) == ["right"]


@pytest.mark.slow
def test_the_player_walks_through_the_gate_and_can_choose_only_after_stopping(player):
    person = player(walk_time="1.5 s").start()
    person.down(Qt.Key_Space)
    person.until(lambda: person.orchard.gate_open)
    person.tap(Qt.Key_Left)
    assert person.orchard.caption() == "" and person.orchard.walked() < drawing.FORK
    person.until(lambda: "left" in person.orchard.lit)
    assert person.orchard.walked() == drawing.FORK
    assert drawing.is_inside(drawing.place_of_player(0, drawing.FORK))
    person.tap(Qt.Key_Right)
    person.until(lambda: person.orchard.choice)
    session = person.leave()
    assert "left.in" in list(session.events.event) and list(session.trials.choice) == ["right"]


def test_auto_repeat_neither_breaks_a_hold_nor_makes_a_choice(player):
    person = player(gate_delays="[0.2 s]").start()
    person.down(Qt.Key_Left)
    person.down(Qt.Key_Space)
    person.until(lambda: person.repeat(Qt.Key_Space) or "left" in person.orchard.lit)
    person.repeat(Qt.Key_Left)
    person.tap(Qt.Key_Right)
    person.until(lambda: person.orchard.apples or person.orchard.lit != {"left", "right"})
    session = person.leave()
    assert list(session.events.event[:3]) == ["left.in", "center.in", "right.in"]
    assert list(session.trials.choice) == ["right"]


def test_a_desktop_shortcut_is_no_choice_even_if_its_arrow_repeats(player):
    person = player().start()
    person.open_gate()
    person.down(Qt.Key_Left, Qt.AltModifier)
    person.repeat(Qt.Key_Left)
    person.tap(Qt.Key_Right)
    person.until(lambda: person.orchard.lit != {"left", "right"})
    assert list(person.leave().trials.choice) == ["right"]


@pytest.mark.slow
def test_losing_the_focus_lets_go_of_the_keys_until_the_player_returns(player, qtbot):
    person = player(gate_delays="[1 s]").start()
    person.down(Qt.Key_Space)
    qtbot.addWidget(other := QWidget())
    other.show()
    other.activateWindow()
    person.until_on("away")
    qtbot.wait(1100)
    person.window.activateWindow()
    person.until(person.window.isActiveWindow)
    person.tap(Qt.Key_Space, Qt.Key_Left)
    assert not person.orchard.gate_open
    person.tap(Qt.Key_Return)
    session = person.choose("right").leave()
    hold = ["center.in", "center.out"]
    assert list(session.events.event[:5]) == [*hold, *hold, "right.in"]
    assert "the window lost the focus" in [getattr(each, "text", "") for each in session.log]


@pytest.mark.slow
def test_a_space_bar_held_into_the_notice_starts_no_trial(player, tmp_path):
    text = "format: 1\ninstructions: Play.\nblocks: 1\nnotice: Enough."
    (tmp_path / "g.yaml").write_text(text, encoding="utf-8")
    person = player(tmp_path / "g.yaml", block_length="[1, 1]", outcome_time="1.3 s").start()
    person.open_gate()
    person.down(Qt.Key_Space)
    person.tap(Qt.Key_Left)
    person.until_on("notice")
    person.qtbot.wait(100)
    states = person.leave().states
    assert list(states.state[states.trial == 2]) == ["wait"]


def test_escape_before_the_notice_keeps_the_trials_and_asks_nothing(player):
    person = player().start().choose("left", "right")
    person.down(Qt.Key_Escape)
    person.until_on("goodbye")
    person.repeat(Qt.Key_Escape)
    assert person.window.isVisible()
    session = person.leave()
    assert (len(session.trials), session.info["end_reason"]) == (2, "stopped")
    assert not person.answers()["completed"]


def test_escape_at_the_instructions_leaves_nothing_behind(player):
    person = player()
    person.tap(Qt.Key_Escape)
    assert not person.window.isVisible()
    assert person.play.finish() is None
    assert list(person.lab.path.iterdir()) == []


def test_closing_the_window_at_once_ends_the_session_cleanly(player):
    person = player()
    person.tap(Qt.Key_Return)
    info = person.leave().info
    assert (info["finished"], info["end_message"]) == (True, "the window was closed")


def test_answers_are_saved_as_they_are_typed(at_questions):
    at_questions.type("27")
    at_questions.until(lambda: at_questions.answers()["answers"]["age"] == 27)
    at_questions.tap(Qt.Key_Escape, Qt.Key_Tab, Qt.Key_Space)
    at_questions.leave()
    saved = at_questions.answers()
    assert (saved["answers"]["gender"], saved["submitted"]) == ("Woman", False)


@pytest.mark.parametrize("typed", ["340", "3,5"])
def test_a_number_that_cannot_be_is_asked_again(at_questions, typed):
    page = at_questions.window.questionnaire
    at_questions.type(typed)
    page.findChild(QPushButton).click()
    assert at_questions.window.currentWidget() is page
    at_questions.type("35")
    page.findChild(QPushButton).click()
    at_questions.leave()
    assert at_questions.answers()["answers"]["age"] == 35


def test_answers_that_the_disk_refuses_are_reported_in_full(at_questions):
    assert at_questions.play.trouble() is None
    shutil.rmtree(at_questions.play.folder)
    at_questions.type("27")
    at_questions.window.questionnaire.findChild(QPushButton).click()
    assert "cannot be saved" in at_questions.words()
    with pytest.raises(RigError, match='"age":27'):
        at_questions.play.finish()


def test_a_folder_that_cannot_be_made_is_explained_on_screen(player, tmp_path):
    (tmp_path / "file").touch()
    person = player(out=tmp_path / "file" / "session")
    person.tap(Qt.Key_Return)
    person.until_on("goodbye")
    assert "cannot make the folder" in person.words()
    with pytest.raises(InputError):
        person.play.finish()


@pytest.mark.slow
def test_the_picture_favours_no_side_and_shows_an_apple_without_hue(player):
    def is_apple(pixels):
        return (pixels[150:] == drawing.APPLE.getRgb()[:3]).all(axis=2)

    def outcome(side, caption):
        person.choose(side).until(lambda: person.orchard.caption() == caption)
        return person.pixels()

    person = player(outcome_time="2 s", **LEFT_PAYS).start()
    waiting = person.pixels()
    between_words = waiting[100:670]
    assert np.abs(between_words - between_words[:, ::-1]).mean() < 0.2
    paid, unpaid = outcome("left", "An apple!"), outcome("right", "No apple")
    assert is_apple(paid)[:, :683].sum() == is_apple(paid).sum() > 1000
    assert not is_apple(unpaid).any()
    lightness = np.array([0.2126, 0.7152, 0.0722])
    behind = waiting[150:][is_apple(paid)] @ lightness
    assert np.median(behind) > 2 * (drawing.APPLE.getRgb()[:3] @ lightness)


def test_a_pause_from_another_terminal_shows_and_holds_the_gate(player):
    person = player().start()
    tell(person.play.folder, PauseCommand())
    person.until(lambda: person.orchard.caption() == "Paused")
    tell(person.play.folder, ContinueCommand())
    assert len(person.choose("left").leave().trials) == 1


def test_a_labs_words_stay_text_and_a_long_questionnaire_scrolls(player, tmp_path):
    questions = "".join(f"  q{n}: {{ask: <b>{n}</b>, choices: [R&D, 2]}}\n" for n in range(30))
    text = f"format: 1\ninstructions: <h1>Äpfel\nnotice: Genug\nquestions:\n{questions}"
    (tmp_path / "g.yaml").write_text(text, encoding="utf-8")
    person = player(tmp_path / "g.yaml", **{"stop.trials": "1"})
    assert {each.textFormat() for each in person.window.findChildren(QLabel)} == {Qt.PlainText}
    person.start().choose("left").until_on("questionnaire")
    person.tap(*[Qt.Key_Space, Qt.Key_Tab] * 30)
    assert not QApplication.focusWidget().visibleRegion().isEmpty()
    person.tap(Qt.Key_Return)
    person.leave()
    assert list(person.answers()["answers"].values()) == ["R&D"] * 30


@pytest.mark.parametrize("size", [(1366, 768), (1920, 1080), (800, 600)])
def test_every_shipped_screen_fits_without_scrolling(player, size):
    window = player(size=size).window
    for page in (window.instructions, window.away, window.notice, window.questionnaire):
        window.addWidget(page)
        window.setCurrentWidget(page)
        QTest.qWait(20)
        assert page.verticalScrollBar().maximum() == page.horizontalScrollBar().maximum() == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs an X server")
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_command_on_a_real_display_with_its_keyboards_repeats(x_display, tmp_path, ending):
    needs.program("xdotool", "xdotool")

    def xdotool(*words):
        subprocess.run(["xdotool", *words], env=x_display, check=True, timeout=60)

    def wait_for(words):
        deadline, path = time.monotonic() + PATIENCE_MS / 1000, out / "journal.jsonl"
        while not (path.exists() and words in path.read_bytes()):
            assert time.monotonic() < deadline, words
            time.sleep(0.02)

    out = tmp_path / "out"
    options = [
        "--out",
        out,
        "--seed",
        "3",
        "--set",
        "gate_delays=[1.5 s]",
        "--set",
        "gate_spread=0s",
    ]
    command = [sys.executable, "-m", "rig", "game", *options]
    with subprocess.Popen(command, env=x_display, stdout=subprocess.PIPE, encoding="utf-8") as game:
        try:
            xdotool(
                "search", "--sync", "--onlyvisible", "--name", "orchard", "windowfocus", "--sync"
            )
            xdotool("key", "Return")
            wait_for(b'"state":"wait"')
            xdotool("keydown", "space")
            wait_for(b'"state":"choose"')
            xdotool("keyup", "space", "key", "Right")
            wait_for(b'"type":"finish"')
        finally:
            getattr(game, ending)()
        said = game.stdout.read()
    session = rig.load(out)
    assert list(session.events.event) == ["center.in", "center.out", "right.in", "right.out"]
    assert (list(session.trials.choice), session.info["seed"]) == (["right"], 3)
    if ending == "kill":
        assert "a game cannot be" in str(CliRunner().invoke(app, ["resume", str(out)]).exception)
    assert session.info["finished"] == (ending == "terminate") == (game.returncode == 0)
    assert said.endswith(f"not completed.\n{out}\n") == (ending == "terminate")
    assert list(Path(os.environ["RIG_LAB"]).iterdir()) == []
