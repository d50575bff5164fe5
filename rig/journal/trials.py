"""The one place that says what a trial is and how much water was given. Every reader uses it."""

from collections.abc import Callable

from msgspec import Struct

from rig.journal import records


class RecordedTrial(Struct):
    """A trial as the journal has it so far."""

    number: int
    start_s: float
    end_s: float  # until it is over, its start
    gap_ms: float | None  # None if its start record was damaged
    drawn: records.Values
    water_ul: float | None  # free drops included; None if volumes are unknown
    ignored_pokes: int  # in the wait before it
    after_break: bool
    decided: bool = False
    recorded: records.Values = {}
    measured: records.Values = {}
    rewards: int = 0
    free_drops: int = 0
    pellets: int = 0
    waited_ms: float | None = None  # after it; None if its end was not recorded

    @property
    def values(self) -> records.Values:
        """All that the protocol drew, recorded and measured."""
        return self.drawn | self.recorded | self.measured


class ValveOpening(Struct):
    """One opening of a valve. If a stop cuts it short, its amounts shrink."""

    time_s: float
    trial: int
    port: str
    free: bool
    volume_ul: float | None  # None without a calibration
    open_time_s: float


class WaterTotals(Struct):
    """A session's water so far."""

    rewards: int = 0
    free_drops: int = 0
    earned_ul: float = 0.0
    free_ul: float = 0.0
    unconfirmed_ul: float = 0.0  # the most that may have been given unseen, during breaks
    counted_ul: float = 0.0  # against the cap: all of these, and a guess at unknown volumes
    valve_time_s: float = 0.0
    volumes_known: bool = True

    @property
    def confirmed_ul(self) -> float | None:
        """The water that was seen to be given, or None if the valves have no calibration."""
        return round(self.earned_ul + self.free_ul, 6) if self.volumes_known else None


class FoodTotals(Struct):
    """A session's food so far, which is no part of its water."""

    rewards: int = 0  # each of one or more pellets
    pellets: int = 0
    weight_g: float = 0.0
    unconfirmed_pellets: int = 0  # the most that may have been given unseen, during breaks


def _ignore(*_: object) -> None:
    """Stands in for a callback that nobody has asked for."""


class Assembler:
    """Turns records into trials, state visits, valve openings and totals, in constant memory.

    Give each record to `add`, and call `close` after the last. Set the callbacks that you need.
    """

    def __init__(self) -> None:
        self.on_decided: Callable[[RecordedTrial], object] = _ignore
        self.on_trial: Callable[[RecordedTrial], object] = _ignore  # a decided trial is over
        self.on_visit: Callable[[records.StateRecord, float], object] = (
            _ignore  # with the time it ended
        )
        self.on_opening: Callable[[ValveOpening], object] = _ignore
        self.trials = 0  # that were decided
        self.water = WaterTotals()
        self.food = FoodTotals()
        self.heard_s = 0.0  # when the board was last heard
        self.trial: RecordedTrial | None = None  # the one that is running
        self.opening: ValveOpening | None = None  # the latest
        self._visit: records.StateRecord | None = None
        self._drawn: dict[int, records.Values] = {}
        self._by_valve_time = False
        self._after_break = False
        self._ignored_pokes = 0

    def add(self, record: records.Record) -> None:
        """Take in the journal's next record."""
        # The commonest come first, and `type(…) is` takes a fraction of the time of `match`.
        if type(record) is records.EventRecord or type(record) is records.BeatRecord:
            self.heard_s = record.t
        elif type(record) is records.StateRecord:
            if not self.trial:  # its start record was damaged, and had the same time
                self._begin(record.trial, record.t, gap_ms=None)
            self.heard_s = record.t
            if self._visit:
                self.on_visit(self._visit, record.t)
            self._visit = record
        elif type(record) is records.SentRecord:
            self._drawn[record.trial] = record.values
        elif type(record) is records.StartRecord:
            self._begin(record.trial, record.t, record.gap_ms)
        elif type(record) is records.OutcomeRecord:
            self._decide(record)
        elif type(record) is records.FinishRecord:
            self._finish(record)
        elif type(record) is records.WaterRecord:
            self._count_water(record)
        elif type(record) is records.FoodRecord:
            self.food.pellets += record.pellets
            self.food.rewards += record.pellets > 0
            self.food.weight_g += record.pellets * record.pellet_g
            if self.trial:
                self.trial.pellets += record.pellets
        elif type(record) is records.BreakRecord:
            self.food.unconfirmed_pellets += record.unconfirmed_pellets
            self.water.unconfirmed_ul += record.unconfirmed_ul
            self.water.counted_ul += record.unconfirmed_ul
            self.close()
            self._after_break = True
        elif type(record) is records.ResumeRecord:
            self.close()
            self._after_break = True
        elif type(record) is records.HeaderRecord:
            self._by_valve_time = record.valves.fixed_time_s is not None
            self.water.volumes_known = not self._by_valve_time

    def close(self) -> None:
        """End the running trial at the last time that the board was heard."""
        if self._visit:
            self.on_visit(self._visit, self.heard_s)
        if self.trial and self.trial.decided:
            self.trial.end_s = self.heard_s
            self.on_trial(self.trial)
        self._visit = None
        self.trial = None

    def _begin(self, number: int, time_s: float, gap_ms: float | None) -> None:
        self.close()
        self.heard_s = time_s
        self.trial = RecordedTrial(
            number=number,
            start_s=time_s,
            end_s=time_s,
            gap_ms=gap_ms,
            drawn=self._drawn.pop(number, {}),
            water_ul=None if self._by_valve_time else 0.0,
            ignored_pokes=self._ignored_pokes,
            after_break=self._after_break,
        )
        self._ignored_pokes = 0
        self._after_break = False

    def _decide(self, record: records.OutcomeRecord) -> None:
        if self.trial and not self.trial.decided:
            self.trials += 1
            self.trial.decided = True
            self.trial.recorded = record.values
            self.on_decided(self.trial)

    def _finish(self, record: records.FinishRecord) -> None:
        self.heard_s = record.t
        if self.trial:
            self.trial.measured = record.values
            self.trial.waited_ms = record.waited_ms
        self.close()
        self._ignored_pokes = record.ignored_pokes

    def _count_water(self, record: records.WaterRecord) -> None:
        opened = record.open_time_s > 0  # else a stop takes back part of the last opening
        water = self.water
        water.valve_time_s += record.open_time_s
        water.counted_ul += record.counts_ul
        water.volumes_known &= record.volume_ul is not None
        if record.free:
            water.free_drops += opened
            water.free_ul += record.volume_ul or 0.0
        else:
            water.rewards += opened
            water.earned_ul += record.volume_ul or 0.0
        if trial := self.trial:
            trial.water_ul = _sum_ul(trial.water_ul, record.volume_ul)
            trial.free_drops += opened and record.free
            trial.rewards += opened and not record.free
        if opened:
            self.opening = ValveOpening(
                time_s=record.t,
                trial=record.trial,
                port=record.port,
                free=record.free,
                volume_ul=record.volume_ul,
                open_time_s=record.open_time_s,
            )
            self.on_opening(self.opening)
        elif self.opening and self.opening.trial == record.trial:
            self.opening.volume_ul = _sum_ul(self.opening.volume_ul, record.volume_ul)
            self.opening.open_time_s = round(self.opening.open_time_s + record.open_time_s, 6)


def _sum_ul(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else round(first + second, 6)
