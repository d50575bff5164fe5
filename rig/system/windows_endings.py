"""The ways in which Windows ends a process with no signal, and the seconds that it allows.

A closed console calls a handler in a new thread, and the process is killed when that returns, or
after 5 s. A log-off or a shutdown does the same only for a process that has not loaded user32.dll,
which Python has. So those are heard by a hidden window, with the same 5 s.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import win32api
import win32con
import win32gui

WINDOW_CLASS = "RigEndings"
_ALLOWED_S = 4.8
_ENDINGS = {
    win32con.CTRL_CLOSE_EVENT: "closing its console",
    win32con.CTRL_LOGOFF_EVENT: "logging off",
    win32con.CTRL_SHUTDOWN_EVENT: "shutting down",
}


@dataclass(frozen=True, eq=False)
class _Listener:
    stop: Callable[[str], object]
    on_ctrl_c: Callable[[], object] | None


_listeners: list[_Listener] = []


@contextmanager
def listening(
    stop: Callable[[str], object], on_ctrl_c: Callable[[], object] | None
) -> Iterator[None]:
    """Call `stop` when Windows is about to end the process, and then hold Windows off.

    `on_ctrl_c` is called at once, while Python's own handler waits for the main thread to wake.
    """
    _begin_listening()
    listener = _Listener(stop, on_ctrl_c)
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache
def _begin_listening() -> None:
    """Done once and never undone, since a handler cannot be removed while it runs."""
    win32api.SetConsoleCtrlHandler(_on_console_event, True)
    threading.Thread(target=_run_hidden_window, daemon=True).start()


def _on_console_event(event: int) -> bool:
    if event in _ENDINGS:
        _end(_ENDINGS[event])
    elif event == win32con.CTRL_C_EVENT:
        for listener in list(_listeners):
            if listener.on_ctrl_c:
                listener.on_ctrl_c()
    return False  # so that the other handlers have their turn


def _on_end_of_session(window: int, message: int, is_ending: int, flags: int) -> int:
    if is_ending:
        _end("logging off or shutting down")
    return 0


def _end(how: str) -> None:
    """Stop the sessions, and use up the time allowed. A process that is done exits sooner."""
    if listeners := list(_listeners):
        for listener in listeners:
            listener.stop(how)
        time.sleep(_ALLOWED_S)


def _run_hidden_window() -> None:
    kind: Any = win32gui.WNDCLASS()
    kind.lpszClassName = WINDOW_CLASS
    kind.lpfnWndProc = {win32con.WM_ENDSESSION: _on_end_of_session}
    win32gui.CreateWindow(win32gui.RegisterClass(kind), "Rig", 0, 0, 0, 0, 0, 0, 0, 0, None)
    win32gui.PumpMessages()
