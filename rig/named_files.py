"""Finding a YAML file that a user gives by its name or by its path."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from rig.errors import InputError, suggest

SUFFIXES = (".yaml", ".yml")


def is_file(path: Path) -> bool:
    """Whether there is such a file, whatever was typed as its name."""
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises if a name is too long)


def yaml_files(folders: Sequence[Path]) -> dict[str, Path]:
    """The YAML files in these folders by name; an earlier folder hides a later one."""
    return {
        unicodedata.normalize("NFC", path.stem): path
        for folder in reversed(folders)
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    }


def find_file(name: str, folders: Sequence[Path], what: str) -> Path:
    """The file that `name` means: a path, or the name of a YAML file in one of the folders."""
    known = yaml_files(folders)
    path = Path(name)
    if (plain := unicodedata.normalize("NFC", name)) in known:
        return known[plain]
    if is_file(path):
        return path
    if path.suffix.lower() in SUFFIXES or len(path.parts) > 1:
        raise InputError(f"there is no {what} file {name}")
    for suffix in SUFFIXES:
        if is_file(Path(name + suffix)):
            raise InputError(f"unknown {what} '{name}'; for the file here, write {name}{suffix}")
    raise InputError(f"unknown {what} '{name}'{suggest(name, known)}")
