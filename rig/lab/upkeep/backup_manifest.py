"""A backup's list of what it holds and whose it is. Only the lab that made it may add to it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from rig.errors import InputError, Remedy, RigError
from rig.files import whole_file
from rig.lab.lab import Lab
from rig.lab.storage.folder import LabFolder

FORMAT = 1
MANIFEST = "rig-backup.json"
LAST = ".last-backup.json"  # the lab's own copy of the manifest, for when the disk is away

# `files` has [size, time of change, SHA-256, size of the copy] by name, and `earlier` the SHA-256
# of each replaced version. `home` is the lab's computer and folder, and `newest_fact` the id of
# the last record that its database had.
Manifest = dict[str, Any]


def own_manifest(lab: Lab, destination: Path, *, take_over: bool) -> Manifest:
    """The manifest to go on from. Raises `InputError` if this lab may not write there."""
    last = read_manifest(lab.folder.path / LAST) or {}
    identity, newest_fact = last.get("lab"), None
    with suppress(RigError), lab.reading() as db:  # the sessions need copying all the more
        identity = db.execute("SELECT id FROM lab").fetchone()[0]
        row = db.execute("SELECT id FROM facts ORDER BY sequence DESC LIMIT 1").fetchone()
        newest_fact = row and row[0]
    path = destination / MANIFEST
    manifest = read_manifest(path)
    if not manifest and path.exists() and last.get("destination") == str(destination):
        manifest = last  # or the files that only the backup still has would be forgotten
    if manifest and manifest["lab"] != identity:
        raise InputError(
            f"{destination} is the backup of another lab, or of this one's earlier database; "
            "name a new folder"
        )
    if manifest and not take_over and (why := _why_not_ours(lab, manifest)):
        raise InputError(f"{destination} {why}", remedy=Remedy.TAKE_OVER_BACKUP)
    manifest = manifest or {"format": FORMAT, "lab": identity, "files": {}}
    manifest["home"] = [lab.computer, str(lab.folder.path)]
    if not path.exists():
        write_whole(path, orjson.dumps(manifest))  # so that a first try can be repeated
    manifest["newest_fact"] = newest_fact or manifest.get("newest_fact")
    return manifest


def _why_not_ours(lab: Lab, manifest: Manifest) -> str | None:
    """A copy of a lab has the same id, so the id alone does not tell them apart."""
    computer, folder = manifest.get("home") or (lab.computer, str(lab.folder.path))
    if computer != lab.computer:
        return f"is the backup of the lab in {folder} on {computer}, of which this one is a copy"
    original = LabFolder(Path(folder)).database
    with suppress(OSError):  # if it is gone, the lab was moved
        if original.is_file() and not original.parent.samefile(lab.folder.path):
            return f"is the backup of the lab in {folder}, of which this one is a copy"
    with suppress(RigError), lab.reading() as db:
        newest = manifest.get("newest_fact")
        if newest and not db.execute("SELECT 1 FROM facts WHERE id = ?", (newest,)).fetchone():
            return "has records that this lab lacks, which a backup would replace"
    return None


def read_manifest(path: Path) -> Manifest | None:
    """None if it is not there or is damaged, which only means copying again."""
    try:
        manifest: Manifest = orjson.loads(path.read_bytes())
        version, _, _ = manifest["format"], manifest["lab"], manifest["files"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if version != FORMAT:
        raise InputError(f"{path} is in format {version}, and this Rig reads {FORMAT}; update Rig")
    return manifest


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step."""
    with whole_file(path, replace=True) as scratch:
        scratch.write_bytes(data)
