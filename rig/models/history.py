"""The history regression as a choice model, so that it can be compared with the others.

A past choice counts as -1/2 or +1/2, and as 0 before the session began. So the weights are on the
scale of `rig regress`, every trial is predicted, and the intercept is a true side bias.
"""

from rig.models import double_trace
from rig.models.model import Model, Vector, offset

LAGS = 10
_NOTHING = (0.0,) * LAGS
_MOUSE = double_trace.DT.vector(double_trace.DT.values())

# The signed rewards and the choices, the latest first.
State = tuple[Vector, Vector]


def start(parameters: Vector, seed: int) -> State:
    return _NOTHING, _NOTHING


def drive(state: State, parameters: Vector, stimulus: float) -> float:
    rewards, choices = state
    total = parameters[2 * LAGS]
    for lag in range(LAGS):
        total += parameters[lag] * rewards[lag] + parameters[LAGS + lag] * choices[lag]
    return total


def learn(state: State, parameters: Vector, choice: int, reward: int) -> State:
    rewards, choices = state
    side = 2.0 * choice - 1.0
    return (side * reward, *rewards[:-1]), (0.5 * side, *choices[:-1])


MODELS = (
    Model(
        name="regression",
        about=f"a weight for each of the last {LAGS} rewards and choices",
        mark="confirmed",
        table=(
            *(
                offset(f"{name}_{lag}", round(double_trace.lag_weights(_MOUSE, lag)[kind], 2))
                for kind, name in enumerate(("reward", "choice"))
                for lag in range(1, LAGS + 1)
            ),
            offset("bias", 0.0),
        ),
        start=start,
        drive=drive,
        learn=learn,
    ),
)
