"""The lines of a pyControl session, from the .tsv of version 2 or the .txt of version 1."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rig.errors import InputError
from rig.formats.tables.headings import column_key

MAX_BYTES = 2_000_000_000
STATE, EVENT, PRINT = "state", "event", "print"
VALUES = "values"  # that the task printed together
SETTING = "setting"  # variables as they were at the start, or were changed
SUMMARY = "summary"  # variables as they were read from outside the task

_PAIR = re.compile(r"([^\s:=,;]+) ?[:=] ?([^\s,;]+)[\s,;]*")
_NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?")
_WORDS = {"True": True, "False": False, "None": None}


class LogEntry(NamedTuple):
    time_s: float
    kind: str
    content: Any  # a name, a text, or a dict of variables


@dataclass
class Log:
    entries: list[LogEntry] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)  # by `column_key`
    states: list[str] = field(default_factory=list)  # all of the task's, which only .txt lists
    events: list[str] = field(default_factory=list)
    end_s: float | None = None
    unread: list[int] = field(default_factory=list)  # lines

    @property
    def now_s(self) -> float:
        return self.entries[-1].time_s if self.entries else 0.0


def read_log(path: Path) -> Log:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
    # Version 1 writes in its computer's own encoding, which matters only to what tasks print.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    log = Log()
    is_old = next(filter(str.strip, lines)).startswith("I ")
    # A last line with no end may be cut, and a number or a name that is cut looks like another.
    if lines[-1].strip() and not re.search(r"end_time|End date|[}]$", lines[-1]):
        log.unread.append(len(lines))
        lines.pop()
    (_read_txt if is_old else _read_tsv)(log, lines)
    return log


def _read_txt(log: Log, lines: list[str]) -> None:
    names: dict[int, LogEntry] = {}
    for number, line in enumerate(lines, 1):
        letter, _, rest = line.strip().partition(" ")
        try:
            if letter == "I":
                name, _, value = rest.partition(":")
                log.details[column_key(name)] = value.strip()
            elif letter in ("S", "E"):
                codes = ast.literal_eval(rest)  # JSON, or before that a Python dict
                kind, listed = (STATE, log.states) if letter == "S" else (EVENT, log.events)
                names |= {code: LogEntry(0.0, kind, name) for name, code in codes.items()}
                listed += codes
            elif letter == "D":
                time_ms, code = map(int, rest.split())
                log.entries.append(names[code]._replace(time_s=time_ms / 1000))
            elif letter == "P":
                time, _, text = rest.partition(" ")
                log.entries += _printed(int(time) / 1000, text)
            elif letter == "V":
                time, name, text = rest.split(" ", 2)
                kind = SUMMARY if int(time) < 0 else SETTING  # -1 is after the run
                time_s = log.now_s if kind == SUMMARY else int(time) / 1000
                log.entries.append(LogEntry(time_s, kind, {name: _value(text)}))
            elif letter == "!":
                log.entries.append(LogEntry(log.now_s, "error", rest))
            elif letter:
                log.unread.append(number)
        except (ValueError, KeyError, SyntaxError):
            log.unread.append(number)


def _read_tsv(log: Log, lines: list[str]) -> None:
    top = next(at for at, line in enumerate(lines) if line.strip())
    separator = re.sub(r'(?i)^\s*"?time"?', "", lines[top]).lstrip(" ")[0]
    width = len(lines[top].split(separator))
    for number, line in enumerate(lines[top + 1 :], top + 2):
        # pyControl quotes nothing, but a spreadsheet that has saved the file does.
        cells = line.split(separator, 3 if width == 4 else 4)  # what is printed may hold a tab
        if separator != "\t" or cells[0].startswith('"') or cells[:4][-1].startswith('"'):
            cells = next(csv.reader([line], delimiter=separator), [])
        time, kind, subtype, content = (cell.strip() for cell in [*cells, "", "", "", ""][:4])
        if not (time or kind):
            continue
        try:
            time_s = float(time.replace(",", ".")) if time else log.now_s
            _add_row(log, time_s, column_key(kind), subtype, content)
        except (ValueError, TypeError):
            log.unread.append(number)


def _add_row(log: Log, time_s: float, kind: str, subtype: str, content: str) -> None:
    if kind == "info":
        log.details[column_key(subtype)] = content
        if subtype == "end_time":
            log.end_s = time_s
    elif kind in (STATE, EVENT):
        # Before version 2.0 was released, the name stood in the third column.
        log.entries.append(LogEntry(time_s, kind, content or subtype))
    elif kind == PRINT:
        log.entries += _printed(time_s, content)
    elif kind == "variable":
        read = subtype in ("run_end", "get")
        meaning = VALUES if subtype == PRINT else SUMMARY if read else SETTING
        log.entries.append(LogEntry(time_s, meaning, dict(json.loads(content))))
    elif kind in ("warning", "error"):
        log.entries.append(LogEntry(time_s, kind, content))
    else:
        raise ValueError(kind)


def _printed(time_s: float, text: str) -> Iterator[LogEntry]:
    """The text, and its values if it is JSON, or nothing but pairs such as `T:3 C:1`."""
    yield LogEntry(time_s, PRINT, text)
    if text.startswith("{"):
        if isinstance(values := _value(text), dict):
            yield LogEntry(time_s, VALUES, values)
    elif len(text) < 10_000 and (pairs := _PAIR.findall(text)) and not _PAIR.sub("", text):
        yield LogEntry(time_s, VALUES, {name: _value(value) for name, value in pairs})


def _value(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return float(text)
    try:
        return _WORDS[text] if text in _WORDS else json.loads(text)
    except ValueError:
        return text.strip("'")
