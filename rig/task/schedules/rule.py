"""What every entry under `trial` is made into.

A rule's past lives in the frame's memory, by name, and moves on only when a trial is decided.
So a trial that is drawn but never finished leaves no trace, and an edit keeps the past.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import Sight
from rig.task.expressions.values import (
    ANY,
    ANYTHING,
    Expr,
    Kind,
    Run,
    TrialValues,
    Want,
)
from rig.yamlfile import Location

RuleStep = Callable[[TrialValues], None]


class HeldSettings(Struct, frozen=True):
    """The settings that a rule reads only now and then, so that an edit of them has to wait."""

    places: tuple[Location, ...]
    in_force: Callable[[dict[Any, Any]], bool]  # by the memory: the next draw will not read them
    until: str  # when an edit applies, in words


class TrialRule(Struct, frozen=True):
    """One entry under `trial`, as the steps that a `TrialSequence` takes for it."""

    kinds: dict[str, Kind]  # of the values that it sets
    draw: RuleStep  # sets them, before the trial
    settle: RuleStep | None = None  # once the trial is decided
    forget: RuleStep | None = None  # after a break, when the last outcomes are unknown
    held: HeldSettings | None = None
    cut: RuleStep | None = None  # ends the running block, on the experimenter's word
    upcoming: Run | None = None  # once a trial is settled, its own value in the next


class Entry(Struct, frozen=True):
    """One schedule's settings, as they are read."""

    scope: Scope
    name: str
    where: Location
    spec: Any

    def read(self, key: str, sight: Sight, want: Want = ANYTHING) -> Expr:
        """The expression under one key."""
        return self.scope.expression(getattr(self.spec, key), (*self.where, key), sight, want)

    def optional(self, key: str, sight: Sight, want: Want = ANYTHING) -> Expr | None:
        """The expression under one key, if it is there."""
        return None if getattr(self.spec, key) is None else self.read(key, sight, want)

    def checked(self, key: str, run: Run, *parts: Expr) -> Run:
        """A function that can fail: now if its parts are fixed, else naming its line."""
        if parts and all(part.constant for part in parts):
            with self.scope.at((*self.where, key)):
                run(TrialValues())
        return self.scope.guarded(Expr(ANY, run), (*self.where, key)).run


def before_trials(frame: TrialValues) -> TrialValues:
    """The same values, for draws that must not depend on which trial it is."""
    return TrialValues(frame.seed, memory=frame.memory, values=frame.values)


def setting(name: str, kind: Kind, run: Run) -> TrialRule:
    """The rule that sets one value before each trial."""

    def draw(frame: TrialValues) -> None:
        frame.values[name] = run(frame)

    return TrialRule({name: kind}, draw)
