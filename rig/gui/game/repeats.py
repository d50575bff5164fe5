"""Keeping a held key's auto-repeat away from a window's widgets."""

import ctypes
from collections.abc import Callable

from PyQt5 import sip
from PyQt5.QtCore import QEvent, QObject
from PyQt5.QtGui import QGuiApplication, QKeyEvent, QWindow


class NoRepeats(QObject):
    """Lets only a key's first press and last release through, unless it `may_repeat`."""

    def __init__(self, window: QWindow, may_repeat: Callable[[int], bool]) -> None:
        super().__init__(window)
        self._may_repeat = may_repeat
        self._held: set[int] = set()
        window.installEventFilter(self)
        if QGuiApplication.platformName() == "xcb":
            _repeat_without_releases()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.FocusOut:
            self._held.clear()  # their release will go to another window
        if not isinstance(event, QKeyEvent) or kind == QEvent.ShortcutOverride:
            return False
        key, repeated = event.key(), event.isAutoRepeat()
        if kind == QEvent.KeyPress:
            repeated = repeated or key in self._held
            self._held.add(key)
        elif not repeated:
            self._held.discard(key)
        return repeated and not self._may_repeat(key)


def _repeat_without_releases() -> None:
    """X repeats a key as a release and a press. Qt marks the pair only if the press has already
    come when it reads the release, so on a busy computer a held key would seem to be let go."""
    from PyQt5.QtX11Extras import QX11Info

    address = sip.unwrapinstance(QX11Info.display())  # type: ignore[func-returns-value]
    display = ctypes.c_void_p(address)
    ctypes.CDLL("libX11.so.6").XkbSetDetectableAutoRepeat(display, True, None)
