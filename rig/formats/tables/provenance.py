"""What an analysis must know of its sessions: which are excluded, and which logic each one ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rig.journal.file import read_header
from rig.journal.remarks import read_remarks
from rig.journal.summary import protocol_version

Info = Mapping[str, Any]
_MOST_NAMED = 5


def with_remarks(info: Info, folder: Path) -> dict[str, Any]:
    """A folder's session.json, with its remarks and, if the first release wrote it, its version."""
    more = read_remarks(folder).info()
    if "protocol_version" not in info:
        with suppress(FileNotFoundError):
            more["protocol_version"] = (header := read_header(folder)) and protocol_version(header)
    return {**info, **more}


def names_of(info: Info) -> set[str]:
    """What a session's protocol can be asked for by: `vi`, and `vi@c3fa912` for its version."""
    name, version = str(info.get("protocol") or ""), info.get("protocol_version")
    return {name, f"{name}@{version}" if version else name} - {""}


def gathered(notes: Sequence[str]) -> list[str]:
    """The notes, with those that many files share, but for their numbers, said once."""
    alike: dict[str, list[str]] = defaultdict(list)
    for note in dict.fromkeys(notes):
        about_file = re.match(r"[^:]+\.\w+: (.*)", note)
        alike[re.sub(r"\d+", "", about_file[1]) if about_file else note].append(note)
    found = []
    for own in alike.values():
        many = len(own) > _MOST_NAMED
        found += [f"{own[0]} Likewise in {len(own) - 1} more files."] if many else own
    return found


def exclusion_notes(excluded: Mapping[str, Info], *, left_out: bool) -> list[str]:
    """A note for each excluded session, by its name."""
    fate = "Left out, as it is excluded" if left_out else "Analysed, though it is excluded"
    notes = [
        f"{fate}: {name} ({info['excluded']['by']}: {info['excluded']['text']})"
        for name, info in excluded.items()
    ]
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"In all, {len(notes)} sessions are excluded."]
    return notes


def version_notes(infos: Sequence[Info]) -> list[str]:
    """A note for each protocol whose sessions did not all run the same logic."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for info in infos:
        if version := info.get("protocol_version"):
            counts[str(info.get("protocol"))][version] += 1
    return [
        f"These sessions ran {len(own)} versions of {name}, whose logic differs: "
        + ", ".join(f"{count} ran {name}@{version}" for version, count in own.items())
        + ". Give one of those as the protocol to analyse it alone."
        for name, own in counts.items()
        if len(own) > 1
    ]
