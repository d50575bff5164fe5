"""What a folder holds that could be analysed."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from rig.formats.load import kind_of
from rig.formats.tables.workbooks import SUFFIXES

_TABLES = ("csv", "tsv", *SUFFIXES)
# Excel keeps a ~$ file beside a workbook that is open.
_DATA_FILE = re.compile(rf"(?i)(?!~\$)[^.].*\.({'|'.join(_TABLES)}|mat|nwb|txt|jsonable)")
_BPOD_SETTINGS = "Session Settings"


@dataclass
class Contents:
    sessions: list[Path] = field(default_factory=list)  # Rig's own folders
    recordings: list[Path] = field(default_factory=list)  # other programs' files, and exports
    tables: list[Path] = field(default_factory=list)


def is_session(folder: Path) -> bool:
    return (folder / "journal.jsonl").is_file() or (folder / "session.json").is_file()


def recording_name(path: Path) -> str:
    """What to call a file's session. iblrig's files all have one name, so its folders tell."""
    if path.name.startswith("_ibl"):
        return "_".join(path.resolve().parts[-5:-1]).removesuffix("_raw_behavior_data")
    return path.stem


def contents(top: Path) -> Contents:
    """At any depth, in natural order: Session2 before Session10."""
    found = Contents()
    for folder, below, names in os.walk(top):
        below[:] = [name for name in below if not name.startswith(".") and name != _BPOD_SETTINGS]
        if is_session(Path(folder)):
            found.sessions.append(Path(folder))
            continue
        for match in filter(None, map(_DATA_FILE.fullmatch, names)):
            path = Path(folder, match[0])
            if match[1].lower() in ("txt", "jsonable") and not kind_of(path):
                continue  # a folder's read-me, or iblrig's log of the room's air
            is_table = match[1].lower() in _TABLES and not kind_of(path)
            (found.tables if is_table else found.recordings).append(path)
    for paths in (found.sessions, found.recordings, found.tables):
        paths.sort(key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
    return found
