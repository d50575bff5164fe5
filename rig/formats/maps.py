"""Maps: small YAML files that say what means a choice and a reward in another program's files."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from rig import shipped
from rig.errors import InputError, suggest
from rig.named_files import find_file, yaml_files
from rig.yamlfile import Document, FileProblems, Location, Section, Text, read_yaml

if TYPE_CHECKING:
    import pandas as pd

    from rig.formats.session import SessionTables


MAPS = shipped.CONFIGS / "maps"
MEANINGS = ("left", "right", "rewarded")
_PATTERN_PARTS = {"*": ".*", "{subject}": "(?P<subject>.+?)", "{number}": r"\d+"}
_MOST_PATTERN_PARTS = 4


@dataclass(frozen=True)
class Sign:
    """It holds in a trial that visited any of the states, or has any of the columns' values."""

    states: list[str]
    values: dict[str, list[float | str]]


def _as_list(given: object) -> Any:
    return given if isinstance(given, list) else [given]


def _sign(given: object) -> Sign:
    values = {key: _as_list(v) for key, v in given.items()} if isinstance(given, dict) else {}
    states = [] if isinstance(given, dict) else _as_list(given)
    listed = [value for each in values.values() for value in each]
    plain = all(isinstance(value, str | int | float) for value in listed)
    if not (states or listed) or not plain or not all(isinstance(s, str) for s in states):
        raise ValueError("expected states, as [LeftReward, LeftError], or values, as {response: 0}")
    if any(re.search(r",\s*\w", state) for state in states):
        raise ValueError("put several states in brackets, as [LeftReward, LeftError]")
    return Sign(states, values)


class Columns(Section):
    p_left: Text | None = None
    p_right: Text | None = None
    stimulus: Text | None = None
    reaction_s: Text | None = None


class MapFile(Section):
    format: Literal[1]
    about: Text = ""
    left: Annotated[Sign, PlainValidator(_sign)]
    right: Annotated[Sign, PlainValidator(_sign)]
    rewarded: Annotated[Sign, PlainValidator(_sign)]
    columns: Columns = Field(default_factory=Columns)
    optional: Annotated[list[Text], BeforeValidator(_as_list)] = []  # names that a file may lack
    file_name: Text | None = Field(None, max_length=200)


@dataclass(frozen=True)
class ChoiceMap:
    name: str
    file: MapFile

    @property
    def signs(self) -> dict[str, Sign]:
        return {meaning: getattr(self.file, meaning) for meaning in MEANINGS}

    @property
    def columns(self) -> dict[str, str]:
        return self.file.columns.model_dump(exclude_none=True)

    def names(self) -> Iterator[tuple[str, str]]:
        """Each `state` and `column` that it looks for."""
        for sign in self.signs.values():
            yield from (("state", name) for name in sign.states)
            yield from (("column", name) for name in sign.values)
        yield from (("column", name) for name in self.columns.values())

    def misfit(self, session: "SessionTables") -> str | None:
        """What the session lacks. A misspelt name would otherwise lose trials without a word."""
        known = {
            "state": [*session.state_names, *session.states["state"].unique()],
            "column": list(map(str, session.trials)),
        }
        for kind, name in self.names():
            if name not in known[kind] and name not in self.file.optional:
                unused = [each for each in known[kind] if (kind, each) not in set(self.names())]
                return f"it has no {kind} '{name}'{suggest(name, unused)}"
        return None

    def apply(self, session: "SessionTables") -> "SessionTables":
        """The session with `choice`, `rewarded` and the map's other columns among its trials."""
        if problem := self.misfit(session):
            raise InputError(f"the map {self.name} does not fit {session.path}: {problem}")
        left, right, rewarded = (_holds(sign, session) for sign in self.signs.values())
        trials, notes = session.trials.copy(), list(session.notes)
        trials["choice"] = left.map({True: "left", False: "right"}).where(left != right)
        trials["rewarded"] = rewarded.astype(int)
        if both := int((left & right).sum()):
            notes.append(f"Trials that went both left and right count as no choice: {both}.")
        for role, name in self.columns.items():
            if name not in session.trials:
                continue
            column = trials[role] = session.trials[name]
            if column.dtype.kind not in "biuf":
                raise InputError(f"{session.path}: {name} must hold numbers, to serve as {role}")
            if role.startswith("p_") and not column.dropna().between(0, 1).all():
                notes.append(f"{name} is left out, as it is not a probability from 0 to 1.")
                del trials[role]
        info = session.info | {"map": self.name} | self._from_name(session.path)
        return replace(session, info=info, trials=trials, notes=tuple(notes))

    def _from_name(self, path: Path) -> dict[str, str]:
        parts = _parts(self.file.file_name or "")
        pattern = "".join(_PATTERN_PARTS.get(part) or re.escape(part) for part in parts)
        name = unicodedata.normalize("NFC", path.name)
        match = re.fullmatch(rf"{pattern}(?:\.\w+)?", name) if pattern else None
        return match.groupdict() if match else {}


def _holds(sign: Sign, session: "SessionTables") -> "pd.Series[bool]":
    trials, states = session.trials, session.states
    holds = trials["trial"].isin(states["trial"][states["state"].isin(sign.states)])
    for name, values in sign.values.items():
        if name in trials:
            holds |= trials[name].isin([int(v) if isinstance(v, bool) else v for v in values])
    return holds


def _parts(pattern: str) -> list[str]:
    return re.split(r"(\*|\{[^{}]*\})", pattern)


def is_map_file(document: Document) -> bool:
    return len(document.data.keys() & set(MEANINGS)) >= 2 and "states" not in document.data


def check_map(path: Path) -> ChoiceMap:
    """Raises `FileProblems`."""
    document = read_yaml(path)
    found = ChoiceMap(path.stem, document.validate(MapFile))
    if problems := [document.problem(*mistake) for mistake in _mistakes(found)]:
        raise FileProblems(problems)
    return found


def _mistakes(found: ChoiceMap) -> Iterator[tuple[Location, str]]:
    file, names = found.file, [name for _, name in found.names()]
    for state in set(file.left.states) & set(file.right.states):
        yield ("right",), f"the state '{state}' cannot mean both left and right"
    for name, values in file.right.values.items():
        for value in set(values) & set(file.left.values.get(name, ())):
            yield ("right",), f"{name}: {value} cannot mean both left and right"
    for place, name in enumerate(file.optional):
        if name not in names:
            yield ("optional", place), f"the map does not use '{name}'{suggest(name, names)}"
    if file.file_name is not None:
        wild = _parts(file.file_name)[1::2]
        if wild.count("{subject}") != 1 or not set(wild) <= _PATTERN_PARTS.keys():
            yield ("file_name",), "file_name needs {subject} once, and may have * and {number}"
        if len(wild) > _MOST_PATTERN_PARTS:
            yield ("file_name",), f"file_name may have up to {_MOST_PATTERN_PARTS} variable parts"


def load_map(name: str | Path) -> ChoiceMap:
    """`name` is a path, or a shipped map's name."""
    return check_map(find_file(str(name), [MAPS], "map"))


@cache
def _shipped_maps() -> list[ChoiceMap]:
    return [check_map(path) for path in yaml_files([MAPS]).values()]


def map_for(session: "SessionTables") -> ChoiceMap | None:
    """The shipped map that fits, if just one does."""
    fitting = [each for each in _shipped_maps() if not each.misfit(session)]
    return fitting[0] if len(fitting) == 1 else None
