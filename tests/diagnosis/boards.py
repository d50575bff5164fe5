"""Simulated boards for the acceptance test, sound and faulty."""

import random
from io import BytesIO
from itertools import accumulate

from rig.boards.wire_trace import Passage, read_trace
from rig.diagnosis.acceptance.procedure import PULL, AcceptancePlan, accept
from rig.diagnosis.acceptance.trials import Cable
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults, FaultyLink
from rig.sim.world import World
from rig.task.box import load_box

CABLE = Cable("BNC1", "BNC2")
REALISTIC = {"load": "0.3 ms", "load_per_kb": "5 ms", "usb_delay": "2 ms", "drift": "0.005 %"}


def board(name="r2.5-v23", cabled=True, hardware=None, link=FaultyLink, **timing):
    timing = Timing(**timing) if timing else None
    world = World(name, load_box("default"), None, hardware, timing=timing)
    if cabled:
        world.cables[CABLE.output] = CABLE.input
    return link(world, Faults(), 1)


class DroppingLink(FaultyLink):
    """About one read in 300 lacks a byte."""

    def __init__(self, *args):
        super().__init__(*args)
        self.draw = random.Random(1)

    def read(self, deadline):
        data = super().read(deadline)
        if data and self.world.begun and self.draw.random() < 1 / 300:
            at = self.draw.randrange(len(data))
            return data[:at] + data[at + 1 :]
        return data


def tested(link, handovers=60, cable=CABLE, away_s=2.0, pull_cable=True, **more):
    """The result, and its points by name. A hand pulls the USB cable when asked."""

    def hand(stage):
        if stage.text == PULL and away_s:
            link.at(link.now() + 3, lambda: link.unplug(away_s))

    plan = AcceptancePlan(cable=cable, pull_cable=pull_cable, handovers=handovers)
    result = accept(link, plan, hand, **more)
    return result, {each.name: each for each in result.points}


tested.__test__ = False


def entries_of(content):
    return read_trace(BytesIO(content), "the trace")


def heard(entries):
    return b"".join(each.data for each in entries if each.passage is Passage.HEARD)


def edited(entries, place, new):
    """The trace with these bytes for the one at this place among the board's."""
    sizes = (len(each.data) * (each.passage is Passage.HEARD) for each in entries)
    index, end = next((i, end) for i, end in enumerate(accumulate(sizes)) if end > place)
    entry = entries[index]
    at = place - end + len(entry.data)
    changed = entry._replace(data=entry.data[:at] + new + entry.data[at + 1 :])
    return [*entries[:index], changed, *entries[index + 1 :]]
