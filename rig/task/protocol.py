"""Finding a protocol's file, and merging it with those that it extends."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from rig import shipped
from rig.errors import InputError, suggest
from rig.task.schema import FORMAT, MAX_ENTRIES
from rig.yamlfile import MAX_PROBLEMS, Document, FileProblems, Location, parse_yaml, read_yaml

MAX_EXTENDS = 8
SUFFIXES = (".yaml", ".yml")
_IN_ORDER = ("trial", "measure")  # where an entry may use only those above it


@dataclass(frozen=True)
class Protocol:
    """The text of a protocol: its own file first, then each that it extends."""

    name: str
    sources: tuple[tuple[str, str], ...]  # (file, text)

    def document(self) -> Document:
        """All the files as one, parsed anew."""
        *children, merged = (parse_yaml(text, file) for file, text in self.sources)
        for child in reversed(children):
            _merge(merged, child, ())
            merged.places |= child.places
            merged.name = child.name
            merged.problems += child.problems
        return merged

    def default(self, key: str, otherwise: str) -> str:
        """The box or mouse that the protocol names for when the user names none."""
        defaults = self.document().data.get("defaults")
        given = defaults.get(key) if isinstance(defaults, dict) else None
        if not isinstance(given, str | int):
            return otherwise
        beside = (Path(file).parent / str(given) for file, _ in self.sources)
        return str(next((path for path in beside if _is_file(path)), given))


def _is_file(path: Path) -> bool:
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
    """`name` is a path, or the name of a YAML file in one of the folders."""
    known = yaml_files(folders)
    path = Path(name)
    if (plain := unicodedata.normalize("NFC", name)) in known:
        return known[plain]
    if _is_file(path):
        return path
    if path.suffix.lower() in SUFFIXES or len(path.parts) > 1:
        raise InputError(f"there is no {what} file {name}")
    raise InputError(f"unknown {what} '{name}'{suggest(name, known)}")


def load_protocol(name: str | Path, folders: Sequence[Path] = ()) -> Protocol:
    """`folders` are searched before the shipped protocols."""
    return load_extending(name, [*folders, shipped.PROTOCOLS], "protocol")


def load_extending(name: str | Path, folders: Sequence[Path], what: str) -> Protocol:
    """Any file that may have `extends`, with those that it extends."""
    paths = [find_file(str(name), folders, what)]
    documents = [read_yaml(paths[0])]
    while (parent := documents[-1].data.get("extends")) is not None:
        try:
            paths.append(_parent(str(parent), paths, folders, what))
        except InputError as error:
            raise FileProblems([documents[-1].problem(("extends",), str(error))]) from None
        documents.append(read_yaml(paths[-1]))
    for document in documents:
        version = document.data.get("format")
        if type(version) is int and version > FORMAT:
            message = f"this is format {version}, and this Rig reads format {FORMAT}; update Rig"
            raise FileProblems([document.problem(("format",), message)])
    return Protocol(paths[0].stem, tuple((each.name, each.text) for each in documents))


def _parent(name: str, children: list[Path], folders: Sequence[Path], what: str) -> Path:
    if len(children) > MAX_EXTENDS:
        raise InputError(f"'extends' is limited to {MAX_EXTENDS} levels")
    used = {child.resolve() for child in children}
    here = children[-1].parent

    def candidates() -> Iterator[Path]:
        # A lab's own vi.yaml can extend the shipped vi.
        yield from (files[name] for f in (here, *folders) if name in (files := yaml_files([f])))
        yield find_file(str(here / name) if Path(name).suffix else name, folders, what)

    for path in candidates():
        if path.resolve() not in used:
            return path
    raise InputError(f"'{name}' leads back to this file")


def _at(document: Document, location: Location) -> Any:
    data = document.data
    for key in location:
        data = data[str(key)]
    return data


def _merge(base: Document, child: Document, location: Location) -> None:
    """Mappings merge key by key, anything else replaces, and null removes."""
    target, changes = _at(base, location), _at(child, location)
    for key, value in changes.items():
        place = (*location, key)
        old = target.get(key)
        if value is None:
            if place in child.blanks:
                message = f"'{key}' has no value; to remove it, write null"
                child.problems.append(child.problem(place, message))
            elif key not in target:
                message = f"there is no '{key}' to remove{suggest(key, list(target)[:MAX_ENTRIES])}"
                child.problems.append(child.problem(place, message))
            else:
                del target[key]
            if len(child.problems) > MAX_PROBLEMS:
                raise FileProblems(child.problems)
            continue
        if location == ("parameters",) and old is not None:
            # A bare value is the default, and the range and description stay.
            old, value = _spelt_out(base, place), _spelt_out(child, place)
        if isinstance(old, dict) and isinstance(value, dict) and not _replaces(place, old, value):
            _merge(base, child, place)
        else:
            target[key] = value
    if len(location) == 1 and location[0] in _IN_ORDER and len(target) <= MAX_ENTRIES:
        _move_up(target, list(changes))


def _spelt_out(document: Document, place: Location) -> Any:
    entries, name = _at(document, place[:-1]), place[-1]
    if not isinstance(entries[name], dict):
        entries[name] = {"default": entries[name]}
        document.places[*place, "default"] = document.places[place]
    return entries[name]


def _replaces(place: Location, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Mappings that make sense only as a whole."""
    match place:
        case ("trial", _):
            return old.keys() != new.keys()  # another kind of schedule
        case ("states" | "timers", _, key) | ("always", key):
            return key in ("after", "light", "output")
    return False


def _move_up(entries: dict[str, Any], child_order: list[str]) -> None:
    """Put each of the child's entries above those that it precedes in the child's own file."""
    order = list(entries)
    listed = [key for key in child_order if key in entries]
    for key, follower in reversed(list(pairwise(listed))):
        if order.index(key) > order.index(follower):
            order.remove(key)
            order.insert(order.index(follower), key)
    for key in order:
        entries[key] = entries.pop(key)
