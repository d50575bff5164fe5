"""Sessions in virtual time on a box with sensors, and the truth of its wheel."""

import numpy as np

import rig
from tests.session.running import Run

PORTS = "format: 1\nports: {left: 1, center: 2, right: 3}\n"


def wheel_box(hardware=2, more=""):
    return f"{PORTS}wheel: {{encoder: {{module: 1, hardware: {hardware}{more}}}}}\n"


def session_on(folder, box, protocol, animal=None, **more):
    (folder / "box.yaml").write_text(box, "utf-8")
    (folder / "task.yaml").write_text(f"format: 1\n{protocol}", "utf-8")
    return Run(folder / "s", folder / "task.yaml", animal, box=folder / "box.yaml", **more)


def loaded(run):
    return rig.load(run.go().folder)


def breaks(run):
    return [record["reason"] for record in run.records("break")]


class Turner:
    """An animal that makes (degrees, seconds, then a rest) turns, and knows when each edge was."""

    def __init__(self, turns):
        self.turns = turns
        self.run = None
        self.made = []  # the time of each turn's first edge, its edges, and its length

    def __call__(self, senses):
        world = self.run.world
        yield 0.01, False
        zero = world.cycle - 100 + 1  # it first acts in the cycle before the first trial's start
        for degrees, seconds, rest_s in self.turns:
            senses.turn(degrees, seconds)
            self.made.append(((world.cycle - zero) / 1e4, round(degrees / 360 * 4096), seconds))
            yield seconds + rest_s, False

    def on(self, folder, box, protocol, **more):
        self.run = session_on(folder, box, protocol, self, **more)
        return self.run

    def edges(self):
        """The time of each edge on the session's time line, and the count after it."""
        times_s = [start + np.arange(abs(n)) * span / abs(n) for start, n, span in self.made if n]
        steps = [np.full(abs(n), np.sign(n)) for _, n, _ in self.made]
        return np.concatenate(times_s), np.concatenate(steps).cumsum()
