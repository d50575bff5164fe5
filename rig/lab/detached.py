"""Starting or resuming a session in a process of its own, which outlives the one that asked."""

import secrets
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson

from rig.errors import InputError, Remedy, RigError
from rig.journal.file import JOURNAL
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, Unsettled
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.resume import resume
from rig.lab.running import prepare
from rig.system.children import apart

_START_S = 120.0
_END_S = 5.0
_LOGS_KEPT_S = 7 * 86400
_launched: dict[subprocess.Popen[bytes], Path] = {}  # by this process, each with its lab


def launch(lab: Lab, request: Request, answers: Answers = NO_ANSWERS) -> Path:
    """Returns the session's folder once it has begun, or raises what `running.start` would."""
    out = request.out and str(request.out.absolute())
    order = {**vars(request), "overrides": dict(request.overrides), "out": out}
    return _spawn(lab, answers, {"request": order})


def launch_resume(
    lab: Lab, folder: Path, port: str | None = None, answers: Answers = NO_ANSWERS
) -> Path:
    return _spawn(lab, answers, {"resume": str(folder.absolute()), "port": port})


def end_all(lab: Lab) -> None:
    """End the sessions that this process launched, and wait for them. It is for a throwaway lab."""
    own = [process for process, path in _launched.copy().items() if path == lab.folder.path]
    for process in own:
        process.terminate()
    for process in own:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_END_S)
        process.kill()
        process.wait()


def _spawn(lab: Lab, answers: Answers, order: dict[str, Any]) -> Path:
    if not lab.begun:
        lab.create()
    lab.folder.running.mkdir(exist_ok=True)
    for old in lab.folder.running.glob("*.log"):  # of sessions that outlived their launcher
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _LOGS_KEPT_S:
                old.unlink()
    log = lab.folder.running / f"{secrets.token_hex(8)}.log"
    order |= {"lab": str(lab.folder.path), "user": lab.user}
    order["answers"] = {**vars(answers), "confirmed": list(answers.confirmed)}
    with log.open("ab") as file:
        # -P: a folder called rig in the working directory is not the package.
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=file, stderr=file, **apart()
        )
    _launched[process] = lab.folder.path
    assert process.stdin
    with suppress(OSError), process.stdin:
        process.stdin.write(orjson.dumps(order))
    try:
        return _once_begun(process, log)
    finally:
        threading.Thread(target=_tidy_after, args=(process, log), daemon=True).start()


def _once_begun(process: subprocess.Popen[bytes], log: Path) -> Path:
    give_up = time.monotonic() + _START_S
    while time.monotonic() < give_up:
        ended, told = process.poll() is not None, dict[str, Any]()
        text = log.read_text(encoding="utf-8", errors="replace")
        for line in text.splitlines():
            with suppress(orjson.JSONDecodeError, TypeError, ValueError):
                told |= orjson.loads(line)
        if "concerns" in told:
            raise Unsettled(
                Concern(**each | {"remedy": _remedy(each)}) for each in told["concerns"]
            )
        if "error" in told:
            failure = InputError if told["status"] == InputError.exit_status else RigError
            raise failure(told["error"], remedy=_remedy(told))
        if "folder" in told and _journal_bytes(Path(told["folder"])) > told["bytes"]:
            return Path(told["folder"])
        if ended:
            raise RigError(f"the session's process ended before it began: {text[-1000:]}")
        time.sleep(0.02)
    process.terminate()
    raise RigError(f"the session did not begin within {_START_S:g} s")


def _remedy(told: dict[str, Any]) -> Remedy | None:
    return Remedy(told["remedy"]) if told["remedy"] else None


def _tidy_after(process: subprocess.Popen[bytes], log: Path) -> None:
    if process.wait() == 0:  # otherwise it may hold the only account of a crash
        with suppress(OSError):
            log.unlink()
    del _launched[process]


def _journal_bytes(folder: Path) -> int:
    with suppress(OSError):
        return (folder / JOURNAL).stat().st_size
    return 0


def _tell(**news: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(news, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


def _main() -> None:
    order = orjson.loads(sys.stdin.buffer.read())
    lab, answers = Lab.at(Path(order["lab"]), order["user"]), Answers(**order["answers"])
    try:
        if "resume" in order:
            _tell(folder=order["resume"], bytes=_journal_bytes(Path(order["resume"])))
            resume(lab, Path(order["resume"]), order["port"], answers)
        else:
            out = order["request"]["out"]
            ready = prepare(lab, Request(**{**order["request"], "out": out and Path(out)}), answers)
            _tell(folder=str(ready.folder), bytes=0)
            ready.run()
    except Unsettled as error:
        _tell(concerns=[asdict(each) for each in error.concerns])
    except RigError as error:
        _tell(error=error.fact, remedy=error.remedy, status=error.exit_status)


if __name__ == "__main__":
    _main()
