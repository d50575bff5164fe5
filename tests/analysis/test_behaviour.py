import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from rig import analysis
from rig.analysis import ForagingTask
from rig.errors import InputError
from tests.analysis.reference import REFERENCE


def test_the_summary_of_the_dt_mouse_matches_the_reference():
    table = analysis.summarise(analysis.simulate(sessions=200))
    reference = REFERENCE["mouse_task"]["policies"]["dt_mouse"]
    for ours, key in (("reward", "reward"), ("none", "no_reward")):
        expected = reference[f"switch_after_{key}"]["mean"]
        assert table[f"switch_after_{ours}"].mean() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("with_probabilities", [True, False])
def test_matching_finds_a_known_sensitivity(with_probabilities):
    rows = []
    # Choice ratios of 4, 1 and 1/4 on reward ratios of 16, 1 and 1/16.
    for rights, paid_right, paid_left in ((40, 16, 1), (25, 5, 5), (10, 1, 16)):
        rows += [(1, n < paid_right, rights / 100) for n in range(rights)]
        rows += [(0, n < paid_left, rights / 100) for n in range(50 - rights)]
    table = pd.DataFrame(rows, columns=["choice", "rewarded", "p_right"]).assign(p_left=0.2)
    found = analysis.matching(table if with_probabilities else table[["choice", "rewarded"]])
    assert (found.sensitivity, found.bias) == pytest.approx((0.5, 0.0))


@pytest.mark.parametrize("sessions", [2, 20])
def test_a_forager_that_knows_the_rich_side_turns_at_trial_zero(sessions):
    data = analysis.simulate("always_rich", task=ForagingTask.flipping(0.1, 0.4), sessions=sessions)
    curve = analysis.block_switches(data)
    assert (curve["to_new_rich"] == (curve["trial"] >= 0)).all()
    assert set(curve["switches"]) == {9 * sessions}


def test_reaction_times_are_split_by_what_came_before():
    table = pd.DataFrame(
        {"choice": [0, 0, 1, 1], "rewarded": [1, 0, 1, 0], "reaction_s": [0.1, 0.2, 0.9, 0.4]}
    )
    medians = analysis.reaction_times(table).set_index("trials")["median_s"]
    assert medians[["after reward", "after none", "switch"]].tolist() == pytest.approx(
        [0.3, 0.9, 0.9]
    )


def test_the_regret_of_recorded_sessions_is_that_of_their_forager():
    table = analysis.regret(
        analysis.simulate("random", task=ForagingTask.flipping(0.1, 0.4), sessions=200)
    )
    assert table["regret"].mean() == pytest.approx(72.7, abs=4)


def test_a_psychometric_curve_recovers_bias_width_and_lapses():
    rng = np.random.default_rng(0)
    stimulus = rng.uniform(-10, 10, 10_000).round(1)
    right = rng.random(10_000) < 0.05 + 0.8 * ndtr((stimulus - 1) / 2)
    table = pd.DataFrame({"stimulus": stimulus, "choice": right * 1, "rewarded": 0})
    found = analysis.psychometric(table)
    assert (found.bias, found.sigma) == pytest.approx((1, 2), abs=0.2)
    assert (found.lapse_low, found.lapse_high) == pytest.approx((0.05, 0.15), abs=0.02)
    assert (len(found.points), found.points["trials"].sum()) == (15, 10_000)


def test_an_analysis_names_the_column_that_it_lacks():
    table = pd.DataFrame({"choice": [0, 1], "rewarded": [0, 1]})
    with pytest.raises(InputError, match="p_left and p_right"):
        analysis.block_switches(table)
    assert list(analysis.describe(table)) == ["sessions", "matching"]


def test_probabilities_that_flip_every_few_trials_are_no_reversals():
    data = analysis.simulate("always_rich", task=ForagingTask.flipping(0.1, 0.4, block=3))
    assert analysis.block_switches(data).empty


@pytest.mark.slow
def test_a_psychometric_curves_intervals_cover_the_truth_and_are_no_wider_than_needed():
    rng = np.random.default_rng(1)
    true = {"bias": 1.0, "sigma": 2.0, "lapse_low": 0.0, "lapse_high": 0.1}
    stimulus, fits = np.repeat(np.arange(-8.0, 9, 2), 150), []
    for _ in range(20):
        right = rng.random(len(stimulus)) < 0.9 * ndtr((stimulus - 1) / 2)
        table = pd.DataFrame({"stimulus": stimulus, "choice": right * 1, "rewarded": 0})
        fits.append(analysis.psychometric(table))
    for name, value in true.items():
        low, high = np.transpose([found.intervals[name] for found in fits])
        assert np.mean((low <= value) & (value <= high)) >= 0.85
        if value:
            scatter = np.std([found.parameters[name] for found in fits], ddof=1)
            assert np.mean(high - low) / 3.92 == pytest.approx(scatter, rel=0.35)


def test_an_interval_that_the_choices_leave_open_is_infinite():
    table = pd.DataFrame({"stimulus": [-1, -1, 1, 1] * 10, "choice": [0, 1] * 20, "rewarded": 0})
    intervals = analysis.psychometric(table).intervals
    assert list(intervals) == ["bias", "sigma"]
    assert intervals["sigma"][1] == np.inf
