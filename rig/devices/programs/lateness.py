"""How late the computer hears from the board, whose clock runs at a rate of its own."""

from collections import deque
from typing import NamedTuple

_STRETCH_S = 5.0
_STRETCHES_KEPT = 24
_STRETCHES_COMPARED = 4


class _Report(NamedTuple):
    time_s: float  # by the board
    lag_s: float  # the computer's clock less the board's, when it came


class Lateness:
    """Measures a report's delay beyond that of the quickest ones lately.

    The delay that every report has cannot be seen from the computer, so it is not counted.
    """

    def __init__(self) -> None:
        self._quickest: deque[_Report] = deque(maxlen=_STRETCHES_KEPT)  # one for each stretch
        self._stretch_ends_s = float("-inf")
        self._drift = 0.0

    def heard(self, time_s: float, now: float) -> None:
        """Take note that something which happened at `time_s` was heard of `now`."""
        report = _Report(time_s, now - time_s)
        if time_s >= self._stretch_ends_s:
            self._stretch_ends_s = time_s + _STRETCH_S
            self._measure_drift()
            self._quickest.append(report)
        elif self._beyond_s(report, self._quickest[-1]) < 0:
            self._quickest[-1] = report

    def late_s(self, time_s: float, now: float) -> float:
        """The lateness of a report, which is also taken note of."""
        self.heard(time_s, now)
        report = _Report(time_s, now - time_s)
        lately = list(self._quickest)[-_STRETCHES_COMPARED:]
        return max(0.0, *(self._beyond_s(report, other) for other in lately))

    def _beyond_s(self, report: _Report, other: _Report) -> float:
        return report.lag_s - other.lag_s - self._drift * (report.time_s - other.time_s)

    def _measure_drift(self) -> None:
        """Take the median slope, which a stretch with only late reports does not move."""
        reports = list(self._quickest)
        later = reports[(len(reports) + 1) // 2 :]
        slopes = sorted(
            (second.lag_s - first.lag_s) / (second.time_s - first.time_s)
            for first, second in zip(reports, later, strict=False)
            if second.time_s - first.time_s >= _STRETCH_S / 2
        )
        if slopes:
            self._drift = slopes[len(slopes) // 2]
