"""What people said of a session after it ended: notes, and whether it is excluded.

The lab's records hold the same. This file lies in the session's folder, so that it goes wherever
the folder goes, and any analysis of that folder sees it.
"""

from pathlib import Path
from typing import Any, Literal

import msgspec

from rig.errors import InputError
from rig.files import whole_file

REMARKS = "remarks.json"


class Remark(msgspec.Struct, frozen=True):
    """A note, or the reason for an exclusion."""

    text: str
    by: str
    at: str  # local time, in ISO 8601


class Remarks(msgspec.Struct):
    """The content of remarks.json."""

    format: Literal[1] = 1
    excluded: Remark | None = None
    notes: list[Remark] = []

    def info(self) -> dict[str, Any]:
        """What they add to a loaded session's `info`."""
        return {
            "excluded": msgspec.to_builtins(self.excluded),
            "remarks": msgspec.to_builtins(self.notes),
        }


def read_remarks(folder: Path) -> Remarks:
    """Raises `InputError` if the file is damaged, since it may have excluded the session."""
    try:
        return msgspec.json.decode((folder / REMARKS).read_bytes(), type=Remarks)
    except FileNotFoundError:
        return Remarks()
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(
            f"{folder / REMARKS} is damaged or from a newer Rig ({error}); restore it, or delete "
            "it and enter any exclusion again"
        ) from None


def write_remarks(folder: Path, remarks: Remarks) -> None:
    """Replace the file in one step."""
    with whole_file(folder / REMARKS, replace=True) as path:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(remarks)) + b"\n")
