"""A checksummed copy of the lab folder, which can be repeated and made while sessions run.

Nothing is ever deleted from a copy. A journal only grows, so its copy is a true earlier state of
it, and the database is copied by SQLite itself. What any other change replaces goes to `earlier`.
"""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import Any

import orjson
from filelock import FileLock, Timeout

from rig.errors import InputError, RigError
from rig.files import whole_file
from rig.journal.file import JOURNAL
from rig.lab.lab import Lab
from rig.lab.records import claims
from rig.lab.storage import database
from rig.lab.storage.fact_kinds import SessionBooked
from rig.lab.upkeep.backup_manifest import (
    LAST,
    MANIFEST,
    Manifest,
    own_manifest,
    read_manifest,
    write_whole,
)

SUMS = "SHA256SUMS"
_EARLIER = "earlier"
_SCRATCH = re.compile(r"\.(lock|control|running|\w{8}\.part.*)|lab\.sqlite-journal")
# These hold secrets, or what only this computer has done with them.
_PRIVATE = re.compile(r"(?i).*alerts.*\.ya?ml.*|\.(sharing|watch)")
_CHUNK = 1 << 20


@dataclass
class Copied:
    destination: Path
    copied: int = 0
    copied_bytes: int = 0
    unchanged: int = 0
    repaired: list[str] = field(default_factory=list)  # copies that were lost or damaged
    failures: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # damaged copies that nothing can replace


@dataclass(frozen=True)
class _Earlier:
    """Where a backup keeps the versions that it replaces."""

    destination: Path
    day: date
    sums: dict[str, str]  # of all that were ever kept, by name in the backup
    keeps_all: bool

    def keep(self, copy: Path) -> None:
        """The day's first version is kept, and of a journal every one."""
        kept = self.destination / _EARLIER / str(self.day) / copy.relative_to(self.destination)
        while kept.exists() and (self.keeps_all or copy.name == JOURNAL):
            kept = kept.with_name(f"_{kept.name}")
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(kept) as scratch:
                digest = _copy_bytes(copy, scratch, copy.stat().st_size)
            self.sums[kept.relative_to(self.destination).as_posix()] = digest


@dataclass(frozen=True)
class Backlog:
    destination: Path | None  # of the last backup
    at: datetime | None
    waiting: list[str]  # files that are new or changed since
    waiting_bytes: int
    failures: list[str]


def backup(
    lab: Lab, destination: Path | None = None, *, verify: bool = False, take_over: bool = False
) -> Copied:
    """Copy what is new, by default to where the last backup went.

    Each new copy is read back. With `verify`, so is every old one, even if the lab no longer has
    the original. `take_over` lets a lab go on with the backup of the one that it was copied from.
    """
    if not lab.begun:
        raise InputError(f"there is no lab in {lab.folder.path} to back up")
    destination = _checked_destination(lab, destination)
    claims.try_booking_dead_sessions(lab)
    lock = FileLock(destination / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise RigError(f"another backup to {destination} is under way") from None
    try:
        manifest = own_manifest(lab, destination, take_over=take_over)
        return _copy_all(lab, destination, manifest, verify, take_over)
    finally:
        lock.release()


def backlog(lab: Lab) -> Backlog:
    """What the last backup does not have. It does not touch the destination."""
    last = read_manifest(lab.folder.path / LAST) or {"files": {}, "failures": []}
    waiting, size = [], 0
    for name, path in _sources(lab, []):
        with suppress(OSError):
            if (state := _state(path)) != last["files"].get(name, [])[:2]:
                waiting.append(name)
                size += state[0]
    if "at" not in last:
        return Backlog(None, None, waiting, size, [])
    at = datetime.fromisoformat(last["at"])
    lost = [f"{name}: its only copy is missing or damaged" for name in last.get("lost", ())]
    return Backlog(Path(last["destination"]), at, waiting, size, [*last["failures"], *lost])


def _checked_destination(lab: Lab, given: Path | None) -> Path:
    if given is None:
        if not (last := read_manifest(lab.folder.path / LAST)):
            raise InputError("this lab has had no backup yet, so say where: name a folder for it")
        given = Path(last["destination"])
        if not (given / MANIFEST).is_file():
            raise RigError(f"the last backup is not at {given}; is its disk plugged in?")
    path = given.expanduser().resolve()
    if path.is_relative_to(lab.folder.path) or lab.folder.path.is_relative_to(path):
        raise InputError("a backup goes outside the lab folder, best on another disk")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}; is its disk plugged in?")
    held = [each.name for each in path.glob("*") if not _SCRATCH.fullmatch(each.name)]
    if path.is_file() or (held and MANIFEST not in held):
        raise InputError(f"{path} holds something that is not a backup; name a new folder")
    path.mkdir(exist_ok=True)
    return path


def _copy_all(
    lab: Lab, destination: Path, manifest: Manifest, verify: bool, take_over: bool
) -> Copied:
    done, files = Copied(destination), manifest["files"]
    earlier = _Earlier(destination, lab.today(), manifest.setdefault("earlier", {}), take_over)
    try:
        sources = dict(_sources(lab, done.failures))
        _follow_moves(destination, files, sources)
        for name, source in sources.items():
            try:
                state, known, copy = _state(source), files.get(name), destination / name
                if known and _is_intact(copy, known, verify):
                    if known[:2] == state:
                        done.unchanged += 1
                        continue
                elif known:
                    done.repaired.append(name)
                is_database = source == lab.folder.database
                digest, size = _copy(source, copy, earlier, state[0], known, is_database)
                files[name] = [*state, digest, size]
                done.copied, done.copied_bytes = done.copied + 1, done.copied_bytes + size
            except (OSError, RigError, sqlite3.Error) as error:
                done.failures.append(f"{name}: {getattr(error, 'strerror', None) or error}")
        if verify:
            sums = {name: files[name][2] for name in files.keys() - sources.keys()} | earlier.sums
            done.lost = [
                name for name in sorted(sums) if not _has_sum(destination / name, sums[name])
            ]
            manifest["lost"] = done.lost
    finally:
        manifest |= {"at": lab.stamp()["at"], "destination": str(destination)}
        _finish(lab, destination, manifest, done)
    return done


def _finish(lab: Lab, destination: Path, manifest: Manifest, done: Copied) -> None:
    failures = done.failures
    sums = "".join(f"{known[2]}  {name}\n" for name, known in sorted(manifest["files"].items()))
    for path in (destination / SUMS, destination / MANIFEST, lab.folder.path / LAST):
        data = (
            sums.encode() if path.name == SUMS else orjson.dumps(manifest | {"failures": failures})
        )
        try:
            write_whole(path, data)
        except (OSError, RigError) as error:
            failures.append(f"{path}: {getattr(error, 'strerror', None) or error}")


def _copy(
    source: Path,
    copy: Path,
    earlier: _Earlier,
    size: int,
    known: list[Any] | None,
    is_database: bool,
) -> tuple[str, int]:
    """Returns the copy's checksum and size."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(copy, replace=True) as scratch:
        if is_database:
            digest = _copy_database(source, scratch)
        else:
            digest = _copy_bytes(source, scratch, size)
            if _sha256(scratch) != digest:
                raise RigError("its copy does not read back as it was written")
        size = scratch.stat().st_size
        if copy.exists():
            grew = copy.name == JOURNAL and known and _sha256(scratch, known[3]) == known[2]
            if not grew and _sha256(copy) != digest:
                earlier.keep(copy)
    return digest, size


def _copy_bytes(source: Path, target: Path, size: int) -> str:
    digest = hashlib.sha256()
    with target.open("wb") as file:
        for chunk in _chunks(source, size):
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def _copy_database(source: Path, target: Path) -> str:
    database.check_sound(source)
    with database.transaction(source, write=False) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)
    database.check_sound(target)
    return _sha256(target)


def _chunks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(min(size, _CHUNK)):
            size -= len(chunk)
            yield chunk


def _sha256(path: Path, size: int | None = None) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path, path.stat().st_size if size is None else size):
        digest.update(chunk)
    return digest.hexdigest()


def _state(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _is_intact(copy: Path, known: list[Any], verify: bool) -> bool:
    with suppress(OSError):
        return bool(copy.stat().st_size == known[3] and (not verify or _sha256(copy) == known[2]))
    return False


def _has_sum(copy: Path, digest: str) -> bool:
    with suppress(OSError):
        return _sha256(copy) == digest
    return False


def _sources(lab: Lab, failures: list[str]) -> Iterator[tuple[str, Path]]:
    """(name in the copy, file)."""
    home = lab.folder
    if lab.exists:
        yield home.database.name, home.database
    else:
        failures.append(f"{home.database.name}: it is missing or empty")
    # These are at the top of a lab that was restored from a copy.
    own = {home.database.name, LAST, MANIFEST, SUMS, _EARLIER}
    own |= {each.name for each in home.path.glob("*") if _PRIVATE.fullmatch(each.name)}
    yield from _walk(home.path, "", failures, set(), own)
    rows = []
    with suppress(RigError):  # if so, its copy fails too, and says why
        booked = lab.facts(SessionBooked)
        rows = [(each.says.session, each.says.folder) for each in booked if not each.received]
    for session, folder in rows:
        if Path(folder).is_absolute():
            name = f"{home.elsewhere.name}/{session}/"
            yield from _walk(Path(folder), name, failures, set(), set())


def _walk(
    folder: Path, prefix: str, failures: list[str], above: set[str], skipped: set[str]
) -> Iterator[tuple[str, Path]]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        failures.append(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        if entry.name in skipped or _SCRATCH.fullmatch(entry.name):
            continue
        if not entry.name.isprintable():
            failures.append(f"{prefix}{entry.name!r}: its name is not plain text; rename it")
        elif entry.is_dir():
            # A link is followed, since data may live on another disk, but only once.
            real = os.path.realpath(entry.path) if entry.is_symlink() else ""
            if real not in above:
                seen = above | {real} if real else above
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", failures, seen, set())
        elif entry.is_file() or entry.is_symlink():
            yield prefix + entry.name, Path(entry.path)


def _follow_moves(destination: Path, files: dict[str, Any], sources: dict[str, Path]) -> None:
    """A reassigned session must not stay under the wrong subject in the copy."""

    def folders(names: Iterable[str]) -> dict[str, str]:
        journals = (PurePosixPath(name) for name in names if name.endswith(f"/{JOURNAL}"))
        return {each.parent.name: str(each.parent) for each in journals}

    gone, new = folders(files.keys() - sources.keys()), folders(sources.keys() - files.keys())
    for was, now in ((gone[name], new[name]) for name in gone.keys() & new.keys()):
        size, _, digest, _ = files[f"{was}/{JOURNAL}"]
        with suppress(OSError):
            if _sha256(sources[f"{now}/{JOURNAL}"], size) == digest:
                (destination / now).parent.mkdir(parents=True, exist_ok=True)
                (destination / was).rename(destination / now)
                for name in [name for name in files if name.startswith(f"{was}/")]:
                    files[now + name.removeprefix(was)] = files.pop(name)
