"""A virtual mouse. It senses only lights and water, and acts only by poking and licking."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rig.sim.animals.body import Body, BodyFile
from rig.sim.world import Behaviour, Surroundings
from rig.yamlfile import Ratio, Seconds, Section

_EARLY_EXIT = (0.15, 0.9)  # as shares of its reaction time
_NAIVE_EARLY_EXITS = 0.9
_LONGEST_HOLD_S = 6.0
_AT_ONCE_S = 0.005  # a light that goes out this soon was put out by the poke
_LICK_S = 0.07  # half of one lick's cycle
_LICKS_IN_A_BOUT = 25
# How often the plain way must fail, in a row, before it tries another.
_FAILURES_AT_A_LIGHT = 3
_FAILURES_IN_THE_DARK = 15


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


class Knack:
    """Another way of getting at water, which it tries once the plain way has kept failing.

    It keeps to one that works. One that does not is tried ever more rarely.
    """

    def __init__(self, failures: int, *, grows_rare: bool = True) -> None:
        self._needed = failures
        self._grows_rare = grows_rare
        self._failures = 0
        self._credit = 0  # the tries that it will make on the strength of the last success

    @property
    def is_due(self) -> bool:
        """Whether to use it now."""
        return bool(self._credit) or self._failures >= self._needed

    @property
    def is_habit(self) -> bool:
        """Whether it has worked lately."""
        return bool(self._credit)

    def note_plain(self, *, worked: bool) -> None:
        """It went about things in the plain way."""
        self._failures = 0 if worked else self._failures + 1

    def note_own(self, *, worked: bool) -> None:
        """It used the knack."""
        if worked:
            self._credit = _FAILURES_IN_THE_DARK
        elif self._credit:
            self._credit -= 1
        elif self._grows_rare:
            self._failures = 0
            self._needed *= 2


class Mouse(Body):
    file: MouseFile

    def __init__(
        self, file: MouseFile, senses: Surroundings, seed: int, skills: Skills | None = None
    ) -> None:
        super().__init__(file, senses, seed)
        self.skills = skills or Skills.at_birth(file.learning, seed)
        self._attention = 1.0
        self._held = False  # whether a completed hold led to the choice at hand
        self._holding_on = Knack(_FAILURES_AT_A_LIGHT)  # when its poke puts the light out
        self._licking = Knack(_FAILURES_AT_A_LIGHT)  # at a light that no hold changes
        self._groping = Knack(_FAILURES_IN_THE_DARK, grows_rare=False)  # where nothing is lit
        self._gropes: list[tuple[Callable[[str], Behaviour], str]]
        self._gropes = [(self._hold_at, port) for port in senses.ports]
        self._gropes += [(self._lick_at, name) for name in (*senses.ports, *senses.sensors)]

    def behave(self) -> Behaviour:
        senses, file = self.senses, self.file
        while self.willing and self._gropes:
            if senses.lit or senses.water_ul:
                self._groping.note_plain(worked=True)
            if len(senses.lit) == 2:
                yield from self._choose()
            elif senses.water_ul:
                yield from self._visit(min(senses.water_ul))
            elif len(senses.lit) == 1:
                yield from self._approach(*senses.lit)
            elif senses.lit:
                yield from self._visit(self.random.choice(sorted(senses.lit)))
            elif self._groping.is_due or not senses.ports:
                yield from self._grope()
            else:
                yield file.explore_time, True
                if not (senses.lit or senses.water_ul) and self.random.random() < 0.5:
                    drunk_ul = self.drunk_ul
                    yield from self._visit(self.random.choice(senses.ports))
                    self._groping.note_plain(worked=self.drunk_ul > drunk_ul)

    def why_it_quit(self) -> str:
        """For the session's summary; empty while it is willing."""
        return super().why_it_quit() if self._gropes else "the box has nothing to poke or lick"

    def _grope(self) -> Behaviour:
        """In the dark, hold or lick at each place in turn, and stay with what brings an answer."""
        senses = self.senses
        yield self.about(self.file.travel_time)[0], True
        if senses.lit or senses.water_ul:
            return
        work, place = self._gropes[0]
        yield from work(place)
        worked = bool(senses.lit or senses.water_ul)
        self._groping.note_own(worked=worked)
        if not self._groping.is_habit:
            self._gropes.append(self._gropes.pop(0))
        if senses.lit and place not in senses.water_ul:
            senses.touch(place, 0)
        else:
            yield from self.check_for_water(place)

    def _hold_at(self, port: str) -> Behaviour:
        """Stay in a port until a light or water comes, or for as long as it can."""
        senses = self.senses
        senses.touch(port, 1)
        until_s = senses.now_s() + _LONGEST_HOLD_S
        while not (senses.lit or senses.water_ul) and (left_s := until_s - senses.now_s()) > 0.01:
            yield left_s, True

    def _lick_at(self, place: str) -> Behaviour:
        """Lick until the lights change or water comes. It ends with its tongue on the spout."""
        senses = self.senses
        lit = set(senses.lit)
        for _ in range(_LICKS_IN_A_BOUT):
            senses.touch(place, 0)
            yield _LICK_S, False
            senses.touch(place, 1)
            yield _LICK_S, False
            if senses.lit != lit or senses.water_ul:
                return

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
            yield from self._work_lit_port(port)
            self._held = len(senses.lit) == 2
        if senses.lit and port not in senses.water_ul:
            if self._held:
                yield self.about(file.check_time / 4)
            senses.touch(port, 0)
            return
        if (yield from self.check_for_water(port)):
            self._learn(held=False)
        yield self.rest()

    def _work_lit_port(self, port: str) -> Behaviour:
        """Hold still until something changes, unless that has kept failing here."""
        senses = self.senses
        if self._licking.is_due:
            yield from self._lick_at(port)
            self._licking.note_own(worked=senses.lit != {port} or bool(senses.water_ul))
            return
        entered_s = senses.now_s()
        yield _LONGEST_HOLD_S, True
        self._licking.note_plain(worked=senses.lit != {port} or bool(senses.water_ul))
        is_put_out = not (senses.lit or senses.water_ul) and senses.now_s() < entered_s + _AT_ONCE_S
        if is_put_out and self._holding_on.is_due:
            yield from self._hold_at(port)
            self._holding_on.note_own(worked=bool(senses.water_ul or senses.lit - {port}))
        else:
            self._holding_on.note_plain(worked=not is_put_out)

    def _learn(self, *, held: bool) -> None:
        """From water that came of going to the one lit port, and perhaps of holding still there."""
        skills, learning = self.skills, self.file.learning
        if learning:
            skills.follow = min(skills.follow + skills.follow_rate * self._attention, 1.0)
            skills.hold = min(skills.hold + held * skills.hold_rate * self._attention, 1.0)
            self._attention *= 1 - learning.fatigue
