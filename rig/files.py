"""Writing files so that a crash leaves either the whole file or none of it."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rig.errors import InputError

_HELD_TRIES, _HELD_WAIT_S = 40, 0.025


@contextmanager
def whole_file(path: Path, *, replace: bool = False, if_held: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path to write; it takes the place of `path` once written and synced.

    While another program holds `path` open, Windows lets nothing take its place. The new file then
    goes to `if_held`, or without one is an `InputError`.
    """
    if not replace and path.exists():
        raise InputError(f"{path} already exists, and Rig does not overwrite it")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    scratch = path.with_name(f".{secrets.token_hex(4)}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if not replace and path.exists():
            raise InputError(f"{path} already exists, and Rig does not overwrite it")
        try:
            _put_in_place(scratch, path)
        except PermissionError:
            if not path.is_file():
                raise
            if not if_held:
                raise InputError(f"{path} is open in another program; close it there") from None
            scratch.replace(if_held)
    finally:
        scratch.unlink(missing_ok=True)


def _put_in_place(scratch: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open for a moment."""
    for _ in range(_HELD_TRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(_HELD_WAIT_S)
    scratch.replace(path)


def sheet_text(text: str) -> str:
    """Text for a CSV cell, marked so that a spreadsheet will not run it as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
