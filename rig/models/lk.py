"""The LK model (López-Yépez et al. 2021, Eq 8-14).

It estimates each side's set probability and applies the baiting rule to the estimates. `psi` is
how far it believes that baits wait: always 1 in `lk`, and learnt from 0 in `lk_adaptive`.
"""

from rig.models.baiting import chance
from rig.models.model import Model, Vector, inverse_temperature, rate

# The estimates left and right, the values left and right, psi, and the rate at which psi rises.
State = tuple[float, float, float, float, float, float]


def start(parameters: Vector, seed: int) -> State:
    _, _, _, first_psi = parameters
    return 0.5, 0.5, 0.5, 0.5, first_psi, 0.0


def with_values(state: State, left: float, right: float) -> State:
    set_left, set_right, _, _, psi, surprise = state
    return set_left, set_right, left, right, psi, surprise


def final_psi(state: State) -> float:
    """How far the model has come to believe that baits wait."""
    return state[4]


def drive(state: State, parameters: Vector, stimulus: float) -> float:
    _, _, left, right, _, _ = state
    _, beta, _, _ = parameters
    return beta * (right - left)


def learn(state: State, parameters: Vector, choice: int, reward: int) -> State:
    set_left, set_right, left, right, psi, surprise = state
    alpha, _, tau_psi, _ = parameters
    surprise += tau_psi * (abs(reward - (right if choice else left)) - surprise)
    psi += surprise * (1.0 - psi)
    set_left += (1 - choice) * alpha * (reward - set_left)
    set_right += choice * alpha * (reward - set_right)
    left = chance(psi * choice * left, set_left)
    right = chance(psi * (1 - choice) * right, set_right)
    return set_left, set_right, left, right, psi, surprise


LK = Model(
    name="lk",
    about="learns the set probabilities and knows that baits wait",
    mark="reconstructed",
    table=(
        rate("alpha", 0.19, starts=(0.001, 0.02, 0.2, 0.8)),
        inverse_temperature(10.0),
        rate("tau_psi", 0.3, starts=(1e-5, 0.003, 0.3)),
        rate("first_psi", 1.0),
    ),
    start=start,
    drive=drive,
    learn=learn,
    with_values=with_values,
    pinned={"tau_psi": 0.0, "first_psi": 1.0},
)

MODELS = (
    LK,
    LK.variant(
        {},
        name="lk_adaptive",
        about="LK that learns whether baits wait",
        pinned={"first_psi": 0.0},
        compared=False,
        caveat=(
            "The rule for psi is reconstructed from the paper's prose with low confidence. It only "
            "rises, though the paper says that it is 0 in an unbaited task."
        ),
    ),
)
