"""Each shipped protocol's contingencies, from a virtual subject's tables and the board's pins."""

import itertools

import numpy as np
import pytest
from scipy import stats

from rig import shipped
from rig.boards.profiles import NAMED_BOARDS
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from rig.task.trial_sequence import TrialSequence
from tests.task.bench import Watched, scripted

NAMES = sorted(path.stem for path in shipped.PROTOCOLS.glob("*.yaml"))
NO_LIMITS = {"stop.duration": "100 h", "stop.water": "1000 mL"}
PORTS = {"left": 1, "center": 2, "arena": 2, "right": 3}


def run_of(folder, name, trials, settings=(), board=None, **animal):
    task = load_task(name, None, {**NO_LIMITS, "stop.trials": str(trials), **dict(settings)})
    file = load_animal(task.protocol.default("mouse", "dt"))
    file = file.model_copy(update={"thirst": None, "patience": None, **animal})
    run = Watched(with_animal(task, file, 1, board=board), folder / name)
    assert (len(run.trials), run.info["end_reason"]) == (trials, "trials")
    return run


def per_trial(run, times):
    """How many of these times fall in each trial."""
    trial = np.searchsorted(run.trials.start_s.round(4), times, side="right") - 1
    return np.bincount(trial, minlength=len(run.trials)).tolist()


def assert_paid_as_recorded(run):
    """A valve opened once if the trial says so, on the side chosen, as the nose went in."""
    trials = run.trials
    for side in trials.choice.unique():
        opened = run.ons(f"Valve{PORTS[side]}")
        assert per_trial(run, opened) == list((trials.choice == side) & (trials.rewarded == 1))
        assert set(opened) <= set(run.ons(f"Port{PORTS[side]}"))
    assert sum(run.delivered_ul.values()) == pytest.approx(trials.water_ul.sum(), rel=0.01)


def lengths(run, state):
    visits = run.states[run.states.state == state]
    return (visits.end_s - visits.start_s).round(4)


@pytest.mark.parametrize("board", NAMED_BOARDS)
def test_every_protocol_fits_every_board_and_each_kind_runs_on_it(board, tmp_path):
    for name in NAMES:
        if len(load_task(name, board=board).protocol.sources) == 1:
            assert run_of(tmp_path, name, 3, board=board).trials.trial.tolist() == [1, 2, 3]


def test_free_water_pays_any_port_for_twenty_trials(tmp_path):
    run = Watched(with_animal(load_task("free_water"), load_animal("naive"), 1), tmp_path / "s")
    assert run.trials.water_ul.tolist() == [2] * 20 and run.trials.choice.nunique() == 3
    assert_paid_as_recorded(run)


def test_follow_light_pays_only_the_lit_port(tmp_path):
    run = run_of(tmp_path, "follow_light", 120, stray_pokes=0.3)
    trials = run.trials
    for port in ("left", "center", "right"):
        assert per_trial(run, run.ons(f"PWM{PORTS[port]}")) == list(trials.lit == port)
        assert (trials.lit == port).sum() == 40
    assert list(trials.rewarded) == list(trials.correct) == list(trials.choice == trials.lit)
    assert 0.5 < trials.correct.mean() < 0.9
    assert np.allclose(trials.accuracy, trials.correct.rolling(50, min_periods=1).mean())
    assert_paid_as_recorded(run)


def test_vi_keeps_baits_times_holds_and_measures_reactions(tmp_path):
    run = run_of(tmp_path, "vi", 800)
    trials = run.trials
    assert_paid_as_recorded(run)
    for side in ("left", "right"):
        baited, chosen = trials[f"baited_{side}"] == 1, trials.choice == side
        assert trials.rewarded[chosen].equals(baited[chosen].astype(int))
        left_over = (baited & ~chosen).shift(fill_value=False)
        assert baited[left_over].all()
        fresh = trials[f"p_{side}"][~left_over]
        assert abs(baited[~left_over].sum() - fresh.sum()) < 3 * (fresh * (1 - fresh)).sum() ** 0.5
    holds = lengths(run, "hold_still").groupby(run.states.trial)
    assert np.allclose(holds.last(), trials.hold_s) and holds.size().max() > 1
    assert trials.hold_s.between(0.2, 0.4).all()
    # From the pins: the sides light up only while the nose is in the centre.
    edges, lit = np.array(run.pin("Port2")), np.array(run.ons("PWM1"))
    leaving = np.searchsorted(edges[:, 0], lit)
    assert not edges[leaving, 1].any()
    chosen_at = np.array([time_s for time_s, value in run.pin("PWM1") if not value])
    assert np.allclose(trials.reaction_s, chosen_at - edges[leaving, 0])


def both_ways(*pairs):
    return {*pairs, *(pair[::-1] for pair in pairs)}


def blocks_of(task, seed, trials):
    """The pair and the length of each whole block of one session."""
    schedule, drawn = TrialSequence(task, seed), []
    for number in range(1, trials + 1):
        frame = schedule.draw(number)
        schedule.settle(frame)
        drawn.append((frame.values["block"], frame.values["p_left"], frame.values["p_right"]))
    blocks, sizes = np.unique(drawn, axis=0, return_counts=True)
    return [tuple(block[1:]) for block in blocks[:-1]], sizes[:-1]


def test_vi_draws_the_papers_pairs_and_lengths_for_each_block():
    pairs, sizes = blocks_of(load_task("vi"), 1, 8000)
    assert set(pairs) == both_ways((0.1, 0.4), (0.25, 0.25))
    assert 50 <= sizes.min() < 58 and 142 < sizes.max() <= 150


@pytest.mark.parametrize(
    ("name", "pairs", "ranges"),
    [
        ("vi_block_length", [(0.1, 0.4)], [(14, 54), (55, 96), (97, 136)]),
        ("vi_contrast", [(0.4, 0.6), (0.3, 0.7), (0.2, 0.8)], [(50, 150)]),
        ("vi_richness", [(0.1, 0.4), (0.1, 0.5), (0.1, 0.6), (0.1, 0.8)], [(50, 150)]),
    ],
)
def test_vi_variant_keeps_one_of_the_papers_conditions_for_a_session(name, pairs, ranges, tmp_path):
    assert_paid_as_recorded(run_of(tmp_path, name, 160))
    task, conditions, rich_first = load_task(name), set(), set()
    for seed in range(20):
        own, sizes = blocks_of(task, seed, 600)
        assert all(pair == before[::-1] for before, pair in itertools.pairwise(own))
        (span,) = [each for each in ranges if each[0] <= sizes.min() and sizes.max() <= each[1]]
        assert len(set(sizes)) > 1
        conditions.add((tuple(sorted(own[0])), span))
        rich_first.add(own[0][0] > own[0][1])
    assert conditions == set(itertools.product(pairs, ranges)) and len(rich_first) == 2


def test_reversal_swaps_sides_exactly_when_the_criterion_is_met(tmp_path):
    learner = {"alpha": 0.75, "beta": 6, "phi": 0, "theta": 0, "tau_f": 0.7, "tau_s": 0.2}
    run = run_of(tmp_path, "reversal", 600, parameters=learner)
    trials = run.trials
    assert_paid_as_recorded(run)
    assert list(trials.correct) == list(trials.choice == trials.better)
    paid = trials.groupby("correct").rewarded.mean()
    assert list(paid) == pytest.approx([0.2, 0.8], abs=0.08)
    met = trials.groupby("block").correct.transform(lambda each: each.rolling(10).sum() >= 8)
    swaps = trials.better != trials.better.shift(-1)
    assert list(met[:-1]) == list(swaps[:-1]) and trials.block.max() > 10


def test_go_no_go_pays_hits_and_times_out_false_alarms(tmp_path):
    run = run_of(tmp_path, "go_no_go", 300, {"response_window": "0.4 s"}, explore_time=0.5)
    trials, outcomes = run.trials, run.trials.outcome
    assert outcomes.nunique() == 4
    assert (
        per_trial(run, run.ons("PWM2")) == list(trials.go) == list(outcomes.isin(["hit", "miss"]))
    )
    assert per_trial(run, run.ons("BNC1")) == list(1 - trials.go)
    assert per_trial(run, run.ons("Valve2")) == list(outcomes == "hit")
    assert list(trials.correct) == list(outcomes.isin(["hit", "correct_rejection"]))
    assert list(trials.reaction_s <= 0.4) == list(outcomes.isin(["hit", "false_alarm"]))
    assert set(lengths(run, "false_alarm")) == {4}
    cues, pokes = sorted(run.ons("PWM2") + run.ons("BNC1")), np.array([-9, *run.ons("Port2")])
    assert (cues - pokes[np.searchsorted(pokes, cues) - 1] >= trials.quiet_s - 1e-6).all()


def test_go_no_go_ends_when_no_mouse_is_working(tmp_path):
    task = load_task("go_no_go", overrides={"idle_limit": "1 min"})
    run = Watched(scripted(task, until=600), tmp_path / "session")
    assert run.info["end_reason"] == "idle" and len(run.trials) > 5


def test_pavlovian_gives_cue_train_and_water_by_the_clock(tmp_path):
    run = run_of(tmp_path, "pavlovian", 60)
    trials, cues = run.trials, np.array(run.ons("PWM2"))
    assert {value for _, value in run.pin("PWM2")} == {0, 128}
    assert np.allclose(cues - trials.start_s, trials.interval_s, atol=0.00011)
    assert np.allclose(run.ons("Valve2"), cues[trials.rewarded == 1] + 2)
    assert 45 < trials.rewarded.sum() < 60 and trials.stimulated.sum() == 30
    laser = np.reshape([time_s for time_s, _ in run.pin("BNC2")], (30, 20, 2))
    train = np.arange(20)[:, None] * 0.05 + [0, 0.005] - 0.0001
    assert np.allclose(laser - cues[trials.stimulated == 1, None, None], train)
    pokes = np.array(run.ons("Port2"))
    assert list(trials.anticipation) == [((cue < pokes) & (pokes <= cue + 2)).sum() for cue in cues]


@pytest.mark.parametrize("name", ["pole_localization", "pole_localization_blocks"])
def test_pole_task_moves_the_poles_behind_a_closed_door_and_pays_by_side(name, tmp_path):
    run = run_of(tmp_path, name, 100)
    trials = run.trials
    assert_paid_as_recorded(run)
    assert list(trials.rewarded) == list((trials.choice == "right") == (trials.offset_mm > 0))
    assert np.allclose(trials.offset_mm.abs(), trials.size_mm, atol=0.005)
    assert per_trial(run, run.ons("Valve2")) == [1] * 100 and trials.rewarded.min() == 0

    *during, (_, _, farewell) = run.sent
    data = np.reshape([byte for *_, (byte,) in during], (100, 9))
    times = np.reshape([time_s for time_s, *_ in during], (100, 9))
    assert (data[:, [0, 1, 5, 6, 7, 8]] == [1, 2, 3, 1, 3, 0]).all() and farewell == b"\3\1"
    assert np.allclose((2 * data[:, 2] - 1) * (data[:, 3] + data[:, 4] / 100), trials.offset_mm)
    out, back = np.reshape([time_s for time_s, _ in run.pin("BNC1")][:200], (100, 2)).T
    assert (times[:, 5] - times[:, 4] > 1.499).all()
    assert ((times[:, 6] < out) & (back < times[:, 7])).all()
    if name.endswith("blocks"):
        assert list(trials.size_mm) == list(np.repeat([8, 4, 2, 1, 8], 20))
        assert set((trials.side == "left").groupby(trials.block).sum()) == {10}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "up"),
    [("threshold_choice", 0.3), ("threshold_reward", 0.3), ("threshold_choice", 0.6)],
)
def test_staircase_settles_where_its_steps_predict(model, up, tmp_path):
    sigma, eta = 2, -0.8
    parameters = {"sigma": sigma, "eta": eta, "rho": 0}
    settings = {"step_up": str(up), "smallest": "0.01 mm", "largest": "100 mm"}
    run = run_of(tmp_path, "pole_localization", 1000, settings, model=model, parameters=parameters)
    trials = run.trials
    target = up / (up + 0.1)
    assert trials.correct[50:].mean() == pytest.approx(target, abs=0.01)

    # The sizes form a Markov chain, if the threshold is as often with the offset as against it.
    logs = np.arange(-20, 21) / 10
    right = stats.norm.cdf((10**logs + [[eta], [-eta]]) / sigma).mean(axis=0)
    moves = np.zeros((41, 41))
    for at in range(41):
        moves[at, max(at - 1, 0)] += right[at]
        moves[at, min(at + round(up * 10), 40)] += 1 - right[at]
    predicted = np.linalg.matrix_power((moves + np.eye(41)) / 2, 4096)[0] @ logs
    assert np.log10(trials.size_mm[50:]).mean() == pytest.approx(predicted, abs=0.06)

    # The rat felt the offsets and followed its own model, not the other one.
    def log_likelihood(followed):
        threshold = eta * np.where(trials[followed] == "right", 1, -1)[:-1]
        towards = np.where(trials.choice[1:] == "right", 1, -1)
        return stats.norm.logcdf(towards * (trials.offset_mm[1:] - threshold) / sigma).sum()

    own, other = ("choice", "side") if model == "threshold_choice" else ("side", "choice")
    assert log_likelihood(own) > log_likelihood(other) + 3
