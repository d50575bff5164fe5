"""The verdict on who is learning, against animals whose truth is known."""

from collections import Counter
from datetime import date

import numpy as np
import pytest

from rig import analysis
from rig.analysis.reports.learning import Verdict, judge, performance
from rig.analysis.reports.overview import median_days
from rig.analysis.reports.records import TimeInStage
from rig.formats.tables.choices import SessionChoices

DAY = date(2025, 3, 3)


def cued(rng, skill, lean=0.5, right_trials=0.5, trials=200):
    """It knows the answer on a share `skill` of trials, and else goes right with chance `lean`."""
    wanted = rng.random(trials) < right_trials
    choice = np.where(rng.random(trials) < skill, wanted, rng.random(trials) < lean)
    correct = (choice == wanted).astype(float)
    columns = {"choice": choice.astype(np.int8), "correct": correct, "rewarded": correct}
    return SessionChoices("m", "s", columns)


def verdicts(make, animals=100):
    return Counter(judge(make(np.random.default_rng(seed))).verdict for seed in range(animals))


def test_a_biased_guesser_is_not_called_a_learner_though_it_is_mostly_correct():
    found = verdicts(lambda rng: [cued(rng, 0, lean=0.9, right_trials=0.8) for _ in range(5)])
    assert found[Verdict.LEARNING] <= 4
    assert found[Verdict.NOT_LEARNING] >= 80


@pytest.mark.parametrize("skills", [(0, 0.1, 0.2, 0.4, 0.5), (0.8,) * 5])
def test_one_that_improves_or_is_good_already_is_learning(skills):
    assert verdicts(lambda rng: [cued(rng, skill) for skill in skills]) == {Verdict.LEARNING: 100}


def test_foragers_are_told_from_those_that_ignore_rewards():
    def forager(model):
        task = analysis.ForagingTask(blocks=2)
        return lambda rng: (
            analysis.read_choices(
                analysis.simulate(model, task=task, sessions=3, seed=int(rng.integers(1000)))
            ).sessions
        )

    assert verdicts(forager("dt"), 30) == {Verdict.LEARNING: 30}
    blind = verdicts(forager("random"), 30)
    assert blind[Verdict.LEARNING] <= 2
    assert blind[Verdict.NOT_LEARNING] >= 12  # 600 trials are often too few to be sure


def test_too_little_to_go_on_is_no_verdict():
    rng = np.random.default_rng(0)
    assert judge([cued(rng, 0)]).why == "only 1 session"
    assert judge([cued(rng, 0, trials=5) for _ in range(4)]).verdict is Verdict.CANNOT_TELL


def test_a_plateau_short_of_the_criterion_is_not_learning_unless_the_mouse_is_held():
    rng, stage = np.random.default_rng(0), TimeInStage("cue", "above 90 %", 8, None)
    sessions = [cued(rng, 0.4) for _ in range(8)]
    assert judge(sessions, stage).verdict is Verdict.NOT_LEARNING
    assert judge(sessions, stage, held=True).why == "above chance"


def test_licking_on_every_trial_of_go_no_go_scores_a_half():
    go = np.arange(100) % 5 > 0
    trials = {"outcome=hit": go, "outcome=false_alarm": ~go, "correct": go.astype(float)}
    session = SessionChoices("m", "s", trials | {"choice": np.full(100, -1)})
    assert performance([session]).share == 0.5


def test_the_median_allows_for_those_that_have_not_met_the_criterion():
    def times(met, waiting):
        return [TimeInStage("s", "c", n, DAY) for n in met] + [
            TimeInStage("s", "c", n, None) for n in waiting
        ]

    assert median_days(times([2, 3, 8], [9, 9])) == 8
    assert median_days(times([2], [9, 9])) is None
    assert median_days(times([4, 5, 6], [1, 1])) == 5
