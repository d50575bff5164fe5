"""Runs one recorder, and stops it in good order when this process's standard input ends.

That happens when the session closes the pipe, and equally when the session is killed. It is run as
a script, and needs the standard library alone: keeper.py SECONDS KEY COMMAND...
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

CANNOT_RUN = 127
WAS_KILLED = 137


def keep(command: list[str], stop_key: str, patience_s: float) -> int:
    """Run the command to its end. Returns 0 if it was asked to stop and did."""
    try:
        recorder = _start(command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_RUN
    over = threading.Event()

    def watch_session() -> None:
        os.read(0, 1)
        over.set()

    def watch_recorder() -> None:
        recorder.wait()
        over.set()

    signal.signal(signal.SIGTERM, lambda *_: over.set())
    for watch in (watch_session, watch_recorder):
        threading.Thread(target=watch, daemon=True).start()
    over.wait()
    if recorder.returncode is not None:
        return recorder.returncode
    with suppress(OSError):
        _ask_to_stop(recorder, stop_key)
    try:
        recorder.wait(patience_s)
    except subprocess.TimeoutExpired:
        _kill(recorder)
        return WAS_KILLED
    return 0


def _start(command: list[str]) -> "subprocess.Popen[bytes]":
    """In a process group of its own, so that a signal reaches its helpers and nothing else."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(command, stdin=subprocess.PIPE, creationflags=flags)
    # A session started in the background ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)


def _ask_to_stop(recorder: "subprocess.Popen[bytes]", stop_key: str) -> None:
    assert recorder.stdin
    if stop_key:
        recorder.stdin.write(f"{stop_key}\n".encode())
        recorder.stdin.close()
    elif sys.platform == "win32":
        # Not send_signal: where there is no console, Python 3.11 kills the process instead.
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_BREAK_EVENT, recorder.pid)
    else:
        os.killpg(recorder.pid, signal.SIGINT)


def _kill(recorder: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            recorder.kill()
        else:
            os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()


if __name__ == "__main__":
    sys.exit(keep(sys.argv[3:], stop_key=sys.argv[2], patience_s=float(sys.argv[1])))
