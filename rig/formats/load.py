"""`rig.load`: any session as the same tables. A file's kind is told by its content."""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rig.errors import InputError
from rig.journal.file import JOURNAL, require_journal

if TYPE_CHECKING:
    from rig.formats.session import SessionTables, Source

_OWN_FILES = (JOURNAL, "session.json", "trials.csv", "events.csv", "states.csv")
KNOWN_FILES = "Bpod .mat, PyBpod .csv, pyControl .tsv or .txt, iblrig .jsonable or NWB file"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_PYBPOD = re.compile(rb'^(?:\xef\xbb\xbf)?"?(?:__UUID4__|TYPE"?[;,\t]"?PC-TIME)', re.MULTILINE)
_PYCONTROL = re.compile(
    rb"(?is)\A(?:\xef\xbb\xbf)?\s*"
    rb"(?:I [\w ]+ : |\W?time\W+type\W+(?:subtype\W+content|name\W+value)\W.*?\Winfo\W)"
)
_LONGEST_FIRST_TRIAL = 1_000_000  # bytes of an iblrig line that can stand before its states
_MED_PC = re.compile(rb"(?m)^Start Date: .*\s+End Date: .*\s+Subject: ")
_OTHER_FORMATS = {
    ".npy .npz": "a NumPy array",
    ".pqt .parquet": "a Parquet table",
    ".feather": "a Feather table",
    ".pkl .pickle .psydat": "a Python pickle",
    ".json .jsonl .jsonable": "JSON that does not hold iblrig's trials",
    ".pca": "a pyControl analog trace",
    ".rds .rdata .rda": "R's data",
    ".sav": "SPSS's data",
    ".dta": "Stata's data",
    ".db .sqlite": "a database",
    ".numbers": "a Numbers workbook",
    ".zip .gz .7z .tar": "an archive",
}
# What reading a file's structure raises when the structure is not what its header promised.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


def kind_of(path: Path) -> "Source | None":
    """The kind of session that a file holds, going by its first bytes."""
    try:
        with path.open("rb") as file:
            head = file.read(8192)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if head.startswith(b"MATLAB"):
        return "mat"
    if head.startswith(_HDF5):
        return "nwb"
    if _PYCONTROL.match(head):
        return "pycontrol"
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
        with path.open("rb") as file:
            return "iblrig" if b'"behavior_data"' in file.read(_LONGEST_FIRST_TRIAL) else None
    return "pybpod" if _PYBPOD.search(head) else None


def other_format(path: Path) -> str | None:
    """What a file is, if it is of a well-known kind that Rig does not read."""
    for suffixes, name in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes.split():
            return name
    with path.open("rb") as file:
        return "a MED-PC file" if _MED_PC.search(file.read(8192)) else None


def load(path: str | os.PathLike[str], *, trial_starts: str | None = None) -> "SessionTables":
    """Read a Rig session's folder, finished or cut off, or another program's file.

    pyControl does not mark trials, so `trial_starts` can name the state or event that begins one.
    Raises `InputError`, whose message is one line.
    """
    path = Path(path)
    if path.name in _OWN_FILES and (path.parent / JOURNAL).is_file():
        path = path.parent
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    with damage_named(path):
        return _read(path, trial_starts)


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    """Turns whatever reading a damaged file raises into one line that names it."""
    try:
        yield
    except _DAMAGE as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        detail = " ".join(detail.split())[:200] or type(error).__name__
        raise InputError(f"{path} is damaged and cannot be read ({detail})") from error


def _read(path: Path, trial_starts: str | None) -> "SessionTables":
    # Each reader is imported when it is needed, since h5py is slow to import.
    match "rig" if path.is_dir() else kind_of(path):
        case "rig":
            from rig.formats.readers.journal import read_folder

            require_journal(path)
            return read_folder(path)
        case "mat":
            from rig.formats.readers.bpod_mat import read_mat

            return read_mat(path)
        case "pybpod":
            from rig.formats.readers.pybpod import read_pybpod

            return read_pybpod(path)
        case "nwb":
            from rig.formats.readers.nwb import read_nwb

            return read_nwb(path)
        case "pycontrol":
            from rig.formats.readers.pycontrol import read_pycontrol

            return read_pycontrol(path, trial_starts)
        case "iblrig":
            from rig.formats.readers.iblrig import read_iblrig

            return read_iblrig(path)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    known = f" ({name})" if (name := other_format(path)) else ""
    raise InputError(
        f"{path} is not a session, or its format{known} is unsupported: Rig reads its own folders "
        f"and any {KNOWN_FILES}, and analyses also read plain tables and workbooks"
    )
