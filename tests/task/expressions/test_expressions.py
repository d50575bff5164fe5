import re
from collections import Counter
from statistics import correlation, fmean

import numpy as np
import pytest
from scipy import stats

from rig.errors import InputError
from rig.task.expressions.values import ProtocolFault
from tests.task.bench import WAIT, drawing, only_problem, rows, task_of, xs

N = 4000


def value_of(expression):
    task = task_of(drawing(f'x: "{expression}"', "labels: [easy, hard]"))
    return rows(task, 1)[0]["x"], task.columns["x"]


@pytest.mark.parametrize(
    ("expression", "value", "column"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5, "x"),
        ("0.1 + 0.2 == 0.3", True, "x"),
        ("200ms + 0.3 s", 0.5, "x_s"),
        ("2 µL * 150 %", 3, "x_ul"),
        ("1 / 20 Hz", 0.05, "x_s"),
        ("20 Hz * 2 s", 40, "x"),
        ("1 min / 1 s", 60, "x"),
        ("−2 mm", -2, "x_mm"),
        ("1e-3", 0.001, "x"),
        ("007", "007", "x"),
        ("'odour A'", "odour A", "x"),
        ("easy if 1 < trial + 1 <= 2 else hard", "easy", "x"),
        ("left in [left, right] and not no", True, "x"),
        ("center not in [left, right]", True, "x"),
        ("true + true", 2, "x"),
        ("none + 1", None, "x"),
        ("mean(good) > 0 or mean(good) <= 0", False, "x"),
        ("otherwise(mean(good), 0.5)", 0.5, "x"),
        ("min(3 s, 2 s, 5 s) + max(1 s, 2 s) + abs(-1 s)", 5, "x_s"),
        ("[round(2.5), floor(-0.5), ceil(0.1), mod(7, 4)]", [3, -1, 1, 3], "x"),
        ("mod(0.3 s, 0.1 s)", 0, "x_s"),
        ("log(exp(2)) + sqrt(9) + power(2, 3)", 13, "x"),
        ("item([4 uL, 5 uL], size([1, 1]))", 5, "x_ul"),
        ("choice([7,7,7], [1,1,2])", 7, "x"),
    ],
)
def test_expression_gives_its_value_and_its_column_takes_the_unit(expression, value, column):
    assert value_of(expression) == (value, column)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1 s + 1 uL", "a time and a volume are mixed"),
        ("1 s * 1 s", "cannot be multiplied"),
        ("uniform(1, 2 s)", "needs a unit"),
        ("max(0,5, 1)", "comma"),
        ("trial = 1", "compare with =="),
        ("trial % 2", r"mod\(a, b\)"),
        ("1 if trial > 2", "if CONDITION else"),
        ("1 / 0", "division by zero"),
        ("log(0)", "outside the range"),
        ("power(10, 300)", "larger than the limit"),
        ("9 ** 9 ** 9", "the operators are"),
        ("[1, 2][1]", r"item\(list, position\)"),
        ("item([1, 2], integer(1, 3))", "no item 3"),
        ("chance(1.2)", "at most 1"),
        ("choice([1, 2], [1])", "one weight for each"),
        ("choice([])", "empty list"),
        ("x + 1", r"from itself; previous\(x"),
        ("good", r"previous\(good, DEFAULT\)"),
        ("first(left.in)", "under 'record' or 'measure'"),
        ("chance(recent(good, 5))", "has no value, in the first trial"),
        ("total(good) / total(not good)", "division by zero, in the first trial"),
        ("__import__('os')", "unknown function"),
        ("left.__class__", "is an event"),
        ("lambda: 1", "no meaning"),
        ("[n for n in [1]]", "cannot read"),
        ("[previous(x, []), previous(x, [])]", "at most two deep"),
        pytest.param("1 + " * 300 + "1", "1000 characters", id="long"),
        pytest.param("-" * 40 + "1", "30 levels", id="deep"),
        pytest.param("(" * 400 + "1" + ")" * 400, "cannot read", id="brackets"),
    ],
)
def test_bad_expression_is_refused_at_its_line(expression, cause):
    line, message = only_problem(drawing(f'x: "{expression}"'))
    assert line == 2 and re.search(cause, message), message


def test_nested_chains_of_comparisons_work_out_each_side_once():
    expression = "trial"
    for _ in range(29):  # twice each would be half a billion steps
        expression = f"(0 < {expression} < 2)"
    assert value_of(expression)[0] is True


def test_lists_cannot_multiply_from_entry_to_entry():
    ten = ", ".join(["{0}"] * 10)
    text = f"a: [{', '.join('1' * 200)}]\nx: [{ten.format('a')}]"
    assert "limited to 1000 values" in only_problem(drawing(text))[1]


def test_failure_in_a_later_trial_names_the_line_and_the_trial():
    with pytest.raises(ProtocolFault, match=r"^test.yaml:2: division by zero, in trial 3$"):
        xs("x: 1 / (3 - trial)", 5)


# Draws. The seed is fixed, so these cannot fail by chance.


def test_uniform_times_are_uniform_and_on_the_boards_cycle():
    drawn = xs("x: uniform(0.2 s, 0.4 s)", N)
    assert stats.kstest(drawn, stats.uniform(0.2, 0.2).cdf).pvalue > 0.01
    assert all(value == round(value, 4) and 0.2 <= value <= 0.4 for value in drawn)


def test_exponential_is_truncated_and_not_clipped():
    drawn = xs("x: exponential(2 s, 1 s, 4 s)", N)
    assert stats.kstest(drawn, stats.truncexpon(1.5, 1, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("entry", "shares"),
    [
        ("integer(-1, 2)", dict.fromkeys([-1, 0, 1, 2], 0.25)),
        ("chance(30 %)", {True: 0.3, False: 0.7}),
        ("choice([left, right])", {"left": 0.5, "right": 0.5}),
        ("choice([1, 2, 3, 4], [0, 1, 3, 0])", {2: 0.25, 3: 0.75}),
    ],
)
def test_each_outcome_comes_with_its_share(entry, shares):
    counts = Counter(xs(f"x: {entry}", N))
    assert counts.keys() == shares.keys()
    expected = [N * share for share in shares.values()]
    assert stats.chisquare([counts[each] for each in shares], expected).pvalue > 0.01


def test_each_shuffled_deck_is_balanced_and_every_order_is_as_likely():
    decks = np.reshape(xs("x: shuffled([1, 2], 2)", N), (-1, 4))
    orders = Counter(map(tuple, decks))
    assert {tuple(sorted(order)) for order in orders} == {(1, 1, 2, 2)}
    assert len(orders) == 6 and stats.chisquare(list(orders.values())).pvalue > 0.01


def test_draws_are_independent_of_each_other_and_of_the_last_trial():
    a, b = zip(*xs('x: "[uniform(0, 1), uniform(0, 1)]"', N), strict=True)
    assert abs(correlation(a, b)) < 0.05 and abs(correlation(a[1:], a[:-1])) < 0.05


def test_draw_depends_on_the_seed_but_not_on_outcomes_or_other_draws():
    alone = xs("x: uniform(0, 1)", 20)
    beside = xs("y: chance(0.5)\nx: uniform(0, 1) + 0 * y", 20, lambda values: values["y"])
    assert alone == beside != xs("x: uniform(0, 1)", 20, seed=2)


# History

OUTCOMES = [True, True, False, None, True, False, False]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("previous(good, false)", [False, True, True, False, False, True, False]),
        ("total(good)", [0, 1, 2, 2, 2, 3, 3]),
        ("total(good, 2)", [0, 1, 2, 1, 1, 1, 1]),
        ("mean(good)", [None, 1, 1, 2 / 3, 2 / 3, 0.75, 0.6]),
        ("mean(good, 3)", [None, 1, 1, 2 / 3, 2 / 3, 2 / 3, 1 / 3]),
        ("recent(good, 3)", [None, None, None, 2 / 3, 2 / 3, 2 / 3, 1 / 3]),
        ("streak(good)", [0, 1, 2, 0, 0, 1, 0]),
        ("previous(x, 1) * 2", [2, 4, 8, 16, 32, 64, 128]),
    ],
)
def test_history_looks_at_earlier_trials_that_had_a_value(entry, expected):
    outcomes = iter(OUTCOMES)
    assert xs(f"x: {entry}", 7, lambda _: next(outcomes)) == pytest.approx(expected)


def test_window_slides_beyond_the_values_that_are_kept():
    assert xs("x: mean(trial, 1000)", 1201)[-1] == fmean(range(201, 1201))


def test_share_equal_to_its_criterion_meets_it():
    assert xs("x: recent(0.7, 10) >= 70 %", 11)[-1] is True


# Parameters

PARAMETERS = f"""
parameters:
  reward: {{default: 2 uL, min: 1 uL, max: 5 uL}}
  pair: {{default: [0.1, 0.4], max: 1}}
  side: {{default: left, choices: [left, right]}}
  mode: {{default: easy, choices: [easy, hard]}}
  cohort: 007
  laser_on: no
  réponse: 3
measure: {{a: reward, b: pair, c: side, d: mode, e: cohort, f: laser_on, g: réponse}}
{WAIT}"""


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("reward", "3µl", 3),
        ("pair", "[0.2,50%]", [0.2, 0.5]),
        ("side", "right", "right"),
        ("mode", "hard", "hard"),
        ("cohort", "B 12", "B 12"),
        ("laser_on", "True", True),
        ("réponse", "1e-3", 0.001),
    ],
)
def test_parameter_can_be_set_and_its_text_sets_it_again(name, text, value):
    parameter = task_of(PARAMETERS, {name: text}).parameters[name]
    assert parameter.value == value
    assert task_of(PARAMETERS, {name: parameter.text}).parameters[name].value == value


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("reward", "3", "needs a unit"),
        ("reward", "6 uL", "at most 5"),
        ("reward", "2,5 uL", "comma"),
        ("rewrad", "3 uL", "did you mean 'reward'"),
        ("pair", "[0.2, 2]", "at most 1"),
        ("pair", "0.2", "a list is needed"),
        ("side", "center", "not among the choices"),
        ("mode", "hrad", "did you mean 'hard'"),
        ("laser_on", "1", "true or false"),
        ("réponse", "true", "a plain number is needed"),
        ("stop.trials", "2.5", "a whole number"),
        ("stop.trials", "yes", "a plain number is needed"),
        ("stop.water", "none", "has no value"),
        ("stop.water", "none + 1", "has no value"),
        ("stop.duration", "90", "needs a unit"),
    ],
)
def test_bad_setting_is_the_users_mistake_and_not_the_files(name, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        task_of(PARAMETERS, {name: text})
    assert "test.yaml" not in str(caught.value)


def test_limits_have_safe_defaults_and_a_setting_wins_over_the_protocol():
    stop = task_of(WAIT).stop
    assert (stop.idle_s, stop.trials, stop.duration_s, stop.water_ul) == (None, None, 7200, 2000)
    changes = {"stop.idle": "none", "stop.trials": "7", "stop.water": "1mL"}
    stop = task_of(WAIT + "stop: {idle: 1 min, trials: 3}", changes).stop
    assert (stop.idle_s, stop.trials, stop.water_ul) == (None, 7, 1000)
