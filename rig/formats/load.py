"""`rig.load`: any session as the same tables. A file's kind is told by its content."""

import os
import re
import struct
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from rig.errors import InputError
from rig.journal.file import JOURNAL, require_journal

if TYPE_CHECKING:
    from rig.formats.session import SessionTables, Source

_OWN_FILES = (JOURNAL, "session.json", "trials.csv", "events.csv", "states.csv")
_HDF5 = b"\x89HDF\r\n\x1a\n"
_PYBPOD = re.compile(rb'^(?:\xef\xbb\xbf)?"?(?:__UUID4__|TYPE"?[;,\t]"?PC-TIME)', re.MULTILINE)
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
    return "pybpod" if _PYBPOD.search(head) else None


def load(path: str | os.PathLike[str]) -> "SessionTables":
    """Read a Rig session's folder, finished or cut off, or a Bpod .mat, PyBpod .csv or NWB file.

    Raises `InputError`, whose message is one line.
    """
    path = Path(path)
    if path.name in _OWN_FILES and (path.parent / JOURNAL).is_file():
        path = path.parent
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    try:
        return _read(path)
    except _DAMAGE as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        detail = " ".join(detail.split())[:200] or type(error).__name__
        raise InputError(f"{path} is damaged and cannot be read ({detail})") from error


def _read(path: Path) -> "SessionTables":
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
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    raise InputError(
        f"{path} is not a session: Rig reads its own folders, Bpod .mat files (MATLAB's formats "
        "6, 7 and 7.3), PyBpod .csv files and NWB files"
    )
