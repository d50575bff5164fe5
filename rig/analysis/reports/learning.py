"""Is it learning? Each session's score, and a verdict on each subject. See docs/reports.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from rig.analysis.regression import regress
from rig.analysis.reports.records import TimeInStage
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Floats, SessionChoices
from rig.journal.sides import FEWEST
from rig.units import counted

RECENT = 3  # sessions, which are also the fewest that can show a subject not to be learning
WINDOW = 10  # the sessions over which a gain is looked for
STALLED = 6  # sessions in a stage with no gain, after which being above chance is not enough
LEAST_GAIN = 0.05
STRETCH = 20  # trials; neighbours are alike, so errors come from the scatter between stretches
SURE = 2.33  # standard errors: one chance in a hundred, on one side
FEWEST_TRIALS = 60  # in the recent sessions together
CHANCE = 0.5
# To be called not learning, a subject must be surely below one of these.
POOR_SCORE = 0.6
POOR_REWARD_WEIGHT = 0.5  # of the last trial's reward, in log odds
ONE_SIDED = 0.95  # the share of choices
REWARD_LAGS = 5
CORRECT, RICH_SIDE, REWARDED = "correct", "on the richer side", "rewarded"
_GO, _NO_GO = ("hit", "miss"), ("false_alarm", "correct_rejection")


class Verdict(Enum):
    """In the order in which a lab meeting wants them."""

    NOT_LEARNING = "not learning"
    CANNOT_TELL = "cannot tell"
    LEARNING = "learning"


@dataclass(frozen=True)
class Judgement:
    """A verdict, and its reason in a few words."""

    verdict: Verdict
    why: str


@dataclass(frozen=True)
class Performance:
    """The share of good trials in some sessions.

    It is `balanced` if it is the mean over two kinds of trial that call for opposite answers. An
    animal that ignores the task then scores a half, whatever it prefers.
    """

    measure: str
    share: float
    error: float
    trials: int
    balanced: bool


def measure_of(session: SessionChoices) -> str | None:
    """What counts as a good trial in it; None if its trials cannot go wrong."""
    trials = session.trials
    if "correct" in trials and np.isin(trials["correct"], (0, 1)).any():
        return CORRECT
    if session.chose.any() and np.isfinite(session.chosen("p_left")).any():
        return RICH_SIDE
    return REWARDED if session.chose.any() else None


def performance(sessions: Sequence[SessionChoices]) -> Performance | None:
    """Of sessions of one task, pooled. None if they have no trial that can be scored."""
    measure = next(filter(None, map(measure_of, reversed(sessions))), None)
    if not measure:
        return None
    scored = [_scored(one, measure) for one in sessions if measure_of(one) == measure]
    good, kind = (np.concatenate(column) for column in zip(*scored, strict=True))
    known = np.isfinite(good)
    good, kind = good[known], kind[known]
    if not len(good):
        return None
    balanced = bool(min(kind.sum(), (~kind).sum()) >= FEWEST)
    share, influence = 0.0, np.zeros(len(good))
    parts = [kind, ~kind] if balanced else [np.ones(len(good), bool)]
    for part in parts:
        share += float(good[part].mean()) / len(parts)
        influence[part] = (good[part] - good[part].mean()) / (part.sum() * len(parts))
    stretches = np.add.reduceat(influence, np.arange(0, len(good), STRETCH))
    scatter = (stretches**2).sum() * len(stretches) / max(len(stretches) - 1, 1)
    error = math.sqrt(max(scatter, (influence**2).sum()))  # never less than independent trials'
    return Performance(measure, share, error, len(good), balanced)


def _scored(session: SessionChoices, measure: str) -> tuple[Floats, NDArray[np.bool_]]:
    """Whether each trial was good, or NaN, and which of two answers it called for, if known."""
    trials, right = session.trials, session.chosen("choice") == 1
    if measure == RICH_SIDE:
        richer = session.chosen("p_right") - session.chosen("p_left")
        return np.where(np.abs(richer) > 0, right == (richer > 0), np.nan), richer > 0
    if measure == REWARDED:
        stimulus = session.chosen("stimulus")
        return session.chosen("rewarded").astype(float), stimulus > 0
    if session.chose.any():
        correct = session.chosen("correct").astype(float)
        return correct, right == (correct == 1)
    go = np.zeros(len(session.chose), bool)
    if any(f"outcome={name}" in trials for name in _NO_GO):
        for name in _GO:
            go |= trials.get(f"outcome={name}", False)
    return trials["correct"].astype(float), go


def judge(
    sessions: Sequence[SessionChoices],
    stage: TimeInStage | None = None,
    passed: TimeInStage | None = None,
    held: bool = False,
) -> Judgement:
    """Judge a subject by its sessions of its latest task, oldest first.

    `stage` is the one that it last ran in, and `passed` an earlier one whose criterion it met by
    its scores.
    """
    recent = performance(sessions[-RECENT:])
    if stage and stage.met_on and recent:
        return Judgement(Verdict.LEARNING, f"met the criterion of {stage.stage}")
    enough = recent if recent and recent.trials >= FEWEST_TRIALS else None
    gain = _gain(sessions[-WINDOW:])
    if gain:
        return Judgement(Verdict.LEARNING, gain)
    so_far = counted(len(sessions), "session")
    is_due = bool(stage and stage.criterion and not stage.met_on and not held)
    if is_due and len(sessions) >= STALLED:
        return Judgement(Verdict.NOT_LEARNING, f"no gain or criterion in {so_far}")
    if enough and enough.balanced and enough.share - CHANCE > SURE * enough.error:
        return Judgement(Verdict.LEARNING, "above chance")
    choices = Choices(tuple(sessions[-RECENT:]))
    least, most = _reward_weight(choices)
    if least > 0:
        return Judgement(Verdict.LEARNING, "it follows its rewards")
    if len(sessions) < RECENT:
        if passed:
            return Judgement(Verdict.LEARNING, f"passed {passed.stage}; {so_far} since")
        return Judgement(Verdict.CANNOT_TELL, f"only {so_far}")
    if sum(len(one.chose) for one in sessions[-RECENT:]) < FEWEST_TRIALS:
        return Judgement(Verdict.CANNOT_TELL, "it does too few trials")
    right = choices.choice.mean() if len(choices) >= FEWEST_TRIALS else CHANCE
    if max(right, 1 - right) >= ONE_SIDED and enough and enough.share < POOR_SCORE:
        return Judgement(
            Verdict.NOT_LEARNING, f"it keeps to the {'right' if right > 0.5 else 'left'}"
        )
    if most < POOR_REWARD_WEIGHT:
        return Judgement(Verdict.NOT_LEARNING, "it ignores its rewards")
    if not enough:
        return Judgement(Verdict.CANNOT_TELL, "too few trials have a score")
    if not enough.balanced:
        return Judgement(Verdict.CANNOT_TELL, "no gain, and chance is unknown")
    if enough.measure != RICH_SIDE and enough.share + SURE * enough.error < POOR_SCORE:
        return Judgement(Verdict.NOT_LEARNING, f"not above chance in {so_far}")
    return Judgement(Verdict.CANNOT_TELL, "not surely above chance")


def _reward_weight(choices: Choices) -> tuple[float, float]:
    """The least and the most that a forager's last reward may pull its next choice.

    A good forager in a baited task often takes the poorer side, so its score alone says little.
    """
    unknown = -math.inf, math.inf
    if len(choices) < FEWEST_TRIALS or choices.has("stimulus"):
        return unknown
    if choices.has("correct") and not choices.has("p_left"):
        return unknown
    try:
        found = regress(choices, REWARD_LAGS)
    except InputError:
        return unknown
    weight, error = found.weights["reward"][0], found.standard_errors["reward"][0]
    return weight - SURE * error, weight + SURE * error


def _gain(sessions: Sequence[SessionChoices]) -> str | None:
    """How the score rose from the first of these sessions to the last, if it did beyond doubt."""
    count = min(RECENT, len(sessions) // 2)
    early, late = performance(sessions[:count]), performance(sessions[len(sessions) - count :])
    if not early or not late or min(early.trials, late.trials) < FEWEST_TRIALS:
        return None
    if early.balanced != late.balanced:  # a preference for one side could pass for a gain
        return None
    if late.measure == RICH_SIDE and not late.balanced:
        return None
    if late.share - early.share < max(LEAST_GAIN, SURE * math.hypot(early.error, late.error)):
        return None
    return f"up from {100 * early.share:.0f} %"
