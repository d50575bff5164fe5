"""Finding a protocol's file, and merging it with those that it extends."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct

from rig import shipped
from rig.errors import InputError, suggest
from rig.named_files import SUFFIXES, find_file, is_file, yaml_files
from rig.task.expressions.syntax import names_in
from rig.task.reading.followers import make_way
from rig.task.reading.salvage import respell, value_at
from rig.task.reading.schema import FORMAT, MAX_ENTRIES, ProtocolFile
from rig.task.reading.sound_schema import SOURCES
from rig.yamlfile import (
    MAX_PROBLEMS,
    Document,
    FileProblems,
    Location,
    Problem,
    parse_yaml,
    read_yaml,
)

MAX_EXTENDS = 8
_IN_ORDER = ("session", "trial", "measure")  # where an entry may use only those above it


class Protocol(Struct, frozen=True):
    """The text of a protocol: its own file first, then each that it extends."""

    name: str
    sources: tuple[tuple[str, str], ...]  # (file, text)
    # A session that Rig's first release began goes on by its rule for comparing a missing value.
    missing_is_false: bool = False

    def document(self) -> Document:
        """All the files as one, parsed anew."""
        *children, merged = (parse_yaml(text, file) for file, text in self.sources)
        if children:
            respell(merged)
        for child in reversed(children):
            respell(child)
            make_way(merged.data, child.data)
            if clashes := list(islice(_merge(merged, child, ()), MAX_PROBLEMS)):
                raise FileProblems([*merged.problems, *child.problems, *clashes])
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
        return str(next((path for path in beside if is_file(path)), given))


def load_protocol(name: str | Path, folders: Sequence[Path] = ()) -> Protocol:
    """Find a protocol by path or name, and read its text with that of all it extends.

    `folders` are searched before the shipped protocols.
    """
    return load_extending(name, [*folders, *shipped.PROTOCOL_FOLDERS], "protocol")


def load_extending(name: str | Path, folders: Sequence[Path], what: str) -> Protocol:
    """Read any kind of file that may have `extends`, with those that it extends.

    `what` names that kind in messages.
    """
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

    if Path(name).suffix.lower() in SUFFIXES or len(Path(name).parts) > 1:
        candidates = [find_file(str(here / name), (), what)]
    else:
        # A lab's own vi.yaml can extend the shipped vi.
        found = (yaml_files([folder]).get(name) for folder in (here, *folders))
        candidates = [path for path in found if path] or [find_file(name, [here, *folders], what)]
    for path in candidates:
        if path.resolve() not in used:
            return path
    raise InputError(f"'{name}' leads back to this file")


def _merge(base: Document, child: Document, location: Location) -> Iterator[Problem]:
    """Mappings merge key by key, anything else replaces, and null removes."""
    target = value_at(base.data, location)
    changes = value_at(child.data, location)
    new = changes.keys() - target.keys()
    for key, value in changes.items():
        place = (*location, key)
        old = target.get(key)
        if not location and key not in ProtocolFile.model_fields and isinstance(value, dict | list):
            yield child.problem(
                place, f"unknown key '{key}'{suggest(key, ProtocolFile.model_fields)}"
            )
        elif place in child.blanks:
            yield child.problem(place, f"'{key}' has no value; to remove it, write null")
        elif value is None and key not in target:
            hint = suggest(key, list(target)[:MAX_ENTRIES])
            yield child.problem(place, f"there is no '{key}' to remove{hint}")
        elif value is None:
            del target[key]
        elif location == ("parameters",) and old is not None:
            # A bare value is the default, and the range and description stay.
            _spell_out(base, place)
            _spell_out(child, place)
            yield from _merge(base, child, place)
        elif isinstance(old, dict) and isinstance(value, dict) and not _replaces(place, old, value):
            yield from _merge(base, child, place)
        else:
            target[key] = value
    if len(location) == 1 and location[0] in _IN_ORDER and len(target) <= MAX_ENTRIES:
        _move_up(target, list(changes), new)


def _spell_out(document: Document, place: Location) -> None:
    """Rewrite a parameter's bare value as `{default: value}`, keeping its line."""
    entries = value_at(document.data, place[:-1])
    name = place[-1]
    if not isinstance(value := entries[name], dict):
        entries[name] = {"default": value}
        document.places[*place, "default"] = document.places[place]
        for n in range(len(value) if isinstance(value, list) else 0):
            document.places[*place, "default", n] = document.places[*place, n]


def _replaces(place: Location, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Mappings that make sense only as a whole."""
    match place:
        case ("trial", _):
            return old.keys() != new.keys()  # another kind of schedule
        case ("sounds", _):
            return any(key in new and key not in old for key in SOURCES)
        case ("states" | "timers", _, key) | ("always", key):
            return key in ("after", "light", "output")
    return False


def _move_up(entries: dict[str, Any], child_order: list[str], new: set[str]) -> None:
    """Put the child's entries above the inherited ones that use them, and in the child's order."""
    order = list(entries)
    listed = [key for key in child_order if key in entries]
    inherited = {key: names_in(str(entries[key])) for key in order if key not in listed}
    users = [
        (key, user)
        for key in listed
        for user, names in inherited.items()
        if key in names and key in new
    ]
    for key, follower in [*users, *reversed(list(pairwise(listed)))]:
        if order.index(key) > order.index(follower):
            order.remove(key)
            order.insert(order.index(follower), key)
    for key in order:
        entries[key] = entries.pop(key)
