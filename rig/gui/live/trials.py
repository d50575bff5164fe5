"""A session's trials as columns to plot, from whatever its protocol records.

One thread adds records while another plots. Lists only grow, and `numbers` grows last.
"""

import math
from collections import deque

from rig.journal.records import HeaderRecord, Record, Values, WaterRecord
from rig.journal.sides import SideChoices
from rig.journal.trials import Assembler, RecordedTrial
from rig.units import KINDS

RUNNING = 20  # the trials in a running share
_BIAS_TRIALS = 1000  # enough to span blocks that favour each side
CHOSE_RIGHT = "chose right"
_MOST_LANES = 8


def units_of(header: HeaderRecord | None) -> dict[str, str]:
    """Each value's unit, which is the suffix of its column."""
    columns = header.columns if header else {}
    suffixes = {name: column.rpartition("_")[2] for name, column in columns.items()}
    return {name: KINDS[suffix][1] for name, suffix in suffixes.items() if suffix in KINDS}


class Trials:
    def __init__(self) -> None:
        self.numbers: list[int] = []
        self.paid: list[bool] = []
        self.lanes: list[str] = []  # what came of each trial, in a word
        self.lane_names: tuple[str, ...] = ()
        self.lane_title = ""
        self.values: dict[str, list[float]] = {}  # numbers; NaN where a trial has none
        self.shares: dict[str, list[float]] = {}  # running means of the flags in outcomes
        self.units: dict[str, str] = {}
        self.measured: tuple[str, ...] = ()  # the values that the animal has a say in
        self.water: list[tuple[float, float]] = [(0.0, 0.0)]  # time, and the total by then
        self.by_valve_time = False  # volumes are unknown, so the total is in seconds
        self.revision = 0
        self._assembler = Assembler()
        self._assembler.on_decided = self._decide
        self._assembler.on_trial = self._finish
        self._recent: dict[str, deque[bool]] = {}
        self._choices: deque[SideChoices] = deque(maxlen=_BIAS_TRIALS)
        self._bias: tuple[int, float | None] = (0, None)  # as of that many trials
        self.drawn: Values = {}  # for the last trial

    @property
    def bias(self) -> float | None:
        """As `SideChoices.bias`, from -1 to 1. It is for the thread that adds."""
        if self._bias[0] != len(self.numbers):
            self._bias = (len(self.numbers), SideChoices.pooled(self._choices).bias)
        return self._bias[1]

    def add(self, record: Record) -> None:
        self._assembler.add(record)
        if isinstance(record, WaterRecord):
            self._on_water(record.t)
        elif isinstance(record, HeaderRecord):
            self.by_valve_time = record.valves.fixed_time_s is not None
            self.units = units_of(record)

    def _finish(self, trial: RecordedTrial) -> None:
        self._keep(trial.measured, len(self.numbers) - 1, measured=True)

    def _decide(self, trial: RecordedTrial) -> None:
        outcome = trial.recorded
        index = len(self.numbers)
        for values in self.values.values():
            values.append(math.nan)
        self._keep(trial.drawn, index, measured=False)
        self._keep({k: v for k, v in outcome.items() if type(v) is not bool}, index, measured=True)
        flags = {name: value for name, value in outcome.items() if type(value) is bool}
        if outcome.get("choice") in ("left", "right"):
            flags = {CHOSE_RIGHT: outcome["choice"] == "right", **flags}
            self._choices.append(SideChoices.of([trial.values]))
        self._share(flags, index)
        self.drawn = trial.drawn
        self.lanes.append(self._lane(outcome))
        self.paid.append(trial.rewards + trial.pellets > 0)
        self.numbers.append(trial.number)
        self.revision += 1

    def _keep(self, values: Values, index: int, *, measured: bool) -> None:
        for name, value in values.items():
            if isinstance(value, int | float):
                if name not in self.values:
                    self.values = self.values | {name: [math.nan] * (index + 1)}
                    self.measured += (name,) * measured
                self.values[name][index] = float(value)
                self.revision += 1

    def _share(self, flags: dict[str, bool], index: int) -> None:
        for name, flag in flags.items():
            if name not in self.shares:
                self._recent[name] = deque(maxlen=RUNNING)
                self.shares = self.shares | {name: [math.nan] * index}
            self._recent[name].append(flag)
        for name, recent in self._recent.items():
            self.shares[name].append(sum(recent) / len(recent))

    def _lane(self, outcome: Values) -> str:
        said = [name for name, value in outcome.items() if isinstance(value, str)]
        if said and not self.lane_title:
            self.lane_title = "choice" if "choice" in said else said[0]
        lane = str(outcome.get(self.lane_title) or ("none" if self.lane_title else "trial"))
        if lane not in self.lane_names and len(self.lane_names) >= _MOST_LANES:
            lane = "other"
        if lane not in self.lane_names:
            sides = {"left": -1, "right": 1}
            ordered = sorted([*self.lane_names, lane], key=lambda each: (sides.get(each, 0), each))
            self.lane_names = tuple(ordered)
        return lane

    def _on_water(self, time_s: float) -> None:
        water, trial = self._assembler.water, self._assembler.trial
        total = water.valve_time_s if self.by_valve_time else water.earned_ul + water.free_ul
        self.water.append((time_s, total))
        if trial and trial.decided:
            self.paid[-1] = trial.rewards + trial.pellets > 0
        self.revision += 1
