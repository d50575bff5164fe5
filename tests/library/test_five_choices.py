"""five_choice and five_choice_pump, by their descriptions."""

from collections import Counter
from itertools import count

import pytest

from tests.library.poking import same, trials_of
from tests.library.support import by_chance, play

pytestmark = pytest.mark.slow
HOLES, TRAY, HOUSE = range(1, 6), 6, "PWM7"
LIGHT_S = [30, 20, 10, 5, 2.5, 1.25, 1, 0.9, 0.8, 0.7, 0.6, 0.5]


def attend(trial, interval_s, light_s, hold_s):
    """The part that both tasks share. Returns the outcome, when it came, and the poke."""
    cue_s, lit = trial.start_s + interval_s, int(trial.row.lit[-1])
    poke = trial.poke(HOLES, trial.start_s, within_s=interval_s + light_s + hold_s)
    at_s = poke.in_s if poke else cue_s + light_s + hold_s
    shown = {lit: [cue_s, min(at_s, cue_s + light_s)]} if at_s > cue_s else {}
    trial.lights({hole: [] for hole in HOLES} | shown)
    if not poke:
        return "omission", at_s, None
    assert trial.row.hole == f"hole{poke.port}"
    return "premature" if at_s <= cue_s else "correct" if poke.port == lit else "error", at_s, poke


def goes_dark(trial, at_s):
    assert same(trial.on(HOUSE)[:2], [trial.start_s, at_s])
    assert all(same(time_s, at_s + 5) for time_s in trial.on(HOUSE)[2:])
    trial.ends(at_s + 5)


def home_cage_trial(trial, stage):
    assert trial.row.stage == stage
    assert trial.row.interval_s in ((2,) if stage <= 2 else (3, 4, 5))
    hold_s, volume_ul = {1: (30, 6), 2: (20, 5), 3: (10, 6)}.get(stage, (5, 4))
    outcome, at_s, poke = attend(trial, trial.row.interval_s, LIGHT_S[stage - 1], hold_s)
    if outcome == "correct":
        trial.paid(poke.port, at_s, volume_ul)
        assert same(trial.on(HOUSE), [trial.start_s, trial.row.end_s])
    else:
        goes_dark(trial, trial.withdrawal(HOLES, at_s) if outcome == "error" else at_s)
    return outcome


def lacking(stage, counts):
    """The parts of this stage's criterion that are not met."""
    answers = counts["correct"] + counts["error"]
    if counts["correct"] < (30 if stage == 1 else 50):
        return ("number",)
    inaccurate = stage >= 3 and counts["correct"] / answers <= 0.8
    inattentive = stage >= 4 and counts["omission"] / (answers + counts["omission"]) >= 0.2
    return ("accuracy",) * inaccurate + ("omissions",) * inattentive


class Pupil:
    """Follows an animal through the stages, from session to session."""

    def __init__(self, stage=1):
        self.stage = stage
        self.counts = Counter()
        self.outcomes = set()
        self.held_back_by = set()

    def follow(self, played):
        if self.stage >= 3:
            self.counts.clear()
        for trial in trials_of(played):
            outcome = home_cage_trial(trial, self.stage)
            self.outcomes.add(outcome)
            self.counts[outcome] += 1
            if lacks := lacking(self.stage, self.counts):
                self.held_back_by.add(lacks)
            elif self.stage < 12:
                self.stage += 1
                self.counts.clear()
        return self


def test_five_choice_leads_an_animal_through_twelve_stages(tmp_path):
    played = play(tmp_path, "five_choice", accuracy=0.83)
    pupil = Pupil().follow(played)
    assert (pupil.stage, ("accuracy",) in pupil.held_back_by) == (12, True)
    assert set(played.trials.interval_s) == {2, 3, 4, 5}
    assert all(by_chance(played.trials.lit == f"hole{hole}", 0.2) for hole in HOLES)


def test_five_choice_darkens_after_each_kind_of_failure(tmp_path):
    pupil = Pupil().follow(play(tmp_path, "five_choice", "explorer", 400))
    assert pupil.outcomes == {"correct", "error", "premature", "omission"}


def drowsy(senses):
    """An animal that is never wrong, but lets every fourth light pass."""
    for number in count(1):
        while not senses.lit:
            yield 60, True
        if number % 4:
            (hole,) = senses.lit
            senses.touch(hole, 1)
            yield 0.3, False
            senses.touch(hole, 0)
        while senses.lit:
            yield 60, True


def test_five_choice_counts_omissions_from_stage_four(tmp_path):
    pupil = Pupil(3).follow(play(tmp_path, "five_choice", drowsy, 200, {"first_stage": "3"}))
    assert (pupil.stage, pupil.held_back_by) == (4, {("number",), ("omissions",)})


def test_five_choice_carries_its_stage_and_only_the_first_two_stages_counts(tmp_path):
    carried, pupil, stages = {}, Pupil(), []
    for day, trials in enumerate([20, 10, 25, 20, 35, 40, 60]):
        played = play(tmp_path / str(day), "five_choice", "expert", trials, carried, accuracy=1)
        carried = played.carried
        stages.append(pupil.follow(played).stage)
    assert stages == [1, 2, 2, 2, 3, 3, 4]


def pump_trial(trial, step_count):
    """Returns the outcome. The first trial is the free reward."""
    outcome, at_s = "free", trial.start_s
    if trial.row.Index > 1:
        outcome, at_s, _ = attend(trial, interval_s=2, light_s=20, hold_s=2)
    steps = trial.outputs["BNC1"]
    if outcome not in ("free", "correct"):
        goes_dark(trial, at_s)
        assert not steps + trial.on("PWM6")
        return outcome
    entered_s = trial.poke([TRAY], at_s).in_s
    trial.lights({TRAY: [at_s, entered_s]})
    assert len(steps) == step_count
    assert same([steps[0].on_s, steps[-1].on_s], [entered_s, entered_s + (step_count - 1) / 1000])
    trial.ends(trial.gone([TRAY], entered_s + step_count / 1000))
    if outcome == "correct":
        pokes = 0
        while poke := trial.poke(HOLES, at_s, within_s=entered_s - at_s):
            at_s, pokes = poke.in_s, pokes + 1
        assert trial.row.perseverative == pokes
    return outcome


# Watching each step is slow, so the long session has a small reward.
@pytest.mark.parametrize(
    ("trials", "settings", "steps"), [(60, {}, 1300), (2000, {"reward": "1.05 uL"}, 70)]
)
def test_five_choice_pump_fills_the_tray_after_the_right_hole(tmp_path, trials, settings, steps):
    played = play(tmp_path, "five_choice_pump", "explorer", trials, settings)
    outcomes = {pump_trial(trial, steps) for trial in trials_of(played)}
    assert outcomes == {"free", "correct", "error", "premature", "omission"}
