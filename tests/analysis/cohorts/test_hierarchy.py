from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rig import analysis
from rig.analysis.cohorts import posterior

TASK = analysis.ForagingTask.flipping(0.1, 0.4, 50, 400)


def cohort(model, values, task=TASK):
    return [
        analysis.simulate(model, one, task, seed=n, subject=f"m{n}") for n, one in enumerate(values)
    ]


def test_given_the_spreads_the_posterior_is_that_of_one_large_normal_model():
    rng = np.random.default_rng(0)
    roots, seen = rng.normal(size=(4, 2, 5)), rng.normal(size=(4, 2))
    precision, group = roots @ roots.swapaxes(1, 2), np.array([0, 1, 0, 1])
    curves = posterior.Curves(precision, np.einsum("nij,nj->ni", precision, seen), group)
    scales = SimpleNamespace(
        prior_centre=np.array([1.0, -1]), prior_sd=np.array([2.0, 3]), spread_sd=np.ones(2)
    )
    gaps = []
    for spread in (np.array([0.2, 0.9]), np.array([1.5, 0.1])):
        prior = np.kron(np.equal.outer(group, group), np.diag(scales.prior_sd**2))
        prior += np.kron(np.eye(4), np.diag(spread**2))
        noise = np.einsum("nm,nij->nimj", np.eye(4), np.linalg.inv(precision)).reshape(8, 8)
        away = (seen - scales.prior_centre).ravel()
        given = posterior.GivenSpread(curves, scales, spread)
        shrunk = prior @ np.linalg.solve(prior + noise, away)
        assert (given.units - scales.prior_centre).ravel() == pytest.approx(shrunk)
        density = stats.multivariate_normal(cov=prior + noise).logpdf(away)
        density += (stats.halfnorm.logpdf(spread) + np.log(spread)).sum()
        gaps.append(density - given.log_density)
    assert gaps[0] == pytest.approx(gaps[1])


@pytest.mark.slow
def test_with_plenty_of_trials_a_centres_interval_is_near_students():
    biases = np.random.default_rng(1).normal(0.3, 0.3, 12)
    long = analysis.ForagingTask.flipping(0.1, 0.4, trials=8000)
    data = cohort("fq+bias", [{"bias": bias} for bias in biases], long)
    found = analysis.fit_by(
        data, model="fq+bias", hierarchical=True, fixed={"alpha": 0.13, "beta": 5.6}
    ).hierarchy
    expected = stats.ttest_1samp(biases, 0).confidence_interval()
    assert found.groups[0].intervals["bias"] == pytest.approx(tuple(expected), abs=0.03)
    assert found.spreads["bias"].sd == pytest.approx(biases.std(ddof=1), rel=0.2)


def test_shrinking_recovers_subjects_better_than_separate_fits():
    rng = np.random.default_rng(2)
    true = pd.DataFrame(
        {"alpha": rng.normal(0.7, 0.05, 16), "beta": rng.normal(1.6, 0.15, 16)}
        | {"phi": rng.normal(-2.2, 0.2, 16), "theta": rng.normal(3.3, 0.2, 16)}
    )
    data = cohort("dt", true.to_dict("records"))
    joint, apart = (
        (pd.DataFrame(analysis.fit_by(data, hierarchical=one).rows())[true.columns] - true).abs()
        for one in (True, False)
    )
    assert (joint.mean() < 0.8 * apart.mean()).all()


@pytest.mark.slow
def test_traces_with_similar_rates_are_marked_and_others_are_not():
    long = analysis.ForagingTask.flipping(0.1, 0.4)
    human, mouse = (
        analysis.fit_by(cohort(model, [{}] * 10, long), hierarchical=True)
        for model in ("dt_human", "dt")
    )
    assert "phi" in human.hierarchy.groups[0].not_identifiable
    assert any("too narrow" in note for note in human.notes)
    assert mouse.notes == ()


def test_a_fit_that_has_not_settled_says_so(monkeypatch):
    monkeypatch.setattr(posterior, "MAX_ROUNDS", 2)
    found = analysis.fit_by(cohort("fq", [{}] * 4), model="fq", hierarchical=True)
    assert "did not settle" in found.notes[0]


@pytest.mark.slow
def test_a_threshold_models_fit_does_not_depend_on_the_stimulus_unit():
    stimuli = np.random.default_rng(0).uniform(-4, 4, (2, 300))
    table = pd.concat(
        analysis.Schedule.of_stimuli(stimuli, n)
        .play("threshold_choice", {"sigma": 1.5 + n / 3})
        .choices(f"r{n}")
        .table()
        for n in range(5)
    )
    plain, scaled = (
        analysis.fit_by(one, model="threshold_choice", hierarchical=True)
        for one in (table, table.assign(stimulus=1000 * table["stimulus"]))
    )
    assert plain.notes == ()
    for name in ("sigma", "eta"):
        expected = 1000 * np.array(plain.hierarchy.groups[0].intervals[name])
        assert scaled.hierarchy.groups[0].intervals[name] == pytest.approx(expected, rel=0.02)


def test_a_subject_that_always_goes_one_way_does_not_spoil_the_rest():
    stuck = pd.DataFrame({"subject": "stuck", "choice": 1, "rewarded": [0, 0, 1] * 100})
    simulated = cohort("fq", [{"alpha": 0.4, "beta": 4}] * 6)
    data = [one.table()[["subject", "choice", "rewarded"]] for one in simulated]
    found = analysis.fit_by([*data, stuck], model="fq+bias", hierarchical=True)
    biases = [one.parameters["bias"] for one in found.fits]
    alone = [one.parameters["bias"] for one in analysis.fit_by(data, model="fq+bias").fits]
    assert biases[:-1] == pytest.approx(alone, abs=0.05)
    assert biases[-1] > 2
    assert not any("settle" in note for note in found.notes)
