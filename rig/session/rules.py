"""The stop rules, and the clocks and counts that they go by."""

import math
from collections import deque
from typing import NamedTuple

from rig import units
from rig.journal.chatter import ChatterWatch
from rig.journal.records import EndReason
from rig.task.expressions.values import TrialValues
from rig.task.task import StopRules

# No animal starts and decides trials this fast; a loose wire or a chattering beam does.
RUNAWAY_TRIALS = 25
RUNAWAY_S = 2.0


class Ending(NamedTuple):
    """Why a session ends: the `end_reason`, and the same in words."""

    reason: EndReason
    message: str


def by_outcome(limits: StopRules, decided: TrialValues) -> Ending | None:
    """The ending that `stop.when` calls for after a decided trial, if any."""
    return Ending("trials", f"'{limits.when.text}' came true") if limits.when.run(decided) else None


class Rules:
    """Says when a session has to end. Times are the host's, unless they are named otherwise."""

    def __init__(self, limits: StopRules, used_s: float = 0.0, counted_ul: float = 0.0) -> None:
        self.limits = limits
        self.deadline = math.inf  # when the time limit or the idle limit will be reached
        self.counted_ul = counted_ul  # given, or possibly given
        self.counted_pellets = 0  # likewise
        self._used_s = used_s
        self._started = math.inf
        self._active = math.inf  # when the idle clock last began
        self._paused_at: float | None = None
        self._decided_s: deque[float] = deque(maxlen=RUNAWAY_TRIALS)
        self._chatter = ChatterWatch()

    def start(self, now: float) -> None:
        """Start the clocks, at the first connection."""
        self._started = now - self._used_s
        self._active = now
        self._set_deadline()

    def change_limits(self, limits: StopRules) -> None:
        """Go by these from now on, after an edit."""
        self.limits = limits
        self._set_deadline()

    def pause(self, now: float) -> None:
        """Stop the idle clock. The time limit runs on."""
        self._paused_at = now
        self._set_deadline()

    def unpause(self, now: float) -> None:
        """Let the idle clock go on from where it stopped."""
        if self._paused_at is not None:
            self._active += now - max(self._paused_at, self._active)
        self._paused_at = None
        self._set_deadline()

    def _set_deadline(self) -> None:
        idle_s = self.limits.idle_s
        self.deadline = self._started + self.limits.duration_s
        if idle_s is not None and self._paused_at is None:
            self.deadline = min(self.deadline, self._active + idle_s)

    def by_time(self, now: float) -> Ending:
        """The ending that is due, once the deadline has come."""
        if now >= self._started + self.limits.duration_s:
            limit = units.show(self.limits.duration_s, "s")
            return Ending("duration", f"the time limit of {limit} was reached (stop.duration)")
        return Ending("idle", f"no trial for {units.show(self.limits.idle_s or 0, 's')}")

    def trial_decided(self, board_s: float, now: float, *, engaged: bool) -> Ending | None:
        """Count a trial, and return an ending if trials come too fast to be real."""
        if engaged:
            self._active = now
            self._set_deadline()
        self._decided_s.append(board_s)
        if len(self._decided_s) == RUNAWAY_TRIALS and board_s - self._decided_s[0] < RUNAWAY_S:
            return Ending(
                "fault",
                f"{RUNAWAY_TRIALS} trials came within {RUNAWAY_S:g} s, faster than an animal "
                "can move; check for a stuck or chattering beam",
            )
        return None

    def by_event(self, event: str, board_s: float) -> Ending | None:
        """Follow an event, and return an ending if a beam keeps chattering."""
        if port := self._chatter.add(event, board_s):
            return Ending(
                "fault",
                f"the {port} beam keeps chattering, as no animal could make it; check its wire, "
                "and look for water or bedding in the port",
            )
        return None

    def by_count(self, trials: int) -> Ending | None:
        """The ending that is due after this many decided trials, if any."""
        if self.limits.trials is not None and trials >= self.limits.trials:
            done = "1 trial was" if trials == 1 else f"{trials} trials were"
            return Ending("trials", f"{done} done")
        return None

    def by_water(self, more_ul: float) -> Ending | None:
        """The ending that is due if this much more water could pass the cap."""
        if self.counted_ul + more_ul > self.limits.water_ul + 1e-6:
            limit = units.show(self.limits.water_ul, "ul")
            return Ending("water", f"more could pass the water limit of {limit} (stop.water)")
        return None

    def by_food(self, more_pellets: int) -> Ending | None:
        """The ending that is due if this many more pellets could pass the cap."""
        if more_pellets and self.counted_pellets + more_pellets > self.limits.pellets:
            limit = units.counted(self.limits.pellets, "pellet")
            return Ending("food", f"more could pass the food limit of {limit} (stop.food)")
        return None
