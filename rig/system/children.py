"""Child processes that must outlive this one, and those that must not."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


def apart() -> dict[str, Any]:
    """Options for `Popen`, so that a child has no console and is spared this one's Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


@contextmanager
def dies_with_this_process(child: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Have Windows end the child if this process is killed, since `terminate` there is a kill.

    Elsewhere a signal comes first, and the child is ended by whoever started it.
    """
    if sys.platform == "win32":
        import win32api
        import win32con
        import win32job

        job: int = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value, assignment]
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, kind, limits)
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, child.pid))
    yield  # the job lasts as long as its handle is held here


def wait_for_end_of_input() -> None:
    """For a child: return once its parent has closed the pipe to it, or has died."""
    with suppress(OSError):
        if sys.platform == "win32":
            # There, a read that waits on a pipe can hold up the loading of any library.
            import pywintypes
            import win32api
            import win32pipe

            with suppress(pywintypes.error):
                while True:
                    win32pipe.PeekNamedPipe(win32api.GetStdHandle(win32api.STD_INPUT_HANDLE), 0)
                    time.sleep(0.25)
        else:
            os.read(0, 1)
