"""The simulated board's session clock (docs/wire-protocol.md §7.8)."""

NEVER = 2**62  # later than any cycle
U32 = 2**32 - 1
_U64 = 2**64 - 1


class SessionClock:
    """A 32-bit µs counter, and the wraps that the board has noticed.

    The board looks for a wrap once a cycle. Here those checks are made in one sum, and only
    when the time is read or the regular run of checks is broken.
    """

    def __init__(self, cycle_us: int, restarts: bool) -> None:
        self._cycle_us = cycle_us
        self._restarts = restarts
        # Where the check is in the background step, a tick sees only the cycle before's.
        self._lag = 0 if restarts else 1
        self._offset_us = 0
        self._origin_us = 0
        self._wraps = 0
        self._checked = 0  # the last cycle whose check is accounted for
        self._previous_us = 0  # the counter at the last check made
        self._suspended = False

    def session_us(self, cycle: int) -> int:
        self._check_through(cycle - self._lag)
        return (self._counter_us(cycle) + self._wraps * U32 - self._origin_us) & _U64

    def reset(self, cycle: int) -> None:
        self._check_through(cycle - self._lag)
        self._wraps = 0
        if self._restarts:
            self._offset_us = -cycle * self._cycle_us
            self._previous_us = 0
        else:
            self._origin_us = self._counter_us(cycle)

    def skip(self, last_cycle: int, microseconds: int) -> None:
        self._check_through(last_cycle)
        self._offset_us += microseconds

    def suspend(self, cycle: int) -> None:
        """The board stops looking for wraps, part-way through this cycle."""
        self._check_through(cycle - self._lag)
        self._suspended = True

    def resume(self, cycle: int) -> None:
        if self._suspended:
            self._suspended = False
            self._checked = cycle - self._lag

    def _counter_us(self, cycle: int) -> int:
        return (cycle * self._cycle_us + self._offset_us) & U32

    def _check_through(self, cycle: int) -> None:
        if cycle <= self._checked or self._suspended:
            return
        # Only the first check can follow a jump. The rest are one cycle apart.
        first_us = self._counter_us(self._checked + 1)
        last_us = first_us + (cycle - self._checked - 1) * self._cycle_us
        self._wraps += (first_us < self._previous_us) + (last_us >> 32)
        self._previous_us = last_us & U32
        self._checked = cycle
