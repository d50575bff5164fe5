import numpy as np
import pytest
from scipy import stats

from rig import analysis
from tests.analysis.reference import REFERENCE

EXAMPLE = REFERENCE["pxp_example"]


@pytest.mark.parametrize(
    ("prior", "expected"), [*zip([None, 1.0], EXAMPLE["results"], strict=True)]
)
def test_protected_exceedance_matches_the_reference(prior, expected):
    found = analysis.protected_exceedance(EXAMPLE["log_evidence_subjects_by_models"], prior)
    for ours, key in zip(
        vars(found).values(), ("posterior_counts", "F1", "F0", "bor", "xp", "pxp"), strict=True
    ):
        assert ours == pytest.approx(expected[key], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("truth", "rivals"), [("dt", ["fq", "fq_wc"]), ("lk", ["fq"])])
def test_the_model_that_made_the_choices_wins(truth, rivals):
    mice = [analysis.simulate(truth, seed=n, subject=f"m{n}") for n in range(5)]
    found = analysis.compare(mice, [*rivals, truth])
    assert next(iter(found.models)) == truth
    assert found.models[truth].pxp > 0.85
    assert (found.unit, found.split_by, found.simulated) == ("subject", "session", True)


@pytest.mark.slow
def test_held_out_trials_are_not_seen_by_the_fit():
    noise = analysis.simulate("random", task=analysis.ForagingTask(blocks=2))
    found = analysis.compare(noise, ["dt", "random"])
    chance = found.models["random"].held_out_log_likelihood
    assert chance == pytest.approx(-0.693147)
    assert found.models["dt"].held_out_log_likelihood < chance
    assert analysis.fit(noise).log_likelihood / len(noise) > chance


def test_a_held_out_difference_has_the_interval_of_a_paired_test_across_subjects():
    task = analysis.ForagingTask.flipping(0.1, 0.4)
    mice = [analysis.simulate("fq", task=task, seed=n, subject=f"m{n}") for n in range(6)]
    found = analysis.compare(mice, ["fq", "random"], folds=6)
    gains = []
    for mouse in mice:
        others = analysis.fit([one for one in mice if one is not mouse], "fq").parameters
        gains.append(analysis.log_likelihood(mouse, "fq", others) / 1000 + np.log(2))
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert found.models["random"].behind_best_interval == pytest.approx(tuple(expected), abs=1e-5)
    assert (found.errors_across, found.models["fq"].behind_best) == ("subjects", 0)
