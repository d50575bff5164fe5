"""Short ways to run a session in virtual time. Scripted times count from the first trial."""

import msgspec

from rig.session.commands import Command
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.simulate import prepare
from rig.task.check import load_task
from tests import truth as pins

ALWAYS_BAITED = {"pairs": "[[1, 1]]"}


class Run:
    def __init__(
        self, folder, protocol="vi", animal="tireless", seed=1, box=None, settings=(), **more
    ):
        if isinstance(animal, str):
            animal = animal_of(load_animal(animal), seed)
        self.folder = folder
        self._orders = []
        self.answers = []

        def with_orders(senses):
            for time_s, action in self._orders:
                self.link.at(self.link.now() + time_s, action)
            yield from animal(senses) if animal else ()

        task = load_task(protocol, box, dict(settings))
        self.simulation = prepare(task, with_orders, seed, **more)
        self.link, self.world = self.simulation.link, self.simulation.world
        self.truth = pins.watch(self.world)

    def at(self, time_s, action):
        self._orders.append((time_s, action))
        return self

    def tell(self, time_s, do, **details):
        command = msgspec.convert({"do": do, **details}, Command)
        return self.at(time_s, lambda: self.answers.append(self.simulation.tell(0, command)))

    def go(self):
        import rig

        self.summary = self.simulation.run(self.folder)
        self.answers = [answer.result() for answer in self.answers if answer.done()]
        session = rig.load(self.folder)
        self.info, self.trials = session.info, session.trials
        self.events, self.states, self.water = session.events, session.states, session.water
        return self

    def records(self, kind=None):
        return pins.records(self.folder, kind)

    def visits(self, state):
        return self.states[self.states.state == state]


def edges(*changes):
    """An animal that makes these (time, port, level) changes."""

    def behave(senses):
        now_s = 0.0
        for time_s, port, level in sorted(changes):
            if time_s > now_s:
                yield time_s - now_s, False
                now_s = time_s
            senses.touch(port, level)

    return behave


def poke(time_s, port, for_s=0.1):
    return [(time_s, port, 1), (time_s + for_s, port, 0)]


def vi_trial(time_s, side="left"):
    return [*poke(time_s, "center", 0.5), *poke(time_s + 0.7, side)]


def chatter(port, period_s, before=()):
    def behave(senses):
        yield from edges(*before)(senses)
        while True:
            for level in (1, 0):
                yield period_s / 2, False
                senses.touch(port, level)

    return behave
