"""A lab: its folder, its clock and who is at work. Every function of this package takes one."""

import getpass
import platform
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import date, datetime, time, timezone
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rig import shipped
from rig.errors import InputError, Remedy
from rig.files import whole_file
from rig.journal.file import JOURNAL
from rig.lab.storage import database, facts
from rig.lab.storage.fact_kinds import ClockWentBack, Statement, StruckOut
from rig.lab.storage.facts import Fact
from rig.lab.storage.folder import LabFolder
from rig.lab.storage.settings import LabSettings, load_settings, with_limits
from rig.named_files import yaml_files

if TYPE_CHECKING:
    from rig.lab.storage.curriculum import Curriculum

S = TypeVar("S", bound=Statement)

_FIRST_YEAR = 1980


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return "unknown"


def example_settings() -> str:
    """The text of the lab.yaml that a new lab starts from."""
    return (shipped.CONFIGS / "lab.yaml").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Lab:
    """It holds nothing open, so any thread may use it. The first write makes the folder."""

    folder: LabFolder
    user: str = field(default_factory=login_name)  # goes on record with all that is done
    clock: Callable[[], datetime] = datetime.now  # with no offset from UTC, the system's zone
    computer: str = field(default_factory=platform.node)
    wait_s: float = database.WRITE_WAIT_S  # for another process that is using the records

    @classmethod
    def at(
        cls,
        path: Path | None = None,
        user: str | None = None,
        clock: Callable[[], datetime] = datetime.now,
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

    def local(self, moment: datetime) -> datetime:
        """A moment by the lab's wall clock, daylight saving included. A naive one is by that."""
        now = self.now()
        # The system's time has only today's offset, so its zone's rules must be asked for.
        is_system = isinstance(now.tzinfo, timezone) and now.utcoffset() == (
            now.astimezone().utcoffset()
        )
        if is_system:
            return moment.astimezone()
        return moment.astimezone(now.tzinfo) if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)

    def moment(self, when: date | None) -> datetime:
        """When something was done: now, at a stated time, or at noon of an earlier day."""
        now = self.now()
        if isinstance(when, datetime):
            if (moment := self.local(when)) > now + facts.CLOCK_SLACK:
                raise InputError(f"{moment:%Y-%m-%d %H:%M} is in the future")
            return moment
        if when is None or when == now.date():
            return now
        if when > now.date():
            raise InputError(f"{when} is in the future")
        if when.year < _FIRST_YEAR:
            raise InputError(f"{when} is before {_FIRST_YEAR}; check the year")
        return self.noon(when)

    def noon(self, day: date) -> datetime:
        """The moment that stands for a day, when the time of day is not known."""
        return self.local(datetime.combine(day, time(12)))

    def require(self) -> None:
        """Raise `InputError` if there is no lab, whose empty lists would pass for an all-clear."""
        self._check_not_lost()
        if not self.exists:
            raise InputError(
                f"there is no lab in {self.folder.path}, so nothing is known of its animals; "
                "check the folder's name and its disk"
            )

    def record(
        self,
        subject: str,
        says: S,
        at: datetime | None = None,
        replaces: Fact[Statement] | None = None,
    ) -> Fact[S]:
        """Enter a fact about a subject, or with "" about the lab. By default it is about now."""
        now = self.now()
        with self.writing() as db:
            newest = subject and facts.entered_after(db, now, self.computer, subject)
            if newest and not isinstance(says, ClockWentBack):
                noted = self.facts(ClockWentBack, subject)
                if all(each.says.newest != newest for each in noted):
                    self.record(subject, ClockWentBack(newest))
            fact = Fact(
                id=facts.new_id(now),
                computer=self.computer,
                who=self.user,
                entered=now,
                tick=facts.next_tick(db, now),
                at=at or now,
                subject=subject,
                replaces=replaces.id if replaces else None,
                says=says,
            )
            facts.append(db, fact)
        return fact

    def strike(self, fact: Fact[Statement]) -> None:
        """Take a fact back. It stays in the table, and no longer stands."""
        self.record(fact.subject, StruckOut(), fact.at, replaces=fact)

    def facts(
        self,
        kind: type[S],
        subject: str | None = None,
        *,
        topic: str | None = None,
        first: date | None = None,
        last: date | None = None,
        most: int = -1,
        by_entry: bool = False,
        replaced: bool = False,
    ) -> list[Fact[S]]:
        """The standing facts of a kind that bear on the days from `first` to `last`.

        They are in the order of the moments that they are about, or `by_entry` in that of their
        entry, which suits values of which the last one set counts. `most` keeps only the last few.
        `replaced` gives those that no longer stand instead.
        """
        with self.reading() as db:
            return facts.select(
                db,
                kind,
                subject,
                topic=topic,
                first=first,
                last=last,
                most=most,
                by_entry=by_entry,
                replaced=replaced,
            )

    def stamp(self) -> dict[str, str]:
        """The columns that say when a row was made, and by whom."""
        return {"at": self.now().isoformat(timespec="seconds"), "who": self.user}

    def create(self, limits: Mapping[str, str] | None = None) -> None:
        """Make whatever is missing, and change nothing that is there.

        `limits` are answers to `LICENCE_QUESTIONS`, for a new lab.yaml.
        """
        self._check_not_lost()
        if limits:
            path, text = self.folder.settings, with_limits(example_settings(), limits)
            if not path.exists():
                self.folder.path.mkdir(parents=True, exist_ok=True)
                with whole_file(path) as scratch:
                    scratch.write_text(text, encoding="utf-8")
            elif path.read_text(encoding="utf-8") != text:
                raise InputError(f"{path} is there already; change its limits in that file")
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
        """One unchanging view of the records, for all that is read inside it."""
        if joined := database.under_way(self.folder.database):
            return nullcontext(joined)
        self._check_not_lost()
        path = self.folder.database if self.exists else None
        return database.transaction(path, write=False, wait_s=self.wait_s)

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """All that is recorded inside it is kept, or none of it."""
        if joined := database.under_way(self.folder.database):
            return nullcontext(joined)
        if not self.exists:
            self.create()
        return database.transaction(self.folder.database, write=True, wait_s=self.wait_s)

    def settings(self) -> LabSettings:
        return load_settings(self._own_or_shipped(self.folder.settings))

    def curriculum(self, name: str = "") -> "Curriculum":
        """The lab's main one, or one in its curricula folder."""
        from rig.lab.storage.curriculum import load_curriculum  # it loads all of rig.task

        if not name:
            return load_curriculum(self._own_or_shipped(self.folder.curriculum))
        if name not in (known := yaml_files([self.folder.curricula])):
            raise InputError(f"there is no curriculum '{name}' in {self.folder.curricula}")
        return load_curriculum(known[name])

    def _own_or_shipped(self, path: Path) -> Path:
        if path.exists():
            return path
        if self.exists:  # the shipped one would change the lab's rules without a word
            raise InputError(f"{path} is missing", remedy=Remedy.RESTORE_FILE)
        return shipped.CONFIGS / path.name

    def _check_not_lost(self) -> None:
        if self.exists:
            return
        has_sessions = any(self.folder.sessions.glob(f"*/*/{JOURNAL}"))
        # Asked again, since another process may be making the lab and its first session.
        if (has_sessions or self.folder.has_subjects.exists()) and not self.exists:
            what = "sessions" if has_sessions else "subjects"
            raise database.DatabaseDamaged(
                f"{self.folder.database} is missing or empty, though the lab has {what}",
                remedy=Remedy.RESTORE_DATABASE,
            )
