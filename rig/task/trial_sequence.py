"""Running a task's rules from trial to trial."""

from typing import Any

from rig.task.expressions.history import Track
from rig.task.expressions.values import TrialValues
from rig.task.task import Task


class TrialSequence:
    """Draws each trial's values, and keeps the past that later trials depend on.

    The same seed and the same outcomes give the same trials, so a session can be replayed.
    """

    def __init__(self, task: Task, seed: int) -> None:
        self.task = task  # replaced when a parameter is edited
        self.decided = 0
        self._seed = seed
        self._memory: dict[Any, Any] = {}

    def draw(self, number: int) -> TrialValues:
        """The values for a trial; raises `ProtocolFault`."""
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

    def forget(self) -> None:
        """Empty the baits, which trials that nobody saw may have paid."""
        for rule in self.task.rules:
            if rule.forget:
                rule.forget(TrialValues(memory=self._memory))
