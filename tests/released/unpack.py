"""A lab that release 0.1.0 made, and what that release read from it. See README.md."""

import json
import lzma
import tarfile
from datetime import date, datetime
from pathlib import Path

from rig.lab.lab import Lab

HERE = Path(__file__).parent
FIRST_DAY, LAST_DAY = date(2026, 3, 2), date(2026, 3, 7)
READ_AT = datetime.fromisoformat("2026-03-07T10:00:00+01:00")
SERIAL_NUMBER = "10000010"  # of the board in box1


def unpack_lab(tmp_path):
    """A fresh copy of the lab that nothing has opened yet. Its clock stands at `READ_AT`."""
    with tarfile.open(HERE / "lab.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(tmp_path)
    return Lab.at(tmp_path / "lab", "AB", lambda: READ_AT)


def readings():
    """What the release read at `READ_AT`: `subjects`, `calibrations`, `vet_sheet`, `sessions`."""
    return json.loads(lzma.decompress((HERE / "readings.json.xz").read_bytes()))
