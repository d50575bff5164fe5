"""The inference-based agent (López-Yépez et al. 2021, Eq 2-7): a particle filter for each side.

It carries its own generator in its state, so a seed gives the same guesses in plain Python and
compiled, and the likelihood is repeatable.
"""

from rig.models.model import Model, Vector, inverse_temperature

GUESSES = 1000
JITTER = 0.025
_SPAN = 2**32

# Guesses of the set probability left and right, trials skipped left and right, the generator.
State = tuple[list[float], list[float], int, int, int]


def _advance(generator: int) -> int:
    """The linear congruential generator of Numerical Recipes; `generator / _SPAN` is the draw."""
    return (1664525 * generator + 1013904223) & (_SPAN - 1)


def _jitter(guesses: list[float], width: float, generator: int) -> int:
    for index in range(GUESSES):
        generator = _advance(generator)
        moved = guesses[index] + width * (2.0 * generator / _SPAN - 1.0)
        guesses[index] = min(max(moved, 0.0), 1.0)
    return generator


def _chances(guesses: list[float], skipped: int) -> list[float]:
    return [1.0 - (1.0 - guess) ** (skipped + 1) for guess in guesses]


def _resample(guesses: list[float], skipped: int, reward: int, draw: float) -> list[float]:
    """Systematic resampling, in proportion to how well each guess explains the outcome."""
    weights = [paid if reward else 1.0 - paid for paid in _chances(guesses, skipped)]
    step = sum(weights) / GUESSES
    if step == 0.0:
        return guesses
    kept = [0.0] * GUESSES
    source, reached = 0, weights[0]
    for index in range(GUESSES):
        while reached < (index + draw) * step and source < GUESSES - 1:
            source += 1
            reached += weights[source]
        kept[index] = guesses[source]
    return kept


def start(parameters: Vector, seed: int) -> State:
    left, right = [0.5] * GUESSES, [0.5] * GUESSES
    generator = _jitter(right, 0.5, _jitter(left, 0.5, seed & (_SPAN - 1)))
    return left, right, 0, 0, generator


def drive(state: State, parameters: Vector, stimulus: float) -> float:
    left, right, skipped_left, skipped_right, _ = state
    lead = sum(_chances(right, skipped_right)) - sum(_chances(left, skipped_left))
    return parameters[0] * lead / GUESSES


def learn(state: State, parameters: Vector, choice: int, reward: int) -> State:
    left, right, skipped_left, skipped_right, generator = state
    generator = _advance(generator)
    if choice:
        right = _resample(right, skipped_right, reward, generator / _SPAN)
    else:
        left = _resample(left, skipped_left, reward, generator / _SPAN)
    generator = _jitter(right, JITTER, _jitter(left, JITTER, generator))
    return left, right, (skipped_left + 1) * choice, (skipped_right + 1) * (1 - choice), generator


def estimates(state: State) -> tuple[float, float]:
    """The agent's estimate of the set probability, left and right."""
    return sum(state[0]) / GUESSES, sum(state[1]) / GUESSES


MODELS = (
    Model(
        name="ib",
        about="infers the set probabilities with 1,000 guesses a side",
        mark="reconstructed",
        table=(inverse_temperature(10.0),),
        start=start,
        drive=drive,
        learn=learn,
        compared=False,
        graded=False,
    ),
)
