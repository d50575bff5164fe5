"""What virtual mice and rats share: a thirst, a pace, and the way they drink."""

import math
import random
from collections.abc import Generator
from typing import Literal

from pydantic import Field

from rig.models import Chooser
from rig.sim.world import Surroundings, Wait
from rig.yamlfile import Microlitres, Ratio, Seconds, Section, Text


class BodyFile(Section):
    format: Literal[1]
    extends: Text | None = None
    about: Text = ""
    model: Text  # how it chooses between two ports
    parameters: dict[str, float] = {}
    reaction_time: Seconds = Field(gt=0)
    travel_time: Seconds = Field(gt=0)
    check_time: Seconds = Field(gt=0)
    drink_time: Seconds = Field(gt=0)
    rest_time: Seconds
    thirst: Microlitres | None = Field(None, gt=0)
    thirst_spread: Ratio = Field(0, le=3)
    patience: int | None = Field(None, ge=1)


class Body:
    def __init__(self, file: BodyFile, senses: Surroundings, seed: int) -> None:
        self.file, self.senses = file, senses
        self.random = random.Random(f"animal/{seed}")
        self.chooser = Chooser(file.model, file.parameters, seed)
        self.drunk_ul = 0.0
        self._dry_pokes = 0
        sigma = math.sqrt(math.log1p(file.thirst_spread**2))
        self._thirst_ul = (file.thirst or math.inf) * self.random.lognormvariate(
            -(sigma**2) / 2, sigma
        )
        senses.answers(self.why_it_quit)

    def why_it_quit(self) -> str:
        """For the session's summary; empty while it is willing."""
        if self.drunk_ul >= self._thirst_ul:
            return f"it was sated after {self.drunk_ul:.0f} uL"
        return "" if self.willing else f"{self._dry_pokes} pokes in a row gave it no water"

    @property
    def willing(self) -> bool:
        return self.drunk_ul < self._thirst_ul and self._dry_pokes < (
            self.file.patience or math.inf
        )

    def about(self, seconds: float) -> Wait:
        """A wait with this mean, skewed as an animal's times are."""
        draw = self.random.random
        return seconds * (0.5 - 0.25 * math.log((1 - draw()) * (1 - draw()))), False

    def rest(self) -> Wait:
        """Rests lengthen as it drinks, to three times the first ones."""
        return self.about(self.file.rest_time * (1 + 2 * self.drunk_ul / self._thirst_ul))

    def check_for_water(self, port: str) -> Generator[Wait, None, bool]:
        """With its nose in a port: drink if there is water, and come out."""
        senses = self.senses
        yield self.about(self.file.check_time)
        wet = port in senses.water_ul
        self._dry_pokes = 0 if wet else self._dry_pokes + 1
        if wet:
            yield self.about(self.file.drink_time)
            while port in senses.flowing:
                yield self.file.drink_time, True
            self.drunk_ul += senses.water_ul.pop(port)
        senses.touch(port, 0)
        return wet

    def poke(self, port: str) -> Generator[Wait, None, bool]:
        """Returns whether the poke itself brought water."""
        was_wet = self.senses.water_ul.get(port)
        self.senses.touch(port, 1)
        drunk_ul = self.drunk_ul
        wet = yield from self.check_for_water(port)
        return wet and (was_wet is None or self.drunk_ul - drunk_ul > was_wet + 1e-6)
