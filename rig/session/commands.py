"""What an experimenter can tell a running session, as plain data."""

from typing import Any

from rig.errors import InputError
from rig.session.core import Session
from rig.session.rules import Ending

Command = dict[str, Any]


def obey(session: Session, command: Command) -> str:
    """Carry out a command and say what will happen; raises `InputError`.

    Who gave it, under `by`, goes into the record that it causes.
    """
    before, by = len(session.records), isinstance(command, dict) and command.get("by")
    answer = _carry_out(session, command, f"by {by}" if by else "on request")
    for record in session.records[before:] if by else ():
        record["by"] = str(by)
    return answer


def _carry_out(session: Session, command: Command, asked: str) -> str:
    match command:
        case {"do": "stop"}:
            session.halt(Ending("stopped", f"it was stopped {asked}"))
            return "stopping"
        case {"do": "pause" | "continue" as word}:
            session.pause(word == "pause")
            return "pausing" if word == "pause" else "continuing"
        case {"do": "drop", "port": str() | None as port}:
            session.free_drop(port)
            return "a free drop will be given when the board is waiting for the animal"
        case {"do": "note", "text": str(text)}:
            session.note(text)
            return "noted"
        case {"do": "set", "changes": dict(changes)}:
            first = session.edit({name: str(value) for name, value in changes.items()})
            return f"changed from trial {first}"
    raise InputError(f"unknown command {command}")
