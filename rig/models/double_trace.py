"""The double-trace model (López-Yépez et al. 2021, Eq 68-71) and the two simpler ones inside it.

Each side has a reward value, a fast choice trace and a slow one. Only right minus left matters,
so the state is those three differences.
"""

from rig.models.model import Model, Values, Vector, inverse_temperature, rate, weight

State = tuple[float, float, float]


def start(parameters: Vector, seed: int) -> State:
    return 0.0, 0.0, 0.0


def with_values(state: State, left: float, right: float) -> State:
    _, fast, slow = state
    return right - left, fast, slow


def drive(state: State, parameters: Vector, stimulus: float) -> float:
    value, fast, slow = state
    _, beta, phi, theta, _, _ = parameters
    return beta * (value + phi * fast + theta * slow)


def learn(state: State, parameters: Vector, choice: int, reward: int) -> State:
    value, fast, slow = state
    alpha, _, _, _, tau_f, tau_s = parameters
    side = 2.0 * choice - 1.0
    return (
        (1.0 - alpha) * value + alpha * side * reward,
        (1.0 - tau_f) * fast + tau_f * side,
        (1.0 - tau_s) * slow + tau_s * side,
    )


def lag_weights(parameters: Vector, lag: int) -> tuple[float, float]:
    alpha, beta, phi, theta, tau_f, tau_s = parameters
    fast, slow = (tau * (1.0 - tau) ** (lag - 1) for tau in (tau_f, tau_s))
    # The regression codes a choice as 0 or 1, where the traces take -1 or +1: hence the 2.
    return beta * alpha * (1.0 - alpha) ** (lag - 1), 2.0 * beta * (phi * fast + theta * slow)


def fast_trace_first(values: Values) -> Values:
    """The two traces can swap names without changing a single choice."""
    if values["tau_f"] >= values["tau_s"]:
        return values
    swapped = {"phi": "theta", "theta": "phi", "tau_f": "tau_s", "tau_s": "tau_f"}
    return {name: values[swapped.get(name, name)] for name in values}


DT = Model(
    name="dt",
    about="double trace, with the published fit to mice",
    mark="confirmed",
    table=(
        rate("alpha", 0.75, starts=(0.1, 0.7)),
        inverse_temperature(1.60),
        weight("phi", -2.22, tuning=(-2.0, 0.0)),
        weight("theta", 3.31, tuning=(0.0, 2.0)),
        rate("tau_f", 0.71, starts=(0.85, 0.2, 0.02)),
        rate("tau_s", 0.24, starts=(0.4, 0.06, 0.005)),
    ),
    start=start,
    drive=drive,
    learn=learn,
    nests={"fq_wc": lambda values: {**values, "theta": 0.0}},
    tidy=fast_trace_first,
    lag_weights=lag_weights,
    with_values=with_values,
)

MODELS = (
    DT,
    DT.variant(
        {"alpha": 0.73, "beta": 2.62, "phi": -2.10, "theta": 1.97, "tau_f": 0.56, "tau_s": 0.40},
        name="dt_human",
        about="double trace, with the published fit to humans",
        compared=False,
    ),
    DT.variant(
        {"alpha": 0.14, "beta": 10.0, "phi": -0.37, "tau_f": 0.73},
        name="fq_wc",
        about="forgetting Q with one choice trace",
        mark="reconstructed",
        pinned={"theta": 0.0, "tau_s": 0.0},
        nests={"fq": lambda values: {**values, "phi": 0.0}},
        tidy=dict,
    ),
    DT.variant(
        {"alpha": 0.13, "beta": 5.6},
        name="fq",
        about="forgetting Q: the unchosen side's value decays",
        mark="reconstructed",
        pinned={"phi": 0.0, "theta": 0.0, "tau_f": 0.0, "tau_s": 0.0},
        nests={},
        tidy=dict,
    ),
)
