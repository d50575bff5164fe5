"""`rig.load`: any session as the same tables."""

from pathlib import Path

from rig.formats.journal import read_folder
from rig.formats.session import Session
from rig.session.journal import JOURNAL, require_journal


def load(path: str | Path) -> Session:
    """Read a Rig session's folder, finished or cut off."""
    path = Path(path)
    folder = path.parent if path.name == JOURNAL else path
    require_journal(folder)
    return read_folder(folder)
