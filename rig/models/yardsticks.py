"""Foragers with no parameters, to measure the others by. The state is the last side, -1 or +1."""

import math

from rig.models.model import Model, Vector


def start(parameters: Vector, seed: int) -> float:
    return 1.0


def learn(state: float, parameters: Vector, choice: int, reward: int) -> float:
    return 2.0 * choice - 1.0


def toss(state: float, parameters: Vector, stimulus: float) -> float:
    return 0.0


def switch(state: float, parameters: Vector, stimulus: float) -> float:
    return -state * math.inf


def larger_or_right(state: float, parameters: Vector, stimulus: float) -> float:
    return math.inf if stimulus >= 0.0 else -math.inf


def larger_or_stay(state: float, parameters: Vector, stimulus: float) -> float:
    return (stimulus if stimulus else state) * math.inf


RANDOM = Model("random", "tosses a coin", "confirmed", (), start, toss, learn, compared=False)

MODELS = (
    RANDOM,
    RANDOM.variant({}, name="alternate", about="switches every trial", mark="ours", drive=switch),
    RANDOM.variant(
        {},
        name="oracle",
        about="takes the side that is truly likelier to pay",
        drive=larger_or_right,
        sees="true chances",
    ),
    RANDOM.variant(
        {},
        name="always_rich",
        about="takes the side with the higher set probability",
        mark="ours",
        drive=larger_or_stay,
        sees="set probabilities",
    ),
)
