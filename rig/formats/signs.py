"""How a map tells that a trial went left, went right or was rewarded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from rig.formats.session import SessionTables

STATE, EVENT, DURING, PRINTED = "state", "event", "during", "printed"
_KINDS = {STATE: "state", DURING: "state", EVENT: "event", PRINTED: "printed line"}
_FORMS = (
    "expected states, as [LeftReward, LeftError], values, as {response: 0}, or things that hold "
    "together, as [{state: Wrong, TrialTypes: 2}]"
)

# Every key must hold, each with any of its values.
Condition = dict[str, list[float | str]]


@dataclass(frozen=True)
class Sign:
    """It holds in a trial that meets any of its conditions."""

    conditions: list[Condition]

    def names(self, columns: list[str]) -> Iterator[tuple[str, str]]:
        """Each state, event and column that it looks for. `columns` are those of the session."""
        for condition in self.conditions:
            for key, values in condition.items():
                if key not in _KINDS or key in columns:
                    yield "column", key
                else:
                    yield from ((_KINDS[key], str(value)) for value in values)

    def alone(self) -> set[tuple[str, float | str]]:
        """The keys and values that are enough by themselves."""
        single = [each for each in self.conditions if len(each) == 1]
        return {(key, value) for each in single for key in each for value in each[key]}

    def holds(self, session: "SessionTables") -> "pd.Series[bool]":
        nowhere = session.trials["trial"].isin([])
        found = nowhere
        for condition in self.conditions:
            met = ~nowhere
            for key in condition:
                met = met & _holds(condition, key, session)
            found = found | met
        return found


def as_list(given: object) -> Any:
    return given if isinstance(given, list) else [given]


def read_sign(given: object) -> Sign:
    """Raises `ValueError`. Columns alone in one pair of braces are alternatives."""
    if isinstance(given, dict) and given.keys().isdisjoint(_KINDS):
        given = [{key: values} for key, values in given.items()]
    conditions = [_condition(each) for each in as_list(given)]
    if not conditions:
        raise ValueError(_FORMS)
    return Sign(conditions)


def _condition(given: object) -> Condition:
    if isinstance(given, str):
        if re.search(r",\s*\w", given):
            raise ValueError("put several states in brackets, as [LeftReward, LeftError]")
        return {STATE: [given]}
    if not isinstance(given, dict) or not given:
        raise ValueError(_FORMS)
    condition = {str(key): as_list(values) for key, values in given.items()}
    for values in condition.values():
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise ValueError(_FORMS)
    if DURING in condition and EVENT not in condition:
        raise ValueError("during goes with an event, as {event: Port1In, during: Choose}")
    return condition


def _holds(condition: Condition, key: str, session: "SessionTables") -> "pd.Series[bool]":
    trials, values = session.trials, condition[key]
    if key in trials:
        return trials[key].isin([int(each) if isinstance(each, bool) else each for each in values])
    numbers: Any = []
    if key in (STATE, DURING):
        numbers = session.states["trial"][session.states["state"].isin(values)]
    elif key == PRINTED and len(session.printed):
        numbers = session.printed["trial"][session.printed["text"].isin(list(map(str, values)))]
    elif key == EVENT:
        events = session.events[session.events["event"].isin(values)]
        if DURING in condition:
            visits = session.states[session.states["state"].isin(condition[DURING])]
            both = events.merge(visits, on="trial")
            # The event that ends a state is in it, and the one that led to it is not.
            events = both[(both["start_s"] < both["time_s"]) & (both["time_s"] <= both["end_s"])]
        numbers = events["trial"]
    return trials["trial"].isin(numbers)
