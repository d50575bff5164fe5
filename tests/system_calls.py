"""Doing to a process what a user or the system does, and serving a port, on any system."""

import os
import signal
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from rig.sim.serve import SocketPort, TerminalPort

ON_WINDOWS = sys.platform == "win32"
CTRL_C, CTRL_BREAK, CONSOLE_CLOSED = 0, 1, 2  # Windows' numbers for a console's events
_CONSOLE_ALLOWS_MS = 5000
_ENDED_BY_CONSOLE = 0xC000013A
UNDER_WINE = bool(os.environ.get("RIG_UNDER_WINE"))

needs_exclusive_ports = pytest.mark.skipif(
    UNDER_WINE, reason="Wine lets two programs open one COM port, which Windows does not"
)


def new_port():
    """The far end of a port: a pseudo-terminal, or on Windows a socket."""
    return SocketPort() if ON_WINDOWS else TerminalPort()


class _YieldingPort(SocketPort):
    """A socket whose client is displaced by the next one."""

    def _ready(self, timeout_s):
        ready = super()._ready(timeout_s)
        if self._client and ready == [self._server]:
            self._client.close()
            self._client = None
        return ready


def port_for_kills():
    """As `new_port`. Wine 8 never closes the socket of a process that is killed as it reads."""
    return _YieldingPort() if UNDER_WINE else new_port()


@contextmanager
def silenced(emulator):
    """Hold an emulator still, so that its client is not reading if it is killed meanwhile."""
    freeze(emulator)
    time.sleep(0.2)
    try:
        yield
    finally:
        thaw(emulator)


def com_port():
    """A real COM port with a board on it, which .ci/windows provides."""
    if port := os.environ.get("RIG_TEST_COM_PORT"):
        return port
    skip = pytest.fail if UNDER_WINE else pytest.skip
    return skip("needs a COM port with an emulated board on it, named in RIG_TEST_COM_PORT")


def press_ctrl_c(process):
    if ON_WINDOWS:
        _console_event(process, CTRL_C)
    else:
        process.send_signal(signal.SIGINT)


def ask_to_end(process):
    """SIGTERM, or on Windows its nearest kin, Ctrl-Break."""
    if ON_WINDOWS:
        _console_event(process, CTRL_BREAK)
    else:
        process.terminate()


def close_console(process):
    """Close the window that the process runs in. Windows then kills it within 5 s."""
    if ON_WINDOWS:
        import win32api
        import win32event

        win32event.WaitForSingleObject(_console_event(process, CONSOLE_CLOSED), _CONSOLE_ALLOWS_MS)
        if process.poll() is None:
            win32api.TerminateProcess(int(process._handle), _ENDED_BY_CONSOLE - 2**32)
    else:
        process.send_signal(signal.SIGHUP)


def kill_with_its_group(process):
    """As a dying desktop does. Windows has no such groups, and ends the one process."""
    if ON_WINDOWS:
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGKILL)


def freeze(process):
    psutil.Process(process.pid).suspend()
    if not ON_WINDOWS:
        os.waitpid(process.pid, os.WUNTRACED)


def thaw(process):
    psutil.Process(process.pid).resume()


def _console_event(process, event):
    """As a console does: run CtrlRoutine in a new thread of the process. Returns the thread."""
    import win32api
    import win32process

    routine = win32api.GetProcAddress(win32api.GetModuleHandle("kernelbase.dll"), "CtrlRoutine")
    return win32process.CreateRemoteThread(int(process._handle), None, 0, routine, event, 0)[0]
