import subprocess
import sys

import pytest

from rig.errors import InputError
from rig.models import Chooser, all_models
from rig.models.baiting import bait, chance
from tests.analysis.reference import REFERENCE, ours

WORKED, THRESHOLD = REFERENCE["worked_example"], REFERENCE["threshold_example"]


def replay(chooser, choices, rewards, stimuli=None):
    found = []
    for choice, reward, stimulus in zip(choices, rewards, stimuli or [0.0] * 10, strict=True):
        found.append(chooser.p_right(stimulus))
        chooser.update(choice, reward, stimulus)
    return found


@pytest.mark.parametrize(("name", "example"), WORKED["models"].items())
def test_each_model_gives_the_worked_examples_probabilities(name, example):
    found = replay(Chooser(name, ours(example["params"])), WORKED["choices"], WORKED["rewards"])
    assert found == pytest.approx(example["p_right"], abs=1e-6)


@pytest.mark.parametrize("name", ["dt_mouse", "dt_human"])
def test_the_presets_are_the_published_fits(name):
    assert Chooser(name).parameters == ours(REFERENCE["published"][name])


@pytest.mark.parametrize(("name", "example"), THRESHOLD["models"].items())
def test_the_threshold_models_give_the_worked_examples_probabilities(name, example):
    model = "threshold_reward" if name.startswith("model1") else "threshold_choice"
    chooser = Chooser(model, {"sigma": 2, "eta": -0.3, "rho": example["retention"]})
    stimuli, choices = THRESHOLD["stimulus"], [int(side > 0) for side in THRESHOLD["choices"]]
    rewards = [int(choice == (s > 0)) for choice, s in zip(choices, stimuli, strict=True)]
    assert replay(chooser, choices, rewards, stimuli) == pytest.approx(example["p_plus"], abs=1e-6)


def test_a_bait_waits_and_an_empty_side_is_baited_with_its_probability():
    assert bait(True, 0.0, 0.99) is True
    assert [bait(False, 0.4, draw) for draw in (0.0, 0.399, 0.4)] == [True, True, False]
    assert not bait(False, 0.0, 0.0)


def test_the_chance_of_a_bait_carries_across_a_block_change():
    left_over, example = [0.0, 0.0], WORKED["baiting"]
    trials = WORKED["choices"], example["p_set_left_right"], example["p_reward_left_right"]
    for choice, pair, expected in zip(*trials, strict=True):
        left_over = [chance(old, p) for old, p in zip(left_over, pair, strict=True)]
        assert left_over == pytest.approx(expected, abs=1e-6)
        left_over[choice] = 0.0


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        ("dtt", None, "did you mean 'dt'"),
        ("dt", {"alfa": 1}, "did you mean 'alpha'"),
        ("fq", {"phi": 1}, "no parameter 'phi'"),
        ("dt", {"alpha": 1.5}, "from 0 to 1"),
        ("dt", {"beta": float("nan")}, "beta of model dt"),
        ("dt", {"beta": "high"}, "must be a number"),
        ("threshold_choice", {"sigma": 0}, "sigma"),
        ("oracle", None, "true chances"),
    ],
)
def test_a_chooser_refuses_what_it_cannot_run(model, parameters, message):
    with pytest.raises(InputError, match=message):
        Chooser(model, parameters)


@pytest.mark.parametrize("end", [0, 1])
def test_every_model_gives_probabilities_at_its_limits(end):
    for model in all_models().values():
        if not model.batch_only:
            chooser = Chooser(model, {row.name: row.limits[end] for row in model.parameters})
            found = replay(chooser, WORKED["choices"], WORKED["rewards"], THRESHOLD["stimulus"])
            assert all(0.0 <= p <= 1.0 for p in found), model.name


def test_the_inference_agent_repeats_itself_for_a_seed():
    runs = [replay(Chooser("ib", seed=n), WORKED["choices"], WORKED["rewards"]) for n in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_models_load_neither_numpy_nor_numba():
    code = (
        "import sys, rig.models as m; m.Chooser('dt'); print({'numpy', 'numba'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
