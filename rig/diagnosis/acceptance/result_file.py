"""The one file that an acceptance test leaves, which a lab can send as it is.

It is built from a list of what may go in: versions, the board's account of itself, the verdicts and
the trace. Nothing of the lab, the user or the computer's names and paths is at hand here.
"""

import platform
import zipfile
import zlib
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import orjson

from rig import __version__
from rig.boards.wire_trace import LARGEST_BYTES, SUFFIX, TraceEntry, read_trace
from rig.diagnosis.acceptance.procedure import Acceptance
from rig.errors import InputError
from rig.files import whole_file

FORMAT = 1
REPORT = "report.json"
TRACE = f"wire{SUFFIX}"


def write_result(result: Acceptance, path: Path, day: date, *, simulated: bool) -> None:
    """Write a zip file of the report and the trace."""
    board = result.board
    keys = ("name", "verdict", "text", "numbers")
    report = {
        "format": FORMAT,
        "day": day,
        "simulated": simulated,
        "passed": result.passed,
        "conclusion": result.conclusion,
        "versions": {
            "rig": __version__,
            "python": platform.python_version(),
            "pyserial": version("pyserial"),
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        },
        "board": board and {**asdict(board.hardware), "minor_version": board.minor_version},
        "modules": board and {str(port): each._asdict() for port, each in board.modules.items()},
        "points": [{key: getattr(each, key) for key in keys} for each in result.points],
    }
    with whole_file(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(REPORT, orjson.dumps(report, option=orjson.OPT_INDENT_2))
        archive.writestr(TRACE, result.trace)


def trace_in(path: Path) -> list[TraceEntry]:
    """The entries of a trace file, or of the trace in an acceptance test's file."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            file.seek(0)
            return read_trace(file, str(path))
        try:
            with zipfile.ZipFile(file) as archive, archive.open(TRACE) as member:
                content = member.read(LARGEST_BYTES)
        except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, RuntimeError):
            raise InputError(f"{path} is not an acceptance test's file, or is damaged") from None
    return read_trace(BytesIO(content), str(path))
