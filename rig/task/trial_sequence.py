"""Running a task's rules from trial to trial."""

from collections.abc import Iterable
from typing import Any

from rig.errors import InputError, suggest
from rig.task.expressions.history import Track
from rig.task.expressions.values import TrialValues
from rig.task.task import Task


class TrialSequence:
    """Draws each trial's values, and keeps the past that later trials depend on.

    The same seed and the same outcomes give the same trials, so a session can be replayed.
    """

    def __init__(self, task: Task, seed: int) -> None:
        self.task = task
        self.decided = 0
        self.took_effect: tuple[str, ...] = ()  # deferred edits that the last draw first used
        self._deferred: set[str] = set()
        self._seed = seed
        self._memory: dict[Any, Any] = {}

    def draw(self, number: int) -> TrialValues:
        """The values for a trial; raises `ProtocolFault`."""
        self.took_effect = ()
        if self._deferred:
            self.took_effect = tuple(sorted(self._deferred - self._unread().keys()))
            self._deferred.difference_update(self.took_effect)
        frame = TrialValues(self._seed, number, self.decided, self._memory)
        for rule in self.task.rules:
            rule.draw(frame)
        return frame

    def settle(self, frame: TrialValues) -> None:
        """Move on from a trial whose outcome is now among its values."""
        self.decided += 1
        for key, expr in self.task.tracks.items():
            track = self._memory.get(key) or self._memory.setdefault(key, Track())
            track.add(expr.run(frame), frame.count)
        for rule in self.task.rules:
            if rule.settle:
                rule.settle(frame)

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
