"""Reading the YAML that people write, and pointing at the line of each mistake.

YAML's own guesses (`on` is true, `007` is 7, `10:30` is 630) are all dropped: a plain scalar is
null, true, false, a decimal number or else text, and a key is always text.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema

from rig import units
from rig.errors import InputError, suggest

MAX_BYTES = 200_000
MAX_DEPTH = 16

Location = tuple[str | int, ...]

_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,17})"
_INT = re.compile(_WHOLE)
_FLOAT = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]{{1,2}})?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_TIGHT_COMMA = re.compile(r"[0-9],[0-9]")


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class FileProblems(InputError):
    """Every mistake found in one or more files, a line each."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Section(BaseModel):
    """The base of every mapping in a file: unknown keys are mistakes."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


def _quantity(unit: str, given: object) -> float:
    try:
        value = units.parse_as(given, unit)
    except InputError as error:
        raise ValueError(str(error)) from None
    if value < 0:
        raise ValueError(f"'{given}' cannot be negative")
    return value


def _whole_number_as_text(given: object) -> object:
    return str(given) if type(given) is int else given


_AS_TEXT = WithJsonSchema({"type": "string"})
Seconds = Annotated[float, BeforeValidator(partial(_quantity, "s")), _AS_TEXT]
Microlitres = Annotated[float, BeforeValidator(partial(_quantity, "ul")), _AS_TEXT]
Grams = Annotated[float, BeforeValidator(partial(_quantity, "g")), _AS_TEXT]
Ratio = Annotated[float, BeforeValidator(partial(_quantity, ""))]  # 0.8 or 80 %
Text = Annotated[str, BeforeValidator(_whole_number_as_text)]  # an id may be all digits

Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    """A parsed file. `places` has the file and line of each key and list item."""

    name: str
    text: str
    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Location, tuple[str, int]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)  # those that did not stop the parse

    def problem(self, location: Location, message: str) -> Problem:
        """A problem at that place, or at the nearest place above it that the file has."""
        found: Location = ()
        for part in location:
            if (*found, part) in self.places:
                found = (*found, part)
        return Problem(*self.places.get(found, (self.name, 1)), message)

    def validate(self, model: type[Model]) -> Model:
        """The whole file as a model; raises `FileProblems`."""
        checked = self.section(model, self.data, ())
        if checked is None or self.problems:
            raise FileProblems(self.problems)
        return checked

    def section(self, model: type[Model], data: object, location: Location) -> Model | None:
        """One part of the file as a model, or None with its mistakes added to `problems`."""
        try:
            return model.model_validate(data)
        except ValidationError as failure:
            self.problems += (
                self.problem((*location, *where), message)
                for where, message in _explain(model, failure, location)
            )
            return None


def _explain(
    model: type[BaseModel], failure: ValidationError, above: Location
) -> Iterator[tuple[Location, str]]:
    errors = failure.errors()
    hints = {
        error["loc"]: suggest(error["loc"][-1], known_keys(model, error["loc"][:-1]))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        where, kind, given = error["loc"], error["type"], error["input"]
        key = next((part for part in reversed((*above, *where)) if isinstance(part, str)), "file")
        if kind == "extra_forbidden":
            yield where, f"unknown key '{key}'{hints[where]}"
        elif kind == "missing":
            if not any(at[:-1] == where[:-1] and f"'{key}'" in hint for at, hint in hints.items()):
                yield where, f"'{key}' is missing"
        elif kind == "value_error":
            yield where, f"{key}: {error['ctx']['error']}"
        elif kind in ("model_type", "dict_type"):
            yield where, f"{key}: expected 'key: value' entries, but found {_brief(given)}"
        elif isinstance(given, str) and units.looks_numeric(given) and "," in given:
            yield where, f"{key}: '{given}' has a comma; write decimals with a point"
        elif kind == "string_type" and isinstance(given, float | bool):
            yield where, f"{key}: expected text; put it in quotes"
        else:
            wanted = error["msg"].removeprefix("Input ").removeprefix("Value ")
            yield where, f"{key}: {wanted}, but found {_brief(given)}"


def _brief(given: object) -> str:
    if given is None:
        return "nothing"
    if isinstance(given, dict | list):
        return "a list" if isinstance(given, list) else "a mapping"
    return repr(given)[:60]


def known_keys(model: type[BaseModel], location: Location) -> dict[str, Any]:
    """The keys that a model allows at a location inside it, with their types."""

    def keys(annotation: Any) -> dict[str, Any]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return {f.alias or name: f.annotation for name, f in annotation.model_fields.items()}
        return {name: inner for arg in get_args(annotation) for name, inner in keys(arg).items()}

    allowed = keys(model)
    for part in location:
        if part in allowed:
            allowed = keys(allowed[str(part)])
    return allowed


def scalar(text: str) -> Any:
    """The value of an unquoted scalar."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INT.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def read_yaml(path: Path) -> Document:
    """Read a file whose top level is a mapping; raises `FileProblems`."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise _stop(str(path), 0, f"the file is larger than the limit of {MAX_BYTES:,} bytes")
        return parse_yaml(raw.decode("utf-8-sig"), str(path))
    except OSError as error:
        raise _stop(str(path), 0, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start)
        raise _stop(str(path), line, "the file is not UTF-8 text; save it as UTF-8") from None


def parse_yaml(text: str, name: str) -> Document:
    """Parse text whose top level is a mapping; raises `FileProblems`."""
    document = Document(name, unicodedata.normalize("NFC", text))  # one spelling of each accent
    try:
        data = _Builder(document).root()
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(document, error) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position)
        raise _stop(name, line, "the file has a control character; save it as UTF-8") from None
    if not isinstance(data, dict):
        raise _stop(name, 0, f"expected 'key: value' lines, but found {_brief(data)}")
    document.data = data
    return document


def _stop(name: str, line_from_0: int, message: str) -> FileProblems:
    return FileProblems([Problem(name, line_from_0 + 1, message)])


def _syntax_problem(document: Document, error: yaml.MarkedYAMLError) -> FileProblems:
    lines = [*document.text.splitlines(), ""]
    # An unclosed bracket or a missing colon is noticed only on a later line.
    opened = any(word in (error.context or "") for word in ("flow", "simple key", "quoted"))
    mark = error.context_mark if opened else error.problem_mark
    line = min(mark.line if mark else 0, len(lines) - 1)
    if re.match(r" *\t", lines[line]):
        return _stop(document.name, line, "a tab is used for indentation; indent with spaces")
    if "mapping values" in (error.problem or "") and lines[line].count(": ") < 2:
        above = next((n for n in range(line - 1, -1, -1) if lines[n].split("#")[0].strip()), line)
        if not re.search(r":(\s|$)", lines[above]):
            return _stop(document.name, above, "a key needs a colon and then a space")
    cause = " ".join(filter(None, (error.problem, error.context)))
    return _stop(document.name, line, f"not valid YAML ({cause}); check colons, brackets, indents")


class _Builder:
    """Turns the parser's events into plain data, noting where everything is."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._lines = document.text.splitlines()
        self._events: Iterator[Any] = yaml.parse(document.text, Loader=yaml.CSafeLoader)

    def root(self) -> Any:
        roots = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                roots.append(self._node(event, ()))
                if len(roots) > 1 and roots[-1] is not None:
                    raise self._stop(event, "a second YAML document starts here; a file holds one")
        return roots[0] if roots else None

    def _stop(self, event: Any, message: str) -> FileProblems:
        return _stop(self._document.name, event.start_mark.line, message)

    def _note(self, event: Any, message: str) -> None:
        self._document.problems += self._stop(event, message).problems

    def _node(self, event: Any, location: Location) -> Any:
        if len(location) > MAX_DEPTH:
            raise self._stop(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if event.anchor or event.tag:
            raise self._stop(event, "YAML anchors (&), aliases (*) and tags (!) are not supported")
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style else scalar(event.value)
        if isinstance(event, yaml.SequenceStartEvent):
            return self._list(event, location)
        return self._mapping(location)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _place(self, event: Any, location: Location) -> Location:
        self._document.places[location] = (self._document.name, event.start_mark.line + 1)
        return location

    def _follows_tight_comma(self, event: Any) -> bool:
        mark = event.start_mark
        line = self._lines[mark.line] if mark.line < len(self._lines) else ""
        return mark.column > 1 and bool(_TIGHT_COMMA.match(line, mark.column - 2))

    def _list(self, start: Any, location: Location) -> list[Any]:
        items: list[Any] = []
        tight = []
        for event in self._children():
            tight.append(self._follows_tight_comma(event))
            items.append(self._node(event, self._place(event, (*location, len(items)))))
        # [50,150] is two numbers, but [0,1, 0,4] has decimal commas.
        if any(tight) and not all(tight[1:]):
            self._note(start, "a number has a comma; write decimals with a point")
        return items

    def _mapping(self, location: Location) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._stop(event, "a key must be plain text")
            key, place = event.value, (*location, event.value)
            first = self._document.places.get(place)
            value = self._node(next(self._events), self._place(event, place))
            if value is None and self._follows_tight_comma(event):
                raise self._stop(event, "a number has a comma; write decimals with a point")
            if value is None and key.count(")") > key.count("("):
                raise self._stop(event, "inside { }, an expression with a comma needs quotes")
            if value is None and re.search(r"\w:\S", key):
                raise self._stop(event, f"'{key}' needs a space after its colon")
            if first and key in entries:
                self._note(event, f"duplicate key '{key}'; it is already on line {first[1]}")
            entries[key] = value
        return entries
