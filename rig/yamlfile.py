"""Reading the YAML that people write, and pointing at the line of each mistake.

YAML's own guesses (`on` is true, `007` is 7, `10:30` is 630) are all dropped: a plain scalar is
null, true, false, a decimal number or else text, and a key is always text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

import yaml
from msgspec import Struct
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema

from rig import units
from rig.errors import InputError, suggest

MAX_BYTES = 200_000
MAX_DEPTH = 16
MAX_VALUES = 20_000
MAX_PROBLEMS = 100  # looking for the likely spelling of thousands would take minutes

Location = tuple[str | int, ...]

_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,17})"
_INT = re.compile(_WHOLE)
_FLOAT = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]{{1,2}})?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_COMMENT = re.compile(r"(?:^|\s)#.*")
_VALUE = -1  # the last part of the location of a value, which can be below its key
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_SUSPECTS = 12  # lines
# A comma between two whole numbers, with no space, could be a decimal comma.
DOUBTFUL_COMMA = re.compile(r"(?<![\w.])[0-9]++,(?=[0-9]++(?!\.))")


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


def _quantity(unit: str, given: object, signed: bool = False) -> float:
    try:
        value = units.parse_as(given, unit)
    except InputError as error:
        raise ValueError(str(error)) from None
    if value < 0 and not signed:
        raise ValueError(f"'{given}' cannot be negative")
    return value


def quantity(unit: str, *, signed: bool = False) -> BeforeValidator:
    """What makes an annotated float read a quantity of this base unit, negative only if signed."""
    return BeforeValidator(partial(_quantity, unit, signed=signed))


def _whole_number_as_text(given: object) -> object:
    return str(given) if type(given) is int else given


_AS_TEXT = WithJsonSchema({"type": "string"})
Seconds = Annotated[float, BeforeValidator(partial(_quantity, "s")), _AS_TEXT]
Microlitres = Annotated[float, BeforeValidator(partial(_quantity, "ul")), _AS_TEXT]
Grams = Annotated[float, BeforeValidator(partial(_quantity, "g")), _AS_TEXT]
Ratio = Annotated[float, BeforeValidator(partial(_quantity, ""))]  # 0.8 or 80 %
Text = Annotated[str, BeforeValidator(_whole_number_as_text)]  # an id may be all digits

Model = TypeVar("Model", bound=BaseModel)


class Document(Struct):
    """A parsed file. `places` has the file and line of each key and list item."""

    name: str
    text: str
    data: dict[str, Any] = {}
    places: dict[Location, tuple[str, int]] = {}
    problems: list[Problem] = []  # those that did not stop the parse
    blanks: set[Location] = set()  # keys with nothing after the colon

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
    errors = failure.errors()[:MAX_PROBLEMS]
    hints = {
        error["loc"]: suggest(error["loc"][-1], known_keys(model, error["loc"][:-1]))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        where, kind, given = error["loc"], error["type"], error["input"]
        key = next((part for part in reversed((*above, *where)) if isinstance(part, str)), "file")
        if kind == "extra_forbidden":
            yield where, unknown_key(key, given, hints[where])
        elif kind == "missing":
            meant = f"did you mean '{key}'"
            if not any(at[:-1] == where[:-1] and meant in hint for at, hint in hints.items()):
                yield where, f"'{key}' is missing{'; add `format: 1`' * (where == ('format',))}"
        elif where == ("format",) and type(given) is int and given > 1:
            yield where, f"this is format {given}, which this Rig is too old to read; update Rig"
        elif kind == "literal_error" and isinstance(given, str) and "'" in error["msg"]:
            choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
            yield where, f"{key}: unknown value {_brief(given)}{suggest(given, choices)}"
        else:
            yield (*where, _VALUE), f"{key}: {_cause(kind, given, error['msg'])}"


def unknown_key(key: str, value: object, hint: str) -> str:
    if value is None and "did you mean" not in hint:
        hint = "; inside { }, text with a comma needs quotes" if " " in key else hint
    return f"unknown key '{key}'{hint}"


def _cause(kind: str, given: object, message: str) -> str:
    if kind == "value_error":
        return message.removeprefix("Value error, ")
    if kind in ("model_type", "dict_type"):
        return f"expected 'key: value' entries, but found {_brief(given)}"
    if isinstance(given, str) and "," in given and units.looks_numeric(given):
        return f"'{given}' has a comma; write decimals with a point"
    if kind == "string_type" and isinstance(given, float | bool):
        return "expected text; put it in quotes"
    if kind == "too_long" and isinstance(given, dict | list):
        return f"it has {len(given)} entries, and the limit is {re.findall('[0-9]+', message)[0]}"
    return f"{message.removeprefix('Input ').removeprefix('Value ')}, but found {_brief(given)}"


def _brief(given: object) -> str:
    if given is None:
        return "nothing"
    if isinstance(given, dict | list):
        return "a list" if isinstance(given, list) else "a mapping"
    return repr(given)[:60]


def known_keys(annotation: Any, location: Location) -> list[str]:
    """The keys that a model allows at a location inside it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {f.alias or name: f.annotation for name, f in annotation.model_fields.items()}
        return known_keys(fields.get(str(location[0])), location[1:]) if location else list(fields)
    inside = location[1:] if get_origin(annotation) in (dict, list, tuple) else location
    return [key for argument in get_args(annotation) for key in known_keys(argument, inside)]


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
    # One spelling of each accent, and of the space, which web pages write as a no-break one.
    document = Document(name, unicodedata.normalize("NFC", text).replace("\u00a0", " "))
    try:
        data = _Builder(document).root()
    except yaml.MarkedYAMLError as error:
        raise _stop(name, *_syntax_problem(document.text, error)) from None
    except yaml.reader.ReaderError as error:
        line = document.text.encode().count(b"\n", 0, error.position)
        raise _stop(name, line, "the file has a control character; save it as UTF-8") from None
    if not isinstance(data, dict):
        raise _stop(name, 0, f"expected 'key: value' lines, but found {_brief(data)}")
    if isinstance(data.get("format"), str):
        data["format"] = scalar(data["format"])
    if ("about",) in document.blanks:
        data["about"] = ""
        document.blanks.remove(("about",))
    document.data = data
    return document


def _stop(name: str, line_from_0: int, message: str) -> FileProblems:
    return FileProblems([Problem(name, line_from_0 + 1, message)])


def _syntax_problem(text: str, error: yaml.MarkedYAMLError) -> tuple[int, str]:
    """The parser often notices a mistake lines later, so look back for its cause."""
    lines = text.splitlines() or [""]
    code = {n: each for n, line in enumerate(lines) if (each := _COMMENT.sub("", line).rstrip())}
    context, problem = error.context or "", error.problem or ""
    seen = error.problem_mark.line if error.problem_mark else 0
    opened = error.context_mark.line if error.context_mark else seen
    earlier = [n for n in code if n <= (opened if "simple key" in context else seen)][-_SUSPECTS:]
    *_, above, line = [0, 0, *earlier]
    unreadable = f"not valid YAML ({f'{problem} {context}'.strip()}); check brackets and quotes"
    if re.match(r" *\t", lines[at := min(seen, len(lines) - 1)]):
        return at, "a tab is used for indentation; indent with spaces"
    if "nesting" in problem:
        return line, _TOO_DEEP
    if "cannot start" in problem:
        sign = lines[at][error.problem_mark.column :][:1] if error.problem_mark else ""
        return at, f"nothing in YAML begins with {sign}; remove it, or put the text in quotes"
    if "flow" in context or "quoted" in context:
        unclosed = (
            [n for n in earlier if _unclosed(code[n]) and n < opened] if opened == seen else []
        )
        start = min([opened, line, *unclosed[-1:]])
        return start, unreadable + f", here and up to line {line + 1}" * (line > start)
    for n in (line, above):
        if re.match(r"\s*\w", lines[n]) and not re.search(r":(\s|$)", code.get(n, ":")):
            return n, "a key needs a colon and then a space"
    if (guilty := _wrongly_indented(lines, code, earlier)) is not None:
        return guilty, "this line's indent does not line up with the lines around it"
    if "mapping values" in problem:
        return line, "a second ': ' on one line needs { } around it, or quotes if it is text"
    return line, unreadable


def _unclosed(line: str) -> bool:
    return line.count("{") + line.count("[") > line.count("}") + line.count("]")


def _wrongly_indented(lines: list[str], code: dict[int, str], suspects: list[int]) -> int | None:
    """The line that mends the file if it is moved, best from a rare indent to a common one."""
    indents = {n: len(line) - len(line.lstrip(" ")) for n, line in code.items()}
    count = Counter(indents.values())
    moves = [
        (count[indents[n]] - count[indent], n, indent)
        for n in suspects
        for indent, _ in count.most_common(5)
    ]
    for _, n, indent in sorted(moves)[: 2 * MAX_BYTES // sum(map(len, lines), 1)]:
        with suppress(yaml.YAMLError, FileProblems):
            mended = [*lines[:n], " " * indent + lines[n].lstrip(), *lines[n + 1 :]]
            _Builder(Document("", "\n".join(mended))).root()
            return n
    return None


class _Builder:
    """Turns the parser's events into plain data, noting where everything is."""

    def __init__(self, document: Document) -> None:
        self._document, self._values = document, 0
        self._after_commas = {
            (number, match.end())
            for number, line in enumerate(document.text.splitlines())
            for match in DOUBTFUL_COMMA.finditer(line)
        }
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
        if len(self._document.problems) < MAX_PROBLEMS:
            self._document.problems += self._stop(event, message).problems

    def _node(self, event: Any, location: Location) -> Any:
        if len(location) > MAX_DEPTH:
            raise self._stop(event, _TOO_DEEP)
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._stop(event, f"the file has more than the limit of {MAX_VALUES:,} values")
        if event.anchor or event.tag:
            raise self._stop(event, "YAML anchors (&), aliases (*) and tags (!) are not supported")
        if isinstance(event, yaml.ScalarEvent):
            if not (event.value or event.style):
                self._document.blanks.add(location)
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
        return (event.start_mark.line, event.start_mark.column) in self._after_commas

    def _list(self, start: Any, location: Location) -> list[Any]:
        items: list[Any] = []
        tight, spaced, end = False, False, 0
        for event in self._children():
            tight |= self._follows_tight_comma(event)
            spaced |= bool(items) and event.start_mark.index > end + 1
            items.append(self._node(event, self._place(event, (*location, len(items)))))
            end = event.end_mark.index
        # [50,150] is two numbers, but [0,1, 0,4] has decimal commas.
        if tight and spaced:
            self._note(start, "a number has a comma; write decimals with a point")
        return items

    def _mapping(self, location: Location) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._stop(event, "a key must be plain text")
            key, place = event.value, (*location, event.value)
            first = self._document.places.get(place)
            self._place(event, place)
            if isinstance(following := next(self._events), yaml.ScalarEvent) and following.value:
                self._place(following, (*place, _VALUE))
            value = self._node(following, place)
            if value is None:
                self._check_lone_key(event)
            if first and key in entries:
                self._note(event, f"duplicate key '{key}'; it is already on line {first[1]}")
                # Keep what both hold, so that the rest of the file can still be judged.
                if isinstance(entries[key], dict) and isinstance(value, dict | None):
                    entries[key].update(value or {})
                    continue
            entries[key] = value
        return entries

    def _check_lone_key(self, event: Any) -> None:
        """Inside { }, a stray comma or a tight colon leaves a key with no value."""
        key = event.value
        if self._follows_tight_comma(event):
            message = "a number has a comma; write decimals with a point"
            raise self._stop(event, message + "; an expression needs quotes" * (")" in key))
        if key.count(")") > key.count("("):
            raise self._stop(event, "inside { }, an expression with a comma needs quotes")
        if re.search(r"\w:\S", key):
            raise self._stop(event, f"'{key}' needs a space after its colon")
