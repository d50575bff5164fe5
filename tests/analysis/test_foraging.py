from dataclasses import replace

import numpy as np
import pytest

from rig import analysis
from rig.analysis import ForagingTask, Workers
from rig.analysis.paper.harvesting import inferred
from rig.errors import InputError
from rig.models import get_model
from rig.models.model import inverse_temperature
from tests.analysis.reference import REFERENCE, ours

EXACT = REFERENCE["exact"]


def steady(pair, trials):
    return ForagingTask([pair], (trials, trials), 1).draw(1)


def test_the_oracle_cycles_and_earns_its_exact_rate():
    run = steady((0.1, 0.4), 100).play("oracle")
    assert run.choice[:20].tolist() == EXACT["oracle_first_20_choices_0p1_0p4"]
    rate = EXACT["reward_per_trial_by_lean_period_0p1_0p4"]["5"]
    assert run.chance[50:].mean() == pytest.approx(rate, abs=1e-6)


@pytest.mark.parametrize(("pair", "period"), EXACT["oracle_lean_period"].items())
def test_the_oracle_visits_the_lean_side_at_its_exact_period(pair, period):
    run = steady(tuple(map(float, pair.strip("()").split(","))), 100).play("oracle")
    assert set(np.diff(np.flatnonzero(run.choice == 0))) == {period}


def test_visiting_the_lean_side_at_a_fixed_period_earns_the_exact_rate():
    def count(state, parameters, choice, reward):
        return (state + 1.0) * choice

    def drive(state, parameters, stimulus):
        return 1e9 * (parameters[0] - 0.5 - state)

    table = (inverse_temperature(1.0),)
    model = replace(get_model("random"), table=table, drive=drive, learn=count)
    for period, rate in EXACT["reward_per_trial_by_lean_period_0p1_0p4"].items():
        run = steady((0.1, 0.4), 100).play(model, {"beta": int(period) - 1})
        assert run.chance[-int(period) :].mean() == pytest.approx(rate, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "pair", "key", "error"),
    [
        ("alternate", (0.25, 0.25), "alternate_0p25_0p25", 1e-6),
        ("random", (0.25, 0.25), "random_0p25_0p25", 1e-3),
        ("random", (0.1, 0.4), "random_0p1_0p4", 1e-3),
    ],
)
def test_simple_foragers_earn_their_exact_rates(model, pair, key, error):
    run = steady(pair, 400_000).play(model)
    assert run.chance[2:].mean() == pytest.approx(EXACT[key], abs=error)
    assert run.rewarded.mean() == pytest.approx(EXACT[key], abs=3e-3)


def test_foragers_on_the_mouse_task_match_the_reference():
    policies = {k: v for k, v in REFERENCE["mouse_task"]["policies"].items() if "ib" not in k}
    for name, found in analysis.agents(policies, sessions=3000).items():
        for measure in ("reward_per_trial", "switch_rate"):
            reference, error = policies[name][measure], getattr(found, f"{measure}_se")
            allowed = 4 * np.hypot(reference["se"], error) + 1e-9
            assert getattr(found, measure) == pytest.approx(reference["mean"], abs=allowed), name
            assert error == pytest.approx(reference["sd"] / 3000**0.5, rel=0.1, abs=1e-7)


def test_foragers_in_the_human_game_match_the_reference():
    reference = REFERENCE["human_game_reward_per_trial"]
    for name, found in analysis.agents(reference, task=analysis.HUMAN_GAME, sessions=5000).items():
        assert found.reward_per_trial == pytest.approx(reference[name]["mean"], abs=0.002)


@pytest.mark.slow
def test_the_inference_agent_earns_and_infers_as_in_the_reference():
    run = analysis.MOUSE_TASK.draw(10).play("ib")
    reference = REFERENCE["mouse_task"]["policies"]["ib_beta10"]["reward_per_trial"]
    assert run.chance.mean() == pytest.approx(reference["mean"], abs=4 * reference["sd"] / 10**0.5)
    beliefs = np.mean([inferred(((0.9, 0.1), seed)) for seed in range(8)], axis=0)
    assert beliefs == pytest.approx(REFERENCE["ib_recovery"]["(0.9, 0.1)"], abs=0.06)


@pytest.mark.parametrize(("condition", "table"), REFERENCE["regret_per_1000_trials"].items())
def test_regret_matches_the_reference(condition, table):
    pair, block = condition.split("_block")
    schedule = ForagingTask.flipping(*map(float, pair.split(":")), int(block)).draw(300)
    assert schedule.oracle_rewards.mean() == pytest.approx(
        table["oracle_expected_rewards"], abs=0.1
    )
    for name, reference in list(table.items())[1:]:
        regret = schedule.play(name, ours(reference.get("params", {}))).regret()
        allowed = 4 * np.hypot(reference["se"], regret.std() / 300**0.5) + 0.05
        assert regret.mean() == pytest.approx(reference["regret"], abs=allowed), name


@pytest.mark.parametrize(("method", "slack"), [("cross-entropy", 1.0), ("paper", 4.0)])
def test_tuning_reaches_the_reference_regret(method, slack):
    found = analysis.tune("fq_wc", ForagingTask.flipping(0.1, 0.4), method=method, effort=0.2)
    best = REFERENCE["regret_per_1000_trials"]["0.1:0.4_block100"]["fq_wc"]["regret"]
    assert best - 1.0 < found.regret < best + slack


def test_without_baiting_a_side_pays_its_set_probability():
    run = ForagingTask([(0.1, 0.4)], (50_000, 50_000), 1, baited=False).draw(1).play("alternate")
    assert run.rewarded.mean() == pytest.approx(0.25, abs=0.01)


def test_agents_give_the_same_on_two_processes():
    def run(jobs):
        return analysis.agents(["dt"], sessions=150, seed=4, workers=Workers(jobs))

    assert run(1) == run(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ForagingTask([(0.1, 4.0)]), "from 0 to 1"),
        (lambda: ForagingTask(block_length=(9, 3)), "length"),
        (lambda: analysis.simulate(sessions=10**9), "sessions must be"),
        (lambda: analysis.agents(["threshold_choice"]), "stimulus"),
        (lambda: analysis.agents(["dt"], {"betta": 1}), "did you mean 'beta'"),
        (lambda: analysis.tune("oracle"), "no parameters"),
    ],
)
def test_a_simulation_that_cannot_run_says_why(call, message):
    with pytest.raises(InputError, match=message):
        call()
