"""The present on the session's time line, to a fraction of a millisecond, for timing devices."""

import math
from collections.abc import Callable

_CRYSTAL_DRIFT = 2e-4
_RESONATOR_DRIFT = 1e-2


class BoardFollower:
    """Follows the board's clock by the quickest of its recent reports.

    So a lateness that is measured by it leaves out the least time that USB takes.
    """

    def __init__(self, now: Callable[[], float], roughly: Callable[[], float]) -> None:
        self.now = now
        self._roughly = roughly  # the session's own reckoning, until the board is heard
        self._drift = _CRYSTAL_DRIFT
        self._lag = math.inf  # the host's time less the line's
        self._heard_at = 0.0

    def restart(self, *, has_crystal: bool) -> None:
        """Forget the board's clock, which has been reset."""
        self._drift = _CRYSTAL_DRIFT if has_crystal else _RESONATOR_DRIFT
        self._lag = math.inf

    def heard(self, time_s: float, now: float) -> None:
        """Take in that the board's report of that time came now."""
        self._lag = min(now - time_s, self._lag + self._drift * (now - self._heard_at))
        self._heard_at = now

    @property
    def time_s(self) -> float:
        """The present."""
        return self._roughly() if self._lag == math.inf else round(self.now() - self._lag, 6)
