"""Using the window as a person does: by what is on screen, with clicks and keys."""

import sys
import threading
import time
import traceback
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta

from PyQt5.QtCore import QEvent, Qt
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QAbstractButton, QApplication, QCheckBox, QDialog, QLabel

from rig import gui
from rig.gui.base import theme
from rig.gui.base.table import Table
from rig.gui.base.widgets import Choice
from rig.gui.context import Context
from rig.gui.window import Window
from rig.lab import boxes, running
from rig.lab.concerns import YES
from rig.lab.demo import demo_lab
from rig.lab.planning import Request
from rig.lab.records import subjects
from rig.lab.upkeep import clock


def until(condition, seconds=60):
    """Handle events until the condition gives something true, and return that."""
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > give_up:
            windows = [each for each in QApplication.topLevelWidgets() if each.isVisible()]
            raise TimeoutError("\n".join(map(said, windows)))
        QTest.qWait(15)
    return found


_SLOW = (
    "open",
    "sqlite3.connect",
    "subprocess.Popen",
    "socket.connect",
    "os.scandir",
    "os.listdir",
)
_watchers = []


def _note_slow_work(event, details):
    """Keep each use of a file, a socket or a process that the window makes in its own thread."""
    if _watchers and event in _SLOW and threading.current_thread() is threading.main_thread():
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
        own = any(file.startswith(gui.__path__[0]) for file in files)
        if own and not any("importlib" in file for file in files):
            _watchers[-1].append((event, details[0]))


sys.addaudithook(_note_slow_work)


@contextmanager
def opened(lab, bench, size=(1366, 768), named=True):
    theme.apply(QApplication.instance())
    with closing(Context(lab, bench, named=named)) as context:
        window = Window(context)
        window.resize(*size)
        window.show()
        _watchers.append(slow_work := [])
        try:
            until(lambda: context.survey.revision or context.survey.problem)
            yield window
        finally:
            _watchers.pop()
            window.leave()
    assert slow_work == []
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.DeferredDelete)


def settled(window):
    until(lambda: not window.context.work.pending)
    QTest.qWait(1)


def said(widget):
    """All the text that shows in it."""
    texts = [each.text() for each in widget.findChildren(QLabel) if each.isVisible()]
    for table in [widget] if isinstance(widget, Table) else widget.findChildren(Table):
        if table.isVisible():
            texts += [" | ".join(cells(table, key)) for key in table.rows]
    return "\n".join(filter(None, texts))


def reads(widget, text):
    until(lambda: text in said(widget))


def cells(table, key):
    return [cell if isinstance(cell, str) else cell.text for cell in table.rows.get(key, ())]


def press(inside, text):
    """Click the button whose label starts so, once there is one that can be clicked."""

    def find():
        buttons = inside.findChildren(QAbstractButton)
        usable = (each for each in buttons if each.isVisible() and each.isEnabled())
        return next((b for b in usable if b.text().replace("&", "").startswith(text)), None)

    found = until(find)
    if isinstance(found, QCheckBox):
        QTest.keyClick(found, Qt.Key_Space)
    else:
        QTest.mouseClick(found, Qt.LeftButton)


def fill(field, text):
    if isinstance(field, Choice):
        index = until(lambda: field.findData(text) + 1) - 1
        while field.currentIndex() != index:
            QTest.keyClick(field, Qt.Key_Down if field.currentIndex() < index else Qt.Key_Up)
    else:
        field.selectAll()
        QTest.keyClick(field, Qt.Key_Delete)
        QTest.keyClicks(field, text)


def enter(widget):
    QTest.keyClick(widget, Qt.Key_Return)


def pick(table, key, held=Qt.NoModifier):
    until(lambda: key in table.rows)
    index = table.model().index(list(table.rows).index(key), 0)
    table.scrollTo(index)
    QTest.mouseClick(table.viewport(), Qt.LeftButton, held, table.visualRect(index).center())


def dialogs(window):
    return [each for each in window.findChildren(QDialog) if each.isVisible()]


def dialog(window, **fields):
    found = until(lambda: dialogs(window))[-1]
    for key, text in fields.items():
        fill(found.fields[key], text)
    return found


def submit(window, verb, **fields):
    press(dialog(window, **fields), verb)
    until(lambda: not dialogs(window))


def tile(window, key, word=None):
    """A box's tile, once its status is that word."""
    room = window.room
    until(lambda: key in room.tiles and word in (None, room.tiles[key].status.word))
    return room.tiles[key]


def add_mouse(lab, name, stage="vi", baseline_g=25.0):
    subjects.add(lab, subjects.Subject(name, baseline_g=baseline_g, virtual=True), stage)


def add_box(lab, name, **entries):
    boxes.save(lab, name, entries)


def past_session(lab, name, box, trials=30, days_ago=1, weight_g=23.0, **more):
    """Run one in virtual time."""
    then = replace(lab, clock=lambda: lab.now() - timedelta(days_ago))
    limit = {"stop.trials": str(trials), **more.pop("overrides", {})}
    request = Request(name, box, overrides=limit, weight_g=weight_g, mouse="dt", seed=1, **more)
    folder = running.start(then, request, YES).folder
    clock.correct(lab, timedelta(0), "it was put back on purpose")
    return folder


@contextmanager
def in_the_demo(*box_names, speed=20):
    """An empty demo lab with these boxes, and the window on it."""
    with demo_lab() as demo:
        demo.set_speed(speed)
        for number, name in enumerate(box_names):
            add_box(demo.lab, name, serial_number=f"SIM-{number + 1:04}")
        with opened(demo.lab, demo) as window:
            yield window
