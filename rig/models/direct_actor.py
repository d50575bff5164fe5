"""The direct actor (López-Yépez et al. 2021, Eq 58-59). The state is right minus left."""

from dataclasses import replace

from rig.models.model import Model, Vector, inverse_temperature, logistic, rate


def start(parameters: Vector, seed: int) -> float:
    return 0.0


def with_values(state: float, left: float, right: float) -> float:
    return right - left


def drive(state: float, parameters: Vector, stimulus: float) -> float:
    _, beta, _ = parameters
    return beta * state


def learn(state: float, parameters: Vector, choice: int, reward: int) -> float:
    alpha, beta, baseline = parameters
    # The two sides move by the same amount in opposite directions.
    return state + 2.0 * alpha * (choice - logistic(beta * state)) * (reward - baseline)


MODELS = (
    Model(
        name="direct_actor",
        about="climbs the gradient of reward, against a baseline",
        mark="reconstructed",
        table=(
            replace(rate("alpha", 0.1), held=True),
            replace(inverse_temperature(4.0), starts=(0.3, 3.0)),
            rate("baseline", 0.34, starts=(0.0, 0.25, 0.5, 0.75, 0.9)),
        ),
        start=start,
        drive=drive,
        learn=learn,
        with_values=with_values,
        caveat="Only alpha × beta is identifiable in this model.",
    ),
)
