from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rig import analysis
from rig.analysis import ForagingTask, Layout
from rig.analysis.fits import optimise
from rig.errors import InputError
from rig.models import Chooser, all_models, get_model
from tests.analysis.reference import REFERENCE, ours

WORKED, REAL = REFERENCE["worked_example"], REFERENCE["real_data"]
TABLE = pd.DataFrame({"choice": WORKED["choices"], "rewarded": WORKED["rewards"]})
FLIPPING = ForagingTask.flipping(0.1, 0.4)
DATA = Path(__file__).parents[4] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="other labs' recordings are not here")


@pytest.mark.parametrize(("name", "example"), WORKED["models"].items())
def test_compiled_models_match_the_worked_example(name, example):
    values = ours(example["params"])
    found = analysis.p_right(TABLE, name, values)
    assert found == pytest.approx(example["p_right"], abs=1e-6)
    assert analysis.auc(found, TABLE["choice"]) == pytest.approx(example["auc"], abs=1e-6)
    height = analysis.log_likelihood(TABLE, name, values)
    assert height == pytest.approx(example["log_likelihood"], abs=1e-6)


def test_the_likelihoods_gradient_matches_the_worked_example():
    example = WORKED["models"]["dt_mouse"]
    values = ours(example["params"])
    for name, slope in ours(example["gradient_of_log_likelihood"]).items():
        up, down = (
            analysis.log_likelihood(TABLE, "dt", values | {name: values[name] + step})
            for step in (1e-5, -1e-5)
        )
        assert (up - down) / 2e-5 == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize(("name", "example"), REFERENCE["threshold_example"]["models"].items())
def test_threshold_likelihoods_match_the_worked_example(name, example):
    given = REFERENCE["threshold_example"]
    table = pd.DataFrame({"stimulus": given["stimulus"], "choice": np.equal(given["choices"], 1)})
    table = table.assign(rewarded=table["choice"] == (table["stimulus"] > 0)).astype(float)
    model = "threshold_reward" if name.startswith("model1") else "threshold_choice"
    values = {"sigma": 2, "eta": -0.3, "rho": example["retention"]}
    height = analysis.log_likelihood(table, model, values)
    assert height == pytest.approx(example["log_likelihood"], abs=1e-6)


@pytest.mark.slow
def test_the_compiled_inference_agent_is_the_plain_one():
    chooser, plain = Chooser("ib"), []
    for choice, reward in TABLE.to_numpy().tolist():
        plain.append(chooser.p_right())
        chooser.update(choice, reward)
    assert analysis.p_right(TABLE, "ib") == pytest.approx(plain, abs=1e-9)


def test_the_state_starts_afresh_in_each_session():
    twice = pd.concat([TABLE.assign(session="a"), TABLE.assign(session="b")])
    assert analysis.log_likelihood(twice) == pytest.approx(2 * analysis.log_likelihood(TABLE))


def test_the_likelihood_stays_finite_where_log_odds_are_huge():
    assert -1e12 < analysis.log_likelihood(TABLE, "dt", {"beta": 1000, "phi": 1e4}) < -1e5


@pytest.mark.slow
def test_no_fit_of_200_is_worse_than_the_truth_or_a_nested_model():
    rng = np.random.default_rng(0)
    names = ["alpha", "beta", "phi", "theta", "tau_f", "tau_s"]
    for seed in range(200):
        anything = dict(zip(names, rng.random(6) * [1, 4, -4, 4, 1, 1], strict=True))
        slow = {
            "beta": 3,
            "phi": 0.2,
            "theta": 0.5,
            "tau_f": 0.4,
            "tau_s": rng.uniform(0.005, 0.02),
        }
        true = [{}, get_model("dt_human").values(), anything, slow][seed % 4]
        data = analysis.simulate("dt", true, FLIPPING, seed=seed)
        dt, fq_wc, fq = (analysis.fit(data, name) for name in ("dt", "fq_wc", "fq"))
        assert dt.log_likelihood >= analysis.log_likelihood(data, "dt", true), seed
        assert dt.log_likelihood + 2e-6 >= fq_wc.log_likelihood + 1e-6 >= fq.log_likelihood, seed
        assert dt.parameters["tau_f"] >= dt.parameters["tau_s"]


@pytest.mark.parametrize(
    "name", [name for name, one in all_models().items() if one.compared and name != "dt"]
)
def test_every_model_fits_its_own_choices_at_least_as_well_as_the_truth(name):
    assert analysis.recover(name, repeats=3).gain.min() >= 0


def test_standard_errors_and_bootstrap_intervals_match_the_spread_of_repeated_fits():
    spread = analysis.recover("fq", {"alpha": 0.4, "beta": 3}, repeats=150).fitted.std()
    data = analysis.simulate("fq", {"alpha": 0.4, "beta": 3}, FLIPPING)
    found = analysis.fit(data, "fq", bootstrap=150)
    for name in ("alpha", "beta", "lag1_reward"):
        assert found.standard_errors[name] == pytest.approx(spread[name], rel=0.3)
        assert np.ptp(found.intervals[name]) / 3.92 == pytest.approx(spread[name], rel=0.3)


def test_traces_that_trade_off_are_named_and_the_lag_weights_still_hold():
    found = analysis.fit(analysis.simulate("dt_human", task=FLIPPING, sessions=2, seed=1))
    assert {"phi", "theta"} <= set(found.not_identifiable)
    assert "lag weights" in found.notes[0]
    error = found.standard_errors["lag1_choice"]
    assert error < 0.25
    assert found.lag_weights["choice"][0] == pytest.approx(-2.033, abs=3 * error)


def test_a_sample_for_the_starts_finds_the_same_peak(monkeypatch):
    data = analysis.simulate(sessions=12)
    whole = analysis.fit(data)
    monkeypatch.setattr(optimise, "SAMPLE_TRIALS", 3000)
    assert analysis.fit(data).log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-3)
    assert whole.not_identifiable == ()


def test_a_fixed_parameter_stays_and_gives_the_nested_fit():
    data = analysis.simulate(seed=3)
    found = analysis.fit(data, fixed={"Theta": 0, "tau_s": 0.9})
    assert (found.parameters["theta"], found.parameters["tau_s"]) == (0, 0.9)
    assert found.log_likelihood == pytest.approx(analysis.fit(data, "fq_wc").log_likelihood)


def test_the_papers_random_search_ends_a_little_short():
    data = analysis.simulate(task=FLIPPING)
    searched = analysis.fit(data, method="random-search")
    assert 0 < analysis.fit(data).log_likelihood - searched.log_likelihood < 15


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_a_threshold_fit_does_not_depend_on_the_stimulus_unit(scale):
    stimuli = np.random.default_rng(0).uniform(-4, 4, (4, 300))
    table = analysis.Schedule.of_stimuli(stimuli).play("threshold_choice").choices().table()
    plain = analysis.fit(table, "threshold_choice")
    scaled = analysis.fit(table.assign(stimulus=table["stimulus"] * scale), "threshold_choice")
    assert scaled.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-4)
    assert scaled.parameters["sigma"] == pytest.approx(plain.parameters["sigma"] * scale, rel=1e-3)


@pytest.mark.parametrize("choice", [[1] * 60, [0, 1] * 30])
@pytest.mark.parametrize("rewarded", [0, 1])
def test_choices_that_say_nothing_of_learning_are_fitted_with_a_warning(choice, rewarded):
    found = analysis.fit(pd.DataFrame({"choice": choice, "rewarded": rewarded}))
    assert found.not_identifiable
    assert found.log_likelihood > -1.5


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        (TABLE.head(3), "dt", "needs 10 trials"),
        (TABLE.assign(choice=None), "dt", "no trial with a left or right choice"),
        (TABLE, "oracle", "no likelihood"),
        (TABLE, "threshold_choice", "have no stimulus"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(data, model, message):
    with pytest.raises(InputError, match=message):
        analysis.fit(data, model)


@needs_data
def test_real_mice_are_fitted_and_predicted_as_well_as_in_the_reference():
    columns = {"choice": "animal_response", "rewarded": "rewarded_historyL+rewarded_historyR"}
    path = DATA / "foraging_aind" / "aind_trials.csv"
    mice, reference = analysis.read_choices(path, Layout(columns, {"none": 2})), REAL["aind"]
    assert len(mice) == reference["n_trials"]
    height = analysis.log_likelihood(mice)
    assert height == pytest.approx(reference["paper_mouse_params_log_likelihood"], abs=1e-4)
    scores = analysis.compare(mice, ["dt", "fq_wc", "fq"], folds=7).models
    for name, key in (("dt", "DT"), ("fq_wc", "FQWC"), ("fq", "FQ")):
        height = analysis.fit(mice, name).log_likelihood
        assert height >= reference["full_fit"][key]["log_likelihood"] - 1e-4
        # In three folds the reference for F-Q W/C sits on a lower peak of the training likelihood,
        # which happens to predict a little better than the highest one.
        short, auc_short = (1.1e-3, 4e-3) if name == "fq_wc" else (5e-5, 5e-4)
        held_out = reference["leave_one_session_out"][key]
        assert scores[name].held_out_log_likelihood >= held_out["ll_per_trial"] - short
        assert scores[name].auc >= held_out["auc"] - auc_short


@needs_data
def test_the_real_rat_is_fitted_as_in_the_reference():
    columns = {"choice": "y", "rewarded": "correct", "stimulus": "s1-s2"}
    layout = Layout(columns, {"left": 1, "right": 2})
    rat = analysis.read_choices(DATA / "perceptual" / "rat_W053.csv", layout)
    for key, model, fixed in (
        ("no_history", "threshold_fixed", {}),
        ("model1", "threshold_reward", {}),
        ("model2", "threshold_choice", {}),
        ("model1_one_back", "threshold_reward", {"rho": 0}),
        ("model2_one_back", "threshold_choice", {"rho": 0}),
    ):
        found, reference = analysis.fit(rat, model, fixed=fixed), REAL["rat_W053"][key]
        assert found.log_likelihood == pytest.approx(reference["log_likelihood"], abs=0.006)
        assert found.parameters["sigma"] == pytest.approx(reference["sigma"], abs=1e-4)
        assert found.parameters.get("eta", 0) == pytest.approx(reference["eta"], abs=1e-5)
