"""What the exports share: a session in words, from its journal, and the writing of a new file."""

from pathlib import Path, PureWindowsPath
from typing import Any

import orjson

from rig import units
from rig.errors import RigError
from rig.files import whole_file
from rig.formats.session import SessionTables
from rig.task.reading.protocol import Protocol

SIMULATED = "SIMULATED: no animal was recorded."
_PRIVATE = ("reassigned", "end_message")
_PUBLIC_NOTES = ("board", "animal", "human")
_COMMON_COLUMNS = {
    "trial": "The trial's number, from 1.",
    "water_ul": "Water given during the trial, free drops included, in µL. NaN if unknown.",
    "gap_ms": "Time for which the board was not listening before the trial, in ms.",
    "waited_ms": "Time for which the board waited for the computer after the trial, in ms.",
    "free_drops": "How many free drops the experimenter gave during the trial.",
    "ignored_pokes": "Pokes just before the trial that were recorded but not acted on.",
    "after_break": "1 if the link to the board or the session was cut just before the trial.",
    "pellets_given": "How many pellets the feeders were told to give during the trial.",
}


def write_new(path: Path, content: bytes) -> None:
    try:
        with whole_file(Path(path)) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise RigError(f"cannot write {path}: {error.strerror}") from None


def protocol_data(session: SessionTables) -> dict[str, Any]:
    """The protocol with all that it extends merged in; empty for another program's file."""
    sources = session.header.sources if session.header else ()
    return Protocol("", sources).document().data if sources else {}


def protocol_text(session: SessionTables) -> str:
    """Each file under its name alone, since a folder can tell who and where the user is."""
    return "\n".join(
        f"# {PureWindowsPath(name).name}\n{text}"
        for name, text in (session.header.sources if session.header else ())
    )


def public_info(session: SessionTables) -> dict[str, Any]:
    """session.json without the lab's own affairs, which name folders, ports and people."""
    info = {key: value for key, value in session.info.items() if key not in _PRIVATE}
    notes = session.info.get("notes") or {}
    return info | {"notes": {key: notes[key] for key in _PUBLIC_NOTES if key in notes}}


def board_name(session: SessionTables) -> str:
    if not session.connection:
        return str(session.info.get("board_name") or "Behaviour controller")
    name = session.connection.board.hardware().capabilities.model
    emulated = session.header and (session.header.simulated or session.header.notes.human)
    return f"{name} EMULATOR" if emulated else name


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def column_descriptions(session: SessionTables) -> dict[str, str]:
    """A sentence for each column of the trials."""
    found = dict.fromkeys(
        map(str, session.trials), f"As saved for each trial in {session.path.name}."
    )
    protocol = protocol_data(session)
    for name, column in (session.header.columns if session.header else {}).items():
        unit = units.KINDS.get(column.removeprefix(f"{name}_") if column != name else "")
        found[column] = _definition(name, protocol) + (
            f" In {unit[1]}." if unit and unit[1] else ""
        )
    return found | _COMMON_COLUMNS


def _definition(name: str, protocol: dict[str, Any]) -> str:
    if name in (measures := protocol.get("measure") or {}):
        return f"Measured after the trial: {_phrase(measures[name])}."
    if recorded := [
        f"{_phrase(state['record'][name])} in state {state_name}"
        for state_name, state in protocol["states"].items()
        if state and name in (state.get("record") or {})
    ]:
        return f"Recorded during the trial: {'; '.join(recorded)}."
    drawn = protocol.get("trial") or {}
    if name in drawn:
        rule = drawn[name]
        number = "the block's number, for " if isinstance(rule, dict) and "blocks" in rule else ""
        return f"Set before the trial: {number}{_phrase(rule)}."
    for key, rule in drawn.items():
        into = rule.get("blocks", {}).get("into", []) if isinstance(rule, dict) else []
        if name in (into if isinstance(into, list) else [into]):
            return f"Set for each {key}, from {_phrase(rule['blocks']['draw'])}."
    return "Set before the trial by the protocol."


def _phrase(value: object) -> str:
    if isinstance(value, dict):
        parts = (
            f"{key} ({_phrase(item)})" if isinstance(item, dict) else f"{key}: {_phrase(item)}"
            for key, item in value.items()
        )
        return ", ".join(parts)
    if isinstance(value, list):
        return f"[{', '.join(map(_phrase, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
