"""What a mouse's trials.csv files say about baits, blocks and choices, as counts that add up."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from rig.errors import InputError
from rig.models import get_model
from rig.sim.animals.body import BodyFile
from rig.sim.animals.catalogue import AnimalFile

Row = Mapping[str, str]
SIDES = ("left", "right")
# What each expectation needs of the goal stage's protocol.
COLUMNS = {
    "baiting": ("p_left", "p_right", "choice", "rewarded"),
    "blocks": ("block", "p_left", "p_right"),
    "lag_weights": ("choice", "rewarded"),
}
_LAGS = range(20, 101, 10)
_NEGLIGIBLE = 0.005  # of all the weights beyond the last lag, together


@dataclass
class Count:
    """Events that came, against the sum of the chances that each had, given all before it."""

    tries: int = 0
    found: int = 0
    expected: float = 0.0
    variance: float = 0.0

    def add(self, chance: float, found: int, tries: int = 1) -> None:
        self.tries += tries
        self.found += found
        self.expected += tries * chance
        self.variance += tries * chance * (1 - chance)

    def __add__(self, other: "Count") -> "Count":
        return Count(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def margin(self, false_alarms: float) -> float:
        """Bernstein's bound, which holds for small counts too, where a z-test would cry wolf."""
        log = math.log(2 / false_alarms)
        return log / 3 + math.sqrt(log**2 / 9 + 2 * log * max(self.variance, 0.0))


@dataclass
class Breach:
    """Something that must never happen."""

    count: int
    first: str


@dataclass
class Foraging:
    payments: dict[str, Count] = field(default_factory=dict)  # by the kind of choice
    bait_breaches: dict[str, Breach] = field(default_factory=dict)
    block_breaches: dict[str, Breach] = field(default_factory=dict)
    lengths: Counter[int] = field(default_factory=Counter)  # of whole blocks
    cut_lengths: Counter[int] = field(default_factory=Counter)  # of each session's last
    pairs: Counter[str] = field(default_factory=Counter)
    # Runs of trials with no break in them. A trial is a digit: 2 if right, plus 1 if rewarded.
    stretches: list[str] = field(default_factory=list)

    def add_baits(self, rows: Sequence[Row], day: int) -> None:
        """The rule is stated here apart from the task's own code, so as to be a check on that."""
        empty = dict.fromkeys(SIDES, 1.0)  # the chance that a side holds no bait
        before: Row = {}
        for row in rows:
            if _flag(row["after_break"]):
                before, empty = {}, dict.fromkeys(SIDES, 1.0)
            where = f"day {day}, trial {row['trial']}"
            chance = {side: float(row[f"p_{side}"] or 0) for side in SIDES}
            for side, other in (SIDES, SIDES[::-1]):
                empty[side] *= 1 - chance[side]
                waited = before.get("choice", side) != side
                bait = f"baited_{side}"
                if waited and _flag(before.get(bait)) and not _flag(row[bait]):
                    _note(self.bait_breaches, "a bait did not persist until collected", where)
                if row["choice"] == side:
                    paid = _flag(row["rewarded"])
                    kind = _kind(side, chance[side] - chance[other], waited=waited)
                    self.payments.setdefault(kind, Count()).add(1 - empty[side], paid)
                    empty[side] = 1.0
                    if bait in row and paid != _flag(row[bait]):
                        _note(self.bait_breaches, "the reward disagreed with the bait", where)
            before = row
        for row, after in pairwise(
            rows
        ):  # a stop or a break can come between a choice and its water
            wet = float(row["water_ul"] or 0) > 0
            if wet != _flag(row["rewarded"]) and not _flag(after["after_break"]):
                where = f"day {day}, trial {row['trial']}"
                _note(self.bait_breaches, "'rewarded' disagreed with the water given", where)

    def add_blocks(self, rows: Sequence[Row], day: int) -> None:
        blocks = [list(trials) for _, trials in groupby(rows, lambda row: row["block"])]
        for block in blocks:
            (self.cut_lengths if block is blocks[-1] else self.lengths)[len(block)] += 1
            pairs = [pair_name(*(float(row[f"p_{side}"] or 0) for side in SIDES)) for row in block]
            self.pairs[pairs[0]] += 1
            if len(set(pairs)) > 1:
                where = f"day {day}, block {block[0]['block']}"
                _note(self.block_breaches, "the probabilities changed within a block", where)

    def add_choices(self, rows: Sequence[Row]) -> None:
        """The mouse remembers trials that a break hid from the journal, so history starts anew."""
        runs: list[list[str]] = [[]]
        for row in rows:
            if _flag(row["after_break"]):
                runs.append([])
            if row["choice"] in SIDES:
                runs[-1].append(str(2 * SIDES.index(row["choice"]) + _flag(row["rewarded"])))
        self.stretches += ["".join(run) for run in runs if run]


def pair_name(left: float, right: float) -> str:
    return f"{left:.6g}:{right:.6g}"


def weights_of(animal: AnimalFile) -> dict[str, list[float]]:
    """A virtual animal's own lag weights. Raises `InputError` if it has none."""
    if not isinstance(animal, BodyFile):
        raise InputError("a test animal has no model of choice, and so no lag weights")
    return exact_weights(animal.model, animal.parameters)


def exact_weights(model: str, parameters: Mapping[str, float]) -> dict[str, list[float]]:
    """An animal's true lag weights, as far back as a regression must go to be unbiased."""
    found = get_model(model)
    if not found.lag_weights:
        raise InputError(f"this mouse's model, {found.name}, has no exact lag weights to recover")
    vector = found.vector(found.values(parameters))
    weights = [found.lag_weights(vector, lag) for lag in range(1, 10 * _LAGS[-1])]
    for lags in _LAGS:
        if sum(abs(reward) + abs(choice) for reward, choice in weights[lags:]) < _NEGLIGIBLE:
            rewards, choices = zip(*weights[:lags], strict=True)
            return {"reward": list(rewards), "choice": list(choices)}
    raise InputError(f"this mouse remembers more than the {_LAGS[-1]} trials that are regressed on")


def _flag(cell: str | None) -> bool:
    return cell not in (None, "", "0", "0.0")


def _kind(side: str, lead: float, *, waited: bool) -> str:
    rank = "richer" if lead > 0 else "leaner" if lead < 0 else "equal"
    return f"{'returns to' if waited else 'repeats of'} the {side} side when it was {rank}"


def _note(breaches: dict[str, Breach], what: str, where: str) -> None:
    breaches.setdefault(what, Breach(0, where)).count += 1
