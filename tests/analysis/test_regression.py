import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from rig import analysis
from rig.analysis import ForagingTask
from rig.analysis.regression import design_of
from rig.errors import InputError
from tests.analysis.reference import REFERENCE

HISTORY = REFERENCE["history_regression"]


@pytest.mark.parametrize("name", ["dt_mouse", "dt_human"])
def test_exact_lag_weights_match_the_reference(name):
    found = analysis.lag_weights(name)
    assert found["reward"] == pytest.approx(HISTORY[name]["exact_reward"], abs=1e-6)
    assert found["choice"] == pytest.approx(HISTORY[name]["exact_choice"], abs=1e-6)


def test_the_regression_on_the_dt_mouse_matches_the_reference():
    found, reference = analysis.regress(analysis.simulate(sessions=200)), HISTORY["dt_mouse"]
    for name in ("reward", "choice"):
        assert found.weights[name] == pytest.approx(reference["fit_10_lags"][name], abs=0.07)
    largest = max(errors.max() for errors in found.standard_errors.values())
    assert largest == pytest.approx(reference["fit_10_lags"]["max_se"] * 2.5**0.5, rel=0.05)


def test_recovered_lag_weights_tell_the_true_model_from_another():
    data = analysis.simulate(sessions=20)
    assert analysis.recovered_lag_weights(data)["z"].abs().max() < 3.5
    assert analysis.recovered_lag_weights(data, "dt_human")["z"].abs().max() > 10


def test_history_does_not_reach_across_sessions():
    table = pd.DataFrame(
        {"session": [*"aaabbb"], "choice": [1, 0, 1, 0, 0, 1], "rewarded": [1, 1, 0, 0, 1, 0]}
    )
    design, rows = design_of(analysis.read_choices(table), 2)
    assert rows.tolist() == [2, 5]
    assert design.tolist() == [[1, -1, 1, 0, 1], [1, -1, 0, 0, 0]]


@pytest.mark.filterwarnings("ignore:.*penalty")
@pytest.mark.parametrize(("extended", "l1_ratio"), [(False, 1.0), (False, 0.0), (True, 0.5)])
def test_the_elastic_net_agrees_with_scikit_learn(extended, l1_ratio):
    data = analysis.simulate()
    found = analysis.regress(data, 3, extended=extended, penalty=0.01, l1_ratio=l1_ratio)
    design, rows = design_of(data, 3, extended)
    peer = LogisticRegression(
        C=1 / (0.01 * len(rows)), l1_ratio=l1_ratio, solver="saga", tol=1e-8, max_iter=10_000
    )
    if peer.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
        peer.set_params(penalty="elasticnet")
    sds = design[:, 1:].std(0)
    expected = peer.fit(design[:, 1:] / sds, data.choice[rows]).coef_[0] / sds
    assert np.concatenate([*found.weights.values()]) == pytest.approx(expected, abs=2e-3)


def test_strict_alternation_is_put_down_to_past_choices_and_not_to_rewards():
    data = analysis.simulate("oracle", task=ForagingTask.flipping(0.4, 0.6))
    found = analysis.regress(data, penalty="cv")
    assert np.abs(found.weights["reward"]).max() < 0.1
    assert found.weights["choice"][0] < -2


def test_cross_validation_keeps_real_weights_and_drops_noise():
    noise = analysis.regress(analysis.simulate("random", sessions=5), penalty="cv")
    real = analysis.regress(analysis.simulate("dt", sessions=5), penalty="cv")
    assert np.median(np.abs(noise.weights["choice"])) == 0
    assert np.abs(noise.weights["choice"]).max() < 0.15
    assert real.weights["choice"][0] == pytest.approx(-2.5, abs=0.3)


def test_the_oracle_needs_a_penalty_and_then_peaks_five_trials_back():
    data = analysis.simulate(
        "oracle", task=ForagingTask([(0.1, 0.4), (0.4, 0.1)], (300, 300), 1), sessions=6
    )
    with pytest.raises(InputError, match="--penalty cv"):
        analysis.regress(data)
    assert np.argmax(analysis.regress(data, 8, penalty="cv").weights["choice"]) == 4


def test_the_extended_regression_refuses_to_run_unpenalised():
    with pytest.raises(InputError, match="collinear"):
        analysis.regress(analysis.simulate(), extended=True, penalty=0.0)
