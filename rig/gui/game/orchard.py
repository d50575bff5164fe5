"""The screen that is played on. It passes keys on, and shows what the board and journal say."""

import math
import time
from functools import partial

from PyQt5.QtCore import QPointF, Qt, QTimer, pyqtSignal
from PyQt5.QtGui import QFocusEvent, QKeyEvent, QPainter, QPaintEvent, QPixmap
from PyQt5.QtWidgets import QWidget

from rig.game.settings import WALK, Words
from rig.gui.game import drawing
from rig.journal.records import (
    OutcomeRecord,
    PauseRecord,
    Record,
    StartRecord,
    StateRecord,
    WaterRecord,
)

PORTS: dict[int, str] = {Qt.Key_Space: "center", Qt.Key_Left: "left", Qt.Key_Right: "right"}
SIDES = {"left": -1, "right": 1}
GATE_S = 0.12  # over before anyone can answer it, so that no drawing delays a key
WALK_S = 0.35
FALL_S = 0.35
_FRAME_MS = 16
_SHORTCUT = Qt.ControlModifier | Qt.AltModifier | Qt.MetaModifier  # meant for the desktop


def _progress(since_s: float, duration_s: float) -> float:
    return min(max((time.perf_counter() - since_s) / duration_s, 0.0), 1.0)


class Orchard(QWidget):
    key = pyqtSignal(str, bool)  # a port, and whether its key is down

    def __init__(self, words: Words, walk_s: float) -> None:
        super().__init__()
        self.words = words
        self.lit: frozenset[str] = frozenset()
        self.gate_open = self.paused = False
        self.choice: str | None = None
        self.falling: str | None = None  # the tree that is dropping an apple
        self.apples = 0
        self._walk_s = walk_s
        self._set_off_s: float | None = None  # when the player began to walk through the gate
        self._taking_keys = True
        self._down: set[str] = set()
        self._gate_s = self._choice_s = self._apple_s = self._moving_until_s = -math.inf
        self._scenery = QPixmap()
        self._frames = QTimer(self)
        self._frames.setTimerType(Qt.PreciseTimer)
        self._frames.timeout.connect(self._next_frame)
        self.setFocusPolicy(Qt.StrongFocus)
        self.setAttribute(Qt.WA_OpaquePaintEvent)
        self.setCursor(Qt.BlankCursor)

    # What the board and the journal say.

    def show_lights(self, lit: frozenset[str]) -> None:
        self.lit = lit
        is_open = bool(lit & SIDES.keys())
        if lit and is_open != self.gate_open:  # in the dark it stays, for the player to pass
            self.gate_open, self._gate_s = is_open, self._move_for(GATE_S)
        self.update()

    def show_record(self, record: Record) -> None:
        if isinstance(record, StartRecord):
            self.choice = self.falling = self._set_off_s = None
        elif isinstance(record, StateRecord) and record.state == WALK:
            if not self.gate_open:
                self.gate_open, self._gate_s = True, self._move_for(GATE_S)
            self._set_off_s = self._move_for(self._walk_s)
        elif isinstance(record, OutcomeRecord) and record.values.get("choice") in SIDES:
            self.choice = str(record.values["choice"])
            self._choice_s = self._move_for(WALK_S + FALL_S)
        elif isinstance(record, WaterRecord) and record.open_time_s > 0 and record.port in SIDES:
            self.apples += 1
            self.falling, self._apple_s = record.port, self._move_for(WALK_S + FALL_S)
        elif isinstance(record, PauseRecord):
            self.paused = record.paused
        else:
            return
        self.update()

    def caption(self) -> str:
        if self.choice and not self.lit:
            if _progress(self._choice_s, WALK_S + FALL_S) < 1:
                return ""
            return self.words.apple if self.falling else self.words.no_apple
        if self.lit:
            return self.words.choose if self.gate_open else self.words.hold
        return self.words.paused if self.paused else ""

    def walked(self) -> float:
        """How far along the path to a tree the player is, from 0 to 1."""
        at_choice = 0.0 if self._set_off_s is None else drawing.FORK
        if self.choice:
            return at_choice + (1 - at_choice) * _progress(self._choice_s, WALK_S)
        if self._set_off_s is None or self.lit or not self._walk_s:
            return at_choice
        return at_choice * _progress(self._set_off_s, self._walk_s)

    # Keys.

    def take_keys(self, taking: bool) -> None:
        self._taking_keys = taking
        self._let_go()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        port = PORTS.get(event.key())
        if port is None:
            event.ignore()
        elif self._taking_keys and not event.modifiers() & _SHORTCUT:
            self._set(port, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() in PORTS:
            self._set(PORTS[event.key()], False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._let_go()  # their release will go to another window

    def _let_go(self) -> None:
        for port in sorted(self._down):
            self._set(port, False)

    def _set(self, port: str, down: bool) -> None:
        if down != (port in self._down):
            self.key.emit(port, down)
            self._down ^= {port}
            if port == "center" and port in self.lit:
                self.update()

    # Drawing, which stops whenever nothing moves.

    def _move_for(self, duration_s: float) -> float:
        now_s = time.perf_counter()
        self._moving_until_s = max(self._moving_until_s, now_s + duration_s)
        self._frames.start(_FRAME_MS)
        return now_s

    def _next_frame(self) -> None:
        if time.perf_counter() > self._moving_until_s:
            self._frames.stop()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if self._scenery.size() != self.size() * ratio:
            self._scenery = QPixmap(self.size() * ratio)
            self._scenery.setDevicePixelRatio(ratio)
            with QPainter(self._scenery) as painter:
                self._onto_stage(painter)
                drawing.scenery(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._scenery)
            self._onto_stage(painter)
            self._draw_what_moves(painter)

    def _onto_stage(self, painter: QPainter) -> None:
        size = min(self.width() / drawing.WIDTH, self.height() / drawing.HEIGHT)
        painter.setRenderHint(QPainter.Antialiasing)
        painter.translate(self.width() / 2, (self.height() - drawing.HEIGHT * size) / 2)
        painter.scale(size, size)

    def _draw_what_moves(self, painter: QPainter) -> None:
        feet = drawing.place_of_player(SIDES.get(self.choice or "", 0), self.walked())
        pushing = "center" in self._down and "center" in self.lit
        swung = _progress(self._gate_s, GATE_S)
        gate = partial(drawing.gate, painter, swung if self.gate_open else 1 - swung)
        player = partial(drawing.player, painter, feet, pushing=pushing)
        for draw in (player, gate) if drawing.is_inside(feet) else (gate, player):
            draw()
        fallen = _progress(self._apple_s + WALK_S, FALL_S) if self.falling else 1
        if self.falling and fallen:
            drawing.apple(painter, drawing.place_of_apple(SIDES[self.falling], fallen))
        drawing.label(painter, QPointF(0, 60), str(self.apples - (fallen < 1)), with_apple=True)
        if caption := self.caption():
            drawing.label(painter, QPointF(0, 842), caption)
