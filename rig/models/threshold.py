"""Threshold models of perceptual choice (Deutsch, Schneidman & Ahissar 2019, supplement).

The state is the threshold. It moves by `eta` after a trial on the positive (right) side, so a
negative `eta` attracts. `rho` is ours: 1 is as published, and 0 looks one trial back.
"""

from dataclasses import replace

from rig.models.model import Model, Parameter, Vector, rate, weight


def start(parameters: Vector, seed: int) -> float:
    return 0.0


def drive(state: float, parameters: Vector, stimulus: float) -> float:
    sigma, _, _ = parameters
    return (stimulus - state) / sigma


def follow_choice(state: float, parameters: Vector, choice: int, reward: int) -> float:
    _, eta, rho = parameters
    return rho * state + eta * (2.0 * choice - 1.0)


def follow_reward(state: float, parameters: Vector, choice: int, reward: int) -> float:
    # One of the two sides holds the reward, so an unpaid choice means that the other did.
    return follow_choice(state, parameters, choice if reward else 1 - choice, reward)


BY_CHOICE = Model(
    name="threshold_choice",
    about="a threshold that follows the side chosen (model 2)",
    mark="confirmed",
    table=(
        Parameter("sigma", 2.0, "noise", (1e-9, 1e9), (1e9,), (0.01, 50.0), (0.01, 10.0)),
        # With rho = 1 a strong pull soon locks the chooser onto one side, so the default is weak.
        weight("eta", -0.005, tuning=(-1.0, 1.0)),
        replace(rate("rho", 1.0, starts=(0.0, 0.6, 0.95, 1.0)), held=True),
    ),
    start=start,
    drive=drive,
    learn=follow_choice,
    sees="stimulus",
    probit=True,
    learning_rate="eta",
    graded=False,
)

MODELS = (
    BY_CHOICE.variant(
        {},
        name="threshold_reward",
        about="a threshold that follows the side that held the reward (model 1)",
        learn=follow_reward,
    ),
    BY_CHOICE,
    BY_CHOICE.variant(
        {},
        name="threshold_fixed",
        about="a threshold that stays at 0",
        mark="ours",
        pinned={"eta": 0.0, "rho": 0.0},
    ),
)
