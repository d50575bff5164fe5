"""A model with its state, stepped one trial at a time in plain Python."""

from collections.abc import Mapping

from rig.errors import InputError
from rig.models.catalogue import get_model
from rig.models.model import Model, logistic, normal_cdf


class Chooser:
    """Left is 0 and right is 1; for the threshold models right is the positive side.

    The caller draws the choice from `p_right`. `seed` matters only to a model that draws
    numbers of its own.
    """

    def __init__(
        self, model: str | Model, parameters: Mapping[str, float] | None = None, seed: int = 0
    ) -> None:
        self.model = get_model(model)
        if self.model.batch_only:
            raise InputError(
                f"model {self.model.name} needs the {self.model.sees} of reward, which no animal "
                "in a box is told; it runs only in `rig agents`"
            )
        self.parameters = self.model.values(parameters)
        self._vector = self.model.vector(self.parameters)
        self._link = normal_cdf if self.model.probit else logistic
        self._state = self.model.start(self._vector, seed)

    def p_right(self, stimulus: float = 0.0) -> float:
        return self._link(self.model.drive(self._state, self._vector, stimulus))

    def update(self, choice: int, reward: float, stimulus: float = 0.0) -> None:
        """Learn from a trial on which a side was chosen. No model learns from the stimulus.

        `reward` is 0 or 1 or, for a model with `sizes`, the reward's size.
        """
        self._state = self.model.learn(self._state, self._vector, choice, reward)
