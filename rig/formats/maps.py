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
from rig.formats.signs import STATE, Sign, as_list, read_sign
from rig.named_files import find_file, yaml_files
from rig.yamlfile import Document, FileProblems, Location, Section, Text, read_yaml

if TYPE_CHECKING:
    from rig.formats.session import SessionTables


MAPS = shipped.CONFIGS / "maps"
MEANINGS = ("left", "right", "rewarded")
_PATTERN_PARTS = {"*": ".*", "{subject}": "(?P<subject>.+?)", "{number}": r"\d+"}
_MOST_PATTERN_PARTS = 4
# A file lists only the events that happened, and an animal may never have used one port.
_BPOD_INPUT = re.compile(r"Port[1-8](?:In|Out)|(?:BNC|Wire)[1-4](?:High|Low)")


class Columns(Section):
    p_left: Text | None = None
    p_right: Text | None = None
    stimulus: Text | None = None
    reaction_s: Text | None = None
    reward_size: Text | None = None


class MapFile(Section):
    format: Literal[1]
    about: Text = ""
    left: Annotated[Sign, PlainValidator(read_sign)]
    right: Annotated[Sign, PlainValidator(read_sign)]
    rewarded: Annotated[Sign, PlainValidator(read_sign)]
    columns: Columns = Field(default_factory=Columns)
    optional: Annotated[list[Text], BeforeValidator(as_list)] = []  # names that a file may lack
    file_name: Text | None = Field(None, max_length=200)
    trial_starts: Text | None = None  # the state or event, in a pyControl file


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

    def names(self, columns: list[str]) -> Iterator[tuple[str, str]]:
        """Each state, event and column that its signs look for, in a session with `columns`."""
        for sign in self.signs.values():
            yield from sign.names(columns)

    def misfit(self, session: "SessionTables") -> str | None:
        """What the session lacks. A misspelt name would otherwise lose trials without a word."""
        from rig.formats.tables.frames import FrameTable
        from rig.formats.tables.terms import terms_of

        known = _known_names(session)
        table = FrameTable(session.trials, str(session.path))
        wanted = list(self.names(known["column"]))
        lacking = [("column", name) for name in self.columns.values() if not terms_of(table, name)]
        for kind, name in [*wanted, *lacking]:
            excused = name in self.file.optional or (
                kind == "event" and _BPOD_INPUT.fullmatch(name)
            )
            if name not in known[kind] and not excused:
                unused = [each for each in known[kind] if (kind, each) not in wanted]
                return f"it has no {kind} '{name}'{suggest(name, unused)}"
        return None

    def apply(self, session: "SessionTables") -> "SessionTables":
        """The session with `choice`, `rewarded` and the map's other columns among its trials."""
        session = self._with_settings(session)
        if problem := self.misfit(session):
            raise InputError(f"the map {self.name} does not fit {session.path}: {problem}")
        left, right, rewarded = (sign.holds(session) for sign in self.signs.values())
        trials, notes = session.trials.copy(), list(session.notes)
        trials["choice"] = left.map({True: "left", False: "right"}).where(left != right)
        trials["rewarded"] = rewarded.astype(int)
        if both := int((left & right).sum()):
            notes.append(f"Trials that went both left and right count as no choice: {both}.")
        notes += self._unplaced(session, trials["trial"][~left & ~right].tolist())
        measured = self._measures(session, notes)
        info = session.info | {"map": self.name} | self._from_name(session.path)
        return replace(session, info=info, trials=trials.assign(**measured), notes=tuple(notes))

    def _with_settings(self, session: "SessionTables") -> "SessionTables":
        """With each trial's settings as columns, if the map names any."""
        from rig.formats.settings import PREFIX

        names = [*(name for _, name in self.names([])), *self.columns.values()]
        if not any(PREFIX in name and name not in session.trials for name in names):
            return session
        return replace(session, trials=session.trials.assign(**session.settings.table()))

    def _unplaced(self, session: "SessionTables", numbers: list[int]) -> Iterator[str]:
        """Notes on the trials that went neither way, which may be errors that the map misses."""
        happened = set(session.events["event"])
        for kind, name in dict.fromkeys(self.names(list(map(str, session.trials)))):
            if kind == "event" and name not in happened:
                yield f"The event {name} never happened."
        if numbers:
            theirs = session.states["trial"].isin(numbers)
            states = session.states["state"]
            own = sorted(set(states[theirs]) - set(states[~theirs]))[:8]
            where = f" Only they visit {', '.join(own)}." if own else ""
            yield f"Trials that went neither left nor right have no choice: {len(numbers)}.{where}"

    def _measures(self, session: "SessionTables", notes: list[str]) -> dict[str, Any]:
        from rig.formats.tables.doubts import drop_false_probabilities
        from rig.formats.tables.frames import FrameTable
        from rig.formats.tables.terms import amounts, terms_of

        table = FrameTable(session.trials, str(session.path))
        found = {
            role: amounts(table, terms, role)
            for role, given in self.columns.items()
            if (terms := terms_of(table, given))
        }
        notes += drop_false_probabilities(found)
        return found

    def _from_name(self, path: Path) -> dict[str, str]:
        parts = _parts(self.file.file_name or "")
        pattern = "".join(_PATTERN_PARTS.get(part) or re.escape(part) for part in parts)
        name = unicodedata.normalize("NFC", path.name)
        match = re.fullmatch(rf"{pattern}(?:\.\w+)?", name) if pattern else None
        return match.groupdict() if match else {}


def _known_names(session: "SessionTables") -> dict[str, list[str]]:
    return {
        "state": [*session.state_names, *session.states["state"].unique()],
        "event": [*session.event_names, *session.events["event"].unique()],
        "printed line": list(session.printed["text"].unique()) if len(session.printed) else [],
        "column": list(map(str, session.trials)),
    }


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
    file, names = found.file, [*(name for _, name in found.names([])), *found.columns.values()]
    for key, value in file.left.alone() & file.right.alone():
        what = f"the state '{value}'" if key == STATE else f"{key}: {value}"
        yield ("right",), f"{what} cannot mean both left and right"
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
