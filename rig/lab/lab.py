"""A lab: its folder, its clock and who is at work. Every function of this package takes one."""

import getpass
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from rig import shipped
from rig.errors import InputError
from rig.files import whole_file
from rig.journal.file import JOURNAL
from rig.lab.storage import database
from rig.lab.storage.curriculum import Curriculum, load_curriculum
from rig.lab.storage.folder import LabFolder
from rig.lab.storage.settings import LabSettings, load_settings
from rig.named_files import yaml_files
from rig.session.setup import local_time


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return "unknown"


@dataclass(frozen=True)
class Lab:
    """It holds nothing open, so any thread may use it. The first write makes the folder."""

    folder: LabFolder
    user: str = field(default_factory=login_name)  # goes on record with all that is done
    clock: Callable[[], datetime] = local_time  # local time, with its offset from UTC

    @classmethod
    def at(
        cls,
        path: Path | None = None,
        user: str | None = None,
        clock: Callable[[], datetime] = local_time,
    ) -> "Lab":
        name = (user or "").strip() or login_name()
        # A terminal in another encoding gives bytes that are not text, which no record can hold.
        return cls(LabFolder.find(path), name.encode(errors="replace").decode(), clock)

    @property
    def exists(self) -> bool:
        return self.folder.database.is_file() and self.folder.database.stat().st_size > 0

    @property
    def begun(self) -> bool:
        """Whether a lab was ever made here, even if its database is lost."""
        return self.exists or self.folder.settings.is_file()

    def now(self) -> datetime:
        """To the millisecond, as a journal has it."""
        now = self.clock()
        now = now if now.tzinfo else now.astimezone()
        return now.replace(microsecond=now.microsecond // 1000 * 1000)

    def today(self) -> date:
        return self.now().date()

    def stamp(self) -> dict[str, str]:
        """The columns that say when a row was made, and by whom."""
        return {"at": self.now().isoformat(timespec="seconds"), "who": self.user}

    def create(self) -> None:
        """Make whatever is missing, and change nothing that is there."""
        self._check_not_lost()
        self.create_anew()

    def create_anew(self) -> None:
        """As `create`, even if there are sessions that a new database will not know."""
        home = self.folder
        try:
            for each in (home.boxes, home.protocols, home.sessions):
                each.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the lab folder {home.path}: {error.strerror}") from None
        with database.transaction(home.database, write=True):  # one maker at a time
            for path in (home.settings, home.curriculum):
                if not path.exists():
                    with whole_file(path) as scratch:
                        scratch.write_bytes((shipped.CONFIGS / path.name).read_bytes())

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        self._check_not_lost()
        return database.transaction(self.folder.database if self.exists else None, write=False)

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        if not self.exists:
            self.create()
        return database.transaction(self.folder.database, write=True)

    def settings(self) -> LabSettings:
        return load_settings(self._own_or_shipped(self.folder.settings))

    def curriculum(self, name: str = "") -> Curriculum:
        """The lab's main one, or one in its curricula folder."""
        if not name:
            return load_curriculum(self._own_or_shipped(self.folder.curriculum))
        if name not in (known := yaml_files([self.folder.curricula])):
            raise InputError(f"there is no curriculum '{name}' in {self.folder.curricula}")
        return load_curriculum(known[name])

    def _own_or_shipped(self, path: Path) -> Path:
        if path.exists():
            return path
        if self.exists:  # the shipped one would change the lab's rules without a word
            raise InputError(f"{path} is missing; restore it, or `rig init` writes a new one")
        return shipped.CONFIGS / path.name

    def _check_not_lost(self) -> None:
        # Asked twice, since another process may be making the lab and its first session.
        if not self.exists and any(self.folder.sessions.glob(f"*/*/{JOURNAL}")) and not self.exists:
            raise database.DatabaseDamaged(
                f"{self.folder.database} is missing or empty, though the lab has sessions; "
                f"{database.RECOVERY}"
            )
