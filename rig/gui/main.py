"""Opening the window on a lab or on the demo. Make the application before importing this."""

import gc
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QApplication, QWidget

from rig.errors import RigError
from rig.files import whole_file
from rig.gui.application import run
from rig.gui.base import theme
from rig.gui.context import Context
from rig.gui.welcome import Welcome
from rig.gui.welfare.forms import ask_licence
from rig.gui.window import Window
from rig.lab.demo import demo_lab
from rig.lab.lab import Lab
from rig.lab.room_boards import RoomBoards
from rig.lab.watch.companion import serving_meanwhile

_SIZE = (1366, 768)
_LOOK_MS = 100
_SETTLE_MS = 700  # for layouts, and for the demo to slow to real time


def open_lab(
    application: QApplication, lab: Lab, screenshot: Path | None = None, *, named: bool = False
) -> None:
    """With a `screenshot` to save, it does that as soon as there is all to see, and returns.

    Unless the lab's user was `named`, the window asks who is at work.
    """
    theme.apply(application)
    first = not lab.begun
    if first:
        welcome = Welcome(lab)
        _run(application, welcome, screenshot, lambda: True)
        if welcome.choice == "demo":
            open_demo(application)
        if welcome.choice != "box":
            return
    watch = nullcontext() if screenshot else serving_meanwhile(lab)
    with watch, closing(Context(lab, RoomBoards(), named=named)) as context:
        window = _window(application, context, screenshot)
        if first:
            ask_licence(context, window, window.add_box)
        elif not (named or screenshot):
            QTimer.singleShot(0, window.user.ask)
        _run(application, window, screenshot, lambda: _all_in_view(context))


def open_demo(application: QApplication, screenshot: Path | None = None) -> None:
    theme.apply(application)
    with demo_lab() as demo, closing(Context(demo.lab, demo)) as context:
        window, folders, failures = (
            _window(application, context, screenshot),
            list[Path](),
            list[RigError](),
        )

        def prepare() -> list[Path]:
            demo.populate()
            return demo.open_room()

        def ready(started: list[Path]) -> None:
            folders.extend(started)
            window.prepared()

        def failed(error: RigError) -> None:
            failures.append(error)
            window.leave()

        window.preparing("Setting up four simulated boxes, and training their mice…")
        context.change(window, prepare, ready, failed)
        try:
            shown = context.watchers
            _run(
                application,
                window,
                screenshot,
                lambda: bool(folders) and shown.snapshots.keys() >= set(folders),
            )
        finally:
            demo.closing.set()
    if failures:
        raise failures[0]


def _window(application: QApplication, context: Context, screenshot: Path | None) -> Window:
    window, room = Window(context), application.primaryScreen().availableGeometry().size()
    window.resize(*_SIZE)
    if not screenshot:
        window.resize(window.size().expandedTo(room * 0.85).boundedTo(room))
    gc.freeze()  # all that is loaded by now stays, so no collection need look at it again
    return window


def _all_in_view(context: Context) -> bool:
    survey = context.survey
    loaded = all(context.snapshot(each) for each in survey.places.values() if each.folder)
    return bool(survey.problem or (survey.revision and loaded))


def _run(
    application: QApplication, window: QWidget, screenshot: Path | None, ready: Callable[[], bool]
) -> None:
    pictures, timer = [], QTimer(window)

    leave = window.leave if isinstance(window, Window) else window.close

    def look() -> None:
        if ready():
            timer.stop()
            QTimer.singleShot(_SETTLE_MS, take)

    def take() -> None:
        pictures.append(window.grab())
        leave()

    timer.timeout.connect(look)
    if screenshot:
        timer.start(_LOOK_MS)
    window.show()
    run(application)
    if window.isVisible():  # a signal ended it, and waits for no answer
        leave()
    timer.stop()
    if screenshot and pictures:
        with whole_file(screenshot, replace=True) as scratch:
            if not pictures[0].save(str(scratch)):
                raise RigError(f"cannot write {screenshot}")
