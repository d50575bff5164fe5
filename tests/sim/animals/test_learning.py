from statistics import fmean

import pandas as pd
import pytest

from rig.sim.animals.catalogue import load_animal
from rig.sim.animals.mouse import Skills
from rig.sim.simulate import with_animal
from rig.sim.world import SimulatedValve
from rig.task.check import load_task

NAIVE = load_animal("naive")


def session(folder, protocol, skills, trials, seed=1, animal=NAIVE, change=lambda world: None):
    task = load_task(protocol, overrides={"stop.trials": str(trials)})
    simulation = with_animal(task, animal, seed, skills=skills)
    change(simulation.world)
    simulation.run(folder)
    return pd.read_csv(folder / "trials.csv")


def average():
    return Skills(0, 0, NAIVE.learning.follow, NAIVE.learning.hold)


def test_naive_mouse_starts_at_chance_and_learns_to_follow_the_light_over_days(tmp_path):
    skills = average()
    days = [session(tmp_path / str(n), "follow_light", skills, 300, n).correct for n in range(4)]
    assert days[0].head(40).mean() < 0.55
    assert days[0].mean() < days[1].mean() < days[3].mean()
    assert days[3].mean() > 0.9
    assert skills.hold == 0  # nothing has asked it to hold yet


def test_one_day_teaches_only_so_much(tmp_path):
    skills, endless = average(), NAIVE.model_copy(update={"thirst": None})
    assert session(tmp_path, "follow_light", skills, 1000, animal=endless).rewarded.sum() > 500
    assert skills.follow == pytest.approx(NAIVE.learning.follow / NAIVE.learning.fatigue, rel=0.01)


def test_mouse_learns_to_hold_from_the_rewards_that_holding_brings(tmp_path):
    skills, exits = average(), []
    skills.follow = 1
    for day in range(3):
        trials = session(tmp_path / str(day), "vi", skills, 250, day)
        holds = (pd.read_csv(tmp_path / str(day) / "states.csv").state == "hold_still").sum()
        exits.append(1 - len(trials) / holds)
    assert exits[0] > 0.5 > exits[1]
    assert exits[2] < 0.15


def put_out_the_lights(world):
    world.dead_lights = set(world.valves)


def dry_the_valves(world):
    world.valves = dict.fromkeys(world.valves, SimulatedValve(flow_ul_per_s=0))


@pytest.mark.parametrize("change", [put_out_the_lights, dry_the_valves])
def test_mouse_learns_nothing_without_both_light_and_water(change, tmp_path):
    skills = average()
    trials = session(tmp_path, "follow_light", skills, 120, change=change)
    assert trials.rewarded.sum() > 20  # by the protocol's account, which the mouse cannot read
    assert skills == average()


def test_siblings_differ_within_bounds_and_each_is_its_seeds_own():
    learning = NAIVE.learning
    litter = [Skills.at_birth(learning, seed) for seed in range(500)]
    ratios = [each.follow_rate / learning.follow for each in litter]
    assert len(set(ratios)) == 500
    assert (min(ratios), max(ratios)) == pytest.approx((1 / 1.8, 1.8), rel=0.02)
    assert fmean(ratio > 1 for ratio in ratios) == pytest.approx(0.5, abs=0.07)
    assert Skills.at_birth(learning, 7) == litter[7]


def test_trained_mouse_has_nothing_to_learn(tmp_path):
    trained = load_animal("dt")
    skills = Skills.at_birth(trained.learning, 1)
    assert session(tmp_path, "follow_light", skills, 100, animal=trained).correct.mean() > 0.9
    assert skills == Skills(follow=1, hold=1)
