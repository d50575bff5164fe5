"""From a volume to a valve's open time, and what an opening counts for against the water cap."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from rig import units
from rig.errors import InputError, Remedy
from rig.task.reading.box_parts import Pump

LONGEST_OPENING_S = 2.0
LONGEST_PUMPING_S = 30.0
SHORTEST_OPENING_S = 0.001
# With no calibration, open time is capped as if the valve ran this fast. Reward valves are
# set to give 2 µL in 20 to 60 ms.
ASSUMED_FLOW_UL_PER_S = 100.0


@dataclass(frozen=True)
class Curve:
    """A valve's calibration. Both columns increase, and are joined by straight lines."""

    open_times_s: Sequence[float]
    volumes_ul: Sequence[float]

    def open_time_s(self, volume_ul: float) -> float | None:
        """How long to open the valve for this volume; None outside what was measured."""
        return _interpolate(volume_ul, self.volumes_ul, self.open_times_s)

    def volume_ul(self, open_time_s: float) -> float | None:
        """What the valve gives in this time; None outside what was measured."""
        return _interpolate(open_time_s, self.open_times_s, self.volumes_ul)


def _interpolate(x: float, xs: Sequence[float], ys: Sequence[float]) -> float | None:
    """None outside the measured range: a curve says nothing there."""
    if not xs[0] <= x <= xs[-1]:
        return None
    right = bisect_left(xs, x)
    if xs[right] == x:
        return ys[right]
    left = right - 1
    return ys[left] + (ys[right] - ys[left]) * (x - xs[left]) / (xs[right] - xs[left])


class Opening(Struct, frozen=True):
    """One opening of a port's valve: how long it lasts, and how much water that is."""

    port: str
    open_time_s: float  # to the board's 0.1 ms
    volume_ul: float | None  # None if no calibration says
    counts_ul: float  # against the cap: the volume, or an assumed one if that is unknown


@dataclass(frozen=True)
class Valves:
    """What is known of a box's valves, which turns a protocol's rewards into openings."""

    curves: Mapping[str, Curve] = field(default_factory=dict)  # by port
    fixed_time_s: float | None = None  # stands in for all curves

    def __post_init__(self) -> None:
        if self.fixed_time_s is not None:
            _checked("", self.fixed_time_s, None)

    def with_pumps(self, pumps: Mapping[str, Pump]) -> "Dispensers":
        """The same, for a box in which pumps give the water of these ports."""
        return Dispensers(self.curves, self.fixed_time_s, pumps)

    def for_volume(self, port: str, volume_ul: float) -> Opening:
        """The opening that gives a volume. Raises `InputError` if no calibration covers it."""
        if self.fixed_time_s is not None:
            by_time = _checked(port, self.fixed_time_s, None)
            counts_ul = max(by_time.counts_ul, volume_ul)
            return Opening(port, by_time.open_time_s, volume_ul=None, counts_ul=counts_ul)
        if port not in self.curves:
            raise InputError(f"the {port} valve is not calibrated", remedy=Remedy.CALIBRATE_OR_TIME)
        curve = self.curves[port]
        open_time_s = curve.open_time_s(volume_ul)
        if open_time_s is None:
            raise InputError(
                f"{units.show(volume_ul, 'ul')} is outside the {port} valve's calibration, "
                f"which covers {curve.volumes_ul[0]:.3g} to {curve.volumes_ul[-1]:.3g} µL"
            )
        return _checked(port, open_time_s, volume_ul)

    def for_time(self, port: str, open_time_s: float) -> Opening:
        """An opening of a set length. Raises `InputError` if it is too short or too long."""
        curve = self.curves.get(port)
        return _checked(port, open_time_s, curve.volume_ul(open_time_s) if curve else None)

    def for_amount(self, port: str, amount: float, *, by_time: bool) -> Opening:
        """The opening for a reward's amount, which is in seconds if `by_time` and else in µL."""
        return self.for_time(port, amount) if by_time else self.for_volume(port, amount)

    def least(self, port: str, *, by_time: bool) -> float:
        """The smallest amount that can be given, in seconds if `by_time` and else in µL."""
        if by_time:
            return SHORTEST_OPENING_S
        if port not in self.curves or self.fixed_time_s is not None:
            return 0.0
        curve = self.curves[port]
        return curve.volume_ul(SHORTEST_OPENING_S) or curve.volumes_ul[0]

    def most_ul(self, port: str, amount: float | None, *, by_time: bool) -> float:
        """What an opening counts for; with no amount, the most that any allowed one could."""
        if amount is not None:
            return self.for_amount(port, amount, by_time=by_time).counts_ul if amount else 0.0
        if port in self.curves and not by_time:
            return self.curves[port].volumes_ul[-1]
        longest_s = LONGEST_OPENING_S if by_time else self.fixed_time_s or LONGEST_OPENING_S
        return self.for_time(port, longest_s).counts_ul


@dataclass(frozen=True)
class Dispensers(Valves):
    """A box's valves, and the pumps that stand in for some of them."""

    pumps: Mapping[str, Pump] = field(default_factory=dict)  # by port

    def for_volume(self, port: str, volume_ul: float) -> Opening:
        if port in self.pumps:
            return self._pumping(port, volume_ul / self._flow_ul_per_s(port))
        return super().for_volume(port, volume_ul)

    def for_time(self, port: str, open_time_s: float) -> Opening:
        if port in self.pumps:
            return self._pumping(port, open_time_s)
        return super().for_time(port, open_time_s)

    def most_ul(self, port: str, amount: float | None, *, by_time: bool) -> float:
        if port in self.pumps and amount is None:
            return LONGEST_PUMPING_S * self._flow_ul_per_s(port)
        return super().most_ul(port, amount, by_time=by_time)

    def least(self, port: str, *, by_time: bool) -> float:
        if port not in self.pumps:
            return super().least(port, by_time=by_time)
        return self._shortest_s(port) * (1 if by_time else self._flow_ul_per_s(port))

    def _shortest_s(self, port: str) -> float:
        return self.pumps[port].period_s if self.pumps[port].step else SHORTEST_OPENING_S

    def _flow_ul_per_s(self, port: str) -> float:
        """A pump's flow is steady, so by its longest weighing if it has one, or by the box file."""
        if curve := self.curves.get(port):
            return curve.volumes_ul[-1] / curve.open_times_s[-1]
        return self.pumps[port].flow_ul_per_s

    def _pumping(self, port: str, time_s: float) -> Opening:
        """The nearest whole number of steps, and the volume that those really give."""
        period_s = self.pumps[port].period_s
        flow = self._flow_ul_per_s(port)
        shortest_s = self._shortest_s(port)
        if not shortest_s <= round(time_s, 9) <= LONGEST_PUMPING_S:
            raise InputError(
                f"the {port} pump gives {shortest_s * flow:.3g} to {LONGEST_PUMPING_S * flow:.3g} "
                f"µL at a time, not {time_s * flow:.3g} µL"
            )
        time_s = round(round(time_s / period_s) * period_s, 4)
        volume_ul = round(time_s * flow, 6)
        return Opening(port, time_s, volume_ul=volume_ul, counts_ul=volume_ul)


def _checked(port: str, open_time_s: float, volume_ul: float | None) -> Opening:
    if not SHORTEST_OPENING_S <= open_time_s <= LONGEST_OPENING_S:
        raise InputError(
            f"a valve opens for 1 ms to {LONGEST_OPENING_S:g} s, not {units.show(open_time_s, 's')}"
        )
    counts_ul = open_time_s * ASSUMED_FLOW_UL_PER_S if volume_ul is None else volume_ul
    return Opening(port, round(open_time_s, 4), volume_ul=volume_ul, counts_ul=counts_ul)
