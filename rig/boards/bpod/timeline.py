"""One increasing time line for a session, in cycles, from a board clock that can misbehave.

The board's microsecond clock places each trial, and its cycle count places events within one.
Both are held against the host's clock, which can be late but is never early.
"""

from collections.abc import Callable

from rig.boards.bpod.stream import LinkError

_WRAP_US = 2**32
_EARLY_S = 0.25  # how far ahead of the host the board may seem
_LATE_S = 1.0  # how far behind, for several trials in a row
_LATE_TRIALS = 5
_CRYSTAL_DRIFT = 1e-3  # far more than any two crystals differ by
_RESONATOR_DRIFT = 1e-2
_DISAGREE_S = 0.002  # between the board's clock and its cycle count, over one trial


def most_drift(has_crystal: bool) -> float:
    """By what fraction a sound board's clock can differ from the computer's."""
    return _CRYSTAL_DRIFT if has_crystal else _RESONATOR_DRIFT


class Timeline:
    """Places what a board reports on the session's time line, and tells of faults in its clock.

    `host_zero` is the host's time at 0; by default the first trial starts at 0.
    """

    def __init__(
        self,
        cycle_us: int,
        on_fault: Callable[[str], None],
        host_zero: float | None = None,
        has_crystal: bool = True,
    ) -> None:
        self.cycles_per_s = 1e6 / cycle_us
        self._cycle_us = cycle_us
        self._on_fault = on_fault
        self._host_zero = host_zero
        self._has_crystal = has_crystal
        self._drift = most_drift(has_crystal)
        self._origin = 0  # where the board's clock reads zero
        self._jump = 0  # by which the running trial's start was mended
        self._latest = self._end_by_clock = -1
        self._reset_at = self._checked_at = 0.0
        self._least_lag = 0.0
        self._late_trials = 0

    def clock_was_reset(self, asked_at: float) -> None:
        """Join the board's new zero to the line, at the host's time of asking for it."""
        self._reset_at = self._checked_at = asked_at
        self._origin = max(round(self.seconds(asked_at) * self.cycles_per_s), self._latest + 1)
        self._latest = self._end_by_clock = self._origin - 1
        # The host's time less the line's. The board took the command no earlier than this.
        self._least_lag = asked_at - self._origin / self.cycles_per_s

    @property
    def latest_s(self) -> float:
        """The time of what the board reported last. It never goes back."""
        return self._latest / self.cycles_per_s if self._latest > 0 else 0.0

    def seconds(self, now: float) -> float:
        """Roughly where a moment of the host's falls on the line."""
        by_host = 0.0 if self._host_zero is None else now - self._host_zero
        return max(round(by_host, 4), self.latest_s)

    def trial_start(self, clock_us: int, now: float) -> int:
        """Place a trial on the line. Returns the cycle that its times count from."""
        earliest = self._latest + 1
        self._jump = 0
        start = self._place(clock_us)
        if earliest - _EARLY_S * self.cycles_per_s < self._end_by_clock < start < self._latest - 1:
            # Two readings agree that the last trial was placed late, by a damaged start time.
            # The line stands still until the board has caught up, and is then exact again.
            return start
        if not self._possible(start, now):
            wraps = round((earliest - start) * self._cycle_us / _WRAP_US)
            mended = start + round(wraps * _WRAP_US / self._cycle_us)
            if not self._possible(mended, now):
                mended = earliest
            self._on_fault(f"the board's clock jumped {(start - mended) / self.cycles_per_s:+g} s")
            self._jump = mended - start
            start = mended
        start = max(start, earliest)
        if self._host_zero is None:
            self._least_lag += start / self.cycles_per_s
            self._host_zero = self._least_lag
            self._origin -= start
            start = 0
        self._check_late(now - start / self.cycles_per_s, now)
        self._latest = start
        return start

    def event(self, cycle: int, now: float) -> None:
        """Move on to an event's cycle. Raises `LinkError` if that lies in the future."""
        lag = now - cycle / self.cycles_per_s
        if lag < self._least_lag:
            if self._too_early(lag, now):
                raise LinkError("an event is timed in the future")
            # Follow a fast crystal, but no faster than one can drift.
            self._least_lag = max(lag, self._least_lag - self._drift * (now - self._checked_at))
        if not self._has_crystal and self._host_zero is not None:
            # Such a clock can be 18 s out in an hour, so the host's moments must follow it.
            self._host_zero = min(lag, self._host_zero + self._drift * (now - self._checked_at))
        self._checked_at = now
        if cycle > self._latest:
            self._latest = cycle

    def trial_end(self, cycle: int, clock_us: int, now: float) -> None:
        """Move on to a trial's end, and hold the board's clock against its cycle count."""
        self.event(cycle, now)
        by_clock = self._place(clock_us)
        if abs(by_clock + self._jump - cycle) < abs(by_clock - cycle):
            self._origin += self._jump  # the clock really has jumped, and stays so
        self._end_by_clock = self._place(clock_us)
        error_s = (self._end_by_clock - cycle) / self.cycles_per_s
        if abs(error_s) > _DISAGREE_S:
            self._on_fault(f"the board's clock and its cycle count differ by {error_s:+g} s")

    def _place(self, clock_us: int) -> int:
        lost_us = max(clock_us, 0) // (_WRAP_US - 1)  # each wrap loses one
        return self._origin + round((clock_us + lost_us) / self._cycle_us)

    def _too_early(self, lag: float, now: float) -> bool:
        return lag < self._least_lag - _EARLY_S - self._drift * (now - self._checked_at)

    def _possible(self, start: int, now: float) -> bool:
        # Rounding to the cycle can put a start just before the end that it follows.
        lag = now - start / self.cycles_per_s
        return start >= self._latest - 1 and not self._too_early(lag, now)

    def _check_late(self, lag: float, now: float) -> None:
        behind_s = lag - self._least_lag
        late = behind_s > _LATE_S + self._drift * (now - self._reset_at)
        self._late_trials = self._late_trials + 1 if late else 0
        if self._late_trials == _LATE_TRIALS:
            self._on_fault(f"the board's clock is {behind_s:.1f} s behind the computer's")
