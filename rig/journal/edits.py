"""Which parameters were in force in which trial. An edit of a block's values waits for the next."""

from dataclasses import dataclass

from rig.journal.records import EditRecord, Record, TookEffectRecord


@dataclass(frozen=True)
class ParameterChange:
    """What one record changed."""

    trial: int  # the first that it affects
    changed: dict[str, str]  # as typed
    waiting: dict[str, str]  # typed with those, but not yet in effect
    parameters: dict[str, str]  # the value from then on of each that is not waiting


class EditFollower:
    """Follows a session's edits to the trial at which each really took effect."""

    def __init__(self) -> None:
        self._typed: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        self._waiting: set[str] = set()

    def add(self, record: Record) -> ParameterChange | None:
        """Take in the journal's next record, and say what it changed, if anything."""
        if isinstance(record, EditRecord):
            self._typed |= record.changes
            self._latest = record.parameters
            self._waiting = (self._waiting - record.changes.keys()) | set(record.deferred)
            names = list(record.changes)
        elif isinstance(record, TookEffectRecord):
            self._waiting -= set(record.names)
            names = list(record.names)
        else:
            return None
        typed = {name: self._typed.get(name, self._latest.get(name, "?")) for name in names}
        return ParameterChange(
            trial=record.trial,
            changed={name: text for name, text in typed.items() if name not in self._waiting},
            waiting={name: text for name, text in typed.items() if name in self._waiting},
            parameters={n: text for n, text in self._latest.items() if n not in self._waiting},
        )


def assignments(values: dict[str, str]) -> str:
    """Parameters and their values in words, for a log."""
    return ", ".join(f"{name} = {text}" for name, text in values.items())
