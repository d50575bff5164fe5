"""Draws against their distributions, and history and schedules against values worked by hand."""

import math
from itertools import groupby
from statistics import mean, stdev

import pytest

from tests.task.bench import drawing, only_problem, play, rows, task_of, xs

T, F = True, False


def after(entries, outcomes):
    """x before each trial, and after the last."""
    given = iter([*outcomes, None])
    return xs(entries, len(outcomes) + 1, lambda _: next(given))


@pytest.mark.parametrize(
    ("draw", "its_mean", "its_sd", "low", "high"),
    [
        ("normal(3, 2)", 3, 2, -9, 15),
        ("normal(0, 1, 0, 9)", math.sqrt(2 / math.pi), math.sqrt(1 - 2 / math.pi), 0, 9),
        ("beta(2, 6)", 0.25, math.sqrt(12 / (64 * 9)), 0, 1),
        ("geometric(0.2)", 5, math.sqrt(0.8) / 0.2, 1, 150),
        ("poisson(8 Hz * 0.5 s)", 4, 2, 0, 40),
        ("poisson(400)", 400, 20, 280, 520),
        ("poisson(0)", 0, 0, 0, 0),
        ("item(choices([0, 1], 3, [1, 3]), 3)", 0.75, math.sqrt(3) / 4, 0, 1),
        ("exponential(2)", 2, 2, 0, 68),
        ("redrawn(uniform(0, 10), 2, 4)", 3, 2 / math.sqrt(12), 2, 4),
        ("redrawn(exponential(2), 1, 99)", 3, 2, 1, 99),
        ("clip(uniform(0, 2), 0, 1)", 0.75, math.sqrt(5 / 48), 0, 1),
    ],
)
def test_a_draw_has_its_distribution(draw, its_mean, its_sd, low, high):
    found = xs(f"x: {draw}", 3000)
    assert mean(found) == pytest.approx(its_mean, abs=4 * its_sd / math.sqrt(3000))
    assert stdev(found) == pytest.approx(its_sd, rel=0.08)
    assert low <= min(found) <= max(found) <= high


@pytest.mark.parametrize(
    ("text", "outcomes", "expected"),
    [
        ("median(trial * trial)", [T] * 4, [None, 1, 2.5, 4, 6.5]),
        ("highest(mod(trial, 3))", [T] * 4, [None, 1, 2, 2, 2]),
        ("lowest(trial, 2)", [T] * 3, [None, 1, 1, 2]),
        ("round(100 * sd(trial * trial))", [T] * 4, [None, None, 212, 404, 656]),
        ("round(100 * sd(trial * trial, 2))", [T] * 3, [None, None, 212, 354]),
        ("sin(90 deg * trial) + 2 * cos(90 deg * trial)", [T] * 3, [1, -2, -1, 2]),
        ("5 cm/s * 2 s / 1 mm", [], [100]),
        ("previous(trial, 0, 2)", [T] * 3, [0, 0, 1, 2]),
        (
            "sum([trial, 2]) + 10 * max([trial, 2]) + 100 * min([trial, 2])",
            [T] * 2,
            [123, 224, 235],
        ),
        ("item(replaced([5, 6], 2, previous(trial, none)), 2)", [T], [6, 1]),
        ("round(100 * probit(0.975))", [], [196]),
        ("median(trial * trial, 2)", [T] * 3, [None, 1, 2.5, 6.5]),
        ("percentile(trial, 75 %)", [T] * 3, [None, 1, 1.75, 2.5]),
        ("total(trial, where=good)", [T, F, T], [0, 1, 1, 4]),
        ("total(trial, since=not good)", [T, T, F, T], [0, 1, 3, 0, 4]),
        ("total(trial, per=mod(trial, 2))", [T] * 4, [0, 0, 1, 2, 4]),
        ("repeats(good)", [F, F, None, F, T], [0, 1, 2, 2, 3, 1]),
        ("mean(good == true)", [T, None, None], [None, 1, 1, 1]),
        ("mean(good == none)", [T, None], [None, 0, 0.5]),
        ("mean(otherwise(good == true, false))", [T, None], [None, 1, 0.5]),
        ("total(good == good)", [None, None], [0, 0, 0]),
        ("{running: {start: 1, next: x * 2, when: good, max: 5}}", [T, F, T, T], [1, 2, 2, 4, 5]),
    ],
)
def test_history(text, outcomes, expected):
    assert after(f"x: {text}", outcomes) == expected


def test_an_average_decays_and_flips():
    kept = math.exp(-1 / 8)
    first = 1 - kept / 2
    found = after("side: trial > 2\nx: average(good, 8, 0.5, flip=side)", [T, None, F])
    assert found == pytest.approx([0.5, first, 1 - first, (1 - first) * kept])


def lengths(settings, good=lambda _: True):
    found = xs(f"x: {{blocks: {{{settings}}}}}", 40, good)
    return [len(list(run)) for _, run in groupby(found)][:3]


def test_blocks_take_a_first_length_extra_trials_and_a_cut():
    assert lengths("length: 3, first: 7") == [7, 3, 3]
    assert lengths("length: 1, until: total(good) >= 4, extra: 2") == [6, 6, 6]
    assert lengths("length: 9, cut: streak(good) >= 4") == [4, 4, 4]


def test_an_avoided_item_is_never_taken():
    entries = "b: {blocks: {length: 1, draw: [1, 2, 3], into: x, avoid: x == 2}}"
    assert set(xs(entries, 60)) == {1, 3}


def test_a_session_value_holds_for_the_session_and_differs_between_seeds():
    task = task_of(drawing("x: level", "session: {level: 'uniform(0, 1)'}"))
    found = [{row["x"] for row in rows(task, 5, seed=seed)} for seed in range(4)]
    assert [len(each) for each in found] == [1] * 4
    assert len(set().union(*found)) == 4


def test_the_clock_session_values_and_helpers_in_the_tables(tmp_path):
    text = """
    session: {pause: "uniform(0.2 s, 0.4 s)"}
    trial: {_late: time > 1.5 s, late: _late}
    states:
      wait: {on: {left.in: rest}}
      rest: {record: {at: time}, after: {pause: end}}
    """
    run = play(tmp_path, text, [(1, "left"), (2, "left"), (3, "left")], until=4)
    assert list(run.trials.late) == [0, 0, 1]
    assert list(run.trials.at_s) == pytest.approx(run.entered("rest"))
    assert "_late" not in run.trials
    assert run.info["drawn"] == {"pause_s": run.trials.pause_s[0]}


def test_a_running_list_keeps_a_staircase_for_each_stimulus():
    entries = """
        which: 2 - mod(trial, 2)
        steps: {running: {start: [5, 5], next: "replaced(steps, which, x + (-1 if good else 1))"}}
        x: item(steps, which)
    """
    assert after(entries, [T, F, T, F, F]) == [5, 5, 4, 6, 3, 7]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("max(trial)", "highest(trial)"),
        ("sum(trial)", "total(trial)"),
        ("sum([left, right])", "a number is needed"),
        ("probit(1)", "clip("),
        ("z(0.5)", "probit()"),
        ("sin(trial)", "35 deg"),
        ("lognormal(0, 1)", "exp(normal("),
        ("poisson(40 Hz)", "a plain number is needed"),
        ("replaced([1, 2], 3, 0)", "has no item 3"),
    ],
)
def test_a_slip_with_a_function_is_told_what_to_write(text, hint):
    line, message = only_problem(drawing(f"x: {text}"))
    assert line == 2 and hint in message
