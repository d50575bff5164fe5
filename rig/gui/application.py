"""Starting Qt, and saying in words why it cannot start.

This module loads without Qt. Call `make_application` before importing one that draws.
"""

import os
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from rig.errors import RigError
from rig.system.stopping import on_stop_signals

if TYPE_CHECKING:
    from PyQt5.QtWidgets import QApplication

QT_PACKAGES = "libgl1 libglib2.0-0 libfontconfig1 libx11-6 libxext6 fonts-dejavu-core"
XCB_PACKAGES = (
    "libdbus-1-3 libx11-xcb1 libxkbcommon-x11-0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 "
    "libxcb-randr0 libxcb-render0 libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 "
    "libxcb-xfixes0 libxcb-xinerama0 libxcb-xkb1"
)

_STILL_WORKS = "Commands that open no window still work."
_MISSING_LIBRARY = re.compile(r"([\w.+-]+): cannot open shared object file")
_WAKE_MS = 100

# Qt aborts the process in which it cannot reach a screen, so another process tries first. That
# one stays connected until its input closes: an X server may reset when its last client leaves.
_TRY_SCREEN = """
import os, sys
from PyQt5 import QtCore, QtGui
def report(kind, context, text):
    os.write(1, text.encode() + b"\\n")
    if kind == QtCore.QtFatalMsg:
        os._exit(1)
QtCore.qInstallMessageHandler(report)
application = QtGui.QGuiApplication(["rig"])
os.write(1, b"connected\\n")
sys.stdin.read()
os._exit(0)
"""


class NoScreen(RigError):
    """Qt loads, but cannot open a window."""


def why_no_qt() -> str | None:
    """What stops Qt from loading on this computer, if anything does."""
    try:
        import_module("PyQt5.QtWidgets")
    except ModuleNotFoundError:
        return (
            "Rig's windows need PyQt5, which is not installed. pip has no build of it for Linux "
            "on Arm: install the system's (Debian: python3-pyqt5 python3-pyqt5.qtsvg "
            "python3-pyqt5.qtx11extras), and then Rig in an environment made with "
            f"--system-site-packages. Elsewhere, run `pip install PyQt5`. {_STILL_WORKS}"
        )
    except ImportError as error:
        if missing := _MISSING_LIBRARY.search(str(error)):
            return _lacking(missing[1], f"{QT_PACKAGES} {XCB_PACKAGES}")
        return f"Qt does not load ({error}); install PyQt5 again. {_STILL_WORKS}"
    return None


@cache  # which also keeps the application alive
def _application(platform: str | None) -> "QApplication":
    from PyQt5.QtCore import Qt
    from PyQt5.QtWidgets import QApplication

    if platform == "offscreen":  # else it claims 100 dpi, and a picture is enlarged by 4 %
        os.environ.setdefault("QT_FONT_DPI", "96")
    QApplication.setAttribute(Qt.AA_EnableHighDpiScaling)
    QApplication.setAttribute(Qt.AA_UseHighDpiPixmaps)
    # By default a laptop's 150 % is rounded to 200 %, which leaves too little room.
    QApplication.setHighDpiScaleFactorRoundingPolicy(
        Qt.HighDpiScaleFactorRoundingPolicy.PassThrough
    )
    # Unless it has a name, an X window reads the arguments, which crashes PyQt5 5.15.12 and 13.
    arguments = ["rig", "-name", "rig", *(["-platform", platform] if platform else [])]
    application = QApplication(arguments)
    application.setApplicationName("Rig")
    application.setStyle("Fusion")
    return application


def make_application(*, or_offscreen: bool = False) -> "QApplication":
    """The process's one application; raises `RigError`.

    With `or_offscreen`, windows are drawn in memory if there is no screen for them.
    """
    if reason := why_no_qt():
        raise RigError(reason)
    from PyQt5.QtWidgets import QApplication

    if isinstance(existing := QApplication.instance(), QApplication):
        return existing
    try:
        with _screen() as platform:
            return _application(platform)
    except NoScreen:
        if not or_offscreen:
            raise
    return _application("offscreen")


def run(application: "QApplication") -> None:
    """Handle events until the last window is closed.

    Ctrl-C in the terminal, and the other signals that ask a program to stop, close every window
    and return. An error in a slot is printed, where PyQt would abort the process.
    """
    from PyQt5.QtCore import QTimer

    def leave() -> None:
        application.closeAllWindows()
        application.quit()

    def on_signal(*_: object) -> None:
        QTimer.singleShot(0, leave)  # not in the middle of whichever slot was running

    # Python notices a signal only while Python code runs.
    waker = QTimer()
    waker.timeout.connect(lambda: None)
    waker.start(_WAKE_MS)
    hook, sys.excepthook = sys.excepthook, traceback.print_exception
    try:
        with on_stop_signals(on_signal):
            application.exec()
    finally:
        waker.stop()
        sys.excepthook = hook


@contextmanager
def _screen() -> Iterator[str | None]:
    """Yield the Qt platform that reaches a screen, or None for Qt's own choice."""
    platform = os.environ.get("QT_QPA_PLATFORM") or None
    if sys.platform in ("win32", "darwin") or platform == "offscreen":
        yield platform
        return
    if not platform and not os.environ.get("DISPLAY"):
        if not os.environ.get("WAYLAND_DISPLAY"):
            raise NoScreen(
                "There is no display to open a window on. Run this on a computer's desktop, or "
                f"log in with `ssh -X`. {_STILL_WORKS}"
            )
        platform = "wayland"
    settings = {"QT_DEBUG_PLUGINS": "1", "QT_QPA_PLATFORM": platform or ""}
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _TRY_SCREEN],
        env=os.environ | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    ) as attempt:
        assert attempt.stdout
        said = ""
        for line in attempt.stdout:
            if line == "connected\n":
                yield platform
                return
            said += line
    raise NoScreen(_why_no_screen(said, platform))


def _why_no_screen(said: str, platform: str | None) -> str:
    if missing := _MISSING_LIBRARY.search(said):
        return _lacking(missing[1], XCB_PACKAGES)
    if platform not in (None, "xcb"):
        return f"Qt cannot start its platform '{platform}'; check QT_QPA_PLATFORM. {_STILL_WORKS}"
    return (
        f"The display '{os.environ.get('DISPLAY', '')}' cannot be opened. Run this on a "
        f"computer's desktop, or log in again with `ssh -X`. {_STILL_WORKS}"
    )


def _lacking(library: str, packages: str) -> str:
    return (
        f"Rig's windows need the system library {library}, which is missing. {_STILL_WORKS}\n"
        f"On Debian or Ubuntu: sudo apt install {packages}"
    )
