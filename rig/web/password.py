"""The page's password, of which only a salted scrypt hash is stored."""

import hashlib
import hmac
import secrets
import unicodedata
from pathlib import Path
from typing import Literal

import msgspec

from rig.errors import InputError
from rig.files import whole_file
from rig.lab.storage.folder import LabFolder
from rig.system.private_file import write_private

SHORTEST, LONGEST = 10, 200


class StoredPassword(msgspec.Struct, frozen=True):
    """The file's content."""

    format: Literal[1]
    salt: bytes
    digest: bytes

    def matches(self, given: str) -> bool:
        """It is slow on purpose."""
        return hmac.compare_digest(_digest(given, self.salt), self.digest)


def set_password(folder: LabFolder, password: str) -> None:
    """Store a new one, which signs every browser out. Raises `InputError`."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"the password needs {SHORTEST} to {LONGEST} characters")
    salt = secrets.token_bytes(16)
    folder.watch.mkdir(exist_ok=True)
    with whole_file(_path(folder), replace=True) as scratch:
        write_private(
            scratch, msgspec.json.encode(StoredPassword(1, salt, _digest(password, salt)))
        )


def remove_password(folder: LabFolder) -> None:
    """A page that is being served goes on asking for it until it is restarted."""
    _path(folder).unlink(missing_ok=True)


def stored_password(folder: LabFolder) -> StoredPassword | None:
    """None if none is set. Raises `InputError` if it cannot be read."""
    try:
        return msgspec.json.decode(_path(folder).read_bytes(), type=StoredPassword)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError):
        raise InputError(
            f"the page's password in {_path(folder)} cannot be read; `rig page-password` sets it"
        ) from None


def _path(folder: LabFolder) -> Path:
    return folder.watch / "password.json"


def _digest(password: str, salt: bytes) -> bytes:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(typed, salt=salt, n=2**14, r=8, p=5, dklen=32)
