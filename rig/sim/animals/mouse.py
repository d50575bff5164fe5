"""A virtual mouse. It senses only lights and water, and acts only by breaking beams."""

import random
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rig.sim.animals.body import Body, BodyFile
from rig.sim.world import Behaviour, Surroundings
from rig.yamlfile import Ratio, Seconds, Section

_EARLY_EXIT = (0.15, 0.9)  # as shares of its reaction time
_NAIVE_EARLY_EXITS = 0.9
_LONGEST_HOLD_S = 6.0


class Learning(Section):
    """`follow` and `hold` are the shares of those skills that a session's first reward teaches."""

    follow: Ratio = Field(le=1)
    hold: Ratio = Field(le=1)
    fatigue: Ratio = Field(0, le=1)  # each further reward teaches this much less than the last
    siblings: Ratio = Field(1, ge=1, le=100)  # a mouse learns up to so many times faster or slower


class MouseFile(BodyFile):
    species: Literal["mouse"]
    explore_time: Seconds = Field(gt=0)
    early_exits: Ratio = Field(le=1)
    stray_pokes: Ratio = Field(le=1)
    learning: Learning | None = None  # without it, the mouse is trained already


@dataclass
class Skills:
    """From 0 for a naive mouse to 1. A mouse keeps them from one session to the next."""

    follow: float = 1.0
    hold: float = 1.0
    follow_rate: float = 0.0  # its own, for life
    hold_rate: float = 0.0

    @classmethod
    def at_birth(cls, learning: Learning | None, seed: int) -> "Skills":
        if not learning:
            return cls()
        # Bounded, so that no cohort is so large that it has a mouse that cannot be trained.
        draws = random.Random(f"sibling/{seed}")
        follow, hold = (learning.siblings ** draws.uniform(-1, 1) for _ in range(2))
        return cls(0.0, 0.0, learning.follow * follow, learning.hold * hold)


class Mouse(Body):
    file: MouseFile

    def __init__(
        self, file: MouseFile, senses: Surroundings, seed: int, skills: Skills | None = None
    ) -> None:
        super().__init__(file, senses, seed)
        self.skills = skills or Skills.at_birth(file.learning, seed)
        self._attention = 1.0
        self._held = False  # whether a completed hold led to the choice at hand

    def behave(self) -> Behaviour:
        senses, file = self.senses, self.file
        while self.willing:
            if len(senses.lit) == 2:
                yield from self._choose()
            elif senses.water_ul:
                yield from self._visit(min(senses.water_ul))
            elif len(senses.lit) == 1:
                yield from self._approach(*senses.lit)
            elif senses.lit:
                yield from self._visit(self.random.choice(sorted(senses.lit)))
            else:
                yield file.explore_time, True
                if not (senses.lit or senses.water_ul) and self.random.random() < 0.5:
                    yield from self._visit(self.random.choice(senses.ports))

    def _visit(self, port: str) -> Behaviour:
        yield self.about(self.file.travel_time)
        yield from self.poke(port)
        yield self.rest()

    def _choose(self) -> Behaviour:
        sides = [port for port in self.senses.ports if port in self.senses.lit]
        choice = int(self.random.random() < self.chooser.p_right())
        yield self.about(self.file.reaction_time)
        rewarded = yield from self.poke(sides[choice])
        self.chooser.update(choice, rewarded)
        if rewarded and self._held:
            self._learn(held=True)
        self._held = False
        yield self.rest()

    def _approach(self, port: str) -> Behaviour:
        senses, file, skills, draw = self.senses, self.file, self.skills, self.random.random
        if draw() >= skills.follow:  # the light means nothing to it yet
            goal = self.random.choice(senses.ports)
        elif draw() < file.stray_pokes:
            goal = self.random.choice([other for other in senses.ports if other != port] or [port])
        else:
            goal = port
        if goal != port:
            yield from self._visit(goal)
            return
        yield self.about(file.travel_time)
        senses.touch(port, 1)
        if draw() < file.early_exits + (_NAIVE_EARLY_EXITS - file.early_exits) * (1 - skills.hold):
            yield file.reaction_time * self.random.uniform(*_EARLY_EXIT), False
        elif senses.lit == {port}:
            yield _LONGEST_HOLD_S, True
            self._held = len(senses.lit) == 2
        if senses.lit and port not in senses.water_ul:
            if self._held:
                yield self.about(file.check_time / 4)
            senses.touch(port, 0)
            return
        if (yield from self.check_for_water(port)):
            self._learn(held=False)
        yield self.rest()

    def _learn(self, *, held: bool) -> None:
        """From water that came of going to the one lit port, and perhaps of holding still there."""
        skills, learning = self.skills, self.file.learning
        if learning:
            skills.follow = min(skills.follow + skills.follow_rate * self._attention, 1.0)
            skills.hold = min(skills.hold + held * skills.hold_rate * self._attention, 1.0)
            self._attention *= 1 - learning.fatigue
