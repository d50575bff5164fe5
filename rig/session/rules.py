"""The stop rules, and the clocks and counts that they go by."""

import math
from collections import deque
from typing import Literal, NamedTuple

from rig import units
from rig.task.expressions.values import TrialValues
from rig.task.task import StopRules

EndReason = Literal["idle", "trials", "duration", "water", "stopped", "fault"]
# No animal starts and decides trials this fast; a loose wire or a chattering beam does.
RUNAWAY_TRIALS = 25
RUNAWAY_S = 2.0


class Ending(NamedTuple):
    reason: EndReason
    message: str


def by_outcome(limits: StopRules, decided: TrialValues) -> Ending | None:
    return Ending("trials", f"'{limits.when.text}' came true") if limits.when.run(decided) else None


class Rules:
    """Times here are the host's."""

    def __init__(self, limits: StopRules, used_s: float = 0.0, counted_ul: float = 0.0) -> None:
        self.limits = limits  # replaced when a parameter is edited
        self.counted_ul = counted_ul  # given, or possibly given
        self._used_s = used_s
        self._started = self._active = math.inf
        self._paused_at: float | None = None
        self._decided_s: deque[float] = deque(maxlen=RUNAWAY_TRIALS)

    def start(self, now: float) -> None:
        if self._started == math.inf:
            self._started, self._active = now - self._used_s, now

    def pause(self, now: float) -> None:
        self._paused_at = now

    def unpause(self, now: float) -> None:
        if self._paused_at is not None:
            self._active += now - max(self._paused_at, self._active)
        self._paused_at = None

    @property
    def deadline(self) -> float:
        idle_s = self.limits.idle_s
        end = self._started + self.limits.duration_s
        if idle_s is None or self._paused_at is not None:
            return end
        return min(end, self._active + idle_s)

    def by_time(self, now: float) -> Ending:
        """Why the deadline came."""
        if now >= self._started + self.limits.duration_s:
            limit = units.show(self.limits.duration_s, "s")
            return Ending("duration", f"the time limit of {limit} was reached (stop.duration)")
        return Ending("idle", f"no trial for {units.show(self.limits.idle_s or 0, 's')}")

    def trial_decided(self, board_s: float, now: float, *, engaged: bool) -> Ending | None:
        if engaged:
            self._active = now
        self._decided_s.append(board_s)
        if len(self._decided_s) == RUNAWAY_TRIALS and board_s - self._decided_s[0] < RUNAWAY_S:
            return Ending(
                "fault",
                f"{RUNAWAY_TRIALS} trials came within {RUNAWAY_S:g} s, faster than an animal "
                "can move; check for a stuck or chattering beam",
            )
        return None

    def by_count(self, trials: int) -> Ending | None:
        if self.limits.trials is not None and trials >= self.limits.trials:
            done = "1 trial was" if trials == 1 else f"{trials} trials were"
            return Ending("trials", f"{done} done")
        return None

    def by_water(self, more_ul: float) -> Ending | None:
        if self.counted_ul + more_ul > self.limits.water_ul + 1e-6:
            limit = units.show(self.limits.water_ul, "ul")
            return Ending("water", f"more could pass the water limit of {limit} (stop.water)")
        return None
