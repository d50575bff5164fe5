"""Running a task's rules from trial to trial."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from rig.errors import InputError, suggest
from rig.task.expressions.values import TrialValues, keyed_draw
from rig.task.task import Task


class TrialSequence:
    """Draws each trial's values, and keeps the past that later trials depend on.

    The same seed and the same outcomes give the same trials, so a session can be replayed.
    """

    def __init__(self, task: Task, seed: int) -> None:
        self.task = task
        self.decided = 0
        self.took_effect: tuple[str, ...] = ()  # deferred edits that the last draw first used
        self.carried: dict[str, str] = {}  # parameters for the subject's next session, as text
        self._time_s = 0.0  # when the last trial was decided
        self._deferred: set[str] = set()
        self._seed = seed
        self._memory: dict[Any, Any] = {}

    def draw(self, number: int) -> TrialValues:
        """The values for a trial; raises `ProtocolFault`."""
        self.took_effect = ()
        if self._deferred:
            self.took_effect = tuple(sorted(self._deferred - self._unread().keys()))
            self._deferred.difference_update(self.took_effect)
        frame = TrialValues(self._seed, number, self.decided, self._memory, time_s=self._time_s)
        for rule in self.task.rules:
            rule.draw(frame)
        return frame

    def draw_ahead(self, number: int) -> None:
        """Work out a trial's random numbers while there is time, so that its `draw` is quicker."""
        for name in self.task.draw_names:
            keyed_draw(self._seed, name, number)

    def settle(self, frame: TrialValues, time_s: float = 0.0) -> None:
        """Move on from a trial that was decided at this time, with its outcome among its values."""
        self.decided += 1
        frame.time_s = self._time_s = round(time_s, 4)
        for note in self.task.tracks.values():
            note(frame)
        for rule in self.task.rules:
            if rule.settle:
                rule.settle(frame)
        if self.task.carry:
            self._carry(frame)

    def _carry(self, frame: TrialValues) -> None:
        """Work out what would be handed on, if the session ended after this trial."""
        rules = self.task.rules
        upcoming = {next(iter(rule.kinds)): rule.upcoming(frame) for rule in rules if rule.upcoming}
        after = replace(frame, values=frame.values | upcoming)
        texts = {name: run(after) for name, run in self.task.carry.items()}
        self.carried = self.carried | {n: text for n, text in texts.items() if text is not None}

    def edit(self, task: Task, changed: Iterable[str]) -> dict[str, str]:
        """Go on with an edited task. Returns the changes that must wait, each with until when."""
        self.task = task
        unread = self._unread()
        deferred = {name: unread[name] for name in changed if name in unread}
        self._deferred.update(deferred)
        return deferred

    def next_block(self, name: str | None = None) -> str:
        """Make the next draw start a new block, and return the name of its entry under `trial`.

        Raises `InputError` unless that is the only entry with blocks, or is the one named.
        """
        # An entry's own name is the first of the values that it sets.
        cuts = {next(iter(rule.kinds)): rule.cut for rule in self.task.rules if rule.cut}
        if not cuts:
            raise InputError(f"{self.task.protocol.name} has no blocks")
        if name is None and len(cuts) > 1:
            raise InputError(f"say which blocks: {' or '.join(cuts)}")
        name = name or next(iter(cuts))
        if name not in cuts:
            raise InputError(f"there are no blocks called '{name}'{suggest(name, cuts)}")
        cuts[name](TrialValues(memory=self._memory))
        return name

    def _unread(self) -> dict[str, str]:
        """The names that nothing reads at present, each with when an edit of it will apply."""
        settings = (rule.held for rule in self.task.rules if rule.held)
        holding = (held for held in settings if held.in_force(self._memory))
        until = {place: held.until for held in holding for place in held.places}
        uses = self.task.uses
        read = {use.name for use in uses if use.location not in until}
        return {use.name: until[use.location] for use in uses if use.name not in read}

    def forget(self) -> None:
        """Empty the baits, which trials that nobody saw may have paid."""
        for rule in self.task.rules:
            if rule.forget:
                rule.forget(TrialValues(memory=self._memory))
