"""Child processes that must not outlive this one."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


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
