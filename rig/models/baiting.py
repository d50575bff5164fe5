"""The baiting rule of the variable-interval task (López-Yépez et al. 2021; reconstructed)."""


def bait(baited: bool, probability: float, draw: float) -> bool:
    """Whether a side holds a bait on this trial. `draw` is uniform in [0, 1).

    A bait stays until it is collected, and baits do not stack.
    """
    return baited | (draw < probability)


def chance(left_over: float, probability: float) -> float:
    """The chance that a side holds a bait, given the chance that the last trial left one there."""
    return probability + (1.0 - probability) * left_over
