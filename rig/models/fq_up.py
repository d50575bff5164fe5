"""F-Q up (López-Yépez et al. 2021, Eq 65-66) and the indirect actor (Eq 56-57) inside it."""

from rig.models.model import Model, Vector, inverse_temperature, rate

State = tuple[float, float]


def start(parameters: Vector, seed: int) -> State:
    return 0.5, 0.5


def with_values(state: State, left: float, right: float) -> State:
    return left, right


def drive(state: State, parameters: Vector, stimulus: float) -> float:
    left, right = state
    _, beta, _, _ = parameters
    return beta * (right - left)


def learn(state: State, parameters: Vector, choice: int, reward: int) -> State:
    left, right = state
    alpha, _, alpha_up, ceiling = parameters
    if choice:
        return left + alpha_up * (ceiling - left), right + alpha * (reward - right)
    return left + alpha * (reward - left), right + alpha_up * (ceiling - right)


FQ_UP = Model(
    name="fq_up",
    about="the unchosen side's value climbs to a ceiling",
    mark="reconstructed",
    table=(
        rate("alpha", 1.0),
        inverse_temperature(10.0),
        rate("alpha_up", 0.53, starts=(0.03, 0.6)),
        rate("ceiling", 1.0, starts=(0.1, 0.9)),
    ),
    start=start,
    drive=drive,
    learn=learn,
    with_values=with_values,
    nests={
        "indirect_actor": lambda values: {**values, "alpha_up": 0.0},
        "fq": lambda values: {**values, "alpha_up": values["alpha"], "ceiling": 0.0},
    },
)

MODELS = (
    FQ_UP,
    FQ_UP.variant(
        {"alpha": 0.1, "beta": 9.5},
        name="indirect_actor",
        about="only the chosen side's value changes",
        pinned={"alpha_up": 0.0, "ceiling": 0.0},
        nests={},
    ),
)
