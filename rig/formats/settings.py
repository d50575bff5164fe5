"""The settings that another program saved with a session."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

PREFIX = "TrialSettings."  # of their names as columns


@dataclass(frozen=True)
class SavedSettings:
    """Nested dicts of numbers, texts and lists, under the program's own names."""

    at_start: Mapping[str, Any] = field(default_factory=dict)
    by_trial: Sequence[Mapping[str, Any]] = ()  # one for each row of the trials, or none
    notes: tuple[str, ...] = ()  # what could not be read

    def table(self) -> pd.DataFrame:
        """Those of each trial that are one number or text, as `TrialSettings.GUI.Amount`."""
        rows = [dict(_leaves(each, PREFIX)) for each in self.by_trial]
        table = pd.DataFrame(rows)
        lists = {name for row in rows for name in row if isinstance(row[name], list)}
        return table.drop(columns=list(lists))

    def changes(self) -> dict[str, Any]:
        """All of them in little room: the start's, and each trial's where they are new."""
        before = [None, *self.by_trial]
        return {
            "settings": self.at_start,
            "trial_settings": [
                {"from_row": row, "settings": each}
                for row, each in enumerate(self.by_trial)
                if repr(each) != repr(before[row])  # in which NaN equals NaN
            ],
        }

    @classmethod
    def from_changes(cls, changes: Mapping[str, Any], trials: int) -> "SavedSettings":
        """The reverse of `changes`."""
        by_trial: list[Mapping[str, Any]] = []
        for change in changes.get("trial_settings", ()):
            by_trial[change["from_row"] :] = [change["settings"]] * (trials - change["from_row"])
        return cls(changes.get("settings", {}), by_trial)


def _leaves(settings: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
