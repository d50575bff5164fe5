"""Making what can be made of a malformed protocol, so that one check finds all its mistakes."""

from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from rig.errors import suggest
from rig.task.reading.schema import FORMAT, ProtocolFile
from rig.yamlfile import MAX_PROBLEMS, Document, FileProblems, Location, known_keys, unknown_key

LIKELY_SLIP = 0.75  # difflib's ratio for two letters swapped in four


def salvage(document: Document) -> tuple[ProtocolFile, list[Location]]:
    """The file less its malformed parts, which are reported, and the places of those parts.

    Raises `FileProblems` if too little is left.
    """
    respell(document)
    before = list(document.problems)
    spec = document.section(ProtocolFile, document.data, ())
    states = document.data.get("states")
    if not states and (spec or "states" not in document.data):
        # Whatever else is missing may be in the protocol that it was meant to extend.
        strays = [
            f"unknown key '{key}'"
            for key in document.data.keys() - ProtocolFile.model_fields.keys()
        ]
        document.problems = before + [
            p for p in document.problems if p.message.startswith(tuple(strays))
        ]
        message = "a protocol needs 'states', or 'extends' and the name of one that has them"
        where = ("extends",) if "extends" in document.data else ("states",)
        if not (before and "extends" in document.data):
            document.problems.append(document.problem(where, message))
    if spec and states:
        return spec, []
    if len(document.problems) >= MAX_PROBLEMS or not (states and isinstance(states, dict)):
        raise FileProblems(document.problems)
    data = deepcopy(document.data) | {"format": FORMAT}
    dropped: list[Location] = []
    while errors := _errors(data):
        places = {_keys_along(data, location) for location, _ in errors}
        # Half a timer or a sound would only draw more reports.
        dropped += [place[:2] if place[0] in ("timers", "sounds") else place for place in places]
        for *above, key in sorted(dropped[-len(places) :], key=len, reverse=True):
            value_at(data, tuple(above)).pop(key, None)
    return ProtocolFile.model_validate(data), dropped


def _errors(data: dict[str, Any]) -> list[tuple[Location, str]]:
    try:
        ProtocolFile.model_validate(data)
    except ValidationError as failure:
        return [(error["loc"], error["type"]) for error in failure.errors()]
    return []


def respell(document: Document) -> None:
    """Report the keys whose right spelling is plain, and go on as if they had it."""
    before = len(document.problems)
    for location, kind in _errors(document.data)[:MAX_PROBLEMS]:
        if kind != "extra_forbidden":
            continue
        above, key = location[:-1], str(location[-1])
        entries = value_at(document.data, above)
        known = known_keys(ProtocolFile, above)
        for meant in set(get_close_matches(key.casefold(), known, 1, LIKELY_SLIP)) - entries.keys():
            message = unknown_key(key, entries[key], suggest(key, known))
            document.problems.append(document.problem(location, message))
            entries[meant] = entries.pop(key)
            document.places |= {
                (*above, meant, *at[len(location) :]): place
                for at, place in document.places.items()
                if at[: len(location)] == location
            }
    if before < len(document.problems) < MAX_PROBLEMS:
        respell(document)  # what was under those keys can now be seen


def value_at(data: Any, location: Location) -> Any:
    """The part of a file's data that a location's keys and positions lead to."""
    for key in location:
        data = data[key]
    return data


def _keys_along(data: Any, location: Location) -> Location:
    """As much of the location as is keys that the file has."""
    for depth, part in enumerate(location):
        if not isinstance(data, dict) or part not in data:
            return location[:depth]
        data = data[part]
    return location
