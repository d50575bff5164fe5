"""Where the colony's server is. The address may hold a password, which goes in no message."""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import quote

from rig.errors import InputError, Remedy, RigError
from rig.lab.storage.folder import LabFolder
from rig.system.private_file import write_private

_FORM = "postgresql://USER:PASSWORD@HOST/DATABASE"
_URL = re.compile(r"(?i)(postgres(?:ql)?)(://[^/@]*@?[^/@]*(?:/[^@?]*(?:\?.*)?)?)")
_SECRETS = ("password", "sslpassword")


def require_driver() -> None:
    """Raise `InputError` if this Rig was installed without the means to reach PostgreSQL."""
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise InputError(
            "sharing a colony needs psycopg; install Rig with its extra: "
            "pip install 'behavior-rig[colony]'"
        ) from None


@dataclass(frozen=True)
class ServerAddress:
    """libpq's parameters for a connection."""

    parameters: dict[str, str] = field(repr=False)

    @classmethod
    def from_url(cls, url: str) -> "ServerAddress":
        """Raises `InputError`, which never repeats any of what was typed."""
        require_driver()
        import psycopg

        mistake = InputError(
            f"the server's address is not of the form {_FORM}; in a password, "
            "write @ as %40, / as %2F, % as %25 and a space as %20"
        )
        if not (parts := _URL.fullmatch(url.strip())):
            raise mistake
        try:
            found = psycopg.conninfo.conninfo_to_dict(parts[1].lower() + parts[2])
        except (psycopg.Error, UnicodeError):
            raise mistake from None
        parameters = {key: str(value) for key, value in found.items()}
        if not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
            raise mistake  # the host was left out, so this is the password
        return cls(parameters)

    @classmethod
    def of(cls, folder: LabFolder) -> "ServerAddress":
        """The one that a lab joined with."""
        try:
            return cls.from_url(folder.colony_url.read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise RigError(
                "this copy of the lab does not have the server's address, which no backup holds",
                remedy=Remedy.JOIN_COLONY,
            ) from None

    def keep(self, folder: LabFolder) -> None:
        """Store it where only this user can read it."""
        query = "&".join(f"{key}={quote(value, safe='')}" for key, value in self.parameters.items())
        folder.sharing.mkdir(exist_ok=True)
        scratch = folder.sharing / f".{secrets.token_hex(4)}.part"
        write_private(scratch, f"postgresql:///?{query}\n".encode())
        scratch.replace(folder.colony_url)

    def __str__(self) -> str:
        given = self.parameters
        port = f":{given['port']}" if given.get("port") else ""
        database = given.get("dbname") or given.get("user", "")
        return f"{database} at {given.get('host') or 'this computer'}{port}"

    def without_secrets(self, text: str) -> str:
        """Text from the driver or the server, made safe to show."""
        for secret in filter(None, map(self.parameters.get, _SECRETS)):
            text = text.replace(secret, "***")
        return text
