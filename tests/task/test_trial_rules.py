from collections import Counter
from itertools import groupby, pairwise
from statistics import fmean

import pytest
from scipy import stats

from rig.task.expressions.values import ProtocolFault
from rig.task.trial_sequence import TrialSequence
from tests.task.bench import drawing, install_schedules, only_problem, play, rows, task_of, xs


def blocks(settings, count, good=lambda values: True):
    """(item, length) of each whole block."""
    task = task_of(drawing(f"block: {{blocks: {{into: x, {settings}}}}}"))
    runs = groupby(rows(task, count, good), lambda row: (row["block"], row["x"]))
    found = [(number, item, len(list(trials))) for (number, item), trials in runs]
    assert [number for number, *_ in found] == list(range(1, len(found) + 1))
    return [each[1:] for each in found[:-1]]


def test_block_lengths_and_items_are_uniform_with_both_ends_included():
    counts = Counter(blocks("length: [2, 4], draw: [1, 2]", 6000))
    assert counts.keys() == {(item, length) for item in (1, 2) for length in (2, 3, 4)}
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize("length", ["left", "[left, right]", "2 s"])
def test_a_block_length_that_is_no_count_is_reported_once(length):
    text = drawing(f"block: {{blocks: {{into: x, length: {length}, draw: [1, 2]}}}}")
    assert "number is needed" in str(only_problem(text))


def order_of(order):
    return [item for item, _ in blocks(f"length: 1, draw: [1, 2, 3], order: {order}", 301)]


def test_block_orders():
    assert order_of("cycle") == [1, 2, 3] * 100
    assert len(set(pairwise(order_of("random")))) == 9
    assert set(pairwise(order_of("different"))) == {(1, 2), (1, 3), (2, 1), (2, 3), (3, 1), (3, 2)}
    dealt = order_of("shuffled")
    decks = {tuple(dealt[n : n + 3]) for n in range(0, 300, 3)}
    assert len(decks) == 6 and all(sorted(deck) == [1, 2, 3] for deck in decks)


def test_criterion_needs_the_least_length_and_sees_only_its_own_block():
    outcomes = iter("1111" + "0101110" + "0" * 9)
    settings = 'length: 2, draw: [1], until: "recent(good, 3) == 1"'
    # Had the first block's three hits counted, the second would have ended sooner.
    assert blocks(settings, 20, lambda _: next(outcomes) == "1") == [(1, 3), (1, 7)]
    assert blocks("length: 5, draw: [1], until: good", 11) == [(1, 5), (1, 5)]


BAIT = "x: {bait: {probability: 0.2, collected: good}}"


@pytest.mark.parametrize("every", [1, 2, 5])
def test_bait_waits_until_collected_and_does_not_stack(every):
    visits = iter(range(1, 10**6))
    baited = xs(BAIT, 3000 * every, lambda _: next(visits) % every == 0)
    assert fmean(baited[every - 1 :: every]) == pytest.approx(1 - 0.8**every, abs=0.025)


def test_bait_is_emptied_after_a_break_and_an_undecided_trial_leaves_no_trace():
    schedule = TrialSequence(task_of(drawing(BAIT.replace("0.2", "1 if trial == 1 else 0"))), 1)
    schedule.settle(schedule.draw(1))
    assert [schedule.draw(number).values["x"] for number in (2, 3)] == [True, True]
    schedule.forget()
    assert schedule.draw(4).values["x"] is False


@pytest.mark.parametrize(
    ("settings", "outcomes", "expected"),
    [
        ("down: 1 s, up: 3 s", "111-001", [5, 4, 3, 3, 3, 6, 8]),
        ("down: 1 s, up: 1 s, run: 2", "1011-11", [5, 5, 6, 6, 5, 5, 5]),
        ("down: 0.1, up: 0.2, scale: log", "101", [5, 5 * 10**-0.1, 5 * 10**0.1]),
    ],
)
def test_staircase_steps_within_its_limits(settings, outcomes, expected):
    entry = f"x: {{staircase: {{start: 5 s, min: 3 s, max: 8 s, correct: good, {settings}}}}}"
    given = iter({"1": True, "0": False, "-": None}[each] for each in outcomes)
    assert xs(entry, len(outcomes), lambda _: next(given)) == pytest.approx(expected)


PLUGINS = """
import numpy

class Against:
    choices = ("left", "right")
    def __init__(self): self.side = "left"
    def draw(self, random): return self.side
    def settle(self, values): self.side = "right" if values["choice"] == "left" else "left"

class Wait:
    unit = "s"
    def draw(self, random, most): return numpy.float64(random.uniform(0, most))

class Flag:
    choices = (True, False)
    def draw(self, random): return True

class Fragile:
    def draw(self, random, n): return {1: 1.0, 2: float("nan")}[n]

class Furlongs:
    unit = "furlong"
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    points = {name.lower(): f"our_lab:{name}" for name in ("Against", "Wait", "Flag", "Fragile")}
    points |= {"furlongs": "our_lab:Furlongs", "gone": "our_lab:Gone"}
    install_schedules(tmp_path, monkeypatch, "our_lab", PLUGINS, points)


def test_installed_schedule_shapes_trials_from_their_outcomes(installed, tmp_path):
    text = """
    trial:
      side: {plugin: {name: against}}
      pays: {plugin: {name: flag}}
    states:
      wait: {light: [side], on: {left.in: a, right.in: b}}
      a: {record: {choice: left}, water: {port: left, volume: 2 uL, if: pays}, then: end}
      b: {record: {choice: right}, then: end}
    """
    run = play(tmp_path, text, [(0.5, "left"), (1, "left"), (1.5, "right"), (2, "right")])
    assert list(run.trials.side) == ["left", "right", "right", "left"]
    assert (len(run.ons("PWM3")), run.ons("Valve1")) == (2, [0.5, 1])


def test_installed_schedule_gets_base_units_and_draws_by_the_seed(installed):
    entry = "x: {plugin: {name: wait, settings: {most: 500 ms}}}"
    drawn = xs(entry, 100)
    assert drawn == xs(entry, 100) != xs(entry, 100, seed=2)
    assert 0.45 < max(drawn) <= 0.5 and {type(each) for each in drawn} == {float}
    assert task_of(drawing(entry)).columns["x"] == "x_s"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("name: agianst", "did you mean 'against'"),
        ("name: gone", "AttributeError"),
        ("name: furlongs", "its `unit` is one of"),
        ("name: wait, settings: {moost: 1 s}", "unexpected keyword argument 'moost'"),
    ],
)
def test_check_finds_a_schedule_that_cannot_run(installed, settings, cause):
    line, message = only_problem(drawing(f"x: {{plugin: {{{settings}}}}}"))
    assert line == 2 and cause in message


@pytest.mark.parametrize(("n", "cause"), [("trial", "gave nan"), ("trial * trial", "KeyError")])
def test_schedule_that_fails_later_is_a_fault_at_its_line(installed, n, cause):
    with pytest.raises(ProtocolFault, match=f"test.yaml:2: .*{cause}.*in trial 2"):
        xs(f"x: {{plugin: {{name: fragile, settings: {{n: {n}}}}}}}", 3)
