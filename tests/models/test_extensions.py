import pytest

from rig import analysis
from rig.errors import InputError
from rig.models import Chooser, get_model

HISTORY = [(1, 1), (1, 0), (0, 0), (1, 1), (0, 1), (0, 0)]
TASK = analysis.ForagingTask(((0.1, 0.6), (0.6, 0.1)), (50, 50), 20, reward_sizes=(1, 2, 4))
FQ = {"alpha": 0.4, "beta": 6.0}


def chances(model, parameters=None, history=HISTORY, stimulus=0.0, seed=0):
    chooser, found = Chooser(model, parameters, seed), []
    for choice, reward in history:
        chooser.update(choice, reward)
        found.append(chooser.p_right(stimulus))
    return found


@pytest.mark.parametrize("name", ["dt", "fq_wc", "fq_up", "lk_adaptive", "direct_actor"])
def test_options_at_their_neutral_values_change_nothing(name):
    rate = get_model(name).values()["alpha"]
    neutral = {"bias": 0, "lapse": 0, "alpha_unrewarded": rate, "size_power": 0}
    sized = [(choice, 3.0 * reward) for choice, reward in HISTORY]
    found = chances(f"{name}+lapse+sizes+bias+two_rates", neutral, sized)
    assert found == pytest.approx(chances(name))


def test_each_option_follows_its_equation():
    # One reward on the right makes the value 0.4, and the log odds 2.4.
    assert chances("fq+bias", FQ | {"bias": -2.4})[0] == pytest.approx(0.5)
    assert chances("fq+lapse", FQ | {"lapse": 0.2})[0] == pytest.approx(0.1 + 0.8 * 0.916827)
    assert chances("fq+bias+lapse", FQ | {"bias": 900, "lapse": 0.2})[0] == pytest.approx(0.9)
    assert chances("fq+two_rates", FQ | {"alpha_unrewarded": 1})[:2] == pytest.approx(
        [0.916827, 0.5]
    )
    half = chances("fq+sizes", FQ | {"size_power": 0.5, "full_size": 8}, [(1, 2.0)])
    assert half == pytest.approx([0.768525])
    probit = chances("threshold_fixed+lapse", {"sigma": 2, "lapse": 0.2}, stimulus=2.0)
    assert probit[0] == pytest.approx(0.1 + 0.8 * 0.841345)


def test_a_random_start_is_uniform_and_left_out_of_a_likelihood():
    values = [Chooser("lk+random_start", seed=n)._state[2] for n in range(1, 2001)]
    assert sorted(values)[200::400] == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.04)
    data = analysis.simulate("fq+random_start", sessions=2)
    assert analysis.log_likelihood(data, "fq+random_start") == analysis.log_likelihood(data, "fq")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "true"),
    [
        ("fq+bias", FQ | {"bias": -0.6}),
        ("fq+lapse", FQ | {"lapse": 0.2}),
        ("fq+two_rates", FQ | {"alpha_unrewarded": 0.1}),
        ("fq+sizes", FQ | {"size_power": 0.6, "full_size": 4}),
        ("fq+bias+lapse", FQ | {"bias": 0.5, "lapse": 0.15}),
    ],
)
def test_each_option_is_recovered_from_its_own_simulation(model, true):
    found = analysis.fit(analysis.simulate(model, true, TASK, sessions=20), model)
    assert found.parameters == pytest.approx(true, rel=0.12)
    assert found.not_identifiable == ()


@pytest.mark.slow
@pytest.mark.parametrize("options", ["bias", "lapse", "two_rates", "sizes", "bias+lapse"])
def test_an_option_is_never_worse_than_the_models_inside_it(options):
    task = analysis.ForagingTask(blocks=2, reward_sizes=(1, 3))
    for seed in range(6):
        data = analysis.simulate(["dt", "lk", "random"][seed % 3], task=task, seed=seed)
        height = analysis.fit(data, f"dt+{options}").log_likelihood
        for inner in ("dt", f"fq_wc+{options}", f"dt+{options.split('+')[0]}"):
            assert height >= analysis.fit(data, inner).log_likelihood - 1e-6, (seed, inner)


def test_options_have_one_name_in_any_order_or_spelling():
    assert get_model("DT + Lapse+two-rates") is get_model("dt+two_rates+lapse+lapse")
    assert get_model("dt+lapse+bias").name == "dt+bias+lapse"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dt+bais", "did you mean 'bias'"),
        ("ib+two_rates", "no learning rate"),
        ("threshold_choice+sizes", "only reward or none"),
        ("regression+bias", "already has"),
        ("random+lapse", "takes no options"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        get_model(name)


def test_sizes_must_be_known_and_are_said_to_be_all_alike():
    table = analysis.simulate().table().assign(reward_size="large")
    assert analysis.fit(table, "fq").trials == len(table)
    with pytest.raises(InputError, match="--column reward_size="):
        analysis.fit(table, "fq+sizes")
    found = analysis.fit(table.assign(reward_size=2.5), "fq+sizes")
    assert found.parameters["full_size"] == 2.5
    assert "size_power" in found.not_identifiable
    assert "the same size" in found.notes[0]


def test_the_regression_model_finds_the_weights_of_the_history_regression():
    data = analysis.simulate(sessions=10)
    found, expected = analysis.fit(data, "regression"), analysis.regress(data)
    for name, weights in expected.weights.items():
        ours = [found.parameters[f"{name}_{lag}"] for lag in range(1, 11)]
        assert ours == pytest.approx(weights, abs=0.04)
    assert found.parameters["bias"] == pytest.approx(0, abs=0.06)
