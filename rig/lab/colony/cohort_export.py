"""Exporting many sessions into one folder. It can be repeated, and then does only what is left."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rig.errors import InputError
from rig.formats.tables.choices import Choices, SessionChoices
from rig.lab.records.subjects import checked_name


@dataclass(frozen=True)
class Exported:
    """What became of one session."""

    session: str
    outcome: Literal["written", "there already", "left out", "failed"]
    detail: str  # the file, or the reason


def export_all(
    choices: Choices, out: Path, suffix: str, write: Callable[[Path, Path], object]
) -> Iterator[Exported]:
    """Call `write(folder, file)` for each of Rig's own sessions that counts, a folder a subject.

    One that fails does not stop the others. Raises `InputError` if `out` cannot be a folder.
    """
    if out.is_file() or out.suffix.lower() in (".nwb", ".mat"):
        raise InputError(f"these are many sessions, so --out must be a folder, unlike {out.name}")
    any_real = not all(one.simulated for one in choices.sessions)
    taken: set[Path] = set()
    for one in choices.sessions:
        name = f"{one.subject} {one.name}"
        if why := _why_not(one, any_real):
            yield Exported(name, "left out", why)
            continue
        try:
            subject = checked_name(one.subject, "a subject's id")
            file = out / subject / f"{subject}_{one.name}{suffix}"
            if file in taken:
                raise InputError("another session has the same subject and folder name")
            taken.add(file)
            if file.exists():
                yield Exported(name, "there already", str(file))
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            write(one.info["folder"], file)
        except InputError as error:
            yield Exported(name, "failed", str(error))
        else:
            yield Exported(name, "written", str(file))


def _why_not(session: SessionChoices, any_real: bool) -> str:
    if excluded := session.info.get("excluded"):
        return f"it is excluded ({excluded['by']}: {excluded['text']})"
    if session.simulated and any_real:
        return "it is simulated, and others are not"
    if "folder" not in session.info:
        return "it is not a session folder of Rig's; export it alone"
    return ""
