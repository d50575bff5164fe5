"""The tests of a wheel that its module cannot make: speed, and stillness on hardware 1."""

from collections import deque
from collections.abc import Iterable, Sequence

from rig.devices.needs import Threshold
from rig.devices.sensors.encoder_frames import Row

SPEED_OVER_US = 100_000


class Motion:
    """Follows the trace, and says when a threshold that a state listens for is met."""

    def __init__(self, count_deg: float) -> None:
        self._count_deg = abs(count_deg)
        self._recent: deque[Row] = deque([(0, 0, 0)])  # the first is the last before the window
        self._watched: list[Threshold] = []
        self._rests: dict[str, tuple[int, int]] = {}  # since when, and where, by threshold

    @property
    def is_watching(self) -> bool:
        """Whether any threshold is still to be met."""
        return bool(self._watched)

    def watch(self, thresholds: Iterable[Threshold], now_us: int) -> None:
        """Watch these from now on, and no others."""
        self._watched = list(thresholds)
        turned = self._recent[-1][1]
        self._rests = {each.name: (now_us, turned) for each in self._watched}

    def add(self, rows: Sequence[Row]) -> None:
        """Take in more of the trace."""
        self._recent.extend(rows)
        for each in self._watched:
            if each.test == "still":
                limit = round(each.value / self._count_deg)
                since_us, place = self._rests[each.name]
                for clock_us, turned, _ in rows:
                    if abs(turned - place) >= limit:
                        since_us, place = max(since_us, clock_us), turned
                self._rests[each.name] = (since_us, place)
        self._forget_before(self._recent[-1][0] - SPEED_OVER_US)

    def met(self, now_us: int) -> list[str]:
        """The names of those that are met by now, each of which is then watched no more."""
        self._forget_before(now_us - SPEED_OVER_US)
        counts = abs(self._recent[-1][1] - self._recent[0][1])
        speed = counts * self._count_deg / (SPEED_OVER_US / 1e6)
        names = [each.name for each in self._watched if self._is_met(each, speed, now_us)]
        self._watched = [each for each in self._watched if each.name not in names]
        return names

    def _is_met(self, threshold: Threshold, speed: float, now_us: int) -> bool:
        if threshold.test == "still":
            return now_us - self._rests[threshold.name][0] >= threshold.time_s * 1e6
        return speed > threshold.value if threshold.test == "faster" else speed < threshold.value

    def _forget_before(self, clock_us: int) -> None:
        recent = self._recent
        while len(recent) > 1 and recent[1][0] <= clock_us:
            recent.popleft()
